"""From what CuPy users pass to arrays that a kernel can read and write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from ogive.arrays.call import Call, Shape
from ogive.arrays.numpy import values as numpy_values
from ogive.arrays.numpy.values import as_array, as_mask, is_broadcast, is_masked_array, with_masks_kept


def common_device(call: Call, named: Sequence[tuple[str, Any]]) -> Any:
    (first, device), *others = [(name, a.device) for name, a in named if isinstance(a, cupy.ndarray)]
    for name, other in others:
        if other.id != device.id:
            raise ValueError(
                f"{call.name}: {first} is on GPU {device.id} and {name} on GPU {other.id}; move them to one"
            )
    # A Device remembers what it replaces, so threads cannot share one.
    return cupy.cuda.Device(device.id)


def as_device_array(call: Call, name: str, value: Any) -> Any:
    if isinstance(value, cupy.ndarray):
        as_array(call, name, _likeness(value))
        return _checked_alignment(call, name, value)
    if is_masked_array(with_masks_kept(value)):
        raise TypeError(
            f"{call.name}: {name} is a masked array, and CuPy has none; fill its hidden entries first"
        )
    return _sent(as_array(call, name, value))


def as_device_mask(call: Call, mask: Any) -> Any:
    if isinstance(mask, cupy.ndarray):
        as_mask(call, _likeness(mask))
        return mask
    return _sent(as_mask(call, mask))


def _sent(array: Any) -> Any:
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    # A CUDA graph can capture a fill, but not a copy from the host.
    return cupy.asarray(array) if array.ndim else cupy.full((), array[()], array.dtype)


def _checked_alignment(call: Call, name: str, array: Any) -> Any:
    steps = (stride for size, stride in zip(array.shape, array.strides, strict=True) if size > 1)
    if array.size and any(place % array.itemsize for place in (array.data.ptr, *steps)):
        raise ValueError(
            f"{call.name}: the elements of {name} do not lie at multiples of {array.itemsize} bytes, "
            "as a GPU needs; copy its bytes to an array of their own"
        )
    return array


def footprint_of(array: Any) -> Any:
    return numpy_values.footprint(array.data.ptr, array.shape, array.strides, array.itemsize)


def overlap(a: Any, b: Any) -> bool:
    """CuPy's own test misses arrays that were imported apart, and its exact one waits for the device."""
    return numpy_values.overlap(footprint_of(a), footprint_of(b))


def checked_outs(call: Call, out: Any, shapes: Sequence[Shape]) -> list[Any]:
    outs = out if isinstance(out, tuple) else (out,) if out is not None else (None,) * len(shapes)
    given = [array for array in outs if array is not None]
    for array in given:
        if not isinstance(array, cupy.ndarray):
            raise TypeError(f"{call.name}: out must be a CuPy array too, not {type(array).__name__}")
        if array.size and is_broadcast(array):
            raise ValueError(
                f"{call.name}: out is a broadcast view, whose elements share memory; pass a copy"
            )
        _checked_alignment(call, "out", array)
    numpy_values.checked_outs(
        call, tuple(None if array is None else _likeness(array) for array in outs), shapes
    )
    if len(given) == 2 and overlap(*given):
        raise ValueError(f"{call.name}: the two arrays of out overlap, so one gradient would be lost")
    return list(outs)


def _likeness(array: Any) -> Any:
    """A host array of the same shape and dtype that takes no memory, for NumPy's rules and their words."""
    return np.ndarray(array.shape, array.dtype, bytearray(array.itemsize), 0, (0,) * array.ndim)
