"""Draw the README's chart of speed against error, docs/pictures/speed.png.

ogive bench --grid -o speed.json --backend mindspore=PYTHON
ogive audit tanh sigmoid softplus gelu silu softmax --dtype float32 --entry all --entry plain \\
    -o errors.json -b ogive -b torch -b jax -b onnxruntime -b scipy -b mindspore=PYTHON
python tools/draw_speed.py errors.json speed.json
"""

import argparse
import json
import math
from pathlib import Path
from statistics import geometric_mean

from draw_audit import FAINT, INK, PANEL, small_png
from matplotlib.figure import Figure

from ogive.backends import BACKENDS
from ogive.lab.bench.measurements import merge
from ogive.lab.bench.parts import CROSSED_SIZES
from ogive.lab.files import write_whole

DOCS = Path(__file__).parents[1] / "docs"
FUNCTIONS = ("tanh", "sigmoid", "softplus", "gelu", "silu", "softmax")
PLAIN = {
    "dtype": "float32",
    "pass": "forward",
    "layout": "contiguous",
    "inputs": "normal",
    "interface": "numpy",
}
STYLES = {
    "ogive": ("#0f8577", "*", 380),
    "torch": ("#D55E00", "o", 150),
    "jax": ("#0072B2", "s", 50),
    "onnxruntime": ("#5b1a4a", "D", 50),
    "mindspore": ("#E69F00", "^", 80),
    "scipy": ("#777777", "v", 80),
}
# An infinite error is drawn here, to the right of every finite one.
INFINITE = 1e10


def points(function, cells, audit, exhaustive):
    """Each backend's worst error and its speed. A peer that was timed in two forms gets the better error."""
    own = {
        cell["size"]: {each["backend"]: each for each in cell["contenders"].values()}
        for cell in cells
        if {**PLAIN, "function": function}.items() <= cell.items() and cell["part"] != "avx2"
    }
    if not own.keys() >= set(CROSSED_SIZES):
        raise SystemExit(
            f"the benchmark lacks {function} in float32 at 4k, 64k or 1M; run `ogive bench --grid`"
        )
    for backend in (name for name in STYLES if all(name in own[size] for size in CROSSED_SIZES)):
        entries = {own[size][backend]["entry"] for size in CROSSED_SIZES}
        errors = [
            float(result["max_ulp"])
            for result in audit["results"]
            if (result["function"], result["backend"], result["dtype"]) == (function, backend, "float32")
            and result["entry"] in entries
            and result["status"] == "ran"
        ]
        if not errors:
            raise SystemExit(
                f"the audit lacks {backend}'s {function} under {' or '.join(entries)}; see --help"
            )
        known = exhaustive[function]["value"]["float32"]["ulp"] if backend == "ogive" else 0
        speed = geometric_mean(size / own[size][backend]["seconds"] / 1e9 for size in CROSSED_SIZES)
        yield backend, max(min(errors), known), speed


def draw(measured, audit):
    exhaustive = json.loads((DOCS / "measured-errors.json").read_bytes())
    figure = Figure(figsize=(11, 6.4), dpi=150)
    grid = figure.subplots(2, 3, sharex=True)
    figure.subplots_adjust(left=0.065, right=0.985, top=0.8, bottom=0.16, wspace=0.13, hspace=0.22)
    marks = {}
    for function, ax in zip(FUNCTIONS, grid.flat, strict=True):
        found = list(points(function, measured.results, audit, exhaustive))
        for backend, error, speed in found:
            colour, marker, area = STYLES[backend]
            place = INFINITE if math.isinf(error) else min(error, INFINITE / 10)
            style = {"c": colour, "marker": marker, "edgecolors": PANEL, "linewidths": 0.6, "zorder": 3}
            marks[BACKENDS[backend].title.replace("SciPy", "NumPy/SciPy")] = ax.scatter(
                place, speed, area, clip_on=False, **style
            )
        ax.set(facecolor=PANEL, xscale="log", xlim=(0.2, 5 * INFINITE))
        ax.set_ylim(0, 1.15 * max(speed for *_, speed in found))
        ax.set_xticks([1, 1e2, 1e4, 1e6, 1e8, INFINITE], ["1", "100", "10⁴", "10⁶", "10⁸", "∞"])
        ax.minorticks_off()
        ax.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10])
        ax.set_title(function, weight="bold", color=INK, size=12)
        ax.spines[:].set_visible(False)
        ax.grid(color="white")
        ax.tick_params(length=0, labelsize=9, labelcolor=FAINT)
    caption = (
        f"float32, forward, {measured.threads} thread{'s' * (measured.threads > 1)} on {measured.hardware}, "
        "ogive on NumPy arrays. Speed is the geometric mean at 4k, 64k and 1M elements.\n"
        "Each library is in its fastest form, which may be the textbook formula in place of its own operator."
    )
    figure.text(
        0.015,
        0.945,
        "Speed against worst error: up and to the left is better",
        size=16,
        weight="bold",
        color=INK,
    )
    figure.text(0.015, 0.875, caption, size=10.5, color=FAINT)
    figure.supxlabel("Worst error, in units in the last place", y=0.08, size=10.5, color=INK)
    figure.supylabel("Billions of elements a second", x=0.013, y=0.49, size=10.5, color=INK)
    figure.legend(marks.values(), marks, loc="lower center", ncols=len(marks), frameon=False, labelcolor=INK)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("audit", type=Path, help="what `ogive audit --output` wrote")
    parser.add_argument("benchmarks", type=Path, nargs="+", help="what `ogive bench --output` wrote")
    parser.add_argument("--output", type=Path, default=DOCS / "pictures" / "speed.png")
    given = parser.parse_args()
    write_whole(given.output, small_png(draw(merge(given.benchmarks), json.loads(given.audit.read_bytes()))))
