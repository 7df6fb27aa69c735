"""What an array adapter asks of the CPU: a kernel for an operation, and a plan for its arrays' strides."""

from __future__ import annotations

import functools
import math

from ogive.cpu.dense import dense_task
from ogive.cpu.jit import compile_function, no_fork, once
from ogive.cpu.kernel import Kernel
from ogive.cpu.launch import Job, Plan, plan
from ogive.cpu.storage import Storage
from ogive.graph import PER_CALL, Node, Operation, Real, State, equal, trace, where
from ogive.layout import Dimension, dimensions_of, simplified

# An output this large would only push its own input out of the cache.
STREAMING_BYTES = 1 << 24
# A line this long is worth a call of its own.
_LONG_LINE = 192
Strides = tuple[int, ...]


@once
def kernel_for(operation: Operation, dtype: str, storages: tuple[Storage, ...]) -> Kernel:
    """As accurate as this dtype needs. `storages` are for the array inputs, then for the outputs."""

    def with_plain_nans(*nodes: Node) -> State:
        results = operation.formula(*nodes)
        return tuple(
            where(equal(y, y), y, math.nan) for y in ((results,) if isinstance(results, Real) else results)
        )

    # Rounding to bfloat16 would carry a wider NaN's low bits into its sign.
    count = sum(operand.level != PER_CALL for operand in operation.operands)
    inputs, outputs = ({storage.kind for storage in part} for part in (storages[:count], storages[count:]))
    is_mixed = "bfloat16" in outputs and not inputs <= {"bfloat16", "mask"}
    return Kernel(
        trace(with_plain_nans if is_mixed else operation.formula, dtype, operation.operands), storages
    )


@once
def _dense_task(kernel: Kernel, streaming: bool) -> int:
    return compile_function(dense_task(kernel, streaming))


@functools.lru_cache(1024)
def elementwise_plan(
    kernel: Kernel, shape: tuple[int, ...], strides: tuple[Strides, ...], is_in_place: bool
) -> Plan:
    """`strides` are in bytes, for the inputs and then the outputs."""
    operands, count = len(kernel.storages), math.prod(shape)
    dimensions = simplified(dimensions_of(shape, strides), operands - 1, operands)
    line, is_direct = dimensions[0], False
    if line.size >= _LONG_LINE and (spaced := kernel.spaced(line.strides, (0, 2))).pitches == line.strides:
        kernel, is_direct = spaced, True
    if count == 1 or dimensions == [Dimension(count, kernel.pitches)]:
        streaming = not is_in_place and count * kernel.pitches[-1] >= STREAMING_BYTES
        return plan(Job(_dense_task(kernel, streaming), kernel.grain), count)
    # Importing and compiling wait until a program needs them, which keeps its first result quick.
    with no_fork():
        from ogive.cpu.tiled import plan_tiles

    return plan_tiles(kernel, _dense_task(kernel, False), dimensions, is_direct)


@functools.lru_cache(1024)
def row_plan(
    kernel: Kernel,
    shape: tuple[int, ...],
    strides: tuple[Strides, ...],
    axes: tuple[int, ...],
    threads: int,
    output_is_free: bool,
) -> Plan:
    """An operand with one value for each row has strides of zero along `axes`."""
    with no_fork():
        from ogive.cpu.row_plan import plan_rows

    dimensions = dimensions_of(shape, strides)
    others = [dimension for axis, dimension in enumerate(dimensions) if axis not in axes]
    return plan_rows(kernel, [dimensions[axis] for axis in axes], others, threads, output_is_free)
