"""The limit on threads."""

from __future__ import annotations

from ogive.arrays import entry


def get_num_threads() -> int:
    """The most threads that a call uses, the caller's own included."""
    return entry.get_num_threads()


def set_num_threads(count: int) -> None:
    """Use at most this many threads for a call, the caller's own included. No result depends on it."""
    entry.set_num_threads(count)
