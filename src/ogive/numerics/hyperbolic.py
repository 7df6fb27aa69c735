"""The hyperbolic tangent, by the addition theorem about the nearest of a few anchors."""

from __future__ import annotations

from ogive.graph import Real, fma, lookup, wanted
from ogive.numerics.basics import at_most, polynomial, rounder
from ogive.numerics.coefficients import COTH, TANH_ANCHORS, TANH_INTERVAL, TANH_SPACING
from ogive.numerics.exponential import saturation


def tanh_of_distance(distance: Real) -> Real:
    """tanh(distance) for a distance from zero up.

    With T = tanh(anchor) and d = distance − anchor, it is T + (1 − T²)·d / (d·coth d + T·d).
    The spacing is chosen so that the anchors' T are all but exact.
    """
    distance = at_most(distance, saturation() / 2 + 0.5)
    rounded = fma(distance, 1 / TANH_INTERVAL, rounder())
    at_anchor = lookup(TANH_ANCHORS[wanted()], rounded.as_bits())
    d = fma(rounded - rounder(), -TANH_SPACING[wanted()], distance)
    square = d * d
    # The denominator is 1 + d·u. Taking d out of the quotient shrinks the division's error.
    u = fma(d, polynomial(square, COTH), at_anchor)
    step = fma(-square, u / fma(d, u, 1), d)
    return fma(fma(-at_anchor, at_anchor, 1), step, at_anchor)
