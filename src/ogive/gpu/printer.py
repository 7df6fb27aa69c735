"""A graph's nodes as Triton statements, each of them one IEEE operation or one operation on bits."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence

from ogive.gpu.source import Writer
from ogive.graph import PER_ROW, Bits, Node, Program, evaluate, in_order

Shape = tuple[int, ...]
EXPRESSIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    # In float32, Triton's plain division and square root are approximate.
    "divide": "tl.div_rn({0}, {1})",
    "sqrt": "tl.sqrt_rn({0})",
    "fma": "tl.fma({0}, {1}, {2})",
    # Triton's unary minus can be 0 − x, which loses the sign of a zero. LLVM makes a negation of this.
    "negate": "{0} * -1.0",
    "absolute": "tl.abs({0})",
    "less": "{0} < {1}",
    "less_or_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "select": "tl.where({0}, {1}, {2})",
    "rarely": "tl.where({0}, {2}, {1})",
    "integer_add": "{0} + {1}",
    "integer_subtract": "{0} - {1}",
    "shift_left": "{0} << {1}",
    "shift_right": "{0} >> {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "to_bits": "{0}.to({bits}, bitcast=True)",
    "from_bits": "{0}.to({real}, bitcast=True)",
    "costly": "{0}",
}
_IN_FLOAT64 = {**EXPRESSIONS, "divide": "{0} / {1}", "sqrt": "tl.sqrt({0})"}
# About as many instructions as a branch takes.
_MOST_WORK_TO_SELECT = 3


def constant(writer: Writer, value: float, shape: Shape = ()) -> str:
    """By its bits: Triton would drop the sign of a zero, and can take a float64 for a float32."""
    number = int.from_bytes(struct.pack("<d", value), "little")
    if writer.kernel.program.working == "float32":
        # Not by a cast, which would lose a subnormal in a thread that flushes them.
        is_subnormal = abs(value) < 2.0**-126
        single = int.from_bytes(struct.pack("<f", value), "little")
        number = number >> 63 << 31 | round(abs(value) * 2.0**149) if is_subnormal else single
    return writer.let(
        f"tl.full({shape}, {number:#x}, {writer.bits}).to({writer.real}, bitcast=True)  # {value}"
    )


def widened(writer: Writer, array: int, loaded: str) -> str:
    """What was loaded from an array, as its node's value."""
    kind = writer.kernel.elements[array].kind
    value = f"({loaded} != 0)" if kind in ("mask", "bool") else loaded
    return writer.let(value if kind == "mask" else f"{value}.to({writer.real})", "input")


class _Scope:
    """The nodes whose values are known at a place in a function of single numbers."""

    def __init__(self, writer: Writer, known: Iterable[tuple[Node, str]]) -> None:
        self.writer, self.known = writer, dict(known)

    def compute(self, roots: Sequence[Node]) -> list[str]:
        return evaluate(roots, self.known, self._value_of)

    def _value_of(self, node: Node) -> str:
        return self._rarely(node) if node.operation == "rarely" else self._print(node)

    def _print(self, node: Node) -> str:
        writer, arguments = self.writer, [self.known[argument] for argument in node.arguments]
        if node.operation == "constant" and isinstance(node, Bits):
            width = 64 if writer.kernel.program.working == "float64" else 32
            return writer.let(f"tl.full((), {node.detail % 2**width:#x}, {writer.bits})")
        if node.operation == "constant":
            return constant(writer, node.detail)
        if node.operation == "lookup":
            return self._lookup(node.detail, *arguments)
        expressions = _IN_FLOAT64 if writer.kernel.program.working == "float64" else EXPRESSIONS
        if node.operation not in expressions:
            raise NotImplementedError(f"the primitive {node.operation!r} has no Triton form")
        return writer.let(expressions[node.operation].format(*arguments, real=writer.real, bits=writer.bits))

    def _lookup(self, table: Sequence[float], index: str) -> str:
        """A tree of selections: for a short table, no slower than a load, and it needs no memory."""
        entries, bit = [constant(self.writer, entry) for entry in table], 1
        while len(entries) > 1:
            is_odd = self.writer.let(f"({index} & {bit}) != 0")
            pairs = zip(entries[::2], entries[1::2], strict=True)
            entries = [self.writer.let(f"tl.where({is_odd}, {odd}, {even})") for even, odd in pairs]
            bit *= 2
        return entries[0]

    def _rarely(self, node: Node) -> str:
        condition, usual, rare = node.arguments
        needed = in_order([rare], stop=self.known.__contains__)
        work = sum(each.level == node.level and each not in self.known for each in needed)
        if condition.level == PER_ROW or work <= _MOST_WORK_TO_SELECT:
            self.compute([rare])
            return self._print(node)
        result, truth = self.writer.let(self.known[usual]), self.known[condition]
        with self.writer.block(f"if {truth}"):
            (value,) = _Scope(self.writer, self.known.items()).compute([rare])
            # The compiler drops this selection. With it, the function also serves for a whole tensor at once.
            self.writer.line(f"{result} = tl.where({truth}, {value}, {result})")
        return result


def parameters(writer: Writer) -> dict[Node, str]:
    """Each arrives as a float64 that the working format holds exactly."""
    nodes = enumerate(writer.kernel.parameters)
    return {node: writer.let(f"parameter{index}.to({writer.real})") for index, node in nodes}


def mapped(
    writer: Writer, inputs: Mapping[Node, str], outputs: Sequence[Node], usual: Sequence[Node] = ()
) -> list[str]:
    """The outputs for each element. `usual`: nodes of `rarely`, arguments first, taken as never rare."""

    def body(arguments: list[str]) -> list[str]:
        scope = _Scope(writer, zip(inputs, arguments, strict=True))
        for node in usual:
            (scope.known[node],) = scope.compute([node.arguments[1]])
        return scope.compute(outputs)

    return writer.map((tuple(inputs), tuple(outputs), tuple(usual)), body, list(inputs.values()))


def run(writer: Writer, program: Program, inputs: Sequence[str]) -> list[str]:
    """Print a fold's step or merge, on single numbers."""
    return _Scope(writer, zip(program.inputs, inputs, strict=True)).compute(program.outputs)
