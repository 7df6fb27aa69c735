"""Memory for large outputs: aligned for streaming, and reused, as fresh pages cost more than the work.

NumPy's allocator hook keeps such an array an ordinary one that owns its data.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from ogive.cpu.code import VOID, Code, Shared, Word
from ogive.cpu.interpreter import capsule_pointer, immortal, python_api
from ogive.cpu.jit import compile_module, new_function, once
from ogive.cpu.numpy_api import DEFAULT_HANDLER, SET_HANDLER, numpy_api

# Smaller blocks the C library reuses by itself.
LEAST_BYTES = 1 << 17
# At most this many freed blocks are held back, of at most this size each.
SPARE_BLOCKS, MOST_SPARE_BYTES = 2, 1 << 27
# NumPy's PyDataMem_Handler.
_NAME_BYTES, _ALLOCATOR_OFFSET = 127, 128
_CAPSULE_NAME = b"mem_handler\0"
# Before the data: the address of the underlying block, and the data's size.
_MARGIN, _BLOCK, _SIZE = 128, -1, -2


def _write_allocator(context: int, default_malloc: int, default_free: int) -> list[int]:
    """The addresses of malloc, calloc, realloc and free."""
    spares = immortal(8 * SPARE_BLOCKS)
    malloc = new_function(2)
    calloc, realloc, free = (
        Code(malloc.module, malloc.target, name, 3) for name in ("zeroed", "resize", "release")
    )

    def slot(code: Code, index: int) -> Shared:
        return Shared(code.constant(spares + 8 * index))

    def give_back(data: Word) -> None:
        with data.code.when(data.differs(0)):
            data.code.call(default_free, context, data[_BLOCK], data[_SIZE] + _MARGIN, returns=VOID)

    size, data = malloc.arguments[1], malloc.variable(0)
    for index in range(SPARE_BLOCKS):
        with malloc.when(data.equals(0)):
            spare = slot(malloc, index).exchange(0)
            with malloc.when(spare.differs(0)), malloc.branch(spare[_SIZE].equals(size)) as (fits, otherwise):
                with fits:
                    data.set(spare)
                with otherwise:
                    give_back(slot(malloc, index).exchange(spare))
    with malloc.when(data.equals(0)):
        block = malloc.call(default_malloc, context, size + _MARGIN)
        with malloc.when(block.differs(0)):
            data.set((block + _MARGIN) & -64)
            data[_BLOCK], data[_SIZE] = block, size
    malloc.finish(data)

    # The newest spare pushes the others along, and the oldest out.
    leaving = free.variable(free.arguments[1])
    with free.when(leaving.differs(0)), free.when(leaving[_SIZE] <= MOST_SPARE_BYTES):
        for index in range(SPARE_BLOCKS):
            with free.when(leaving.differs(0)):
                leaving.set(slot(free, index).exchange(leaving))
    give_back(leaving)
    free.finish()

    size = calloc.arguments[1] * calloc.arguments[2]
    zeroed = calloc.call(malloc, 0, size)
    with calloc.when(zeroed.differs(0)):
        calloc.clear(zeroed, size)
    calloc.finish(zeroed)

    _, old, size = realloc.arguments
    new = realloc.call(malloc, 0, size)
    with realloc.when(realloc.both(new.differs(0), old.differs(0))):
        realloc.copy_bytes(new, old, size.at_most(old[_SIZE]))
        give_back(old)
    realloc.finish(new)
    return list(map(compile_module(malloc, effort=0), (malloc, calloc, realloc, free)))


@once
def handler() -> object:
    """The allocator, as the capsule that NumPy takes."""
    default = capsule_pointer(ctypes.py_object.from_address(numpy_api(DEFAULT_HANDLER)).value, _CAPSULE_NAME)
    context, malloc, _, _, free = struct.unpack("5q", ctypes.string_at(default + _ALLOCATOR_OFFSET, 40))
    fields = struct.pack(f"{_NAME_BYTES}sB5q", b"ogive", 1, 0, *_write_allocator(context, malloc, free))
    address = immortal(len(fields) + len(_CAPSULE_NAME))
    ctypes.memmove(address, fields + _CAPSULE_NAME, len(fields) + len(_CAPSULE_NAME))
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(python_api("PyCapsule_New"))
    return new_capsule(address, address + len(fields), None)


_set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(numpy_api(SET_HANDLER))


def allocate(make: Callable[..., NDArray[Any]], *arguments: Any) -> NDArray[Any]:
    """Call np.empty or np.empty_like. The array starts on a cache line."""
    previous = _set_handler(handler())
    try:
        return make(*arguments)
    finally:
        _set_handler(previous)
