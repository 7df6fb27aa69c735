"""What native code needs of CPython: its functions, its objects' layout, and a way to be called."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from typing import Any

# An object's type is the last field of its header. A float's value or an array's data pointer comes next.
TYPE_OFFSET, BODY_OFFSET = object.__basicsize__ - 8, object.__basicsize__
_METH_FASTCALL = 0x80


def python_api(name: str) -> int:
    """The address of one of the interpreter's functions."""
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


def capsule_pointer(capsule: object, name: bytes | None) -> int:
    read = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(read(python_api("PyCapsule_GetPointer"))(capsule, name))


def immortal(size: int) -> int:
    """Zeroed memory that outlives the interpreter, on a cache line."""
    allocate = ctypes.PYFUNCTYPE(*[ctypes.c_size_t] * 3)(python_api("PyMem_RawCalloc"))
    if not (address := allocate(size + 128, 1)):
        raise MemoryError
    return int(address + 127) & -128


def builtin(name: str, address: int, own: object = None) -> Callable[..., Any]:
    """A Python function for native code that takes (own, arguments, count). A ctypes call costs far more."""
    definition = immortal(32 + len(name) + 1)
    fields = struct.pack("4q", definition + 32, address, _METH_FASTCALL, 0) + name.encode()
    ctypes.memmove(definition, fields, len(fields))
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    function: Callable[..., Any] = create(python_api("PyCFunction_NewEx"))(definition, own, None)
    return function
