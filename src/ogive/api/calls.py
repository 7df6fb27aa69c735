"""What ties a public function to its record."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ogive.arrays.entry import Entry
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE, Activation
from ogive.functions.computation import computation

_Function = TypeVar("_Function", bound=Callable[..., Any])
entries = {name: Entry(computation(record)) for name, record in CATALOGUE.items()}


def public(function: _Function) -> _Function:
    """Give a function its home in `ogive`, and add its record's purpose and bounds to its docstring."""
    record = CATALOGUE[function.__name__]
    bounds = ", ".join(f"{record.bound(dtype):g} in {dtype}" for dtype in DTYPES)
    first_line, _, rest = (function.__doc__ or "").partition("\n")
    paragraphs = first_line, record.purpose, " ".join(rest.split()), f"The error in ULP is at most {bounds}."
    function.__doc__ = "\n\n".join(filter(None, paragraphs))
    function.__module__ = "ogive"
    return function


def record_of(function: Callable[..., Any], caller: str) -> Activation:
    name = getattr(function, "__name__", "")
    if getattr(function, "__module__", "") != "ogive" or name not in CATALOGUE:
        raise TypeError(f"{caller} takes one of ogive's functions, such as ogive.tanh, not {function!r}")
    return CATALOGUE[name]
