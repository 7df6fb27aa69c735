"""The matrix of `ogive support` in each output format."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Final

from ogive.backends import Host
from ogive.lab.formats import csv_lines, grid, json_lines, markdown_text
from ogive.lab.hosts import titles
from ogive.lab.support import CRASHED, NOT_AVAILABLE, SUPPORTED, UNSUPPORTED, Result, Survey

_MARKS: Final = {UNSUPPORTED: "-", CRASHED: "!", NOT_AVAILABLE: "?"}
_LEGEND: Final = {
    SUPPORTED: "F runs forward, B runs backward",
    **{status: f"{mark} {status}" for status, mark in _MARKS.items()},
}
_CELL_WIDTH: Final = 5
_MOST_REASONS: Final = 5

Column = tuple[str, str]  # A mode and a dtype.


def report(survey: Survey, output_format: str, width: int | None) -> Iterator[str]:
    records = [result.record() for result in survey.results]
    if output_format == "json":
        backends = [
            {"backend": place.host.name, "label": place.host.label, **info}
            for place, info in survey.info.items()
        ]
        yield from json_lines(records, backends=backends)
    elif records and output_format == "csv":
        yield from csv_lines(list(records[0]), records)
    elif records:
        markdown = output_format == "markdown"
        yield "\n\n".join(_paragraphs(survey, markdown, width))


def _paragraphs(survey: Survey, markdown: bool, width: int | None) -> Iterator[str]:
    def prose(lines: Sequence[str]) -> str:
        if markdown:
            return "\n".join(f"- {markdown_text(line)}" for line in lines)
        return "\n".join(textwrap.fill(line, width or 120, subsequent_indent="  ") for line in lines)

    ran = [result for result in survey.results if result.place in survey.info]
    for host, title in titles(survey.hosts).items():
        own = (result for result in ran if result.place.host == host)
        for device, group in groupby(own, lambda result: result.place.device):
            results = list(group)
            info = survey.info[results[0].place]
            label = f" [{host.label}]" * (host.label != host.name)
            heading = f"{title} {info['version']}{label}, {device} ({info['hardware']})"
            yield f"### {markdown_text(heading)}" if markdown else heading
            yield _matrix(results, markdown)
            if reasons := _reasons(results):
                yield prose(reasons)
        if absences := _absences(survey, host, title):
            yield prose(absences)
    if statuses := {result.status for result in ran}:
        yield prose([", ".join(words for status, words in _LEGEND.items() if status in statuses) + "."])


def _matrix(results: Sequence[Result], markdown: bool) -> str:
    """A row for each operator, and for each mode and dtype a cell with a mark for each pass."""
    marks: dict[tuple[str, str], dict[Column, str]] = {}
    for result in results:
        trial = result.trial
        row = marks.setdefault((trial.record.name, trial.entry or "none"), {})
        column = result.place.mode, trial.dtype
        row[column] = row.get(column, "") + _MARKS.get(result.status, trial.direction[0].upper())
    columns = list(dict.fromkeys(column for row in marks.values() for column in row))
    rows = [[*names, *(row.get(column, "") for column in columns)] for names, row in marks.items()]
    if markdown:
        headers = ["Function", "Entry point", *map(" ".join, columns)]
        return grid(headers, rows, markdown=True, text_columns=len(headers))
    return "\n".join(_narrow_table(columns, rows))


def _narrow_table(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Two modes by four dtypes in 80 columns, which leaves no room for rules."""
    firsts = [position == 0 or columns[position - 1][0] != mode for position, (mode, _) in enumerate(columns)]
    modes = ["", "", *(mode * first for (mode, _), first in zip(columns, firsts, strict=True))]
    dtypes = ["function", "entry point", *(dtype.replace("float", "f") for _, dtype in columns)]
    name_width, entry_width = (max(len(row[position]) for row in (dtypes, *rows)) for position in (0, 1))
    previous = ""
    for name, entry, *cells in (modes, dtypes, *rows):
        spaced = ("  " * first + cell.ljust(_CELL_WIDTH) for cell, first in zip(cells, firsts, strict=True))
        yield f"  {name * (name != previous):<{name_width}}  {entry:<{entry_width}}{''.join(spaced)}".rstrip()
        previous = name


def _reasons(results: Sequence[Result]) -> list[str]:
    """The commonest reasons for "unsupported", each after an operator that gave it."""
    by_reason: dict[str, list[Result]] = {}
    for result in results:
        if result.status == UNSUPPORTED:
            by_reason.setdefault(str(result.error), []).append(result)
    lines = []
    for first, *others in sorted(by_reason.values(), key=len, reverse=True)[:_MOST_REASONS]:
        trial = first.trial
        cell = " ".join(
            filter(None, (trial.record.name, trial.entry, first.place.mode, trial.dtype, trial.direction))
        )
        lines.append(cell + f", and {len(others)} more" * bool(others) + f": {first.error}")
    if len(by_reason) > _MOST_REASONS:
        lines.append(f"`--format json` has the {len(by_reason) - _MOST_REASONS} rarer reasons too.")
    return lines


def _absences(survey: Survey, host: Host, title: str) -> list[str]:
    unstarted = (r for r in survey.results if r.place.host == host and r.place not in survey.info)
    by_device = {result.place.device: result.status for result in unstarted}
    return [
        f"{title}, {' and '.join(device for device, _ in group)}: {status}."
        for status, group in groupby(by_device.items(), lambda item: item[1])
    ]
