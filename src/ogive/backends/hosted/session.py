"""The requests that a started worker answers."""

from __future__ import annotations

import functools
import importlib
import os
import platform
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import sweep, timing, wire
from .driver import Array, Call, Driver, Function, Line, Tensor
from .workload import Inputs, Workload, laid_out

_TRIAL_SECONDS = 3e-3


class ChangedDtype(Exception):
    """A result is not of its input's dtype."""


class _Timed(NamedTuple):
    """One way to run one of the operators on offer."""

    position: int
    #: Backward, the cotangent comes first.
    tensors: list[Tensor]
    call: Call
    first_seconds: float


class Session:
    def __init__(self, backend: str, **settings: Any) -> None:
        module = importlib.import_module(f".{backend}_driver", __package__)
        self._driver: Driver = module.DRIVER(**settings)
        self._inputs = Inputs(self._driver.own_tensor)
        self._timed: _Timed | None = None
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
            **({"arrays": self._driver.arrays} if self._driver.arrays else {}),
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
        ways: list[_Timed] = []
        refusals = []
        for position, operator in enumerate(operators):
            try:
                ways += self._ways(position, _line(operator), Workload(**workload))
            except Exception as refusal:
                refusals.append(refusal)
        if not ways:
            raise refusals[0]
        if len(ways) > 1:
            ways.sort(key=lambda way: self._median(way.call, _TRIAL_SECONDS))
        self._timed = ways[0]
        return {"chosen": ways[0].position, "first_seconds": ways[0].first_seconds}, []

    def time(self, seconds: float, measure: str) -> wire.Message:
        timed, driver = self._timed, self._driver
        if timed is None:
            raise RuntimeError("no call has been prepared for timing")
        if measure == "round_trip":
            arrays = tuple(np.array(driver.array(tensor)) for tensor in timed.tensors)

            def trip() -> list[Array]:
                driver.finish([driver.tensor(array) for array in arrays])
                return [driver.array(result) for result in _results_of(timed.call())]

            figure = timing.median(trip, lambda arrived: None, seconds)
        elif measure == "median":
            figure = self._median(timed.call, seconds)
        else:
            figure = getattr(timing, measure)(timed.call, driver.finish, seconds)
        return {"figure": figure}, []

    def _median(self, call: Call, seconds: float) -> float:
        return timing.median(call, self._driver.finish, seconds, queued=self._driver.device != "cpu")

    def _ways(self, position: int, line: Line, work: Workload) -> list[_Timed]:
        """The ways to run `line`, each of which has now run once."""
        driver = self._driver
        line, of_operands = _joined_beforehand(line, work)
        tensors = [self._inputs.cotangent(work)] if work.backward else []
        tensors += self._inputs.operands(of_operands, line.operands)
        driver.finish(tensors)
        start = time.perf_counter()
        if work.backward:
            calls = driver.backward_calls(line, work.dtype, tensors[0], tensors[1:])
        else:
            calls = driver.forward_calls(line, work.dtype, tensors)
        building = time.perf_counter() - start
        ways = []
        for call in calls:
            start = time.perf_counter()
            results = call()
            driver.finish(results)
            first_seconds = building + time.perf_counter() - start
            self._checked(line, work.dtype, _results_of(results))
            ways.append(_Timed(position, tensors, call, first_seconds))
        return ways

    def _build_afresh(self, line: Line, dtype: str, order: int | str) -> Function:
        if order == "vjp":
            return self._driver.vjp(line, dtype)
        return (
            self._driver.derivative(line, dtype, int(order)) if order else self._driver.function(line, dtype)
        )

    def _run(self, line: Line, order: int | str, arrays: tuple[Array, ...]) -> wire.Message:
        dtype = wire.dtype_name(arrays[0])
        results = self._build(line, dtype, order)(*map(self._driver.tensor, arrays))
        return {}, [self._driver.array(tensor) for tensor in self._checked(line, dtype, results)]

    def _checked(self, line: Line, dtype: str, results: Tensor) -> list[Tensor]:
        """Frameworks widen or narrow a dtype without a word."""
        tensors = self._on_the_device(line, results)
        for found in map(self._driver.dtype_of, tensors):
            if found != dtype:
                raise ChangedDtype(f"{line.expression} turns {dtype} into {found}")
        return tensors

    def _on_the_device(self, line: Line, results: Tensor) -> list[Tensor]:
        """Frameworks fall back to the CPU without a word."""
        tensors = list(results) if isinstance(results, (tuple, list)) else [results]
        for device in map(self._driver.device_of, tensors):
            if device != self._driver.device:
                raise RuntimeError(f"{line.expression} ran on the {device}, not the {self._driver.device}")
        return tensors

    def _arrays(self, line: Line, results: Tensor) -> list[Array]:
        return [self._driver.array(tensor) for tensor in self._on_the_device(line, results)]


def _line(operator: wire.Header) -> Line:
    return Line(operator["expression"], tuple(operator["operands"]))


def _results_of(returned: Any) -> list[Tensor]:
    """A copy need return nothing, and a backward step has no gradient for a constant."""
    several = returned if isinstance(returned, (tuple, list)) else [returned]
    return [result for result in several if result is not None]


def _joined_beforehand(line: Line, work: Workload) -> tuple[Line, Workload]:
    """An operator on the two halves of one array is not charged for putting them together."""
    joining = re.search(r"[\w.]+\.\w*cat\w*\(\(\w+, \w+\), -1\)", line.expression)
    if not joining:
        return line, work
    whole = work._replace(shape=(*work.shape[:-1], 2 * work.shape[-1]))
    return Line(line.expression.replace(joining.group(), "x"), ("x",)), whole


def _processor() -> str:
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", described.read_text()) if described.exists() else None
    return model.group(1) if model else platform.processor() or platform.machine()
