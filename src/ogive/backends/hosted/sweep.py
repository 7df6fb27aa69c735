"""What both ends of a sweep need: the same run of float32s, and the memory through which results pass."""

from __future__ import annotations

import os
from typing import Any

import numpy as np


class Counter:
    """Makes arrays of consecutive float32 bit patterns, each in the memory of the last."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._steps = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
        self._bits = np.empty_like(self._steps)

    def starting_at(self, start: int, step: int = 1) -> Any:
        return np.add(self._steps if step else np.uint32(0), np.uint32(start), out=self._bits).view(
            np.float32
        )

    def step_of(self, values: Any) -> int | None:
        """0 if these float32s all have the same bits, 1 if their bits count up, and otherwise None."""
        bits = values.reshape(self._steps.shape).view(np.uint32)
        first, last = int(bits.flat[0]), int(bits.flat[-1])
        if last == first:
            return 0 if bits.min() == bits.max() else None
        counts_up = last - first == bits.size - 1 and (self.starting_at(first).view(np.uint32) == bits).all()
        return 1 if counts_up else None


def open_slots(path: str, size: int) -> Any:
    """Two chunks of results, so that one is written while the other is read."""
    if not os.path.exists(path):
        np.zeros((2, size), np.float32).tofile(
            path
        )  # A hole in a file on a full disk would crash its mapper.
    return np.asarray(np.memmap(path, np.float32, "r+", shape=(2, size)))
