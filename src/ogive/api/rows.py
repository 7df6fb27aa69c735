"""The public row functions."""

from __future__ import annotations

from typing import Any

from ogive.api.calls import entries, public
from ogive.arrays.call import Axis


@public
def softmax(x: Any, axis: Axis = -1, *, mask: Any = None, temperature: float = 1, out: Any = None) -> Any:
    """e^(xᵢ/T) / Σ e^(xⱼ/T)

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return entries["softmax"].call(out, x, mask, axis, temperature)


@public
def softmin(x: Any, axis: Axis = -1, *, mask: Any = None, temperature: float = 1, out: Any = None) -> Any:
    """e^(−xᵢ/T) / Σ e^(−xⱼ/T)

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return entries["softmin"].call(out, x, mask, axis, temperature)


@public
def log_softmax(x: Any, axis: Axis = -1, *, mask: Any = None, temperature: float = 1, out: Any = None) -> Any:
    """log(e^(xᵢ/T) / Σ e^(xⱼ/T))

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return entries["log_softmax"].call(out, x, mask, axis, temperature)


@public
def logsumexp(x: Any, axis: Axis = -1, *, mask: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    """log Σ e^(xⱼ)

    `axis` is an integer, a tuple or None. `mask` is boolean and broadcasts; True keeps an element.
    """
    return entries["logsumexp"].call(out, x, mask, axis, keepdims)
