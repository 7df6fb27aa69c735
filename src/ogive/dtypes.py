"""The four floating-point formats."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np


class Format(NamedTuple):
    width: int
    fraction_bits: int
    max_exponent: int

    @property
    def min_exponent(self) -> int:
        """The exponent of the smallest normal number."""
        return 1 - self.max_exponent

    @property
    def largest(self) -> float:
        return math.ldexp(2 - 2.0**-self.fraction_bits, self.max_exponent)


FORMATS = {
    "float16": Format(16, 10, 15),
    "bfloat16": Format(16, 7, 127),
    "float32": Format(32, 23, 127),
    "float64": Format(64, 52, 1023),
}
DTYPES = tuple(FORMATS)


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(name)


def working_dtype(name: str) -> str:
    """The format in which results of this dtype are computed, and parameters held."""
    return "float64" if name == "float64" else "float32"


def round_to_working(value: float, dtype: str) -> float:
    if dtype == "float64" or not math.isfinite(value):
        return value
    # Not by a cast, which would lose a subnormal in a thread that flushes them.
    single = FORMATS["float32"]
    spacing = 2.0 ** (max(math.frexp(value)[1] - 1, single.min_exponent) - single.fraction_bits)
    size = round(abs(value) / spacing) * spacing
    return math.copysign(size if size <= single.largest else math.inf, value)
