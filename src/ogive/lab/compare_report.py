"""The tables, CSV and JSON of `ogive compare`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final

import numpy as np

from ogive.backends import Host, Unsupported
from ogive.lab.cases import DERIVATIVES
from ogive.lab.compare import Job
from ogive.lab.comparison import Comparison, Outcome
from ogive.lab.formats import csv_lines, grid, json_lines, jsonable, markdown_text
from ogive.lab.hosts import titles
from ogive.lab.numbers import exact_text, number_text, ulp_text
from ogive.lab.verdict import verdict

MOST_ROWS: Final = 50
WORST_ROWS: Final = 10


def report(
    job: Job, comparisons: Iterable[Comparison], output_format: str, width: int | None
) -> Iterator[str]:
    """Yield the report's lines as the comparisons arrive. A table wider than `width` is drawn in parts."""
    if output_format == "json":
        return _json(job, comparisons)
    if output_format == "csv":
        return _csv(job, comparisons)
    return _Page(job, markdown=output_format == "markdown", width=width).lines(comparisons)


def _json(job: Job, comparisons: Iterable[Comparison]) -> Iterator[str]:
    backends: list[dict[str, Any]] = []
    missing: list[dict[str, Any]] = []

    def results() -> Iterator[dict[str, Any]]:
        for comparison in comparisons:
            yield from comparison.records()
        backends.extend(
            {"backend": host.name, "label": host.label, **info} for host, info in job.info.items()
        )
        missing.extend(
            {
                "function": gap.function,
                "backend": gap.host.name,
                "label": gap.host.label,
                "reason": str(gap.error),
            }
            for gap in job.gaps
        )

    return json_lines(results(), backends=backends, missing=missing)


def _csv(job: Job, comparisons: Iterable[Comparison]) -> Iterator[str]:
    others = dict.fromkeys((name for case in job.cases for name in case.others), "")
    columns = ["function", "backend", "label", "dtype", "x", *others, "output", "exact", "ulp"]
    columns += ["index", "derivative", "parameters"]
    rows = (
        others
        | record
        | {
            name: json.dumps(jsonable(value))
            for name, value in record.items()
            if isinstance(value, list | dict)
        }
        for comparison in comparisons
        for record in comparison.records()
    )
    return csv_lines(columns, rows)


class _Page:
    """The report for people: for each function a heading, a table and a verdict on each backend."""

    def __init__(self, job: Job, markdown: bool, width: int | None) -> None:
        self._job = job
        self._markdown = markdown
        self._width = None if markdown else width
        self._titles = titles(job.hosts)

    def lines(self, comparisons: Iterable[Comparison]) -> Iterator[str]:
        for comparison in comparisons:
            yield from self._heading(comparison)
            yield from self._tables(comparison)
            for outcome in comparison.outcomes:
                judged = f"{self._titles[outcome.host]} [{outcome.operator}]"
                yield self._item(f"{judged}: {verdict(comparison, outcome)}")
            for gap in comparison.gaps:
                said = f"not run: {gap.error}" if isinstance(gap.error, Unsupported) else "failed."
                yield self._item(f"{self._titles[gap.host]}: {said}")
            yield ""
        if self._job.info:
            yield from self._paragraph("Errors are in units in the last place (ULP). The backends were:")
        for host, info in self._job.info.items():
            yield self._item(self._describe(host, info))

    def _item(self, text: str) -> str:
        return f"- {markdown_text(text)}" if self._markdown else f"  {text}"

    def _paragraph(self, text: str) -> list[str]:
        return [markdown_text(text), ""] if self._markdown else [text]

    def _describe(self, host: Host, info: dict[str, str]) -> str:
        hosted = f", from {host.label}" if host.label != host.name else ""
        return f"{self._titles[host]} {info['version']} on {info['device']} in {info['mode']} mode{hosted}"

    def _heading(self, comparison: Comparison) -> list[str]:
        case, x = comparison.case, comparison.operands[0]
        rows = f"rows along axis {comparison.axis}" if case.record.kind == "row" and x.ndim > 1 else ""
        derivative = DERIVATIVES[case.order] + f" in {case.record.operands[0]}" * bool(
            case.order and case.others
        )
        heading = ", ".join(filter(None, [case.record.title, derivative, case.settings, rows, case.dtype]))
        equation = f"{case.record.name} = {case.record.equation_text}"
        if self._markdown:
            return [f"## {markdown_text(heading)}", "", *self._paragraph(equation)]
        return [f"{heading}:  {equation}"]

    def _tables(self, comparison: Comparison) -> Iterator[str]:
        count = comparison.exact.size
        positions: Sequence[int] = range(count)
        if count > MOST_ROWS and comparison.outcomes:
            yield from self._grid(self._summary(comparison))
            yield from self._paragraph(
                f"The {WORST_ROWS} worst of {count:,} rows (--format csv prints them all):"
            )
            positions = _worst_positions(comparison)
        elif count > MOST_ROWS:
            return
        part: list[Outcome] = []
        for outcome in comparison.outcomes:
            if part and self._too_wide(self._table(comparison, [*part, outcome], positions)):
                yield from self._grid(self._table(comparison, part, positions))
                part = []
            part.append(outcome)
        yield from self._grid(self._table(comparison, part, positions))

    def _grid(self, table: str) -> list[str]:
        return [table, ""] if self._markdown else [table]

    def _too_wide(self, table: str) -> bool:
        return self._width is not None and table.index("\n") > self._width

    def _table(self, comparison: Comparison, outcomes: Sequence[Outcome], positions: Sequence[int]) -> str:
        names = [self._titles[outcome.host] for outcome in outcomes]
        located = comparison.exact.ndim > 1 or comparison.exact.size > MOST_ROWS
        headers = ["Index"] * located + list(comparison.case.record.operands)
        headers += [*(f"{name} Output" for name in names), "Equation Output"]
        headers += ["Error (ULP)"] if len(names) == 1 else [f"{name} ULP" for name in names]
        rows = [
            [
                *[", ".join(map(str, comparison.index(position)))] * located,
                *comparison.input_texts(position),
                *(number_text(outcome.output.flat[position]) for outcome in outcomes),
                exact_text(comparison.exact.flat[position], comparison.case.dtype),
                *(ulp_text(outcome.ulp.flat[position]) for outcome in outcomes),
            ]
            for position in positions
        ]
        return grid(headers, rows, markdown=self._markdown)

    def _summary(self, comparison: Comparison) -> str:
        bound = comparison.case.bound
        headers = ["Backend", "Values", "Median ULP", "99% ULP", "Worst ULP", f"Beyond {bound:g} ULP"]
        rows = [
            [
                self._titles[outcome.host],
                f"{outcome.ulp.size:,}",
                *map(ulp_text, np.quantile(outcome.ulp, [0.5, 0.99, 1], method="higher")),
                f"{np.count_nonzero(outcome.ulp > bound):,}",
            ]
            for outcome in comparison.outcomes
        ]
        return grid(headers, rows, markdown=self._markdown, text_columns=1)


def _worst_positions(comparison: Comparison) -> list[int]:
    """The rows with the largest errors, worst first. Each backend's own worst is among them."""
    errors = [outcome.ulp.ravel() for outcome in comparison.outcomes]
    largest = np.maximum.reduce(errors)
    overall = sorted(np.argpartition(largest, -WORST_ROWS)[-WORST_ROWS:], key=lambda row: -largest[row])
    chosen = list(dict.fromkeys(map(int, [*(error.argmax() for error in errors), *overall])))[:WORST_ROWS]
    return sorted(chosen, key=lambda row: (-largest[row], row))
