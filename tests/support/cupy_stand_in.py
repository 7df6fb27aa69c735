"""The little of CuPy that ogive and its tests use, over host memory. CuPy makes no array without a GPU."""

import ctypes
import tempfile
from types import SimpleNamespace

import numpy as np

_HUGE = 1 << 30
_current = SimpleNamespace(device=0, streams={})


class _Device:
    def __init__(self, index):
        self.id = index

    def __enter__(self):
        self._outside, _current.device = _current.device, self.id
        return self

    def __exit__(self, *_):
        _current.device = self._outside


class _Stream:
    def __init__(self, non_blocking=False):
        self.ptr, self.capturing = id(self), False

    def is_capturing(self):
        return self.capturing

    def __enter__(self):
        _current.streams[_current.device] = self
        return self

    def __exit__(self, *_):
        del _current.streams[_current.device]

    def synchronize(self):
        """Kernels have run by the time they are queued."""


class _Pointer:
    def __init__(self, owner, ptr):
        self.owner, self.ptr = owner, ptr

    def __add__(self, offset):
        return _Pointer(self.owner, self.ptr + offset)


class ndarray:
    def __init__(self, shape, dtype, memptr, strides):
        dtype = np.dtype(dtype)
        described = {"version": 3, "shape": shape, "typestr": f"V{dtype.itemsize}", "strides": strides}
        memory = SimpleNamespace(
            __array_interface__={**described, "data": (memptr.ptr, False)}, owner=memptr.owner
        )
        self._take(np.asarray(memory).view(dtype))

    def _take(self, host, device=None):
        self.host, self.device = host, device or _Device(_current.device)
        self.data = _Pointer(host, host.ctypes.data)
        for name in ("shape", "strides", "dtype", "size", "itemsize", "ndim"):
            setattr(self, name, getattr(host, name))
        return self

    def __getitem__(self, index):
        return _wrapped(self.host[(*np.index_exp[index], ...)], self.device)

    def __setitem__(self, index, values):
        self.host[index] = values.host

    def astype(self, dtype, copy=True):
        with np.errstate(all="ignore"):
            return self if dtype == self.dtype and not copy else _wrapped(self.host.astype(dtype))

    def view(self, dtype):
        return _wrapped(self.host.view(dtype), self.device)

    def get(self):
        return self.host.copy()


def _wrapped(host, device=None):
    return object.__new__(ndarray)._take(host, device)


def _unwritten(host):
    """Full of a number that no result is, so that an element left out shows."""
    ctypes.memset(host.ctypes.data, 0x5B, host.nbytes)
    return _wrapped(host)


def empty(shape, dtype):
    dtype = np.dtype(dtype)
    if (size := int(np.prod(shape)) * dtype.itemsize) >= _HUGE:
        # Only the pages that are touched take memory.
        with tempfile.TemporaryFile() as file:
            return _wrapped(
                np.asarray(np.memmap(file, dtype, "w+", shape=size // dtype.itemsize)).reshape(shape)
            )
    return _unwritten(np.empty(shape, dtype))


def empty_like(model, dtype):
    if model.host.nbytes >= _HUGE:
        return empty(model.shape, dtype)
    return _unwritten(np.empty_like(model.host, dtype))


def asarray(values):
    return _wrapped(np.array(values))


def arange(start, stop, dtype):
    return _wrapped(np.arange(start, stop, dtype=dtype))


def full(shape, value, dtype):
    return _wrapped(np.full(shape, value, dtype))


def copyto(target, source, casting):
    np.copyto(target.host, source.host, casting)


def array_equal(a, b):
    return np.array_equal(a.host, b.host)


cuda = SimpleNamespace(
    Device=_Device,
    Stream=_Stream,
    alloc=lambda size: empty(size, np.uint8).data,
    get_current_stream=lambda: _current.streams.get(_current.device, SimpleNamespace(ptr=0)),
)
