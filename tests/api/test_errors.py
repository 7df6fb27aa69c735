"""Bad input gets an error that names it, and leaves `out` as it was."""

import math
from decimal import Decimal

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support.forms import FORMS, form
from support.samples import ordinary

import ogive

pytestmark = pytest.mark.filterwarnings("error")
X = ordinary((2, 3, 3))
ROWS = [each for each in FORMS if each.record.kind == "row"]


def assert_refused(error, words, function, *arrays, **options):
    out = np.full(X.shape, 7, np.float32)
    for given in (None, out):
        with pytest.raises(error, match=words):
            function(*arrays, out=given, **options)
    assert (out == 7).all()


@pytest.mark.parametrize(
    "value",
    [
        1j,
        [1, 2j],
        X.astype(np.complex64),
        "1.5",
        ["1"],
        b"1",
        X.astype(object),
        X.astype(np.longdouble),
        np.longdouble(1),
        None,
        [1, None],
        {1: 2},
        {1},
        Decimal(1),
        np.zeros(3, "M8[s]"),
        np.zeros(3, "m8[s]"),
        np.zeros(3, "f4,f4"),
        np.zeros(3, "V2"),
        np.zeros(0, complex),
    ],
    ids=lambda value: str(getattr(value, "dtype", value)),
)
def test_what_is_not_real_numbers_is_a_type_error(value):
    ogive.tanh(X.astype(np.float64))
    assert_refused(TypeError, "tanh: x ", ogive.tanh, value)
    assert_refused(TypeError, "softmax: x ", ogive.softmax, value)
    assert_refused(TypeError, "swiglu: value ", ogive.swiglu, X, value)
    assert_refused(TypeError, "tanh: cotangent ", ogive.vjp(ogive.tanh), value, X)


def test_a_ragged_list():
    assert_refused(ValueError, "tanh: x ", ogive.tanh, [[1, 2], [3]])


@pytest.mark.parametrize("function", [each for each in FORMS if each.record.defaults], ids=str)
def test_every_parameter_is_checked(function):
    arrays = [X] * function.arity
    for name in function.record.defaults:
        assert_refused(ValueError, name, function, *arrays, **{name: math.nan})
        for wrong in ("1", None, 1j, [1.0], np.ones(2)):
            assert_refused(TypeError, name, function, *arrays, **{name: wrong})


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("softplus", {"beta": 0}),
        ("softplus", {"beta": math.inf}),
        ("softplus", {"beta": 1e-60}),
        ("softplus", {"beta": 1e60}),
        ("softplus", {"beta": 10**400}),
        ("celu", {"alpha": 0}),
        ("squareplus", {"b": -1}),
        ("softshrink", {"lambd": -0.5}),
        ("hardtanh", {"min_val": 2}),
        ("hardtanh", {"max_val": -2}),
        ("softmax", {"temperature": 0}),
        ("softmin", {"temperature": -1}),
        ("log_softmax", {"temperature": math.inf}),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_senseless_parameter_is_named(name, parameters):
    for x in (X, X[:0]):
        assert_refused(ValueError, next(iter(parameters)), form(name), x, **parameters)


@pytest.mark.parametrize("function", ROWS, ids=str)
def test_a_bad_axis_or_mask(function):
    arrays = [1.0] * (function.arity - 1) + [X]
    for axis in (3, -4, (0, 3), (1, -2)):
        assert_refused(AxisError, "axis", function, *arrays, axis=axis)
    for axis in (1.0, "1", True, (0, None)):
        assert_refused(TypeError, "axis", function, *arrays, axis=axis)
    for mask in (np.ones(3), [1, 0, 1]):
        assert_refused(TypeError, "mask", function, *arrays, mask=mask)
    for shape in ((2,), (1, 2, 3, 3)):
        assert_refused(ValueError, "mask", function, *arrays, mask=np.ones(shape, bool))


