"""Each line runs on its real framework, and computes the function that it is filed under."""

import math

import numpy as np
import pytest

from ogive import exact
from ogive.backends import BACKENDS, ChangedDtype, Unavailable, Unsupported, Worker, Workload, parse_host
from ogive.dtypes import DTYPES, numpy_dtype
from ogive.functions import CATALOGUE

UNUSUAL = {"min_val": -0.75, "max_val": 1.25, "threshold": 0.375}
MARKS = {"ogive": (), "mindspore": pytest.mark.mindspore}


def on(name, *more):
    marks = MARKS.get(name, pytest.mark.frameworks)
    return pytest.param(name, *more, marks=marks, id="-".join(map(str, (name, *more))))


EVERY = [on(name) for name in BACKENDS]
WITH_AUTODIFF = [
    on(name, mode)
    for name, backend in BACKENDS.items()
    for mode in backend.modes
    if name not in ("onnxruntime", "scipy") and (name, mode) != ("torch", "graph")
]


def operands_of(record, dtype="float32"):
    random = np.random.default_rng(0)
    low, high = record.domain
    x = random.uniform(max(low + 0.05, -4), min(high - 0.05, 4), (3, 8))
    second = {"value": random.normal(size=(3, 8)), "weight": random.uniform(size=8)}
    return [array.astype(numpy_dtype(dtype)) for array in (x, *map(second.get, record.operands[1:]))]


def assert_close(result, truth, note=""):
    # Tight enough to tell the forms of gelu apart, which differ by 5e-4.
    np.testing.assert_allclose(result, truth.value, rtol=5e-5, atol=5e-5, err_msg=note)


def lacks_a_cpu_kernel(name, expression):
    return name == "mindspore" and expression.startswith(("mint.", "ops.swiglu"))


@pytest.mark.parametrize(
    ("name", "entry"), [on(name, entry) for name, backend in BACKENDS.items() for entry in backend.table]
)
def test_every_line_computes_its_function(workers, name, entry):
    worker, ran = workers(name, "eager" if name == "mindspore" else None), 0
    for function, line in BACKENDS[name].table[entry].items():
        record = CATALOGUE[function]
        given = {key: UNUSUAL.get(key, 1.5) for key in record.defaults if f"{{{key}}}" in line}
        if (name, function) == ("mindspore", "elu"):
            given = {}  # Its kernel takes only α = 1.
        parameters, operands = record.bind(given, "float32"), operands_of(record)
        try:
            result = worker.evaluate(function, operands, parameters, axis=0, entry=entry)
        except Unsupported:
            if lacks_a_cpu_kernel(name, line):
                continue
            raise
        assert_close(result, exact.evaluate(record, operands, parameters, axis=0), line)
        ran += 1
    assert ran


@pytest.mark.parametrize(("name", "mode"), WITH_AUTODIFF)
@pytest.mark.parametrize(("function", "order"), [("sigmoid", 1), ("sigmoid", 2), ("relu", 2)])
def test_derivatives(workers, name, mode, function, order):
    record = CATALOGUE[function]
    operands = operands_of(record)
    result = workers(name, mode).evaluate(function, operands, {}, order)
    assert_close(result, exact.evaluate(record, operands, {}, order=order))


@pytest.mark.parametrize(("name", "mode"), WITH_AUTODIFF)
@pytest.mark.parametrize("function", ["glu", "softmax", "logsumexp", "prelu"])
def test_vjp(workers, name, mode, function):
    record = CATALOGUE[function]
    operands, parameters = operands_of(record), record.bind({}, "float32")
    shape = (3,) if record.reduces else (3, 8)
    cotangent = np.random.default_rng(1).normal(size=shape).astype("float32")
    gradients = workers(name, mode).vjp(function, cotangent, operands, parameters)
    for gradient, truth in zip(gradients, exact.vjp(record, cotangent, operands, parameters), strict=True):
        assert_close(gradient, truth)


@pytest.mark.parametrize(("name", "mode"), WITH_AUTODIFF)
@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("function", ["tanh", "glu", "reglu"])
def test_an_operator_can_be_timed(workers, name, mode, function, backward):
    worker, operator = workers(name, mode), BACKENDS[name].operator(function, {})
    assert (
        worker.prepare_timing([operator], Workload((4, 6), "float32", backward, layout="strided")) == operator
    )
    assert 0 < worker.time(1e-3) < math.inf


