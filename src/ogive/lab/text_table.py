"""Find the numbers in a table as NumPy, pandas or a spreadsheet saves it.

Titles, a header, an index and columns of labels are not data. Where a file can be read in two ways,
the error names the option that settles it.
"""

import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Final, NamedTuple

import numpy as np

from ogive.lab.cells import MISSING, is_number, read_cell, resembles_number
from ogive.lab.numbers import Array
from ogive.names import choose

HINT_OPTIONS: Final = "--column, --skip-rows, --index, --decimal and --encoding"
# The layout is worked out from the top of the file, and every later row is held to it.
_SAMPLE_ROWS: Final = 200
_INDEX_NAME: Final = re.compile(r"|#|index|idx|id|row|no\.?|nr\.?|unnamed: \d+", re.IGNORECASE)
_INTEGER: Final = re.compile(r"[-+]?\d+")
_QUOTED: Final = re.compile(r'"[^"]*"')
_COMMENT: Final = re.compile(r"(^|\s)#\s[^\"]*$")


@dataclass(frozen=True)
class Hints:
    """What the user says of the file. Whatever is left unsaid is worked out."""

    columns: tuple[str, ...] = ()  # Names, or numbers from 1.
    skip_rows: int | None = None  # Lines above the data.
    index: bool | None = None
    decimal: str | None = None
    encoding: str | None = None


class Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_table(content: bytes, hints: Hints) -> tuple[Array, str]:
    """Return the numbers (1-D for a single row or column) and, in words, what was left out."""
    delimiter = _delimiter([line for _, line in islice(_lines(content, hints), _SAMPLE_ROWS)], hints)

    def rows(start: int = 0) -> Iterator[Row]:
        return (row for row in _rows(_lines(content, hints), delimiter) if row.line >= start)

    above, body = _split_at_data(list(islice(rows(), _SAMPLE_ROWS)), hints)
    header = above[-1] if above and len(above[-1].cells) > _numeric_columns(body)[-1] else None
    labels = _label_columns(header, body, hints)
    chosen = [_find_column(name, header, body) for name in hints.columns]
    columns = chosen or [column for column in range(_width(body)) if column not in labels]
    if not columns:
        raise ValueError("nothing is left beside the index; give --no-index to read it")
    decimal = hints.decimal or _decimal_mark(rows(body[0].line), columns, delimiter)
    values, filled = _read_columns(rows(body[0].line), columns, body, decimal)
    if not any(filled):
        raise ValueError("the columns that were read are empty; choose others with --column")

    left_out = [f"everything above line {body[0].line}"] if above else []
    if labels and not chosen:
        left_out.append(f"column{'s' * (len(labels) > 1)} {', '.join(str(column + 1) for column in labels)}")
    values = values[:, filled]
    return values.ravel() if 1 in values.shape else values, " and ".join(left_out)


def _lines(content: bytes, hints: Hints) -> Iterator[tuple[int, str]]:
    try:
        # A title in another encoding does no harm, and a spoilt number is refused later.
        text = io.TextIOWrapper(io.BytesIO(content), hints.encoding or "utf-8-sig", errors="replace")
    except LookupError:
        raise ValueError(f"no encoding {hints.encoding!r}; try utf-8, utf-16 or cp1252") from None
    for number, line in enumerate(text, start=1):
        if "\0" in line:
            raise ValueError("neither .npy nor UTF-8 text; save it as .npy or CSV, or give --encoding utf-16")
        line = _COMMENT.sub("", line) if "#" in line else line
        if line.strip():
            yield number, line


