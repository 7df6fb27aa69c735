"""A benchmark's results in each output format."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final

from ogive.lab.bench.accuracy import SAMPLE_SHAPE
from ogive.lab.bench.race import ROUNDS, Race
from ogive.lab.bench.summary import Row, as_record, means
from ogive.lab.formats import csv_lines, grid, json_lines, markdown_text
from ogive.lab.numbers import ulp_text

_STATISTIC: Final = f"the best of up to {ROUNDS} interleaved rounds, each the median time of a call"
_CONDITIONS: Final = {"dtype": "Dtype", "pass": "Pass", "layout": "Layout", "inputs": "Inputs"}


def report(race: Race, startup: Mapping[str, float] | None, output_format: str) -> Iterator[str]:
    records = [as_record(result) for result in race.results]
    if output_format == "json":
        yield from json_lines(
            records,
            means=means(race.results),
            startup=startup,
            threads=race.threads,
            statistic=_STATISTIC,
            contenders={who.title: {"label": who.host.label, **info} for who, info in race.info.items()},
            failures=race.failures,
        )
    elif records and output_format == "csv":
        yield from csv_lines([column for column in records[0] if column != "contenders"], records)
    elif records:
        markdown = output_format == "markdown"
        paragraphs = [*_cells_table(records, markdown), *_means_table(means(race.results), markdown)]
        paragraphs += map(markdown_text if markdown else str, _notes(race, startup))
        yield "\n\n".join(paragraphs)


def _cells_table(records: list[Row], markdown: bool) -> Iterator[str]:
    varying = {key: title for key, title in _CONDITIONS.items() if len({row[key] for row in records}) > 1}
    if fixed := [records[0][key] for key in _CONDITIONS if key not in varying]:
        yield ", ".join(fixed)
    labels = {"function": "Function", **varying, "shape": "Shape"}
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        **{key: (title, str) for key, title in labels.items()},
        "seconds": ("ogive", _time_text),
        "peer": ("Fastest peer", str),
        "peer_seconds": ("Its time", _time_text),
        "ratio": ("Ratio", _ratio_text),
        "peer_ulp": ("Its ULP", ulp_text),
        "ulp": ("ogive's ULP", ulp_text),
        "copy_seconds": ("Copy", _time_text),
    }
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


def _notes(race: Race, startup: Mapping[str, float] | None) -> Iterator[str]:
    if startup:
        ours, numpy = startup["ogive_seconds"], startup["numpy_seconds"]
        yield (
            f"From starting Python to a first result: {_time_text(ours)}, "
            f"{_ratio_text(ours / numpy)} that of importing NumPy ({_time_text(numpy)})."
        )
    yield (
        f"A ratio above 1 means that ogive is faster. Each time is {_STATISTIC}. "
        f"ULP is the worst error on {math.prod(SAMPLE_SHAPE)} sampled inputs."
    )
    versions = ", ".join(f"{who.title} {info['version']}" for who, info in race.info.items())
    hardware = " and ".join(dict.fromkeys(info["hardware"] for info in race.info.values()))
    yield f"{versions}; {race.threads} thread{'s' * (race.threads > 1)} on {hardware}."


def _time_text(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}×"
