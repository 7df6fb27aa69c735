"""The logistic function σ(t) = 1 / (1 + e⁻ᵗ) and its derivatives, from an exponential's parts."""

from __future__ import annotations

import math

from ogive.graph import Real, fma, where
from ogive.numerics.basics import at_most, clamp, times_sign
from ogive.numerics.coefficients import LN2
from ogive.numerics.exponential import (
    Exponential,
    decay,
    exp,
    exp2_of_product,
    extinction,
    headroom,
    minus_one,
    saturation,
    settle,
    settled_pair,
)
from ogive.numerics.pairs import Pair, constant, ordered_sum


def one_plus(lowered: Exponential, extra: Real | None = None) -> Real:
    """1 + eᵗ + extra, all lowered by the headroom."""
    # Where the scale is too large to keep the 1, the low word does.
    whole = ordered_sum(lowered.scale, 2.0 ** -headroom())
    if whole.low is None:
        return fma(lowered.scale, lowered.excess, whole.high if extra is None else whole.high + extra)
    return whole.high + fma(lowered.scale, lowered.excess, whole.low if extra is None else whole.low + extra)


def logistic(t: Pair | Real) -> Real:
    limits = -saturation(), extinction()
    against = (-t).clamped(*limits) if isinstance(t, Pair) else -clamp(t, -limits[1], -limits[0])
    # Lowering both sides keeps e⁻ᵗ finite while the quotient is subnormal.
    return 2.0 ** -headroom() / one_plus(exp(against, -headroom()))


def square_of_one_plus(lifted: Real, factor: float = 1) -> Real:
    """factor·(1 + E)², where E and the result are both lifted by the headroom."""
    # Squaring 1 + E would double its rounding error.
    return fma(
        lifted, fma(lifted, math.ldexp(factor, -headroom()), 2 * factor), math.ldexp(factor, headroom())
    )


def _tail(x: Real, rate: int) -> Real:
    """e^(−rate·|x|), lifted."""
    return exp2_of_product(at_most(abs(x), extinction() / rate), constant(-rate / LN2), headroom()).lifted()


def logistic_slope(x: Real, factor: float = 1, rate: int = 1) -> Real:
    """factor·σ′(rate·x) for a power of two `factor`. σ·(1 − σ) would cancel to zero on the right."""
    return _tail(x, rate) / square_of_one_plus(_tail(x, rate), 1 / factor)


def logistic_beside_slope(x: Real) -> Real:
    """σ(x) from the work that its slope has done, and a little less accurate."""
    small = settle(_tail(x, 1))
    return where(x > 0, 1, small) / (1 + small)


def logistic_curvature(t: Real, factor: float = 1) -> Real:
    """factor·σ″(t) for a power of two `factor`."""
    tail = decay(abs(t))
    base = settled_pair(tail) + 1
    bend = minus_one(settle(tail.scale), tail).scaled(tail.scale) * tail.mantissa() / (base * base * base)
    return times_sign(bend.rounded() * (factor * 2.0 ** -headroom()), t)
