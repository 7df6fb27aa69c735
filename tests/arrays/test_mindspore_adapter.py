"""MindSpore tensors, in PyNative and graph mode, against the NumPy path."""

# Fixtures are imported.
# ruff: noqa: F811

import functools
import gc
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support.children import run_python
from support.forms import Form
from support.mindspore_modes import arrays, cell, ms  # noqa: F401
from support.samples import as_tuple, assert_same, ordinary, varied

import ogive
from ogive.functions import CATALOGUE

pytestmark = pytest.mark.mindspore
KEEP = np.array([True, False, True, True])
STEP = 1e-6


def operands_of(name):
    shapes = [(3, 4), (4,)][: len(CATALOGUE[name].operands)]
    operands = [ordinary(shape, "float64", seed) / 2 for seed, shape in enumerate(shapes)]
    return [operands[0] / 10 + 0.5] if name in ("logit", "softplus_inverse") else operands


def check_value_and_gradients(ms, wrap, name):
    function, parameters, operands = getattr(ogive, name), Form(name).other_parameters, operands_of(name)
    cotangent = ordinary(function(*operands).shape, "float64", 7)

    def apply(*tensors):
        return function(*tensors, **parameters)

    both = ms.value_and_grad(wrap(apply), tuple(range(len(operands))), sens_param=True)
    value, gradients = both(*map(ms.Tensor, (*operands, cotangent)))
    assert type(value) is ms.Tensor
    assert_same(arrays(value), function(*operands, **parameters))
    assert_same(arrays(gradients), ogive.vjp(function)(cotangent, *operands, **parameters))


@pytest.mark.parametrize("name", CATALOGUE)
def test_values_and_gradients_in_pynative_mode_have_numpys_bits(ms, name):
    check_value_and_gradients(ms, lambda function: function, name)


@pytest.mark.parametrize("name", ["hardtanh", "prelu", "geglu", "softmax", "logsumexp"])
def test_gradients_of_each_kind_in_a_graph_have_numpys_bits(ms, name):
    check_value_and_gradients(ms, ms.jit, name)


@pytest.mark.parametrize("name", CATALOGUE)
def test_values_in_a_graph_have_numpys_bits(ms, name):
    function, parameters, operands = getattr(ogive, name), Form(name).other_parameters, operands_of(name)
    assert_same(
        arrays(ms.jit(function)(*map(ms.Tensor, operands), **parameters)), function(*operands, **parameters)
    )


def check_second_gradients(ms, wrap, name, **options):
    """Of a weighted sum of the first gradients, with respect to each operand and the cotangent."""
    function, operands = getattr(ogive, name), operands_of(name)
    given = [*operands, ordinary(function(*operands, **options).shape, "float64", 7)]
    weights = [ordinary(operand.shape, "float64", 8 + index) for index, operand in enumerate(operands)]
    weight_tensors = tuple(map(ms.Tensor, weights))

    def apply(*tensors):
        return function(*tensors, **options)

    first = ms.ops.GradOperation(get_all=True, sens_param=True)(apply)

    def weighted(*tensors):
        gradients, total = first(*tensors), 0
        for index in range(len(weight_tensors)):
            total = total + (gradients[index] * weight_tensors[index]).sum()
        return total

    found = arrays(ms.grad(wrap(weighted), tuple(range(len(given))))(*map(ms.Tensor, given)))
    for index, gradient in enumerate(found):
        move = ordinary(gradient.shape, "float64", 11) / 8

        def at(step, index=index, move=move):
            *moved, cotangent = (a + step * move if i == index else a for i, a in enumerate(given))
            return sum(map(np.vdot, as_tuple(ogive.vjp(function)(cotangent, *moved, **options)), weights))

        assert np.vdot(gradient, move) == pytest.approx((at(STEP) - at(-STEP)) / (2 * STEP), 1e-6, 1e-6)


@pytest.mark.parametrize("name", CATALOGUE)
def test_second_gradients_in_pynative_mode(ms, name):
    check_second_gradients(ms, lambda function: function, name, **Form(name).other_parameters)


