"""The grid covers what docs/benchmarking.md says that it does."""

from itertools import product

import pytest

from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE
from ogive.lab.bench.grid import INPUTS, LAYOUTS, MODEL_SHAPES, PASSES
from ogive.lab.bench.job import choose_parts
from ogive.lab.bench.parts import whole_grid

PARTS = {part.name: part.cells for part in whole_grid("cpu")}
MAIN = [cell for name in ("smooth", "piecewise", "gated", "rows") for cell in PARTS[name]]


def test_the_main_cells_are_fully_crossed():
    plain = [cell for cell in MAIN if (cell.layout, cell.inputs) == ("contiguous", "normal")]
    found = {(cell.record.name, cell.dtype, cell.pass_, cell.size, cell.interface) for cell in plain}
    assert found >= set(product(CATALOGUE, DTYPES, PASSES, (2**12, 2**16, 2**20), ("numpy", "torch")))
    assert found >= set(product(CATALOGUE, ["float32"], PASSES, [2**24], ("numpy", "torch")))


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_function_meets_every_layout_and_input_and_sizes_that_are_no_power_of_two(name):
    cells = [cell for cell in MAIN if cell.record.name == name]
    inputs = INPUTS if CATALOGUE[name].kind == "row" else INPUTS[:2]
    assert {(cell.layout, cell.inputs) for cell in cells} == set(product(LAYOUTS, inputs))
    assert len({cell.size.bit_length() // 4 for cell in cells if cell.size.bit_count() > 1}) >= 3
    assert name in {cell.record.name for cell in PARTS["tiny"]}


@pytest.mark.parametrize("part", ["smooth", "piecewise", "rows"])
def test_every_dtype_and_pass_meets_every_layout_and_the_largest_size(part):
    found = {(cell.dtype, cell.pass_, cell.layout) for cell in PARTS[part]}
    assert found == set(product(DTYPES, PASSES, LAYOUTS))
    assert {(c.dtype, c.pass_) for c in PARTS[part] if c.size == 2**24} == set(product(DTYPES, PASSES))


def test_each_layout_is_timed_at_each_odd_size():
    cells = [cell for cell in PARTS["smooth"] if cell.size.bit_count() > 1]
    assert len({(cell.size.bit_length(), cell.layout, cell.inputs) for cell in cells}) == 3 * 3 * 2


def test_every_row_function_meets_every_models_shape():
    found = {(c.record.name, (c.shape, c.axis), c.pass_) for c in PARTS["rows"] if c.dtype == "float32"}
    rows = [name for name, record in CATALOGUE.items() if record.kind == "row"]
    assert found >= set(product(rows, sum(MODEL_SHAPES.values(), ()), PASSES))


def test_tails_and_masks_are_timed_apart_from_any_other_difficulty():
    plain = [c for c in MAIN if (c.dtype, c.pass_, c.layout) == ("float32", "forward", "contiguous")]
    assert {cell.record.name for cell in plain if cell.inputs == "tails"} == set(CATALOGUE)
    masked = {(c.shape, c.axis) for c in plain if (c.record.name, c.inputs) == ("softmax", "masked")}
    assert masked >= {*MODEL_SHAPES["attention"], *MODEL_SHAPES["vocabulary"]}


def test_the_gpu_grid_has_2_to_the_28_elements_and_rows_of_128_to_256k():
    starting, *flat, rows = whole_grid("gpu")
    assert starting.beside_cpu
    assert {cell.size for part in (*flat, rows) for cell in part.cells} == {2**28}
    assert {cell.shape[-1] for cell in rows.cells} == {2**power for power in range(7, 19)}
    found = {(cell.record.name, cell.dtype, cell.pass_) for part in flat for cell in part.cells}
    names = [name for name, record in CATALOGUE.items() if record.kind != "row"]
    assert found == set(product(names, DTYPES[:3], PASSES))


def test_options_narrow_the_grid():
    (part,) = choose_parts("cpu", ["Smooth", "rows"], ["gelu"], ["float16"], ["backward"], ["numpy"])
    assert {(c.record.name, c.dtype, c.pass_, c.interface) for c in part.cells} == {
        ("gelu", "float16", "backward", "numpy")
    }
    with pytest.raises(ValueError, match="no cell of the grid"):
        choose_parts("cpu", ["rows"], ["gelu"])
