"""Repeat a call on NumPy arrays with no Python in between.

Checking arguments and planning take some tens of microseconds. So what a call came to is remembered under the
key of its arguments, and the next call with that key allocates its results and runs the same plan natively.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive.cpu import buffers
from ogive.cpu.call_key import CallKey, is_type
from ogive.cpu.code import INT, Word
from ogive.cpu.interpreter import BODY_OFFSET, builtin, python_api
from ogive.cpu.jit import compile_module, new_function, once
from ogive.cpu.launch import MAX_WORDS, Plan, runtime
from ogive.cpu.numpy_api import NEW_FROM_DESCR, RETURN_SCALAR, SET_HANDLER, ArrayObject, numpy_api
from ogive.cpu.objects import Calls, Items, held, item_of, release
from ogive.layout import as_words

_MOST_REMEMBERED = 512
_memories: list[dict[bytes, bytes]] = []


class _Entry(NamedTuple):
    """What is remembered. A _Result for each result, the parameters and the plan's words follow."""

    items: int
    results: int
    gives_scalar: int
    parameters: int


class _Result(NamedTuple):
    """Its shape and its strides follow."""

    dtype: int
    # The allocator for a large result, or 0.
    handler: int
    rank: int


class Memory:
    """The remembered calls of one function."""

    def __init__(self) -> None:
        self._entries: dict[bytes, bytes] = {}
        _memories.append(self._entries)

    def function(self, name: str, otherwise: Callable[..., Any], shape_is_free: bool) -> Callable[..., Any]:
        """`f(out, *arguments)`, whose arrays are the kernel's inputs in order.

        A call that is not remembered goes to `otherwise(key, out, *arguments)`. Its key may be None.
        `shape_is_free` says that dense arrays of one shape need the same plan whatever that shape.
        """
        return builtin(name, _replay(), (self._entries, otherwise, shape_is_free))

    def remember(
        self,
        key: bytes,
        plan: Plan,
        parameters: Sequence[float],
        results: Sequence[NDArray[Any] | np.generic],
    ) -> None:
        words = [*_Entry(plan.items, len(results), not isinstance(results[0], np.ndarray), len(parameters))]
        for result in results:
            handler = id(buffers.handler()) if result.nbytes >= buffers.LEAST_BYTES else 0
            words += (
                *_Result(id(np.dtype(result.dtype.type)), handler, result.ndim),
                *result.shape,
                *result.strides,
            )
        if len(self._entries) >= _MOST_REMEMBERED:
            self._entries.clear()
        self._entries[key] = as_words(*words) + np.array(parameters, np.float64).tobytes() + plan.words


def forget_all() -> None:
    for entries in _memories:
        entries.clear()


@once
def _replay() -> int:
    code = new_function(3)
    own, arguments, count = code.arguments
    entries, otherwise, shape_is_free = (item_of(own, index) for index in range(3))
    calls, key = Calls(code), CallKey(code, arguments, count, shape_is_free.equals(id(True)))
    name, entry, result = code.variable(id(None)), code.variable(0), code.variable(0)
    with code.when(key.length > 0):
        name.set(calls("PyBytes_FromStringAndSize", key.address, key.length * 8))
        with calls.if_going():
            # Held, because another thread may clear the memory while the kernel runs.
            entry.set(held(code.call(python_api("PyDict_GetItem"), entries, name)))
            calls.keep(entry)
    with code.branch(entry.differs(0)) as (known, unknown):
        with known:
            result.set(_write_run(calls, code.call(python_api("PyBytes_AsString"), entry), key))
        with unknown:
            passed_on = Items(calls)
            passed_on.add(name)
            with code.loop(0, count) as index:
                passed_on.add(arguments[index])
            result.set(passed_on.passed_to(otherwise))
    calls.finish(result)
    return compile_module(code, effort=0)(code)


def _write_run(calls: Calls, entry: Word, key: CallKey) -> Word:
    """The call's result, or 0 with an exception set."""
    code, results = calls.code, Items(calls)
    _, arguments, count = code.arguments
    field = {name: entry[index] for index, name in enumerate(_Entry._fields)}
    following = code.variable(entry + 8 * len(field))
    words, used, result = code.stack(8 * MAX_WORDS), code.variable(0), code.variable(arguments[0])

    def add(word: Word) -> None:
        used.set(used + 1)
        words[used] = word

    with code.loop(1, count) as index, code.when(is_type(arguments[index], np.ndarray)):
        add((arguments[index] + BODY_OFFSET)[0])
    with code.loop(0, field["results"]), calls.if_going():
        like = {name: following[index] for index, name in enumerate(_Result._fields)}
        shape = following + 8 * len(like)
        following.set(shape + like["rank"] * 16)
        with code.when(arguments[0].equals(id(None))):
            result.set(calls.new(_write_allocation(like, shape, key)))
        with calls.if_going():
            results.add(result)
            add((result + BODY_OFFSET)[0])
    with calls.if_going():
        with code.loop(0, field["parameters"]) as index:
            add(following[index])
        items = code.select(key.is_dense.equals(1), key.size, field["items"])
        planned = following + field["parameters"] * 8
        calls.stop_if(code.call(runtime().execute, planned, items, words, used).equals(0))
    with code.when(results.count > 1):
        result.set(results.as_tuple())
    with calls.if_going(), code.when(field["gives_scalar"].differs(0)):
        result.set(calls.new(code.call(numpy_api(RETURN_SCALAR), held(result))))
    return code.select(calls.has_stopped.equals(0), result, 0)


def _write_allocation(field: dict[str, Word], shape: Word, key: CallKey) -> Word:
    code = shape.code
    first, is_dense = ArrayObject(code.arguments[1][1]), key.is_dense.equals(1)
    rank = code.builder.trunc(code.select(is_dense, first.rank, field["rank"]).value, INT)
    layout = code.select(is_dense, first.shape, shape), code.select(is_dense, 0, shape + field["rank"] * 8)
    previous, array = code.variable(0), code.variable(0)
    with code.when(field["handler"].differs(0)):
        previous.set(code.call(numpy_api(SET_HANDLER), field["handler"]))
    with code.when(code.either(field["handler"].equals(0), previous.differs(0))):
        array.set(
            code.call(
                numpy_api(NEW_FROM_DESCR), id(np.ndarray), held(field["dtype"]), rank, *layout, 0, INT(0), 0
            )
        )
    with code.when(previous.differs(0)):
        release(code.call(numpy_api(SET_HANDLER), previous))
        release(previous)
    return array
