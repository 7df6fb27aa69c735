"""The primitives that formulas are written in, and the tracer that records them.

Every primitive is one correctly rounded IEEE operation or one operation on bits, so a graph
has the same result on every processor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from ogive.dtypes import FORMATS, Format, round_to_working, working_dtype

# How often a node's value changes.
PER_CALL, PER_ROW, PER_ELEMENT = range(3)
_Value = TypeVar("_Value")


class Node:
    __slots__ = ("arguments", "detail", "level", "operation")

    def __init__(self, operation: str, arguments: tuple[Node, ...], detail: Any, level: int) -> None:
        self.operation = operation
        self.arguments = arguments
        self.detail = detail
        self.level = level

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a traced value; use where()")


class Mask(Node):
    """A truth value."""

    __slots__ = ()

    def __and__(self, other: Mask) -> Mask:
        return _node(Mask, "and", self, other)

    def __or__(self, other: Mask) -> Mask:
        return _node(Mask, "or", self, other)

    def __invert__(self) -> Mask:
        return _node(Mask, "not", self)


class Bits(Node):
    """An unsigned integer as wide as a Real."""

    __slots__ = ()

    def _with(self, operation: str, other: Bits | int) -> Bits:
        if isinstance(other, int):
            other = _node(Bits, "constant", detail=other)
        return _node(Bits, operation, self, other)

    def __add__(self, other: Bits | int) -> Bits:
        return self._with("integer_add", other)

    def __sub__(self, other: Bits | int) -> Bits:
        return self._with("integer_subtract", other)

    def __and__(self, other: Bits | int) -> Bits:
        return self._with("and", other)

    def __or__(self, other: Bits | int) -> Bits:
        return self._with("or", other)

    def __xor__(self, other: Bits | int) -> Bits:
        return self._with("xor", other)

    def __lshift__(self, other: int) -> Bits:
        return self._with("shift_left", other)

    def __rshift__(self, other: int) -> Bits:
        return self._with("shift_right", other)

    def as_real(self) -> Real:
        return _node(Real, "from_bits", self)


class Real(Node):
    """A floating-point number of the working format."""

    __slots__ = ()

    def __add__(self, other: Number) -> Real:
        return _node(Real, "add", self, real(other))

    def __sub__(self, other: Number) -> Real:
        return _node(Real, "subtract", self, real(other))

    def __rsub__(self, other: float) -> Real:
        return real(other) - self

    def __mul__(self, other: Number) -> Real:
        return self if other == 1 else _node(Real, "multiply", self, real(other))

    def __truediv__(self, other: Number) -> Real:
        return self if other == 1 else _node(Real, "divide", self, real(other))

    def __rtruediv__(self, other: float) -> Real:
        return real(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Real:
        if self.operation == "constant":
            return real(-self.detail)
        return _node(Real, "negate", self)

    def __abs__(self) -> Real:
        return _node(Real, "absolute", self)

    def __lt__(self, other: Number) -> Mask:
        return _node(Mask, "less", self, real(other))

    def __le__(self, other: Number) -> Mask:
        return _node(Mask, "less_or_equal", self, real(other))

    def __gt__(self, other: Number) -> Mask:
        return real(other) < self

    def __ge__(self, other: Number) -> Mask:
        return real(other) <= self

    def as_bits(self) -> Bits:
        return _node(Bits, "to_bits", self)


Number = Real | float


def real(value: Number) -> Real:
    if isinstance(value, Real):
        return value
    return _node(Real, "constant", detail=round_to_working(float(value), wanted()))


def fma(a: Number, b: Number, c: Number) -> Real:
    """a·b + c, rounded once."""
    return _node(Real, "fma", real(a), real(b), real(c))


def sqrt(x: Number) -> Real:
    return _node(Real, "sqrt", real(x))


def equal(a: Number, b: Number) -> Mask:
    return _node(Mask, "equal", real(a), real(b))


def where(condition: Mask, if_true: Number, if_false: Number) -> Real:
    return _node(Real, "select", condition, real(if_true), real(if_false))


def rarely(condition: Mask, if_true: Number, usually: Number) -> Real:
    """`where`, for a condition so seldom true that `if_true` is best computed only when it is."""
    return _node(Real, "rarely", condition, real(usually), real(if_true))


def lookup(table: Sequence[float], index: Bits) -> Real:
    """table[index mod len(table)], for a short table whose length is a power of two."""
    return _node(Real, "lookup", index, detail=tuple(table))


def costly(value: Real) -> Real:
    """Mark the one value of a row formula that is worth storing between passes over the row."""
    return _node(Real, "costly", value)


State = tuple[Real, ...]


class Reduction(NamedTuple):
    """A fold over a row.

    A run of elements is taken in by `step`, from `start`. `merge`, which is associative to within
    rounding, joins the results of two runs. A run has at most 1024 elements.
    """

    start: tuple[float, ...]
    step: Callable[[State, State], State]
    merge: Callable[[State, State], State]


class Fold(NamedTuple):
    """A traced Reduction: the detail of a "reduce" node."""

    start: tuple[float, ...]
    step: Program
    merge: Program


def reduce(reduction: Reduction, *values: Real, only_if: Mask | None = None) -> State:
    """For a row where `only_if` is false the result may be anything, and the pass may be left out."""
    size = len(reduction.start)

    def traced(function: Callable[[State, State], State], others: int) -> Program:
        kinds = [Operand(Real)] * (size + others)
        return trace(lambda *nodes: function(nodes[:size], nodes[size:]), wanted(), kinds)

    fold = Fold(reduction.start, traced(reduction.step, len(values)), traced(reduction.merge, size))
    whole = Node("reduce", values if only_if is None else (*values, only_if), fold, PER_ROW)
    return tuple(Real("part", (whole,), index, PER_ROW) for index in range(size))


class Operand(NamedTuple):
    kind: type[Node]
    level: int = PER_ELEMENT


class Operation(NamedTuple):
    """A formula that takes its operands by position, ready to be traced for any dtype."""

    formula: Callable[..., Real | State]
    operands: tuple[Operand, ...]


class Program(NamedTuple):
    """A traced formula. Its PER_CALL inputs are the parameters."""

    working: str
    inputs: tuple[Node, ...]
    outputs: tuple[Real, ...]


def trace(formula: Callable[..., Real | State], dtype: str, operands: Sequence[Operand]) -> Program:
    """Record a formula, as accurately as a result of this dtype needs."""
    token = _known_nodes.set({})
    try:
        with precision_of(dtype):
            inputs = tuple(kind("input", (), index, level) for index, (kind, level) in enumerate(operands))
            outputs = formula(*inputs)
    finally:
        _known_nodes.reset(token)
    return Program(working_dtype(dtype), inputs, outputs if isinstance(outputs, tuple) else (outputs,))


def terms_and_guard(reduction: Node) -> tuple[tuple[Node, ...], Node | None]:
    *terms, last = reduction.arguments
    return (tuple(terms), last) if isinstance(last, Mask) else (reduction.arguments, None)


def in_order(
    roots: Iterable[Node], stop: Callable[[Node], bool] = lambda node: False, rare: bool = True
) -> list[Node]:
    """The roots and all that they need, arguments first.

    It does not look behind nodes that `stop` accepts, nor without `rare` at what is only rarely needed.
    """
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            if not stop(node):
                for argument in node.arguments if rare or node.operation != "rarely" else node.arguments[:2]:
                    visit(argument)
            seen[node] = None

    for root in roots:
        visit(root)
    return list(seen)


def evaluate(
    roots: Sequence[Node], known: dict[Node, _Value], value_of: Callable[[Node], _Value]
) -> list[_Value]:
    """Add the roots, and all that they usually need, to `known`. What is rare is left to `value_of`."""
    for node in in_order(roots, stop=known.__contains__, rare=False):
        if node not in known:
            known[node] = value_of(node)
    return [known[root] for root in roots]


def reduction_depths(program: Program) -> dict[Node, int]:
    """Each reduction, arguments first, with its round: it needs only reductions of earlier rounds."""
    depth: dict[Node, int] = {}
    for node in in_order(program.outputs):
        depth[node] = max((depth[a] for a in node.arguments), default=0) + (node.operation == "reduce")
    return {node: rounds for node, rounds in depth.items() if node.operation == "reduce"}


def wanted() -> str:
    """The dtype whose accuracy the formula being traced must reach."""
    return _wanted.get()


def working() -> Format:
    """The format of a Real in the formula being traced."""
    return FORMATS[working_dtype(wanted())]


@contextmanager
def precision_of(dtype: str) -> Iterator[None]:
    token = _wanted.set(dtype)
    try:
        yield
    finally:
        _wanted.reset(token)


_wanted: ContextVar[str] = ContextVar("wanted")
_known_nodes: ContextVar[dict[object, Any]] = ContextVar("known_nodes")
_Kind = TypeVar("_Kind", bound=Node)


def _node(kind: type[_Kind], operation: str, *arguments: Node, detail: Any = None) -> _Kind:
    """Make a node, or find its twin: a value and its slope then share their common work."""
    known = _known_nodes.get()
    # repr tells -0.0 from 0.0, and lets NaN find itself.
    key = (kind, operation, arguments, repr(detail))
    if key not in known:
        level = max((argument.level for argument in arguments), default=PER_CALL)
        known[key] = kind(operation, arguments, detail, level)
    node: _Kind = known[key]
    return node
