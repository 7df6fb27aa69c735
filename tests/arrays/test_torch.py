"""Tensors in eager mode: values, layouts, and what may be mixed with them."""

import numpy as np
import pytest
from support.forms import forms_of
from support.samples import as_tuple, ordinary, varied
from support.torch_tensors import EVERY_NAME, KINDS, assert_same_tensors, sample, to_array, to_tensor, torch

import ogive
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE

pytestmark = pytest.mark.frameworks

LAYOUTS = {
    "dense": lambda x: x,
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.permute(3, 1, 0, 2),
    "sliced": lambda x: x[1:, :, ::2, 1::3],
    "sliced channels last": lambda x: x.contiguous(memory_format=torch.channels_last)[..., ::2],
    "expanded": lambda x: x[:, :1].expand(-1, 3, -1, -1),
    "overlapping": lambda x: x.as_strided((2, 3, 4, 5), (1, 2, 1, 3)),
    "one channel": lambda x: x[:, :1],
    "empty": lambda x: x[:, :0],
    "empty rows": lambda x: x[..., :0],
    "number": lambda x: x[0, 0, 0, 1],
}


@pytest.mark.parametrize(
    "dtype", [pytest.param(d, marks=[] if d == "float32" else [pytest.mark.slow]) for d in DTYPES]
)
@pytest.mark.parametrize("name", EVERY_NAME)
def test_values_and_gradients_have_numpys_bits(name, dtype):
    record = CATALOGUE[name]
    arrays = [varied(280, dtype, seed).reshape(20, 14) for seed in range(len(record.operands))]
    tensors = [to_tensor(array).requires_grad_() for array in arrays]
    arrays, views = ([each[1:, ::2].T for each in group] for group in (arrays, tensors))
    value, *derivatives, vjp = forms_of(record)
    options = value.other_parameters
    result = value(*views, **options)
    assert_same_tensors(result, value(*arrays, **options))

    cotangent = ordinary(result.shape, dtype, 5)
    expected = vjp(cotangent, *arrays, **options)
    assert_same_tensors(torch.autograd.grad(result, views, to_tensor(cotangent)), as_tuple(expected))
    assert_same_tensors(vjp(to_tensor(cotangent), *views, **options), expected)
    for form in derivatives if name in KINDS else ():
        assert_same_tensors(form(*views, **options), form(*arrays, **options))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_are_laid_out_as_pytorchs_and_fake_ones_as_real_ones(layout):
    from torch._subclasses import FakeTensorMode

    x = LAYOUTS[layout](sample(2, 3, 4, 5))
    weight = sample(*x.shape[-1:], seed=1)

    def results(x, weight):
        pair = ogive.vjp(ogive.swiglu)(x, weight, x)
        return ogive.gelu(x), ogive.softmax(x), ogive.swiglu(weight, x), *pair, ogive.logsumexp(x)

    def places(tensors):
        return [
            (t.shape, t.dtype, [step for size, step in zip(t.shape, t.stride(), strict=True) if size > 1])
            for t in tensors
            if t.numel()
        ]

    real = results(x, weight)
    assert_same_tensors(real, results(to_array(x.contiguous()), to_array(weight)))
    assert places(real[:3]) == places([torch.tanh(x)] * 3)
    metas = [torch.empty_strided(t.shape, t.stride(), device="meta") for t in (x, weight)]
    assert places(results(*metas)) == places(real)
    with FakeTensorMode() as mode:
        assert places(results(mode.from_tensor(x), mode.from_tensor(weight))) == places(real)


@pytest.mark.parametrize("axis", [0, -2, (0, 2), [2, 1], None, (), np.int64(1)], ids=str)
def test_rows_take_any_axes_and_a_mask(axis):
    x, mask = sample(3, 4, 5), sample(4, 1, seed=2) > -4
    for _ in range(2):
        for keepdims in (False, True):
            found = ogive.logsumexp(x, axis, mask=mask, keepdims=keepdims)
            assert_same_tensors(
                found, ogive.logsumexp(to_array(x), axis, mask=mask.numpy(), keepdims=keepdims)
            )


def test_numbers_lists_and_arrays_mix_with_tensors_as_they_do_with_arrays():
    x = sample(2, 3, dtype="bfloat16")
    reversed_row = ordinary(3)[::-1]
    for other in (1.1, 3, np.float32(1.1), [1.1, 2, 3], reversed_row, to_array(x)):
        assert_same_tensors(ogive.swiglu(x, other), ogive.swiglu(to_array(x), other))
    assert_same_tensors(ogive.swiglu(reversed_row, x), ogive.swiglu(reversed_row, to_array(x)))
    assert_same_tensors(ogive.prelu(x, 0.1), ogive.prelu(to_array(x), 0.1))
    assert_same_tensors(ogive.vjp(ogive.gelu)(1.0, x), ogive.vjp(ogive.gelu)(1.0, to_array(x)))
    keep = [True, False, True]
    expected = ogive.softmax(reversed_row, mask=keep)
    assert_same_tensors(ogive.softmax(to_tensor(reversed_row), mask=keep), expected)
    assert_same_tensors(ogive.softmax(reversed_row, mask=torch.tensor(keep)), expected)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
