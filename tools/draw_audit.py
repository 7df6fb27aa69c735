"""Draw the auditing page's picture, docs/pictures/audit.png, from an audit's report.

ogive audit tanh sigmoid softplus gelu mish --output report.json --backend ogive --backend ...
python tools/draw_audit.py report.json
"""

import argparse
import io
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from ogive.lab.audit.page import HEAT_WORDS, heat
from ogive.lab.audit.page_chart import Chart
from ogive.lab.files import write_whole

PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "audit.png"
ROWS = [(name, "values") for name in ("tanh", "sigmoid", "softplus", "gelu", "mish")]
ROWS.insert(1, ("tanh", "gradients"))
DTYPE = "float32"
COLOURS = ("#0f8577", "#7cb98a", "#efbd3c", "#ee8434", "#c23b22", "#5b1a4a")
INK, FAINT, PANEL = "#1d232b", "#5a626d", "#f4f2ed"


def worst_words(ulp):
    if np.isinf(ulp):
        return "infinite"
    return f"{ulp / 1e6:.0f} million" if ulp >= 1e6 else f"{ulp:,.0f}" if ulp >= 10 else f"{ulp:.1f}"


def draw_panel(ax, chart, measurement):
    ax.set(facecolor=PANEL, xlim=(0, chart.width), ylim=(chart.height, 0))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=8, labelcolor=FAINT)
    if measurement["status"] != "ran":
        ax.text(
            0.5,
            0.5,
            measurement["status"],
            transform=ax.transAxes,
            ha="center",
            va="center",
            color=FAINT,
            size=9,
        )
        return
    errors = [np.nan if error is None else float(error) for error in measurement["profile"]["ulp"]]
    edges = np.linspace(0, chart.width, len(errors) + 1)
    for level, colour in enumerate(COLOURS):
        shown = [place for place, error in enumerate(errors) if error >= 0 and heat(error, DTYPE) == level]
        middles = [edges[place : place + 2].mean() for place in shown]
        # A bin is narrower than a pixel, so a line shows a lone one where a bar would vanish.
        ax.vlines(middles, chart.height, [chart.y(errors[place]) for place in shown], colour, linewidth=0.9)
    worst = worst_words(float(measurement["normal"]["ulp"]))
    ax.text(0.5, 0.92, worst, transform=ax.transAxes, ha="center", va="top", color=INK, size=10)


def draw(report):
    ran = [result for result in report["results"] if result["dtype"] == DTYPE and result["status"] == "ran"]
    results = {(result["function"], result["label"]): result for result in ran}
    backends = [
        each for each in report["backends"] if all((name, each["label"]) in results for name, _ in ROWS)
    ]
    chart = Chart(report["bins"], DTYPE)
    figure = Figure(figsize=(11, 6.8), dpi=150)
    grid = figure.subplots(len(ROWS), len(backends), sharex=True, sharey=True, squeeze=False)
    figure.subplots_adjust(left=0.125, right=0.985, top=0.805, bottom=0.1, wspace=0.06, hspace=0.12)
    for (function, side), row in zip(ROWS, grid, strict=True):
        name = function + "\ngradient" * (side == "gradients")
        row[0].set_ylabel(name, rotation=0, ha="right", va="center", weight="bold", color=INK, size=11)
        for backend, ax in zip(backends, row, strict=True):
            draw_panel(ax, chart, results[function, backend["label"]][side])
    grid[0, 0].set_xticks([chart.x(x) for x in (-10, 0, 10)], ["−10", "0", "10"])
    grid[0, 0].set_yticks([chart.y(ulp) for ulp in (1, 1e3, 1e6)], ["1", "10³", "10⁶"])
    for backend, ax in zip(backends, grid[0], strict=True):
        ax.set_title(backend["title"], weight="bold", color=INK, size=12, pad=17)
        ax.text(0.5, 1.08, backend["version"], transform=ax.transAxes, ha="center", color=FAINT, size=8)

    caption = (
        f"Error against the input, in units in the last place (ULP): {DTYPE}, sampled, on a CPU. "
        "The number is the worst."
    )
    figure.text(0.015, 0.95, "How far each framework is from the equation", size=16, weight="bold", color=INK)
    figure.text(0.015, 0.912, caption, size=10.5, color=FAINT)
    key = [Patch(color=colour, label=words) for colour, words in zip(COLOURS, HEAT_WORDS, strict=True)]
    figure.legend(
        handles=key, loc="lower center", ncols=len(key), frameon=False, labelcolor=INK, handlelength=1
    )
    return figure


def small_png(figure):
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png")
    Image.open(full).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        small, "png", optimize=True
    )
    return small.getvalue()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("report", type=Path, help="what `ogive audit --output` wrote")
    write_whole(PICTURE, small_png(draw(json.loads(parser.parse_args().report.read_bytes()))))
