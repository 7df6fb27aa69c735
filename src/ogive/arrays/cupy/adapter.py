"""Calls on CuPy arrays, on their own device and its current stream."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import cupy

from ogive.arrays.arrangement import Arrangement, Spec, arrange, strides_in
from ogive.arrays.call import Call, Shape
from ogive.arrays.cupy.values import (
    as_device_array,
    as_device_mask,
    checked_outs,
    common_device,
    footprint_of,
    overlap,
)
from ogive.arrays.device_steps import plan_step
from ogive.arrays.numpy.values import can_overwrite, float_dtype, is_python_number, model_for, storage_of
from ogive.cpu.storage import MASK
from ogive.dtypes import numpy_dtype

# A captured graph goes on using a call's temporaries, which CuPy's pool would hand out again.
_kept_for_graphs: list[object] = []


def apply(call: Call, operands: Sequence[Any], out: Any = None, mask: Any = None) -> Any:
    """Every check comes before the first write."""
    named = list(zip(call.computation.operands, operands, strict=True))
    outs = [("out", each) for each in (out if isinstance(out, tuple) else (out,))]
    with common_device(call, [*named, ("mask", mask), *outs]) as device:
        arrays = [as_device_array(call, *pair) for pair in named]
        pairs = zip(arrays, operands, strict=True)
        specs = [
            Spec(array.shape, float_dtype(array.dtype), is_python_number(given)) for array, given in pairs
        ]
        if mask is not None:
            arrays.append(as_device_mask(call, mask))
        arrangement = arrange(call, specs, None if mask is None else arrays[-1].shape)
        targets = checked_outs(call, out, [result.shape for result in arrangement.results])
        stream, scratch = cupy.cuda.get_current_stream(), list[object]()
        written = _compute(arrangement, arrays, targets, (device.id, stream.ptr), scratch)
        results = [_delivered(*each) for each in zip(written, targets, arrangement.results, strict=True)]
        callers = set(map(id, (*operands, mask, *results)))
        temporaries = [each for each in (*arrays, *written, *scratch) if id(each) not in callers]
        if temporaries and stream.ptr and stream.is_capturing():
            _kept_for_graphs.extend(temporaries)
    return results[0] if len(results) == 1 else tuple(results)


def _compute(
    arrangement: Arrangement,
    arrays: Sequence[Any],
    outs: Sequence[Any],
    queue: tuple[int, int],
    scratch: list[object],
) -> list[Any]:
    """Each result, in its `out` where a kernel can write that. `queue` is the device and the stream."""

    def allocate(size: int) -> tuple[object, int]:
        scratch.append(memory := cupy.cuda.alloc(size))
        return memory, memory.ptr

    count, written = len(arrangement.call.computation.operands), list[Any]()
    storages = [storage_of(array.dtype) for array in arrays[:count]] + [MASK] * (len(arrays) - count)
    strides = [
        strides_in(view, a.shape, a.strides) for view, a in zip(arrangement.views, arrays, strict=True)
    ]
    for step in arrangement.steps:
        own = []
        for output, result, out in zip(
            step.outputs, arrangement.results[len(written) :], outs[len(written) :], strict=False
        ):
            is_usable = out is not None and _can_write(arrangement, arrays, out, output)
            own.append(out if is_usable else _new_array(result.shape, output.dtype, arrays))
        if any(array.size for array in own):
            pairs = zip(step.outputs, own, strict=True)
            own_strides = [strides_in(output.shape, a.shape, a.strides) for output, a in pairs]
            plan = plan_step(step, arrangement.shape, storages, strides + own_strides)
            addresses = [array.data.ptr for array in (*arrays, *own)]
            plan.launch(addresses, arrangement.parameters, *queue, allocate)
        written += own
    return written


def _can_write(arrangement: Arrangement, arrays: Sequence[Any], out: Any, output: Spec) -> bool:
    # A second step would still need the inputs.
    may_be_in_place = len(arrangement.steps) == 1 and output.shape == arrangement.shape
    shared = [footprint_of(array) for array in arrays if overlap(out, array)]
    is_safe = can_overwrite(footprint_of(out), shared, may_be_in_place)
    return is_safe and out.dtype == numpy_dtype(output.dtype)


def _new_array(shape: Shape, dtype: str, arrays: Sequence[Any]) -> Any:
    model = model_for(shape, arrays)
    make = (
        functools.partial(cupy.empty, shape) if model is None else functools.partial(cupy.empty_like, model)
    )
    return make(dtype=numpy_dtype(dtype))


def _delivered(written: Any, out: Any, result: Spec) -> Any:
    if out is None:
        return written.astype(numpy_dtype(result.dtype), copy=False)
    if written is not out:
        cupy.copyto(out, written, casting="unsafe")
    return out