def test_integers_give_the_default_float(dtype):
    x = torch.tensor([0, 1]).to(getattr(torch, dtype))
    assert_same_tensors(ogive.gelu(x), ogive.gelu(np.float32([0, 1])))
    torch.set_default_dtype(torch.float64)
    try:
        assert_same_tensors(ogive.gelu(x), ogive.gelu([0, 1]))
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_parameter_in_a_tensor_is_read_at_each_call_and_never_loses_a_gradient():
    x, beta = sample(4), torch.nn.Parameter(torch.tensor(2.0))
    with torch.no_grad():
        for value in (2, 3):
            assert_same_tensors(ogive.softplus(x, beta=beta.fill_(value)), ogive.softplus(x, beta=value))
    with pytest.raises(TypeError, match="beta requires a gradient"):
        ogive.softplus(x, beta=beta)

    def slope(beta):
        return torch.func.grad(lambda x: ogive.softplus(x, beta=beta).sum())(x)

    assert_same_tensors(slope(torch.tensor(2.0)), slope(2))
    for transform in (torch.func.jacfwd, torch.func.jacrev):
        with pytest.raises(TypeError, match="beta requires a gradient"):
            transform(slope)(torch.tensor(2.0))


def quantized(x):
    return torch.quantize_per_tensor(x, 0.1, 0, torch.qint8)


def freed(x, offset):
    view = x.clone().as_strided((2,), (1,), offset)
    view.untyped_storage().resize_(0)
    return view


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: ogive.gelu(x.to_sparse()), TypeError, "sparse_coo; call its to_dense"),
        (lambda x: ogive.gelu(x.to_sparse_csr()), TypeError, "sparse_csr"),
        (lambda x: ogive.gelu(x.to_mkldnn()), TypeError, "mkldnn"),
        (lambda x: ogive.gelu(torch.nested.nested_tensor([x, x[:1]])), TypeError, "nested"),
        (
            lambda x: [ogive.gelu(each) for each in (x, torch.nested.nested_tensor(list(x)))],
            TypeError,
            "nested",
        ),
        (lambda x: ogive.gelu(quantized(x)), TypeError, "not torch.qint8"),
        (lambda x: ogive.gelu(x + 1j), TypeError, "not torch.complex64"),
        (lambda x: ogive.gelu(x.to(torch.float8_e5m2)), TypeError, "not torch.float8_e5m2"),
        (lambda x: ogive.gelu(freed(x, 0)), RuntimeError, "storage has been freed"),
        (lambda x: ogive.gelu(freed(x, 3)), RuntimeError, "storage has been freed"),
        (lambda x: ogive.swiglu(x[0, :2], freed(x, 3)), RuntimeError, "storage has been freed"),
        (lambda x: torch.jit.trace(lambda x: ogive.gelu(x), x)(x.long()), RuntimeError, "not torch.int64"),
        (lambda x: ogive.swiglu(x, x.to("meta")), ValueError, "gate is on cpu and value on meta"),
        (lambda x: ogive.swiglu(x, x.T), ValueError, "do not broadcast"),
        (lambda x: ogive.swiglu(x, "1"), TypeError, "not text"),
        (lambda x: ogive.swiglu(x, np.ma.ones(3)), TypeError, "masked array"),
        (lambda x: ogive.softmax(x, mask=x), TypeError, "mask must be boolean"),
        (lambda x: ogive.softmax(x, 2), np.exceptions.AxisError, "axis 2"),
        (lambda x: [ogive.softmax(x, axis) for axis in (1, 1.0)], TypeError, "must be an integer"),
        (lambda x: [ogive.softmax(x, axis) for axis in (1, True)], TypeError, "must be an integer"),
        (lambda x: ogive.prelu(x, x[0], (1,)), TypeError, "must be an integer"),
        (lambda x: ogive.softplus(x, beta=0), ValueError, "beta must be"),
        (lambda x: ogive.softplus(x.to("meta"), beta=0), ValueError, "beta must be"),
        (lambda x: ogive.softplus(x, beta=x), TypeError, "beta must be one real number"),
    ],
)
def test_what_has_no_kernel_is_refused(call, error, words):
    x = sample(2, 3)
    # A plan for plain tensors of this shape must not serve the others.
    ogive.gelu(x), ogive.gelu(x[0, :2])
    with pytest.raises(error, match=words):
        call(x)


