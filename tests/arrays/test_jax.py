"""JAX arrays under JAX's transformations. The NumPy path, which is held to the equations, gives the bits."""

import functools
import itertools

import numpy as np
import pytest
from support.forms import FORMS, form
from support.samples import as_tuple, assert_same, ordinary, varied

import ogive
from ogive.dtypes import DTYPES, numpy_dtype

pytestmark = pytest.mark.frameworks

MASK = np.array([[1, 1, 0, 1], [0, 0, 0, 0], [0, 1, 1, 1]], bool)
# One of each kind of record, with arrays that broadcast. Each maps to its options and its arrays' shapes.
KINDS = {
    "softplus": ({"beta": 1.7}, [(3, 4)]),
    "prelu": ({"axis": 0}, [(3, 4), (3,)]),
    "swiglu": ({}, [(3, 4), (3, 4)]),
    "glu": ({}, [(4,), (3, 1)]),
    "softmax": ({"mask": MASK, "temperature": 0.7}, [(3, 4)]),
    "logsumexp": ({"axis": 0}, [(3, 4)]),
}


def slow_except(values, *quick):
    return [pytest.param(value, marks=[] if value in quick else [pytest.mark.slow]) for value in values]


@pytest.fixture
def jax():
    import jax

    return jax


@pytest.fixture
def jnp(jax):
    return jax.numpy


@pytest.fixture
def x64(jax):
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def kind(name, dtype="float32"):
    """The function, its vjp and arrays for it."""
    options, shapes = KINDS[name]
    function = getattr(ogive, name)
    arrays = [ordinary(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    return functools.partial(function, **options), functools.partial(ogive.vjp(function), **options), arrays


def hard(dtype, seed=0):
    """Rows of special values, subnormals, tails and ordinary values."""
    return varied(1200, dtype, seed).reshape(300, 4)


def check_value_and_gradient(jax, function, arrays, **options):
    value = function(*arrays, **options)
    cotangent = hard(value.dtype.name, 7).ravel()[: value.size].reshape(value.shape)
    gradients = as_tuple(ogive.vjp(function)(cotangent, *arrays, **options))

    def both(cotangent, *arrays):
        value, pull = jax.vjp(functools.partial(function, **options), *arrays)
        return value, *pull(cotangent)

    assert_same(jax.jit(both)(cotangent, *arrays), (value, *gradients))


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    ("name", "dtype"), list(zip(["gelu", "swiglu", "softmax", "elu"], DTYPES, strict=True))
)
def test_values_and_gradients_have_numpys_bits(jax, name, dtype):
    check_value_and_gradient(jax, getattr(ogive, name), [hard(dtype, i) for i in range(form(name).arity)])


@pytest.mark.slow
@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("each", FORMS, ids=str)
def test_the_catalogue_has_numpys_bits(jax, each):
    for dtype in DTYPES:
        arrays = [hard(dtype, seed) for seed in range(each.arity)]
        options = each.other_parameters if dtype == "float32" else {}
        if not each.way:
            check_value_and_gradient(jax, each.function, arrays, **options)
            continue
        if each.record.reduces:
            arrays[0] = arrays[0][:, 0]
        assert_same(each(*map(jax.numpy.asarray, arrays), **options), each(*arrays, **options))


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    "dtypes",
    slow_except(itertools.permutations(DTYPES, 2), ("float32", "float64"), ("float32", "bfloat16")),
    ids="-".join,
)
def test_a_gradient_is_narrowed_as_numpy_narrows_it(jax, dtypes):
    check_value_and_gradient(jax, ogive.reglu, [hard(dtype, seed) for seed, dtype in enumerate(dtypes)])


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("dtype", slow_except(DTYPES, "bfloat16"))
def test_subnormals_survive_every_first_order_path(jax, jnp, dtype):
    x = np.arange(1, 13, dtype=f"u{numpy_dtype(dtype).itemsize}").view(numpy_dtype(dtype)).reshape(3, 4)
    given, one = jnp.asarray(x), jnp.ones(x.shape, dtype)
    found = [
        ogive.tanh(given),
        jax.jvp(ogive.relu, [one], [given])[1],
        jax.linearize(ogive.relu, one)[1](given),
        jax.vjp(ogive.relu, one)[1](given)[0],
        jax.jvp(lambda gate: ogive.reglu(gate, given), [one], [one])[1],
        jax.grad(lambda gate: ogive.reglu(gate, given).sum())(one),
        jax.vmap(ogive.tanh, 1, 1)(given),
        jax.vmap(ogive.vjp(ogive.reglu), (0, None, None))(one[None].repeat(2, 0), one, given)[0][1],
        jnp.asarray(np.stack([ogive.vjp(ogive.relu)(row, one)[2] for row in given])),
    ]
    for result in found:
        assert_same(result, x)


