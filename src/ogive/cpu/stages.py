"""A row formula as passes over the row: one for each round of reductions, and one that writes the result."""

from __future__ import annotations

from typing import NamedTuple

from ogive.graph import PER_ELEMENT, PER_ROW, Node, Program, in_order


class Stage(NamedTuple):
    # Empty for the pass that writes the result.
    reductions: list[Node]
    # What it computes for each element, and the array inputs and row values that this takes.
    roots: list[Node]
    reads: list[Node]
    row_values: list[Node]
    # The costly value, if this pass is to store it, or can load it.
    stores: Node | None
    loads: Node | None


def stages_of(program: Program, keep_costly: bool) -> list[Stage]:
    nodes = in_order(program.outputs)
    depth: dict[Node, int] = {}
    for node in nodes:
        depth[node] = max((depth[a] for a in node.arguments), default=0) + (node.operation == "reduce")
    reductions = [node for node in nodes if node.operation == "reduce"]
    rounds = [
        [r for r in reductions if depth[r] == level] for level in sorted({depth[r] for r in reductions})
    ]
    (output,) = program.outputs
    if output.level == PER_ELEMENT:
        rounds.append([])

    stages: list[Stage] = []
    stored: Node | None = None
    for number, members in enumerate(rounds):
        roots = [term for reduction in members for term in reduction.arguments] or [output]
        needed = in_order(roots, stop=lambda node, known=stored: node.level < PER_ELEMENT or node is known)  # type: ignore[misc]
        costly = next((node for node in needed if node.operation == "costly"), None)
        stores = costly if keep_costly and stored is None and number < len(rounds) - 1 else None
        reads = [node for node in needed if node.operation == "input" and node.level == PER_ELEMENT]
        row_values = [node for node in needed if node.level == PER_ROW]
        stages.append(Stage(members, roots, reads, row_values, stores, costly if costly is stored else None))
        stored = stored if stores is None else stores
    return stages
