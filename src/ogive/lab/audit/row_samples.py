"""The arrays of a row function's audit. Each is a NumPy expression, so the same text is run and shown."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from ogive.dtypes import FORMATS
from ogive.lab.cases import Case

# Arrays come in few shapes, because a graph is compiled for each. These leave every vector a remainder,
# and rows of 1,024 leave none.
COUNT, LENGTH, LONG = 251, 37, 100_003


def _normal(shape: object, spread: int = 3) -> str:
    return f"np.random.RandomState(0).normal(0, {spread}, {shape})"


_BATCH: Final = _normal((COUNT, LENGTH))
_ORDER: Final = f"np.arange({LENGTH})"
_TURN: Final = f"np.arange({COUNT})[:, None] % {LENGTH}"


class Rows(NamedTuple):
    family: str
    #: The share of a model's rows that are like these.
    likelihood: float
    source: str
    axis: int = -1
    layout: str = "contiguous"


ORDINARY: Final = Rows("ordinary rows", 1, _BATCH)
ALONE: Final = Rows("a single row", 0.01, _normal(LENGTH))
REPEATED: Final = Rows("copies of one row", 0.01, f"np.tile({ALONE.source}, ({COUNT}, 1))")
CONVENTIONS: Final = {
    "masked_row": Rows("a fully masked row", 1e-2, f"np.full(({COUNT}, 2), -np.inf)"),
    "infinite_entry": Rows("a row with an infinite score", 1e-5, f"np.tile([np.inf, 0], ({COUNT}, 1))"),
}


def facing(case: Case, rows: Rows) -> Rows:
    """Softmin's rules apply to −x."""
    return rows._replace(source=f"(0 - {rows.source})") if case.record.negates else rows


def row_samples(case: Case, layouts: Sequence[str]) -> list[Rows]:
    """The likeliest first."""
    largest = FORMATS[case.dtype].largest
    # Few distinct values put a long row within reach of ball arithmetic.
    long, column = (f"({_normal(shape)} * 4).round() / 4" for shape in ((1, LONG), (4099, 3)))
    chosen = [
        ORDINARY,
        Rows("ordinary rows", 1, _normal((32, 1024), 5)),
        Rows("masked entries", 0.3, f"np.where({_ORDER} > {_TURN}, -np.inf, {_BATCH})"),
        Rows("masked entries", 0.3, f"np.where({_ORDER} < {_TURN}, -np.inf, {_BATCH})"),
        Rows("masked entries", 0.3, f"np.where({_ORDER} > {_TURN}, {-largest!r}, {_BATCH})"),
        Rows("masked entries", 0.3, f"np.where(np.arange({LONG}) < {LONG // 2}, -np.inf, {long})"),
        Rows("confident rows", 0.1, f"np.outer(np.arange({COUNT}) / 2, [1, 0])"),
        *(Rows("other axes", 0.1, _normal((6, 7, 9)), axis) for axis in (0, 1, 2, -2)),
        Rows("other axes", 0.1, f"({column})", 0),
        Rows("long rows", 0.05, f"({long})"),
        Rows("long rows", 0.05, f"np.zeros((1, {LONG}))"),
        *(Rows(f"{layout} rows", 0.01, _BATCH, -1, layout) for layout in layouts),
        ALONE,
        Rows("rows of one entry", 0.01, _normal((9, 1))),
        Rows(
            "large offsets", 0.01, f"({_BATCH} + np.resize([100, -100, 1e3, -1e3, 3e4, -3e4], ({COUNT}, 1)))"
        ),
        Rows("widely spread rows", 1e-3, f"({_BATCH} * {60 if case.dtype == 'float64' else 10})"),
        Rows("rows with a NaN", 1e-5, f"np.where(np.eye({COUNT}, {LENGTH}), np.nan, {_BATCH})"),
        Rows("huge entries", 1e-6, f"({_BATCH} * {largest / 16:.3g})"),
    ]
    return [facing(case, rows) for rows in chosen]