def test_shapes_that_do_not_fit():
    assert_refused(ValueError, r"gate \(2, 3, 3\) and value \(2,\)", ogive.swiglu, X, ordinary(2))
    assert_refused(ValueError, "cotangent", ogive.vjp(ogive.tanh), ordinary(2), X)
    assert_refused(ValueError, "cotangent", ogive.vjp(ogive.tanh), ordinary((4, 2, 3, 3)), X)
    assert_refused(ValueError, "cotangent", ogive.vjp(ogive.logsumexp), X, X)


def test_prelu_asks_for_the_axis_when_two_fit():
    assert_refused(ValueError, "axis=1 or axis=-1", ogive.prelu, X, ordinary(3))
    assert_refused(ValueError, "axis=1 or axis=-1", ogive.vjp(ogive.prelu), X, X, ordinary(3))
    assert_refused(ValueError, "weight", ogive.prelu, X, ordinary(4))
    assert_refused(ValueError, "weight", ogive.prelu, X, ordinary(3), axis=0)
    assert_refused(ValueError, "weight", ogive.prelu, X, ordinary((3, 3)), axis=1)
    assert_refused(AxisError, "axis", ogive.prelu, X, ordinary(3), axis=3)


@pytest.mark.parametrize(
    ("out", "error"),
    [
        ([0.0], TypeError),
        (np.zeros(X.shape, int), TypeError),
        (np.zeros(X.shape, complex), TypeError),
        (np.zeros(X.size, np.float32), ValueError),
        (np.zeros((1, *X.shape), np.float32), ValueError),
        (np.broadcast_to(np.float32(0), X.shape), ValueError),
        ((np.zeros_like(X), np.zeros_like(X)), ValueError),
    ],
)
@pytest.mark.parametrize("function", [ogive.tanh, ogive.softmax])
def test_a_bad_out(function, out, error):
    with pytest.raises(error, match=f"{function.__name__}: out"):
        function(X, out=out)
    assert not np.any(out)


def test_a_bad_second_out_leaves_the_first_untouched():
    first = np.zeros_like(X)
    for out in ((first, np.zeros(2)), first):
        with pytest.raises(ValueError, match="out"):
            ogive.vjp(ogive.swiglu)(X, X, X, out=out)
    assert not first.any()


def test_one_array_cannot_take_two_gradients():
    out = np.zeros_like(X)
    with pytest.raises(ValueError, match="out"):
        ogive.vjp(ogive.swiglu)(X, X, X, out=(out, out))
    assert not out.any()


@pytest.mark.parametrize("transform", [ogive.derivative, ogive.vjp])
@pytest.mark.parametrize(
    "function",
    [np.tanh, "tanh", None, ogive.set_num_threads, ogive.derivative(ogive.tanh)],
    ids=lambda f: type(f).__name__,
)
def test_only_ogives_functions_have_gradients(transform, function):
    with pytest.raises(TypeError, match="one of ogive's functions"):
        transform(function)


@pytest.mark.parametrize("function", [ogive.softmax, ogive.swiglu, ogive.prelu])
def test_derivative_points_to_vjp(function):
    with pytest.raises(TypeError, match="vjp"):
        ogive.derivative(function)


@pytest.mark.parametrize("order", [0, 3, -1, 1.5, "1", None])
def test_a_bad_order(order):
    with pytest.raises(ValueError, match="order"):
        ogive.derivative(ogive.tanh, order)


@pytest.mark.parametrize("name", ["softplus", "softplus.first", "softplus.vjp"])
def test_wrong_arguments(name):
    function = form(name)
    arrays = [X] * function.arity
    assert_refused(TypeError, "bta", function, *arrays, bta=2)
    assert_refused(TypeError, "positional", function, *arrays, 2)
    assert_refused(TypeError, "'x'", function, *arrays[1:])


def test_a_misspelt_function():
    with pytest.raises(AttributeError, match="sigmoid"):
        ogive.sigmod  # noqa: B018
