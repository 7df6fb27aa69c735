"""Errors in units in the last place (ULP)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ogive.dtypes import FORMATS
from ogive.functions import Activation

Doubles = NDArray[np.float64]


def ulp(magnitude: ArrayLike, dtype: str) -> Doubles:
    """The spacing of a dtype's numbers at this magnitude."""
    form = FORMATS[dtype]
    size = np.fmin(np.fmax(np.abs(magnitude), 2.0**form.min_exponent), form.largest)
    return np.asarray(np.ldexp(1.0, np.frexp(size)[1] - 1 - form.fraction_bits))


def ulp_error(
    output: NDArray[Any],
    value: Doubles,
    unit_floor: Doubles | float = 0,
    residual: Doubles | float = 0,
    floor_exponent: Doubles | float = 0,
) -> Doubles:
    """How far each output is from the exact value, in ULP of max(|value|, unit_floor) in the output's dtype.

    It is 0 where both are NaN or the same infinity, infinite where only one is, and never NaN.
    The floor is unit_floor · 2^floor_exponent, and may lie beyond the dtype's largest number.
    """
    dtype = output.dtype.name
    form = FORMATS[dtype]
    with np.errstate(all="ignore"):
        got = output.astype(np.float64)
        agree = (np.isnan(got) & np.isnan(value)) | (np.isinf(got) & (got == value))
        # Just past float64's overflow, the residual is measured from the largest number.
        value = np.where(np.not_equal(residual, 0), np.nan_to_num(value, nan=np.nan), value)
        magnitude = np.abs(value)
        # An exact value just under a power of two is in the binade below.
        magnitude = np.where(np.sign(residual) * np.sign(value) < 0, np.nextafter(magnitude, 0), magnitude)
        is_vast = np.isfinite(unit_floor) & ((unit_floor > form.largest) | (floor_exponent > 0))
        vast_unit = ulp(unit_floor, "float64") * 2.0 ** (
            FORMATS["float64"].fraction_bits - form.fraction_bits
        )
        unit = np.where(is_vast, vast_unit, ulp(np.fmax(magnitude, unit_floor), dtype))
        # Scaled like the floor, no difference overflows.
        down = np.negative(floor_exponent).astype(np.intc)
        gap = np.ldexp(got, down) - np.ldexp(value, down)
        error = np.abs(gap / unit - residual * (np.ldexp(ulp(value, "float64"), down) / unit))
        # Close to overflow, infinity counts as the number after the largest.
        towards = np.sign(got) * value
        overflowed = np.isinf(got) & ((towards > form.largest / 2) | is_vast)
        largest, last_step = np.ldexp(form.largest, down), np.ldexp(ulp(form.largest, dtype), down)
        short = (largest - np.ldexp(towards, down)) / unit + last_step / unit
        error = np.where(overflowed, np.maximum(short, 0), error)
        return np.where(agree, 0.0, np.where(np.isnan(error), np.inf, error))


class Exact(NamedTuple):
    """An equation's values, to well beyond float64."""

    # The nearest float64.
    value: Doubles
    # What that rounding left, in float64 ULP.
    residual: Doubles
    # Where the result cancels by nature, the least magnitude whose ULP is the unit of error.
    unit_floor: Doubles
    # The power of two that was taken off a floor too large for float64.
    floor_exponent: Doubles | float = 0

    def error(self, output: ArrayLike) -> Doubles:
        return ulp_error(np.asarray(output), self.value, self.unit_floor, self.residual, self.floor_exponent)


def closed_range(record: Activation, parameters: Mapping[str, float], dtype: str) -> tuple[float, float]:
    """The function's range, its ends rounded outward to the dtype."""

    def rounded_up(end: float) -> float:
        if math.isinf(end):
            return end
        spacing, largest = float(ulp(end, dtype)), FORMATS[dtype].largest
        end = math.ceil(end / spacing) * spacing
        return math.inf if end > largest else max(end, -largest)

    low, high = record.range(parameters)
    return 0.0 - rounded_up(-low), rounded_up(high)
