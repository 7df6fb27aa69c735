"""Which other equation an operator fits, when it misses its own."""

from collections.abc import Callable, Iterator, Mapping
from typing import Final

import numpy as np

import ogive
from ogive import exact
from ogive.dtypes import FORMATS
from ogive.functions import CATALOGUE, Activation
from ogive.lab.cases import Case
from ogive.lab.numbers import Array

# Errors are relative down to this size of result, and absolute below it, where tails may be lost.
_FLOOR: Final = 2.0**-6
_SPAN: Final = np.concatenate([-np.geomspace(64, 1e-3, 40), [0], np.geomspace(1e-3, 64, 40)])
_GLIMPSE: Final = 8

Model = Callable[[Mapping[str, float]], Array]


class _Data:
    def __init__(self, operands: list[Array], output: Array, dtype: str) -> None:
        self.operands = [operand.astype(np.float64) for operand in operands]
        self.output = output.astype(np.float64)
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


def sibling(case: Case, operands: list[Array], output: Array, own: Array) -> str | None:
    """Name the equation that `output` fits far better than `own`, the values that it should have."""
    data = _Data(operands, output, case.dtype)
    missed = data.misfit(own)
    if not np.isfinite(output.astype(np.float64)).all() or np.mean(missed > data.close) < 0.02:
        return None
    for name, values in _candidates(case, data):
        if data.misfit(values).max() <= min(data.close, missed.max() / 4):
            return name
    return None


def _candidates(case: Case, data: _Data) -> Iterator[tuple[str, Array]]:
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
            yield _spelling(record, record.defaults), data.model(record)({})
    for record in sorted(alike, key=lambda record: record is not own):
        if record.parameters and record.family == own.family:
            fitted = data.fit(data.model(record), case.parameters if record is own else record.defaults)
            yield _spelling(record, fitted), data.model(record)(fitted)
    if len(own.operands) == 1 and own.kind != "row":

        def stretched(parameters: Mapping[str, float]) -> Array:
            return np.asarray(
                getattr(ogive, own.name)(data.operands[0] * parameters["by"], **case.parameters)
            )

        fitted = data.fit(stretched, {"by": 1.0})
        slope = fitted["by"] * exact.evaluate(own, [np.zeros(1)], case.parameters, order=1).value[0]
        remark = f", whose slope at 0 is {slope:.4g}" if 0 < abs(slope) < np.inf else ""
        yield f"{own.name}({fitted['by']:g}·x){remark}", stretched(fitted)


def _spelling(record: Activation, parameters: Mapping[str, float]) -> str:
    settings = ", ".join(f"{name}={value:g}" for name, value in parameters.items())
    return f"{record.name} with {settings}" if settings else record.name
