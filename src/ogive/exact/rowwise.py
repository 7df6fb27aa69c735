"""The truth for one row of a row function."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from ogive.exact.balls import Mathematics, ball, certify, derivative, or_uncertain
from ogive.exact.measure import Doubles
from ogive.functions import Activation


class Row:
    """The elements that count. Results are arrays of (nearest float64, residual, unit floor)."""

    def __init__(
        self, record: Activation, x: Doubles, mask: NDArray[np.bool_], parameters: Mapping[str, float]
    ) -> None:
        self.record = record
        self.parameters = {name: arb(value) for name, value in parameters.items()}
        scores = -x if record.negates else x
        self.kept = mask & (scores != -math.inf)
        self.scores = scores[self.kept]
        self.has_nan = bool(np.isnan(self.scores).any())
        self.xs = [] if self.has_nan else [ball(value) for value in x[self.kept].tolist()]

    def _term(self, x: Any) -> Any:
        assert self.record.term is not None
        return self.record.term(x, Mathematics, **self.parameters)

    def _equation(self, x: Any, total: Any) -> Any:
        return self.record.equation(x, total, Mathematics, **self.parameters)

    def _total(self) -> arb:
        return sum(map(self._term, self.xs), arb(0))

    def values(self) -> Doubles:
        nothing = self.record.range(self.record.defaults)[0]
        results = np.full((1 if self.record.reduces else len(self.kept), 3), (nothing, 0.0, 0.0))
        if self.has_nan:
            results[:, 0] = math.nan
        elif self.xs:

            def compute(indices: Sequence[int]) -> list[arb]:
                total = self._total()
                return [self._equation(self.xs[index], total) for index in indices]

            if self.record.reduces:
                results[0] = *certify(compute, 1)[0], abs(self.scores.max())
            else:
                results[self.kept, :2] = certify(compute, len(self.xs))
        return results

    def gradient(self, cotangent: Doubles) -> Doubles:
        """By the chain rule through the row's total, which takes time in proportion to the row."""
        results = np.zeros((len(self.kept), 3))
        given = cotangent if self.record.reduces else cotangent[self.kept]
        if self.has_nan or (self.xs and not np.isfinite(given).all()):
            results[:, 0] = math.nan
        elif self.xs:
            # The shares' sum is constant, so a shift of the cotangent changes only the terms' magnitudes.
            tied = given[self.scores == self.scores.max()] if self.record.sums_to_one else np.zeros(1)
            results[self.kept, :2] = self._gradient(given, tied[0], magnitudes=False)
            floors = [self._gradient(given, shift, magnitudes=True) for shift in {tied.min(), tied.max()}]
            results[self.kept, 2] = np.max(floors, axis=0)[:, 0]
        return results

    def _gradient(self, cotangent: Doubles, shift: float, magnitudes: bool) -> list[tuple[float, float]]:
        def sized(term: arb) -> arb:
            return abs(term) if magnitudes else term

        def slope(function: Any, at: arb) -> arb:
            return or_uncertain(lambda: derivative(function, at, 1))

        def compute(indices: Sequence[int]) -> list[arb]:
            total, shifted = self._total(), [arb(value) - float(shift) for value in cotangent.tolist()]
            through_total = sum(
                (
                    sized(c * slope(lambda t, x=x: self._equation(x, t), total))
                    for c, x in zip(shifted, self.xs, strict=False)
                ),
                arb(0),
            )

            def direct(index: int) -> arb:
                if self.record.reduces:
                    return arb(0)
                return shifted[index] * slope(lambda x: self._equation(x, total), self.xs[index])

            return [sized(direct(i)) + sized(slope(self._term, self.xs[i])) * through_total for i in indices]

        return certify(compute, len(self.xs))
