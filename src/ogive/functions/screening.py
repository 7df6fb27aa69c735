"""A fused estimate of another kernel's error, for sweeps too large for ball arithmetic."""

from __future__ import annotations

import functools
import math

from ogive.dtypes import FORMATS
from ogive.functions.computation import Computation
from ogive.graph import Operand, Operation, Real, equal, where
from ogive.numerics.basics import at_least, clamp


@functools.cache
def screening(
    computation: Computation, takes_parameters: bool, dtype: str, sign_changes: tuple[float, ...]
) -> Operation:
    """In float64, the ULP of `dtype` between the first operand and the computation on the others."""
    reference, form = computation.operation(takes_parameters), FORMATS[dtype]
    overflow = 2.0 ** (form.max_exponent + 1)

    def formula(output: Real, x: Real, *others: Real) -> Real:
        value = reference.formula(x, *others)
        assert isinstance(value, Real)
        size = clamp(abs(value), 2.0**form.min_exponent, form.largest)
        for point in sign_changes:
            size = where(abs(x - point) <= 0.5, at_least(size, 0.25), size)
        binade = (size.as_bits() & (0x7FF << 52)).as_real()
        gap = abs(clamp(output, -overflow, overflow) - clamp(value, -overflow, overflow))
        error = gap / binade * 2.0**form.fraction_bits
        return where(
            equal(error, error), error, where(equal(output, output) | equal(value, value), math.inf, 0)
        )

    return Operation(formula, (Operand(Real), *reference.operands))
