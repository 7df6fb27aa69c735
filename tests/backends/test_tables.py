"""Each line runs on its real framework, and computes the function that it is filed under."""

import math
import re
from contextlib import suppress

import numpy as np
import pytest

from ogive import exact
from ogive.backends import BACKENDS, ChangedDtype, Unavailable, Unsupported, Worker, Workload, parse_host
from ogive.dtypes import DTYPES, numpy_dtype
from ogive.functions import CATALOGUE

UNUSUAL = {"min_val": -0.75, "max_val": 1.25, "threshold": 0.375}
# Tight enough to tell the forms of gelu apart, which differ by 5e-4.
CLOSE = {"rtol": 5e-5, "atol": 5e-5}
MARKS = {"ogive": (), "mindspore": pytest.mark.mindspore}


def on(name, *more):
    marks = MARKS.get(name, pytest.mark.frameworks)
    return pytest.param(name, *more, marks=marks, id="-".join(map(str, (name, *more))))


EVERY = [on(name) for name in BACKENDS]
FRAMEWORKS = [on(name) for name in BACKENDS if name != "ogive"]
WITH_AUTODIFF = [
    on(name, mode)
    for name, backend in BACKENDS.items()
    for mode in backend.modes
    if backend.has_gradients and (name, mode) != ("torch", "graph")
]


def operands_of(record, dtype="float32"):
    random = np.random.default_rng(0)
    low, high = record.domain
    x = random.uniform(max(low + 0.05, -4), min(high - 0.05, 4), (3, 8))
    second = {"value": random.normal(size=(3, 8)), "weight": random.uniform(size=8)}
    return [array.astype(numpy_dtype(dtype)) for array in (x, *map(second.get, record.operands[1:]))]


def assert_close(result, truth, note=""):
    np.testing.assert_allclose(result, truth.value, **CLOSE, err_msg=note)


def evaluate(workers, name, *arguments, **settings):
    """MindSpore is quicker outside its graphs, but has some kernels only inside them."""
    if name == "mindspore":
        with suppress(Unsupported):
            return workers(name, "eager").evaluate(*arguments, **settings)
    return workers(name).evaluate(*arguments, **settings)


@pytest.mark.parametrize(
    ("name", "entry"), [on(name, entry) for name, backend in BACKENDS.items() for entry in backend.table]
)
def test_every_line_computes_its_function(workers, name, entry):
    backend, refused = BACKENDS[name], {}
    for function, line in backend.table[entry].items():
        record = CATALOGUE[function]
        unusual = {key: UNUSUAL.get(key, 1.5) for key in record.defaults if f"{{{key}}}" in line}
        if (name, function) == ("mindspore", "elu"):
            unusual = {}  # Its kernel takes only α = 1.
        as_shown = [({}, -1)] * ("{" in line and name != "ogive")
        for given, axis in [(unusual, 0), *as_shown]:
            parameters, operands = record.bind(given, "float32"), operands_of(record)
            try:
                result = evaluate(workers, name, function, operands, parameters, axis=axis, entry=entry)
            except Unsupported as refusal:
                refused[function] = refusal
            else:
                assert_close(result, exact.evaluate(record, operands, parameters, axis=axis), line)
    assert refused.keys() == set(backend.unproven.get(entry, ())), refused


def equation(function):
    """The exact function, called as ogive's own is."""
    record = CATALOGUE[function]

    def call(x, *others, axis=-1, **given):
        if function == "prelu":
            others = [np.moveaxis(np.broadcast_to(others[0], x.shape), -1, axis)]
        return exact.evaluate(record, [x, *others], record.bind(given, "float32"), axis=axis).value

    return call


def run_bare(workers, name, plant, function, expression, ndim):
    """Run an expression on a cube, in which any axis would fit. Return the operands and the result."""
    record = CATALOGUE[function]
    x, other = np.random.default_rng(0).uniform(-4, 4, (2, *[4] * ndim)).astype("float32")
    operands = [x, other[(0,) * (ndim - 1)] if function == "prelu" else other][: len(record.operands)]
    if function == "prelu":
        # A worker would first lay out operands of these names as every framework agrees on.
        expression = expression.replace("(x, weight)", "(gate, value)")
    return operands, evaluate(workers, name, plant(expression, name), operands, {})


def agree(result, truth):
    return result.shape == truth.shape and np.allclose(result, truth, **CLOSE)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_each_namesake_computes_what_is_claimed_and_not_what_it_is_called(workers, plant, name):
    equations = {function: equation(function) for function in CATALOGUE}
    for claim in BACKENDS[name].namesakes:
        operands, result = run_bare(workers, name, plant, claim.function, claim.expression, claim.ndim or 2)
        named = dict(zip(CATALOGUE[claim.function].operands, operands, strict=True))
        assert agree(result, eval(claim.computes, equations, named)), claim
        assert not agree(result, equations[claim.function](*operands)), claim


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_every_default_that_differs_has_its_warning(workers, plant, name):
    backend, tried = BACKENDS[name], 0
    warned_of = {claim.expression for claim in backend.namesakes}
    own = backend.table.keys() - {"composed", "plain", "numpy"}
    for function, line in [item for entry in sorted(own) for item in backend.table[entry].items()]:
        bare = re.sub(r"(, )?(\w+=)?\[?(\{\w+\}|False|1 / 6)\]?", "", line)
        if bare == line or bare in warned_of or re.search("clip|heaviside", line, re.IGNORECASE):
            continue
        with suppress(Unsupported):  # The argument has no default.
            operands, result = run_bare(workers, name, plant, function, bare, 3)
            assert agree(result, equation(function)(*operands)), bare
            tried += 1
    assert tried or name == "scipy"  # All three of its defaults differ.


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
        worker.prepare_timing([operator], Workload((4, 6), "float32", backward, layout="strided"))[0]
        == operator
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