@pytest.mark.parametrize(
    ("name", "options"),
    [("softplus", {"beta": 2}), ("swiglu", {}), ("logsumexp", {"mask": KEEP.tolist(), "keepdims": True})],
)
def test_second_gradients_in_a_graph(ms, name, options):
    check_second_gradients(ms, ms.jit, name, **options)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_narrower_dtypes_on_hard_inputs(ms, cell, dtype):
    x, cotangent = varied(600, dtype), ordinary(600, dtype)
    found = ms.value_and_grad(cell(ogive.gelu), sens_param=True)(*map(ms.Tensor.from_numpy, (x, cotangent)))
    assert_same(arrays(found), (ogive.gelu(x), ogive.vjp(ogive.gelu)(cotangent, x)))


def test_a_bfloat16_scalar(ms, cell):
    x = ordinary(5, "bfloat16")
    assert_same(arrays(cell(ogive.logsumexp)(ms.Tensor.from_numpy(x))), ogive.logsumexp(x))


def test_options_and_operands_of_other_kinds(ms, cell):
    x, weight = ordinary((2, 3, 4)), np.float32([0.1, 0.2, 0.3])

    def apply(x, mask):
        return (
            ogive.softmax(x, (0, 2), mask=mask, temperature=0.5),
            ogive.log_softmax(x, dim=1, mask=KEEP),
            ogive.logsumexp(x, None),
            ogive.prelu(x, weight, axis=1),
            ogive.swiglu(value=x, gate=0.3),
        )

    assert_same(arrays(cell(apply)(ms.Tensor(x), ms.Tensor(KEEP))), apply(x, KEEP))


def test_a_call_on_constants_in_a_graph_is_a_constant(ms):
    def apply(x):
        return x * ogive.relu(2.0) + ogive.relu(KEEP)

    assert ms.jit(apply)(ms.Tensor([1.0])).tolist() == [3, 2, 3, 3]


def test_derivatives_and_vjps_are_differentiable(ms, cell):
    x, slope = ordinary((3, 4), "float64"), ogive.derivative(ogive.softplus)

    def apply(x, scale):
        # The cotangent is one number, and so is broadcast.
        return slope(x, beta=2) + ogive.vjp(ogive.tanh)(scale, x)

    value, (d_x, d_scale) = arrays(ms.value_and_grad(cell(apply), (0, 1))(ms.Tensor(x), ms.Tensor(3.0)))
    assert_same(value, apply(x, np.float32(3)))
    curve = ogive.derivative(ogive.softplus, 2)(x, beta=2) + 3 * ogive.derivative(ogive.tanh, 2)(x)
    np.testing.assert_allclose(d_x, curve, rtol=1e-13)
    assert_same(ms.grad(slope)(ms.Tensor(x)).asnumpy(), ogive.derivative(ogive.softplus, 2)(x))
    assert d_scale.dtype == np.float32
    assert d_scale == pytest.approx(ogive.derivative(ogive.tanh)(x).sum())


def test_integers_are_computed_in_float32_and_mixed_dtypes_keep_their_gradients(ms, cell):
    gate, value = np.arange(-2, 2), ordinary((3, 4), "float16")
    found = arrays(ms.value_and_grad(cell(ogive.swiglu), (0, 1))(ms.Tensor(gate), ms.Tensor(value)))
    assert_same(found[0], ogive.swiglu(np.float32(gate), value))
    assert_same(found[1][1], ogive.vjp(ogive.swiglu)(1, np.float32(gate), value)[1])


def test_views_scalars_and_empty_tensors(ms, cell):
    def apply(x, view, scalar, empty):
        views = x[1], x[:, 1:, ::2], x.transpose(2, 0, 1), view
        return [ogive.silu(each) for each in (*views, scalar)] + [ogive.logsumexp(empty)]

    x, scalar, empty = ordinary((2, 3, 4)), ordinary(()), ordinary((2, 0))
    found = cell(apply)(ms.Tensor(x), ms.Tensor(x).transpose(1, 0, 2), ms.Tensor(scalar), ms.Tensor(empty))
    assert_same(arrays(tuple(found)), tuple(apply(x, x.transpose(1, 0, 2), scalar, empty)))