@pytest.mark.parametrize("shape", [(3, 4), (33, 3)])
def test_bfloat16_subnormals_survive_where_an_operand_is_repeated(jax, jnp, shape):
    x = np.arange(1, np.prod(shape) + 1, dtype="u2").view(numpy_dtype("bfloat16")).reshape(shape)
    given, one, gradient = jnp.asarray(x), jnp.ones(shape, "bfloat16"), ogive.vjp(ogive.relu)
    rows = np.broadcast_to(x[0], shape)
    for transform in (lambda function: function, jax.jit):
        assert_same(transform(gradient)(given[0], one), rows)
        assert_same(transform(jax.vmap(gradient, (None, 0)))(given[0], one), rows)
        assert_same(transform(jax.vmap(gradient, (0, None)))(one, given[0]), one)
        assert_same(transform(jax.vmap(ogive.tanh, 1))(given), x.T)
        assert_same(transform(jax.jacrev(ogive.relu))(given[0]), jnp.eye(shape[1], dtype="bfloat16"))


@pytest.mark.parametrize("name", slow_except(KINDS, "prelu", "softmax"))
def test_eager_calls_give_jax_arrays(jax, jnp, name):
    function, vjp, arrays = kind(name)
    value, given = function(*arrays), list(map(jnp.asarray, arrays))
    assert isinstance(function(*given), jax.Array)
    assert_same(function(*given), value)
    with jax.disable_jit():
        assert_same(function(*given), value)
    gradients = jax.grad(lambda *given: function(*given).sum(), range(len(given)))(*given)
    assert_same(gradients, vjp(1.0, *arrays))
    assert_same(vjp(1.0, *given), vjp(1.0, *arrays))


@pytest.mark.parametrize("name", slow_except(KINDS, "prelu", "softmax"))
def test_vmap_takes_any_axes(jax, name):
    function, vjp, arrays = kind(name)
    cases = [(function, arrays), (vjp, [np.asarray(function(*arrays)), *arrays])]
    for mapped, plain in cases:
        # The axis -1 stands for the last. Some array must be mapped.
        patterns = [p for p in itertools.product((None, -1), repeat=len(plain)) if any(p)] + [
            (0,) * len(plain)
        ]
        for axes in patterns:
            items = [
                [a if axis is None else a * s for a, axis in zip(plain, axes, strict=True)] for s in (1, -2)
            ]
            stacked = [
                a if axis is None else np.stack([a, b], axis) for a, b, axis in zip(*items, axes, strict=True)
            ]
            expected = zip(*(as_tuple(mapped(*item)) for item in items), strict=True)
            assert_same(jax.jit(jax.vmap(mapped, axes))(*stacked), tuple(map(np.stack, expected)))


def test_vmap_nests_and_maps_a_mask_alone(jax, jnp):
    x = ordinary((2, 4))
    table = jax.vmap(jax.vmap(lambda x, mask: ogive.log_softmax(x, mask=mask), (None, 0)), (0, None))
    assert_same(table(x, MASK), ogive.log_softmax(np.repeat(x[:, None], 3, 1), mask=MASK))
    gradients = jax.vmap(jax.grad(lambda x, mask: ogive.logsumexp(x, mask=mask)), (None, 0))(x[0], MASK)
    assert_same(gradients, ogive.vjp(ogive.logsumexp)(1.0, np.repeat(x[:1], 3, 0), mask=MASK))
    assert_same(jax.vmap(ogive.logsumexp)(jnp.asarray(x[0])), x[0])
    rows = ordinary((2, 3, 4))
    assert_same(jax.vmap(lambda x: ogive.logsumexp(x, None))(rows), ogive.logsumexp(rows, (1, 2)))


