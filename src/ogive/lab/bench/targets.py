"""The project's speed targets, each judged from the cells of the grid that it speaks of."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Final, Literal

from ogive.dtypes import DTYPES
from ogive.lab.bench.contenders import COMPILED
from ogive.lab.bench.grid import PASSES, TINY, parse_shape
from ogive.lab.bench.measurements import Measurements
from ogive.lab.bench.parts import LARGEST, whole_grid
from ogive.lab.bench.startup import first_results
from ogive.lab.bench.summary import Row, identity, name_of
from ogive.lab.compare import DEFAULT_FUNCTIONS

_WORST_SHOWN: Final = 3
# Not 0, since the wake-up that ends the measurement is counted.
_NO_USE: Final = 1e-3
_LONG_ROW: Final = 2**15


@dataclass(frozen=True)
class Target:
    work: str
    #: The geometric mean is at least the limit; or every cell is at least, or at most, the limit.
    rule: Literal["mean", "least", "most"]
    limit: float
    figure: Callable[[Row], float | None]
    rows: Sequence[Row]
    unit: Literal["×", "%"] = "×"
    interfaces: Sequence[str] = ("numpy", "torch")


def judge(measured: Measurements) -> list[Row]:
    """A verdict for each target and interface. `met` is None where no cell was measured."""
    pairs = zip(_targets(measured), _targets(_whole_grid_untimed(measured)), strict=True)
    return [_verdict(target, whole, interface) for target, whole in pairs for interface in target.interfaces]


def _targets(measured: Measurements) -> Iterator[Target]:
    return _on_the_cpu(measured) if measured.device == "cpu" else _on_a_gpu(measured.results)


def _whole_grid_untimed(measured: Measurements) -> Measurements:
    rows = [
        {**identity(cell), "interface": cell.interface, "part": part.name}
        for part in whole_grid(measured.device)
        for cell in part.cells
    ]
    return replace(measured, results=rows, load=[row for row in rows if row["part"] == "load"])


def _verdict(target: Target, whole: Target, interface: str) -> Row:
    rated = [(target.figure(row), row) for row in target.rows if row["interface"] == interface]
    sign = -1 if target.rule == "most" else 1
    cells = sorted(((f, row) for f, row in rated if f is not None), key=lambda cell: sign * cell[0])
    figures = [figure for figure, _ in cells]
    mean = geometric_mean(figures) if figures and min(figures) > 0 else None
    figure = mean if target.rule == "mean" else next(iter(figures), None)
    return {
        "work": target.work,
        "interface": interface,
        "rule": target.rule,
        "limit": target.limit,
        "unit": target.unit,
        "figure": figure,
        "met": None if figure is None else sign * figure >= sign * target.limit,
        "geometric_mean": mean,
        "cells": len(cells),
        "cells_untimed": sum(row["interface"] == interface for row in whole.rows) - len(rated),
        "cells_short": sum(sign * figure < sign * target.limit for figure in figures),
        "worst": [
            {"cell": row.get("name") or name_of(row), "figure": figure}
            for figure, row in cells[:_WORST_SHOWN]
        ],
    }


def _on_the_cpu(measured: Measurements) -> Iterator[Target]:
    def of(*parts: str) -> list[Row]:
        return [row for row in measured.results if row["part"] in parts]

    for pass_ in PASSES:
        for dtype in DTYPES:
            rows = [row for row in of("smooth") if (row["dtype"], row["pass"]) == (dtype, pass_)]
            yield Target(f"Smooth, {dtype} {pass_}", "mean", 2, _ratio, rows)
    yield Target("Smooth", "least", 1, _ratio, of("smooth"))
    five = [
        row
        for row in of("smooth", "rows")
        if row["function"] in DEFAULT_FUNCTIONS and row["dtype"] == "float32"
    ]
    yield Target("The five in float32", "mean", 2, _ratio, five)
    yield Target("Rows and gated", "mean", 2, _ratio, of("rows", "gated"))
    yield Target("Rows and gated", "least", 0.95, _ratio, of("rows", "gated"))
    yield Target("Piecewise, of a copy's speed", "least", 0.85, _copy_share, of("piecewise"), "%")
    largest = [row for row in five if row["size"] == LARGEST]
    yield Target("The five in float32 at 16M, of a copy's speed", "least", 0.85, _copy_share, largest, "%")
    yield Target("AVX2, against PyTorch on AVX2", "mean", 1.5, _ratio, of("avx2"))

    only, tiny = ["numpy"], of("tiny")
    yield Target(f"{TINY} elements, over np.tanh's time", "most", 3, _over_bare, tiny, interfaces=only)
    yield Target(
        f"{TINY} elements, against frameworks", "least", 1, _against_frameworks, tiny, interfaces=only
    )
    start = [
        {"name": name, "interface": "numpy", "own": seconds, **(measured.startup or {})}
        for name, seconds in first_results(measured.startup).items()
    ]
    work = "First result, over import numpy's time"
    yield Target(work, "most", 4, _quotient("own", "numpy_seconds"), start, interfaces=only)
    work = "One of two cores busy, over the quiet time"
    yield Target(work, "most", 3, _quotient("busy_seconds", "quiet_seconds"), measured.load)
    yield Target("Idle, of one core", "most", _NO_USE, lambda row: row["idle_share"], measured.load, "%")


def _on_a_gpu(results: Sequence[Row]) -> Iterator[Target]:
    def share(work: str, limit: float, rows: Sequence[Row]) -> Target:
        return Target(f"{work}, of a copy's speed", "least", limit, _copy_share, rows, "%", ["numpy"])

    flat = [row for row in results if row["part"] in ("smooth", "piecewise", "gated")]
    for pass_ in PASSES:
        yield share(f"Elementwise and gated, {pass_}", 0.9, [row for row in flat if row["pass"] == pass_])
        rows = [row for row in results if (row["part"], row["pass"]) == ("rows", pass_)]
        long = [row for row in rows if parse_shape(row["shape"])[-1] > _LONG_ROW]
        yield share(f"Rows of 128 to 32k, {pass_}", 0.9, [row for row in rows if row not in long])
        yield share(f"Rows of 64k to 256k, {pass_}", 0.65, long)
        work = f"Rows of 64k to 256k, {pass_}, against PyTorch eager and compiled"
        yield Target(work, "least", 1, _against_pytorch, long, interfaces=["numpy"])


def _ratio(row: Row) -> float | None:
    return row["ratio"] and float(row["ratio"])


def _copy_share(row: Row) -> float | None:
    return row["copy_share"] and float(row["copy_share"])


def _quotient(above: str, below: str) -> Callable[[Row], float | None]:
    return lambda row: row[below] and row[above] / row[below]


_over_bare = _quotient("seconds", "bare_seconds")


def _against_frameworks(row: Row) -> float | None:
    theirs = [each for each in row["contenders"].values() if each["backend"] not in ("ogive", "scipy")]
    return min((each["seconds"] / row["seconds"] for each in theirs), default=None)


def _against_pytorch(row: Row) -> float | None:
    """Only where both ran."""
    theirs = [each["seconds"] for each in row["contenders"].values() if each["backend"] == "torch"]
    return float(min(theirs) / row["seconds"]) if COMPILED in row["contenders"] and len(theirs) > 1 else None