def test_a_call_waits_for_its_input_and_its_result_outlives_everything(ms):
    x = ms.Tensor(np.ones((300, 300), np.float32))
    results = [ogive.relu(ms.ops.matmul(x, x * scale)) for scale in range(1, 5)]
    del x
    gc.collect()
    assert [set(np.unique(result.asnumpy())) for result in results] == [{300}, {600}, {900}, {1200}]


def test_nothing_is_copied(ms):
    x = ms.Tensor(ordinary((512, 512))).transpose(1, 0)
    ogive.tanh(x)
    tracemalloc.start()
    try:
        result = ogive.tanh(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.nbytes <= peak < 1.5 * result.nbytes


def test_a_numpy_operand_may_change_before_the_backward_pass(ms):
    value = np.float32([2, 3])

    def apply(x):
        result = ogive.reglu(x, value)
        value[:] = 0
        return result

    assert ms.grad(apply)(ms.Tensor([1.0, 1.0])).tolist() == [2, 3]


@pytest.mark.parametrize("order", [1, 2])
def test_overwriting_the_inputs_of_a_call_leaves_its_gradients_alone(ms, order):
    def apply(x, overwrites):
        hidden, mask = x * 1, x > -9
        result = ogive.tanh(hidden) * ogive.softmax(hidden, mask=mask)
        if overwrites:
            hidden[0], mask[1] = 5.0, False
            hidden.copy_(x * 5)
        return result.sum()

    gradient = ms.grad(apply) if order == 1 else ms.grad(ms.grad(apply))
    x = ms.Tensor([-1.0, 0.5])
    np.testing.assert_allclose(gradient(x, True).asnumpy(), gradient(x, False).asnumpy(), rtol=1e-6)


@pytest.mark.parametrize("shape", [[None, 4], None], ids=["sizes", "rank"])
def test_dynamic_shapes(ms, shape):
    ms.set_context(mode=ms.GRAPH_MODE)

    def apply(gate, value):
        return ogive.logsumexp(ogive.swiglu(gate, value))

    class Both(ms.nn.Cell):
        def construct(self, gate, value):
            return ms.value_and_grad(apply, (0, 1))(gate, value)

    both = Both()
    both.set_inputs(*[ms.Tensor(shape=shape, dtype=ms.float32)] * 2)
    for rows in (3, 3), (5, 1), (1, 2):
        gate, value = (ordinary((count, 4), seed=seed) for seed, count in enumerate(rows))
        result, gradients = arrays(both(ms.Tensor(gate), ms.Tensor(value)))
        cotangent = ogive.vjp(ogive.logsumexp)(1, ogive.swiglu(gate, value))
        assert_same(
            (result, *gradients), (apply(gate, value), *ogive.vjp(ogive.swiglu)(cotangent, gate, value))
        )
    assert len(both.compile_cache) == 1


def test_shapes_that_prove_wrong_as_a_graph_runs_are_an_error(ms, capfd):
    @ms.jit
    @ms.enable_dynamic(value=ms.Tensor(shape=[None], dtype=ms.float32))
    def apply(gate, value):
        return ogive.swiglu(gate, value)

    with pytest.raises(RuntimeError, match="ogive_swiglu"):
        apply(ms.Tensor([1.0, 2.0]), ms.Tensor([1.0, 2.0, 3.0]))
    assert "do not broadcast together" in capfd.readouterr().err


# Interpreted code finds only global names.
Tensor = None


def test_a_tensor_from_interpreted_code_needs_its_type(ms, monkeypatch):
    monkeypatch.setitem(globals(), "Tensor", ms.Tensor)

    def typed(x):
        y = Tensor(x.asnumpy() * 2)  # @jit.typing: () -> tensor_type[float32]
        return ogive.relu(y), ogive.relu(y.reshape(2, 1))

    def untyped(x):
        return ogive.reglu(Tensor(x.asnumpy()), x)

    assert [each.tolist() for each in ms.jit(typed)(ms.Tensor([-1.0, 2.0]))] == [[0, 4], [[0], [4]]]
    with pytest.raises(TypeError, match=r"gate must be a tensor or a constant.*@jit.typing"):
        ms.jit(untyped)(ms.Tensor([1.0]))


@pytest.mark.parametrize("capture_mode", ["ast", "trace", "bytecode"])
def test_jit_does_not_take_the_result_for_a_constant(ms, capture_mode):
    def apply(x):
        return ogive.silu(x * 1) * 1

    compiled = ms.jit(apply, capture_mode=capture_mode)
    for x in ordinary((2, 5)):
        assert_same(arrays(compiled(ms.Tensor(x))), ogive.silu(x))
        assert_same(arrays(ms.grad(compiled)(ms.Tensor(x))), ogive.vjp(ogive.silu)(1, x))


def test_forward_mode_and_vmap(ms):
    x, tangent = ordinary((2, 3)), ordinary((2, 3), seed=1)
    slope, curve = arrays(ms.jvp(ms.grad(ogive.silu), ms.Tensor(x), ms.Tensor(tangent)))
    np.testing.assert_allclose(slope, ogive.derivative(ogive.silu)(x), rtol=1e-6)
    np.testing.assert_allclose(curve, tangent * ogive.derivative(ogive.silu, 2)(x), rtol=1e-6)
    assert_same(arrays(ms.vmap(ogive.logsumexp, 1)(ms.Tensor(x))), ogive.logsumexp(x.T.copy()))


def test_recompute(ms, cell):
    x, inner = ordinary(5), cell(ogive.silu)
    inner.recompute()
    assert_same(arrays(ms.grad(cell(inner))(ms.Tensor(x))), ogive.vjp(ogive.silu)(1, x))


def test_a_third_derivative_is_refused(ms, cell):
    with pytest.raises(NotImplementedError, match="no third"):
        ms.grad(cell(ogive.derivative(ogive.tanh, 2)))(ms.Tensor([1.0]))


def with_out(x):
    return ogive.tanh(x, out=x)


def with_a_tensor_for_beta(x):
    return ogive.softplus(x, beta=x.sum())


def with_a_bad_beta(x):
    return ogive.softplus(x, beta=0)


def with_a_bad_axis(x):
    return ogive.softmax(x, 1)


def with_a_float_mask(x):
    return ogive.softmax(x, mask=x)


def with_a_derivative_of_rows(x):
    return ogive.derivative(ogive.softmax)(x)


def with_a_foreign_function(x):
    return ogive.derivative(with_out)(x)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (with_out, TypeError, "out= is not taken"),
        (with_a_tensor_for_beta, TypeError, "beta must be a Python constant"),
        (with_a_bad_beta, ValueError, "beta must be a finite number other than 0"),
        (with_a_bad_axis, np.exceptions.AxisError, "axis 1 is out of bounds"),
        (with_a_float_mask, TypeError, "mask must be boolean"),
        (with_a_derivative_of_rows, TypeError, "works on rows"),
        (with_a_foreign_function, TypeError, "takes one of ogive's functions"),
    ],
)
def test_bad_calls(ms, cell, function, error, message):
    with pytest.raises(error, match=message):
        cell(function)(ms.Tensor([1.0, 2.0]))


