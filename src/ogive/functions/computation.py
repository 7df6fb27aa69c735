"""What can be computed from a record (a value, a derivative, a vjp), as operations for a code generator."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from ogive.functions.record import Activation
from ogive.graph import PER_CALL, PER_ELEMENT, PER_ROW, Mask, Operand, Operation, Real, State, where
from ogive.numerics.reductions import row_sum


class Computation:
    def __init__(self, record: Activation, order: int, is_vjp: bool) -> None:
        self.record, self.order, self.is_vjp = record, order, is_vjp
        self.operands = (*record.operands, "cotangent") if is_vjp else record.operands
        self.operation = functools.cache(self._operation)

    def bind(self, values: Sequence[Any], dtype: str) -> tuple[float, ...]:
        """The checked parameters for an operation: none where all have their defaults, which are built in."""
        if not values:
            return ()
        bound = self.record.bind(dict(zip(self.record.defaults, values, strict=True)), dtype)
        return () if bound == self.record.bind({}, dtype) else tuple(bound.values())

    def _operation(
        self, takes_parameters: bool, masked: bool = False, only: int | None = None, summed: bool = False
    ) -> Operation:
        """Its operands are this computation's, then the mask if any, then the parameters if any.

        `only` picks one operand's gradient, and `summed` adds that up over a row.
        """
        record, count = self.record, len(self.operands)

        def formula(*inputs: Any) -> Real | State:
            x, *others = inputs[:count]
            if masked:
                x = where(inputs[count], x, math.inf if record.negates else -math.inf)
            given = dict(zip(record.defaults, inputs[count + masked :], strict=False))
            if not self.is_vjp:
                return record.formulas[self.order](x, *others, **(given or record.defaults))
            gradients = record.vjp(others[-1], x, *others[:-1], **(given or record.defaults))
            if only is None:
                return gradients
            gradient = gradients[only] if isinstance(gradients, tuple) else gradients
            return row_sum(gradient).high if summed else gradient

        # An operand whose gradient is summed over a row is the same all along it.
        per_row = only if summed else count - 1 if self.is_vjp and record.reduces else None
        levels = [PER_ROW if index == per_row else PER_ELEMENT for index in range(count)]
        parameters = [Operand(Real, PER_CALL)] * (len(record.parameters) * takes_parameters)
        return Operation(
            formula, (*(Operand(Real, level) for level in levels), *[Operand(Mask)] * masked, *parameters)
        )


@functools.cache
def _computation(record: Activation, order: int, is_vjp: bool) -> Computation:
    return Computation(record, order, is_vjp)


def computation(record: Activation, order: int = 0, is_vjp: bool = False) -> Computation:
    """Always the same object, so that its kernels are compiled once."""
    return _computation(record, order, is_vjp)
