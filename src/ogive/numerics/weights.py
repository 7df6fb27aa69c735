"""The weights e^(x/T) of a row, at any offset and temperature, and their total."""

from __future__ import annotations

import math

from ogive.graph import Number, Real, costly, equal, fma, real, where, working
from ogive.numerics.basics import (
    at_least,
    clamp,
    compensated,
    full_precision,
    nearest_integer,
    power_of_two,
    split_exponent,
    times_power_of_two,
)
from ogive.numerics.coefficients import LN2
from ogive.numerics.exponential import Exponential, exp, exp2_of_product, headroom
from ogive.numerics.logarithm import log
from ogive.numerics.pairs import Pair, choose, constant, exact_product, pair
from ogive.numerics.reductions import row_count, row_sum_below, row_sum_of_positives


def exponent_to_take_off(size: Real) -> tuple[Real, Real]:
    """(e, 2⁻ᵉ) that bring a large number down to about 1, and leave a small one alone."""
    exponent = clamp(split_exponent(size)[1] + 1, 0, -working().min_exponent)
    return exponent, power_of_two(-exponent)


class Temperature:
    """T = rest · 2^exponent, so that neither x/T nor 1/T leaves the range before the result does."""

    def __init__(self, value: Number) -> None:
        self.is_one = not isinstance(value, Real)
        self.exponent: Number = 0
        self.shrink: Number = 1
        self.stretch: Number = 1
        self.rest: Number = 1
        if isinstance(value, Real):
            down, self.shrink = exponent_to_take_off(value)
            up = clamp(-1 - split_exponent(value)[1], 0, -working().min_exponent)
            self.exponent, self.stretch = down - up, power_of_two(up)
            self.rest = value * self.shrink * self.stretch

    def difference(self, x: Real, origin: Real) -> Real:
        """(x − origin) / 2^exponent."""
        if self.is_one:
            return x - origin
        return fma(x, self.shrink, -(origin * self.shrink)) * self.stretch

    def divide(self, x: Real) -> Real:
        return x * self.stretch / self.rest * self.shrink


class Weights:
    """Numbers in proportion to e^(x/T), the largest of them near 2^headroom."""

    def __init__(self, x: Real, top: Real, temperature: Temperature) -> None:
        self._x, self._temperature = x, temperature
        self._top = where(equal(top, -math.inf), 0, top)
        # x − top would round, and the exponential magnify that. So the top comes off the integer exponent,
        # unless it is so far out that the subtraction is exact for every x that matters.
        span = working().max_exponent + headroom()
        is_far = abs(temperature.divide(self._top)) > (2 * span if compensated() else 0)
        self._origin = where(is_far, self._top, 0)
        self._top_offset = self._offset(self._top, self._origin)
        binades = 1 / math.log(2) / real(temperature.rest)
        top_exponent = nearest_integer(self._top_offset, binades)
        self._lift = headroom() - top_exponent
        # At the floor the scale's exponent field is zero, and with it the weight.
        floor = (top_exponent - span) / binades
        self._weight = self._exp(at_least(self._offset(x, self._origin), floor)).lifted()
        self.stored = costly(self._weight)

    def _offset(self, x: Real, origin: Real) -> Real:
        # Entries of +inf share the whole row, where inf − inf would be NaN.
        return where(equal(x, origin), 0, self._temperature.difference(x, origin))

    def _exp(self, offset: Real) -> Exponential:
        if self._temperature.is_one:
            return exp(offset, self._lift)
        return exp2_of_product(offset, constant(1 / LN2) / self._temperature.rest, self._lift)

    def times(self, factor: Real) -> Pair:
        return exact_product(self.stored, factor)

    def inverse_total(self) -> Pair:
        """Zero for a row with nothing left."""
        if not hasattr(self, "_inverse"):
            total = row_sum_below(self.stored, 2.0 ** (headroom() + 1))
            self._inverse = choose(equal(total.high, 0), 0, pair(1) / total)
        return self._inverse

    def share_of(self, amount: Pair | Real, temperature: Temperature) -> Real:
        """amount · probability / T, right where the probability alone would underflow."""
        amount = pair(amount).high
        mantissa, exponent = split_exponent(amount)
        factor = (self.inverse_total() / temperature.rest).times(mantissa) * 2.0 ** headroom()
        factor = where(abs(amount) < math.inf, factor, amount)
        return times_power_of_two(self.stored * factor, exponent - temperature.exponent - headroom())

    def gap(self) -> Real:
        """(x − top) / T."""
        return self._offset(self._x, self._top) / self._temperature.rest

    def log_total(self) -> Pair:
        """log Σ e^((x − top)/T). The top's own 1 is counted apart, so that a tiny rest keeps its digits."""
        is_top = equal(self._x, self._top)
        rest = row_sum_of_positives(where(is_top, 0, self._weight))
        ties = row_count(where(is_top, 1, 0))
        top_weight = self._exp(self._top_offset).mantissa()
        with full_precision():
            rest = (rest / top_weight).normalised().scaled(2.0 ** -headroom())
            total = choose(equal(ties.high, 0), 1, ties) + rest
            return choose(equal(total.high, total.high), log(total), math.nan)
