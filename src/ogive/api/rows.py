"""The public row functions."""

from __future__ import annotations

from typing import Any

from ogive.arrays.call import Axis
from ogive.api.calls import callers, public


@public
def softmax(x: Any, axis: Axis = -1, *, mask: Any = None, temperature: float = 1, out: Any = None) -> Any:
    """e^(xᵢ/T) / Σ e^(xⱼ/T)

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return callers.softmax.general((x,), out, (temperature,), axis, mask)


@public
def softmin(x: Any, axis: Axis = -1, *, mask: Any = None, temperature: float = 1, out: Any = None) -> Any:
    """e^(−xᵢ/T) / Σ e^(−xⱼ/T)

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return callers.softmin.general((x,), out, (temperature,), axis, mask)


@public
def log_softmax(x: Any, axis: Axis = -1, *, mask: Any = None, temperature: float = 1, out: Any = None) -> Any:
    """log(e^(xᵢ/T) / Σ e^(xⱼ/T))

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return callers.log_softmax.general((x,), out, (temperature,), axis, mask)


@public
def logsumexp(x: Any, axis: Axis = -1, *, mask: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    """log Σ e^(xⱼ)

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return callers.logsumexp.general((x,), out, (), axis, mask, keepdims)
