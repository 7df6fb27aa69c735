"""One function's outputs on several backends, beside its exact values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from ogive.backends import BackendError, Host
from ogive.lab.cases import Case
from ogive.lab.numbers import Array, number_text

_ROW_ENDS_SHOWN: Final = 3


@dataclass(frozen=True)
class Outcome:
    host: Host
    operator: str
    output: Array
    ulp: Array


@dataclass(frozen=True)
class Gap:
    """A backend that gave no output, and why."""

    host: Host
    function: str | None  # None where the backend did not start.
    error: BackendError

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.host.label, self.function, str(self.error))))


@dataclass(frozen=True)
class Comparison:
    case: Case
    operands: tuple[Array, ...]
    axis: int
    exact: Array
    outcomes: list[Outcome]
    gaps: list[Gap]

    def index(self, position: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(position, self.exact.shape)))

    def inputs(self, position: int) -> list[Any]:
        """Return the operands behind one output: a number each, or the row that was reduced."""
        if self.case.record.reduces:
            return [np.moveaxis(self.operands[0], self.axis, -1)[self.index(position)]]
        return [operand.flat[position] for operand in self.operands]

    def input_texts(self, position: int) -> list[str]:
        return [
            _row_text(value) if self.case.record.reduces else number_text(value)
            for value in self.inputs(position)
        ]

    def records(self) -> Iterator[dict[str, Any]]:
        """Yield a record for each value and backend."""
        case = self.case
        names = ("x", *case.others)
        for position in range(self.exact.size if self.outcomes else 0):
            inputs = {
                name: value.astype(np.float64).tolist() if self.case.record.reduces else float(value)
                for name, value in zip(names, self.inputs(position), strict=True)
            }
            index = self.index(position)
            for outcome in self.outcomes:
                yield {
                    "function": case.record.name,
                    "backend": outcome.host.name,
                    "label": outcome.host.label,
                    "dtype": case.dtype,
                    **inputs,
                    "output": float(outcome.output.flat[position]),
                    "exact": float(self.exact.flat[position]),
                    "ulp": float(outcome.ulp.flat[position]),
                    "index": list(index),
                    "derivative": case.order,
                    "parameters": dict(case.parameters),
                    "operator": outcome.operator,
                }


def _row_text(row: Array) -> str:
    shown = _ROW_ENDS_SHOWN
    parts = [*row[:shown], "…", *row[-shown:]] if row.size > 2 * shown + 1 else row
    return f"[{', '.join(map(number_text, parts))}]"