@pytest.mark.parametrize("name", [on(name) for name in ("ogive", "torch", "jax", "tensorflow")])
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype_travels_whole(workers, name, dtype):
    x = np.array([-1, 1 / 3, 1e-3, np.inf], numpy_dtype(dtype))
    result = workers(name).evaluate("relu", [x], {})
    assert result.dtype == x.dtype
    assert result.tolist() == [0, *x[1:].tolist()]


@pytest.mark.parametrize("name", [on("onnxruntime"), on("mindspore")])
def test_bfloat16_bits_pass_through_a_framework_with_no_such_activation(workers, plant, name):
    x = np.array([-1, 1 / 3, 1e-30], numpy_dtype("bfloat16"))
    identity = plant({"onnxruntime": "op.Identity(x)", "mindspore": "x"}[name], name)
    assert workers(name).evaluate(identity, [x], {}).tobytes() == x.tobytes()
    with pytest.raises(Unsupported, match="Tanh"):
        workers(name).evaluate("tanh", [x], {})


@pytest.mark.parametrize("name", [on("torch"), on("mindspore"), on("ogive")])
@pytest.mark.parametrize("weight_shape", [(), (1,), (4,), (4, 4)])
def test_a_prelu_weight_broadcasts_as_in_numpy(workers, name, weight_shape):
    x = -np.ones((2, 4, 4), "float32")
    weight = np.arange(1, math.prod(weight_shape) + 1, dtype="float32").reshape(weight_shape)
    np.testing.assert_array_equal(workers(name).evaluate("prelu", [x, weight], {}), x * weight)


@pytest.mark.parametrize("name", EVERY)
def test_a_missing_device_is_unavailable(name):
    with pytest.raises(Unavailable, match=r"^device 'ascend' is not available to .*$"):
        Worker(parse_host(name), device="ascend").evaluate("tanh", [np.ones(1)], {})


@pytest.mark.parametrize("name", [on("onnxruntime"), on("scipy")])
def test_no_derivative_is_made_up_for_a_framework_without_autodiff(workers, name):
    with pytest.raises(Unsupported, match="no automatic differentiation"):
        workers(name).evaluate("tanh", [np.ones(1, "float32")], {}, order=1)


@pytest.mark.frameworks
def test_scipy_widens_float16(workers):
    with pytest.raises(ChangedDtype, match="turns float16 into float"):
        workers("scipy").evaluate("sigmoid", [np.ones(1, "float16")], {})


@pytest.mark.frameworks
def test_a_result_on_another_device_is_refused(workers, plant):
    with pytest.raises(Unsupported, match="ran on the meta, not the cpu"):
        workers("torch").evaluate(plant("x.to('meta')", "torch"), [np.ones(1)], {})


@pytest.mark.frameworks
def test_onnx_runtime_has_its_telemetry_turned_off(monkeypatch, plant):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    probe = plant("op.Add(x, float(__import__('os').environ['ORT_DISABLE_TELEMETRY']))", "onnxruntime")
    with Worker(parse_host("onnxruntime")) as worker:
        assert worker.evaluate(probe, [np.zeros(1)], {}) == 1


@pytest.mark.mindspore
def test_mindspore_compiles_its_cells_by_default(workers, plant):
    probe, x = plant("x + ms.get_context('mode')", "mindspore"), np.zeros(1, "float32")
    with pytest.raises(Unsupported, match="Failed to compile in GRAPH_MODE"):
        workers("mindspore").evaluate(probe, [x], {})
    assert workers("mindspore", "eager").evaluate(probe, [x], {}) == 1  # PYNATIVE_MODE
    assert workers("mindspore").info["mode"] == "graph"


@pytest.mark.mindspore
def test_mindspore_leaves_no_litter_when_a_graph_fails(tmp_path, monkeypatch, plant):
    monkeypatch.chdir(tmp_path)
    with Worker(parse_host("mindspore")) as worker:
        with pytest.raises(Unsupported, match=r"^.+$"):
            worker.evaluate(plant("ops.Softmax(axis=5)(x)", "mindspore"), [np.ones(2, "float32")], {})
        assert worker.evaluate("tanh", [np.zeros(1, "float32")], {}) == 0
    assert not list(tmp_path.iterdir())
