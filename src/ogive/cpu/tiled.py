"""Elementwise work on arrays of any strides: the dense loop, a tile at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ogive.cpu.jit import compile_function, new_function, once
from ogive.cpu.kernel import Kernel
from ogive.cpu.launch import MAX_WORDS, Job, Plan, plan
from ogive.cpu.strided import Block, copy_block, locate
from ogive.layout import Dimension, ceiling, single, table

# Elements in a tile: its buffers stay in the first-level cache.
_TILE = 1024


def plan_tiles(kernel: Kernel, dense_task: int, dimensions: Sequence[Dimension], is_direct: bool) -> Plan:
    """For dimensions that are already simplified. `is_direct`: the dense task takes each line as it lies."""
    sizes = tuple(storage.size for storage in kernel.storages)
    columns, *outer = dimensions
    lines, *outer = outer or [single(len(sizes))]
    operands = list(zip(sizes, columns.strides, lines.strides, strict=True))
    if is_direct:
        width, height = min(columns.size, 4 * _TILE), 1
    else:
        # Where an operand runs the other way, a square tile uses all of each cache line that it touches.
        is_crossed = any(0 < abs(line_step) < abs(step) for _, step, line_step in operands)
        width = min(columns.size, 32 if is_crossed else _TILE)
        height = min(lines.size, _TILE // width)
    in_place = [
        is_direct or (step == size and (height == 1 or (width == columns.size and line_step == width * size)))
        for size, step, line_step in operands
    ]
    tiles = ceiling(columns.size, width) * ceiling(lines.size, height) * math.prod(d.size for d in outer)
    layout = dense_task, width, height, len(outer), *in_place, *table([columns, lines, *outer])
    task = _tile_task(sizes, len(kernel.operands), len(kernel.parameters))
    return plan(Job(task, ceiling(kernel.grain, width * height), 1, 8 * _TILE * len(sizes)), tiles, layout)


@once
def _tile_task(sizes: tuple[int, ...], inputs: int, parameters: int) -> int:
    """A task over tiles, for any dense task with operands of these sizes."""
    code = new_function(4)
    words, begin, end, scratch = code.arguments
    operands, layout = len(sizes), words[0]
    dense_task, width, height, outer_rank = (layout[field] for field in range(4))
    in_place, columns = layout + 8 * 4, layout + 8 * (4 + operands)
    lines, outer = columns + 8 * (operands + 1), columns + 16 * (operands + 1)
    across, down = (columns[0] + width - 1) // width, (lines[0] + height - 1) // height
    passed_on = code.stack(8 * MAX_WORDS)
    for index in range(operands, operands + parameters):
        passed_on[index + 1] = words[index + 1]

    with code.loop(begin, end) as tile:
        column, line = tile % across * width, tile // across % down * height
        counts = (lines[0] - line).at_most(height), (columns[0] - column).at_most(width)
        blocks = []
        for i, offset in enumerate(locate(outer, outer_rank, tile // across // down, operands)):
            corner = words[i + 1] + offset + line * lines[i + 1] + column * columns[i + 1]
            buffer = Block(scratch + 8 * _TILE * i, counts[1] * sizes[i], sizes[i])
            blocks.append((buffer, Block(corner, lines[i + 1], columns[i + 1])))
            passed_on[i + 1] = code.select(in_place[i].equals(0), buffer.address, corner)
        for i in range(inputs):
            with code.when(in_place[i].equals(0)):
                copy_block(sizes[i], *blocks[i], counts)
        code.call(dense_task, passed_on, 0, counts[0] * counts[1], 0)
        for i in range(inputs, operands):
            with code.when(in_place[i].equals(0)):
                copy_block(sizes[i], blocks[i][1], blocks[i][0], counts)
    code.finish()
    return compile_function(code)
