"""An audit's report as a table, Markdown, CSV or JSON."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any, Final

from ogive.lab.audit import wording
from ogive.lab.audit.records import KINDS, SIDES, STATUS_WORDS, Finding, Measurement, Report, Result
from ogive.lab.formats import csv_lines, grid, json_lines, jsonable, markdown_text

_MOST_FINDINGS: Final = 10
# So few operators get all their figures, findings and conventions.
_FEW: Final = 3
_COLUMNS: Final = ("function", "backend", "label", "entry", "mode", "device", "dtype", "status", "max_ulp")
_GROUPS: Final = ("normal", "subnormal", "special", "absolute")


def operator_name(result: Result) -> str:
    return (
        f"{result['label']} {result['operator'] or result['function']} [{result['dtype']}, {result['mode']}]"
    )


def json_report(report: Report) -> Iterator[str]:
    rest = {name: value for name, value in report.items() if name not in ("format_version", "results")}
    return json_lines(report["results"], **rest)


def summary(report: Report, output_format: str, width: int | None = None) -> Iterator[str]:
    if output_format == "json":
        return json_report(report)
    if output_format == "csv":
        return csv_lines(
            [*_COLUMNS, "worst_input", "gradient_ulp", "findings", "reason"], map(_csv_row, report["results"])
        )
    return _Page(report, output_format == "markdown", width).lines()


def _csv_row(result: Result) -> dict[str, Any]:
    gradient, given = result["gradients"] and result["gradients"]["normal"], result["worst_input"]
    return {
        **result,
        "worst_input": json.dumps(jsonable(given)) if isinstance(given, list | dict) else given,
        "gradient_ulp": gradient["ulp"] if gradient else None,
        "findings": " ".join(dict.fromkeys(f"{each['of']}:{each['kind']}" for each in result["findings"])),
    }


def figure(measured: Measurement | None) -> str:
    """The worst normal error, or why there is none."""
    if measured is None:
        return ""
    if measured["status"] != "ran":
        return STATUS_WORDS[measured["status"]]
    return wording.ulp_words(measured["normal"]["ulp"] if measured["normal"] else 0)


def _cell(result: Result) -> str:
    slopes = figure(result["gradients"]).replace(STATUS_WORDS["unsupported"], "–")
    count = len(result["findings"])
    return figure(result["values"]) + f" / {slopes}" * bool(slopes) + f" ({count})" * bool(count)


class _Page:
    def __init__(self, report: Report, markdown: bool, width: int | None) -> None:
        self._report, self._results, self._markdown, self._width = report, report["results"], markdown, width

    def lines(self) -> Iterator[str]:
        if not self._results:
            return
        yield from [
            "The worst error in ULP among normal results: values / gradients (findings)",
            *[""] * self._markdown,
        ]
        yield from self._tables()
        ran = [result for result in self._results if result["status"] == "ran"]
        if len(ran) <= _FEW:
            for result in ran:
                yield from self._details(result)
        else:
            yield from self._likeliest()
        refused = [result for result in self._results if result["status"] == "unsupported"]
        if len(self._results) - len(ran) <= _FEW:
            yield from self._section("Unsupported:", [f"{operator_name(r)}: {r['reason']}" for r in refused])
        hosts = [
            f"{each['label']} {each['version']}".strip() + f" on {each['hardware']}, {each['mode']} mode"
            for each in self._report["backends"]
        ]
        yield from self._section("The backends were:", hosts)

    def _tables(self) -> Iterator[str]:
        """A function to a row and a backend to a column, in as many parts as the terminal needs."""
        results: list[Any] = self._results

        def varies(field: str, *within: str) -> bool:
            return len({tuple(r[name] for name in (field, *within)) for r in results}) > len(
                {tuple(r[name] for name in within) for r in results}
            )

        across = [
            "label",
            *["mode"] * varies("mode", "label"),
            *["entry"] * varies("entry", "label", "function"),
        ]
        columns: dict[str, dict[str, str]] = {}
        rows: dict[str, None] = {}
        for r in results:
            row = f"{r['function']} {r['dtype']}"
            rows[row] = None
            columns.setdefault(" ".join(r[field] for field in across if r[field]), {})[row] = _cell(r)

        def table(names: list[str]) -> str:
            cells = [[row, *(columns[name].get(row, "") for name in names)] for row in rows]
            return grid(["Function", *names], cells, markdown=self._markdown, text_columns=1)

        part: list[str] = []
        for name in columns:
            if part and self._width and not self._markdown and table([*part, name]).index("\n") > self._width:
                yield table(part)
                part = []
            part.append(name)
        yield table(part)

    def _details(self, result: Result) -> Iterator[str]:
        figures = []
        for side in SIDES:
            measured: Any = result[side]
            if measured and measured["status"] == "ran":
                figures.append(f"{side}: {'all ' * measured['exhaustive']}{measured['inputs']:,} inputs")
                for group in (name for name in _GROUPS if measured[name]):
                    point = measured[group]
                    error = (
                        f"{point['absolute']:.3g}"
                        if group == "absolute"
                        else f"{wording.ulp_words(point['ulp'])} ULP"
                    )
                    example = f" {wording.example_text(point, result['dtype'])}" if point["ulp"] else ""
                    figures.append(f"{side}, {group}: {error}.{example}")
        yield from self._section(operator_name(result), figures)
        yield from self._section("Findings, the likeliest first:", list(map(_told, result["findings"])))
        yield from self._section("Conventions:", list(map(_told, result["conventions"])))

    def _likeliest(self) -> Iterator[str]:
        found = [(each, result) for result in self._results for each in result["findings"]]
        found.sort(key=lambda pair: -pair[0]["likelihood"])
        items = [f"{operator_name(result)} {_told(each)}" for each, result in found[:_MOST_FINDINGS]]
        heading = f"The likeliest {len(items)} of {len(found)} findings (all are in --html and JSON):"
        yield from self._section(heading, items)
        kinds = (KINDS[each["kind"]] for result in self._results for each in result["conventions"])
        yield from self._section("Conventions, which are not errors:", [", ".join(dict.fromkeys(kinds))])

    def _section(self, heading: str, items: list[str]) -> Iterator[str]:
        if not any(items):
            return
        if self._markdown:
            yield from ["", markdown_text(heading), "", *(f"- {markdown_text(item)}" for item in items)]
            return
        yield from ["", heading]
        for item in items:
            yield textwrap.fill(item, self._width or 10**6, initial_indent="  ", subsequent_indent="    ")


def _told(finding: Finding) -> str:
    return f"{finding['of']}: {finding['text']}"
