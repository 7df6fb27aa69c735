"""Write docs/reference.md and its pictures, from the records and docs/measured-errors.json."""

import argparse
import inspect
import io
import json
import math
from itertools import groupby
from pathlib import Path

import numpy as np

import ogive
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE
from ogive.lab.files import write_whole

DOCS = Path(__file__).parents[1] / "docs"
PAGE, PICTURES = DOCS / "reference.md", DOCS / "functions"
INTRODUCTION = """\
<!-- Written by tools/write_reference.py. Change the records or that tool, not this page. -->
# Function reference

σ is the sigmoid and Φ the standard normal distribution function. [Conventions](conventions.md) has the rules
that all the functions share, and [Choosing an activation](choosing.md) says where to start.

Each table gives the **worst error measured**, in [ULP](conventions.md#error-bounds), then the bound in
brackets. A figure in bold comes from every input of its dtype; the others are sampled. Figures are for the
default parameters, except in rows that say otherwise and for the row functions, which include other
temperatures. [measured-errors.json](measured-errors.json) has the input behind each. To measure again:

```sh
python tools/measure_errors.py    # all 2^32 float32 inputs; --stride N takes every Nth
python tools/write_reference.py
```
"""


def table(header, rows):
    return ["| " + " | ".join(cells) + " |" for cells in (header, ["---"] * len(header), *rows)]


def signature(record):
    own = inspect.signature(getattr(ogive, record.name))
    bare = [parameter.replace(annotation=parameter.empty) for parameter in own.parameters.values()]
    return f"ogive.{record.name}{own.replace(parameters=bare, return_annotation=own.empty)}"


def interval(low, high):
    text = f"{'(' if math.isinf(low) else '['}{low:g}, {high:g}{')' if math.isinf(high) else ']'}"
    return text.replace("inf", "∞").replace("-", "−")


def error_row(record, quantity, entries):
    kind = quantity.partition(",")[0]
    cells = []
    for dtype in DTYPES:
        if kind == "vjp":
            bound = record.vjp_bound(dtype)
        else:
            bound = record.bound(dtype, ("value", "derivative", "second derivative").index(kind))
        figure = f"{float(entries[dtype]['ulp']):g}"
        figure = f"**{figure}**" if entries[dtype]["coverage"] == "exhaustive" else figure
        cells.append(f"{figure} ({bound:g})")
    return [quantity, *cells]


def section(record, measured):
    facts = [f"- Equation: `{record.equation_text}`"]
    if math.isfinite(record.domain[0]):
        facts.append(f"- Domain: {interval(*record.domain)}")
    at_defaults = " with the default parameters" * bool(record.parameters)
    facts.append(f"- Range: {interval(*record.range(record.defaults))}{at_defaults}")
    facts += [f"- `{parameter.name}`: {parameter.rule}" for parameter in record.parameters]
    worst = measured["value"]["float32"]
    if record.kind == "elementwise" and len(record.operands) == 1 and float(worst["ulp"]) > 0.5:
        facts.append(f"- Worst float32 input found: {np.float32(worst['input'][0])!s}")
    return [
        f"### {record.name}",
        f"`{signature(record)}`",
        record.purpose,
        "\n".join(facts),
        f"![The graph of {record.name}]({PICTURES.name}/{record.name}.png)",
        "\n".join(table(["ULP", *DTYPES], [error_row(record, *item) for item in measured.items()])),
    ]


def page():
    measured = json.loads((DOCS / "measured-errors.json").read_text(encoding="utf-8"))
    if missing := [name for name in CATALOGUE if name not in measured]:
        raise SystemExit(f"no errors are recorded; run tools/measure_errors.py {' '.join(missing)}")
    families = {name: list(group) for name, group in groupby(CATALOGUE.values(), lambda r: r.family)}
    index = [[name, ", ".join(f"[{r.name}](#{r.name})" for r in group)] for name, group in families.items()]
    blocks = [INTRODUCTION.rstrip(), "\n".join(table(["Family", "Functions"], index))]
    for name, group in families.items():
        blocks.append(f"## {name}")
        for record in group:
            blocks += section(record, measured[record.name])
    return "\n\n".join(blocks) + "\n"


def picture(record):
    # Pillow comes with Matplotlib. A palette makes the file a quarter of the size.
    from PIL import Image

    # The usual range would end just where relu6 levels off.
    ends = (-8, 8) if record.range(record.defaults)[1] == 6 else None
    figure, drawn, small = ogive.plot(record.name, range=ends).figure, io.BytesIO(), io.BytesIO()
    figure.set_size_inches(5.4, 3.4)
    figure.savefig(drawn, format="png", dpi=80)
    Image.open(drawn).convert("RGB").quantize(48, Image.Quantize.MAXCOVERAGE).save(
        small, "png", optimize=True
    )
    return small.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--redraw", action="store_true", help="draw every picture, not only missing ones")
    options = parser.parse_args()
    write_whole(PAGE, page().encode())
    PICTURES.mkdir(exist_ok=True)
    for record in CATALOGUE.values():
        path = PICTURES / f"{record.name}.png"
        if options.redraw or not path.exists():
            write_whole(path, picture(record))


if __name__ == "__main__":
    main()
