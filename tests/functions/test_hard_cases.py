"""Inputs on which other libraries have gone wrong. x is first rounded to the dtype."""

from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
import pytest
from support.errors import outside_range, public
from support.hard_inputs import cast

from ogive import exact
from ogive.functions import CATALOGUE


class Case(NamedTuple):
    trap: str
    function: str
    dtype: str
    x: list[float]
    # To nine digits, or seventeen for float64.
    expected: list[float]
    order: int = 0
    parameters: Any = None


CASES = [
    Case(
        "MindSpore 2.10 on a CPU gives 1.0000098 for the last",
        "tanh",
        "float32",
        [1.0, 2.0, 3.0, 4.0, 5.0],
        [0.761594156, 0.96402758, 0.995054754, 0.9993293, 0.999909204],
    ),
    Case(
        "the default inputs of ogive compare",
        "sigmoid",
        "float32",
        [1.0, 2.0, 3.0, 4.0, 5.0],
        [0.731058579, 0.880797078, 0.952574127, 0.98201379, 0.993307149],
    ),
    Case(
        "the default inputs of ogive compare",
        "softplus",
        "float32",
        [1.0, 2.0, 3.0, 4.0, 5.0],
        [1.31326169, 2.12692801, 3.04858735, 4.01814993, 5.00671535],
    ),
    Case(
        "the default inputs of ogive compare",
        "softsign",
        "float32",
        [1.0, 2.0, 3.0, 4.0, 5.0],
        [0.5, 0.666666667, 0.75, 0.8, 0.833333333],
    ),
    Case(
        "the default inputs of ogive compare",
        "softmax",
        "float32",
        [1.0, 2.0, 3.0, 4.0, 5.0],
        [0.011656231, 0.0316849208, 0.0861285444, 0.234121657, 0.636408647],
    ),
    Case("a rational approximation overshoots 1", "tanh", "float32", [8.25985], [0.999999866]),
    Case(
        "built from tanh, it loses the left tail and overshoots 1",
        "sigmoid",
        "float32",
        [-18.0, 17.844, -100.0],
        [1.52299795e-08, 0.999999982, 3.72007598e-44],
    ),
    Case(
        "exp overflows on the right; 1 + exp rounds to 1 on the left",
        "softplus",
        "float32",
        [100.0, 17.0, -12.3392, -17.0, -20.0],
        [100.0, 17.0, 4.37675836e-06, 4.13993763e-08, 2.06115362e-09],
    ),
    Case("beta moves the overflow", "softplus", "float32", [20.0], [20.0], parameters={"beta": 5.0}),
    Case("a clamp swallows NaN", "softplus", "float32", [nan, inf, -inf], [nan, inf, 0.0]),
    Case("inf / inf", "softsign", "float32", [inf, -inf], [1.0, -1.0]),
    Case("max drops NaN", "relu", "float32", [nan], [nan]),
    Case("exp(x) - 1 cancels", "elu", "float32", [-1e-08], [-9.99999989e-09]),
    Case(
        "1 + erf cancels; x * 2 overflows before the halving",
        "gelu",
        "float32",
        [-5.5, -6.0, 3.4028234e38],
        [-1.04442594e-07, -5.91952587e-09, 3.40282347e38],
    ),
    Case("1 + erf cancels", "gelu", "float64", [-10.0], [-7.619853024160526e-23]),
    Case("inf * 0", "gelu", "float32", [inf, -inf], [inf, 0.0]),
    Case("a tanh built from exp overflows to NaN", "gelu_tanh", "bfloat16", [10.5], [10.5]),
    Case("exp overflows", "mish", "float32", [89.0], [89.0]),
    Case("inf / inf", "mish", "float32", [inf, -inf], [inf, 0.0]),
    Case("log(1 + tiny) rounds to 0", "log_softmax", "float32", [20.0, 0.0], [-2.06115362e-09, -20.0]),
    Case("a fully masked row turns to NaN", "softmax", "float32", [-inf, -inf, -inf], [0.0, 0.0, 0.0]),
    Case("inf - inf", "softmax", "float32", [inf, 0.0], [1.0, 0.0]),
    Case("1 - tanh^2 cancels", "tanh", "float32", [10.0], [8.24461446e-09], order=1),
    Case("s * (1 - s) cancels", "sigmoid", "float64", [40.0], [4.248354255291589e-18], order=1),
    Case("the unused branch overflows and poisons the gradient", "elu", "float32", [100.0], [1.0], order=1),
    Case(
        "differentiating through abs and min gives the wrong slope at 0",
        "log_sigmoid",
        "float32",
        [0.0],
        [0.5],
        order=1,
    ),
    Case(
        "one side cancels",
        "log_sigmoid",
        "float64",
        [40.0, -40.0],
        [-4.248354255291589e-18, -4.248354255291589e-18],
        order=2,
    ),
    Case(
        "the slopes at the corners differ between versions",
        "hardswish",
        "float32",
        [-3.0, 3.0],
        [0.0, 1.0],
        order=1,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=[f"{case.function}: {case.trap}" for case in CASES])
def test_hard_case(case):
    record, x = CATALOGUE[case.function], cast(case.x, case.dtype)
    parameters = record.bind(case.parameters or {}, case.dtype)
    truth = exact.evaluate(record, [x], parameters, case.order)
    np.testing.assert_allclose(truth.value, case.expected, rtol=3e-16 if case.dtype == "float64" else 5e-9)

    output = public(record, case.order)(x, **parameters)
    assert truth.error(output).max() <= record.bound(case.dtype, case.order)
    assert case.order or not outside_range(record, parameters, output).any()
