"""The truth for elementwise and gated functions."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from flint import arb

from ogive.exact.balls import FAR, Mathematics, ball, certify, derivative, or_uncertain
from ogive.exact.measure import Doubles
from ogive.functions import Activation


def _partial(
    record: Activation, point: Sequence[float], parameters: Mapping[str, float], order: int, operand: int
) -> arb:
    """A derivative with respect to one operand, at a point inside the closed domain."""
    low, high = record.domain
    balls = [ball(x) for x in point]
    if point[0] in (low, high) and math.isfinite(point[0]):
        # A finite end of the domain is a pole.
        if order == 0:
            return ball(record.range(parameters)[point[0] == high])
        balls[0] += 1 / FAR if point[0] == low else -1 / FAR
    exact_parameters = {name: ball(value) for name, value in parameters.items()}
    for name, value in parameters.items():
        # An infinite parameter is beyond even an infinite operand, except a threshold that it must exceed.
        if math.isinf(value) and name != "threshold":
            exact_parameters[name] *= 2

    def along(x: object) -> object:
        return record.equation(*balls[:operand], x, *balls[operand + 1 :], Mathematics, **exact_parameters)

    return or_uncertain(lambda: derivative(along, balls[operand], order))


def values(
    record: Activation,
    points: Doubles,
    parameters: Mapping[str, float],
    order: int,
    operand: int = 0,
    factors: Doubles | None = None,
) -> tuple[Doubles, Doubles]:
    """For each group of points, the sum of factor · derivative, as (nearest float64, residual).

    `points` has the shape (groups, points in a group, operands), and `factors` the first two of those.
    """
    low, high = record.domain
    scales = np.ones(points.shape[:2]) if factors is None else factors
    undefined = (
        np.isnan(points).any(axis=2) | np.isnan(scales) | (points[..., 0] < low) | (points[..., 0] > high)
    )
    defined = ~undefined.any(axis=1)
    groups, weights = points[defined].tolist(), scales[defined].tolist()

    def total(index: int) -> arb:
        pairs = zip(groups[index], weights[index], strict=True)
        return sum(
            (ball(w) * _partial(record, point, parameters, order, operand) for point, w in pairs), arb(0)
        )

    results = np.full((len(points), 2), (np.nan, 0.0))
    results[defined] = np.reshape(certify(lambda indices: [total(i) for i in indices], len(groups)), (-1, 2))
    return results[:, 0], results[:, 1]


@functools.cache
def sign_changes(record: Activation, order: int) -> tuple[float, ...]:
    """The points other than the origin where a derivative passes through zero."""

    def signs(xs: Doubles) -> Doubles:
        return np.sign(values(record, xs.reshape(-1, 1, 1), record.defaults, order)[0])

    if order == 0 or len(record.operands) > 1:
        return ()
    grid = np.arange(-8, 8, 0.125) + 0.03
    found = []
    for (left, sign), (right, next_sign) in itertools.pairwise(zip(grid, signs(grid), strict=True)):
        if sign * next_sign < 0 and not left < 0 < right:
            for _ in range(52):
                middle = (left + right) / 2
                left, right = (middle, right) if signs(np.array([middle]))[0] == sign else (left, middle)
            found.append(float(right))
    return tuple(found)


def unit_floor(record: Activation, x: Doubles, order: int) -> Doubles:
    """¼ within 0.5 of a derivative's change of sign, where it cancels by nature, and 0 elsewhere."""
    near = np.zeros(np.shape(x), bool)
    for point in sign_changes(record, order):
        near |= (x >= point - 0.5) & (x <= point + 0.5)
    return np.where(near, 0.25, 0.0)