def test_tensors_whose_memory_is_not_their_value():
    x = sample(5)
    expected = ogive.softplus(-x), ogive.softplus(torch.zeros(5))
    found = ogive.softplus(torch._neg_view(x)), ogive.softplus(torch._efficientzerotensor(5))
    assert_same_tensors(found, expected)
    assert_same_tensors(ogive.swiglu(x, torch._neg_view(x)), ogive.swiglu(x, -x))


def test_subclasses_and_modes_see_the_call():
    from torch.overrides import TorchFunctionMode
    from torch.testing._internal.two_tensor import TwoTensor
    from torch.utils._python_dispatch import TorchDispatchMode

    class Tagged(torch.Tensor):
        pass

    x = sample(5)
    expected = ogive.gelu(x)
    tagged, pair = ogive.gelu(x.as_subclass(Tagged)), ogive.gelu(TwoTensor(x, -x))
    assert type(tagged) is Tagged
    assert type(ogive.gelu(torch.nn.Parameter(x))) is torch.Tensor
    assert_same_tensors((tagged, pair.a, pair.b), (expected, expected, ogive.gelu(-x)))

    def watch(self, function, types, arguments=(), keywords=None):
        seen.append(function)
        return function(*arguments, **keywords or {})

    for base, method in (
        (TorchFunctionMode, "__torch_function__"),
        (TorchDispatchMode, "__torch_dispatch__"),
    ):
        seen = []
        with type("Watch", (base,), {method: watch})():
            result = ogive.gelu(x)
        assert torch.ops.ogive.compute.default in seen
        assert_same_tensors(result, expected)


def test_the_profiler_sees_the_call():
    with torch.profiler.profile() as profile:
        ogive.gelu(sample(5))
    assert "ogive::compute" in {event.name for event in profile.events()}


def test_a_default_device_does_not_move_the_result():
    x = sample(2, 7)
    with torch.device("meta"):
        found = ogive.logsumexp(x, mask=[True] * 7), ogive.swiglu(x, 2.0), ogive.swiglu(x, np.ones(7, "f"))
    assert_same_tensors(found, (ogive.logsumexp(x), ogive.swiglu(x, 2.0), ogive.swiglu(x, torch.ones(7))))


def test_the_input_stays_resizable_and_subnormals_survive_flushing():
    x = torch.tensor([2.0**-140])
    torch.set_flush_denormal(True)
    try:
        result = ogive.gelu(x)
    finally:
        torch.set_flush_denormal(False)
    assert result.item() == 2.0**-141
    assert x.untyped_storage().resizable()


def autocast_dtypes(device, dtype):
    functional = torch.nn.functional
    x, weight = torch.ones(2, 3, dtype=dtype, device=device), torch.ones(3, device=device)
    pairs = [(getattr(ogive, name)(x), getattr(functional, name)(x)) for name in ("gelu", "softplus", "tanh")]
    for name in ("softmax", "softmin", "log_softmax"):
        pairs.append((getattr(ogive, name)(x), getattr(functional, name)(x, -1)))
    pairs.append((ogive.logsumexp(x), torch.logsumexp(x, -1)))
    if dtype != torch.float64:
        pairs.append((ogive.prelu(x, weight), functional.prelu(x, weight)))
    return [ours.dtype for ours, _ in pairs], [theirs.dtype for _, theirs in pairs]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_autocast_on_the_cpu_gives_pytorchs_dtypes(dtype):
    with torch.autocast("cpu"):
        ours, theirs = autocast_dtypes("cpu", getattr(torch, dtype))
    assert ours == theirs


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_autocast_on_cuda_gives_pytorchs_dtypes(dtype):
    from torch._subclasses import FakeTensorMode

    # torch.autocast would turn itself off on a machine without a GPU.
    torch.set_autocast_enabled("cuda", True)
    try:
        with FakeTensorMode():
            ours, theirs = autocast_dtypes("cuda", getattr(torch, dtype))
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert ours == theirs


def test_other_devices_keep_their_tensors():
    from torch._subclasses import FakeTensorMode

    with FakeTensorMode():
        x = torch.empty(2, 3, device="cuda")
        assert ogive.swiglu(x, 2.0).device == ogive.logsumexp(x).device == x.device
        with pytest.raises(ValueError, match="x is on cuda:0 and mask on cpu"):
            ogive.softmax(x, mask=torch.empty(3, dtype=torch.bool))
        with pytest.raises(TypeError, match=r"x is on mps.*no kernel"):
            ogive.gelu(torch.empty(3, device="mps"))
