"""Reaching elements at any strides: finding them, and copying blocks of them to and from dense buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from ogive.cpu.code import WORD, Code, Value, Word
from ogive.cpu.jit import compile_function, new_function, once


def locate(table: Word, rank: Word, index: Word, operands: int) -> list[Word]:
    """Each operand's byte offset of an element, given by its flat index.

    The table has a line for each dimension, innermost first: its size, then each operand's stride.
    """
    code = table.code
    offsets, rest = [code.variable(0) for _ in range(operands)], code.variable(index)
    with code.loop(0, rank) as dimension:
        line = table + dimension * (8 * (operands + 1))
        quotient, position = divided(rest, line[0])
        rest.set(quotient)
        for operand, offset in enumerate(offsets):
            offset.set(offset + position * line[operand + 1])
    return [offset + 0 for offset in offsets]


def run_from(table: Word, index: Word) -> Word:
    """How many elements, from this one on, lie along the innermost dimension."""
    return table[0] - divided(index, table[0])[1]


def divided(number: Word, divisor: Word) -> tuple[Word, Word]:
    """The quotient and the remainder, without a slow division where the quotient is zero, as it mostly is."""
    quotient = number.code.variable(0)
    with number.code.when(number >= divisor.at_least(1)):
        quotient.set(number // divisor)
    return quotient + 0, number - quotient * divisor


class Block(NamedTuple):
    """Two dimensions of elements in memory."""

    address: Word
    outer_stride: Word | int
    inner_stride: Word | int


def copy_block(size: int, destination: Block, source: Block, counts: Sequence[Word | int]) -> None:
    """Write a call that copies (outer, inner) elements of this many bytes."""
    destination.address.code.call(_copier(size), *destination, *source, *counts)


@once
def _copier(size: int) -> int:
    code = new_function(8)
    to, to_outer, to_step, source, source_outer, source_step, outer, inner = code.arguments
    # The inner loop follows the destination.
    is_crossed = code.both(to_step.differs(size), to_outer.equals(size))
    (to_outer, to_step), (source_outer, source_step), (outer, inner) = (
        (code.select(is_crossed, b, a), code.select(is_crossed, a, b))
        for a, b in ((to_outer, to_step), (source_outer, source_step), (outer, inner))
    )
    destination, origin = Block(to, to_outer, to_step), Block(source, source_outer, source_step)
    lines_left, side = code.variable(outer), min(16 // size, 8)
    with code.when(code.both(to_step.equals(size), source_outer.equals(size))):
        narrow = [side >> halvings for halvings in range(1, side.bit_length() - 1)]
        for height, width in [(side, side), *((n, side) for n in narrow), *((side, n) for n in narrow)]:
            with code.when(code.both(lines_left >= height, inner >= width)):
                _write_transposing(size, destination, origin, (outer, inner), (height, width))
                lines_left.set(0)
    with code.when(code.both(to_step.equals(size), source_step.equals(size))):
        for width in (32, 16, 8):
            with code.when(inner * size >= width):
                _write_adjacent(destination, origin, (lines_left, inner * size), width)
                lines_left.set(0)
    with code.loop(0, lines_left) as line:
        _write_line(size, to + line * to_outer, to_step, source + line * source_outer, source_step, inner)
    code.finish()
    return compile_function(code)


def _write_adjacent(to: Block, source: Block, counts: tuple[Word, Word], width: int) -> None:
    """Lines of bytes, this many at a time. A line's last move overlaps the one before."""
    code = to.address.code
    with code.loop(0, counts[0]) as line, code.loop(0, counts[1], width) as index:
        index = index.at_most(counts[1] - width)
        moved = code.load(
            ir.VectorType(WORD, width // 8), source.address + line * source.outer_stride + index
        )
        code.store(moved, to.address + line * to.outer_stride + index)


def _write_line(size: int, to: Word, to_step: Word, source: Word, source_step: Word, count: Word) -> None:
    code, element, lanes = to.code, ir.IntType(8 * size), 32 // size
    done = code.variable(0)
    # A repeated element, or every other one, moves a vector at a time.
    for step in (0, 2):
        # With a gap after each element, the last vector's load would reach past the last of them.
        last_start = count - lanes - (step == 2)
        with (
            code.when(code.both(to_step.equals(size), source_step.equals(step * size))),
            code.loop(0, last_start + 1, lanes) as index,
        ):
            whole = code.load(ir.VectorType(element, max(lanes * step, 1)), source + index * (step * size))
            code.store(code.shuffle(whole, whole, [lane * step for lane in range(lanes)]), to + index * size)
            done.set(index + lanes)
    for unroll in (4, 1):
        with code.loop(done, count - (unroll - 1), unroll) as index:
            values = [code.load(element, source + (index + i) * source_step) for i in range(unroll)]
            for i, value in enumerate(values):
                code.store(value, to + (index + i) * to_step)
            done.set(index + unroll)


def _write_transposing(
    size: int, to: Block, source: Block, counts: tuple[Word, Word], patch: tuple[int, int]
) -> None:
    """Transpose a patch at a time in registers. The last patch each way overlaps the one before."""
    code, (height, width) = to.address.code, patch
    with code.loop(0, counts[0], height) as line, code.loop(0, counts[1], width) as column:
        line, column = line.at_most(counts[0] - height), column.at_most(counts[1] - width)
        corner = source.address + line * size + column * source.inner_stride
        vector = ir.VectorType(ir.IntType(8 * size), height)
        runs = [[code.load(vector, corner + code.constant(i) * source.inner_stride)] for i in range(width)]
        while len(runs) > 1:
            halves = zip(runs[: len(runs) // 2], runs[len(runs) // 2 :], strict=True)
            runs = [
                [p for pair in zip(*two, strict=True) for p in _zipped(code, *pair, max(patch))]
                for two in halves
            ]
        corner = to.address + line * to.outer_stride + column * size
        for i in range(height):
            part, start = divmod(i * width, max(patch))
            piece = code.shuffle(runs[0][part], runs[0][part], range(start, start + width))
            code.store(piece, corner + code.constant(i) * to.outer_stride)


def _zipped(code: Code, a: Value, b: Value, longest: int) -> list[Value]:
    """The elements of two vectors in turn."""
    order = [lane + side * a.type.count for lane in range(a.type.count) for side in (0, 1)]
    return [code.shuffle(a, b, order[start : start + longest]) for start in range(0, len(order), longest)]
