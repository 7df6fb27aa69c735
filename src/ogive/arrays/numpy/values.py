"""From what NumPy users pass to plain arrays, and from results back to the same kind of thing."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive.arrays.call import Call, Shape
from ogive.cpu.storage import Storage
from ogive.dtypes import FORMATS

Array = NDArray[Any]
_INTEGER_KINDS = {"i": "int", "u": "uint", "b": "bool"}
_DLPACK_CPU = 1


@functools.lru_cache(64)
def storage_of(dtype: np.dtype[Any]) -> Storage:
    return Storage(_INTEGER_KINDS.get(dtype.kind, dtype.name), dtype.itemsize, not dtype.isnative)


@functools.lru_cache(64)
def _is_real(dtype: np.dtype[Any]) -> bool:
    # Where long double is only as wide as float64 it is refused all the same, so that programs port.
    return dtype.kind in _INTEGER_KINDS or (dtype.name in FORMATS and dtype.type is not np.longdouble)


@functools.lru_cache(64)
def float_dtype(dtype: np.dtype[Any]) -> str:
    return dtype.name if dtype.name in FORMATS else "float64"


def is_python_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, np.generic)


def as_array(call: Call, name: str, value: Any) -> Array:
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] != _DLPACK_CPU:
        raise TypeError(
            f"{call.name}: {name} is a {type(value).__name__} on a device for which ogive has no kernel; "
            "copy it to the CPU first"
        )
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{call.name}: {name} is not a regular array of numbers: {error}") from None
    is_python = isinstance(value, (list, tuple)) or is_python_number(value)
    # Integers past 64 bits and fractions arrive as objects.
    if is_python and array.dtype.kind == "O" and all(isinstance(item, numbers.Real) for item in array.flat):
        try:
            return array.astype(np.float64)
        except OverflowError:
            raise OverflowError(f"{call.name}: {name} holds an integer too large for float64") from None
    if not _is_real(array.dtype):
        found = type(value).__name__ if array.dtype.kind == "O" and not array.ndim else _describe(array.dtype)
        raise TypeError(f"{call.name}: {name} must hold real numbers of at most 64 bits, not {found}")
    return array.astype(np.float64, copy=False) if is_python else array


def _describe(dtype: np.dtype[Any]) -> str:
    return "text" if dtype.kind in "SUT" else "long double" if dtype.type is np.longdouble else str(dtype)


def as_mask(call: Call, mask: Any) -> Array:
    array = np.asarray(mask.filled(False) if is_masked_array(mask) else mask)
    if array.dtype != bool:
        raise TypeError(
            f"{call.name}: mask must be boolean, with True for the elements to keep, not {array.dtype}"
        )
    return array


def is_masked_array(value: object) -> bool:
    # NumPy 2 imports numpy.ma on first use, which plain arrays should not pay for.
    return (
        type(value) is not np.ndarray
        and isinstance(value, np.ndarray)
        and isinstance(value, np.ma.MaskedArray)
    )


def with_masks_kept(value: Any) -> Any:
    """np.asarray would drop the masks from a list of masked arrays."""
    if isinstance(value, (list, tuple)) and any(issubclass(t, np.ndarray) for t in set(map(type, value))):
        return np.ma.array(value) if any(map(is_masked_array, value)) else value
    return value


def checked_outs(call: Call, out: Any, shapes: Sequence[Shape]) -> list[Array | None]:
    outs = list(out) if isinstance(out, tuple) else [out] if out is not None else [None] * len(shapes)
    if len(outs) != len(shapes):
        raise ValueError(
            f"{call.name}: out must be {len(shapes)} array(s), one for each result, not {len(outs)}"
        )
    for array, shape in zip(outs, shapes, strict=True):
        if array is None:
            continue
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{call.name}: out must be a NumPy array, not {type(array).__name__}")
        if array.dtype.name not in FORMATS:
            raise TypeError(
                f"{call.name}: out must have one of the dtypes {', '.join(FORMATS)}, not {array.dtype}"
            )
        if array.shape != shape:
            raise ValueError(f"{call.name}: out has the shape {array.shape}, and the result {shape}")
        if not array.flags.writeable:
            raise ValueError(f"{call.name}: out is read-only")
    if len(outs) == 2 and outs[0] is not None and outs[1] is not None and overlap(outs[0], outs[1]):
        raise ValueError(f"{call.name}: the two arrays of out overlap, so one gradient would be lost")
    return outs


def overlap(a: Array, b: Array) -> bool:
    """Yes also where it would take NumPy too long to rule it out."""
    return bool(np.may_share_memory(a, b, 10_000))  # type: ignore[arg-type]


def is_broadcast(array: Any) -> bool:
    return any(size > 1 and not stride for size, stride in zip(array.shape, array.strides, strict=True))


def model_for(shape: Shape, arrays: Sequence[Any]) -> Any:
    """The input, if any, whose order in memory a new result takes, so that both are walked in step."""
    return next((array for array in arrays if array.shape == shape and not is_broadcast(array)), None)


def can_overwrite(out: Array, overlapped: Sequence[Array], is_whole: bool) -> bool:
    """Only in place, element for element, and if `is_whole`: `out` has the shape that the kernel walks."""

    def place(array: Array) -> tuple[object, ...]:
        return array.__array_interface__["data"][0], array.itemsize, array.shape, array.strides

    return all(is_whole and place(array) == place(out) for array in overlapped)


def footprint(address: int, shape: Sequence[int], strides: Sequence[int], itemsize: int) -> Array:
    """For `overlap`: an array at these addresses, on whatever device. It must never be read."""
    layout = {"shape": tuple(shape), "strides": tuple(strides), "typestr": f"|V{itemsize}"}
    interface = {"version": 3, "data": (address or itemsize, True), **layout}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def like_operands(result: Array, operands: Sequence[Any], hidden: Array | None, is_reduced: bool) -> Any:
    """A masked array, a subclass or a scalar, if that is what came in."""
    if hidden is not None:
        source = next(filter(is_masked_array, operands))
        fill = source.fill_value if source.dtype == result.dtype and source is not np.ma.masked else None
        masked = np.ma.MaskedArray(result, hidden, fill_value=fill, hard_mask=source.hardmask)
        return masked[()] if not result.ndim and (is_reduced or source is np.ma.masked) else masked
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    if not result.ndim and (is_reduced or not arrays):
        return result[()]
    # A matrix cannot lose an axis.
    kept = (
        a for a in arrays if type(a) is not np.ndarray and (result.ndim == 2 or not isinstance(a, np.matrix))
    )
    subclass = next(kept, None)
    return result if subclass is None else subclass.__array_wrap__(result)
