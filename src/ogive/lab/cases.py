"""What to evaluate: a function from the catalogue with its parameters, checked before any work starts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from ogive.dtypes import DTYPES
from ogive.functions import Activation, find
from ogive.lab.numbers import Array, number_text, rounded
from ogive.names import choose

# A second operand is set like a parameter. A value of 1 leaves a gate's own curve, and a weight of 0.25 is
# where PyTorch and MindSpore start theirs.
SECOND_OPERANDS: Final = {"value": 1.0, "weight": 0.25}
DERIVATIVES: Final = ("", "first derivative", "second derivative")


@dataclass(frozen=True)
class Case:
    record: Activation
    dtype: str
    parameters: dict[str, float]
    others: dict[str, Array]  # The operands after the first, by name.
    order: int

    @property
    def name(self) -> str:
        return self.record.title + ("", "′", "″")[self.order]

    @property
    def bound(self) -> float:
        """The error, in ULP, that ogive's own kernel keeps within.

        With two operands ogive has only the vjp, whose bound is then the measure for a second derivative too.
        """
        if self.order and self.others:
            return self.record.vjp_bound(self.dtype)
        return self.record.bound(self.dtype, self.order)

    @property
    def settings(self) -> str:
        """The parameters and any constant second operand, as in `beta=2`."""
        as_rounded = np.float64 if self.dtype == "float64" else np.float32
        settings: dict[str, Any] = {name: as_rounded(value) for name, value in self.parameters.items()}
        settings |= {name: other.flat[0] for name, other in self.others.items() if other.size == 1}
        return ", ".join(f"{name}={number_text(value)}" for name, value in settings.items())

    def operands(self, x: Array) -> tuple[Array, ...]:
        """Return `x` and the other operands, all in the shape of `x`."""
        operands = [x]
        for name, other in self.others.items():
            try:
                operands.append(np.broadcast_to(other, x.shape))
            except ValueError:
                raise ValueError(
                    f"{name} has {other.size} numbers; give one, or one for each of the {x.shape[-1]} "
                    "along the last axis of x"
                ) from None
        return tuple(operands)


def find_records(functions: Iterable[Any]) -> list[Activation]:
    """Look up names, functions such as `ogive.tanh`, and lists of either, dropping repeats."""
    groups = ([item] if isinstance(item, str) or callable(item) else item for item in functions)
    records = (find(getattr(function, "__name__", function)) for group in groups for function in group)
    return list({record.name: record for record in records}.values())


def dtype_name(dtype: Any) -> str:
    return choose("dtype", dtype if isinstance(dtype, str) else np.dtype(dtype).name, DTYPES)


def has_derivative(record: Activation, order: int) -> bool:
    return not order or record.kind != "row"


def setting_names(record: Activation) -> list[str]:
    return [*(parameter.name for parameter in record.parameters), *record.operands[1:]]


def make_cases(records: Sequence[Activation], dtype: str, given: Mapping[str, Any], order: int) -> list[Case]:
    """Give each function those of the `given` parameters that it takes. One that none takes is a slip."""
    if order not in (0, 1, 2):
        raise ValueError(f"no derivative {order!r}; choose 1 or 2")
    taken = dict.fromkeys(name for record in records for name in setting_names(record))
    if given and not taken:
        names = ", ".join(record.name for record in records)
        raise ValueError(f"no parameter {next(iter(given))!r} for {names}, which can be given none")
    given = {choose("parameter", name, taken): value for name, value in given.items()}
    return [_make_case(record, dtype, given, order) for record in records]


def _make_case(record: Activation, dtype: str, given: Mapping[str, Any], order: int) -> Case:
    if not has_derivative(record, order):
        raise ValueError(
            f"{record.name} works on a whole row, so its derivative is a matrix and not a number for each x; "
            "leave it out, or use ogive.vjp"
        )
    own = {
        parameter.name: given[parameter.name] for parameter in record.parameters if parameter.name in given
    }
    for name, value in own.items():
        if np.ndim(value):
            raise ValueError(f"{name} takes one number, not {np.size(value)}; write decimals with a point")
    others = {
        name: rounded(given.get(name, SECOND_OPERANDS[name]), dtype, name) for name in record.operands[1:]
    }
    return Case(record, dtype, dict(record.bind(own, dtype)), others, order)
