"""Rows keep the catalogue's bounds, and their bits depend on their own elements alone."""

import functools
import math

import numpy as np
import pytest
from support import errors, gpu_kernels, row_errors
from support.errors import ROWS, assert_within, each, each_dtype
from support.forms import form
from support.gpu_kernels import check_rows
from support.gpus import on
from support.hard_inputs import seeded
from support.samples import as_tuple, assert_same, ordinary

import ogive
from ogive import exact
from ogive.functions.computation import computation
from ogive.gpu import split_rows

each_way = pytest.mark.parametrize("is_vjp", [False, True], ids=["value", "vjp"])


@pytest.fixture
def measures(gpu, monkeypatch):
    """The CPU's measures of error, with their calls sent to the GPU."""

    def gradients(record, cotangent, operands, **options):
        return as_tuple(
            gpu.run(ogive.vjp(errors.public(record)), np.asarray(cotangent), *operands, **options)
        )

    monkeypatch.setattr(
        row_errors, "public", lambda record: functools.partial(gpu.run, errors.public(record))
    )
    monkeypatch.setattr(row_errors, "gradients", gradients)
    return row_errors


def bound(record, dtype, is_vjp):
    return record.vjp_bound(dtype) if is_vjp else record.bound(dtype)


@on("interpreter")
@each_way
@each(ROWS)
def test_hard_rows_in_float32(gpu, measures, record, is_vjp):
    found = measures.worst_rows(
        seeded(record.name), record, "float32", 7, is_vjp, record.defaults, True, True
    )
    assert_within(bound(record, "float32", is_vjp), *found)


@on("device", slow=["interpreter"])
@each_dtype
@each_way
@each(ROWS)
def test_hard_rows(gpu, measures, record, dtype, is_vjp):
    rng, found = seeded(record.name, dtype, is_vjp), []
    tuned = record.bind(dict.fromkeys(record.defaults, 0.3), dtype)
    for length, parameters, is_hard in [(3, record.defaults, True), (40, tuned, False)] * gpu.sized(8, 1):
        found += measures.worst_rows(rng, record, dtype, length, is_vjp, parameters, is_hard, is_hard)
    assert_within(bound(record, dtype, is_vjp), *found)


@on("device", slow=["interpreter"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@each_way
@each(ROWS)
def test_long_rows(gpu, measures, record, dtype, is_vjp):
    for length in gpu.sized([1024, 32_768, 50_257, 262_144], [4096]):
        assert_within(
            bound(record, dtype, is_vjp), *measures.measure_long_rows(record, dtype, is_vjp, length)
        )


@on("device", slow=["interpreter"])
@pytest.mark.parametrize("case", gpu_kernels.ROWS, ids=str)
def test_every_formula(gpu, case):
    check_rows(gpu, case, "float32", (5, 12), is_masked=case.has_parameters)
    if gpu.is_real:
        check_rows(gpu, case, "float32", (2, 33_000), is_masked=case.has_parameters)


@on(slow=["ptx"])
@pytest.mark.parametrize(
    "case",
    [c for c in gpu_kernels.ROWS if c.has_parameters and c.computation.record.name == "softmax"],
    ids=str,
)
def test_a_split_row_with_a_temperature_or_tangents_compiles(gpu, case):
    with gpu_kernels.compiled_for(gpu, 90):
        check_rows(gpu, case, "float32", (1, 17_000 if case.computation.degree == 2 else 33_000))
    assert gpu.stand_in.queued[-1].name == "ogive_split_rows"


@on("interpreter", "device", slow=["ptx"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 5, 8), (0, 2)), ((2, 3, 4, 7), (1, 3)), ((3, 5, 2), None), ((2, 6, 9), 1)]
)
def test_several_axes(gpu, shape, axis):
    check_rows(gpu, gpu_kernels.ROWS[0], "float32", shape, axis)


def rows_with_hard_ones(count, length, dtype):
    """Some need the careful form of a kernel, and some have many equal maxima."""
    x = ordinary((count, length), "float64")
    x[1::4], x[2::4] = x[1::4] + 30_000, np.round(x[2::4])
    x[3::8, ::3] = -math.inf
    return x.astype(ordinary(0, dtype).dtype)


