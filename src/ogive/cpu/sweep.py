"""One pass over one segment of a tile of rows: with vectors along each row, or across the rows.

Both add up a row in the same order, on any processor, so its bits depend on nothing but its elements.
A segment starts with a head of 1 to `block` elements, and whole blocks follow. The i-th element of the head
or of a block goes to accumulator i mod `ways`. The accumulators are then joined by halves.
A short row has one accumulator.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ogive.cpu.code import Cell, Word
from ogive.cpu.kernel import Kernel
from ogive.cpu.storage import Storage, load, store
from ogive.cpu.vectors import Bundle, Scope, Vectors, run
from ogive.graph import PER_ELEMENT, Node, terms_and_guard
from ogive.stages import Stage, stages_of

BLOCK_BYTES = 128
# In a row of no more blocks than this, joining accumulators would cost more than turning the rows sideways.
SHORT_BLOCKS = 2
# A reduction's state: a bundle for each of its words.
Words = list[Bundle]


class Segment(NamedTuple):
    """Elements of a tile's rows, dense along the rows or across them as the sweep goes."""

    address: Word
    # Bytes from one dense run to the next.
    pitch: Word


# The output is under None.
Places = Mapping[Node | None, Segment]
Addresses = Mapping[Node | None, Word]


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


class Sweep(ABC):
    # Vectors that hold one value for each row of a tile.
    row_vectors: int

    def __init__(self, kernel: Kernel, vectors: Vectors, invariants: Scope, bundle_bytes: int) -> None:
        self.kernel, self.vectors, self.code, self.invariants = kernel, vectors, vectors.code, invariants
        self.block = BLOCK_BYTES // vectors.size
        self.ways = self.block // 2
        # The elements that are worked on in step.
        self.bundle_bytes, self.width = bundle_bytes, bundle_bytes // vectors.size
        self.bundle_vectors = self.width // vectors.lanes
        stages = stages_of(kernel.program, True)
        self._heaviest = max(stages, key=lambda stage: (stage.guard is None, len(stage.work)))
        self.plain = Storage(vectors.working, vectors.size)

    @abstractmethod
    def run(self, stage: Stage, rows: Scope, places: Places, length: Word, count: Word) -> list[Words]:
        """Each reduction's partial result for every row."""

    def _arrays_to_prefetch(self, stage: Stage) -> list[Node | None]:
        """The light passes have no work to hide their wait for memory, so the heaviest fetches for them."""
        if stage.roots != self._heaviest.roots:
            return []
        inputs = [node for node in self.kernel.operands if node.level == PER_ELEMENT]
        return [*inputs, None] if self.kernel.program.outputs[0].level == PER_ELEMENT else [*inputs]

    def _usual_or_general(self, stage: Stage, outer: Scope, write_loop: Callable[[Scope], None]) -> None:
        """Write a loop twice, so that ordinary rows get one without the branches for rare rows."""
        conditions = [node.arguments[0] for node in stage.work if node.operation == "rarely"]
        conditions = [node for node in dict.fromkeys(conditions) if node.level < PER_ELEMENT]
        if not conditions or stage.guard is not None:
            write_loop(outer)
            return
        is_rare = self.vectors.any([mask for node in conditions for mask in outer.known[node]])
        with self.code.branch(is_rare) as (rare, usual):
            with rare:
                write_loop(outer)
            with usual:
                write_loop(outer.inner(conditions))

    def _storage(self, node: Node | None) -> Storage:
        if node is None:
            return self.kernel.storages[self.kernel.first_output]
        return self.kernel.storages[node.detail] if node.operation == "input" else self.plain

    def _compute(
        self, stage: Stage, outer: Scope, addresses: Addresses
    ) -> tuple[list[Bundle], dict[Node | None, Bundle]]:
        """One bundle's terms for the reductions, and what is to be stored."""
        scope = outer.inner()
        for node in [*stage.reads, *([] if stage.loads is None else [stage.loads])]:
            scope.known[node] = load(self.vectors, self._storage(node), addresses[node], self.bundle_vectors)
        roots = [bundle * (self.bundle_vectors // len(bundle)) for bundle in scope.compute(stage.roots)]
        if stage.writes:
            return roots[:-1], {None: roots[-1]}
        return roots, {} if stage.stores is None else {stage.stores: scope.known[stage.stores]}

    def _store(self, results: Mapping[Node | None, Bundle], addresses: Addresses) -> None:
        for node, bundle in results.items():
            store(self.vectors, self._storage(node), bundle, addresses[node])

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
