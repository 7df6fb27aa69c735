"""The truth itself, against the equations written again in Python's decimal arithmetic."""

import decimal
import math
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import flint
import numpy as np
import pytest
from support.errors import OF_ONE_ARRAY, OF_TWO_ARRAYS, ROWS, each

from ogive import exact
from ogive.functions import CATALOGUE

PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494459230781640628620899862803482534")
STEP = Decimal("1e-20")
INF = math.inf


@pytest.fixture(autouse=True)
def ninety_digits():
    with decimal.localcontext(decimal.Context(prec=90)):
        yield


def sigmoid(x):
    return 1 / (1 + (-x).exp())


def tanh(x):
    return 2 * sigmoid(2 * x) - 1


def normal_distribution(x):
    term = total = x
    for n in range(3, 600, 2):
        term *= x * x / n
        total += term
    return Decimal("0.5") + total * (-x * x / 2).exp() / (2 * PI).sqrt()


def elu(x, alpha):
    return x if x > 0 else alpha * (x.exp() - 1)


def relu6(x):
    return Decimal(min(max(x, 0), 6))


EQUATIONS = {
    "tanh": tanh,
    "sigmoid": sigmoid,
    "softsign": lambda x: x / (1 + abs(x)),
    "log_sigmoid": lambda x: sigmoid(x).ln(),
    "logit": lambda x: (x / (1 - x)).ln(),
    "tanhshrink": lambda x: x - tanh(x),
    "softplus": lambda x, beta: (1 + (beta * x).exp()).ln() / beta,
    "softplus_inverse": lambda x: (x.exp() - 1).ln(),
    "squareplus": lambda x, b: (x + (x * x + b).sqrt()) / 2,
    "elu": elu,
    "celu": lambda x, alpha: x if x > 0 else alpha * ((x / alpha).exp() - 1),
    "selu": lambda x: (
        Decimal("1.0507009873554804934193349852946") * elu(x, Decimal("1.6732632423543772848170429916717"))
    ),
    "gelu": lambda x: x * normal_distribution(x),
    "gelu_tanh": lambda x: x * (1 + tanh((2 / PI).sqrt() * (x + Decimal("0.044715") * x**3))) / 2,
    "quick_gelu": lambda x: x * sigmoid(Decimal("1.702") * x),
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * tanh((1 + x.exp()).ln()),
    "step": lambda x, threshold: int(x > threshold),
    "relu": lambda x: max(x, 0),
    "relu6": relu6,
    "relu_squared": lambda x: max(x, 0) ** 2,
    "leaky_relu": lambda x, negative_slope: x if x > 0 else negative_slope * x,
    "hardtanh": lambda x, min_val, max_val: min(max(x, min_val), max_val),
    "hardsigmoid": lambda x: relu6(x + 3) / 6,
    "hardswish": lambda x: x * relu6(x + 3) / 6,
    "softshrink": lambda x, lambd: 0 if abs(x) <= lambd else x - lambd.copy_sign(x),
    "hardshrink": lambda x, lambd: 0 if abs(x) <= lambd else x,
    "threshold": lambda x, threshold, value: x if x > threshold else value,
    "prelu": lambda x, weight: x if x > 0 else weight * x,
    "glu": lambda gate, value: sigmoid(gate) * value,
    "reglu": lambda gate, value: max(gate, 0) * value,
    "geglu": lambda gate, value: EQUATIONS["gelu"](gate) * value,
    "geglu_tanh": lambda gate, value: EQUATIONS["gelu_tanh"](gate) * value,
    "swiglu": lambda gate, value: EQUATIONS["silu"](gate) * value,
    "softmax": lambda xs, temperature: [1 / sum(((y - x) / temperature).exp() for y in xs) for x in xs],
    "softmin": lambda xs, temperature: EQUATIONS["softmax"]([-x for x in xs], temperature),
    "log_softmax": lambda xs, temperature: [p.ln() for p in EQUATIONS["softmax"](xs, temperature)],
    "logsumexp": lambda xs: [sum(x.exp() for x in xs).ln()],
}


def difference(function, x, order=1):
    below, at, above = (Decimal(function(Decimal(x) + k * STEP)) for k in (-1, 0, 1))
    return (at, (above - below) / (2 * STEP), (above - 2 * at + below) / STEP**2)[order]


def assert_equal(truth, expected):
    """The value is the nearest float64, and with its residual good to 2⁻¹⁶ of its ULP."""
    for value, residual, wanted in zip(truth.value.flat, truth.residual.flat, expected, strict=True):
        unit = Decimal(math.ulp(value))
        assert abs(Decimal(value) + Decimal(residual) * unit - wanted) <= unit / 2**16 + Decimal("1e-38")
        assert abs(residual) <= 0.5


def unusual(record):
    """Parameters that are not the defaults, as floats and as decimals."""
    given = {name: 1.5 * default + 0.3 for name, default in record.defaults.items()}
    return given, {name: Decimal(value) for name, value in given.items()}


@pytest.mark.parametrize("order", range(3))
@each(OF_ONE_ARRAY)
def test_elementwise(record, order):
    given, decimals = unusual(record)
    x = [x for x in (-6.1, -2.2, -0.4, 0.01, 0.7, 1.3, 2.5, 6.5) if record.domain[0] < x < record.domain[1]]
    expected = [difference(lambda t: EQUATIONS[record.name](t, **decimals), each, order) for each in x]
    assert_equal(exact.evaluate(record, [x], given, order), expected)


