"""Where every call of a computation comes in."""

from __future__ import annotations

import sys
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
        # A program's first result need not wait for the replaying code to be compiled.
        self.call = self._second_call
        return self._new_call(None, *arguments)

    def _second_call(self, *arguments: Any) -> Any:
        if sys.is_finalizing():
            # Too late to compile: llvmlite can no longer import its own parts.
            return self._new_call(None, *arguments)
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
        mask = options.get("mask")
        result, launched = numpy_adapter.apply(call, arguments[:count], out, mask)
        # A replay takes the arguments that are arrays to be the kernel's inputs.
        arrays = [index for index, argument in enumerate(arguments) if type(argument) is np.ndarray]
        if key and launched and arrays == list(range(count + (mask is not None))):
            self._memory.remember(key, *launched, result if isinstance(result, tuple) else (result,))
        return result


def get_num_threads() -> int:
    return launch.get_num_threads()


def set_num_threads(count: int) -> None:
    launch.set_num_threads(count)
    replay.forget_all()
