"""Print the tables of docs/performance.md from reports of `ogive bench --grid --output`.

Usage: python tools/summarise_bench.py REPORT.json...
"""

import sys
from itertools import groupby
from statistics import geometric_mean

from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE
from ogive.lab.bench.grid import INPUTS, LAYOUTS, MODEL_SHAPES, PASSES, make_cell
from ogive.lab.bench.measurements import merge
from ogive.lab.bench.parts import CROSSED_SIZES, LARGEST, group_of
from ogive.lab.bench.report import figure_text, notes, target_text, time_text
from ogive.lab.bench.summary import LARGE
from ogive.lab.bench.targets import judge
from ogive.lab.compare import DEFAULT_FUNCTIONS

MAIN_PARTS = ("smooth", "piecewise", "gated", "rows", None)
TITLES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX", "mindspore": "MindSpore", "dask": "Dask"}


def table(header, rows, text_columns=1):
    rule = ["---" if column < text_columns else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def having(cells, **wanted):
    wanted = {key.rstrip("_"): value for key, value in wanted.items()}
    return [cell for cell in cells if wanted.items() <= cell.items()]


def mean(cells, key="ratio", of=geometric_mean):
    figures = [cell[key] for cell in cells if cell[key]]
    return f"{of(figures):.{2 if of(figures) > 0.02 else 3}f}" if figures else "–"


def targets(measured):
    def outcome(verdict):
        figure = figure_text(verdict["figure"], verdict["unit"])
        if verdict["met"] is None:
            return "not measured"
        if verdict["met"] or verdict["rule"] == "mean" or verdict["cells"] == 1:
            return figure if verdict["met"] else f"**{figure}**"
        typical = figure_text(verdict["geometric_mean"], verdict["unit"])
        return f"**{figure}** ({verdict['cells_short']} of {verdict['cells']} miss; mean {typical})"

    verdicts = judge(measured)
    interfaces = list(dict.fromkeys(verdict["interface"] for verdict in verdicts))
    rows = []
    for line, alike in groupby(verdicts, lambda verdict: (verdict["work"], target_text(verdict))):
        outcomes = {verdict["interface"]: outcome(verdict) for verdict in alike}
        rows.append([*line, *(outcomes.get(interface, "") for interface in interfaces)])
    titles = [f"Through {TITLES[name]}" for name in interfaces] if measured.device == "cpu" else ["Figure"]
    caption = (
        "A figure is a geometric mean, or the worst cell's. Bold misses its target. "
        f"The five are {', '.join(DEFAULT_FUNCTIONS)}, in both passes."
    )
    return caption, table(["Work", "Target", *titles], rows, 2)


def by_function(cells, key):
    def line(title, members):
        ours = having(members, interface="numpy")
        ways = [mean(having(ours, dtype=dtype, pass_=pass_), key) for pass_ in PASSES for dtype in DTYPES]
        return [title, *ways, mean(ours, key, min), mean(having(members, interface="torch"), key)]

    rows = []
    for group in dict.fromkeys(map(group_of, CATALOGUE.values())):
        members = [cell for cell in cells if group_of(CATALOGUE[cell["function"]]) == group]
        rows += [line(f"**All {group}**", members)] if members else []
        rows += [line(name, own) for name in CATALOGUE if (own := having(members, function=name))]
    short = [dtype.replace("float", "f") for dtype in DTYPES]
    header = ["", *short, *(f"{dtype} back" for dtype in short), "Worst cell", "Through PyTorch"]
    what = "ratio" if key == "ratio" else "share of a copy's speed"
    caption = (
        f"Geometric means of the {what}, from 4k elements up. All but the last column are through NumPy."
    )
    return caption, table(header, rows)


def by_condition(cells):
    ends = (*CROSSED_SIZES, LARGEST)
    plain = having(cells, layout=LAYOUTS[0], inputs=INPUTS[0])
    groups = {
        name: having(plain, size=size) for name, size in zip(("4k", "64k", "1M", "16M"), ends, strict=True)
    }
    groups["Other sizes"] = [cell for cell in plain if cell["size"] not in ends]
    groups |= {layout.title(): having(cells, layout=layout) for layout in LAYOUTS[1:]}
    groups |= {kind.title(): having(cells, inputs=kind) for kind in INPUTS[1:]}
    rows = [
        [
            f"{TITLES[name]}, {pass_}",
            *(mean(having(each, interface=name, pass_=pass_)) for each in groups.values()),
        ]
        for name in ("numpy", "torch")
        for pass_ in PASSES
    ]
    return "Geometric means of the ratio over all functions and dtypes.", table(["Through", *groups], rows)


def by_shape(cells):
    names = [name for name, record in CATALOGUE.items() if record.kind == "row"]
    plain = having(cells, dtype="float32", layout=LAYOUTS[0], inputs=INPUTS[0], interface="numpy")
    rows = []
    for kind, shapes in MODEL_SHAPES.items():
        for shape in shapes:
            text = make_cell(CATALOGUE["softmax"], "float32", "forward", *shape).shape_text
            own = having(plain, shape=text)
            for softmax in having(own, function="softmax", pass_="forward"):
                both = [
                    " / ".join(mean(having(own, function=name, pass_=pass_)) for pass_ in PASSES)
                    for name in names
                ]
                rows.append([kind, text, softmax["peer"] or "–", time_text(softmax["seconds"]), *both])
    header = ["Rows", "Shape", "softmax's fastest peer", "ogive's softmax", *names]
    return "Ratios in float32 through NumPy, forward / backward.", table(header, rows, 3)


def by_interface(cells):
    sizes = {"5": 5, "64k": 2**16, "1M": 2**20, "16M": 2**24}
    rows = []
    for name in dict.fromkeys(cell["interface"] for cell in cells):
        own = having(cells, interface=name)
        at = [having(own, size=size, pass_=pass_) for pass_ in PASSES for size in sizes.values()]
        native = [mean(each, "native_ratio") for each in at]
        both = [
            mean(each) + f" ({theirs})" * (theirs != "–") for each, theirs in zip(at, native, strict=True)
        ]
        rows.append([TITLES.get(name, name), *both])
    functions = ", ".join(dict.fromkeys(cell["function"] for cell in cells))
    caption = (
        f"Geometric means over {functions} in float32: against the fastest peer, "
        "and in brackets against the library's own operator."
    )
    return caption, table(["Through", *sizes, *(f"{size} back" for size in sizes)], rows)


def page(measured):
    main = [cell for cell in measured.results if cell["part"] in MAIN_PARTS and cell["size"] >= LARGE]
    sections = {"Targets": targets(measured)}
    if measured.device == "cpu":
        sections |= {
            "By function": by_function(main, "ratio"),
            "By size, layout and input": by_condition(main),
            "Rows as models have them": by_shape(main),
            "Interfaces": by_interface(having(measured.results, part="interfaces")),
        }
    else:
        sections["By function"] = by_function(main, "copy_share")
    parts = [text for title, texts in sections.items() for text in (f"## {title}", *texts)]
    return "\n\n".join([*notes(measured), *parts])


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    print(page(merge(sys.argv[1:] or sys.exit(__doc__))))
