"""One kernel over plain NumPy arrays: its outputs' memory, its plan and its launch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.call import Shape, reduced_shape
from ogive.arrays.numpy_values import Array, storage_of
from ogive.cpu import buffers
from ogive.cpu.launch import Plan, get_num_threads
from ogive.cpu.plans import Strides, elementwise_plan, kernel_for, row_plan
from ogive.cpu.storage import Storage
from ogive.dtypes import numpy_dtype
from ogive.graph import PER_ROW, Mask, Operation

_MASK = Storage("mask", 1)
# How hard NumPy may try to prove that two arrays whose bounds overlap share no element.
_OVERLAP_EFFORT = 10_000


class Step(NamedTuple):
    """A planned launch, which serves any arrays of the same dtypes, shapes and strides."""

    plan: Plan
    parameters: tuple[float, ...]
    outputs: int
    shape: Shape
    dtype: np.dtype[Any]
    # The input whose order in memory the outputs take, if any.
    model: int | None
    is_large: bool

    def allocate(self, arrays: Sequence[Array]) -> Array:
        make, template = (np.empty, self.shape) if self.model is None else (np.empty_like, arrays[self.model])
        return buffers.allocate(make, template, self.dtype) if self.is_large else make(template, self.dtype)  # type: ignore[operator, no-any-return]

    def repeat(self, arrays: Sequence[Array]) -> Any:
        if self.outputs == 1:
            result = self.allocate(arrays)
            self.plan.run(*arrays, result, *self.parameters)
            return result
        results = tuple(self.allocate(arrays) for _ in range(self.outputs))
        self.plan.run(*arrays, *results, *self.parameters)
        return results


def _strides_within(array: Array, shape: Shape) -> Strides:
    own = tuple(0 if size == 1 else stride for size, stride in zip(array.shape, array.strides, strict=True))
    return (0,) * (len(shape) - array.ndim) + own


def _is_broadcast(array: Array) -> bool:
    return any(size > 1 and not stride for size, stride in zip(array.shape, array.strides, strict=True))


def _is_same_memory(a: Array, b: Array) -> bool:
    def place(array: Array) -> tuple[object, ...]:
        return array.__array_interface__["data"][0], array.itemsize, array.shape, array.strides

    return a is b or place(a) == place(b)


def overlapping(out: Array, arrays: Sequence[Array]) -> list[Array]:
    return [array for array in arrays if np.may_share_memory(out, array, _OVERLAP_EFFORT)]


def run_step(
    operation: Operation,
    dtype: str,
    arrays: Sequence[Array],
    parameters: tuple[float, ...],
    shape: Shape,
    axes: tuple[int, ...] | None = None,
    outs: Sequence[Array | None] = (),
) -> tuple[list[Array], Step | None]:
    """The results over `shape`, by rows if there are `axes`, with those axes kept in a result that reduces.

    A result is its `out` where that can be written directly, and a new array otherwise.
    """
    kinds = zip(arrays, operation.operands, strict=False)
    kernel = kernel_for(
        operation, dtype, tuple(_MASK if o.kind is Mask else storage_of(a.dtype) for a, o in kinds)
    )  # type: ignore[misc]
    reduces = kernel.program.outputs[0].level == PER_ROW
    own_shape = reduced_shape(shape, axes or (), keepdims=True) if reduces else shape
    model = next((i for i, a in enumerate(arrays) if a.shape == own_shape and not _is_broadcast(a)), None)
    result_dtype, count = numpy_dtype(dtype), len(kernel.program.outputs)
    is_large = math.prod(own_shape) * result_dtype.itemsize >= buffers.LEAST_BYTES
    step = Step(Plan(b"", 0, ()), parameters, count, own_shape, result_dtype, model, is_large)

    results, is_in_place, is_fresh = [], False, True
    for out in outs or [None] * count:
        shared = [] if out is None else overlapping(out, arrays)
        if (
            out is None
            or out.dtype != result_dtype
            or not all(_is_same_memory(out, a) and not reduces for a in shared)
        ):
            results.append(step.allocate(arrays))
        else:
            results.append(out)
            is_in_place, is_fresh = is_in_place or bool(shared), False
    if not results[0].size:
        return results, None
    strides = tuple(_strides_within(array, shape) for array in (*arrays, *results))
    if axes is None:
        plan = elementwise_plan(kernel, shape, strides, is_large and is_fresh)
    else:
        plan = row_plan(kernel, shape, strides, axes, get_num_threads(), not is_in_place)
    plan.run(*arrays, *results, *parameters)
    return results, step._replace(plan=plan)
