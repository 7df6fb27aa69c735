"""Numbers as users type them, and as the tables show them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ogive.dtypes import numpy_dtype

Array = NDArray[Any]


def parse_numbers(text: str, option: str) -> list[float]:
    """Read a list such as `-1,0.5,nan`, given to `option`."""
    words = re.split(r"\s*[,;:]\s*|\s+", text.strip().removeprefix("[").removesuffix("]").strip())
    return [_parse_number(word, option) for word in words]


def _parse_number(word: str, option: str) -> float:
    spelling = word.lower().replace("−", "-")
    try:
        number = float.fromhex(spelling) if "0x" in spelling else float(spelling)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{option}: {word!r} is not a number; write numbers like -1, 0.5, 1e-3, inf or nan, "
            "with commas between"
        ) from None
    if np.isinf(number) and "inf" not in spelling:
        raise ValueError(f"{option}: {word} is too large for any dtype; write inf if that is meant")
    return number


def parse_parameters(assignments: Iterable[str]) -> dict[str, float | list[float]]:
    """Read `--param` values such as `beta=2` or `weight=0.1,0.2`."""
    parameters: dict[str, float | list[float]] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise ValueError(f"--param takes NAME=NUMBER, such as beta=2, not {assignment!r}")
        if name in parameters:
            raise ValueError(f"--param {name} is given twice; give it once")
        numbers = parse_numbers(text, f"--param {name}")
        parameters[name] = numbers[0] if len(numbers) == 1 else numbers
    return parameters


def rounded(values: ArrayLike, dtype: str, name: str) -> Array:
    """Round real numbers to `dtype`, refusing any that would turn infinite."""
    given = np.asarray(values)
    if not np.can_cast(given.dtype, np.float64, "same_kind"):
        raise ValueError(f"{name} must be real numbers, not {given.dtype}")
    with np.errstate(all="ignore"):
        result = given.astype(numpy_dtype(dtype), order="C")
        overflowed = np.isinf(result) & np.isfinite(given)
    if overflowed.any():
        raise ValueError(f"{name} = {given[overflowed][0]} is too large for {dtype}; choose a wider dtype")
    return result


def number_text(number: Any) -> str:
    """Spell a NumPy or Python number in the fewest digits that tell it from its neighbours."""
    return str(number).removesuffix(".0")


def exact_text(number: float, dtype: str) -> str:
    """Spell an exact value with enough digits to show how `dtype` rounds it."""
    digits = {"float16": 6, "bfloat16": 6, "float32": 9}.get(dtype)
    return f"{number:.{digits}g}" if digits else number_text(float(number))


def ulp_text(error: float) -> str:
    return f"{error:.2f}" if error < 1e4 else f"{error:.1e}"
