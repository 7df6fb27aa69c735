"""One kernel over plain NumPy arrays: its outputs' memory, its plan and its launch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ogive.arrays.arrangement import Spec, Step, strides_in
from ogive.arrays.call import Shape
from ogive.arrays.host_steps import plan_step
from ogive.arrays.numpy.values import Array, can_overwrite, model_for, overlap, storage_of
from ogive.cpu import buffers
from ogive.cpu.launch import Plan, runtime
from ogive.cpu.storage import MASK
from ogive.dtypes import numpy_dtype
from ogive.graph import Mask, Operation


class Launch(NamedTuple):
    """A plan that ran, and would serve any arrays of the same dtypes, shapes and strides."""

    plan: Plan
    parameters: tuple[float, ...]


def _new_array(output: Spec, arrays: Sequence[Array]) -> Array:
    model = model_for(output.shape, arrays)
    make, template = (np.empty, output.shape) if model is None else (np.empty_like, model)
    dtype = numpy_dtype(output.dtype)
    is_large = math.prod(output.shape) * dtype.itemsize >= buffers.LEAST_BYTES
    return buffers.allocate(make, template, dtype) if is_large else make(template, dtype)


def run_step(
    step: Step,
    arrays: Sequence[Array],
    parameters: tuple[float, ...],
    shape: Shape,
    outs: Sequence[Array | None] = (),
) -> tuple[list[Array], Launch | None]:
    """The step's outputs, from arrays in their views.

    An output is its `out` where that can be written directly, and a new array otherwise.
    """
    results, is_in_place = list[Array](), False
    for output, out in itertools.zip_longest(step.outputs, outs):
        shared = [] if out is None else [a for a in arrays if overlap(out, a)]
        is_safe = out is not None and can_overwrite(out, shared, out.shape == shape)
        if out is not None and is_safe and out.dtype == numpy_dtype(output.dtype):
            results.append(out)
            is_in_place = is_in_place or bool(shared)
        else:
            results.append(_new_array(output, arrays))
    if not any(result.size for result in results):
        return results, None
    kinds = zip(arrays, step.operation.operands, strict=False)
    inputs = [MASK if operand.kind is Mask else storage_of(array.dtype) for array, operand in kinds]
    strides = [strides_in(array.shape, array.shape, array.strides) for array in (*arrays, *results)]
    plan = plan_step(step, shape, inputs, strides, is_in_place)
    runtime().launch(*plan, *arrays, *results, *parameters)
    return results, Launch(plan, parameters)


def run_elementwise(operation: Operation, dtype: str, arrays: Sequence[Array], *parameters: float) -> Array:
    """Any operation with one output, on arrays of one shape."""
    shape = arrays[0].shape
    return run_step(Step(operation, dtype, None, (Spec(shape, dtype),)), arrays, parameters, shape)[0][0]
