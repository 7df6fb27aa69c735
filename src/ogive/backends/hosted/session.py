"""The requests that a started worker answers."""

from __future__ import annotations

import functools
import importlib
import os
import platform
import re
from pathlib import Path
from typing import Any

import numpy as np

from . import sweep, timing, wire
from .driver import Array, Call, Driver, Function, Line, Tensor
from .workload import Inputs, Workload, laid_out

_TRIAL_SECONDS = 3e-3


class ChangedDtype(Exception):
    """A result is not of its input's dtype."""


class Session:
    def __init__(self, backend: str, **settings: Any) -> None:
        module = importlib.import_module(f".{backend}_driver", __package__)
        self._driver: Driver = module.DRIVER(**settings)
        self._inputs = Inputs()
        self._timed: Call | None = None
        self._sweep: Function | None = None
        # A sweep runs one operator many times; a compiled one can hold much memory, and threads.
        self._build = functools.lru_cache(maxsize=8)(self._build_afresh)

    def info(self) -> wire.Header:
        return {
            "version": self._driver.version,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "device": self._driver.device,
            "mode": self._driver.mode,
            "hardware": self._driver.accelerator or _processor(),
        }

    def evaluate(self, *operands: Array, operator: wire.Header, order: int) -> wire.Message:
        return self._run(_line(operator), order, operands)

    def vjp(self, *arrays: Array, operator: wire.Header) -> wire.Message:
        return self._run(_line(operator), "vjp", arrays)

    def probe(self, *stacks: Array, operator: wire.Header, backward: bool, layout: str) -> wire.Message:
        line = _line(operator)
        function = self._build(line, wire.dtype_name(stacks[0]), "vjp" if backward else 0)
        calls = []
        for arrays in zip(*stacks):
            results = function(*(self._driver.tensor(laid_out(array, layout)) for array in arrays))
            calls.append([array.copy() for array in self._arrays(line, results)])  # A buffer may be reused.
        stacked = [np.stack(results) for results in zip(*calls)]
        dtype = wire.dtype_name(stacked[0])
        return {"dtype": dtype}, stacked if dtype in wire.STORAGE else [a.astype(np.float64) for a in stacked]

    def prepare_sweep(
        self, like: Array, *others: Array, operator: wire.Header, backward: bool, path: str, node: str
    ) -> wire.Message:
        line, counter = _line(operator), sweep.Counter(like.shape)
        function = self._build(line, "float32", "vjp" if backward else 0)
        cotangent = [np.ones_like(like)] * backward
        # On the parent's machine, results go through a file that both map: a pipe is several times slower.
        slots = (
            sweep.open_slots(path, like.size) if node == platform.node() and os.path.exists(path) else None
        )

        def chunk(start: int, slot: int) -> wire.Message:
            arrays = [*cotangent, counter.starting_at(start), *(other.copy() for other in others)]
            result = self._arrays(line, function(*map(self._driver.tensor, arrays)))[0].reshape(like.size)
            if slots is not None:
                slots[slot] = result
                return {}, []
            # Most chunks are constant or count up, and then two numbers say it all.
            result = result.astype(np.float32)
            step = counter.step_of(result)
            return (
                ({}, [result]) if step is None else ({"first": int(result.view("u4")[0]), "step": step}, [])
            )

        self._sweep = chunk
        return {}, []

    def sweep(self, start: int, slot: int) -> wire.Message:
        if self._sweep is None:
            raise RuntimeError("no sweep has been prepared")
        reply: wire.Message = self._sweep(start, slot)
        return reply

    def prepare_timing(self, operators: list[wire.Header], workload: wire.Header) -> wire.Message:
        self._timed = None  # Frees the last inputs first.
        calls: list[tuple[int, Call]] = []
        refusals = []
        for position, operator in enumerate(operators):
            try:
                calls += [(position, call) for call in self._calls(_line(operator), Workload(**workload))]
            except Exception as refusal:
                refusals.append(refusal)
        if not calls:
            raise refusals[0]
        if len(calls) > 1:
            calls.sort(key=lambda entry: timing.measure(entry[1], _TRIAL_SECONDS))
        position, self._timed = calls[0]
        return {"chosen": position}, []

    def time(self, seconds: float) -> wire.Message:
        if self._timed is None:
            raise RuntimeError("no call has been prepared for timing")
        return {"seconds": timing.measure(self._timed, seconds)}, []

    def _calls(self, line: Line, work: Workload) -> list[Call]:
        """The ways to run `line`, each of which has now run once."""
        driver = self._driver
        line, arrays = _joined_beforehand(line, self._inputs.operands(work, line.operands))
        operands = [driver.own_tensor(array) for array in arrays]
        if work.backward:
            cotangent = driver.own_tensor(self._inputs.cotangent(work))
            calls = driver.backward_calls(line, work.dtype, cotangent, operands)
        else:
            calls = driver.forward_calls(line, work.dtype, operands)
        for call in calls:
            self._checked(line, work.dtype, call())
        return calls

    def _build_afresh(self, line: Line, dtype: str, order: int | str) -> Function:
        if order == "vjp":
            return self._driver.vjp(line, dtype)
        return (
            self._driver.derivative(line, dtype, int(order)) if order else self._driver.function(line, dtype)
        )

    def _run(self, line: Line, order: int | str, arrays: tuple[Array, ...]) -> wire.Message:
        dtype = wire.dtype_name(arrays[0])
        results = self._build(line, dtype, order)(*map(self._driver.tensor, arrays))
        return {}, self._checked(line, dtype, results)

    def _checked(self, line: Line, dtype: str, results: Tensor) -> list[Array]:
        """Frameworks widen or narrow a dtype without a word."""
        arrays = self._arrays(line, results)
        for array in arrays:
            if wire.dtype_name(array) != dtype:
                raise ChangedDtype(f"{line.expression} turns {dtype} into {wire.dtype_name(array)}")
        return arrays

    def _arrays(self, line: Line, results: Tensor) -> list[Array]:
        """Frameworks fall back to the CPU without a word."""
        arrays = []
        for tensor in results if isinstance(results, (tuple, list)) else [results]:
            device = self._driver.device_of(tensor)
            if device != self._driver.device:
                raise RuntimeError(f"{line.expression} ran on the {device}, not the {self._driver.device}")
            arrays.append(self._driver.array(tensor))
        return arrays


def _line(operator: wire.Header) -> Line:
    return Line(operator["expression"], tuple(operator["operands"]))


def _joined_beforehand(line: Line, arrays: list[Array]) -> tuple[Line, list[Array]]:
    """An operator on the two halves of one array is not charged for putting them together."""
    joining = re.search(r"\w+\.\w*cat\w*\(\((\w+), (\w+)\), -1\)", line.expression)
    if not joining:
        return line, arrays
    halves = [arrays[line.operands.index(name)] for name in joining.groups()]
    return Line(line.expression.replace(joining.group(), "x"), ("x",)), [np.concatenate(halves, -1)]


def _processor() -> str:
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", described.read_text()) if described.exists() else None
    return model.group(1) if model else platform.processor() or platform.machine()
