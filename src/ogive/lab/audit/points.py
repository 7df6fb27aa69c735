"""Measured results, and which kind of fault, if any, each of them is."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Final

import numpy as np

from ogive.dtypes import FORMATS
from ogive.exact import Exact, closed_range, ulp_error
from ogive.lab.audit.records import Point
from ogive.lab.cases import Case
from ogive.lab.numbers import Array

# Fewer ULP than this are never called an error, unless the user asks.
_LEAST_TOLERANCE: Final = 4.0
# A zero in place of anything smaller is a tail that was cut off.
_TAIL: Final = 2.0**-7
# A tail's reach ends at so many results in a row, over such a share of their size, that are so much better.
_CLEAN_COUNT, _CLEAN_WIDTH, _CLEANER = 16, 0.02, 32


@dataclass
class Points:
    """Columns of equal length. Until a point is certified, ogive's float64 kernel stands for its equation."""

    x: Array  # float64
    other: Array  # A second operand, or for a row function the place in its result.
    output: Array
    exact: Array
    ulp: Array
    certified: Array

    @classmethod
    def screened(cls, x: Array, other: Array, output: Array, reference: Array, floor: Any) -> "Points":
        errors = ulp_error(output, reference, floor)
        return cls(x.astype(np.float64), other, output, reference, errors, np.zeros(len(x), bool))

    @classmethod
    def merged(cls, parts: Sequence["Points"]) -> "Points":
        """All of them, in order of x."""
        columns = [np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)]
        order = np.argsort(columns[0], kind="stable")
        return cls(*(column[order] for column in columns))

    def certify(self, indices: Array, truth: Exact) -> None:
        self.exact[indices] = truth.value.ravel()
        self.ulp[indices] = truth.error(self.output[indices].reshape(truth.value.shape)).ravel()
        self.certified[indices] = True

    def point(self, index: int, given: Any, where: str) -> Point:
        return Point(
            input=given,
            where=where,
            output=float(self.output[index]),
            exact=float(self.exact[index]),
            ulp=float(self.ulp[index]),
            absolute=float(self.absolute([index])[0]),
        )

    def absolute(self, indices: Any = slice(None)) -> Array:
        """Like `ulp`, it is never NaN."""
        gap = np.abs(self.output[indices].astype(np.float64) - self.exact[indices])
        return np.where(np.isfinite(gap), gap, np.where(self.ulp[indices] > 0, np.inf, 0.0))


def same(a: Any, b: Any) -> Any:
    """Equal as numbers, or both NaN."""
    return (a == b) | ((a != a) & (b != b))


