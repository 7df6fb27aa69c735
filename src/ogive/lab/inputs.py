"""Read the numbers in a user's file: a `.npy` array, or a table saved as text."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import numpy as np

from ogive.dtypes import numpy_dtype
from ogive.lab.numbers import Array
from ogive.lab.text_table import HINT_OPTIONS, Hints, read_table

MAX_FILE_BYTES: Final = 2**29


@dataclass(frozen=True)
class Input:
    values: Array
    note: str  # What was read and what was left out, for the user to check.


def read_input(path: str | os.PathLike[str], hints: Hints | None = None) -> Input:
    """Read `path`, or raise ValueError naming the file, the cause and the way out."""
    name = os.fspath(path)
    try:
        content = _content(Path(path))
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            values, left_out = _read_npy(content, hints or Hints()), ""
        else:
            values, left_out = read_table(content, hints or Hints())
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    count = " × ".join(f"{length:,}" for length in values.shape) or "1"
    note = f"Read {count} value{'s' * (values.size != 1)} from {name}"
    return Input(values, f"{note}, leaving out {left_out}." if left_out else f"{note}.")


def _content(path: Path) -> bytes:
    content = bytearray()
    too_large = f"larger than {MAX_FILE_BYTES >> 20} MiB, the limit; save a sample of it"
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(too_large)
    # A pipe has no size to ask for.
    with path.open("rb") as file:
        while block := file.read(2**20):
            content += block
            if len(content) > MAX_FILE_BYTES:
                raise ValueError(too_large)
    return bytes(content)


def _read_npy(content: bytes, hints: Hints) -> Array:
    if hints != Hints():
        raise ValueError(f"{HINT_OPTIONS} are for a table of text, not a .npy file")
    try:
        values: Array = np.load(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # A damaged header surfaces as any of half a dozen types.
        raise ValueError(f"not an array of numbers ({error}); save one with numpy.save") from None
    # The format has no name for bfloat16, which numpy.save writes as two bare bytes.
    return values.view(numpy_dtype("bfloat16")) if values.dtype == np.dtype("V2") else values