@each(OF_TWO_ARRAYS)
def test_two_arrays_and_their_broadcast_gradients(record):
    first, second, cotangent = [-1.7, 0.6, 2.1], -0.3, [0.5, 3.0, -1.1]
    f = EQUATIONS[record.name]
    assert_equal(exact.evaluate(record, [first, second], {}), [f(Decimal(x), Decimal(second)) for x in first])
    pairs = [(Decimal(c), Decimal(x)) for c, x in zip(cotangent, first, strict=True)]
    terms = [c * difference(lambda t, x=x: f(x, t), second) for c, x in pairs]
    of_first, of_second = exact.vjp(record, cotangent, [first, second], {})
    assert_equal(of_first, [c * difference(lambda t: f(t, Decimal(second)), x) for c, x in pairs])
    assert_equal(of_second, [sum(terms)])
    assert of_second.unit_floor == pytest.approx(float(sum(map(abs, terms))))


@each(ROWS)
def test_a_row_with_repeats_and_its_gradient(record):
    given, decimals = unusual(record)
    x, cotangent = [0.3, -2.0, 0.3, 5.0, 0.3], 0.7 if record.reduces else [0.7, -1.0, 0.7, 0.2, 4.0]
    xs, cs = list(map(Decimal, x)), list(map(Decimal, np.atleast_1d(cotangent)))

    def weighted(index, value):
        results = EQUATIONS[record.name]([*xs[:index], value, *xs[index + 1 :]], **decimals)
        return sum(c * y for c, y in zip(cs, results, strict=True))

    assert_equal(exact.evaluate(record, [x], given), EQUATIONS[record.name](xs, **decimals))
    expected = [difference(lambda t, i=i: weighted(i, t), x[i]) for i in range(len(x))]
    assert_equal(exact.vjp(record, cotangent, [x], given)[0], expected)


def test_axes_and_masks():
    x = np.log(np.arange(1.0, 13)).reshape(2, 3, 2)
    mask = np.array([True, False, True])[:, None]
    for axis in (0, -2, (0, 1), (2, 0), None):
        kept = np.exp(x) * mask
        total = kept.sum(axis, keepdims=True)
        shares = exact.evaluate(CATALOGUE["softmax"], [x], {"temperature": 1}, axis=axis, mask=mask).value
        np.testing.assert_allclose(shares * total, kept, rtol=1e-14)
        logarithms = exact.evaluate(CATALOGUE["logsumexp"], [x], {}, axis=axis, mask=mask).value
        np.testing.assert_allclose(np.exp(logarithms), kept.sum(axis), rtol=1e-14)


def test_cancellation_is_met_with_more_precision():
    cube = exact.evaluate(CATALOGUE["tanhshrink"], [2.0**-300], {})
    assert cube.value == 2.0**-900 / 3
    tail = exact.evaluate(CATALOGUE["softplus"], [-744.0], {"beta": 1})
    in_smallest = Decimal(-744).exp() * 2**1074
    assert tail.value / 5e-324 == round(in_smallest)
    assert tail.residual == pytest.approx(float(in_smallest - round(in_smallest)))


def test_poles_limits_and_the_outside_of_a_domain():
    x = [-0.1, 0, 1, 1.1, math.nan]
    for order, ends in enumerate([(-INF, INF), (INF, INF), (-INF, INF)]):
        values = exact.evaluate(CATALOGUE["logit"], [x], {}, order).value
        np.testing.assert_array_equal(values, [math.nan, *ends, math.nan, math.nan])
    assert exact.evaluate(CATALOGUE["softplus"], [[-INF, INF]], {"beta": 5e-324}).value.tolist() == [0, INF]


def test_the_wider_unit_is_only_near_a_change_of_sign():
    assert exact.sign_changes(CATALOGUE["gelu"], 2) == pytest.approx((-math.sqrt(2), math.sqrt(2)))
    assert exact.sign_changes(CATALOGUE["tanh"], 2) == ()
    x = [-1.8, -1.7, -0.8, -0.7]
    assert exact.evaluate(CATALOGUE["silu"], [x], {}, 1).unit_floor.tolist() == [0, 0.25, 0.25, 0]
    assert not exact.evaluate(CATALOGUE["silu"], [x], {}).unit_floor.any()


def test_the_wider_units_of_rows():
    assert exact.evaluate(CATALOGUE["logsumexp"], [[-0.7, -0.7, -9]], {}).unit_floor == 0.7
    # The shares are ¼ and ¾.
    x, cotangent, parameters = [0, math.log(3)], [3.0, -1.0], {"temperature": 1}
    (softmax,) = exact.vjp(CATALOGUE["softmax"], cotangent, [x], parameters)
    assert softmax.unit_floor == pytest.approx([0.25 * (4 + 1), 0.75 * (0 + 1)])
    (log_softmax,) = exact.vjp(CATALOGUE["log_softmax"], cotangent, [x], parameters)
    assert log_softmax.unit_floor == pytest.approx([3 + 0.25 * 4, 1 + 0.75 * 4])


def test_a_row_has_no_elementwise_derivative():
    with pytest.raises(ValueError, match="works on rows"):
        exact.evaluate(CATALOGUE["softmax"], [[1.0]], {"temperature": 1}, order=1)


def test_threads_leave_the_precision_of_python_flint_alone():
    before, x = flint.ctx.prec, 2.0 ** -np.arange(100.0, 300)
    with ThreadPoolExecutor(4) as pool:
        for truth in pool.map(lambda _: exact.evaluate(CATALOGUE["tanhshrink"], [x], {}), range(4)):
            np.testing.assert_array_equal(truth.value, x**3 / 3)
    assert flint.ctx.prec == before
