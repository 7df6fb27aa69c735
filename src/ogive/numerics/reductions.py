"""Maxima and compensated sums over a row."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from ogive.graph import Mask, Real, Reduction, State, reduce, where
from ogive.numerics.basics import at_least, full_precision
from ogive.numerics.pairs import Pair, exact_sum, ordered_sum, pair


def row_max(x: Real, only_if: Mask | None = None) -> Real:
    """NaN is passed over: it reaches the result through the sum that follows."""

    def larger(a: State, b: State) -> State:
        return (at_least(a[0], b[0]),)

    return reduce(Reduction((-math.inf,), larger, larger), x, only_if=only_if)[0]


def row_max_with(x: Real, companion: Real) -> tuple[Real, Real]:
    """The maximum, and the companion of an element that has it."""

    def larger(a: State, b: State) -> State:
        return at_least(a[0], b[0]), where(b[0] > a[0], b[1], a[1])

    top, at_top = reduce(Reduction((-math.inf, 0), larger, larger), x, companion)
    return top, at_top


def _add(add: Callable[[Real, Real], Pair], total: State, term: State) -> State:
    # A sum over a long row needs its low word whatever the result's dtype.
    with full_precision():
        joined = add(total[0], term[0]).plus_low(total[1] + term[1] if len(term) > 1 else total[1])
    assert joined.low is not None
    return joined.high, joined.low


def _merge_sums(a: State, b: State) -> State:
    high, low = _add(exact_sum, a, b)
    # Left alone, the low word of a very long row would grow until its own rounding mattered.
    total = where(abs(high) < math.inf, high + low, high)
    return total, low - (total - high)


def row_sum(term: Pair | Real, only_if: Mask | None = None) -> Pair:
    """At any length, out by no more than one rounding of each term.

    The high word is the rounded sum. If that is infinite, the low word is NaN.
    """
    term = pair(term)
    words = (term.high,) if term.low is None else (term.high, term.low)
    # The ordered sum is exact unless the term outweighs the total so far.
    return Pair(*reduce(Reduction((0, 0), partial(_add, ordered_sum), _merge_sums), *words, only_if=only_if))


def row_count(one_or_zero: Real) -> Pair:
    return Pair(*reduce(Reduction((0, 0), lambda s, new: (s[0] + new[0], s[1]), _merge_sums), one_or_zero))
