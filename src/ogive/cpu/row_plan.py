"""How to run a row formula over given shapes and strides. No choice changes a row function's bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from ogive.cpu.dense import UNROLL
from ogive.cpu.jit import compile_function, once
from ogive.cpu.kernel import Kernel
from ogive.cpu.launch import Job, Plan, plan
from ogive.cpu.row_task import Entry, Header, Variant, partial_bytes, row_task
from ogive.cpu.sweep import BLOCK_BYTES, SHORT_BLOCKS
from ogive.cpu.target import host
from ogive.dtypes import FORMATS
from ogive.graph import PER_ELEMENT, PER_ROW
from ogive.layout import Dimension, ceiling, simplified, table
from ogive.stages import stages_of

# Where the rows side by side fill less of a block than this, it is quicker to copy them.
_FILL_TO_GO_ACROSS = 0.6
# With fewer wide tiles than this, the last one's empty lanes would cost more than the width gains.
_TILES_TO_WIDEN = 4
_SEGMENT = _TILE_ELEMENTS = 4096
_BAND, _SHORTEST_RUN = 32, 128
_MOST_BYTES_KEPT = 1 << 20


@once
def _task(kernel: Kernel, variant: Variant) -> int:
    return compile_function(row_task(kernel, variant))


def _segment_of_a_sum(inner: Sequence[Dimension], across: bool) -> int:
    """A kernel of one pass has no work to hide a copy or a wait for memory, so it follows the layout."""
    if across:
        return _BAND
    # Segments that do not straddle the runs of a row over several axes need no copy.
    run = inner[0].size
    counts = range(ceiling(run, _SEGMENT) or 1, run // _SHORTEST_RUN + 1) if len(inner) > 1 else ()
    return next((run // count for count in counts if run % count == 0), _SEGMENT)


def _line_of_rows(outer: Sequence[Dimension], levels: Sequence[int]) -> Dimension:
    """The innermost rows that are evenly spaced in every operand that has whole rows."""
    line, *further = outer
    for dimension in further:
        strides = zip(levels, line.strides, dimension.strides, strict=True)
        if any(level == PER_ELEMENT and step * line.size != stride for level, step, stride in strides):
            break
        line = line._replace(size=line.size * dimension.size)
    return line


def plan_rows(
    kernel: Kernel,
    along: Sequence[Dimension],
    others: Sequence[Dimension],
    threads: int,
    output_is_free: bool,
) -> Plan:
    """The first operand's strides set the order. `output_is_free`: no input shares the output's memory."""
    operands, working_size = len(kernel.storages), FORMATS[kernel.program.working].width // 8
    block = BLOCK_BYTES // working_size
    inner = simplified(along, 0, operands)
    outer = simplified(others, 0, operands)
    length, all_rows = (math.prod(dimension.size for dimension in table) for table in (inner, outer))
    levels = [node.level for node in (*kernel.operands, *kernel.program.outputs)]
    rows = _line_of_rows(outer, levels)
    is_inner_axis = 0 < abs(rows.strides[0]) < abs(inner[0].strides[0])
    short, stages = SHORT_BLOCKS * block, stages_of(kernel.program, True)
    fills_a_tile = rows.size >= _FILL_TO_GO_ACROSS * block
    across = length <= short or (is_inner_axis and fills_a_tile)
    # A tile takes rows from several lines if one is too short.
    is_gathered = across and not fills_a_tile and rows.size < all_rows
    rows = rows._replace(size=all_rows) if is_gathered else rows
    segment = _segment_of_a_sum(inner, across) if len(stages) == 1 else _SEGMENT
    segments = max(length - short - 1, 0) // segment + 1
    longest = max(length - (segments - 1) * segment, min(length, segment))
    lanes = host().vector_bytes // working_size
    # Rows that share their cache lines are turned round together.
    wanted = rows.size if is_inner_axis else max(_TILE_ELEMENTS // max(length, 1), 1)
    # A block of the widest vectors is too few of them to hide the latency of a short row's work.
    is_wide = length <= short and rows.size >= _TILES_TO_WIDEN * UNROLL * lanes
    width = max(block, UNROLL * lanes) if is_wide else block
    rows_in_tile = width if across else min(wanted, lanes)
    tiles = ceiling(rows.size, rows_in_tile) * (all_rows // max(rows.size, 1))

    scratch, entries, swept = 0, [], rows if across else inner[0]
    is_unbroken = not is_gathered and (len(inner) == 1 or (not across and inner[0].size % segment == 0))
    if is_unbroken and not (across and rows.size < block):
        kernel = kernel.spaced(swept.strides, (2,))
    for index, (pitch, level) in enumerate(zip(kernel.pitches, levels, strict=True)):
        is_dense = is_unbroken and swept.strides[index] == pitch
        needs_buffer = level == PER_ELEMENT and (across or not is_dense)
        entries.append(Entry(rows.strides[index], is_dense, scratch))
        scratch += needs_buffer * ceiling(rows_in_tile * longest * pitch, 64) * 64

    grains = ceiling(max(length, 1) * rows_in_tile, kernel.grain)
    # Whole rows are better for the cache, so split them only when too few are left to go round evenly.
    pieces = (
        min(segments, ceiling(2 * threads, tiles), grains // 4)
        if ceiling(tiles, threads) * threads > 1.3 * tiles
        else 1
    )
    # Bands are dealt out in their order in memory.
    pieces = segments if segment == _BAND else pieces
    split = pieces > 1
    kept_bytes = rows_in_tile * length * working_size
    keep_in: Literal["scratch", "output"] | None = None
    output = kernel.first_output
    fits_output = (
        kernel.program.outputs[0].level == PER_ELEMENT and kernel.storages[output].size == working_size
    )
    if fits_output and entries[output].is_dense and not across and output_is_free:
        keep_in = "output"
    elif not split and kept_bytes <= _MOST_BYTES_KEPT and (segments == 1 or not across):
        keep_in = "scratch"
    if not any(stage.stores is not None for stage in stages):
        keep_in = None

    header = Header(
        length, segment, segments, tiles, rows.size, rows_in_tile, pieces, scratch, len(inner), len(outer)
    )
    layout = *header, *(number for entry in entries for number in entry), *table(inner), *table(outer)
    task = _task(kernel, Variant(across, width * working_size, keep_in, split))
    scratch += kept_bytes * (keep_in == "scratch")
    if not split:
        grain = ceiling(kernel.grain, max(length, 1) * rows_in_tile)
        return plan(Job(task, grain, grains, scratch), tiles, layout)
    passes = len(stages) + (kernel.program.outputs[-1].level == PER_ROW)
    partials = tiles * segments * partial_bytes(kernel)
    # Waking threads would cost more than a pass that is seldom needed, or that only joins a few results.
    is_light = [stage.guard is not None for stage in stages] + [segment != _BAND]
    alone = sum(light << number for number, light in enumerate(is_light))
    job = Job(task, ceiling(pieces, grains), ceiling(grains, pieces), scratch, passes, partials, alone)
    return plan(job, tiles * pieces, layout)