def test_complex_tensors_are_refused(ms, cell):
    with pytest.raises(TypeError, match=r"real numbers.*Complex"):
        cell(ogive.tanh)(ms.Tensor([1j]))


def test_a_call_that_a_graph_would_interpret_is_refused(ms):
    sharp = functools.partial(ogive.softplus, beta=2)

    def apply(x):
        return sharp(x)

    with pytest.raises(RuntimeError, match="would take its gradient for zero"):
        ms.grad(ms.jit(apply))(ms.Tensor([1.0]))


@pytest.mark.parametrize("device", ["Ascend", "GPU"])
def test_other_devices_are_refused(ms, cell, device, monkeypatch):
    x = ms.Tensor([1.0])
    monkeypatch.setattr(ms.Tensor, "device", property(lambda _: f"{device}:0"))
    monkeypatch.setattr(ms, "get_current_device", lambda: ms.device_manager.DeviceInfo(device, 0))
    with pytest.raises(TypeError, match=f"no kernel for MindSpore on {device}"):
        cell(ogive.tanh)(x)


def test_the_compile_cache_is_refused(ms, monkeypatch):
    from ogive.arrays.call import Call
    from ogive.arrays.mindspore.operator import Form, add_call
    from ogive.arrays.mindspore.steps import Steps
    from ogive.functions.computation import computation

    # Not through jit, which would leave the cache on for the rest of the process.
    monkeypatch.setenv("MS_COMPILER_CACHE_ENABLE", "1")
    with pytest.raises(NotImplementedError, match="unset MS_COMPILER_CACHE_ENABLE"):
        add_call(Steps(1), Form(Call(computation(CATALOGUE["tanh"])), (None,), False), [0], [])


