"""Print docs/performance.md's table of the catalogue from reports of `ogive bench --format json`.

Usage: python tools/summarise_bench.py REPORT.json...
"""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

from tabulate import tabulate

from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE

PASSES = ("forward", "backward")


def line(title, cells):
    def mean(**wanted):
        ratios = [cell["ratio"] for cell in cells if wanted.items() <= cell.items()]
        return geometric_mean(ratios) if ratios else None

    by_kind = [mean(**{"pass": way, "dtype": dtype}) for way in PASSES for dtype in DTYPES]
    return [title, *by_kind, mean(), min(cell["ratio"] for cell in cells)]


def main(paths):
    cells = [
        cell for path in paths for cell in json.loads(Path(path).read_bytes())["results"] if cell["ratio"]
    ]
    smooth = [n for n, r in CATALOGUE.items() if r.kind == "elementwise" and r.family != "Piecewise"]
    groups = {f"**{len(smooth)} smooth functions**": smooth, "**All**": CATALOGUE}
    groups |= {name: [name] for name in CATALOGUE}
    lines = [line(title, [c for c in cells if c["function"] in names]) for title, names in groups.items()]
    short = [dtype.replace("float", "f") for dtype in DTYPES]
    header = ["", *short, *(f"{dtype} back" for dtype in short), "Mean", "Worst cell"]
    print(tabulate(lines, header, tablefmt="pipe", floatfmt=".2f", missingval="–"))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
