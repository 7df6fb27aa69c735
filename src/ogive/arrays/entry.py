"""Where every call of a computation comes in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.arrays import numpy_adapter
from ogive.arrays.call import Call
from ogive.cpu import launch, replay
from ogive.functions.computation import Computation


class Entry:
    """`entry.call(out, *operands, *options)`, with the options that `entry.options` names."""

    def __init__(self, computation: Computation) -> None:
        self._computation = computation
        record = computation.record
        own = ("mask", "axis") if record.kind == "row" else ("axis",) * ("weight" in record.operands)
        self.options = (*own, *("keepdims",) * record.reduces, *record.defaults)
        self._memory = replay.Memory()
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        shape_is_free = "axis" not in self.options
        self.call = self._memory.function(self._computation.record.name, self._new_call, shape_is_free)
        return self.call(*arguments)

    def _new_call(self, key: bytes | None, out: Any, *arguments: Any) -> Any:
        count = len(self._computation.operands)
        if count == 1 and type(arguments[0]) is float:
            # As an array, a number finds its call remembered.
            result = self.call(out, np.array(arguments[0]), *arguments[1:])
            return result[()] if out is None else result
        options = dict(zip(self.options, arguments[count:], strict=True))
        parameters = tuple(options[name] for name in self._computation.record.defaults)
        call = Call(self._computation, parameters, options.get("axis"), options.get("keepdims", False))
        arrays = (
            (*arguments[:count], options["mask"]) if options.get("mask") is not None else arguments[:count]
        )
        result, launched = numpy_adapter.apply(call, arguments[:count], out, options.get("mask"))
        # A replay takes every array for an operand, and every operand from an array.
        if key and launched and [type(a) is np.ndarray for a in arguments] == _first(len(arrays), arguments):
            self._memory.remember(key, *launched, result if isinstance(result, tuple) else (result,))
        return result


def _first(count: int, arguments: tuple[Any, ...]) -> list[bool]:
    return [index < count for index in range(len(arguments))]


def get_num_threads() -> int:
    return launch.get_num_threads()


def set_num_threads(count: int) -> None:
    launch.set_num_threads(count)
    replay.forget_all()
