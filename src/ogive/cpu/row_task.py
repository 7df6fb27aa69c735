"""The native task of a row formula: it finds a tile of rows, makes its segments dense, and sweeps them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Literal, NamedTuple

from ogive.cpu.code import Code, Value, Word
from ogive.cpu.jit import new_function
from ogive.cpu.kernel import Kernel
from ogive.cpu.storage import load, store
from ogive.cpu.strided import Block, copy_block, divided, locate, run_from
from ogive.cpu.sweep import BLOCK_BYTES, Accumulator, Segment, Words, starting_state
from ogive.cpu.sweep_across import Across
from ogive.cpu.sweep_along import Along
from ogive.cpu.vectors import Scope, Vectors, run
from ogive.graph import PER_ROW, Node
from ogive.stages import Stage, stages_of


class Variant(NamedTuple):
    across: bool
    # A block, or more across many short rows, which are never split.
    bundle_bytes: int
    # Where the costly value waits between passes, if it is not computed again.
    keep_in: Literal["scratch", "output"] | None
    # Threads share each row. A launch then does one pass, and leaves its partial results in memory.
    split: bool


class Header(NamedTuple):
    """The start of a layout. An entry for each operand follows, then two tables of dimensions."""

    length: int
    # The last segment of a row takes what is left, which may be a short row more.
    segment_length: int
    segments: int
    tiles: int
    # Rows are numbered through the second table, and a tile stays within a line of this many.
    rows: int
    rows_in_tile: int
    pieces: int
    kept_at: int
    inner_rank: int
    outer_rank: int


class Entry(NamedTuple):
    row_stride: int
    # Whether a whole tile is dense the way that the sweep goes. If not, it is copied to the scratch memory.
    is_dense: int
    buffer_at: int


class _Run(NamedTuple):
    """Rows of a tile that are evenly spaced in every operand."""

    first: Word
    rows: Word
    corners: list[Word]


def partial_bytes(kernel: Kernel) -> int:
    """Room for one segment's partial results."""
    return BLOCK_BYTES * sum(len(node.detail.start) for node in kernel.nodes if node.operation == "reduce")


def row_task(kernel: Kernel, variant: Variant) -> Code:
    """A task over tiles, or if split over pieces of tiles."""
    return _RowTask(kernel, variant, new_function(4)).write()


