import numpy as np
import pytest

from ogive import exact
from ogive.backends import parse_host
from ogive.lab.cases import find_records, make_cases
from ogive.lab.comparison import Comparison, Outcome
from ogive.lab.verdict import verdict


def judge(function, x, output, order=0):
    (case,) = make_cases(find_records([function]), "float32", {}, order)
    x, output = np.float32(x), np.float32(output)
    truth = exact.evaluate(case.record, [x], case.parameters, order=order)
    outcome = Outcome(parse_host("ogive"), "planted", output, truth.error(output))
    return verdict(Comparison(case, (x,), -1, truth.value, [outcome], []), outcome)


@pytest.mark.parametrize(
    ("function", "x", "output", "expected"),
    [
        ("sigmoid", [0, np.nan], [0.5, np.nan], "correctly rounded: 0.00 ULP at worst."),
        ("sigmoid", [0], [0.5 + 2**-24], "accurate: 1.00 ULP at worst."),
        (
            "sigmoid",
            [0],
            [0.5 + 2**-21],
            "slightly off: Sigmoid(0) = 0.5000005 where the equation gives 0.5, 8.00",
        ),
        (
            "softplus",
            [1, -17],
            [1.3132616, 0],
            "inaccurate: Softplus(-17) = 0 where the equation gives 4.139",
        ),
        (
            "tanh",
            [5, 9],
            [1.0000098, 1.0000001],
            "out of range: Tanh(5) = 1.0000098, above 1 (2 of 2 values).",
        ),
        ("sigmoid", [-200], [-1e-45], "out of range: Sigmoid(-200) = -1e-45, below 0."),
        ("relu", [np.nan], [0], "wrong: ReLU(nan) = 0 where the equation gives nan."),
        ("softsign", [np.inf], [np.nan], "wrong: Softsign(inf) = nan where the equation gives 1."),
        ("softmax", [0, 0], [0.5, 0.75], "inaccurate: Softmax at x = 0 is 0.75"),
    ],
)
def test_each_kind_of_fault_has_its_words(function, x, output, expected):
    assert judge(function, x, output).startswith(expected)


def test_a_derivative_is_not_held_to_the_functions_range():
    assert judge("sigmoid", [1], [-0.09085775], order=2).startswith(("correctly rounded", "accurate"))
