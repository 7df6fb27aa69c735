"""Calls on NumPy arrays, and on whatever NumPy makes an array of."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import empty_like, ndarray

from ogive.arrays.call import (
    Call,
    Shape,
    check_broadcasts,
    common_shape,
    promoted,
    reduced_shape,
    row_axes,
    weight_shape,
)
from ogive.arrays.numpy_steps import Step, run_step
from ogive.arrays.numpy_values import (
    Array,
    as_array,
    as_mask,
    checked_outs,
    float_dtype,
    is_masked_array,
    is_python_number,
    like_operands,
)
from ogive.cpu import buffers
from ogive.cpu.launch import launcher
from ogive.dtypes import numpy_dtype
from ogive.functions.computation import Computation

_MOST_REMEMBERED = 1024
# Calls on plain arrays that came down to one launch, by their arguments and the arrays' layouts.
_remembered: dict[tuple[Any, ...], Step] = {}
forget_plans = _remembered.clear


def apply(call: Call, operands: tuple[Any, ...], out: Any = None, mask: Any = None) -> Any:
    arrays = operands if mask is None else (*operands, mask)
    key: tuple[Any, ...] | None = call if out is None else None
    for array in arrays:
        if key is None or type(array) is not ndarray:
            return _Application(call, operands, mask).run(out)[0]
        key += (array.dtype, array.shape, array.strides)
    try:
        step = _remembered.get(key)  # type: ignore[arg-type]
    except TypeError:
        return _Application(call, operands, mask).run(out)[0]
    if step is not None:
        return step.repeat(arrays)
    result, step = _Application(call, operands, mask).run(out)
    # A parameter that is an array or a tensor may change while it stays the same object.
    if step is not None and key is not None and all(isinstance(p, (int, float)) for p in call.parameters):
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = step
    return result


def quick(computation: Computation) -> Callable[[Any, Any], Any]:
    """`apply` for one array and default parameters, with the least work for a small dense one of any shape."""
    call, jobs = Call(computation), dict[Any, bytes]()
    launch: Callable[..., None]

    def run(x: Any, out: Any) -> Any:
        nonlocal launch
        if type(x) is not ndarray or out is not None or x.nbytes >= buffers.LEAST_BYTES or not x.flags.forc:
            return apply(call, (x,), out)
        if job := jobs.get(x.dtype):
            result = empty_like(x)
            launch(job, x.size, x, result)
            return result
        result, step = _Application(call, (x,), None).run(None)
        if step is not None and step.dtype == x.dtype and not step.plan.layout:
            launch, jobs[x.dtype] = launcher(), step.plan.job
        return result

    return run


class _Application:
    """One call from start to end: every check comes before the first write."""

    def __init__(self, call: Call, operands: tuple[Any, ...], mask: Any) -> None:
        self.call, self.operands = call, operands
        self.computation, self.record = call.computation, call.computation.record
        self.arrays = [
            as_array(call, *pair) for pair in zip(self.computation.operands, operands, strict=True)
        ]
        self.count = len(self.record.operands)
        self.given_shapes = [array.shape for array in self.arrays]
        self.mask = None if mask is None else as_mask(call, mask)
        # A Python number takes the other operand's dtype, as in NumPy. A weight takes x's.
        deciding = range(self.count if self.record.kind == "gated" else 1)
        firm = [i for i in deciding if not is_python_number(operands[i])] or deciding
        self.dtype = promoted(float_dtype(self.arrays[i].dtype) for i in firm)
        self.parameters = self.computation.bind(call.parameters, self.dtype)
        self.axes: tuple[int, ...] | None = None

    def run(self, out: Any) -> tuple[Any, Step | None]:
        """The result, and the launch that gave it if that alone can give the next."""
        result_shapes = self._arrange()
        outs = checked_outs(self.call, out, result_shapes)
        hidden = self._hidden()
        if self.axes is not None and hidden is not None:
            self.mask = ~hidden if self.mask is None else self.mask & ~hidden
        results, step = self._compute(outs)
        sources = self.operands[: self.count]
        is_reduced = self.record.reduces and not self.computation.is_vjp
        delivered = []
        for index, (result, shape, target) in enumerate(zip(results, result_shapes, outs, strict=True)):
            own_hidden = None if hidden is None else _all_within(hidden, result.shape).reshape(shape)
            if target is None:
                kin = (
                    sources
                    if is_masked_array(sources[-1]) or len(results) == 1
                    else sources[index : index + 1]
                )
                kin = kin if own_hidden is None else self.operands
                shaped = result if result.shape == shape else result.reshape(shape).copy()
                delivered.append(like_operands(shaped, kin, own_hidden, is_reduced))
            else:
                delivered.append(_deliver(result.reshape(shape), target, own_hidden))
        if step is not None and is_reduced:
            step = (
                step._replace(shape=result_shapes[0], model=None)
                if step.model is None and result_shapes[0]
                else None
            )
        return delivered[0] if len(delivered) == 1 else tuple(delivered), step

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
            arrays[-1] = np.expand_dims(np.broadcast_to(arrays[-1], value_shape), self.axes or ())
        return self.given_shapes[: self.count]

    def _hidden(self) -> Array | None:
        """Where any masked array hides an element."""
        masks = []
        for index, operand in enumerate(self.operands):
            if is_masked_array(operand):
                mask = np.ma.getmaskarray(operand)
                is_reshaped = mask.size == self.arrays[index].size
                masks.append(mask.reshape(self.arrays[index].shape) if is_reshaped else mask)
        if not masks:
            return None
        return functools.reduce(np.logical_or, masks, np.zeros(self.shape, bool))

    def _compute(self, outs: Sequence[Array | None]) -> tuple[list[Array], Step | None]:
        arrays = self.arrays if self.mask is None else [*self.arrays, self.mask]
        takes_parameters = bool(self.parameters)
        if self.computation.is_vjp and self.count > 1:
            own = [(a.shape, float_dtype(a.dtype)) for a in self.arrays[: self.count]]
            if any(kind != (self.shape, self.dtype) for kind in own):
                return [self._one_gradient(index) for index in range(self.count)], None
        operation = self.computation.operation(takes_parameters, self.mask is not None)
        plain = [None if out is None else np.asarray(out) for out in outs]
        if (
            self.record.reduces
            and not self.computation.is_vjp
            and not self.call.keepdims
            and plain[0] is not None
        ):
            plain[0] = np.expand_dims(plain[0], self.axes or ())
        return run_step(operation, self.dtype, arrays, self.parameters, self.shape, self.axes, plain)

    def _one_gradient(self, index: int) -> Array:
        """In its operand's dtype, and summed over the axes along which that was broadcast."""
        array = self.arrays[index]
        padded = (1,) * (len(self.shape) - array.ndim) + array.shape
        axes = tuple(axis for axis, size in enumerate(self.shape) if padded[axis] != size)
        own = self.dtype if is_python_number(self.operands[index]) else float_dtype(array.dtype)
        operation = self.computation.operation(bool(self.parameters), False, index, bool(axes))
        arrays = self.arrays
        if axes and (hidden := self._hidden()) is not None:
            arrays = [np.where(hidden, np.zeros((), each.dtype), each) for each in arrays]
        (gradient,), _ = run_step(
            operation, promoted((self.dtype, own)), arrays, self.parameters, self.shape, axes or None
        )
        with np.errstate(all="ignore"):
            return gradient.astype(numpy_dtype(own), copy=False)


def _all_within(hidden: Array, shape: Shape) -> Array:
    """A result that sums over some axes is hidden where all that it sums is."""
    axes = tuple(axis for axis, size in enumerate(shape) if size != hidden.shape[axis])
    return np.asarray(hidden.all(axis=axes, keepdims=True))


def _deliver(result: Array, out: Array, hidden: Array | None) -> Array:
    if not np.may_share_memory(result, out):
        with np.errstate(all="ignore"):
            np.copyto(np.asarray(out), result, casting="unsafe")
    if is_masked_array(out):
        out.mask = False if hidden is None else hidden  # type: ignore[attr-defined]
    return out
