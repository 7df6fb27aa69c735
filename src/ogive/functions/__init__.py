"""The catalogue, a family to a file."""

from importlib import import_module

from ogive.functions.record import CATALOGUE, Activation, Parameter
from ogive.names import choose

__all__ = ["CATALOGUE", "Activation", "Parameter", "find"]

# A function enters the catalogue as it is defined, so this is the catalogue's order.
for _family in ("s_shaped", "smooth_ramps", "self_gated", "piecewise", "gated", "rows"):
    import_module(f"{__name__}.{_family}")


def find(name: str) -> Activation:
    """The record of a function, whatever the name's case or underscores."""
    return CATALOGUE[choose("function", name, CATALOGUE)]