def test_graphs_survive_the_loss_of_temporary_files(ms):
    from ogive.arrays.mindspore.library import export

    def apply(x):
        return ogive.relu(x)

    compiled = ms.jit(apply)
    assert compiled(ms.Tensor([-1.0, 2.0])).tolist() == [0, 2]
    shutil.rmtree(Path(export({})).resolve().parent)
    assert compiled(ms.Tensor([3.0, -4.0])).tolist() == [3, 0]
    assert compiled(ms.Tensor([5.0])).tolist() == [5]


def test_a_network_trains_as_on_mindspores_own_operators(ms, cell):
    nn, ops = ms.nn, ms.ops
    x = ms.Tensor(ordinary((32, 4)) / 4)
    labels = ms.Tensor(np.eye(2, dtype=np.float32)[(x.asnumpy().prod(axis=1) > 0).astype(int)])

    class Loss(nn.Cell):
        def __init__(self, is_ogive):
            super().__init__()
            self.is_ogive = is_ogive
            self.slope = ms.Parameter(np.full(8, 0.25, np.float32))
            self.first, self.gate, self.value, self.last = (
                nn.Dense(*shape[::-1], ms.Tensor(ordinary(shape, seed=seed) / 12), "zeros")
                for seed, shape in enumerate([(8, 4), (8, 8), (8, 8), (2, 8)])
            )

        def construct(self, x, labels):
            if self.is_ogive:
                x = ogive.prelu(self.first(x), self.slope)
                scores = ogive.log_softmax(self.last(ogive.geglu_tanh(self.gate(x), self.value(x))))
            else:
                x = ops.prelu(self.first(x), self.slope)
                scores = ops.log_softmax(self.last(ops.gelu(self.gate(x), "tanh") * self.value(x)))
            return -(scores * labels).mean()

    def train(is_ogive):
        loss = Loss(is_ogive)
        step = nn.TrainOneStepCell(loss, nn.SGD(loss.trainable_params(), 0.5))
        return [float(step(x, labels)) for _ in range(8)], loss.slope.asnumpy()

    (losses, slope), (own_losses, own_slope) = train(True), train(False)
    assert losses[-1] < 0.9 * losses[0]
    np.testing.assert_allclose(losses, own_losses, rtol=1e-4)
    np.testing.assert_allclose(slope, own_slope, rtol=1e-3)


FIRST_CALL = """
import sys
import {first}
assert "{first}" == "mindspore" or "mindspore" not in sys.modules
import mindspore, ogive
from ogive import silu

assert ogive.__file__.startswith({place!r})
mindspore.set_context(mode=mindspore.GRAPH_MODE)

class Net(mindspore.nn.Cell):
    def construct(self, x):
        return ogive.relu_squared(x) + silu(x * 0)

print(mindspore.grad(Net())(mindspore.Tensor([-1.0, 3.0])).tolist())
"""


@pytest.mark.parametrize(("first", "is_installed"), [("ogive", True), ("mindspore", False)])
def test_the_first_call_of_a_process_may_be_in_a_graph(tmp_path, first, is_installed):
    place, temporary = Path(ogive.__file__).parents[1], tmp_path / "temporary"
    if is_installed:
        place = shutil.copytree(place / "ogive", tmp_path / "site-packages" / "ogive").parent
    temporary.mkdir()
    (script := tmp_path / "first_call.py").write_text(FIRST_CALL.format(first=first, place=str(place)))
    variables = dict.fromkeys(["TMPDIR", "MS_CUSTOM_AOT_WHITE_LIST"], str(temporary))
    assert run_python(str(script), PYTHONPATH=str(place), **variables).strip() == "[0.0, 6.0]"
    assert not list(temporary.glob("ogive*"))
