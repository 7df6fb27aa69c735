"""The exponential, in parts that a formula can combine before anything rounds, overflows or underflows."""

from __future__ import annotations

import math
from typing import NamedTuple

from ogive.graph import Number, Real, fma, working
from ogive.numerics.basics import (
    as_exponent,
    at_least,
    compensated,
    exponent_rounder,
    polynomial,
    times_power_of_two,
)
from ogive.numerics.coefficients import EXP, EXP2, LN2
from ogive.numerics.pairs import Pair, constant, ordered_sum, pair, product_plus


def headroom() -> int:
    """Binades by which a tail is lifted, so that it underflows only in the last operation."""
    return 2 * working().width


def saturation() -> float:
    """Beyond this, e⁻ᵗ vanishes beside 1."""
    return (working().fraction_bits + 4) * math.log(2)


def extinction() -> float:
    """Beyond this, e⁻ᵗ underflows to zero even after a formula's polynomial factors."""
    return (working().max_exponent + working().fraction_bits + working().width // 2) * math.log(2)


def reach() -> float:
    """Beyond this, no parameter can bring e⁻ᵗ or eᵗ back into range."""
    return 2 * extinction()


class Exponential(NamedTuple):
    """eᵗ = 2^exponent · (1 + excess), with 1 + excess between √½ and √2."""

    exponent: Real
    excess: Real
    # What rounding took from excess.
    excess_error: Real | None
    # 2^(exponent + lift), where that is a normal number.
    scale: Real

    def lifted(self) -> Real:
        """eᵗ · 2^lift."""
        return fma(self.scale, self.excess, self.scale)

    def mantissa(self) -> Pair:
        return ordered_sum(1, self.excess).plus_low(self.excess_error)

    def mantissa_times(self, factor: Number) -> Real:
        return fma(factor, self.excess, factor)

    def times(self, factor: Number, exponent: Number = 0) -> Real:
        """factor · eᵗ · 2^exponent, whatever its size."""
        return times_power_of_two(self.mantissa_times(factor), self.exponent + exponent)


def exp(t: Pair | Real, lift: Number = 0) -> Exponential:
    """For a t that is already clamped, or NaN."""
    t = pair(t)
    ln2 = constant(LN2)
    rounder = lift + exponent_rounder()
    rounded = fma(t.high, 1 / math.log(2), rounder)
    exponent = rounded - rounder
    reduced = Pair(fma(-exponent, ln2.high, t.high))
    if ln2.low is not None and t.low is not None:
        reduced = ordered_sum(reduced.high, fma(-exponent, ln2.low, t.low))
    elif ln2.low is not None:
        reduced = product_plus(-exponent, ln2.low, reduced.high)
    r = reduced.high
    excess = product_plus(r * r, polynomial(r, EXP), r)
    error = excess.plus_low(None if reduced.low is None else fma(reduced.low, r, reduced.low)).low
    return Exponential(exponent, excess.high, error, as_exponent(rounded))


def exp2_of_product(x: Real, factor: Pair, lift: Number = 0) -> Exponential:
    """2^(x·factor), in fewer operations than `exp` of the product and with about 0.4 ULP more error."""
    rounder = lift + exponent_rounder()
    rounded = fma(x, factor.high, rounder)
    exponent = rounded - rounder
    r = fma(x, factor.high, -exponent)
    if factor.low is not None:
        r = fma(x, factor.low, r)
    return Exponential(exponent, r * polynomial(r, EXP2), None, as_exponent(rounded))


def decay(distance: Pair | Real) -> Exponential:
    """e^(−distance) for a distance of any size from zero up, lifted by the headroom."""
    if isinstance(distance, Pair):
        return exp(-distance.clamped(0, extinction()), headroom())
    return exp(at_least(-distance, -extinction()), headroom())


def settle(lifted: Real) -> Real:
    """Take the headroom off again."""
    return lifted * 2.0 ** -headroom()


def settled_pair(lifted: Exponential) -> Pair:
    return lifted.mantissa().scaled(settle(lifted.scale))


def rough_pair(lifted: Exponential) -> Pair:
    """A cheaper `settled_pair`, which makes up only for the last rounding."""
    scale = settle(lifted.scale)
    return product_plus(scale, lifted.excess, scale)


def minus_one(scale: Real, power: Exponential, one: Number = 1) -> Pair:
    """scale·(1 + excess) − one, for powers of two `scale` and `one`."""
    if not compensated():
        return Pair(fma(scale, power.excess, scale - one))
    return (Pair(scale) - one).plus_smaller(Pair(power.excess, power.excess_error).scaled(scale))


def expm1(t: Real) -> Real:
    """eᵗ − 1 for t ≤ 0."""
    power = exp(at_least(t, -saturation()))
    return fma(power.scale, power.excess, power.scale - 1)