def check_same_bits(gpu, name, dtype, count, length):
    """Alone, among others, misaligned, along an inner axis and in place: each has tiles of another shape."""
    function, x = form(name), rows_with_hard_ones(count, length, dtype)
    cotangent = ordinary(x.shape[: 2 - function.record.reduces], dtype, 1)
    cotangent[-1] *= 1e30 if dtype == "float32" else 1
    arrays = [cotangent, x][-function.arity :]
    together = gpu.run(function, *arrays)
    assert_same(gpu.run(function, *(array[:1] for array in arrays)), together[:1])
    shifted = np.pad(x[:3], [(0, 0), (1, 0)])[:, 1:]
    assert_same(gpu.run(function, *(array[:3] for array in arrays[:-1]), shifted), together[:3])
    assert_same(gpu.run(function, *(array.T.copy() for array in arrays), axis=0).T, together)
    if together.shape == x.shape:
        sent = [gpu.send(array[:3]) for array in arrays]
        assert_same(function(*sent, out=sent[-1]).get(), together[:3])
    return arrays, together


@on("interpreter", "device")
@pytest.mark.parametrize(("name", "length"), [("softmax", 200), ("logsumexp", 77), ("log_softmax.vjp", 24)])
def test_a_short_row_has_the_same_bits_anywhere(gpu, name, length):
    check_same_bits(gpu, name, "float32", 9, length)


@on("device", slow=["interpreter"])
@pytest.mark.parametrize(
    ("name", "dtype", "length"),
    [("softmax", "bfloat16", 4104), ("softmax.vjp", "float32", 2052), ("logsumexp", "float32", 4099)],
)
def test_a_row_has_the_same_bits_whole_or_split(gpu, name, dtype, length):
    check_same_bits(gpu, name, dtype, gpu.sized(3000, 8), length)


@on("device")
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "softmax.vjp"])
@pytest.mark.parametrize(("count", "length"), [(700, 50_257), (300, 262_144), (9, 5_000_000)])
def test_programs_that_share_rows_do_not_race(gpu, name, count, length):
    check_rows(
        gpu, gpu_kernels.Case(computation(form(name).record, 0, "vjp" in name), False), "float32", (2, length)
    )
    arrays, first = check_same_bits(gpu, name, "float32", count, length)
    sent = [gpu.send(array) for array in arrays]
    for _ in range(10):
        assert_same(form(name)(*sent).get(), first)


@on("interpreter", slow=["ptx"])
def test_passes_that_take_turns(gpu, monkeypatch):
    """As on an array that is larger than the cache. A row is 3 chunks, and its last has 4 elements."""
    monkeypatch.setattr(split_rows, "_LAG_BYTES", 1)
    monkeypatch.setattr("ogive.gpu.row_plan._REGISTERS_IN_A_MULTIPROCESSOR", 128 * 64)
    x = rows_with_hard_ones(3, 8196, "float32")
    sent = gpu.send(x)
    assert exact.ulp_error(ogive.softmax(sent, out=sent).get(), ogive.softmax(x.astype("float64"))).max() <= 4
    assert [queued.name for queued in gpu.stand_in.queued] == ["memset", "ogive_split_rows"]


@on("interpreter", "device", slow=["ptx"])
@pytest.mark.parametrize(
    ("shape", "weight"),
    [((3, 4, 40), (4, 1)), ((70, 9), (9,)), ((5, 3, 7), (3, 1)), ((17_000,), ()), ((0, 3), (3,))],
)
def test_the_gradient_of_a_weight(gpu, shape, weight):
    cotangent, x, slope = ordinary(shape), ordinary(shape, seed=1), ordinary(weight, seed=2)
    (d_x, d_weight), record = gpu.run(form("prelu.vjp"), cotangent, x, slope), form("prelu").record
    assert_same(d_x, form("prelu.vjp")(cotangent, x, slope)[0])
    _, sizes = form("prelu.vjp")(abs(cotangent), x, slope)
    _, sums = form("prelu.vjp")(*(array.astype("float64") for array in (cotangent, x, slope)))
    assert d_weight.shape == weight
    assert (exact.ulp_error(d_weight, sums, abs(sizes)) <= record.vjp_bound("float32")).all()
