"""One result of an elementwise or gated operator, seen as a function of its first operand."""

from typing import Any

import numpy as np

import ogive
from ogive import exact
from ogive.lab.audit.points import Points
from ogive.lab.audit.reproducers import Shot, literal
from ogive.lab.audit.subjects import Subject
from ogive.lab.audit.wording import spelt
from ogive.lab.numbers import Array


class Curve:
    """The values, or the gradient for one operand with a cotangent of 1."""

    def __init__(self, subject: Subject, operand: int | None) -> None:
        self.subject, self.operand = subject, operand
        self.case, self.record = subject.case, subject.case.record
        # A matrix with a weight for each column is the one form of prelu on which all frameworks agree.
        self.has_weight = "weight" in self.record.operands

    def run(self, x: Array, other: Array, layout: str = "contiguous") -> Array:
        """The operator's results, from a call for each index of the first axis."""
        operands = [x[:, None], other] if self.has_weight else self._operands(x, other)
        cotangent = None if self.operand is None else np.ones_like(operands[0])
        return self.subject.call(operands, cotangent, layout=layout)[self.operand or 0].reshape(x.shape)

    def reference(self, x: Array, other: Array) -> Array:
        """The results by ogive's float64 kernel."""
        function = getattr(ogive, self.record.name)
        operands = [operand.astype(np.float64) for operand in self._operands(x, other)]
        if self.operand is None:
            return np.asarray(function(*operands, **self.case.parameters))
        gradients = ogive.vjp(function)(np.ones(x.shape), *operands, **self.case.parameters)
        return np.asarray(gradients[self.operand] if len(operands) > 1 else gradients)

    def screen(self, x: Array, other: Array, output: Array) -> Points:
        floor: Any = 0
        if self.operand == 0:
            floor = exact.unit_floor(self.record.gate or self.record, x.astype(np.float64), 1)
            floor = floor * np.abs(other.astype(np.float64)) if self.record.gate else floor
        return Points.screened(x, other, output, self.reference(x, other), floor)

    def truth(self, x: Array, other: Array) -> exact.Exact:
        operands, parameters = self._operands(x, other), self.case.parameters
        if self.operand == 1:
            return exact.vjp(self.record, np.ones(x.shape), operands, parameters)[1]
        return exact.evaluate(self.record, operands, parameters, order=int(self.operand == 0))

    def locate(self, x: float, other: float) -> tuple[Any, str]:
        """An input, for the report and in words."""
        given = dict(zip(self.record.operands, (float(x), float(other)), strict=False))
        where = ", ".join(f"{name} = {spelt(value, self.case.dtype)}" for name, value in given.items())
        if len(given) == 1:
            return float(x), where
        along = "" if self.operand is None else f" (the gradient for {self.record.operands[self.operand]})"
        return list(given.values()), where + along

    def shot(self, x: Array, other: Array, shape: tuple[int, ...], index: tuple[int, ...]) -> Shot:
        """The call on arrays of this shape that repeat `x` and `other`."""
        first = (1, *shape) if self.has_weight else shape
        sources = (_repeated(x, first), _repeated(other, shape))[: len(self.record.operands)]
        cotangent = None if self.operand is None else f"np.ones({_size(first)})"
        return Shot(sources, cotangent, (0, *index) if self.has_weight and self.operand != 1 else index)

    def _operands(self, x: Array, other: Array) -> list[Array]:
        return [x, other][: len(self.record.operands)]


def _size(shape: tuple[int, ...]) -> str:
    return str(shape[0] if len(shape) == 1 else shape)


def _repeated(values: Array, shape: tuple[int, ...]) -> str:
    texts = list(map(literal, values))
    if len(set(texts)) == 1:
        return f"np.full({_size(shape)}, {texts[0]})"
    return f"np.resize([{', '.join(texts)}], {_size(shape)})"
