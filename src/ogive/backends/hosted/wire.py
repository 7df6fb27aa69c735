"""A message is the length of a JSON header, the header, and the raw bytes of each array that it lists."""

from __future__ import annotations

import json
import struct
from typing import IO, TYPE_CHECKING, Any, Dict, List, Sequence, Tuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

Header = Dict[str, Any]
Message = Tuple[Header, List["NDArray[Any]"]]

GREETING = b"\0ogive worker\0"
# A host may lack ml_dtypes, so in a worker an array of uint16 is the bits of bfloat16.
STORAGE = {"float16": "<f2", "bfloat16": "<u2", "float32": "<f4", "float64": "<f8"}
_LENGTH = struct.Struct("<I")
_LONGEST_HEADER = 1 << 20


def dtype_name(array: NDArray[Any]) -> str:
    return "bfloat16" if array.dtype.name == "uint16" else str(array.dtype.name)


def send(pipe: IO[bytes], header: Header, arrays: Sequence[NDArray[Any]] = ()) -> None:
    listed = [(dtype_name(array), array.shape) for array in arrays]
    text = json.dumps({**header, "arrays": listed}).encode()
    write_all(pipe, _LENGTH.pack(len(text)) + text)
    for array in arrays:
        write_all(pipe, _bytes_of(array.astype(STORAGE[dtype_name(array)], order="C", copy=False)))


def receive(pipe: IO[bytes]) -> Message:
    (length,) = _LENGTH.unpack(_read(pipe, _LENGTH.size))
    if length > _LONGEST_HEADER:
        raise ValueError("not a message")
    header = json.loads(_read(pipe, length))
    arrays = []
    for dtype, shape in header.pop("arrays"):
        import numpy as np  # Not before a worker has set the limits on its threads.

        arrays.append(np.empty(shape, STORAGE[dtype]))
        _fill(pipe, _bytes_of(arrays[-1]))
    return header, arrays


def await_greeting(pipe: IO[bytes]) -> None:
    """Pass over whatever a login script or a container's banner printed first."""
    seen = b""
    while seen != GREETING:
        seen = (seen + _read(pipe, 1))[-len(GREETING) :]


def write_all(pipe: IO[bytes], data: bytes | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[pipe.write(rest) :]


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view("u1").data


def _read(pipe: IO[bytes], length: int) -> bytes:
    data = bytearray(length)
    _fill(pipe, memoryview(data))
    return bytes(data)


def _fill(pipe: Any, rest: memoryview) -> None:
    while rest:
        count = pipe.readinto(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
