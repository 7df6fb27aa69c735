"""The output formats that the commands share. Each writer yields lines, so a report of any size streams."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, Final

FORMATS: Final = ("table", "markdown", "csv", "json")
FORMAT_VERSION: Final = 1

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r")
# Brackets make a link only before "(", and an underscore inside a word is plain.
_MARKDOWN_MARKS: Final = re.compile(r"[\\`*<>|&~$]|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])")


def jsonable(value: Any) -> Any:
    """Return `value` with its non-finite floats as "nan", "inf" and "-inf", which JSON cannot hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(float(value))
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return value


def json_lines(results: Iterable[Mapping[str, Any]], **more: Any) -> Iterator[str]:
    """Yield `{"format_version": 1, "results": [...]}`, a result to a line.

    The fields in `more` follow the results and are read only then, so making the results may fill them.
    """
    yield f'{{"format_version": {FORMAT_VERSION}, "results": ['
    lines = (f"  {json.dumps(jsonable(result))}" for result in results)
    for line, following in pairwise(chain(lines, [""])):
        yield f"{line}," if following else line
    fields = (f", {json.dumps(name)}: {json.dumps(jsonable(value))}" for name, value in more.items())
    yield f"]{''.join(fields)}}}"


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Yield a header, then the named columns of each row."""
    yield _csv_line(columns)
    for row in rows:
        yield _csv_line([row[column] for column in columns])


def _csv_line(cells: Sequence[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in cells
    )
    return line.getvalue().removesuffix("\r\n")


def markdown_text(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is."""
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", text)


def grid(
    headers: Sequence[str], rows: Iterable[Sequence[str]], *, markdown: bool = False, text_columns: int = 0
) -> str:
    """Draw cells that are already text: the first `text_columns` flush left, the numbers flush right."""
    from tabulate import tabulate

    escape = markdown_text if markdown else str
    return tabulate(
        [[escape(cell) for cell in row] for row in rows],
        [escape(header) for header in headers],
        tablefmt="pipe" if markdown else "fancy_grid",
        disable_numparse=True,
        colalign=["left" if column < text_columns else "right" for column in range(len(headers))],
    )
