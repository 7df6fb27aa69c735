"""Calls on JAX arrays and tracers: from what users pass to the primitive's operands, and back."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ogive.arrays.call import Call, reduced_shape
from ogive.arrays.jax.broadcasting import keeping_subnormals
from ogive.arrays.jax.lowering import ViewedCall
from ogive.arrays.jax.primitive import bind
from ogive.arrays.libraries import Shortcut
from ogive.arrays.numpy.values import (
    as_array,
    as_mask,
    float_dtype,
    is_masked_array,
    is_python_number,
    with_masks_kept,
)
from ogive.dtypes import FORMATS, numpy_dtype
from ogive.functions.computation import Computation


def apply(call: Call, operands: Sequence[Any], out: Any, mask: Any) -> Any:
    if out is not None:
        raise TypeError(f"{call.name}: JAX arrays are immutable, so there is no out=; use the returned array")
    arrays = [
        operand if isinstance(operand, jax.Array) else _from_host(call, name, operand)
        for name, operand in zip(call.computation.operands, operands, strict=True)
    ]
    if mask is not None and not isinstance(mask, jax.Array):
        mask = jnp.asarray(mask) if _is_list_of_jax_arrays(mask) else as_mask(call, mask)
    try:
        function = _jitted(call, repr(call.axis), *call.parameters)
    except TypeError:
        # Some option has no hash: a list of axes, an array of one number, or a mistake.
        _check_static(call)
        function = functools.partial(_compute, call)
    return function(mask, *arrays)


def shortcut(computation: Computation, call_with: Callable[..., Call]) -> Shortcut:
    """For JAX arrays and plain options, which leave `apply` nothing to convert."""
    count, takes_mask = len(computation.operands), computation.record.kind == "row"

    @functools.lru_cache(256, typed=True)
    def function_with(*options: Any) -> Callable[..., Any] | None:
        call = call_with(*options)
        return None if isinstance(call.axis, tuple) else _jitted(call, repr(call.axis), *call.parameters)

    def attempt(out: Any, arguments: tuple[Any, ...]) -> Any:
        mask = arguments[count] if takes_mask else None
        for other in arguments[1 : count + (mask is not None)]:
            if not isinstance(other, jax.Array):
                return None
        try:
            function = function_with(*arguments[count + takes_mask :])
        except TypeError:
            return None
        return None if function is None or out is not None else function(mask, *arguments[:count])

    return attempt


@functools.lru_cache(1024, typed=True)
def _jitted(call: Call, *key: object) -> Callable[..., Any]:
    """jit remembers the checks and the program for each set of types, so an eager call repeats neither.

    The key tells apart options that are equal but not equally valid, such as the axes 0 and 0.0.
    """

    def function(mask: Any, *operands: Any) -> Any:
        return _compute(call, mask, *operands)

    function.__name__ = f"ogive_{call.name}"
    return jax.jit(function, inline=True)


def _check_static(call: Call) -> None:
    parameters = zip(call.computation.record.defaults, call.parameters, strict=False)
    for name, value in (("axis", call.axis), ("keepdims", call.keepdims), *parameters):
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
            raise TypeError(
                f"{call.name}: {name} is traced by JAX, and must be static: close over it, or name it in "
                "jit's static_argnames. To learn a slope or a scale, use prelu or multiply x by it"
            )


def _is_list_of_jax_arrays(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and any(isinstance(x, jax.Array) for x in jax.tree.leaves(value))


def _from_host(call: Call, name: str, value: Any) -> Any:
    if is_masked_array(with_masks_kept(value)):
        raise TypeError(
            f"{call.name}: {name} is a masked array, and a JAX result cannot hide entries; fill them first"
        )
    if _is_list_of_jax_arrays(value):
        return jnp.asarray(value)
    array = as_array(call, name, value)
    with np.errstate(all="ignore"):
        array = array.astype(jax.dtypes.canonicalize_dtype(numpy_dtype(float_dtype(array.dtype))), copy=False)
    return float(array) if is_python_number(value) else array


def _as_float(call: Call, name: str, operand: Any) -> Any:
    array = jnp.asarray(operand)
    if str(array.dtype) in FORMATS:
        return array
    if array.dtype != bool and not jnp.issubdtype(array.dtype, jnp.integer):
        raise TypeError(
            f"{call.name}: {name} must hold integers, booleans or one of {', '.join(FORMATS)}, "
            f"not {array.dtype}"
        )
    # The product stays weakly typed.
    return array * 1.0 if jax.typeof(array).weak_type else array.astype(jnp.result_type(float))


def _compute(call: Call, mask: Any, *operands: Any) -> Any:
    computation, record = call.computation, call.computation.record
    arrays = [_as_float(call, *pair) for pair in zip(computation.operands, operands, strict=True)]
    weak = tuple(jax.typeof(array).weak_type for array in arrays[: len(record.operands)])
    if mask is not None:
        as_mask(call, np.empty(0, mask.dtype))
        arrays.append(mask)
    arrangement = ViewedCall(call, weak).arrange(arrays)
    # XLA never shards a custom call's last axis, so an elementwise call gets a spare one.
    spare = (1,) if arrangement.axes is None else ()
    views = [jnp.reshape(array, view + spare) for array, view in zip(arrays, arrangement.views, strict=True)]
    if computation.is_vjp:
        # The rules of differentiation take a cotangent to have the value's whole shape.
        last, reduced = len(operands) - 1, arrangement.axes if record.reduces else ()
        whole = reduced_shape(arrangement.shape, reduced or (), keepdims=True)
        if views[last].shape != whole + spare:
            views[last] = keeping_subnormals(lambda own: jnp.broadcast_to(own, whole + spare), views[last])
    viewed = ViewedCall(arrangement.batched_call()._replace(parameters=arrangement.parameters), weak)
    pairs = zip(bind(viewed, views), arrangement.results, strict=True)
    results = tuple(jnp.reshape(result, spec.shape) for result, spec in pairs)
    return results[0] if len(results) == 1 else results
