"""The hyperbolic tangent."""

from __future__ import annotations

from ogive.graph import Real, fma, lookup, wanted
from ogive.numerics import coefficients as fitted
from ogive.numerics.basics import at_most, clamp, compensated, polynomial, rounder, times_sign
from ogive.numerics.exponential import saturation


def hyperbolic_tangent(x: Real) -> Real:
    if compensated():
        return times_sign(_from_nearest_anchor(abs(x)), x)
    # One quotient is out by several float32 ULP, which a 16-bit result does not see.
    x = clamp(x, -fitted.TANH_QUOTIENT_REACH, fitted.TANH_QUOTIENT_REACH)
    return x * polynomial(x * x, fitted.TANH_NUMERATOR) / polynomial(x * x, fitted.TANH_DENOMINATOR)


def _from_nearest_anchor(distance: Real) -> Real:
    """With T = tanh(anchor) and d = distance − anchor, tanh is T + (1 − T²)·d / (d·coth d + T·d).

    The spacing is chosen so that the anchors' T are all but exact.
    """
    distance = at_most(distance, saturation() / 2 + 0.5)
    rounded = fma(distance, 1 / fitted.TANH_INTERVAL, rounder())
    at_anchor = lookup(fitted.TANH_ANCHORS[wanted()], rounded.as_bits())
    d = fma(rounded - rounder(), -fitted.TANH_SPACING[wanted()], distance)
    square = d * d
    # The denominator is 1 + d·u. Taking d out of the quotient shrinks the division's error.
    u = fma(d, polynomial(square, fitted.COTH), at_anchor)
    step = fma(-square, u / fma(d, u, 1), d)
    return fma(fma(-at_anchor, at_anchor, 1), step, at_anchor)
