"""Find the numbers in a table as NumPy, pandas or a spreadsheet saves it.

Titles, a header, an index and columns of labels are not data. Where a file can be read in two ways,
the error names the option that settles it.
"""

import csv
import io
import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, islice, pairwise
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
# As pandas writes a float, and a spreadsheet does not: 2.0, or more than 15 digits.
_FLOAT_IN_FULL: Final = re.compile(r"[.,]0$|[1-9](?:[.,]?\d){15}")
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

    @property
    def is_empty(self) -> bool:
        # A lone "" is how pandas keeps a missing value from looking like a blank line.
        return not any(self.cells) and self.cells != [""]


def read_table(content: bytes, hints: Hints) -> tuple[Array, str]:
    """Return the numbers (1-D for a single row or column) and, in words, what was left out."""
    written = (line for _, line in _lines(content, hints) if line.strip())
    delimiter = _delimiter(list(islice(written, _SAMPLE_ROWS)), hints)

    def rows(start: int = 0) -> Iterator[Row]:
        return (row for row in _rows(_lines(content, hints), delimiter) if row.line >= start)

    sample = islice((row for row in rows() if not row.is_empty), _SAMPLE_ROWS)
    above, body = _split_at_data(list(sample), hints)
    header = _aligned_header(above[-1], body, hints) if above else None
    labels = _label_columns(header, body, hints)
    chosen = [_find_column(name, header, body) for name in hints.columns]
    columns = chosen or [column for column in range(_width(body)) if column not in labels]
    if not columns:
        raise ValueError("nothing is left beside the index; give --no-index to read it")
    # Empty cells are missing values where a header names their columns, and margins where none does.
    names = header if header and header.at(_numeric_columns(body)[-1]) else Row(body[0].line - 1, [])
    last_above = names.line if hints.skip_rows is None else hints.skip_rows
    start = next(rows(last_above + 1)).line
    decimal = hints.decimal or _decimal_mark(rows(start), columns, delimiter)
    values, filled, passed_over = _read_columns(rows(start), columns, body, decimal)
    if not any(filled):
        raise ValueError("the columns that were read are empty; choose others with --column")

    kept = [full or bool(chosen or names.at(column)) for column, full in zip(columns, filled, strict=True)]
    unread = [] if chosen else sorted({*range(_width(body))} - {*compress(columns, kept)})
    left_out = [f"everything above line {start}"] if next(rows()).line < start else []
    if unread:
        left_out.append(f"column{'s' * (len(unread) > 1)} {', '.join(str(column + 1) for column in unread)}")
    values = values[:, kept]
    return values.ravel() if 1 in values.shape else values, " and ".join(left_out + passed_over)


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
        if line.strip() or "\t" in line:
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
            if line.strip() or delimiter == "\t":
                starts.append(number)
                yield line.strip() if delimiter == " " else line

    try:
        for cells in csv.reader(texts(), delimiter=delimiter, skipinitialspace=True):
            row = Row(starts[0], [cell.strip() for cell in cells])
            starts.clear()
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
    names = rows[start - 1] if start else Row(0, [])
    named = names.at(columns[-1]) or 1 < len(names.cells) == len(rows[start].cells) - 1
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
    default = _are_default_names(names) or _are_default_names([cell for cell in first.cells if cell])
    below = [[cell for row in rest if re.search(r"\d", cell := row.at(column))] for column in columns]
    whole = all(map(str.isdecimal, names)) and len(set(names)) == len(names)
    over_floats = whole and any(_FLOAT_IN_FULL.search(cell) for cells in below for cell in cells)
    lacks_corner = not first.cells[0] or all(len(row.cells) == len(first.cells) + 1 for row in rest)
    if lacks_corner and all(row.cells[0] for row in rest):
        down = [row.cells[0].removesuffix(".0") for row in rest]
        counts = len(down) > 1 and _are_default_names(down)
        if default or over_floats or counts or not any(map(is_number, down)):
            return True
        raise _header_or_data(first)
    if not whole:
        return False
    kinds = [{bool(_INTEGER.fullmatch(cell)) for cell in cells} for cells in below]
    # pandas never mixes floats and integers in a column.
    if {True, False} in kinds or not (default or {False} in kinds):
        return False
    if default and len(names) > 1 and over_floats:
        return True
    raise _header_or_data(first)


def _index_or_data(column: int, reason: str) -> ValueError:
    return ValueError(
        f"{reason}, so column {column + 1} may be an index or data; "
        "give --index to leave it out, or --no-index to read it"
    )


def _counts(body: Sequence[Row], column: int) -> bool:
    """Whether the column goes up by one: from 0, or for long enough to be no accident."""
    cells = [row.at(column) for row in body]
    return (
        len(cells) > (1 if cells[0] == "0" else 2)
        and all(map(str.isdecimal, cells))
        and all(int(after) == int(before) + 1 for before, after in pairwise(cells))
    )


def _aligned_header(above: Row, body: Sequence[Row], hints: Hints) -> Row | None:
    """Set the line above the data over the columns that it names. pandas and R may give the index no cell."""
    numeric = _numeric_columns(body)
    lacking = max(column for row in body for column, cell in enumerate(row.cells) if cell) + 1
    lacking -= len(above.cells)
    if lacking <= 0:
        return above
    whole = [all(_INTEGER.fullmatch(row.at(column)) for row in body) for column in numeric]
    numbered = numeric[0] == 0 and whole[0] and (not all(whole) or _counts(body, 0))
    is_index = numbered or numeric[0] > 0 if hints.index is None else hints.index
    if lacking == 1 and is_index:
        return Row(above.line, ["", *above.cells])
    if hints.index is None and not hints.columns and (lacking == 1 or numbered):
        raise _index_or_data(0, f"line {above.line} has fewer cells than the rows below it")
    return above if len(above.cells) > numeric[-1] else None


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
    if first >= named_as_index and _counts(body, first):
        raise _index_or_data(first, f"the rows count up by one from line {body[0].line}")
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
) -> tuple[Array, list[bool], list[str]]:
    """Return the table, whether each column had any cell filled, and in words the lines passed over."""
    values = array("d")
    filled = [False] * len(columns)
    width, last_needed = _width(sample), min(_numeric_columns(sample)[-1], max(columns))
    empty_rows = blank_lines = previous_line = 0
    for row in rows:
        if row.is_empty:
            empty_rows += 1
            continue
        values.extend([math.nan] * (empty_rows * len(columns)))
        # In a single column, a blank line may have been an empty cell.
        blank_lines += row.line - previous_line - 1 if width == 1 and previous_line else 0
        empty_rows, previous_line = 0, row.line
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
    passed_over = [f"blank lines between the values ({blank_lines:,})"] * bool(blank_lines)
    passed_over += [f"the empty rows below line {previous_line}"] * bool(empty_rows)
    return np.frombuffer(values).reshape(-1, len(columns)), filled, passed_over
