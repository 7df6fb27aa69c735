"""A framework's table of operators, and how one of its lines becomes source text."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ogive.backends.errors import Unsupported

Axis = int | tuple[int, ...] | None

# A line with no place for one of these parameters computes the function at this value of it.
_NEUTRAL = {"alpha": 1.0, "beta": 1.0, "temperature": 1.0, "min_val": -1.0, "max_val": 1.0, "value": 0.0}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Operator:
    """One entry point of one function with its parameters filled in: the text that is run and shown."""

    entry: str
    expression: str
    operands: tuple[str, ...]


@dataclass(frozen=True)
class Namesake:
    """An entry point that bears the name of `function` and, left at its defaults, computes another."""

    function: str
    expression: str
    #: What it does compute, written with the catalogue's functions.
    computes: str
    #: The number of dimensions of x for which that holds, where it matters.
    ndim: int | None = None


def guessing_the_axis(function: str, *expressions: str) -> list[Namesake]:
    """Namesakes that, given no axis, pick one by PyTorch's old rule."""
    return [
        Namesake(function, expression, f"{function}(x, axis={axis})", ndim)
        for expression in expressions
        for ndim, axis in ((3, 0), (4, 1))
    ]


@dataclass(frozen=True)
class Backend:
    """What ogive knows of a framework without importing it."""

    name: str
    title: str
    install_hint: str
    #: The statements that bind the names in the table. ONNX Runtime's `op` alone comes from its driver.
    imports: str
    #: Entry point, then function, to an expression in its operands, with `{parameter}` and `{axis}` places.
    table: Mapping[str, Mapping[str, str]]
    #: The first is the default.
    modes: tuple[str, ...] = ("eager",)
    #: Whether an axis may be a tuple or None. Elsewhere None tends to mean "guess".
    takes_many_axes: bool = False
    #: Entry points that are not the framework's own, and so are used only when named.
    on_request: tuple[str, ...] = ()
    #: Expressions that copy `x` into `out`, the plain one first: the speed of memory.
    copies: tuple[str, ...] = ()
    cpu_only: bool = False
    has_gradients: bool = True
    namesakes: tuple[Namesake, ...] = ()
    #: Entry point to the functions whose lines no test has held to the equation, for want of a CPU kernel.
    unproven: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def entries(self, function: str) -> list[str]:
        """The entry points that have `function`, the default first."""
        return [entry for entry, lines in self.table.items() if function in lines]

    def operator(
        self, function: str, parameters: Mapping[str, float], axis: Axis = -1, entry: str | None = None
    ) -> Operator:
        """Spell `function` at `entry`, or else at the first entry point that takes these parameters."""
        entries = [
            name
            for name in self.entries(function)
            if name == entry or (entry is None and name not in self.on_request)
        ]
        if not entries:
            raise Unsupported(f"{self.title} has no {function}" + (f" under '{entry}'" if entry else ""))
        refusals = []
        for name in entries:
            line = self.table[name][function]
            try:
                return Operator(name, self._fill(line, function, parameters, axis), _operands(line))
            except Unsupported as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _fill(self, line: str, function: str, parameters: Mapping[str, float], axis: Axis) -> str:
        places = set(_PLACEHOLDER.findall(line))
        for name, value in parameters.items():
            if name not in places and value != _NEUTRAL.get(name):
                raise Unsupported(f"{self.title}'s {function} cannot take {name}={value:g}")
        if "axis" in places and not isinstance(axis, int) and not self.takes_many_axes:
            raise Unsupported(f"{self.title}'s {function} takes one axis, not axis={axis}")
        texts = {name: _literal(value) for name, value in {**_NEUTRAL, **parameters}.items()}
        texts["axis"] = repr(axis)
        if missing := sorted(places - texts.keys()):
            raise ValueError(f"{function} needs a value for {' and '.join(missing)}")
        return line.format_map(texts)


def _literal(value: float) -> str:
    return repr(float(value)) if math.isfinite(value) else f"float('{value}')"


def _operands(line: str) -> tuple[str, ...]:
    words = re.findall(r"\w+", line)
    if "gate" in words:
        return ("gate", "value")
    return ("x", "weight") if "weight" in words else ("x",)
