"""The parts of NumPy's C interface that native code uses. They are the same in NumPy 1.26 and 2."""

from __future__ import annotations

import ctypes

import numpy as np

from ogive.cpu.code import INT, Word
from ogive.cpu.interpreter import BODY_OFFSET, capsule_pointer

# Places in NumPy's table of functions.
RETURN_SCALAR, NEW_FROM_DESCR, SET_HANDLER, DEFAULT_HANDLER = 76, 94, 304, 306
C_CONTIGUOUS, WRITEABLE = 0x1, 0x400


def numpy_api(place: int) -> int:
    core = np._core if int(np.__version__.partition(".")[0]) >= 2 else np.core  # type: ignore[attr-defined]
    return ctypes.c_size_t.from_address(capsule_pointer(core.multiarray._ARRAY_API, None) + 8 * place).value


class ArrayObject:
    """The fields of the ndarray at an address."""

    def __init__(self, address: Word) -> None:
        code, body = address.code, address + BODY_OFFSET
        self.data, self.shape, self.strides = body[0], body[2], body[3]
        self.rank, self.flags = (
            Word(code, code.builder.zext(code.load(INT, body + 8 * field), address.value.type))
            for field in (1, 6)
        )
        # The dtype's kind, byte order and type number, which share a word.
        self.dtype_code = (body[5] + BODY_OFFSET)[1]
