"""The logistic function σ(t) = 1 / (1 + e⁻ᵗ) and its derivatives, from an exponential's parts."""

from __future__ import annotations

from ogive.graph import Real, fma
from ogive.numerics.basics import clamp, times_sign
from ogive.numerics.exponential import (
    Exponential,
    decay,
    exp,
    extinction,
    headroom,
    minus_one,
    saturation,
    settle,
    settled_pair,
)
from ogive.numerics.pairs import Pair, ordered_sum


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


def square_of_one_plus(small: Real) -> Real:
    # Squaring 1 + small would double its rounding error.
    return fma(small, small + 2, 1)


def logistic_slope(t: Real, factor: float = 1) -> Real:
    """factor·σ′(t) for a power of two `factor`. σ·(1 − σ) would cancel to zero on the right."""
    tail = decay(abs(t)).lifted()
    return tail / square_of_one_plus(settle(tail)) * (factor * 2.0 ** -headroom())


def logistic_curvature(t: Real, factor: float = 1) -> Real:
    """factor·σ″(t) for a power of two `factor`."""
    tail = decay(abs(t))
    base = settled_pair(tail) + 1
    bend = minus_one(settle(tail.scale), tail).scaled(tail.scale) * tail.mantissa() / (base * base * base)
    return times_sign(bend.rounded() * (factor * 2.0 ** -headroom()), t)
