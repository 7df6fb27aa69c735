"""The same values, laid out in memory in different ways. Each function returns a new, writable array."""

import ctypes
import mmap
import os

import numpy as np


def _filled(array, values):
    array[...] = values
    return array


def _spaced(values, step):
    return np.zeros((*values.shape[:-1], values.shape[-1] * step), values.dtype)[..., ::step]


def _padded(values):
    whole = np.zeros([size + 3 for size in values.shape], values.dtype)
    return whole[tuple(slice(1, size + 1) for size in values.shape)]


def _unaligned(values):
    return np.ndarray(values.shape, values.dtype, np.zeros(values.nbytes + 1, np.uint8), offset=1)


def _field(values):
    return np.zeros(values.shape, [("tag", "u1"), ("value", values.dtype)])["value"]


# These keep the axes' order in memory.
ORDERED_LAYOUTS = {
    "dense": lambda values: values.copy(),
    "every other": lambda values: _filled(_spaced(values, 2), values),
    "every third": lambda values: _filled(_spaced(values, 3), values),
    "reversed": lambda values: np.flip(np.flip(values).copy()),
    "padded": lambda values: _filled(_padded(values), values),
    "unaligned": lambda values: _filled(_unaligned(values), values),
    "record field": lambda values: _filled(_field(values), values),
}
LAYOUTS = {
    **ORDERED_LAYOUTS,
    "transposed": lambda values: values.copy("F"),
    "rotated": lambda values: np.moveaxis(np.moveaxis(values, 0, -1).copy(), -1, 0),
}


def swapped(values):
    return values.astype(values.dtype.newbyteorder())


class Fenced:
    """Memory between two pages that cannot be touched, where the system has them, and full of sentinels."""

    _SENTINEL = 0xA5

    def __init__(self, size):
        page = mmap.PAGESIZE
        size = -(-size // page) * page
        whole = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
        whole[:] = self._SENTINEL
        self._inside = self._visible = whole[page:-page]
        if os.name != "posix":
            self._visible = whole
            return
        for fence in (whole[:page], whole[-page:]):
            assert (
                ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), ctypes.c_size_t(page), 0) == 0
            )

    def place(self, values, step, at_end):
        """Every `step`-th element holds a value, and the first or the last of them touches a fence."""
        span = ((values.size - 1) * abs(step) + 1) * values.itemsize
        memory = self._inside[-span:] if at_end else self._inside[:span]
        self._placed = memory.view(values.dtype)[::step].reshape(values.shape)
        return _filled(self._placed, values)

    def release(self):
        """Check that nothing was written but the placed array."""
        raw = self._placed.view(f"u{self._placed.itemsize}")
        raw[...] = int.from_bytes(bytes([self._SENTINEL]) * raw.itemsize, "little")
        assert (self._visible == self._SENTINEL).all()
