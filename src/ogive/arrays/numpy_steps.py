"""One kernel over plain NumPy arrays: its outputs' memory, its plan and its launch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ogive.arrays.call import Shape, reduced_shape
from ogive.arrays.numpy_values import Array, overlap, storage_of
from ogive.cpu import buffers
from ogive.cpu.launch import Plan, get_num_threads, runtime
from ogive.cpu.plans import Strides, elementwise_plan, kernel_for, row_plan
from ogive.cpu.storage import Storage
from ogive.dtypes import numpy_dtype
from ogive.graph import PER_ROW, Mask, Operation

_MASK = Storage("mask", 1)


class Launch(NamedTuple):
    """A plan that ran, and would serve any arrays of the same dtypes, shapes and strides."""

    plan: Plan
    parameters: tuple[float, ...]


def _strides_within(array: Array, shape: Shape) -> Strides:
    own = tuple(0 if size == 1 else stride for size, stride in zip(array.shape, array.strides, strict=True))
    return (0,) * (len(shape) - array.ndim) + own


def _is_broadcast(array: Array) -> bool:
    return any(size > 1 and not stride for size, stride in zip(array.shape, array.strides, strict=True))


def _is_same_memory(a: Array, b: Array) -> bool:
    def place(array: Array) -> tuple[object, ...]:
        return array.__array_interface__["data"][0], array.itemsize, array.shape, array.strides

    return a is b or place(a) == place(b)


def run_step(
    operation: Operation,
    dtype: str,
    arrays: Sequence[Array],
    parameters: tuple[float, ...],
    shape: Shape,
    axes: tuple[int, ...] | None = None,
    outs: Sequence[Array | None] = (),
) -> tuple[list[Array], Launch | None]:
    """The results over `shape`, by rows if there are `axes`, with those axes kept in a result that reduces.

    A result is its `out` where that can be written directly, and a new array otherwise.
    """
    kinds = zip(arrays, operation.operands, strict=False)
    kernel = kernel_for(
        operation, dtype, tuple(_MASK if o.kind is Mask else storage_of(a.dtype) for a, o in kinds)
    )
    reduces = kernel.program.outputs[0].level == PER_ROW
    own_shape = reduced_shape(shape, axes or (), keepdims=True) if reduces else shape
    result_dtype = numpy_dtype(dtype)
    is_large = math.prod(own_shape) * result_dtype.itemsize >= buffers.LEAST_BYTES
    # A result takes the order in memory of an input, so that both are walked in step.
    model = next((array for array in arrays if array.shape == own_shape and not _is_broadcast(array)), None)
    make, template = (np.empty, own_shape) if model is None else (np.empty_like, model)

    results, is_in_place, is_fresh = [], False, True
    for out in outs or [None] * len(kernel.program.outputs):
        shared = [] if out is None else [a for a in arrays if overlap(out, a)]
        is_safe = out is not None and all(_is_same_memory(out, array) and not reduces for array in shared)
        if out is not None and is_safe and out.dtype == result_dtype:
            results.append(out)
            is_in_place, is_fresh = is_in_place or bool(shared), False
        else:
            results.append(
                buffers.allocate(make, template, result_dtype) if is_large else make(template, result_dtype)
            )
    if not results[0].size:
        return results, None
    strides = tuple(_strides_within(array, shape) for array in (*arrays, *results))
    if axes is None:
        plan = elementwise_plan(kernel, shape, strides, is_large and is_fresh)
    else:
        plan = row_plan(kernel, shape, strides, axes, get_num_threads(), not is_in_place)
    runtime().launch(*plan, *arrays, *results, *parameters)
    return results, Launch(plan, parameters)
