"""A graph's nodes as vector instructions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from llvmlite import ir

from ogive.cpu.code import INT, WORD, Cell, Code, Type, Value, Word
from ogive.dtypes import FORMATS
from ogive.graph import Bits, Mask, Node, Program, evaluate, in_order

# Several native vectors, worked on in step to hide each other's latency. One vector stands for any number.
Bundle = list[Value]
_INSTRUCTIONS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "integer_add": "add",
    "integer_subtract": "sub",
    "and": "and_",
    "or": "or_",
    "xor": "xor",
    "shift_left": "shl",
    "shift_right": "lshr",
    "negate": "fneg",
    "not": "not_",
    "select": "select",
}
_COMPARISONS = {"less": "<", "less_or_equal": "<=", "equal": "=="}


class _Splat(ir.Constant):  # type: ignore[misc]
    """A vector constant written once, not lane by lane."""

    def __init__(self, type: Type, element: Value) -> None:
        self.type, self.constant = type, element

    def _get_reference(self) -> str:
        return f"splat ({self.constant})"


class Vectors:
    """The vector types and operations of one working format."""

    def __init__(self, code: Code, working: str) -> None:
        self.code, self.builder = code, code.builder
        self.working = working
        self.size = FORMATS[working].width // 8
        self.lanes = code.target.vector_bytes // self.size
        self.scalar = ir.FloatType() if self.size == 4 else ir.DoubleType()
        self.real = self.of(self.scalar)
        self.bits = self.of(ir.IntType(8 * self.size))

    def of(self, element: Type) -> Type:
        return ir.VectorType(element, self.lanes)

    def constant(self, type: Type, number: float) -> Value:
        return _Splat(type, type.element(number))

    def splat(self, scalar: Value) -> Value:
        single = self.builder.insert_element(ir.Constant(self.of(scalar.type), ir.Undefined), scalar, INT(0))
        return self.code.shuffle(single, single, [0] * self.lanes)

    def parameter(self, address: Word) -> Value:
        """A parameter arrives as a float64 that the working format holds exactly."""
        number = self.code.load(ir.DoubleType(), address)
        return self.splat(number if self.size == 8 else self.builder.fptrunc(number, self.scalar))

    def first_lanes(self, count: Word, vector: int) -> Value:
        """For one vector of a bundle, the mask of the bundle's first `count` lanes."""
        positions = ir.Constant(self.bits, list(range(vector * self.lanes, (vector + 1) * self.lanes)))
        limit = count.value if self.size == 8 else self.builder.trunc(count.value, INT)
        return self.builder.icmp_signed("<", positions, self.splat(limit))

    def any(self, masks: Bundle) -> Value:
        lanes = self.builder.bitcast(functools.reduce(self.builder.or_, masks), ir.IntType(self.lanes))
        return self.builder.icmp_unsigned("!=", lanes, lanes.type(0))

    def math(self, name: str, *arguments: Value) -> Value:
        return self.code.intrinsic(f"llvm.{name}.v{self.lanes}f{8 * self.size}", self.real, arguments)

    def fma(self, a: Value, b: Value, c: Value) -> Value:
        if self.code.target.has_fma or self.size == 8:
            return self.math("fma", a, b, c)
        # In float64 the product is exact. Rounding the sum to odd then makes the second rounding harmless.
        builder, doubles, words = self.builder, self.of(ir.DoubleType()), self.of(WORD)
        product, addend = (
            builder.fmul(*(builder.fpext(v, doubles) for v in (a, b))),
            builder.fpext(c, doubles),
        )
        total = builder.fadd(product, addend)
        part = builder.fsub(total, product)
        error = builder.fadd(builder.fsub(product, builder.fsub(total, part)), builder.fsub(addend, part))
        bits = builder.bitcast(total, words)
        inexact = builder.zext(builder.fcmp_ordered("!=", error, self.constant(doubles, 0)), words)
        overshot = builder.lshr(builder.xor(bits, builder.bitcast(error, words)), self.constant(words, 63))
        odd = builder.or_(builder.sub(bits, builder.and_(overshot, inexact)), inexact)
        return builder.fptrunc(builder.bitcast(odd, doubles), self.real)

    def lookup(self, table: Sequence[float], index: Value) -> Value:
        builder, target = self.builder, self.code.target
        if target.is_x86 and target.vector_bytes >= 32 and len(table) <= self.lanes and self.size == 4:
            name = "llvm.x86.avx2.permps" if self.lanes == 8 else "llvm.x86.avx512.permvar.sf.512"
            entries = ir.Constant(self.real, list(table) * (self.lanes // len(table)))
            return self.code.intrinsic(name, self.real, [entries, index])
        if target.is_x86 and target.vector_bytes == 64 and len(table) == 2 * self.lanes and self.size == 8:
            low, high = (ir.Constant(self.real, list(table[i : i + self.lanes])) for i in (0, self.lanes))
            return self.code.intrinsic("llvm.x86.avx512.vpermi2var.pd.512", self.real, [low, index, high])
        index = builder.and_(index, self.constant(self.bits, len(table) - 1))
        positions = [builder.extract_element(index, INT(lane)) for lane in range(self.lanes)]
        if target.is_arm and self.size == 4:
            # LLVM makes one permutation of these.
            entries = ir.Constant(ir.VectorType(self.scalar, len(table)), list(table))
            picks = [builder.extract_element(entries, position) for position in positions]
        else:
            stored = self.code.read_only(ir.Constant(ir.ArrayType(self.scalar, len(table)), list(table)))
            picks = [builder.load(builder.gep(stored, [INT(0), position])) for position in positions]
        result = ir.Constant(self.real, ir.Undefined)
        for lane, pick in enumerate(picks):
            result = builder.insert_element(result, pick, INT(lane))
        return result

    def emit(self, node: Node, *arguments: Value) -> Value:
        operation, builder = node.operation, self.builder
        if operation in _INSTRUCTIONS:
            return getattr(builder, _INSTRUCTIONS[operation])(*arguments)
        if operation in _COMPARISONS:
            return builder.fcmp_ordered(_COMPARISONS[operation], *arguments)
        emitters: dict[str, Callable[..., Value]] = {
            "constant": lambda: self.constant(
                self.bits if isinstance(node, Bits) else self.real, node.detail
            ),
            "fma": self.fma,
            "sqrt": lambda x: self.math("sqrt", x),
            "absolute": lambda x: self.math("fabs", x),
            "to_bits": lambda x: builder.bitcast(x, self.bits),
            "from_bits": lambda x: builder.bitcast(x, self.real),
            "lookup": lambda index: self.lookup(node.detail, index),
            "costly": lambda x: x,
        }
        return emitters[operation](*arguments)

    def as_storable(self, node: Node, vector: Value) -> Value:
        """Any kind of value as a Real's bits, which `from_storable` takes back."""
        return self.builder.bitcast(
            self.builder.sext(vector, self.bits) if isinstance(node, Mask) else vector, self.real
        )

    def from_storable(self, node: Node, vector: Value) -> Value:
        if isinstance(node, Mask):
            return self.builder.icmp_signed(
                "<", self.builder.bitcast(vector, self.bits), self.constant(self.bits, 0)
            )
        return self.builder.bitcast(vector, self.bits) if isinstance(node, Bits) else vector


class Scope:
    """The nodes whose values are known at a place in the code."""

    def __init__(self, vectors: Vectors, known: Mapping[Node, Bundle] | None = None) -> None:
        self.vectors = vectors
        self.known = dict(known or {})
        # Conditions of `rarely` that are known to be false here.
        self.ruled_out: frozenset[Node] = frozenset()

    def inner(self, ruled_out: Iterable[Node] = ()) -> Scope:
        scope = Scope(self.vectors, self.known)
        scope.ruled_out = self.ruled_out.union(ruled_out)
        return scope

    def compute(self, roots: Sequence[Node]) -> list[Bundle]:
        return evaluate(roots, self.known, self._emit)

    def _emit(self, node: Node) -> Bundle:
        if node.operation == "rarely":
            return self._rarely(node)
        bundles = [self.known[argument] for argument in node.arguments]
        count = max(map(len, bundles), default=1)
        return [
            self.vectors.emit(node, *(bundle[i % len(bundle)] for bundle in bundles)) for i in range(count)
        ]

    def _rarely(self, node: Node) -> Bundle:
        vectors, (condition, usual, rare) = self.vectors, node.arguments
        if condition in self.ruled_out:
            return self.known[usual]
        sources = in_order([rare], stop=self.known.__contains__)
        count = max(len(self.known[n]) for n in (condition, usual, *sources) if n in self.known)
        conditions, usuals = (self.known[n] * (count // len(self.known[n])) for n in (condition, usual))
        results = [Cell(vectors.code, vector) for vector in usuals]
        with vectors.builder.if_then(vectors.any(self.known[condition]), likely=False):
            (rares,) = self.inner().compute([rare])
            for i, result in enumerate(results):
                result.set(vectors.builder.select(conditions[i], rares[i % len(rares)], usuals[i]))
        return [result.get() for result in results]


def run(vectors: Vectors, program: Program, *inputs: Bundle) -> list[Bundle]:
    return Scope(vectors, dict(zip(program.inputs, inputs, strict=True))).compute(program.outputs)
