"""The door from Python to a task: a builtin function, since a ctypes call costs more than a small kernel."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ogive.cpu.code import VOID, WORD, Code, Word, python_api
from ogive.cpu.jit import compile_module, new_function, once
from ogive.cpu.pool import LIMIT, STATE_WORDS, Pool, default_float_mode, scratch_memory
from ogive.cpu.threads import checked_thread_count, default_thread_count

MAX_WORDS = 16
_METH_FASTCALL = 0x80
# An object's type is the last field of its header, and a float's value or an array's data pointer comes next.
_TYPE_OFFSET, _BODY_OFFSET = object.__basicsize__ - 8, object.__basicsize__
# For less work than this, giving up the GIL costs more than it frees.
_GRAINS_TO_RELEASE_GIL = 4


def job(task: int, grain: int, scratch: int = 0, cost: int = 1) -> bytes:
    """A task whose items are dealt out in multiples of `grain`, each such multiple being `cost` grains of work."""
    return struct.pack("4q", task, grain, scratch, cost)


class Plan(NamedTuple):
    """How to run a kernel over arrays of particular shapes and strides."""

    job: bytes
    items: int
    # The words that come before the operands: a layout, or none.
    layout: tuple[bytes, ...]
    # For rows that threads share: the number of launches, and the bytes of partial results between them.
    passes: int = 0
    partial_bytes: int = 0

    def run(self, *words: object) -> None:
        launch = launcher()
        if not self.passes:
            return launch(self.job, self.items, *self.layout, *words)
        partials = np.empty(self.partial_bytes, np.uint8)
        for number in range(self.passes):
            launch(self.job, self.items, *self.layout, *words, number, partials)


def immortal(size: int) -> int:
    """Zeroed memory that outlives the interpreter, on a cache line."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)(
        python_api("PyMem_RawCalloc")
    )
    if not (address := allocate(size + 128, 1)):
        raise MemoryError
    return int(address + 127) & -128


def builtin(name: str, address: int) -> Callable[..., Any]:
    """A Python function for native code that takes (self, arguments, count)."""
    definition = immortal(32 + len(name) + 1)
    fields = struct.pack("4q", definition + 32, address, _METH_FASTCALL, 0) + name.encode()
    ctypes.memmove(definition, fields, len(fields))
    create = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(python_api("PyCFunction_NewEx"))
    function: Callable[..., Any] = create(definition, None, None)
    return function


def _as_word(code: Code, argument: Word) -> Word:
    """An int's value, a float's bits, or the address of the contents of bytes or of a NumPy array."""
    kind, result = (argument + _TYPE_OFFSET)[0], code.variable((argument + _BODY_OFFSET)[0])
    for python_type, reader in ((int, "PyLong_AsLongLong"), (bytes, "PyBytes_AsString")):
        with code.when(kind.equals(id(python_type))):
            result.set(code.call(python_api(reader), argument))
    return result


def _write_launch(code: Code, pool: Pool) -> None:
    _, arguments, count = code.arguments
    values = code.stack(8 * (MAX_WORDS + 2))
    with code.loop(0, count) as index:
        values[index] = _as_word(code, arguments[index])
    task, grain, scratch_size, cost = (values[0][field] for field in range(4))
    items, result = values[1], code.variable(0)
    with scratch_memory(code, scratch_size) as scratch:
        grains, thread_state = items * cost // grain, code.variable(0)
        with code.when(grains >= _GRAINS_TO_RELEASE_GIL):
            thread_state.set(code.call(python_api("PyEval_SaveThread")))
        with default_float_mode(code):
            # Each thread adds about a grain of overhead, so the best number is the root of the grains.
            double = ir.DoubleType()
            root = code.intrinsic("llvm.sqrt.f64", double, [code.builder.sitofp(grains.value, double)])
            wanted = Word(code, code.builder.fptosi(root, WORD)).at_most(items)
            pool.run(wanted, task, values + 16, items, grain, scratch, scratch_size)
        with code.when(thread_state.differs(0)):
            code.call(python_api("PyEval_RestoreThread"), thread_state, returns=VOID)
        code.call(python_api("Py_IncRef"), id(None), returns=VOID)
        result.set(id(None))
    with code.when(result.equals(0)):
        code.call(python_api("PyErr_NoMemory"))
    code.finish(result)


@once
def _state() -> Any:
    return (ctypes.c_int64 * STATE_WORDS).from_address(immortal(8 * STATE_WORDS))


def get_num_threads() -> int:
    state = _state()
    state[LIMIT] = state[LIMIT] or default_thread_count()
    return int(state[LIMIT])


def set_num_threads(count: int) -> None:
    _state()[LIMIT] = checked_thread_count(count)


def _forget_helpers() -> None:
    limit = get_num_threads()
    ctypes.memset(_state(), 0, 8 * STATE_WORDS)
    set_num_threads(limit)


@once
def launcher() -> Callable[..., None]:
    """`launch(job, items, *words)`, where a word is an int, a float, bytes or a NumPy array."""
    get_num_threads()
    code = new_function(3)
    pool = Pool(code.module, code.target, ctypes.addressof(_state()))
    _write_launch(code, pool)
    address_of = compile_module(code, effort=0)
    if hasattr(os, "register_at_fork"):
        # Python warns of a fork in a process that has threads, so idle helpers leave first.
        os.register_at_fork(
            before=ctypes.PYFUNCTYPE(None)(address_of(pool.dismiss)), after_in_child=_forget_helpers
        )
    return builtin("launch", address_of(code))
