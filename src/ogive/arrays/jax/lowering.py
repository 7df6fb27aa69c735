"""A call as XLA custom calls, one for each step, and the plans that those run."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy

from ogive.arrays.arrangement import Arrangement, Spec, Step, arrange, strides_in
from ogive.arrays.call import Call, Shape
from ogive.arrays.host_steps import plan_step
from ogive.cpu.launch import Plan
from ogive.cpu.storage import MASK, Storage, float_storage
from ogive.cpu.xla_handler import Buffer, Handler, Request
from ogive.functions.computation import labelled
from ogive.graph import Operand, Operation, Real

if jax.__version_info__ < (0, 6, 2):
    raise ImportError(
        f"ogive needs JAX 0.6.2 or later, not {jax.__version__}; upgrade it, or pass np.asarray(x)"
    )

_TARGET = "ogive"
# XLA's own conversion flushes subnormals.
_CAST, _UNCHANGED = "cast", Operation(lambda x: x, (Operand(Real),))


class ViewedCall(NamedTuple):
    """A call on arrays that are in their views: its operands, then its mask if it has one."""

    call: Call
    # For each of the function's own operands. JAX may drop an array's weak type between two rules.
    weak: tuple[bool, ...]

    def split(self, arrays: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        """The operands, and the mask or nothing."""
        count = len(self.call.computation.operands)
        return arrays[:count], arrays[count:]

    def arrange(self, arrays: Sequence[Any]) -> Arrangement:
        operands, masks = self.split(arrays)
        pairs = zip(operands, itertools.chain(self.weak, itertools.repeat(False)), strict=False)
        specs = [Spec(array.shape, str(array.dtype), is_weak) for array, is_weak in pairs]
        return arrange(self.call, specs, *(mask.shape for mask in masks))


def _describe(viewed: ViewedCall, first_result: int) -> str:
    call = viewed.call
    return json.dumps([call.computation.label, call.parameters, call.axis, viewed.weak, first_result])


def _steps(arrangement: Arrangement) -> dict[int, Step]:
    """Each by the index of its first result."""
    starts = itertools.accumulate((len(step.outputs) for step in arrangement.steps), initial=0)
    return dict(zip(starts, arrangement.steps, strict=False))


def _described_step(request: Request) -> tuple[Step, Shape, tuple[float, ...]]:
    if request.description == _CAST:
        (source,), (target,) = request.inputs, request.outputs
        working = "float32" if target.dtype != "float64" else target.dtype
        return Step(_UNCHANGED, working, None, (Spec(source.shape, target.dtype),)), source.shape, ()
    label, parameters, axis, weak, first_result = json.loads(request.description)
    call = Call(labelled(label), tuple(parameters), axis, labelled(label).record.reduces)
    arrangement = ViewedCall(call, weak).arrange(request.inputs)
    return _steps(arrangement)[first_result], arrangement.shape, arrangement.parameters


def _storage(buffer: Buffer) -> Storage:
    return MASK if buffer.dtype == "bool" else float_storage(buffer.dtype)


def _strides(buffer: Buffer) -> tuple[int, ...]:
    steps = [math.prod(buffer.shape[axis + 1 :]) for axis in range(len(buffer.shape))]
    return strides_in(buffer.shape, buffer.shape, steps, _storage(buffer).size)


def _plan(request: Request) -> tuple[Plan, tuple[float, ...]]:
    step, shape, parameters = _described_step(request)
    wanted = tuple(Buffer(output.shape, output.dtype) for output in step.outputs)
    if request.outputs != wanted:
        raise ValueError(f"it gives {wanted}, not {request.outputs}; compile it again with this ogive")
    if not any(math.prod(output.shape) for output in wanted):
        return Plan(b"", 0), ()
    strides = [_strides(buffer) for buffer in (*request.inputs, *wanted)]
    return plan_step(step, shape, [_storage(buffer) for buffer in request.inputs], strides), parameters


_handler = Handler(_plan)
jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(_handler.address), platform="cpu")
jax.ffi.register_ffi_target_as_batch_partitionable(_TARGET)


def _partitioning(request: Request, row_axes: Sequence[int]) -> dict[str, Any]:
    """Attributes that let each device work on its shard of the leading axes. XLA gathers the others."""
    shapes = [buffer.shape for buffer in (*request.inputs, *request.outputs)]
    sizes = list(zip(*shapes, strict=True))
    whole = (axis for axis, along in enumerate(sizes) if axis in row_axes or len(set(along)) > 1)
    leading: dict[str, Any] = {"num_batch_dims": ir.StringAttr.get(str(next(whole, max(len(sizes) - 1, 0))))}
    attributes: dict[str, Any] = {"mhlo.frontend_attributes": ir.DictAttr.get(leading)}
    if jax.config.jax_use_shardy_partitioner:  # type: ignore[attr-defined]
        # Axes of one size and place share a factor, along which a sharding spreads to the results.
        factors: dict[tuple[int, int], int] = {}
        mappings = [
            sdy.TensorMappingAttr.get(
                [
                    sdy.DimMappingAttr.get([factors.setdefault(axis, len(factors))])
                    for axis in enumerate(shape)
                ]
            )
            for shape in shapes
        ]
        count = len(request.inputs)
        attributes["sdy.sharding_rule"] = sdy.OpShardingRuleAttr.get(
            [size for _, size in factors], mappings[:count], mappings[count:], is_custom=True
        )
    return attributes


def _custom_call(context: Any, values: Sequence[Any], description: str, row_axes: Sequence[int] = ()) -> Any:
    inputs, outputs = (
        tuple(Buffer(aval.shape, str(aval.dtype)) for aval in avals)
        for avals in (context.avals_in, context.avals_out)
    )
    request, attributes = Request(description, inputs, outputs), None
    # jax.export may leave sizes open until the program runs.
    if all(isinstance(size, int) for buffer in inputs for size in buffer.shape):
        _handler.prepare(request)
        attributes = _partitioning(request, row_axes)
    return jax.ffi.ffi_lowering(_TARGET, extra_attributes=attributes)(context, *values, call=description)


def lower_cast(context: Any, value: Any, **_: object) -> Any:
    return _custom_call(context, [value], _CAST)


def lower(context: Any, *values: Any, viewed: ViewedCall) -> list[Any]:
    results = []
    for first, step in _steps(viewed.arrange(context.avals_in)).items():
        wanted = context.avals_out[first:][: len(step.outputs)]
        made = [aval.update(dtype=output.dtype) for aval, output in zip(wanted, step.outputs, strict=True)]
        outputs = _custom_call(
            context.replace(avals_out=made), values, _describe(viewed, first), step.axes or ()
        )
        for value, source, target in zip(outputs, made, wanted, strict=True):
            if source.dtype != target.dtype:
                (value,) = lower_cast(context.replace(avals_in=[source], avals_out=[target]), value)
            results.append(value)
    return results


def refuse(context: Any, *values: Any, viewed: ViewedCall) -> list[Any]:
    devices = " or ".join(
        name for name in context.platforms or context.module_context.platforms if name != "cpu"
    )
    raise TypeError(
        f"{viewed.call.name}: ogive has no kernel for JAX arrays on a {devices} device; use jax.nn there, or "
        "move the arrays with jax.device_put(x, jax.devices('cpu')[0])"
    )
