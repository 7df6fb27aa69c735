"""Which other equation an operator fits, when it misses its own."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Final, NamedTuple

import numpy as np

import ogive
from ogive import exact
from ogive.dtypes import FORMATS, numpy_dtype
from ogive.functions import CATALOGUE, Activation
from ogive.lab.audit.points import same
from ogive.lab.cases import Case
from ogive.lab.numbers import Array

# Errors are relative down to this size of result, and absolute below it, where tails may be lost.
_FLOOR: Final = 2.0**-6
_SPAN: Final = np.concatenate([-np.geomspace(64, 1e-3, 40), [0], np.geomspace(1e-3, 64, 40)])
_GLIMPSE: Final = 8

# An equation is fitted on ordinary inputs, and may be so many times further out on the rest.
_SLACK: Final = 4

Model = Callable[[Mapping[str, float]], Array]


class Sibling(NamedTuple):
    name: str
    #: From float64 operands to results.
    equation: Callable[..., Array]

    def explains(self, operands: list[Array], output: Array, dtype: str) -> Array:
        """Which results are those of this equation."""
        data = _Data(operands, output, dtype)
        values = np.reshape(self.equation(*data.operands), output.shape)
        rounded = values.astype(numpy_dtype(dtype)).astype(np.float64)
        explained: Array = (data.misfit(values) <= _SLACK * data.close) | same(data.output, rounded)
        return explained


class _Data:
    def __init__(self, operands: list[Array], output: Array, dtype: str) -> None:
        self.operands = [operand.astype(np.float64) for operand in operands]
        self.output = output.astype(np.float64)
        self.visible = max(2.0 ** -FORMATS[dtype].fraction_bits, 1e-4)
        self.close = max(2.0 ** (2 - FORMATS[dtype].fraction_bits), 1e-4)

    def misfit(self, values: Array, part: slice = slice(None)) -> Array:
        gap = np.abs(self.output[part] - values) / np.fmax(np.abs(values), _FLOOR)
        return np.where(np.isnan(gap), np.inf, gap)

    def model(self, record: Activation) -> Model:
        return lambda parameters: getattr(ogive, record.name)(*self.operands, **parameters)

    def fit(self, model: Model, start: Mapping[str, float]) -> dict[str, float]:
        """Search a parameter at a time on ever finer grids, which a jump in the function does not upset."""

        def loss(trial: Mapping[str, float]) -> float:
            try:
                return float(np.nan_to_num(np.abs(model(trial) - self.output), nan=np.inf).sum())
            except ValueError:  # The function does not take this value.
                return np.inf

        best = dict(start)
        for name in list(start) * len(start):
            grid = np.unique(np.append(_SPAN, np.clip(best[name], -64, 64)))
            for _ in range(7):
                place = int(np.argmin([loss({**best, name: float(value)}) for value in grid]))
                best[name] = float(grid[place])
                grid = np.linspace(grid[max(place - 1, 0)], grid[min(place + 1, len(grid) - 1)], 13)
        for digits in range(1, 7):
            short = {name: float(f"{round(value, 6):.{digits}g}") + 0.0 for name, value in best.items()}
            if loss(short) < np.inf and self.misfit(model(short)).max() <= self.close:
                return short
        return best


def sibling(case: Case, operands: list[Array], output: Array, own: Array) -> Sibling | None:
    """The equation that `output` fits far better than `own`, the values that it should have."""
    data = _Data(operands, output, case.dtype)
    missed = data.misfit(own)
    if not np.isfinite(output.astype(np.float64)).all() or np.mean(missed > data.visible) < 0.02:
        return None
    for candidate in _candidates(case, data):
        if data.misfit(candidate.equation(*data.operands)).max() <= min(data.close, missed.max() / 4):
            return candidate
    return None


def _candidates(case: Case, data: _Data) -> Iterator[Sibling]:
    """The simplest explanations first."""
    own = case.record
    alike = [
        record
        for record in CATALOGUE.values()
        if (record.kind, record.operands, record.reduces) == (own.kind, own.operands, own.reduces)
    ]
    part = slice(1) if own.kind == "row" else slice(None, None, max(1, len(data.output) // _GLIMPSE))
    for record in alike:
        # A few exact values rule most functions out, at less cost than compiling their kernels.
        glimpse = exact.evaluate(record, [operand[part] for operand in data.operands], record.defaults).value
        if data.misfit(glimpse, part).max() <= data.close:
            yield _with(record, record.defaults)
    for record in sorted(alike, key=lambda record: record is not own):
        if record.parameters and record.family == own.family:
            fitted = data.fit(data.model(record), case.parameters if record is own else record.defaults)
            yield _with(record, fitted)
    if len(own.operands) == 1 and own.kind != "row":

        def stretched(x: Array, by: float) -> Array:
            return np.asarray(getattr(ogive, own.name)(x * by, **case.parameters))

        fitted = data.fit(lambda trial: stretched(data.operands[0], **trial), {"by": 1.0})
        slope = fitted["by"] * exact.evaluate(own, [np.zeros(1)], case.parameters, order=1).value[0]
        remark = f", whose slope at 0 is {slope:.4g}" if 0 < abs(slope) < np.inf else ""
        yield Sibling(
            f"{own.name}({fitted['by']:g}·x){remark}", functools.partial(stretched, by=fitted["by"])
        )


def _with(record: Activation, parameters: Mapping[str, float]) -> Sibling:
    settings = ", ".join(f"{name}={value:g}" for name, value in parameters.items())
    name = f"{record.name} with {settings}" if settings else record.name
    return Sibling(name, functools.partial(getattr(ogive, record.name), **parameters))
