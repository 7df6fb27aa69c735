"""A benchmark's results in each output format."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any, Final

from ogive.lab.bench.accuracy import SAMPLE_SHAPE
from ogive.lab.bench.crossover import crossovers
from ogive.lab.bench.grid import cell_text, count_text
from ogive.lab.bench.measurements import Measurements
from ogive.lab.bench.parts import whole_grid
from ogive.lab.bench.race import ROUNDS
from ogive.lab.bench.startup import first_results
from ogive.lab.bench.summary import IDENTITY, Row, means, name_of
from ogive.lab.bench.targets import judge
from ogive.lab.formats import csv_lines, grid, json_lines, markdown_text
from ogive.lab.numbers import ulp_text

_STATISTIC: Final = f"the best of up to {ROUNDS} interleaved rounds, each the median time of a call"
_CONDITIONS: Final = {
    "dtype": "Dtype",
    "pass": "Pass",
    "layout": "Layout",
    "inputs": "Inputs",
    "interface": "Through",
}
_RULES: Final = {"mean": "mean ≥", "least": "every cell ≥", "most": "every cell ≤"}
_VERDICTS: Final = {True: "met", False: "missed"}


def report(measured: Measurements, output_format: str) -> Iterator[str]:
    records, markdown = measured.results, output_format == "markdown"
    if output_format == "json":
        yield from json_lines(
            records,
            means=means(records),
            targets=judge(measured) if measured.is_grid else [],
            crossovers=crossovers(records),
            statistic=_STATISTIC,
            **{
                each.name: getattr(measured, each.name) for each in fields(measured) if each.name != "results"
            },
        )
    elif output_format == "csv":
        if records:
            yield from csv_lines([column for column in records[0] if column != "contenders"], records)
    elif records or measured.load:
        if measured.is_grid:
            tables = [*_targets_table(judge(measured), markdown)]
        else:
            tables = [*_cells_table(records, markdown), *_means_table(means(records), markdown)]
        tables += _device_tables(records, markdown)
        yield "\n\n".join([*tables, *map(markdown_text if markdown else str, notes(measured))])


def _cells_table(records: list[Row], markdown: bool) -> Iterator[str]:
    varying = {key: title for key, title in _CONDITIONS.items() if len({row[key] for row in records}) > 1}
    if fixed := [records[0][key] for key in _CONDITIONS if key not in varying and records[0][key] != "numpy"]:
        yield ", ".join(fixed)
    labels = {"function": "Function", **varying, "shape": "Shape"}
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        **{key: (title, str) for key, title in labels.items()},
        "seconds": ("ogive", time_text),
        "peer": ("Fastest peer", str),
        "peer_seconds": ("Its time", time_text),
        "ratio": ("Ratio", _ratio_text),
        "peer_ulp": ("Its ULP", ulp_text),
        "ulp": ("ogive's ULP", ulp_text),
        "copy_seconds": ("Copy", time_text),
    }
    if any(row["interface"] != "numpy" for row in records):
        columns |= {"native": ("Native", str), "native_ratio": ("Against it", _ratio_text)}
    functions = list(dict.fromkeys(row["function"] for row in records))
    rows = [
        ["none" if row[key] is None else text(row[key]) for key, (_, text) in columns.items()]
        for row in sorted(
            records, key=lambda row: (functions.index(row["function"]), row["dtype"], row["pass"])
        )
    ]
    yield grid([title for title, _ in columns.values()], rows, markdown=markdown, text_columns=len(labels))


def _means_table(groups: list[Row], markdown: bool) -> Iterator[str]:
    rows = [
        [
            group["group"],
            group["worst_cell"],
            _ratio_text(group["worst_ratio"]),
            str(group["cells"]),
            _ratio_text(group["geometric_mean"]),
        ]
        for group in groups
    ]
    if rows:
        headers = ["Group", "Worst cell", "Its ratio", "Cells", "Geometric mean"]
        yield grid(headers, rows, markdown=markdown, text_columns=2)


def _targets_table(verdicts: Sequence[Row], markdown: bool) -> Iterator[str]:
    several = len({verdict["interface"] for verdict in verdicts}) > 1
    rows = [
        [
            verdict["work"] + f", through {verdict['interface']}" * several,
            target_text(verdict),
            _VERDICTS[verdict["met"]] + " so far" * (verdict["cells_untimed"] > 0),
            ("; " if markdown else "\n").join(
                f"{figure_text(each['figure'], verdict['unit'])} {each['cell'].partition(' through')[0]}"
                for each in verdict["worst"]
            ),
            figure_text(verdict["figure"], verdict["unit"]),
            f"{verdict['cells_short']} of {verdict['cells']}",
        ]
        for verdict in verdicts
        if verdict["cells"]
    ]
    headers = ["Work", "Target", "Verdict", "Worst cells", "Figure", "Cells short"]
    if rows:
        yield grid(headers, rows, markdown=markdown, text_columns=4)
    if len(rows) < len(verdicts):
        yield f"{len(verdicts) - len(rows)} of the {len(verdicts)} targets were not measured."


def _device_tables(records: Sequence[Row], markdown: bool) -> Iterator[str]:
    rows = [
        [
            name_of(row),
            title,
            time_text(timing["first_seconds"]),
            time_text(timing["seconds"]),
            time_text(max(0, timing["round_trip_seconds"] - timing["seconds"])),
            f"{row['bytes'] / timing['seconds'] / 1e9:,.1f}",
            figure_text(row["copy_seconds"] and row["copy_seconds"] / timing["seconds"], "%"),
            time_text(timing["cpu_seconds"]) if "cpu_seconds" in timing else "–",
        ]
        for row in records
        for title, timing in row["contenders"].items()
        if "round_trip_seconds" in timing
    ]
    if rows:
        headers = [
            "Cell",
            "Contender",
            "First call",
            "Steady call",
            "Transfer",
            "GB/s",
            "Of a copy",
            "On the CPU",
        ]
        yield grid(headers, rows, markdown=markdown, text_columns=2)
    rows = [
        [
            cell_text(*(each.get(key, "") for key in IDENTITY)),
            each["contender"],
            time_text(each["first_seconds"]),
            *(_size_text(each[key], each) for key in ("overtakes_at", "overtakes_with_transfer_at")),
        ]
        for each in crossovers(records)
    ]
    if rows:
        headers = ["Function", "Contender", "First call", "Overtakes the CPU", "With the transfer"]
        yield grid(headers, rows, markdown=markdown, text_columns=2)


def _size_text(size: int | None, crossover: Row) -> str:
    if size is None:
        return f"not by {count_text(crossover['largest'])}"
    if size == crossover["smallest"]:
        return f"by {count_text(size)}"
    return f"near {float(f'{size:.2g}'):,.0f}"


def notes(measured: Measurements) -> Iterator[str]:
    if measured.is_grid:
        timed = len(measured.load) + sum(bool(row["part"]) for row in measured.results)
        total = sum(len(part.cells) for part in whole_grid(measured.device))
        yield f"{timed:,} of the grid's {total:,} cells were timed."
    if measured.startup:
        numpy = measured.startup["numpy_seconds"]
        times = ", ".join(
            f"{name} {time_text(ours)} ({_ratio_text(ours / numpy)})"
            for name, ours in first_results(measured.startup).items()
        )
        yield f"From starting Python to a first result: {times}. Importing NumPy takes {time_text(numpy)}."
    if not measured.is_grid:
        yield (
            f"A ratio above 1 means that ogive is faster. Each time is {_STATISTIC}. "
            f"ULP is the worst error on {math.prod(SAMPLE_SHAPE)} sampled inputs."
        )
    yield from (f"Left out. {reason}." for reason in measured.absent)
    if measured.contenders:
        libraries = {title: info for title, info in measured.contenders.items() if "SciPy on" not in title}
        versions = dict.fromkeys(
            f"{title.removeprefix('ogive on ')} {info['version']}" for title, info in libraries.items()
        )
        threads = f"{measured.threads} thread{'s' * (measured.threads > 1)} " * (measured.device == "cpu")
        yield f"{', '.join(versions)}; {threads}on {measured.hardware}."


def target_text(verdict: Row) -> str:
    scale = 100 if verdict["unit"] == "%" else 1
    return f"{_RULES[verdict['rule']]} {verdict['limit'] * scale:g}{verdict['unit']}"


def figure_text(figure: float | None, unit: str = "×") -> str:
    if figure is None:
        return "–"
    return _ratio_text(figure) if unit == "×" else f"{figure:.{2 if figure < 0.01 else 0}%}"


def time_text(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio >= 0.1 else f"{ratio:.2g}×"
