"""A sweep whose vectors lie across the rows."""

from __future__ import annotations

from collections.abc import Sequence

from ogive.cpu.code import Word
from ogive.cpu.kernel import Kernel
from ogive.cpu.storage import load, store
from ogive.cpu.sweep import SHORT_BLOCKS, Accumulator, Places, Sweep, Words, starting_state
from ogive.cpu.vectors import Scope, Vectors, run
from ogive.stages import Stage


class Across(Sweep):
    """For short rows, and for an inner axis. A bundle is one element from each row of the tile."""

    def __init__(self, kernel: Kernel, vectors: Vectors, invariants: Scope, bundle_bytes: int) -> None:
        super().__init__(kernel, vectors, invariants, bundle_bytes)
        self.row_vectors = self.bundle_vectors

    def run(self, stage: Stage, rows: Scope, places: Places, length: Word, count: Word) -> list[Words]:
        code, vectors, line = self.code, self.vectors, self.bundle_bytes
        rows.compute(stage.row_values)

        def take(scope: Scope, position: Word, states: Sequence[Accumulator] = ()) -> None:
            addresses = {node: place.address + position * place.pitch for node, place in places.items()}
            for node in self._arrays_to_prefetch(stage):
                # The next tile's part of this line, whose first cache line may be this tile's last.
                size = self.width * self._storage(node).pitch
                code.prefetch(addresses[node] + size + 64, size)
            terms, results = self._compute(stage, scope, addresses)
            self._store(results, addresses)
            self._step(stage, states, terms)

        def write_output(scope: Scope) -> None:
            with code.loop(0, length) as position:
                take(scope, position)

        if not stage.reductions:
            self._usual_or_general(stage, rows, write_output)
            return []

        is_short = length <= SHORT_BLOCKS * self.block
        ways, head = (
            code.select(is_short, 1, self.ways),
            code.select(is_short, length, self._head_length(length)),
        )
        partials = [[code.stack(self.ways * line) for _ in r.detail.start] for r in stage.reductions]

        def partial(addresses: Sequence[Word], way: Word | int) -> Words:
            return [
                load(vectors, self.plain, address + way * line, self.bundle_vectors) for address in addresses
            ]

        def set_partial(addresses: Sequence[Word], way: Word, words: Words) -> None:
            for address, bundle in zip(addresses, words, strict=True):
                store(vectors, self.plain, bundle, address + way * line)

        def write_ways(scope: Scope) -> None:
            with code.loop(0, ways) as way:
                starts = (starting_state(vectors, r, self.bundle_vectors) for r in stage.reductions)
                states = [Accumulator(vectors, start) for start in starts]
                position = code.variable(code.select(way < head, way, head + way))
                with code.while_(lambda: position < length):
                    take(scope, position, states)
                    leaves_head = code.both(position < head, position + ways >= head)
                    position.set(code.select(leaves_head, head + way, position + ways))
                for state, addresses in zip(states, partials, strict=True):
                    set_partial(addresses, way, state.get())

        self._usual_or_general(stage, rows, write_ways)
        half = code.variable(ways // 2)
        with code.while_(lambda: half > 0):
            with code.loop(0, half) as way:
                for reduction, addresses in zip(stage.reductions, partials, strict=True):
                    sides = [*partial(addresses, way), *partial(addresses, way + half)]
                    set_partial(addresses, way, run(vectors, reduction.detail.merge, *sides))
            half.set(half // 2)
        return [partial(addresses, 0) for addresses in partials]
