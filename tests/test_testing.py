import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from support import planted
from support.audits import audit_backend

import ogive
from ogive.dtypes import DTYPES
from ogive.functions import CATALOGUE
from ogive.lab.audit.checks import alarms
from ogive.testing import assert_accurate


@pytest.mark.parametrize(("name", "dtype"), list(zip(CATALOGUE, itertools.cycle(DTYPES))))
def test_ogive_raises_no_alarm(name, dtype):
    bound = CATALOGUE[name].bound(dtype)
    assert assert_accurate(getattr(ogive, name), name, dtype, max_ulp=bound)["max_ulp"] <= bound


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", DTYPES)
def test_ogive_raises_no_alarm_in_any_dtype_or_gradient(dtype):
    results = audit_backend("ogive", *(f"{name} {dtype}" for name in CATALOGUE))
    assert {result["gradients"]["status"] for result in results.values()} == {"ran"}
    assert [each["text"] for result in results.values() for each in alarms(result)] == []


@pytest.mark.parametrize(
    ("kernel", "function", "dtype"),
    [
        (planted.sigmoid, "sigmoid", "float32"),
        (planted.in_place, ogive.sigmoid, np.float16),
        (planted.tanh, "Tanh", ml_dtypes.bfloat16),
        (planted.softplus, "softplus", "float32"),
        (planted.glu, "glu", "float32"),
        (planted.softmax, "softmax", "float16"),
    ],
)
def test_a_correctly_rounded_kernel_raises_no_alarm(kernel, function, dtype):
    assert 0.4 < assert_accurate(kernel, function, dtype, max_ulp=0.51)["max_ulp"] <= 0.51


def test_a_breach_names_the_worst_input_and_a_higher_limit_accepts_it():
    def kernel(x):
        return planted.nudged(planted.sigmoid(x), x == 1.5, 30)

    with pytest.raises(AssertionError, match=r"(29|30)\.\d+ ULP\. At x = 1\.5 "):
        assert_accurate(kernel, "sigmoid")
    assert assert_accurate(kernel, "sigmoid", max_ulp=31)["worst_input"] == 1.5


@pytest.mark.parametrize(
    ("kernel", "kind"), [(planted.flushing, "flushed_subnormals"), (planted.cancelling, "lost_tail")]
)
def test_the_message_says_what_to_allow_and_that_works(kernel, kind):
    with pytest.raises(AssertionError) as failure:
        assert_accurate(kernel, "sigmoid")
    allow = eval(re.search(r"allow=(\(.*\))", str(failure.value))[1])
    assert allow == (kind,)
    assert_accurate(kernel, "sigmoid", allow=allow)


def test_no_limit_is_high_enough_for_a_finding():
    with pytest.raises(AssertionError, match="lost_tail"):
        assert_accurate(planted.cancelling, "sigmoid", max_ulp=np.inf)


def test_allowing_one_kind_keeps_the_limit():
    with pytest.raises(AssertionError, match="inaccurate: "):
        assert_accurate(planted.sigmoid_but(lambda x: x == 20, 1.5), "sigmoid", allow="out_of_range")


def test_a_weight_that_the_equation_does_not_use_may_be_nan():
    assert_accurate(lambda x, weight: np.where(x > 0, x, x * weight), "prelu", "float16")


def test_parameters_choose_the_equation():
    assert_accurate(lambda x: np.maximum(x, x / 4), "leaky_relu", parameters={"negative_slope": 0.25})


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (lambda x: 1 // 0, "unsupported; it raised ZeroDivisionError"),
        (lambda x: planted.sigmoid(np.asarray_chkfinite(x)), "crashed; it raised ValueError"),
        (lambda x: x[1:], "crashed; it gave shape"),
        (lambda x: planted.sigmoid(x).ravel(), "crashed; it gave shape"),
        (lambda x: None, "crashed; it gave object in place of real numbers"),
    ],
)
def test_a_kernel_that_does_not_run_fails(kernel, reason):
    with pytest.raises(AssertionError, match=reason):
        assert_accurate(kernel, "sigmoid")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"function": "sigmod"}, "did you mean 'sigmoid'"),
        ({"allow": ["flushed subnormal"]}, "did you mean 'flushed_subnormals'"),
        ({"max_ulp": np.nan}, "0 or more, not nan"),
        ({"max_ulp": None}, "a number, not None"),
        ({"max_ulp": "2"}, "a number, not '2'"),
        ({"dtype": "int8"}, "no dtype 'int8'"),
        ({"dtype": "float64", "exhaustive": True}, "too many inputs"),
    ],
)
def test_a_wrong_argument_is_refused(options, reason):
    with pytest.raises(ValueError, match=reason):
        assert_accurate(planted.dies, **{"function": "sigmoid", **options})