class Rules:
    """What an operator's values, or its gradients, are held to."""

    def __init__(self, case: Case, backward: bool, max_ulp: float | None) -> None:
        record, self.form = case.record, FORMATS[case.dtype]
        bound = record.vjp_bound if backward else record.bound
        self.dtype, self.backward = case.dtype, backward
        #: Beyond this many ULP a result is wrong, whatever limit the user has set.
        self.usual = max(_LEAST_TOLERANCE, 2.0 * bound(case.dtype))
        self.tolerance = self.usual if max_ulp is None or backward else max_ulp
        #: How far the float64 kernel that screens may itself be out.
        self.doubt = bound("float64") if case.dtype == "float64" else 0.0
        self.tiny = 2.0**self.form.min_exponent
        self.range = (-np.inf, np.inf) if backward else closed_range(record, case.parameters, case.dtype)
        # An end such as gelu's minimum was itself rounded, and a result within tolerance may pass it.
        self._firm = [
            end == true for end, true in zip(self.range, record.range(case.parameters), strict=True)
        ]
        if case.dtype == "float64":
            self._firm = [
                end == float(np.float32(end)) or end in case.parameters.values() for end in self.range
            ]

    def groups(self, points: Points) -> dict[str, Array]:
        size = np.abs(points.exact)
        special = ~np.isfinite(points.x) | ~np.isfinite(points.other) | ~(size <= self.form.largest)
        subnormal = ~special & (size < self.tiny)
        return {"normal": ~special & ~subnormal, "subnormal": subnormal, "special": special}

    def faults(self, points: Points) -> dict[str, Array]:
        """The indices of the points of each kind. Only `out_of_range` shares points with another."""
        errors = np.where(points.certified, points.ulp, points.ulp - self.doubt)
        output, wrong = points.output.astype(np.float64), errors > self.usual
        beyond = [output < self.range[0], output > self.range[1]]
        outside = [side & (wrong | firm) for side, firm in zip(beyond, self._firm, strict=True)]
        suspects = np.flatnonzero(errors > min(self.usual, self.tolerance))
        found = self._sort(points, suspects, errors[suspects], output[(points.x == 0) & ~wrong])
        found["out_of_range"] = np.flatnonzero((outside[0] | outside[1]) & np.isfinite(output))
        return {kind: indices for kind, indices in found.items() if indices.size}

    def _stretches(self, points: Points, suspects: Array, loss: float) -> Array:
        """A number for each suspect. It changes across right results that an error of `loss` would spoil."""
        size = np.abs(points.exact)
        along = points.x if (np.abs(points.x - 1) > 0).any() else size  # A row's points all have x = 1.
        clean = np.fmax(points.absolute(), size * 2.0**-self.form.fraction_bits) * _CLEANER < loss
        clean[suspects] = False
        telling = np.flatnonzero(~clean | (size >= self.tiny))
        order = telling[np.argsort(along[telling], kind="stable")]
        starts, stops = np.flatnonzero(np.diff(clean[order], prepend=False, append=False)).reshape(-1, 2).T
        low, high = along[order[starts]], along[order[stops - 1]]
        wide = (stops - starts >= _CLEAN_COUNT) & (high - low > _CLEAN_WIDTH * np.abs(high))
        return np.searchsorted(low[wide], along[suspects])

    def _sort(self, points: Points, suspects: Array, errors: Array, at_zero: Array) -> dict[str, Array]:
        x, value, output = (
            points.x[suspects],
            points.exact[suspects],
            points.output[suspects].astype(np.float64),
        )
        wrong, size, gap = errors > self.usual, np.abs(value), np.abs(output - value)
        unsorted, found = np.ones(len(suspects), bool), {}

        def take(kind: str, chosen: Array) -> None:
            found[kind] = suspects[chosen & unsorted]
            unsorted[chosen] = False

        taken_for_zero = (x != 0) & (np.abs(x) < self.tiny) & same(output[:, None], np.unique(at_zero)).any(1)
        # Such an input may give any result, and is no part of a lost tail.
        take("flushed_input", wrong & taken_for_zero)
        take("swallowed_nan", np.isnan(value))
        at_infinity = np.isinf(x) | np.isinf(points.other[suspects])
        take("wrong_limit", wrong & (at_infinity | (np.isinf(value) & (np.abs(x) <= 1))))
        take("nan", np.isnan(output))
        take("infinite", wrong & np.isinf(output))

        # No digit is right, though the error is no more than the rounding of an ordinary number.
        rounding = 2.0 ** (2 - min(self.form.fraction_bits, 23)) * np.clip(np.abs(x), 1, 16)
        lost = unsorted & wrong & (gap >= size / 2) & (np.fmax(size, np.abs(output)) >= self.tiny)
        lost &= (gap <= rounding) | ((output == 0) & (size < _TAIL))
        fading = np.zeros_like(lost)
        for side in (x < 0, x >= 0):
            if (tail := lost & side).any():
                stretch = self._stretches(points, suspects, gap[tail].max())
                deepest = np.full(stretch.max() + 1, -1.0)
                np.maximum.at(deepest, stretch[tail], gap[tail])
                fading |= side & (gap <= 4 * deepest[stretch])
        take("lost_tail", lost)
        take("fading_tail", fading)

        take("flushed_subnormals", wrong & (output == 0) & (size < self.tiny))
        found["flushed_subnormals"] = np.union1d(found["flushed_subnormals"], found.pop("flushed_input"))
        small = np.fmax(size, np.abs(output)) < 2 * self.tiny
        unsorted &= errors > self.tolerance
        take("inaccurate_subnormals", wrong & small & (size < self.tiny))
        take("inaccurate", np.isfinite(x) & (wrong | (size >= self.tiny)))
        return found
