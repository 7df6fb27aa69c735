"""Calls on NumPy arrays, and on whatever NumPy makes an array of."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ogive.arrays.call import (
    Call,
    Shape,
    check_broadcasts,
    common_shape,
    cotangent_shape,
    promoted,
    reduced_shape,
    row_axes,
    weight_shape,
)
from ogive.arrays.numpy_steps import Launch, run_step
from ogive.arrays.numpy_values import (
    Array,
    as_array,
    as_mask,
    checked_outs,
    float_dtype,
    is_masked_array,
    is_python_number,
    like_operands,
    overlap,
    with_masks_kept,
)
from ogive.dtypes import numpy_dtype


def apply(
    call: Call, operands: Sequence[Any], out: Any = None, mask: Any = None
) -> tuple[Any, Launch | None]:
    """The result, and the launch that wrote it if that alone would serve another call like this one."""
    return _Application(call, operands, mask).run(out)


class _Application:
    """One call from start to end: every check comes before the first write."""

    def __init__(self, call: Call, operands: Sequence[Any], mask: Any) -> None:
        self.call, self.operands = call, [with_masks_kept(operand) for operand in operands]
        self.computation, self.record = call.computation, call.computation.record
        self.arrays = [
            as_array(call, *pair) for pair in zip(self.computation.operands, self.operands, strict=True)
        ]
        self.count = len(self.record.operands)
        self.is_reduced = self.record.reduces and not self.computation.is_vjp
        self.given_shapes = [array.shape for array in self.arrays]
        self.mask = None if mask is None else as_mask(call, mask)
        # A Python number takes the other operand's dtype, as in NumPy. A weight takes x's.
        deciding = range(self.count if self.record.kind == "gated" else 1)
        firm = [i for i in deciding if not is_python_number(operands[i])] or deciding
        self.dtype = promoted(float_dtype(self.arrays[i].dtype) for i in firm)
        self.parameters = self.computation.bind(call.parameters, self.dtype)
        self.axes: tuple[int, ...] | None = None
        self.hidden: Array | None = None

    def run(self, out: Any) -> tuple[Any, Launch | None]:
        result_shapes = self._arrange()
        outs = checked_outs(self.call, out, result_shapes)
        self.hidden = self._find_hidden()
        if self.axes is not None and self.hidden is not None:
            self.mask = ~self.hidden if self.mask is None else self.mask & ~self.hidden
        results, launch = self._compute(outs)
        delivered = []
        for result, shape, target in zip(results, result_shapes, outs, strict=True):
            hidden = None if self.hidden is None else _all_within(self.hidden, result.shape).reshape(shape)
            shaped = result if result.shape == shape else result.reshape(shape)
            if target is None:
                delivered.append(like_operands(shaped, self.operands, hidden, self.is_reduced))
                continue
            if not np.may_share_memory(result, target):
                launch = None
                with np.errstate(all="ignore"):
                    np.copyto(np.asarray(target), shaped, casting="unsafe")
            if is_masked_array(target):
                target.mask = False if hidden is None else hidden  # type: ignore[attr-defined]
            delivered.append(target)
        return delivered[0] if len(delivered) == 1 else tuple(delivered), launch

    def _arrange(self) -> list[Shape]:
        """Settle the shape to work over, with every array broadcasting to it. Returns the results' shapes."""
        call, arrays = self.call, self.arrays
        if "weight" in self.record.operands:
            arrays[1] = arrays[1].reshape(weight_shape(call, arrays[0].shape, arrays[1].shape))
        self.shape = value_shape = common_shape(call, [array.shape for array in arrays[: self.count]])
        if self.record.kind == "row":
            self.axes = row_axes(call, len(self.shape))
            if self.mask is not None:
                check_broadcasts(call, "mask", self.mask.shape, self.shape)
            if self.record.reduces:
                value_shape = reduced_shape(self.shape, self.axes, call.keepdims)
        if not self.computation.is_vjp:
            return [value_shape]
        check_broadcasts(call, "cotangent", arrays[-1].shape, value_shape)
        if self.record.reduces and not call.keepdims:
            arrays[-1] = arrays[-1].reshape(
                cotangent_shape(arrays[-1].shape, len(self.shape), self.axes or ())
            )
        return self.given_shapes[: self.count]

    def _find_hidden(self) -> Array | None:
        """Where any masked array hides an element."""
        pairs = zip(self.operands, self.arrays, strict=True)
        masks = [
            np.ma.getmaskarray(operand).reshape(array.shape)
            for operand, array in pairs
            if is_masked_array(operand)
        ]
        return functools.reduce(np.logical_or, masks, np.zeros(self.shape, bool)) if masks else None

    def _compute(self, outs: Sequence[Array | None]) -> tuple[list[Array], Launch | None]:
        plain = [None if out is None else np.asarray(out) for out in outs]
        if self.computation.is_vjp and self.count > 1:
            own = [(a.shape, float_dtype(a.dtype)) for a in self.arrays[: self.count]]
            if any(kind != (self.shape, self.dtype) for kind in own):
                return [self._one_gradient(index, out) for index, out in enumerate(plain)], None
        if self.is_reduced and not self.call.keepdims and plain[0] is not None:
            plain[0] = np.expand_dims(plain[0], self.axes or ())
        arrays = self.arrays if self.mask is None else [*self.arrays, self.mask]
        operation = self.computation.operation(bool(self.parameters), self.mask is not None)
        return run_step(operation, self.dtype, arrays, self.parameters, self.shape, self.axes, plain)

    def _one_gradient(self, index: int, out: Array | None) -> Array:
        """In its operand's dtype, and summed over the axes along which that was broadcast."""
        arrays, array = self.arrays, self.arrays[index]
        padded = (1,) * (len(self.shape) - array.ndim) + array.shape
        axes = tuple(axis for axis, size in enumerate(self.shape) if padded[axis] != size)
        if axes and self.hidden is not None:
            zeroed = [np.where(self.hidden, np.zeros((), each.dtype), each) for each in arrays]
            arrays = [*zeroed[:index], array, *zeroed[index + 1 :]]
        # The other gradient's pass still needs the inputs.
        if out is not None and (out.shape != padded or any(overlap(out, each) for each in self.arrays)):
            out = None
        own = self.dtype if is_python_number(self.operands[index]) else float_dtype(array.dtype)
        operation = self.computation.operation(bool(self.parameters), False, index, bool(axes))
        dtype = promoted((self.dtype, own))
        (gradient,), _ = run_step(operation, dtype, arrays, self.parameters, self.shape, axes or None, [out])
        with np.errstate(all="ignore"):
            return gradient.astype(numpy_dtype(own), copy=False)


def _all_within(hidden: Array, shape: Shape) -> Array:
    """A result that sums over some axes is hidden where all that it sums is."""
    axes = tuple(axis for axis, size in enumerate(shape) if size != hidden.shape[axis])
    return np.asarray(hidden.all(axis=axes, keepdims=True))
