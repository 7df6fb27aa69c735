"""Sample a function for drawing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from ogive import exact
from ogive.lab.cases import Case
from ogive.lab.numbers import Array

SAMPLES: Final = 601
_HALVINGS: Final = 30
_NEAR_POLE: Final = SAMPLES // 50


@dataclass(frozen=True)
class Curve:
    case: Case
    x: Array
    y: Array  # A NaN parts the line.
    framed: Array  # The y values that the picture should hold: those near a pole would flatten the rest.
    row: str = ""  # For a row function, what the row is.


def sample(case: Case, low: float, high: float) -> Curve:
    """Sample the equation from `low` to `high`, within the function's domain."""
    record = case.record

    def evaluate(x: Array) -> Array:
        return np.asarray(exact.evaluate(record, case.operands(x), case.parameters, order=case.order).value)

    start, stop = max(low, record.domain[0]), min(high, record.domain[1])
    if start >= stop:
        raise ValueError(
            f"{record.name} is defined from {record.domain[0]:g} to {record.domain[1]:g}, "
            f"so there is nothing to draw from {low:g} to {high:g}; choose another range"
        )
    x = np.linspace(start, stop, SAMPLES)
    if record.reduces:
        # The whole row would reduce to a single point.
        y = evaluate(np.column_stack([x, np.zeros_like(x)]))
        return Curve(case, x, y, y, "of the row [x, 0]")
    y = evaluate(x)
    if record.kind == "row":
        return Curve(case, x, y, y[np.isfinite(y)], f"one row of {SAMPLES} values")
    poles = ~np.isfinite(y)
    near_pole = np.convolve(poles, np.ones(2 * _NEAR_POLE + 1), "same") > 0
    return Curve(case, *_part_at_jumps(x, np.where(poles, np.nan, y), evaluate), y[~near_pole])


def _part_at_jumps(x: Array, y: Array, evaluate: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Find jumps by halving each rise that dwarfs a neighbour: a slope shrinks away, a jump does not."""
    rise = np.abs(np.diff(y))
    beside = np.pad(rise, 1, constant_values=np.inf)
    visible = 1e-3 * np.nansum(rise)
    suspects = np.flatnonzero((rise > 1.5 * np.fmin(beside[:-2], beside[2:])) & (rise > visible))
    if not suspects.size:
        return x, y
    left, right, y_left, y_right = x[suspects], x[suspects + 1], y[suspects], y[suspects + 1]
    for _ in range(_HALVINGS):
        middle = left + (right - left) / 2
        y_middle = evaluate(middle)
        in_left = np.abs(y_middle - y_left) > np.abs(y_right - y_middle)
        left, y_left = np.where(in_left, (left, y_left), (middle, y_middle))
        right, y_right = np.where(in_left, (middle, y_middle), (right, y_right))
    jumps = np.abs(y_right - y_left) > visible
    places = np.repeat(suspects[jumps] + 1, 3)
    gap = np.full_like(left, np.nan)
    return (
        np.insert(x, places, np.column_stack([left, left, right])[jumps].ravel()),
        np.insert(y, places, np.column_stack([y_left, gap, y_right])[jumps].ravel()),
    )