class _RowTask:
    def __init__(self, kernel: Kernel, variant: Variant, code: Code) -> None:
        self.kernel, self.variant, self.code = kernel, variant, code
        self.words, _, _, self.scratch = code.arguments
        self.operands = len(kernel.storages)
        self.vectors = Vectors(code, kernel.program.working)
        self.invariants = kernel.invariants(self.vectors, self.words + 8 * (1 + self.operands))
        sweep = Across if variant.across else Along
        self.sweep = sweep(kernel, self.vectors, self.invariants, variant.bundle_bytes)
        self.stages = stages_of(kernel.program, variant.keep_in is not None)

        layout = self.words[0]
        self.header = {name: layout[index] for index, name in enumerate(Header._fields)}
        entries = layout + 8 * len(Header._fields)
        self.row_strides, self.dense_flags, self.buffers_at = (
            [entries[len(Entry._fields) * i + field] for i in range(self.operands)] for field in range(3)
        )
        self.inner = entries + 8 * len(Entry._fields) * self.operands
        self.outer = self.inner + self.header["inner_rank"] * (8 * (self.operands + 1))
        self.split_words = self.words + 8 * (1 + self.operands + len(kernel.parameters))

    def write(self) -> Code:
        code, header = self.code, self.header
        tiles_in_line = (header["rows"] + header["rows_in_tile"] - 1) // header["rows_in_tile"]
        with code.loop(*code.arguments[1:3]) as item:
            piece, self.tile = divided(item, header["tiles"]) if self.variant.split else (None, item)
            line, place = divided(self.tile, tiles_in_line)
            first_row = place * header["rows_in_tile"]
            self.count = (header["rows"] - first_row).at_most(header["rows_in_tile"])
            self._find_runs(line * header["rows"] + first_row)
            if piece is None:
                self._write_tile()
            else:
                self.own_segments = [header["segments"] * (piece + end) // header["pieces"] for end in (0, 1)]
                # One piece of a tile is enough for the last pass, which only joins partial results.
                with code.when(code.either(piece.equals(0), self.split_words[0] < len(self.stages))):
                    self._write_tile()
        code.finish()
        return code

    def _find_runs(self, first_row: Word) -> None:
        code, done = self.code, self.code.variable(0)
        self._run_bytes = 8 * (2 + self.operands)
        self._runs = code.stack(self.sweep.width * self._run_bytes)
        self._runs_end = code.variable(self._runs)
        with code.while_(lambda: done < self.count):
            offsets = locate(self.outer, self.header["outer_rank"], first_row + done, self.operands)
            rows = run_from(self.outer, first_row + done).at_most(self.count - done)
            corners = (self.words[i + 1] + offset for i, offset in enumerate(offsets))
            for index, word in enumerate((done, rows, *corners)):
                self._runs_end[index] = word
            self._runs_end.set(self._runs_end + self._run_bytes)
            done.set(done + rows)

    def _run_at(self, line: Word) -> _Run:
        return _Run(line[0], line[1], [line[2 + i] for i in range(self.operands)])

    @contextmanager
    def _each_run(self) -> Iterator[_Run]:
        with self.code.loop(self._runs, self._runs_end, self._run_bytes) as line:
            yield self._run_at(line)

    def _write_tile(self) -> None:
        rows = self.invariants.inner()
        for index, node in enumerate(self.kernel.operands):
            if node.level == PER_ROW:
                storage = self.kernel.storages[index]
                buffer = self.code.stack(self.sweep.width * storage.size, zeroed=True)
                self._transfer_row_values(index, buffer, inward=True)
                rows.known[node] = load(self.vectors, storage, buffer, self.sweep.row_vectors)
        for number, stage in enumerate(self.stages):
            totals = (self._split_pass if self.variant.split else self._whole_pass)(number, stage, rows)
            for node in self.kernel.nodes:
                if node.operation == "part" and node.arguments[0] in stage.reductions:
                    rows.known[node] = totals[stage.reductions.index(node.arguments[0])].get()[node.detail]
        for index, output in enumerate(self.kernel.program.outputs, self.kernel.first_output):
            if output.level == PER_ROW:
                with self._only_in_pass(len(self.stages)):
                    storage, buffer = self.kernel.storages[index], self.code.stack(self.sweep.bundle_bytes)
                    store(self.vectors, storage, rows.inner().compute([output])[0], buffer)
                    self._transfer_row_values(index, buffer, inward=False)

    def _transfer_row_values(self, operand: int, buffer: Word, inward: bool) -> None:
        size = self.kernel.storages[operand].size
        with self._each_run() as own:
            dense = Block(buffer + own.first * size, 0, size)
            array = Block(own.corners[operand], 0, self.row_strides[operand])
            copy_block(size, *((dense, array) if inward else (array, dense)), (1, own.rows))

    def _only_in_pass(self, number: int) -> AbstractContextManager[object]:
        return self.code.when(self.split_words[0].equals(number)) if self.variant.split else nullcontext()

    def _if_needed(self, stage: Stage, rows: Scope) -> AbstractContextManager[object]:
        if stage.guard is None:
            return nullcontext()
        # Lanes past the tile's last row hold nothing that counts.
        masks = enumerate(rows.known[stage.guard])
        used = [self.vectors.builder.and_(mask, self.vectors.first_lanes(self.count, i)) for i, mask in masks]
        return self.code.when(self.vectors.any(used))

    def _new_totals(self, stage: Stage) -> list[Accumulator]:
        vectors, count = self.vectors, self.sweep.row_vectors
        return [Accumulator(vectors, starting_state(vectors, r, count)) for r in stage.reductions]

    def _merge(self, stage: Stage, totals: list[Accumulator], partials: list[Words]) -> None:
        for reduction, total, partial in zip(stage.reductions, totals, partials, strict=True):
            total.set(run(self.vectors, reduction.detail.merge, *total.get(), *partial))

    def _whole_pass(self, number: int, stage: Stage, rows: Scope) -> list[Accumulator]:
        totals = self._new_totals(stage)
        rows.compute(stage.row_values + ([] if stage.guard is None else [stage.guard]))
        with self._if_needed(stage, rows), self.code.loop(0, self.header["segments"]) as segment:
            self._merge(stage, totals, self._segment(number, stage, rows.inner(), segment))
        return totals

    def _split_pass(self, number: int, stage: Stage, rows: Scope) -> list[Accumulator]:
        code, plain, segments = self.code, self.sweep.plain, self.header["segments"]
        before = sum(len(r.detail.start) for earlier in self.stages[:number] for r in earlier.reductions)

        def slots(segment: Word) -> list[list[Word]]:
            start = self.split_words[1] + (self.tile * segments + segment) * partial_bytes(self.kernel)
            free = iter(range(before * BLOCK_BYTES, partial_bytes(self.kernel), BLOCK_BYTES))
            return [[start + next(free) for _ in r.detail.start] for r in stage.reductions]

        rows.compute(stage.row_values + ([] if stage.guard is None else [stage.guard]))
        with (
            self._only_in_pass(number),
            self._if_needed(stage, rows),
            code.loop(*self.own_segments) as segment,
        ):
            for words, addresses in zip(
                self._segment(number, stage, rows.inner(), segment), slots(segment), strict=True
            ):
                for bundle, address in zip(words, addresses, strict=True):
                    store(self.vectors, plain, bundle, address)
        totals = self._new_totals(stage)
        with (
            code.when(self.split_words[0] > number),
            self._if_needed(stage, rows),
            code.loop(0, segments) as segment,
        ):
            saved = [
                [load(self.vectors, plain, a, self.sweep.row_vectors) for a in s] for s in slots(segment)
            ]
            self._merge(stage, totals, saved)
        return totals

    def _segment(self, number: int, stage: Stage, rows: Scope, segment: Word) -> list[Words]:
        code, header, output = self.code, self.header, self.kernel.first_output
        start = segment * header["segment_length"]
        length = code.select(
            (segment + 1).equals(header["segments"]), header["length"] - start, header["segment_length"]
        )
        offsets = locate(self.inner, header["inner_rank"], start, self.operands)
        places: dict[Node | None, Segment] = {None: self._place(output, offsets[output], length)}
        places |= {
            node: self._place(node.detail, offsets[node.detail], length) for node in self.kernel.operands
        }
        for node in stage.reads:
            is_wanted = self._is_copied(node.detail)
            if not self.variant.split and any(
                node in s.reads and s.guard is None for s in self.stages[:number]
            ):
                # A row of one segment is still in its buffer.
                is_wanted = code.both(is_wanted, header["segments"] > 1)
            with code.when(is_wanted):
                self._transfer(node.detail, start, length, inward=True)
        for kept in (stage.stores, stage.loads):
            if kept is not None and self.variant.keep_in == "output":
                places[kept] = places[None]
            elif kept is not None:
                size = self.vectors.size
                pitch = (code.constant(self.sweep.width) if self.variant.across else header["length"]) * size
                places[kept] = Segment(self.scratch + header["kept_at"] + start * size, pitch)
        partials = self.sweep.run(stage, rows, places, length, self.count)
        if stage.writes:
            with code.when(self._is_copied(output)):
                self._transfer(output, start, length, inward=False)
        return partials

    def _is_copied(self, operand: int) -> Value:
        is_strided = self.dense_flags[operand].equals(0)
        return (
            self.code.either(is_strided, self.count < self.sweep.width) if self.variant.across else is_strided
        )

    def _buffer(self, operand: int, length: Word) -> Segment:
        pitch = self.kernel.pitches[operand]
        line = self.code.constant(self.sweep.width) if self.variant.across else length
        return Segment(self.scratch + self.buffers_at[operand], line * pitch)

    def _place(self, operand: int, offset: Word, length: Word) -> Segment:
        own = Segment(
            self._run_at(self._runs).corners[operand] + offset,
            self.inner[operand + 1] if self.variant.across else self.row_strides[operand],
        )
        is_copied, pairs = self._is_copied(operand), zip(self._buffer(operand, length), own, strict=True)
        return Segment(*(self.code.select(is_copied, *pair) for pair in pairs))

    def _transfer(self, operand: int, start: Word, length: Word, inward: bool) -> None:
        """Copy a segment to or from its buffer, in runs along the row's innermost dimension."""
        code, storage, done = self.code, self.kernel.storages[operand], self.code.variable(0)
        buffer = self._buffer(operand, length)
        if inward and self.variant.across:
            # Stale numbers in the spare lanes could send the whole tile down a rare branch.
            with code.when(self.count < self.sweep.width):
                code.clear(buffer.address, length * buffer.pitch)
        with code.while_(lambda: done < length):
            offset = locate(self.inner, self.header["inner_rank"], start + done, self.operands)[operand]
            elements = run_from(self.inner, start + done).at_most(length - done)
            with self._each_run() as own:
                # For rows and then for elements: the first one, how many, and the array's stride.
                axes = (
                    (own.first, own.rows, self.row_strides[operand]),
                    (done, elements, self.inner[operand + 1]),
                )
                (line, column), counts, strides = zip(*axes[:: -1 if self.variant.across else 1], strict=True)
                corner = buffer.address + line * buffer.pitch + column * storage.pitch
                dense = Block(corner, buffer.pitch, storage.pitch)
                array = Block(own.corners[operand] + offset, *strides)
                copy_block(storage.size, *((dense, array) if inward else (array, dense)), counts)
            done.set(done + elements)
