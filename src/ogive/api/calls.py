"""What ties a public function to its record."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ogive.arrays.call import Axis, Call
from ogive.arrays.numpy_adapter import apply, quick
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE, Activation
from ogive.functions.computation import Computation, computation

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NUMBERS = (int, float)


class Caller:
    """The ways to call one computation."""

    def __init__(self, computation: Computation) -> None:
        self._computation = computation
        self._defaults = computation.defaults
        self.plain = quick(computation)

    def with_parameters(self, x: Any, out: Any, *parameters: Any) -> Any:
        for given, default in zip(parameters, self._defaults):  # noqa: B905
            if type(given) not in _NUMBERS or given != default:
                return apply(Call(self._computation, parameters), (x,), out)
        return self.plain(x, out)

    def general(
        self,
        operands: tuple[Any, ...],
        out: Any,
        parameters: tuple[Any, ...] = (),
        axis: Axis = None,
        mask: Any = None,
        keepdims: bool = False,
    ) -> Any:
        return apply(
            tuple.__new__(Call, (self._computation, parameters, axis, keepdims)), operands, out, mask
        )


# A function's Caller, as an attribute of its name.
callers: Any = type("Callers", (), {name: Caller(computation(record)) for name, record in CATALOGUE.items()})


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
