"""The truth for whole arrays: broadcasting, axes and masks."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ogive.exact import pointwise
from ogive.exact.measure import Doubles, Exact
from ogive.exact.rowwise import Row
from ogive.functions import Activation

Axis = int | tuple[int, ...] | None


def _doubles(array: ArrayLike) -> Doubles:
    with np.errstate(invalid="ignore"):
        return np.asarray(array).astype(np.float64)


class _Grouping:
    """Turns an array into a table with one line for each group along some axes, and back."""

    def __init__(self, shape: tuple[int, ...], axis: Axis) -> None:
        every = range(len(shape))
        along = sorted(
            every if axis is None or not shape else (every[a] for a in np.atleast_1d(axis).astype(int))
        )
        self.shape = shape
        self.order = [a for a in every if a not in along] + along
        self.outer = tuple(shape[a] for a in every if a not in along)
        self.table_shape = math.prod(self.outer), math.prod(shape[a] for a in along)

    def table(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(array, self.shape).transpose(self.order).reshape(self.table_shape)

    def restore(self, table: Doubles) -> Doubles:
        return table.reshape([self.shape[a] for a in self.order]).transpose(np.argsort(self.order))


def _rows(
    record: Activation,
    x: Doubles,
    parameters: Mapping[str, float],
    grouping: _Grouping,
    mask: ArrayLike | None,
) -> list[Row]:
    masks = grouping.table(np.asarray(True if mask is None else mask))
    return [Row(record, row, kept, parameters) for row, kept in zip(grouping.table(x), masks, strict=True)]


def _fields(results: Sequence[Doubles]) -> Doubles:
    return np.reshape(results, (-1, len(Exact._fields))).T


def evaluate(
    record: Activation,
    operands: Sequence[ArrayLike],
    parameters: Mapping[str, float],
    order: int = 0,
    axis: Axis = -1,
    mask: ArrayLike | None = None,
) -> Exact:
    """The equation's value, or its derivative of this order with respect to the first operand."""
    arrays = np.broadcast_arrays(*map(_doubles, operands))
    x = arrays[0]
    if record.kind != "row":
        points = np.stack(arrays, axis=-1).reshape(x.size, 1, len(arrays))
        value, residual = pointwise.values(record, points, parameters, order)
        return Exact(value.reshape(x.shape), residual.reshape(x.shape), _unit_floor(record, arrays, order))
    if order:
        raise ValueError(f"{record.name} works on rows, so it has a vjp and no elementwise derivative")
    grouping = _Grouping(x.shape, axis)
    fields = _fields([row.values() for row in _rows(record, x, parameters, grouping, mask)])
    return Exact(
        *(field.reshape(grouping.outer) if record.reduces else grouping.restore(field) for field in fields)
    )


def _unit_floor(record: Activation, arrays: Sequence[Doubles], order: int) -> Doubles:
    if record.gate is None:
        return pointwise.unit_floor(record, arrays[0], order)
    with np.errstate(invalid="ignore"):
        return pointwise.unit_floor(record.gate, arrays[0], order) * np.abs(arrays[1])


def vjp(
    record: Activation,
    cotangent: ArrayLike,
    operands: Sequence[ArrayLike],
    parameters: Mapping[str, float],
    axis: Axis = -1,
    mask: ArrayLike | None = None,
) -> tuple[Exact, ...]:
    """The gradient for each operand. One that was broadcast is measured against its terms' magnitudes."""
    given, arrays = _doubles(cotangent), [_doubles(operand) for operand in operands]
    if record.kind != "row":
        return tuple(_pointwise_gradient(record, given, arrays, parameters, i) for i in range(len(arrays)))
    grouping = _Grouping(arrays[0].shape, axis)
    cotangents = given.reshape(-1, 1) if record.reduces else grouping.table(given)
    rows = _rows(record, arrays[0], parameters, grouping, mask)
    fields = _fields([row.gradient(c) for row, c in zip(rows, cotangents, strict=True)])
    return (Exact(*map(grouping.restore, fields)),)


def _pointwise_gradient(
    record: Activation,
    cotangent: Doubles,
    arrays: list[Doubles],
    parameters: Mapping[str, float],
    operand: int,
) -> Exact:
    shape, own = np.broadcast_shapes(*(array.shape for array in arrays)), arrays[operand].shape
    padded = (1,) * (len(shape) - len(own)) + own
    grouping = _Grouping(shape, tuple(a for a in range(len(shape)) if padded[a] != shape[a]))
    tables, factors = [grouping.table(array) for array in arrays], grouping.table(cotangent)
    points = np.stack(tables, axis=-1)
    value, residual = pointwise.values(record, points, parameters, 1, operand, factors)
    with np.errstate(all="ignore"):
        floors = _unit_floor(record, tables, 1) * np.abs(factors) if operand == 0 else np.zeros(factors.shape)
        if factors.shape[1] > 1:
            singles = points.reshape(-1, 1, len(arrays)), parameters, 1, operand, factors.reshape(-1, 1)
            floors = np.fmax(floors, np.abs(pointwise.values(record, *singles)[0]).reshape(factors.shape))
    return Exact(value.reshape(own), residual.reshape(own), floors.sum(axis=1).reshape(own))
