"""Derivatives and vector-Jacobian products of the public functions."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

from numpy import ndarray  # noqa: F401

from ogive.api.calls import for_mindspore_graphs, only_dim, record_of  # noqa: F401
from ogive.arrays.call import Axis  # noqa: F401
from ogive.arrays.entry import entry_of
from ogive.functions import CATALOGUE
from ogive.functions.computation import computation

# By order of derivative, with 0 for the vjp: how its name ends, and how its docstring starts.
_ENDINGS = ("vjp", "derivative", "derivative2")
_TITLES = ("The gradient", "The derivative", "The second derivative")
# Binding arguments by hand would take longer than a small array's kernel. The unused imports are for this.
_DEFINITION = """def {name}({signature}:
    way_in = _{name}_entry.from_numpy if type({first}) is ndarray else _{name}_entry.from_anything
    return way_in(out, {arguments})
"""
_this_module = sys.modules[__name__]


def _in_graphs(function: Callable[..., Any], order: int) -> Any:
    @for_mindspore_graphs
    def call(*arrays: Any, **given: Any) -> Any:
        return gradient_of(function, order, order == 0)(*arrays, **given)

    return inspect.unwrap(call)


def _define(function_name: str, order: int) -> str:
    """The name, in this module, of a function with the public one's arguments, after any cotangent."""
    name, is_vjp = f"{function_name}_{_ENDINGS[order]}", order == 0
    if name in globals():
        return name
    record, function = CATALOGUE[function_name], getattr(sys.modules["ogive"], function_name)
    own = computation(record, order, is_vjp)
    entry = globals()[f"_{name}_entry"] = entry_of(own)
    arguments = ", ".join((*own.operands, *entry.options))
    if record.kind == "row":
        arguments = arguments.replace("axis", "axis if dim is None else only_dim(axis, dim)")
    signature = "cotangent: Any, " * is_vjp + str(inspect.signature(function))[1:].replace("'", "")
    text = _DEFINITION.format(name=name, signature=signature, first=own.operands[0], arguments=arguments)
    defined: dict[str, Any] = {}
    exec(text, globals(), defined)
    gradient = defined[name]
    gradient.__doc__ = f"{_TITLES[order]} of ogive.{function_name}: {record.equation_text}"
    gradient.__signature__, gradient.__wrapped__ = inspect.signature(gradient), _in_graphs(function, order)
    globals().setdefault(name, gradient)
    return name


# As torch.compiler.assume_constant_result does. torch.compile then makes this call, which it cannot follow.
vars(_define)["_dynamo_marked_constant"] = True


def __getattr__(name: str) -> Any:
    """For a pickle from another process."""
    function_name, _, ending = name.rpartition("_")
    if function_name not in CATALOGUE or ending not in _ENDINGS[: len(CATALOGUE[function_name].formulas)]:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals()[_define(function_name, _ENDINGS.index(ending))]


def gradient_of(function: Callable[..., Any], order: int, is_vjp: bool) -> Callable[..., Any]:
    record = record_of(function, "vjp" if is_vjp else "derivative")
    if not is_vjp and len(record.formulas) == 1:
        takes = "works on rows" if record.kind == "row" else "takes two arrays"
        raise TypeError(f"{record.name} {takes}, so it has no elementwise derivative; use ogive.vjp")
    if not is_vjp and order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")
    gradient: Callable[..., Any] = getattr(_this_module, _define(record.name, int(order)))
    return gradient


@for_mindspore_graphs
def derivative(function: Callable[..., Any], order: int = 1) -> Callable[..., Any]:
    """The first or second derivative of an elementwise function of one array. It takes the same arguments."""
    return gradient_of(function, order, False)


@for_mindspore_graphs
def vjp(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function's backward pass: it takes the cotangent, then the function's own arguments.

    It returns the gradient of each input array, with that array's shape: a pair for a function of two.
    """
    return gradient_of(function, 0, True)
