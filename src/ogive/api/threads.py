"""The limit on threads."""

from __future__ import annotations

from ogive.arrays import numpy_adapter
from ogive.cpu import launch


def get_num_threads() -> int:
    """The most threads that a call uses, the caller's own included."""
    return launch.get_num_threads()


def set_num_threads(count: int) -> None:
    """Use at most this many threads for a call, the caller's own included. No result depends on it."""
    launch.set_num_threads(count)
    numpy_adapter.forget_plans()
