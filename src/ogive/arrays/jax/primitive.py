"""The one JAX primitive behind every call, and its rules for types, batching and differentiation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ogive.arrays.call import Call, Shape
from ogive.arrays.differentiation import Apply, pull_back, push_forward
from ogive.arrays.jax.broadcasting import evaluator, keeping_subnormals
from ogive.arrays.jax.lowering import ViewedCall, lower, refuse

_primitive = Primitive("ogive")
_primitive.multiple_results = True


def _varying_axes(array: Any) -> frozenset[Any]:
    aval = jax.typeof(array)
    return frozenset(aval.manual_axis_type.varying if hasattr(aval, "manual_axis_type") else aval.vma)


def _varying_along(array: Any, axes: frozenset[Any]) -> Any:
    if not (missing := tuple(axes - _varying_axes(array))):
        return array
    if hasattr(jax.lax, "pcast"):
        return jax.lax.pcast(array, missing, to="varying")
    return jax.lax.pvary(array, missing)  # type: ignore[attr-defined]


def bind(viewed: ViewedCall, arrays: Sequence[Any]) -> Sequence[Any]:
    """The results have the shapes of the steps' outputs. A gradient has its operand's type."""
    # In a shard_map, JAX sums a shared operand's gradient over the devices where it is made to vary.
    axes = frozenset().union(*map(_varying_axes, arrays))
    results: Sequence[Any] = _primitive.bind(*(_varying_along(a, axes) for a in arrays), viewed=viewed)
    return results


def _sharding(primals: Sequence[Any], shape: Shape) -> Any:
    """That of the operand which is sharded along the most of this shape's axes."""

    def spec(aval: Any) -> list[Any]:
        places = zip(aval.sharding.spec, aval.shape, shape, strict=False)
        return [name if own == size else None for name, own, size in places]

    model = max(primals, key=lambda aval: (sum(map(bool, spec(aval))), not aval.sharding.mesh.empty))
    return jax.NamedSharding(model.sharding.mesh, jax.sharding.PartitionSpec(*spec(model)))


def _result_types(*avals: Any, viewed: ViewedCall) -> Sequence[Any]:
    primals = avals[: len(viewed.weak)]
    if viewed.call.computation.is_vjp:
        return primals
    ((shape, dtype, _),) = viewed.arrange(avals).results
    is_weak = all(aval.weak_type for aval in primals)
    return [avals[0].update(shape=shape, dtype=dtype, weak_type=is_weak, sharding=_sharding(primals, shape))]


def _batch_in_front(array: Any, axis: int | None, size: int) -> Any:
    if axis is None and size != 1:
        return keeping_subnormals(lambda shared: batching.bdim_at_front(shared, None, size), array)
    return batching.bdim_at_front(array, axis, size)


def _batch(arrays: Sequence[Any], axes: Sequence[int | None], *, viewed: ViewedCall) -> Any:
    size = next(array.shape[axis] for array, axis in zip(arrays, axes, strict=True) if axis is not None)
    computation = viewed.call.computation
    # A kernel broadcasts these itself. Any other operand needs a row, a tangent or a gradient for each item.
    is_plain = computation.record.kind != "row" and not computation.is_vjp and not computation.tangents
    first_free = 0 if is_plain else len(computation.operands)
    leading = [
        _batch_in_front(array, axis, size if index < first_free else 1)
        for index, (array, axis) in enumerate(zip(arrays, axes, strict=True))
    ]
    return bind(viewed, leading), [0] * computation.results


def _related_calls(viewed: ViewedCall, masks: Sequence[Any]) -> Apply:
    def apply(call: Call, operands: Sequence[Any]) -> Sequence[Any]:
        return bind(viewed._replace(call=call), [*operands, *masks])

    return apply


def _jvp(arrays: Sequence[Any], tangents: Sequence[Any], *, viewed: ViewedCall) -> Any:
    operands, masks = viewed.split(arrays)
    given = [None if isinstance(tangent, ad.Zero) else tangent for tangent in tangents[: len(operands)]]
    results = bind(viewed, arrays)
    pushed = push_forward(viewed.call, operands, given, _related_calls(viewed, masks), jnp.zeros_like)
    return results, pushed or [ad.Zero(jax.typeof(result)) for result in results]


def _typed_as(aval: Any, gradient: Any) -> Any:
    """A cotangent given to `ogive.vjp` may differ in dtype and sharding from the function's value."""
    if tuple(jax.typeof(gradient).sharding.spec) != tuple(aval.sharding.spec):
        gradient = jax.sharding.reshard(gradient, aval.sharding)
    return gradient if gradient.dtype == aval.dtype else gradient.astype(aval.dtype)


def _transpose(cotangents: Sequence[Any], *arrays: Any, viewed: ViewedCall) -> list[Any]:
    operands, masks = viewed.split(arrays)
    wanted, count = list(map(ad.is_undefined_primal, operands)), len(viewed.weak)
    groups = {index // count for index, is_wanted in enumerate(wanted) if is_wanted}
    if 0 in groups or len(groups) > 1:
        raise NotImplementedError(f"{viewed.call.name} is not linear, so it has no transpose; use jax.vjp")
    given = list(map(ad.instantiate_zeros, cotangents))
    gradients = pull_back(viewed.call, operands, given, wanted, _related_calls(viewed, masks))
    pairs = zip(operands, gradients, strict=True)
    return [None if g is None else _typed_as(operand.aval, g) for operand, g in pairs] + [None] * len(masks)


_primitive.def_impl(evaluator(_primitive, "viewed"))
_primitive.def_abstract_eval(_result_types)
batching.primitive_batchers[_primitive] = _batch
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
mlir.register_lowering(_primitive, refuse)
mlir.register_lowering(_primitive, lower, platform="cpu")