def differences(function, x, step=1e-6):
    """The Jacobian by central differences, with x's axis last."""
    return np.stack(
        [(function(x + move) - function(x - move)) / (2 * step) for move in step * np.eye(x.size)], -1
    )


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("name", slow_except(KINDS, "glu"))
def test_every_way_to_a_jacobian_and_a_hessian(jax, jnp, name):
    function, vjp, arrays = kind(name, "float64")
    flat = np.concatenate([array.ravel() for array in arrays]) / 4
    weights = ordinary(function(*arrays).shape, "float64", 9)

    def parts(flat):
        pieces = flat[: arrays[0].size], flat[arrays[0].size :]
        return [piece.reshape(array.shape) for piece, array in zip(pieces, arrays, strict=False)]

    def loss(flat):
        # The square makes the cotangent depend on the arrays too.
        return (weights * function(*parts(flat)) ** 2).sum()

    def gradient(flat):
        found = vjp(2 * weights * function(*parts(flat)), *parts(flat))
        return np.concatenate([part.ravel() for part in as_tuple(found)])

    modes = jax.jacfwd, jax.jacrev
    first = jax.jit(lambda flat: [mode(loss)(flat) for mode in modes])(flat)
    np.testing.assert_allclose(first, [differences(loss, flat)] * 2, rtol=1e-6, atol=1e-7)
    ways = [outer(inner(loss)) for outer in modes for inner in modes]
    second = jax.jit(lambda flat: [way(flat) for way in ways])(flat)
    np.testing.assert_allclose(second, [differences(gradient, flat)] * 4, rtol=1e-6, atol=1e-7)


@pytest.mark.slow
@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("each", [each for each in FORMS if not each.way], ids=str)
def test_jaxs_own_gradient_check_passes_over_the_catalogue(jax, each):
    from jax.test_util import check_grads

    arrays = [ordinary((2, 3), "float64", seed) / 3 for seed in range(each.arity)]
    if each.name in ("logit", "softplus_inverse"):
        arrays = [ogive.sigmoid(arrays[0])]
    # Plain NumPy arrays, which the check uses for its differences, take the NumPy path.
    check_grads(jax.jit(each.function), arrays, order=2, eps=1e-6)


def test_second_derivatives_keep_their_tails(jax, jnp):
    x = np.float32([-80, -20, 0.5, 40, 95])
    expected = ogive.derivative(ogive.sigmoid, 2)(x)
    assert_same(jax.vmap(jax.grad(jax.grad(ogive.sigmoid)))(x), expected)
    assert_same(jax.vmap(jax.grad(ogive.derivative(ogive.sigmoid)))(x), expected)
    assert_same(np.diag(jax.hessian(lambda x: ogive.sigmoid(x).sum())(x)), expected)


@pytest.mark.parametrize("shape", slow_except([(), (4,), (3, 1)], (4,)))
def test_a_broadcast_cotangent_has_a_summed_gradient(jax, jnp, shape):
    x, weights = ordinary((3, 4)), ordinary((3, 4), seed=1)
    cotangent = jnp.ones(shape, "float16")

    def loss(cotangent):
        return (weights * ogive.vjp(ogive.tanh)(cotangent, x)).sum()

    terms = weights * ogive.derivative(ogive.tanh)(x)
    expected = {(): terms.sum(), (4,): terms.sum(0), (3, 1): terms.sum(1, keepdims=True)}[shape]
    for mode in (jax.grad, jax.jacfwd):
        np.testing.assert_allclose(mode(loss)(cotangent), expected, rtol=0, atol=0.02)
    assert jax.grad(loss)(cotangent).dtype == "float16"


@pytest.mark.parametrize("mode", ["grad", "jacfwd"])
def test_a_third_derivative_is_refused(jax, mode):
    differentiate = getattr(jax, mode)
    with pytest.raises(
        NotImplementedError, match="tanh: ogive has first and second derivatives, and no third"
    ):
        differentiate(differentiate(differentiate(ogive.tanh)))(1.0)


def test_only_what_is_linear_is_transposed(jax, jnp):
    x, cotangent = ordinary((4,)), ordinary((4,), seed=1)
    (pulled,) = jax.linear_transpose(jax.linearize(ogive.softmax, x)[1], x)(cotangent)
    assert_same(pulled, ogive.vjp(ogive.softmax)(cotangent, x))
    with pytest.raises(NotImplementedError, match="tanh is not linear"):
        jax.linear_transpose(ogive.tanh, x)(cotangent)


def test_control_flow_and_checkpoints(jax, jnp):
    x = ordinary((5,))
    once, back = ogive.tanh(x), ogive.vjp(ogive.tanh)
    twice = {
        "scan": lambda x: jax.lax.scan(lambda x, _: (ogive.tanh(x), None), x, length=2)[0],
        "cond": lambda x: jax.lax.cond(x[0] < 9, ogive.tanh, ogive.relu, ogive.tanh(x)),
        "checkpoint": jax.checkpoint(lambda x: ogive.tanh(ogive.tanh(x))),
    }
    for function in twice.values():
        value, pull = jax.vjp(jax.jit(function), x)
        assert_same((value, *pull(x)), (ogive.tanh(once), back(back(x, once), x)))
    looped = jax.lax.while_loop(lambda x: x < 1, lambda x: ogive.softplus(x), 0.0)
    assert_same(looped, ogive.softplus(ogive.softplus(np.float32(0))))


