"""The number in one cell of a table, written with a decimal point or a decimal comma."""

import re
from typing import Final

# How pandas, R and spreadsheets write a missing value.
MISSING: Final = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>"})


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping} '’\xa0\u202f]\d{{3}})+|\d*)"
    digits = rf"(?=[{decimal}]?\d){whole}(?:[{decimal}]\d*)?(?:e[-+]?\d+)?"
    return re.compile(rf"[-+−]?(?:{digits}|inf|infinity|nan)", re.IGNORECASE)


_PATTERNS: Final = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON: Final = {
    decimal: str.maketrans(f"{decimal}−", ".-", f"{grouping} '’\xa0\u202f")
    for decimal, grouping in (".,", ",.")
}
_DECORATIONS: Final = str.maketrans("", "", "%$€£¥()[]'\ufffd")


def read_cell(cell: str, decimal: str) -> float | None:
    """Return the number in `cell`, NaN if it is missing, or None if it holds something else."""
    if cell in MISSING:
        return float("nan")
    return float(cell.translate(_TO_PYTHON[decimal])) if _PATTERNS[decimal].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _PATTERNS.values())


def resembles_number(cell: str) -> bool:
    """Whether `cell` is meant as a number, like 12% or $3, and so must not be passed over as a label."""
    return is_number(cell.translate(_DECORATIONS).strip())
