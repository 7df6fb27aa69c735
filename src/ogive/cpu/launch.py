"""Running a plan: from Python, or from other native code."""

from __future__ import annotations

import ctypes
import math
import os
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from ogive.cpu.code import VOID, WORD, Code, Word
from ogive.cpu.interpreter import BODY_OFFSET, TYPE_OFFSET, builtin, immortal, python_api
from ogive.cpu.jit import compile_module, new_function, once
from ogive.cpu.pool import FORKED, LIMIT, STATE_WORDS, Pool, default_float_mode, scratch_memory
from ogive.cpu.threads import checked_thread_count, default_thread_count
from ogive.layout import as_words

MAX_WORDS = 16
# For less work than this, a second thread, or giving up the GIL, costs more than it gains.
_GRAINS_FOR_TWO = 4


class Job(NamedTuple):
    """A task's words are the layout's address, the operands' addresses and the parameters.

    Then come the number of the pass, and the address of memory that lasts from pass to pass.
    """

    task: int
    # Items are dealt out in multiples of `grain`, and each such multiple is `cost` grains of work.
    grain: int
    cost: int = 1
    scratch_bytes: int = 0
    passes: int = 1
    lasting_bytes: int = 0
    # A bit for each pass that the caller makes alone.
    lone_passes: int = 0
    # To work on another library's threads: where the addresses of GOMP_parallel and omp_get_thread_num are.
    team: int = 0
    # That library's own limit, or 0.
    most_threads: int = 0


class Plan(NamedTuple):
    """How to run a kernel over arrays of particular shapes and strides."""

    # A Job, then the task's layout.
    words: bytes
    items: int

    def on_team(self, team: int, most_threads: int) -> Plan:
        """The same plan within another library's limit, and on its threads if `openmp.team_of` found them."""
        job = Job(*struct.unpack_from(f"{len(Job._fields)}q", self.words))
        # A whole team starts and is waited for, at a cost that grows with its depth.
        if team and self.items * job.cost // job.grain < _GRAINS_FOR_TWO * math.log2(most_threads):
            most_threads = 1
        own = as_words(*job._replace(team=team, most_threads=most_threads))
        return Plan(own + self.words[len(own) :], self.items)


def plan(job: Job, items: int, layout: Sequence[int] = ()) -> Plan:
    return Plan(as_words(*job, *layout), items)


class Runtime(NamedTuple):
    # launch(*plan, *operands, *parameters), where an operand is an address or a NumPy array.
    launch: Callable[..., None]
    # The address of execute(plan's words, items, words, count), which gives 0 after raising MemoryError.
    execute: int
    # The same for a thread that does not hold the GIL. It raises nothing.
    run: int


def _job(code: Code) -> tuple[dict[str, Word], Word]:
    """The fields of the Job that a function's first argument points to, and its work in grains."""
    planned, items, *_ = code.arguments
    job = {name: planned[index] for index, name in enumerate(Job._fields)}
    return job, items * job["cost"] // job["grain"]


def _write_run(code: Code, pool: Pool) -> None:
    """`words` has room for the layout before its `count` operands and parameters, and two more after them."""
    planned, items, words, count = code.arguments
    (job, grains), succeeded = _job(code), code.variable(0)
    with scratch_memory(code, job["scratch_bytes"] + job["lasting_bytes"]) as scratch:
        words[0], words[count + 2] = planned + 8 * len(job), scratch + job["scratch_bytes"]
        with default_float_mode(code), code.loop(0, job["passes"]) as number:
            words[count + 1] = number
            # Each thread adds about a grain of overhead, so the best number is the root of the grains.
            double = ir.DoubleType()
            root = code.intrinsic("llvm.sqrt.f64", double, [code.builder.sitofp(grains.value, double)])
            wanted = Word(code, code.builder.fptosi(root, WORD)).at_most(items)
            is_lone = (Word(code, code.builder.lshr(job["lone_passes"].value, number.value)) & 1).equals(1)
            pool.run(code.select(is_lone, 1, wanted), job, words, items, scratch)
        succeeded.set(1)
    code.finish(succeeded)


def _write_execute(code: Code, run: Code) -> None:
    thread_state = code.variable(0)
    with code.when(_job(code)[1] >= _GRAINS_FOR_TWO):
        thread_state.set(code.call(python_api("PyEval_SaveThread")))
    succeeded = code.call(run, *code.arguments)
    with code.when(thread_state.differs(0)):
        code.call(python_api("PyEval_RestoreThread"), thread_state, returns=VOID)
    with code.when(succeeded.equals(0)):
        code.call(python_api("PyErr_NoMemory"))
    code.finish(succeeded)


def _write_launch(code: Code, execute: Code) -> None:
    _, arguments, count = code.arguments
    values = code.stack(8 * (MAX_WORDS + 1))
    with code.loop(1, count) as index:
        argument = arguments[index]
        values[index] = (argument + BODY_OFFSET)[0]
        with code.when((argument + TYPE_OFFSET)[0].equals(id(int))):
            values[index] = code.call(python_api("PyLong_AsSsize_t"), argument)
    planned = code.call(python_api("PyBytes_AsString"), arguments[0])
    result = code.call(execute, planned, values[1], values + 8, count - 2) * id(None)
    code.call(python_api("Py_IncRef"), result, returns=VOID)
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
    _state()[FORKED] = 1


@once
def runtime() -> Runtime:
    get_num_threads()
    launch = new_function(3)
    execute, run = (Code(launch.module, launch.target, name, 4) for name in ("execute", "run"))
    pool = Pool(launch.module, launch.target, ctypes.addressof(_state()))
    _write_run(run, pool)
    _write_execute(execute, run)
    _write_launch(launch, execute)
    address_of = compile_module(launch, effort=0)
    if hasattr(os, "register_at_fork"):
        # Python warns of a fork in a process that has threads, so idle helpers leave first.
        dismiss = ctypes.PYFUNCTYPE(None)(address_of(pool.dismiss))
        os.register_at_fork(before=dismiss, after_in_child=_forget_helpers)
    return Runtime(builtin("launch", address_of(launch)), address_of(execute), address_of(run))
