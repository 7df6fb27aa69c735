"""A call of a public function, and the rules of shape and dtype that hold in every array library."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.functions.computation import Computation

Axis = int | Sequence[int] | None
Shape = tuple[int, ...]


class Call(NamedTuple):
    """Everything about a call except its arrays."""

    computation: Computation
    parameters: tuple[Any, ...] = ()
    # The row's axes, or the axis of prelu's weight.
    axis: Axis = None
    keepdims: bool = False

    @property
    def name(self) -> str:
        return self.computation.record.name


def promoted(dtypes: Iterable[str]) -> str:
    distinct = set(dtypes)
    return distinct.pop() if len(distinct) == 1 else "float64" if "float64" in distinct else "float32"


def _one_axis(call: Call, axis: Any, rank: int) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"{call.name}: an axis must be an integer, not {axis!r}")
    if not -max(rank, 1) <= operator.index(axis) < max(rank, 1):
        raise np.exceptions.AxisError(operator.index(axis), rank, call.name)
    return operator.index(axis) % max(rank, 1)


def row_axes(call: Call, rank: int) -> tuple[int, ...]:
    """In order. A single number is a row of one."""
    if call.axis is None:
        return tuple(range(rank))
    given = call.axis if isinstance(call.axis, (tuple, list)) else (call.axis,)
    axes = sorted(_one_axis(call, axis, rank) for axis in given)
    if len(set(axes)) < len(axes):
        raise np.exceptions.AxisError(f"{call.name}: axis={call.axis} names an axis twice")
    return tuple(axes) if rank else ()


def reduced_shape(shape: Shape, axes: Sequence[int], keepdims: bool) -> Shape:
    return tuple(
        1 if axis in axes else size for axis, size in enumerate(shape) if keepdims or axis not in axes
    )


def cotangent_shape(shape: Shape, rank: int, axes: Sequence[int]) -> Shape:
    """The shape of a reduced result's cotangent, with the reduced axes put back."""
    sizes = iter((1,) * (rank - len(axes) - len(shape)) + shape)
    return tuple(1 if axis in axes else next(sizes) for axis in range(rank))


def weight_shape(call: Call, x: Shape, weight: Shape) -> Shape:
    """The shape in which prelu's weight broadcasts against x."""
    axis = call.axis
    if axis is None:
        if len(weight) != 1 or weight == (1,) or len(x) < 3 or x[1] != weight[0]:
            return weight
        if x[-1] == weight[0]:
            raise ValueError(
                f"prelu: a weight of {weight[0]} fits both axis 1 and the last axis of x's shape {x}; "
                "say which with axis=1 or axis=-1"
            )
        axis = 1
    axis = _one_axis(call, axis, len(x))
    if weight not in ((), (1,), x[axis : axis + 1]):
        raise ValueError(f"prelu: the weight's shape {weight} is not that of axis {axis} of x's shape {x}")
    return weight + (1,) * (len(x) - 1 - axis) if weight else ()


def common_shape(call: Call, shapes: Sequence[Shape]) -> Shape:
    if all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        described = " and ".join(
            f"{name} {shape}" for name, shape in zip(call.computation.operands, shapes, strict=False)
        )
        raise ValueError(f"{call.name}: the shapes of {described} do not broadcast together") from None


def check_broadcasts(call: Call, name: str, shape: Shape, target: Shape) -> None:
    fits = len(shape) <= len(target) and all(
        a in (1, b) for a, b in zip(shape[::-1], target[::-1], strict=False)
    )
    if not fits:
        raise ValueError(f"{call.name}: the {name}'s shape {shape} does not broadcast to {target}")