def test_a_donated_buffer_is_reused_and_read_in_time(jax, jnp):
    x = ordinary((64, 3000))
    donated = jnp.array(x) + 0
    assert_same(jax.jit(lambda x: ogive.softmax(x, 0), donate_argnums=0)(donated), ogive.softmax(x, 0))
    assert donated.is_deleted()


def test_large_arrays_from_several_threads(jnp):
    from concurrent.futures import ThreadPoolExecutor

    arrays = [ordinary((rows, 40_000)) for rows in (1, 2, 3, 4)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda x: ogive.softmax(ogive.tanh(jnp.asarray(x))), arrays * 3)
    for result, x in zip(found, arrays * 3, strict=True):
        assert_same(result, ogive.softmax(ogive.tanh(x)))


@pytest.mark.parametrize("default", ["float32", "float64"])
def test_dtypes_follow_jax(jax, jnp, request, default):
    if default == "float64":
        request.getfixturevalue("x64")
    half, whole = jnp.ones(2, "bfloat16"), np.array([1, 2], default)
    assert_same(ogive.tanh(jnp.array([1, 2], "int8")), ogive.tanh(whole))
    assert_same(ogive.tanh(jnp.array([True])), ogive.tanh(whole[:1]))
    for other in ([1, 2], np.array([1, 2]), np.array([1, 2], ">f8"), [half[0], 2 * jnp.ones((), default)]):
        assert_same(ogive.reglu(half, other), whole)
    assert_same(ogive.reglu(half, np.array([1, 2**40])), np.array([1, 2**40], default))
    assert ogive.reglu(half, np.float32(2)).dtype == "float32"
    assert ogive.prelu(half, whole).dtype == "bfloat16"
    for number in (0.3, 3, jnp.asarray(0.3), jnp.asarray(3)):
        assert_same(ogive.swiglu(half, number), ogive.swiglu(np.asarray(half), float(number)))
    assert ogive.tanh(jnp.asarray(1.0)).weak_type
    assert not ogive.tanh(jnp.array([1], "int32")).weak_type
    assert_same(jax.grad(lambda scale: ogive.reglu(half, scale).sum())(0.3), np.array(2, default))


@pytest.mark.filterwarnings("error")
def test_a_number_beyond_float32_is_infinite_without_a_warning(jnp):
    assert ogive.reglu(jnp.ones(1), 1e300).tolist() == [np.inf]


def test_any_one_jax_argument_makes_a_jax_result(jax, jnp):
    x = ordinary((3, 4))
    for result in (
        ogive.softmax(x, mask=jnp.asarray(MASK)),
        ogive.softmax(jnp.asarray(x), mask=MASK.tolist()),
    ):
        assert isinstance(result, jax.Array)
        assert_same(result, ogive.softmax(x, mask=MASK))
    assert jax.jit(lambda keep: ogive.softmax(jnp.ones(2), mask=[keep, True]))(False).tolist() == [0, 1]


@pytest.mark.parametrize("shape", slow_except([(), (0,), (0, 3), (3, 0)], (3, 0)))
def test_empty_arrays_and_single_numbers(jax, shape):
    x = ordinary(shape)
    for function in (ogive.tanh, ogive.softmax, ogive.logsumexp):
        check_value_and_gradient(jax, function, [x])
    check_value_and_gradient(jax, ogive.prelu, [x, np.float32(2)])


def test_options_in_every_form(jnp):
    x = ordinary((2, 3, 4))
    for options in ({"axis": [0, 2]}, {"dim": np.int64(1), "keepdims": True}, {"axis": jnp.asarray(0)}):
        assert_same(ogive.logsumexp(jnp.asarray(x), **options), ogive.logsumexp(x, **options))
    for beta in (2, np.float32(3), np.array(4.0), jnp.asarray(5.0)):
        assert_same(ogive.softplus(jnp.asarray(x), beta=beta), ogive.softplus(x, beta=float(beta)))
    assert_same(ogive.hardtanh(jnp.asarray(x), max_val=np.inf), ogive.hardtanh(x, max_val=np.inf))


