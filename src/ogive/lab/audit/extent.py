"""Where a fault lies among the inputs, and how likely a model is to meet it."""

from typing import Final

import numpy as np

from ogive.lab.numbers import Array

_MOST_INTERVALS: Final = 4
# Scattered faults with fewer right results than this between them are given as one interval.
_LEAST_GAP: Final = 200
_SHARE_OF_ZERO, _SHARE_OF_NAN, _SHARE_OF_INFINITY = 1e-2, 1e-5, 1e-6
#: A model keeps an operator's input within its domain, but for slips.
OUTSIDE_THE_DOMAIN: Final = 1e-4

_EXPONENTS: Final = np.concatenate(
    [
        [-126.0],
        np.arange(-112, -16, 16),
        np.arange(-16, -4, 0.5),
        np.arange(-4, 7, 0.125),
        np.arange(7, 16),
        np.arange(16, 129, 16),
    ]
)
_POSITIVE_EDGES: Final = [*(float(f"{2.0**exponent:.4g}") for exponent in _EXPONENTS), np.inf]
BINS: Final = [*(-edge for edge in reversed(_POSITIVE_EDGES)), 0.0, *_POSITIVE_EDGES]


def bin_of(x: Array) -> Array:
    return np.clip(np.searchsorted(BINS, x, "right") - 1, 0, len(BINS) - 2)


def worst_in_bins(x: Array, errors: Array) -> Array:
    """The largest error in each bin, or −1."""
    worst = np.full(len(BINS) - 1, -1.0)
    np.maximum.at(worst, bin_of(x), errors)
    return worst


def _share_between(low: Array, high: Array) -> Array:
    """Of a model's inputs, the share on one side of zero with a size from `low` to `high`.

    |x| exceeds t with probability (1 + t/4)⁻³. Written as a product, a small share keeps its digits.
    """
    share: Array = -0.5 * (1 + low / 4) ** -3 * np.expm1(-3 * np.log1p((high - low) / (4 + low)))
    return np.nan_to_num(share)


def likelihood(x: Array, affected: Array) -> float:
    """The share of a model's inputs that are nearest to an affected one of the sorted `x`."""
    values = np.unique(x[affected])
    met = [(values == 0).any(), np.isnan(values).any(), np.isinf(values).sum()]
    values, known = (
        values[np.isfinite(values) & (values != 0)],
        np.concatenate([[-np.inf], x[np.isfinite(x)], [np.inf]]),
    )
    before, after = known[np.searchsorted(known, values) - 1], known[np.searchsorted(known, values, "right")]
    ends = np.abs(values / 2 + before / 2), np.abs(values / 2 + after / 2)
    cells = _share_between(np.minimum(*ends), np.maximum(*ends)).sum()
    return min(1.0, float(cells + np.dot(met, (_SHARE_OF_ZERO, _SHARE_OF_NAN, _SHARE_OF_INFINITY))))


def runs(x: Array, affected: Array) -> list[tuple[int, int]]:
    """A few pairs of first and last index that hold the affected ones of the sorted `x`, NaN apart."""
    numbers = affected[~np.isnan(x[affected])]
    if not numbers.size:
        return []
    gaps = np.diff(numbers)
    widest = (
        np.argpartition(-gaps, _MOST_INTERVALS - 1)[: _MOST_INTERVALS - 1]
        if gaps.size >= _MOST_INTERVALS
        else np.arange(gaps.size)
    )
    cuts = np.sort(widest[gaps[widest] > _LEAST_GAP])
    return list(zip(numbers[np.r_[0, cuts + 1]].tolist(), numbers[np.r_[cuts, -1]].tolist(), strict=True))


def intervals(x: Array, affected: Array) -> list[list[float]]:
    spans = [[float(x[first]), float(x[last])] for first, last in runs(x, affected)]
    return spans + [[np.nan, np.nan]] * bool(np.isnan(x[affected]).any())
