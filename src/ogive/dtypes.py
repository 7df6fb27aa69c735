"""The four floating-point formats."""

from __future__ import annotations

import math
import struct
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
    if dtype == "float64":
        return value
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)