def test_a_traced_option_must_be_static(jax, jnp):
    x = jnp.ones(3)
    with pytest.raises(TypeError, match="softplus: beta is traced by JAX, and must be static"):
        jax.jit(ogive.softplus)(x, beta=2.0)
    with pytest.raises(TypeError, match="beta is traced"):
        jax.grad(lambda beta: ogive.softplus(x, beta=beta).sum())(2.0)
    with pytest.raises(TypeError, match="axis is traced"):
        jax.jit(ogive.softmax)(x, (0,))
    assert_same(jax.jit(ogive.softplus, static_argnames="beta")(x, beta=2.0), ogive.softplus(x, beta=2))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: ogive.tanh(x, out=x), TypeError, "tanh: JAX arrays are immutable"),
        (lambda x: ogive.tanh(x * 1j), TypeError, "x must hold .* not complex64"),
        (lambda x: ogive.tanh(x.astype("float8_e5m2")), TypeError, "not float8_e5m2"),
        (lambda x: ogive.glu(x, "text"), TypeError, "value must hold real numbers"),
        (lambda x: ogive.glu(x, np.ma.masked_less([1, 2, 3], 2)), TypeError, "value is a masked array"),
        (lambda x: ogive.glu(x, x[:2]), ValueError, "do not broadcast together"),
        (lambda x: ogive.softmax(x, mask=x), TypeError, "mask must be boolean"),
        (lambda x: ogive.softmax(x, 1), np.exceptions.AxisError, "axis 1 is out of bounds"),
        (lambda x: ogive.softmax(ogive.softmax(x, 0), False), TypeError, "an axis must be an integer"),
        (lambda x: ogive.softmax(ogive.softmax(x, (0,)), (0.0,)), TypeError, "an axis must be an integer"),
        (lambda x: ogive.softplus(x, beta=0), ValueError, "beta must be a finite number other than 0"),
        (lambda x: ogive.softplus(x, beta=x), TypeError, "beta must be one real number"),
    ],
)
def test_mistakes_are_named(jnp, mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(jnp.ones(3))


@pytest.mark.parametrize("platforms", [("cuda",), ("tpu",), ("cpu", "rocm")], ids="-".join)
def test_another_device_is_refused_by_name(jax, jnp, platforms):
    traced = jax.jit(jax.grad(ogive.gelu)).trace(1.0)
    with pytest.raises(
        TypeError, match=f"gelu: ogive has no kernel for JAX arrays on a {platforms[-1]} device"
    ):
        traced.lower(lowering_platforms=platforms)


def test_a_gradient_is_one_kernel_and_no_python(jax, jnp):
    x = jnp.ones((8, 8))
    gradient = jax.jit(jax.grad(lambda gate, value: ogive.swiglu(gate, value).sum(), (0, 1)))
    program = gradient.lower(x, x).compile().as_text()
    assert program.count("custom_call_target=") == program.count('custom_call_target="ogive"') == 1


def test_a_small_network_follows_jaxs_own_loss(jax, jnp):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(128, 8)).astype("float32")
    labels = (x[:, 0] * x[:, 1] > 0) + 2 * (x[:, 2] > 0)
    shapes = (8, 32), (32, 32), (32, 32), (32, 4)
    start = [(rng.normal(size=shape) / np.sqrt(shape[0])).astype("float32") for shape in shapes]

    def losses(gelu, swiglu, log_softmax):
        def loss(weights):
            hidden = gelu(x @ weights[0])
            scores = swiglu(hidden @ weights[1], hidden @ weights[2]) @ weights[3]
            return -log_softmax(scores)[np.arange(len(x)), labels].mean()

        def step(weights, _):
            value, gradients = jax.value_and_grad(loss)(weights)
            return jax.tree.map(lambda w, g: w - 0.2 * g, weights, gradients), value

        return np.asarray(jax.lax.scan(step, start, length=100)[1])

    ours = losses(ogive.gelu, ogive.swiglu, ogive.log_softmax)
    exact_gelu = functools.partial(jax.nn.gelu, approximate=False)
    theirs = losses(exact_gelu, lambda gate, value: jax.nn.silu(gate) * value, jax.nn.log_softmax)
    assert ours[-1] < ours[0] / 4
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_shared_operand_is_mapped_over_a_batch_of_symbolic_size(jax, dtype):
    gradient, cotangents, x = ogive.vjp(ogive.softmax), ordinary((5, 4), dtype), ordinary(4, dtype, 1)
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 4"), x.dtype)
    allowed = [jax.export.DisabledSafetyCheck.custom_call("ogive")]
    mapped = jax.jit(jax.vmap(gradient, (0, None)))
    exported = jax.export.export(mapped, disabled_checks=allowed)(batch, x)
    assert_same(exported.call(cotangents, x), gradient(cotangents, np.broadcast_to(x, (5, 4))))