def _delimiter(lines: Sequence[str], hints: Hints) -> str:
    """Choose the delimiter by the rows of numbers, since a title may hold any punctuation."""
    bare = [_QUOTED.sub('"', line).strip(" \n") for line in lines]
    wordless = [line for line in bare if re.search(r"\d", line) and not re.search(r"[^\W\de]", line, re.I)]
    evidence = wordless or bare[len(bare) // 2 :]
    for delimiter in ";\t|":
        if any(delimiter in line for line in evidence):
            return delimiter
    if not any("," in line for line in evidence):
        return " " if any(" " in line for line in evidence) else ","
    if hints.decimal == ",":
        return "," if any(re.search(r'",|,"', line) for line in evidence) else " "
    if hints.decimal is None and all(read_cell(line, ",") is not None for line in evidence):
        return _delimiter_or_decimal_comma(bare, evidence)
    return ","


def _delimiter_or_decimal_comma(lines: Sequence[str], evidence: Sequence[str]) -> str:
    """Settle whether lines like `1,5` hold two numbers or one."""
    above = lines[: lines.index(evidence[0])]
    if any(line != line.strip(",") for line in evidence) or (above and "," in above[-1]):
        return ","
    if above or any(re.search(r",0\d", line) for line in evidence):
        return ";"
    raise ValueError(
        f"{evidence[0]!r} may be two numbers or one with a decimal comma; "
        "give --decimal . for two, or --decimal , for one"
    )


def _rows(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    starts: list[int] = []

    def texts() -> Iterator[str]:
        for number, line in lines:
            starts.append(number)
            yield line.strip() if delimiter == " " else line

    try:
        for cells in csv.reader(texts(), delimiter=delimiter, skipinitialspace=True):
            row = Row(starts[0], [cell.strip() for cell in cells])
            starts.clear()
            # A lone "" is how pandas keeps a missing value from looking like a blank line.
            if any(row.cells) or cells == [""]:
                yield row
    except csv.Error as error:
        raise ValueError(f"line {starts[0]}: {error}; is a closing quote missing?") from None


def _width(rows: Iterable[Row]) -> int:
    return max(len(row.cells) for row in rows)


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    return sorted({column for row in rows for column, cell in enumerate(row.cells) if resembles_number(cell)})


def _split_at_data(rows: list[Row], hints: Hints) -> tuple[list[Row], list[Row]]:
    """Part the titles and the header from the data."""
    below = [row for row in rows if row.line > (hints.skip_rows or 0)]
    if hints.skip_rows is not None and not _numeric_columns(below):
        raise ValueError(f"no numbers follow line {hints.skip_rows}; check --skip-rows")
    if hints.skip_rows is not None:
        return rows[: len(rows) - len(below)], below
    columns = _numeric_columns(rows[len(rows) // 2 :]) or _numeric_columns(rows)
    if not columns:
        where = "it" if len(rows) < _SAMPLE_ROWS else f"its first {_SAMPLE_ROWS} rows"
        raise ValueError(f"no numbers in {where}; give a .npy file or a table of numbers")

    def is_data(row: Row) -> bool:
        filled = [cell for column in columns if (cell := row.at(column)) not in MISSING]
        return all(map(resembles_number, filled)) and bool(filled)

    start = next((position for position, row in enumerate(rows) if is_data(row)), 0)
    while start and set(rows[start - 1].cells) <= MISSING:
        start -= 1
    if start:
        _check_is_header(rows[start - 1], columns, under_text=start > 1)
    named = start > 0 and all(rows[start - 1].at(column) for column in columns)
    if not named and _is_header_of_numbers(rows[start], rows[start + 1 :], columns):
        start += 1
    return rows[:start], rows[start:]


def _header_or_data(row: Row) -> ValueError:
    shown = ", ".join(row.cells[:4]) + ", …" * (len(row.cells) > 4)
    return ValueError(
        f"line {row.line} ({shown}) may be a header or data; "
        f"give --skip-rows {row.line} to leave it out, or --skip-rows {row.line - 1} to read it"
    )


def _are_default_names(cells: Sequence[str]) -> bool:
    return bool(cells) and all(cell == str(position) for position, cell in enumerate(cells))


def _check_is_header(row: Row, columns: Sequence[int], under_text: bool) -> None:
    """Do not let a first row of data with a slip in it pass for a header."""
    slip = r"[-+.]?\d\S*|#\S+[!?]" + r"|.*\d[.,．]\d+" * under_text
    numbers = [cell for column in columns if re.fullmatch(slip, cell := row.at(column))]
    if numbers and len(row.cells) > columns[-1] and not _are_default_names(numbers):
        raise _header_or_data(row)


def _is_header_of_numbers(first: Row, rest: Sequence[Row], columns: Sequence[int]) -> bool:
    """Whether `first` holds column names that happen to be numbers, such as pandas' own 0, 1, 2."""
    names = [first.at(column) for column in columns if first.at(column)]
    if not names or not _numeric_columns(rest):
        return False
    if not first.cells[0] and all(row.cells[0] for row in rest):
        down = [row.cells[0].removesuffix(".0") for row in rest]
        if (
            _are_default_names(names)
            or (len(down) > 1 and _are_default_names(down))
            or not any(map(is_number, down))
        ):
            return True
        if all(_INTEGER.fullmatch(row.cells[0]) for row in rest):
            raise _header_or_data(first)
    if not _are_default_names(names):
        return False
    # pandas writes every float in full (1.0), and never mixes floats and integers in a column.
    below = [[cell for row in rest if (cell := row.at(column))] for column in columns]
    kinds = [{bool(_INTEGER.fullmatch(cell)) for cell in cells} for cells in below]
    if any(len(kind) == 2 for kind in kinds):
        return False
    if any(re.search(r"[.,](0$|\d{7})", cell) for cells in below for cell in cells):
        return True
    if len(names) > 1 and all(kind == {False} for kind in kinds):
        return True
    raise _header_or_data(first)


def _label_columns(header: Row | None, body: Sequence[Row], hints: Hints) -> list[int]:
    """Find the index, and the columns of text."""
    numeric = _numeric_columns(body)
    used = [column for column in range(_width(body)) if any(row.at(column) for row in body)]
    text = [column for column in used if column not in numeric and _holds_text(body, column)]
    first = used[0]
    if len(body) == 1 and not header:
        text = [column for column in text if column < numeric[0]]  # One cell is no column: it is a slip.
    if hints.index is not None:
        return sorted({first, *text}) if hints.index else text
    if hints.columns or len(used) == 1:
        return text
    named_as_index = 0
    while header and named_as_index < numeric[-1] and _INDEX_NAME.fullmatch(header.at(named_as_index)):
        named_as_index += 1
    if first >= named_as_index and len(body) > 1 and _are_default_names([row.at(first) for row in body]):
        raise ValueError(
            f"column {first + 1} counts 0, 1, … and may be an index or data; "
            "give --index to leave it out, or --no-index to read it"
        )
    return [column for column in used if column < named_as_index or column in text]


def _holds_text(rows: Sequence[Row], column: int) -> bool:
    return any(row.at(column) not in MISSING for row in rows)


def _find_column(name: str, header: Row | None, body: Sequence[Row]) -> int:
    names = header.cells if header else []
    if name not in names:
        numbers = [str(column + 1) for column in range(_width(body))]
        if name in numbers:
            return int(name) - 1
        name = choose("column", name, [name for name in names if name] or numbers)
    if names.count(name) > 1:
        raise ValueError(f"several columns are named {name!r}; give --column its number, counting from 1")
    return names.index(name) if name in names else int(name) - 1


def _decimal_mark(rows: Iterable[Row], columns: Sequence[int], delimiter: str) -> str:
    """Take the mark from the first cell that can be read in only one way."""
    doubt = ""
    for row in rows:
        for cell in map(row.at, columns):
            if "." not in cell and "," not in cell:
                continue
            marks = [mark for mark in ".," if read_cell(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
            if "." in cell and delimiter != ";":
                return "."
            if marks and not doubt:
                doubt = f"line {row.line}: the mark in {cell!r} may be decimal or may group thousands"
    if doubt:
        raise ValueError(f"{doubt}; give --decimal . or --decimal , to name the decimal mark")
    return "."


def _read_columns(
    rows: Iterable[Row], columns: Sequence[int], sample: Sequence[Row], decimal: str
) -> tuple[Array, list[bool]]:
    """Return the table, and for each column whether any cell of it was filled."""
    values = array("d")
    filled = [False] * len(columns)
    width, last_needed = _width(sample), min(_numeric_columns(sample)[-1], max(columns))
    for row in rows:
        if any(row.cells[width:]) or len(row.cells) <= last_needed:
            raise ValueError(
                f"line {row.line} has {len(row.cells)} cell{'s' * (len(row.cells) > 1)} where others have "
                f"{width}; make the rows equally long, or leave out the lines above the data with --skip-rows"
            )
        for position, column in enumerate(columns):
            cell = row.at(column)
            number = read_cell(cell, decimal)
            if number is None:
                raise ValueError(
                    f"line {row.line}: {cell[:40]!r} is not a number with the decimal mark {decimal!r}; "
                    "correct it, or choose what to read with --column, --skip-rows or --decimal"
                )
            values.append(number)
            filled[position] |= bool(cell)
    return np.frombuffer(values).reshape(-1, len(columns)), filled
