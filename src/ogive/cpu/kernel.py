"""A traced formula together with how its arrays are stored."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ogive.cpu.code import Word
from ogive.cpu.jit import once
from ogive.cpu.storage import Storage
from ogive.cpu.vectors import Scope, Vectors
from ogive.dtypes import FORMATS
from ogive.graph import PER_CALL, PER_ELEMENT, Program, in_order

# A grain is the work of about two microseconds: this many instructions on 32-byte vectors.
_INSTRUCTIONS_PER_GRAIN = 16_000


class Kernel:
    def __init__(self, program: Program, storages: tuple[Storage, ...]) -> None:
        """`storages` are for the array inputs, then for the outputs."""
        self.program, self.storages = program, storages
        self.operands = [node for node in program.inputs if node.level != PER_CALL]
        self.parameters = [node for node in program.inputs if node.level == PER_CALL]
        self.pitches = tuple(storage.pitch for storage in storages)
        self.first_output = len(self.operands)
        self.nodes = in_order(program.outputs)
        usual = in_order(program.outputs, rare=False)
        self.instructions = sum(node.level == PER_ELEMENT for node in usual) + 3 * len(storages)
        lanes = 256 // FORMATS[program.working].width
        # Elements in a grain. A multiple of 256 keeps threads off each other's cache lines.
        self.grain = max(_INSTRUCTIONS_PER_GRAIN * lanes // self.instructions // 256, 1) * 256

    def invariants(self, vectors: Vectors, parameters: Word) -> Scope:
        """Load the parameters, and compute all that depends on nothing else."""
        scope = Scope(
            vectors, {node: [vectors.parameter(parameters + 8 * i)] for i, node in enumerate(self.parameters)}
        )
        scope.compute([node for node in self.nodes if node.level == PER_CALL])
        return scope

    def spaced(self, strides: Sequence[int], spacings: Collection[int]) -> Kernel:
        """The kernel that reads in place each input whose stride is one of these numbers of elements."""
        storages = list(self.storages)
        for node, stride in zip(self.operands, strides, strict=False):
            spacing = stride / storages[node.detail].size
            if node.level == PER_ELEMENT and spacing in spacings:
                storages[node.detail] = storages[node.detail]._replace(spacing=int(spacing))
        return self if tuple(storages) == self.storages else _stored_otherwise(self, tuple(storages))


@once
def _stored_otherwise(kernel: Kernel, storages: tuple[Storage, ...]) -> Kernel:
    return Kernel(kernel.program, storages)
