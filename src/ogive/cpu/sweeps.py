"""One pass over one segment of a tile of rows: with vectors along each row, or across the rows.

Both add up a row in the same order, on any processor, so its bits depend on nothing but its elements.
A segment starts with a head of 1 to `block` elements, and whole blocks follow. The i-th element of the head
or of a block goes to accumulator i mod `ways`. The accumulators are then joined by halves.
A row shorter than a block has one accumulator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ogive.cpu.code import Cell, Value, Word
from ogive.cpu.kernel import Kernel
from ogive.cpu.stages import Stage
from ogive.cpu.storage import Storage, load, store
from ogive.cpu.vectors import Bundle, Scope, Vectors, run
from ogive.graph import Node, terms_and_guard

BLOCK_BYTES = 128
# A reduction's state: a bundle for each of its words.
Words = list[Bundle]


class Segment(NamedTuple):
    """Dense elements of a tile's rows."""

    address: Word
    # Bytes from one row to the next, in a sweep along rows.
    pitch: Word


class Accumulator:
    """A reduction's state in variables."""

    def __init__(self, vectors: Vectors, words: Words) -> None:
        self._cells = [[Cell(vectors.code, vector) for vector in bundle] for bundle in words]

    def get(self) -> Words:
        return [[cell.get() for cell in bundle] for bundle in self._cells]

    def set(self, words: Words) -> None:
        for cells, bundle in zip(self._cells, words, strict=True):
            for cell, vector in zip(cells, bundle, strict=True):
                cell.set(vector)


def starting_state(vectors: Vectors, reduction: Node, count: int) -> Words:
    return [[vectors.constant(vectors.real, number)] * count for number in reduction.detail.start]


