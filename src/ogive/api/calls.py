"""What ties a public function to its record."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from numpy import ndarray

from ogive.arrays.entry import entry_of
from ogive.arrays.libraries import Shortcut
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE, Activation
from ogive.functions.computation import computation

_Function = TypeVar("_Function", bound=Callable[..., Any])
_entries = {name: entry_of(computation(record)) for name, record in CATALOGUE.items()}


def way_in(name: str, first: Any) -> Callable[..., Any]:
    """What to call for this function and first operand."""
    return _entries[name].from_numpy if type(first) is ndarray else _entries[name].from_anything


def shortcut(name: str, first: Any) -> Shortcut | None:
    return _entries[name].shortcut_for(first)


def only_dim(axis: Any, dim: Any) -> Any:
    if axis != -1:
        raise TypeError(f"axis={axis!r} and dim={dim!r} both name the row's axis; give one")
    return dim


def public(function: _Function) -> _Function:
    """Give a function its home in `ogive`, and add its record's purpose and bounds to its docstring."""
    record = CATALOGUE[function.__name__]
    bounds = ", ".join(f"{record.bound(dtype):g} in {dtype}" for dtype in DTYPES)
    first_line, _, rest = (function.__doc__ or "").partition("\n")
    paragraphs = first_line, record.purpose, " ".join(rest.split()), f"The error in ULP is at most {bounds}."
    function.__doc__ = "\n\n".join(filter(None, paragraphs))
    function.__module__ = "ogive"
    return for_mindspore_graphs(function)


def for_mindspore_graphs(function: _Function) -> _Function:
    """Have MindSpore's graph compiler read this function with the names of `api/mindspore_graph.py`.

    It reads `inspect.unwrap(function)`, and imports that one's module to look up names. So a twin with the
    same code loads the adapter in time, at no cost to a call or to `import ogive`.
    """
    twin = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__, twin.__annotations__ = function.__kwdefaults__, function.__annotations__
    twin.__doc__, twin.__module__ = function.__doc__, "ogive.api.mindspore_graph"
    vars(function)["__wrapped__"] = twin
    return function


def record_of(function: Callable[..., Any], caller: str) -> Activation:
    name = getattr(function, "__name__", "")
    if getattr(function, "__module__", "") != "ogive" or name not in CATALOGUE:
        raise TypeError(f"{caller} takes one of ogive's functions, such as ogive.tanh, not {function!r}")
    return CATALOGUE[name]
