"""A benchmark's results as plain records, and their geometric means."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import Any, Final

from ogive.lab.bench.race import Result

Row = dict[str, Any]
# Below this a call's time is its overhead, which says nothing of the kernel.
_LARGE: Final = 4096


def as_record(result: Result) -> Row:
    cell, peer = result.cell, result.peer
    return {
        "function": cell.record.name,
        "dtype": cell.dtype,
        "pass": cell.pass_,
        "size": cell.size,
        "shape": cell.shape_text,
        "layout": cell.layout,
        "inputs": cell.inputs,
        "seconds": result.timings[result.ours].seconds,
        "ulp": result.errors.get(result.ours),
        "peer": peer and peer.title,
        "peer_seconds": peer and result.timings[peer].seconds,
        "peer_ulp": peer and result.errors.get(peer),
        "ratio": result.ratio,
        "copy_seconds": result.copy_seconds,
        "contenders": {
            who.title: {
                "operator": timing.operator.expression,
                "seconds": timing.seconds,
                "rounds": timing.rounds,
            }
            for who, timing in result.timings.items()
        },
    }


def means(results: Sequence[Result]) -> list[Row]:
    """The geometric mean of the ratios, and the worst cell: overall, and in each group from 4k up."""
    rated = [result for result in results if result.peer]
    large = [result for result in rated if result.cell.size >= _LARGE]
    groups = {"all cells": rated, "from 4k up": large}
    keys: list[Callable[[Result], str]] = [
        lambda result: f"{result.cell.dtype} {result.cell.pass_}",
        lambda result: result.cell.record.family,
        lambda result: result.cell.record.name,
    ]
    for key in keys:
        split = defaultdict(list)
        for result in large:
            split[f"{key(result)}, from 4k up"].append(result)
        if len(split) > 1:
            groups |= split
    return [_mean(name, members) for name, members in groups.items() if members]


def _mean(name: str, members: Sequence[Result]) -> Row:
    ratios = {str(result.cell): result.ratio for result in members if result.ratio}
    worst = min(ratios, key=ratios.__getitem__)
    return {
        "group": name,
        "cells": len(members),
        "geometric_mean": geometric_mean(ratios.values()),
        "worst_ratio": ratios[worst],
        "worst_cell": worst,
    }
