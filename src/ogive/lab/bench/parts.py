"""The whole grid, in parts that can be run apart. docs/benchmarking.md gives the design."""

import itertools
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final, TypeVar

from ogive.backends.interfaces import INTERFACES
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE, Activation
from ogive.lab.bench.grid import INPUTS, LAYOUTS, MODEL_SHAPES, PASSES, TINY, Cell, Shape, in_order, make_cell
from ogive.lab.compare import DEFAULT_FUNCTIONS

T = TypeVar("T")
Way = tuple[str, str]

CROSSED_SIZES: Final = (2**12, 2**16, 2**20)
LARGEST: Final = 2**24
_ODD_SIZES: Final = (5003, 100003, 3000017)
GPU_SIZE: Final = 2**28
GPU_SIZES: Final = tuple(16**power for power in range(2, 8))
_GPU_ROW_LENGTHS: Final = tuple(2**power for power in range(7, 19))
_WAYS: Final = tuple(itertools.product(DTYPES, PASSES))
_GPU_WAYS: Final = tuple(way for way in _WAYS if way[0] != "float64")
_SINGLE: Final = tuple(way for way in _WAYS if way[0] == "float32")
_OTHER_WAYS: Final = tuple(way for way in _WAYS if way not in _SINGLE)
_AVX2: Final = {
    "OGIVE_CPU": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


@dataclass(frozen=True)
class Part:
    name: str
    cells: Sequence[Cell]
    #: The only peer, where there is one.
    peer: str | None = None
    compiled: bool = False
    environment: Mapping[str, str] | None = None
    #: Whether to time transfers, and the same cells on the CPU.
    beside_cpu: bool = False


def group_of(record: Activation) -> str:
    """smooth, piecewise, gated or row."""
    if record.kind != "elementwise":
        return record.kind
    return "piecewise" if record.family == "Piecewise" else "smooth"


def whole_grid(device: str) -> list[Part]:
    return _cpu_parts() if device == "cpu" else _gpu_parts()


def _cpu_parts() -> list[Part]:
    everything, rows = list(CATALOGUE.values()), _group("row")
    avx2 = (
        make_cell(record, *way, _turn(CROSSED_SIZES, i + j))
        for i, record, j, way in _pairs(everything, _WAYS)
    )
    shown = [CATALOGUE[name] for name in (*DEFAULT_FUNCTIONS, "gelu", "swiglu")]
    interfaces = _crossed(shown, _SINGLE, (TINY, 2**16, 2**20, LARGEST))
    loaded = _crossed([CATALOGUE["sigmoid"], CATALOGUE["softmax"]], _SINGLE[:1], (2**16, 2**20, LARGEST))
    parts = [
        Part("smooth", _through(_by_size(_group("smooth")))),
        Part("piecewise", _through(_by_size(_group("piecewise")))),
        Part("gated", _through(_by_size(_group("gated"))), compiled=True),
        Part("rows", _through([*_by_size(rows), *_by_model_shape(rows)])),
        Part("tiny", _through(_sampled_ways(everything, TINY, _SINGLE[:1]))),
        Part("avx2", _through(avx2), peer="torch", environment=_AVX2),
        Part("interfaces", _through(interfaces, INTERFACES)),
        Part("load", _through(loaded)),
    ]
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return [part for part in parts if is_x86 or part.name != "avx2"]


def _gpu_parts() -> list[Part]:
    def at_full_size(*groups: str) -> list[Cell]:
        return in_order(_crossed(_group(*groups), _GPU_WAYS, [GPU_SIZE]))

    shapes = [(GPU_SIZE // length, length) for length in _GPU_ROW_LENGTHS]
    rows = _crossed([CATALOGUE["softmax"], CATALOGUE["log_softmax"]], _GPU_WAYS, shapes)
    five = _crossed([CATALOGUE[name] for name in DEFAULT_FUNCTIONS], _SINGLE[:1], GPU_SIZES)
    return [
        Part("starting", in_order(five), beside_cpu=True),
        *(Part(group, at_full_size(group)) for group in ("smooth", "piecewise", "gated")),
        Part("rows", in_order(rows)),
    ]


def _by_size(records: Sequence[Activation]) -> Iterator[Cell]:
    yield from _crossed(records, _WAYS, CROSSED_SIZES)
    yield from _sampled_ways(records, LARGEST, _SINGLE)
    for record, way in itertools.product(records, _SINGLE):
        yield make_cell(record, *way, _ODD_SIZES[1], inputs="tails")
    for i, record, j, way in _pairs(records, _WAYS):
        # The size moves on a step after each cycle of the others, so that every pairing turns up.
        layout, inputs = _turn(_variants(record), i + j)
        yield make_cell(record, *way, _turn(_ODD_SIZES, i + j + (i + j) // 6), layout=layout, inputs=inputs)


def _by_model_shape(records: Sequence[Activation]) -> Iterator[Cell]:
    shapes = [shape for named in MODEL_SHAPES.values() for shape in named]
    for i, record, j, (shape, axis) in _pairs(records, shapes):
        for way in (*_SINGLE, _turn(_OTHER_WAYS, i + j)):
            yield make_cell(record, *way, shape, axis)
        if (shape, axis) in (*MODEL_SHAPES["attention"], *MODEL_SHAPES["vocabulary"]):
            yield make_cell(record, *_SINGLE[0], shape, axis, inputs="masked")
        layout, inputs = _turn(_variants(record)[1:], i + 3 * j)
        yield make_cell(record, *_turn(_WAYS, 2 * i + j), shape, axis, layout, inputs)


def _sampled_ways(records: Sequence[Activation], size: int, always: Sequence[Way]) -> Iterator[Cell]:
    """Each function in the ways that are `always` timed, and in two of the others by turns."""
    others = [way for way in _WAYS if way not in always]
    for i, record in enumerate(records):
        for way in (*always, _turn(others, i), _turn(others, i + 3)):
            yield make_cell(record, *way, size)


def _variants(record: Activation) -> list[tuple[str, str]]:
    inputs = INPUTS[: 3 if record.kind == "row" else 2]
    return [(layout, kind) for kind in inputs for layout in LAYOUTS]


def _crossed(
    records: Sequence[Activation], ways: Sequence[Way], extents: Sequence[int | Shape]
) -> Iterator[Cell]:
    return (make_cell(r, *way, extent) for r, way, extent in itertools.product(records, ways, extents))


def _pairs(records: Sequence[Activation], values: Sequence[T]) -> Iterator[tuple[int, Activation, int, T]]:
    return ((i, record, j, value) for i, record in enumerate(records) for j, value in enumerate(values))


def _turn(values: Sequence[T], turn: int) -> T:
    return values[turn % len(values)]


def _group(*groups: str) -> list[Activation]:
    return [record for record in CATALOGUE.values() if group_of(record) in groups]


def _through(cells: Iterable[Cell], interfaces: Sequence[str] = ("numpy", "torch")) -> list[Cell]:
    return [replace(cell, interface=interface) for cell in in_order(cells) for interface in interfaces]


def narrowed(parts: Iterable[Part], keeps: Callable[[Cell], bool]) -> list[Part]:
    kept = (replace(part, cells=[*filter(keeps, part.cells)]) for part in parts)
    return [part for part in kept if part.cells]
