"""The truth for one row of a row function."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from ogive.exact.balls import Mathematics, ball, certify, derivative, or_uncertain
from ogive.exact.measure import Doubles
from ogive.functions import Activation

# The largest cotangent over the smallest temperature, less this many binades, fits float64.
_VAST = 1200


def _distinct(*columns: Doubles) -> tuple[list[list[float]], list[int], NDArray[np.intp]]:
    """The columns without repeated lines, how often each line occurs, and which each original line is."""
    codes = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        values = np.unique(column)
        codes = codes * len(values) + np.searchsorted(values, column)
    places = np.searchsorted(np.unique(codes), codes) if len(columns) > 1 else codes
    counts = np.bincount(places)
    examples = np.empty(len(counts), np.intp)
    examples[places] = np.arange(len(places))
    return [column[examples].tolist() for column in columns], counts.tolist(), places


class Row:
    """The elements that count. Results are arrays of the fields of an `Exact`.

    Equal elements are worked out once, which puts a long 16-bit row within reach.
    """

    def __init__(
        self, record: Activation, x: Doubles, mask: NDArray[np.bool_], parameters: Mapping[str, float]
    ) -> None:
        self.record = record
        self.parameters = {name: arb(value) for name, value in parameters.items()}
        scores = -x if record.negates else x
        self.kept = mask & (scores != -math.inf)
        self.x, self.scores = x[self.kept], scores[self.kept]
        self.has_nan = bool(np.isnan(self.scores).any())

    def _term(self, x: Any) -> Any:
        assert self.record.term is not None
        return self.record.term(x, Mathematics, **self.parameters)

    def _equation(self, x: Any, total: Any) -> Any:
        return self.record.equation(x, total, Mathematics, **self.parameters)

    def _total(self, xs: Sequence[arb], counts: Sequence[int]) -> arb:
        return sum((count * self._term(x) for x, count in zip(xs, counts, strict=True)), arb(0))

    def values(self) -> Doubles:
        nothing = self.record.range(self.record.defaults)[0]
        results = np.full((1 if self.record.reduces else len(self.kept), 4), (nothing, 0.0, 0.0, 0.0))
        if self.has_nan:
            results[:, 0] = math.nan
        elif self.x.size:
            (distinct,), counts, places = _distinct(self.x)
            xs = list(map(ball, distinct))

            def compute(indices: Sequence[int]) -> list[arb]:
                total = self._total(xs, counts)
                return [self._equation(xs[index], total) for index in indices]

            if self.record.reduces:
                results[0, :3] = *certify(compute, 1)[0], abs(self.scores.max())
            else:
                results[self.kept, :2] = np.array(certify(compute, len(xs)))[places]
        return results

    def gradient(self, cotangent: Doubles) -> Doubles:
        """By the chain rule through the row's total, which takes time in proportion to the row."""
        results = np.zeros((len(self.kept), 4))
        given = np.broadcast_to(cotangent, self.kept.shape)[self.kept]
        if self.has_nan or not np.isfinite(given).all():
            results[:, 0] = math.nan
        elif self.x.size:
            (xs, cotangents), counts, places = _distinct(self.x, given)
            gradient = functools.partial(self._gradient, list(map(ball, xs)), cotangents, counts)
            # The shares' sum is constant, so a shift of the cotangent changes only the terms' magnitudes.
            tied = given[self.scores == self.scores.max()] if self.record.sums_to_one else np.zeros(1)

            def floors(exponent: int) -> Doubles:
                sums = [gradient(shift, True, exponent) for shift in {tied.min(), tied.max()}]
                return np.array(sums)[..., 0].max(axis=0)  # type: ignore[no-any-return]

            floor = floors(0)
            is_vast = np.isinf(floor)
            floor = np.where(is_vast, floors(_VAST), floor) if is_vast.any() else floor
            fields = np.column_stack([gradient(tied[0], False, 0), floor, is_vast * _VAST])
            results[self.kept] = fields[places]
        return results

    def _gradient(
        self,
        xs: list[arb],
        cotangents: list[float],
        counts: list[int],
        shift: float,
        magnitudes: bool,
        exponent: int,
    ) -> list[tuple[float, float]]:
        def sized(term: arb) -> arb:
            return abs(term) if magnitudes else term

        def slope(function: Any, at: arb) -> arb:
            return or_uncertain(lambda: derivative(function, at, 1))

        def compute(indices: Sequence[int]) -> list[arb]:
            total = self._total(xs, counts)
            shifted = [(arb(value) - float(shift)) / arb(2) ** exponent for value in cotangents]
            # How many of the results each element stands for.
            outputs = [1] if self.record.reduces else counts
            through_total = sum(
                (
                    count * sized(c * slope(functools.partial(self._equation, x), total))
                    for count, c, x in zip(outputs, shifted, xs, strict=False)
                ),
                arb(0),
            )

            def direct(index: int) -> arb:
                if self.record.reduces:
                    return arb(0)
                return shifted[index] * slope(lambda x: self._equation(x, total), xs[index])

            return [sized(direct(i)) + sized(slope(self._term, xs[i])) * through_total for i in indices]

        return certify(compute, len(xs))
