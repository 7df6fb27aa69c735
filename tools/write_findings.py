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
from ogive.lab.audit.records import FINDING_KINDS, STATUS_WORDS
from ogive.lab.files import write_whole
from ogive.lab.formats import markdown_text

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
# The table of errors says as much.
LEFT_OUT = ("inaccurate", "inaccurate_subnormals")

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


def brief(finding: Record) -> str:
    kind, example = FINDING_KINDS[finding["kind"]], finding.get("example")
    if finding["kind"] == "other_function":
        return finding["text"]
    if example is None or finding["kind"].endswith("_dependent"):
        return kind
    return f"{kind}: {float(example['output']):.8g} for {float(example['exact']):.8g} at {example['where']}"


def faults(result: Record) -> list[str]:
    """The values' findings with an example each, then the gradients' kinds."""
    found = [each for each in result["findings"] if each["kind"] not in LEFT_OUT]
    of_values = [markdown_text(brief(each)) for each in found if each["of"] == "values"]
    of_gradients = [brief(each).partition(":")[0] for each in found if each["of"] != "values"]
    return ["<br>".join(of_values), ", ".join(dict.fromkeys(of_gradients))]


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
        rows = [[r["function"], *faults(r)] for r in some if r["entry"] != "composed"]
        rows = [row for row in rows if any(row[1:])]
        count, ran = sum(len(r["findings"]) for r in some), sum(r["status"] == "ran" for r in some)
        which = " In its own operators, beyond lost digits:" * bool(rows)
        yield from [f"## {backend['title']} {backend['version']}", ""]
        yield from [f"{count or 'No'} findings in {ran} operators, in {backend['mode']} mode.{which}", ""]
        if rows:
            yield from table(["Function", "Values (result, for the equation's)", "Gradients"], rows)


def main(paths: list[str]) -> None:
    reports = [json.loads(Path(path).read_bytes()) for path in paths]
    results = [r for report in reports for r in report["results"] if r["dtype"] == "float32"]
    backends = [each for report in reports for each in report["backends"]]
    write_whole(PAGE, "\n".join(lines(results, backends)).encode())


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