class Sweep:
    # Vectors that hold one value for each row of a tile.
    row_vectors: int

    def __init__(self, kernel: Kernel, vectors: Vectors, invariants: Scope) -> None:
        self.kernel, self.vectors, self.code, self.invariants = kernel, vectors, vectors.code, invariants
        self.block = BLOCK_BYTES // vectors.size
        self.ways = self.block // 2
        self.block_vectors = self.block // vectors.lanes
        self.plain = Storage(vectors.working, vectors.size)

    def run(
        self, stage: Stage, rows: Scope, places: Mapping[Node | None, Segment], length: Word, count: Word
    ) -> list[Words]:
        """Each reduction's partial result for every row. `places` has the output under None."""
        raise NotImplementedError

    def _storage(self, node: Node | None) -> Storage:
        if node is None:
            return self.kernel.storages[-1]
        return self.kernel.storages[node.detail] if node.operation == "input" else self.plain

    def _compute(
        self, stage: Stage, outer: Scope, starts: Mapping[Node | None, Word], index: Word | int
    ) -> tuple[list[Bundle], dict[Node | None, Bundle]]:
        """One block's terms for the reductions, and what is to be stored."""
        scope = outer.inner()
        for node in [*stage.reads, *([] if stage.loads is None else [stage.loads])]:
            storage = self._storage(node)
            scope.known[node] = load(
                self.vectors, storage, starts[node] + index * storage.size, self.block_vectors
            )
        roots = [bundle * (self.block_vectors // len(bundle)) for bundle in scope.compute(stage.roots)]
        if not stage.reductions:
            return [], {None: roots[0]}
        return roots, {} if stage.stores is None else {stage.stores: scope.known[stage.stores]}

    def _store(
        self, results: Mapping[Node | None, Bundle], starts: Mapping[Node | None, Word], index: Word | int
    ) -> None:
        for node, bundle in results.items():
            store(self.vectors, self._storage(node), bundle, starts[node] + index * self._storage(node).size)

    def _step(
        self, stage: Stage, accumulators: Sequence[Accumulator], terms: Words, active: Bundle | None = None
    ) -> None:
        remaining = iter(terms)
        for reduction, accumulator in zip(stage.reductions, accumulators, strict=True):
            before = accumulator.get()
            after = run(
                self.vectors,
                reduction.detail.step,
                *before,
                *(next(remaining) for _ in terms_and_guard(reduction)[0]),
            )
            if active is not None:
                select = self.vectors.builder.select
                after = [list(map(select, active, new, old)) for new, old in zip(after, before, strict=True)]
            accumulator.set(after)

    def _head_length(self, length: Word) -> Word:
        return ((length - 1) & (self.block - 1)) + 1


class Along(Sweep):
    """For rows of at least a block. What is known of each row is still computed for several rows at once."""

    def __init__(self, kernel: Kernel, vectors: Vectors, invariants: Scope) -> None:
        super().__init__(kernel, vectors, invariants)
        self.row_vectors = 1
        self._way_vectors = self.ways // vectors.lanes

    def run(
        self, stage: Stage, rows: Scope, places: Mapping[Node | None, Segment], length: Word, count: Word
    ) -> list[Words]:
        code, vectors = self.code, self.vectors
        spilled = {node: code.stack(64) for node in stage.row_values}
        for node, (vector,) in zip(stage.row_values, rows.compute(stage.row_values), strict=True):
            code.store(vectors.as_storable(node, vector), spilled[node])
        way_bytes = self.ways * vectors.size
        partials = [
            [code.stack(vectors.lanes * way_bytes, zeroed=True) for _ in r.detail.start]
            for r in stage.reductions
        ]
        with code.loop(0, count) as row:
            scope = self.invariants.inner()
            for node, address in spilled.items():
                number = code.load(vectors.scalar, address + row * vectors.size)
                scope.known[node] = [vectors.from_storable(node, vectors.splat(number))]
            starts = {node: place.address + row * place.pitch for node, place in places.items()}
            ahead = [places[node].pitch * count + starts[node] for node in stage.reads if stage.row_values]
            accumulators = self._one_row(stage, scope, starts, length, ahead)
            for accumulator, addresses in zip(accumulators, partials, strict=True):
                for bundle, address in zip(accumulator.get(), addresses, strict=True):
                    store(vectors, self.plain, bundle, address + row * way_bytes)
        return [self._join_ways(*pair) for pair in zip(stage.reductions, partials, strict=True)]

    def _one_row(
        self,
        stage: Stage,
        scope: Scope,
        starts: Mapping[Node | None, Word],
        length: Word,
        ahead: Sequence[Word],
    ) -> list[Accumulator]:
        vectors, half = self.vectors, self._way_vectors
        accumulators = [Accumulator(vectors, starting_state(vectors, r, half)) for r in stage.reductions]

        def take(index: Word | int, only_first: Word | None = None) -> dict[Node | None, Bundle]:
            terms, results = self._compute(stage, scope, starts, index)
            for first in (0, half) if stage.reductions else ():
                part = range(first, first + half)
                active = None if only_first is None else [vectors.first_lanes(only_first, v) for v in part]
                self._step(stage, accumulators, [[term[v] for v in part] for term in terms], active)
            return results

        head = self._head_length(length)
        # The head's block overlaps the next, so it is stored last in case the work is in place.
        head_results = take(0, head)
        with self.code.loop(head, length, self.block) as index:
            for address, node in zip(ahead, stage.reads, strict=False):
                # The next tile's first pass has no work to hide its wait for memory, and this one has.
                size = self._storage(node).size
                self.code.prefetch(address + index * size, self.block * size)
            self._store(take(index), starts, index)
        self._store(head_results, starts, 0)
        return accumulators

    def _join_ways(self, reduction: Node, addresses: Sequence[Word]) -> Words:
        vectors, lanes, ways = self.vectors, self.vectors.lanes, self.ways
        words = [load(vectors, self.plain, address, ways) for address in addresses]

        def halves(bundle: Bundle, second: bool) -> Bundle:
            picks = [i for i in range(len(bundle) * lanes) if (i % ways >= ways // 2) == second]
            groups = [picks[start : start + lanes] for start in range(0, len(picks), lanes)]
            return [self._pick(bundle, group) for group in groups]

        while ways > 1:
            sides = (halves(bundle, second) for second in (False, True) for bundle in words)
            words = run(vectors, reduction.detail.merge, *sides)
            ways //= 2
        return words

    def _pick(self, bundle: Bundle, indices: Sequence[int]) -> Value:
        first, last = (index // self.vectors.lanes for index in (indices[0], indices[-1]))
        return self.vectors.shuffle(
            bundle[first], bundle[last], (i - first * self.vectors.lanes for i in indices)
        )


class Across(Sweep):
    """For short rows, and for an inner axis. A block is one element from each row of the tile."""

    def __init__(self, kernel: Kernel, vectors: Vectors, invariants: Scope) -> None:
        super().__init__(kernel, vectors, invariants)
        self.row_vectors = self.block_vectors

    def run(
        self, stage: Stage, rows: Scope, places: Mapping[Node | None, Segment], length: Word, count: Word
    ) -> list[Words]:
        code, vectors = self.code, self.vectors
        rows.compute(stage.row_values)
        starts = {node: place.address for node, place in places.items()}
        if not stage.reductions:
            with code.loop(0, length) as index:
                self._store(
                    self._compute(stage, rows, starts, index * self.block)[1], starts, index * self.block
                )
            return []

        is_short = length < self.block
        ways, head = (
            code.select(is_short, 1, self.ways),
            code.select(is_short, length, self._head_length(length)),
        )
        partials = [[code.stack(self.ways * BLOCK_BYTES) for _ in r.detail.start] for r in stage.reductions]

        def partial(addresses: Sequence[Word], way: Word | int) -> Words:
            return [
                load(vectors, self.plain, address + way * BLOCK_BYTES, self.block_vectors)
                for address in addresses
            ]

        def set_partial(addresses: Sequence[Word], way: Word, words: Words) -> None:
            for address, bundle in zip(addresses, words, strict=True):
                store(vectors, self.plain, bundle, address + way * BLOCK_BYTES)

        with code.loop(0, ways) as way:
            states = [
                Accumulator(vectors, starting_state(vectors, r, self.block_vectors)) for r in stage.reductions
            ]
            position = code.variable(code.select(way < head, way, head + way))
            with code.while_(lambda: position < length):
                terms, results = self._compute(stage, rows, starts, position * self.block)
                self._store(results, starts, position * self.block)
                self._step(stage, states, terms)
                leaves_head = code.both(position < head, position + ways >= head)
                position.set(code.select(leaves_head, head + way, position + ways))
            for state, addresses in zip(states, partials, strict=True):
                set_partial(addresses, way, state.get())
        half = code.variable(ways // 2)
        with code.while_(lambda: half > 0):
            with code.loop(0, half) as way:
                for reduction, addresses in zip(stage.reductions, partials, strict=True):
                    sides = [*partial(addresses, way), *partial(addresses, way + half)]
                    set_partial(addresses, way, run(vectors, reduction.detail.merge, *sides))
            half.set(half // 2)
        return [partial(addresses, 0) for addresses in partials]
