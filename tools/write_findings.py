"""Write docs/findings.md from reports of `ogive audit --output`.

ogive audit -b ogive -b torch -b jax -b onnxruntime -b tensorflow -b scipy -b mindspore=PYTHON -o all.json
python tools/write_findings.py all.json
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ogive.functions import CATALOGUE
from ogive.lab.audit.records import STATUS_WORDS
from ogive.lab.files import write_whole
from ogive.lab.formats import markdown_text

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
GRAVE = ("other_function", "nan", "infinite", "out_of_range", "lost_tail", "swallowed_nan")
MOST_FINDINGS = 8

Record = dict[str, Any]


def table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(row)} |"
    yield ""


def figure(measured: Record | None) -> str:
    if measured is None or measured["status"] == "unsupported":
        return "–"
    if measured["status"] != "ran":
        return STATUS_WORDS[measured["status"]]
    error = float(measured["normal"]["ulp"]) if measured["normal"] else 0
    return (
        f"{error:.1f}"
        if error < 10
        else f"{error:.0f}"
        if error < 1e4
        else f"{error:.0e}".replace("e+0", "e").replace("+", "")
    )


def cell(result: Record) -> str:
    if result["status"] != "ran":
        return figure(result["values"])
    return f"{figure(result['values'])} / {figure(result['gradients'])}" + " ᶜ" * (
        result["entry"] == "composed"
    )


def gravest(results: list[Record]) -> list[tuple[Record, Record]]:
    """The likeliest of each grave kind in the framework's own operators, then the next of each, and so on."""
    pairs = [(each, r) for r in results if r["entry"] != "composed" for each in r["findings"]]
    pairs.sort(key=lambda pair: (pair[0]["of"] != "values", -pair[0]["likelihood"]))
    by_kind = [[pair for pair in pairs if pair[0]["kind"] == kind] for kind in GRAVE]
    turns = [pair for turn in range(MOST_FINDINGS) for kind in by_kind for pair in kind[turn : turn + 1]]
    return sorted(turns[:MOST_FINDINGS], key=lambda pair: -pair[0]["likelihood"])


def lines(results: list[Record], backends: list[Record]) -> Iterator[str]:
    own = {each["title"]: [r for r in results if r["label"] == each["label"]] for each in backends}
    hardware = " and ".join(dict.fromkeys(each["hardware"] for each in backends))
    yield from [
        "# Findings",
        "",
        f"What [`ogive audit`](auditing.md) finds in float32 on a CPU ({hardware}), at each framework's",
        "first entry point and in its default mode. The errors are sampled, so they are lower bounds.",
        "`tools/write_findings.py` writes this page. `ogive audit --html FILE` gives every finding on your",
        "own machine, with reproducers.",
        "",
        "## Worst errors",
        "",
        "In ULP, among normal results: values / gradients. About 2e7 means that some result has no right",
        "digit, most often a small one in a tail. A dash is unsupported, and ᶜ is composed from the",
        "framework's parts.",
        "",
    ]
    cells = {(title, r["function"]): cell(r) for title, some in own.items() for r in some}
    yield from table(
        ["Function", *own], [[name, *(cells[title, name] for title in own)] for name in CATALOGUE]
    )
    for backend in backends:
        some = own[backend["title"]]
        count, chosen = sum(len(r["findings"]) for r in some), gravest(some)
        ran = sum(r["status"] == "ran" for r in some)
        yield from [f"## {backend['title']} {backend['version']}", ""]
        which = " Of NaN, infinity, range and lost tails, these are the likeliest of each kind:" * bool(
            chosen
        )
        yield from [f"{count or 'No'} findings in {ran} operators, in {backend['mode']} mode.{which}", ""]
        if chosen:
            rows = [
                [
                    r["function"] + ", gradient" * (each["of"] != "values"),
                    markdown_text(each["text"].partition(" Digits")[0]),
                ]
                for each, r in chosen
            ]
            yield from table(["Function", "Finding"], rows)


def main(paths: list[str]) -> None:
    reports = [json.loads(Path(path).read_bytes()) for path in paths]
    results = [r for report in reports for r in report["results"] if r["dtype"] == "float32"]
    backends = [each for report in reports for each in report["backends"]]
    write_whole(PAGE, "\n".join(lines(results, backends)).encode())


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
