"""A sweep whose vectors lie along each row."""

from __future__ import annotations

from collections.abc import Sequence

from ogive.cpu.code import Value, Word
from ogive.cpu.kernel import Kernel
from ogive.cpu.storage import load, store
from ogive.cpu.sweep import Accumulator, Addresses, Places, Sweep, Words, starting_state
from ogive.cpu.vectors import Bundle, Scope, Vectors, run
from ogive.graph import Node
from ogive.stages import Stage


class Along(Sweep):
    """For rows of at least a block. What is known of each row is still computed for several rows at once."""

    def __init__(self, kernel: Kernel, vectors: Vectors, invariants: Scope, bundle_bytes: int) -> None:
        super().__init__(kernel, vectors, invariants, bundle_bytes)
        self.row_vectors = 1
        self._way_vectors = self.ways // vectors.lanes

    def run(self, stage: Stage, rows: Scope, places: Places, length: Word, count: Word) -> list[Words]:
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
            ahead = {
                node: places[node].pitch * count + starts[node] for node in self._arrays_to_prefetch(stage)
            }
            accumulators = self._one_row(stage, scope, starts, length, ahead)
            for accumulator, addresses in zip(accumulators, partials, strict=True):
                for bundle, address in zip(accumulator.get(), addresses, strict=True):
                    store(vectors, self.plain, bundle, address + row * way_bytes)
        return [self._join_ways(*pair) for pair in zip(stage.reductions, partials, strict=True)]

    def _one_row(
        self, stage: Stage, outer: Scope, starts: Addresses, length: Word, ahead: Addresses
    ) -> list[Accumulator]:
        vectors, half, head = self.vectors, self._way_vectors, self._head_length(length)
        accumulators = [Accumulator(vectors, starting_state(vectors, r, half)) for r in stage.reductions]

        def take(scope: Scope, at: Addresses, only_first: Word | None = None) -> dict[Node | None, Bundle]:
            terms, results = self._compute(stage, scope, at)
            for first in (0, half) if stage.reductions else ():
                part = range(first, first + half)
                active = None if only_first is None else [vectors.first_lanes(only_first, v) for v in part]
                self._step(stage, accumulators, [[term[v] for v in part] for term in terms], active)
            return results

        def write_loop(scope: Scope) -> None:
            with self.code.loop(head, length, self.block) as index:
                for node, address in self._moved(ahead, index).items():
                    self.code.prefetch(address, self.block * self._storage(node).pitch)
                at = self._moved(starts, index)
                self._store(take(scope, at), at)

        # The head's block overlaps the next, so it is stored last in case the work is in place.
        head_results = take(outer, starts, head)
        self._usual_or_general(stage, outer, write_loop)
        self._store(head_results, starts)
        return accumulators

    def _moved(self, addresses: Addresses, elements: Word) -> Addresses:
        return {node: address + elements * self._storage(node).pitch for node, address in addresses.items()}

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
        return self.code.shuffle(
            bundle[first], bundle[last], (i - first * self.vectors.lanes for i in indices)
        )
