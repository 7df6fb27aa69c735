"""An audit's report as one self-contained page."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

import jinja2

from ogive.backends import BACKENDS
from ogive.dtypes import FORMATS
from ogive.lab.audit.page_chart import Chart, short_ulp
from ogive.lab.audit.records import KINDS, SIDES, STATUS_WORDS, Finding, Report, Result, Side
from ogive.lab.numbers import exact_text, ulp_text

# The heat map's colours, from `heat0` on.
HEAT_WORDS: Final = (
    "within 1 ULP",
    "within 4 ULP",
    "under half the digits lost",
    "over half lost",
    "no digit right",
    "NaN or infinite",
)
_STATUS_MARKS: Final = {"crashed": "✕", "unsupported": "–", "unavailable": "n/a", "ran": "·"}
_HEADLINES: Final = 6


class Column(NamedTuple):
    label: str
    mode: str
    device: str


class Heading(NamedTuple):
    title: str
    note: str


class Tile(NamedTuple):
    """What a cell of the heat map shows of its operators' values, or of their gradients."""

    style: str
    text: str
    words: str
    findings: int


@dataclass(frozen=True)
class Cell:
    """A function on one backend in one dtype, at each entry point that was audited."""

    id: str
    function: str
    dtype: str
    heading: Heading
    results: list[Result]

    def tile(self, side: Side) -> Tile:
        measured = [measurement for result in self.results if (measurement := result[side])]
        # Gradients are not tried where the values did not run.
        statuses = {(result[side] or result["values"])["status"] for result in self.results}
        findings = sum(finding["of"] == side for result in self.results for finding in result["findings"])
        errors = [float(point["ulp"]) for measurement in measured if (point := measurement["normal"])]
        if errors and "crashed" not in statuses:
            worst = max(errors)
            return Tile(
                f"heat{heat(worst, self.dtype)}", short_ulp(worst), f"{ulp_text(worst)} ULP", findings
            )
        status = next(status for status in _STATUS_MARKS if status in statuses)
        return Tile(status, _STATUS_MARKS[status], STATUS_WORDS[status], findings)


Headline = tuple[Cell, Result, Finding]


def heat(ulp: float, dtype: str) -> int:
    """The place of an error in `HEAT_WORDS`."""
    bits = FORMATS[dtype].fraction_bits
    return sum(ulp > limit for limit in (1, 4, 2 ** (bits / 2), 2 ** (bits - 1))) + math.isinf(ulp)


def render(report: Report) -> str:
    """The page for a report, as the audit makes it or as `json.load` reads it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        ulp=lambda error: ulp_text(float(error)),
        number=lambda number, dtype: exact_text(float(number), dtype),
        kind=lambda kind: KINDS.get(kind, kind),
    )
    results = report["results"]
    headings = _headings(report)
    cells = _cells(results, headings)
    script = environment.get_template("page.js").render()
    page = environment.get_template("page.html").render(
        report=report,
        headings=headings,
        cells=cells,
        functions=list(dict.fromkeys(result["function"] for result in results)),
        charts={dtype: Chart(report["bins"], dtype) for dtype, _, _ in cells},
        sides=SIDES if any(result["gradients"] for result in results) else SIDES[:1],
        references=_references(results),
        headlines=_headlines(list(cells.values())),
        counts=Counter(result["status"] for result in results),
        heat_words=HEAT_WORDS,
        status_marks=_STATUS_MARKS,
        status_words=STATUS_WORDS,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # A label can hold bytes from the command line that are not text, which could not be written as UTF-8.
    return page.encode(errors="backslashreplace").decode()


def _column(result: Result) -> Column:
    return Column(result["label"], result["mode"], result["device"])


def _headings(report: Report) -> dict[Column, Heading]:
    """Name each column by its framework and version, and by whatever else tells it from its neighbours."""
    firsts = {_column(result): result for result in report["results"]}
    headings = {}
    for column, result in firsts.items():
        backend = BACKENDS.get(result["backend"])
        title = backend.title if backend else column.label
        twins = [other for other in firsts if firsts[other]["backend"] == result["backend"]]
        labels, modes, devices = (list(dict.fromkeys(field)) for field in zip(*twins, strict=True))
        if backend and len(labels) > 1:
            title += f" ({labels.index(column.label) + 1})"
        notes = [result["version"], column.mode * (len(modes) > 1), column.device * (len(devices) > 1)]
        headings[column] = Heading(title, " ".join(filter(None, notes)))
    return headings


def _cells(results: Sequence[Result], headings: dict[Column, Heading]) -> dict[tuple[str, str, Column], Cell]:
    numbers = {column: number for number, column in enumerate(headings, 1)}
    cells: dict[tuple[str, str, Column], Cell] = {}
    for result in results:
        dtype, function, column = key = result["dtype"], result["function"], _column(result)
        cell = Cell(f"{function}-{dtype}-{numbers[column]}", function, dtype, headings[column], [])
        cells.setdefault(key, cell).results.append(result)
    return cells


def _references(results: Sequence[Result]) -> dict[str, Result]:
    """ogive's own results by the id of their curve, which the others' plots draw again for scale."""
    return {
        f"{result['function']}-{result['dtype']}-{side}": result
        for result in results
        for side in SIDES
        if result["backend"] == "ogive" and (measurement := result[side]) and measurement["profile"]
    }


def _headlines(cells: Sequence[Cell]) -> list[Headline]:
    """The likeliest findings, with the backends taking turns and no function named twice."""
    found = [(cell, result, each) for cell in cells for result in cell.results for each in result["findings"]]
    turns: Counter[Heading] = Counter()
    chosen: list[Headline] = []
    while found and len(chosen) < _HEADLINES:
        chosen.append(min(found, key=lambda each: (turns[each[0].heading], -each[2]["likelihood"])))
        cell = chosen[-1][0]
        turns[cell.heading] += 1
        found = [each for each in found if each[0].function != cell.function]
    return chosen
