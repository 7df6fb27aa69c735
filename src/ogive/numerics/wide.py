"""Numbers of unlimited range, for rare rows whose factors leave the range though the result does not."""

from __future__ import annotations

import math

from ogive.graph import Mask, Number, Real, fma, real, where, working
from ogive.numerics.basics import at_least, power_of_two, split_exponent, times_power_of_two
from ogive.numerics.pairs import Pair
from ogive.numerics.reductions import row_max, row_sum

_EXPONENT_OF_ZERO = -1e5


class Wide:
    """mantissa · 2^exponent, with a mantissa not far from 1. An infinity becomes NaN."""

    def __init__(self, mantissa: Pair, exponent: Real) -> None:
        self.mantissa, self.exponent = mantissa, exponent

    @staticmethod
    def of(x: Number) -> Wide:
        x = real(x)
        mantissa, exponent = split_exponent(x)
        return Wide(
            Pair(where(abs(x) < math.inf, mantissa, math.nan)), where(abs(x) > 0, exponent, _EXPONENT_OF_ZERO)
        )

    @staticmethod
    def of_difference(a: Real, b: Real) -> Wide:
        fits = abs(a - b) < math.inf
        halved_or_not = Wide.of(where(fits, a - b, fma(a, 0.5, b * -0.5)))
        return Wide(halved_or_not.mantissa, halved_or_not.exponent + where(fits, 0, 1))

    def _in_units_of(self, exponent: Real) -> Pair:
        return self.mantissa.scaled(power_of_two(at_least(self.exponent - exponent, -working().max_exponent)))

    def __mul__(self, other: Wide) -> Wide:
        return Wide(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: Wide) -> Wide:
        return Wide(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def __sub__(self, other: Wide) -> Wide:
        exponent = at_least(self.exponent, other.exponent)
        return Wide(self._in_units_of(exponent) - other._in_units_of(exponent), exponent)

    def row_sum(self, only_if: Mask) -> Wide:
        exponent = row_max(self.exponent, only_if)
        return Wide(row_sum(self._in_units_of(exponent), only_if), exponent)

    def rounded(self) -> Real:
        return times_power_of_two(self.mantissa.rounded(), self.exponent)
