"""Loading and launching kernels through NVIDIA's driver library.

Triton's own launcher would need a C compiler, and in some releases PyTorch, whose current device it takes.
No call here allocates memory for an array or waits for the device, so a CUDA graph can capture a launch.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from ogive.gpu.compiler import compile_for
from ogive.gpu.kernel import WARP
from ogive.gpu.source import Source

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_MAX_DYNAMIC_SHARED_SIZE = 8
_SHARED_BYTES_BY_DEFAULT = 48 * 1024
_OLDEST_CAPABILITY = 80
_ARGUMENTS: dict[str, Sequence[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorString": [c_int, c_void_p],
    "cuDeviceGet": [c_void_p, c_int],
    "cuDeviceGetAttribute": [c_void_p, c_int, c_int],
    "cuDevicePrimaryCtxRetain": [c_void_p, c_int],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [c_void_p],
    "cuModuleLoadData": [c_void_p, c_char_p],
    "cuModuleGetFunction": [c_void_p, c_void_p, c_char_p],
    "cuFuncSetAttribute": [c_void_p, c_int, c_int],
    "cuMemsetD8Async": [ctypes.c_uint64, ctypes.c_ubyte, c_size_t, c_void_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p],
}


def _open_library() -> Any:
    try:
        return ctypes.CDLL(_LIBRARY)
    except OSError as error:
        raise RuntimeError(
            f"ogive needs NVIDIA's driver for arrays on a GPU, and it did not load: {error}"
        ) from None


class Device:
    """One GPU, in the primary context that PyTorch and CuPy use too."""

    def __init__(self, index: int) -> None:
        self._index, self._library = index, _open_library()
        for name, types in _ARGUMENTS.items():
            getattr(self._library, name).argtypes = types
        self._call("cuInit", 0)
        handle = self._get(c_int, "cuDeviceGet", index)
        major, minor = (
            self._get(c_int, "cuDeviceGetAttribute", part, handle)
            for part in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR)
        )
        self._capability = 10 * major + minor
        if self._capability < _OLDEST_CAPABILITY:
            raise RuntimeError(
                f"GPU {index} has compute capability {major}.{minor}, and Triton needs 8.0 or more; "
                "move the arrays to the CPU"
            )
        self._context = self._get(c_void_p, "cuDevicePrimaryCtxRetain", handle)
        self._loaded: dict[Source, tuple[int, int]] = {}

    def launch(
        self, source: Source, programs: int, arguments: Any, stream: int, cleared: tuple[int, int] | None
    ) -> None:
        """`arguments` holds their addresses. `cleared`: the address and size of memory to zero first."""
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            function, shared_bytes = self._loaded.get(source) or self._load(source)
            if cleared is not None:
                self._call("cuMemsetD8Async", cleared[0], 0, cleared[1], stream)
            grid, block = (programs, 1, 1), (source.warps * WARP, 1, 1)
            self._call("cuLaunchKernel", function, *grid, *block, shared_bytes, stream, arguments, None)
        finally:
            self._get(c_void_p, "cuCtxPopCurrent_v2")

    def _load(self, source: Source) -> tuple[int, int]:
        binary = compile_for(source, self._capability)
        module = self._get(c_void_p, "cuModuleLoadData", binary.cubin)
        function = self._get(c_void_p, "cuModuleGetFunction", module, binary.name.encode())
        if binary.shared_bytes > _SHARED_BYTES_BY_DEFAULT:
            self._call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE, binary.shared_bytes)
        return self._loaded.setdefault(source, (function, binary.shared_bytes))

    def _get(self, kind: Any, name: str, *arguments: Any) -> int:
        result = kind()
        self._call(name, byref(result), *arguments)
        return int(result.value or 0)

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            text = c_char_p()
            self._library.cuGetErrorString(status, byref(text))
            reason = (text.value or b"unknown error").decode()
            hint = "; is the driver older than the CUDA that Triton carries?" * (name == "cuModuleLoadData")
            raise RuntimeError(
                f"on GPU {self._index}, {name} failed with CUDA error {status}: {reason}{hint}"
            )


device = functools.cache(Device)
