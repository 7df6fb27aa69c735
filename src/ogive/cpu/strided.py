"""Reaching elements at any strides: finding them, and copying blocks of them to and from dense buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from ogive.cpu.code import INT, Word
from ogive.cpu.jit import compile_function, new_function, once


def locate(table: Word, rank: Word, index: Word, operands: int) -> list[Word]:
    """Each operand's byte offset of an element, given by its flat index.

    The table has a line for each dimension, innermost first: its size, then each operand's stride.
    """
    code = table.code
    offsets, rest = [code.variable(0) for _ in range(operands)], code.variable(index)
    with code.loop(0, rank) as dimension:
        line = table + dimension * (8 * (operands + 1))
        position = rest % line[0]
        rest.set(rest // line[0])
        for operand, offset in enumerate(offsets):
            offset.set(offset + position * line[operand + 1])
    return [offset + 0 for offset in offsets]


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
    element, lanes = ir.IntType(8 * size), 32 // size

    def picked(address: Word, step: int) -> object:
        whole = code.load(ir.VectorType(element, max(lanes * step, 1)), address)
        order = ir.Constant(ir.VectorType(INT, lanes), [lane * step for lane in range(lanes)])
        return code.builder.shuffle_vector(whole, whole, order)

    with code.loop(0, outer) as line:
        line_to, line_source, done = to + line * to_outer, source + line * source_outer, code.variable(0)
        # A repeated element, adjacent ones, or every other one move a vector at a time.
        for step in (0, 1, 2):
            # With a gap after each element, the last vector's load would reach past the last of them.
            last_start = inner - lanes - (step == 2)
            applies = code.both(to_step.equals(size), source_step.equals(step * size))
            with code.when(applies), code.while_(lambda last=last_start, done=done: done <= last):  # type: ignore[misc]
                code.store(picked(line_source + done * (step * size), step), line_to + done * size)
                done.set(done + lanes)
        for unroll in (4, 1):
            with code.loop(done, inner - (unroll - 1), unroll) as index:
                values = [code.load(element, line_source + (index + i) * source_step) for i in range(unroll)]
                for i, value in enumerate(values):
                    code.store(value, line_to + (index + i) * to_step)
                done.set(index + unroll)
    code.finish()
    return compile_function(code)
