"""Maxima and compensated sums over a row."""

from __future__ import annotations

import math
from collections.abc import Callable

from ogive.graph import Mask, Real, Reduction, State, reduce, where
from ogive.numerics.basics import at_least, at_most, full_precision
from ogive.numerics.pairs import Pair, exact_sum, ordered_sum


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


def _join(add: Callable[[Real, Real], Pair]) -> Callable[[State, State], State]:
    def join(total: State, term: State) -> State:
        # A sum over a long row needs its low word whatever the result's dtype.
        with full_precision():
            joined = add(total[0], term[0]).plus_low(total[1] + term[1] if len(term) > 1 else total[1])
        assert joined.low is not None
        return joined.high, joined.low

    return join


def _merge_sums(a: State, b: State) -> State:
    high, low = _join(exact_sum)(a, b)
    # Left alone, the low word of a very long row would grow until its own rounding mattered.
    total = where(abs(high) < math.inf, high + low, high)
    return total, low - (total - high)


def _sum(reduction: Reduction, *terms: Real, only_if: Mask | None = None) -> Pair:
    return Pair(*reduce(reduction, *terms, only_if=only_if))


def row_sum(term: Pair | Real, only_if: Mask | None = None) -> Pair:
    """The high word is the rounded sum. If that is infinite, the low word is NaN."""
    term = term if isinstance(term, Pair) else Pair(term)
    words = (term.high,) if term.low is None else (term.high, term.low)
    return _sum(Reduction((0, 0), _join(exact_sum), _merge_sums), *words, only_if=only_if)


def row_sum_of_positives(term: Real) -> Pair:
    step = _join(lambda total, new: ordered_sum(at_least(new, total), at_most(new, total)))
    return _sum(Reduction((0, 0), step, _merge_sums), term)


def row_sum_below(term: Real, ceiling: float) -> Pair:
    """For terms from zero to a power of two `ceiling`, of which one comes near it."""
    # Starting from the ceiling keeps the running sum the larger operand.
    reduction = Reduction((ceiling, 0), _join(ordered_sum), _merge_sums, lambda s: (s[0] - ceiling, s[1]))
    return _sum(reduction, term)


def row_count(one_or_zero: Real) -> Pair:
    return _sum(Reduction((0, 0), lambda s, new: (s[0] + new[0], s[1]), _merge_sums), one_or_zero)
