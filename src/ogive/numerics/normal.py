"""The normal distribution's tail: Φ(−a) = e^(−a²/2) / (2·hazard(a))."""

from __future__ import annotations

import math

from ogive.graph import Real, fma
from ogive.numerics.basics import at_most, compensated, polynomial
from ogive.numerics.coefficients import HAZARD_DENOMINATOR, HAZARD_NUMERATOR, HAZARD_SLOPE, LN2
from ogive.numerics.exponential import Exponential, exp2_of_product, extinction, headroom
from ogive.numerics.pairs import Pair, constant


def distance_within_tail(x: Real) -> Real:
    """|x|, held where the tail has long underflowed."""
    return at_most(abs(x), math.sqrt(2 * extinction()))


def bell(distance: Real) -> Exponential:
    """e^(−distance²/2), lifted by the headroom."""
    return exp2_of_product(distance, constant(-1 / (2 * LN2)) * distance, headroom())


def hazard(distance: Real) -> Pair:
    """The hazard function over its value at zero. It rises from 1 and nears a straight line."""
    # The fit is only the small gap to that line, so its rounding errors count for little.
    gap = polynomial(distance, HAZARD_NUMERATOR) / polynomial(distance, HAZARD_DENOMINATOR)
    high = fma(distance, HAZARD_SLOPE - gap, 1)
    if not compensated():
        return Pair(high)
    return Pair(high, fma(-distance, gap, fma(distance, HAZARD_SLOPE, 1 - high)))
