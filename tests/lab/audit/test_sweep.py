import platform

import numpy as np
import pytest
from support import planted
from support.audits import audit_backend, audit_kernel, found

import ogive
from ogive import exact
from ogive.functions import find
from ogive.lab.audit.extent import BINS
from ogive.testing import assert_accurate


def chunks_at(x, count=1):
    start = int(np.float32(x).view("u4")) >> 20 << 20
    return range(start, start + (count << 20))


def test_only_a_sweep_finds_a_single_wrong_input():
    assert not audit_kernel(planted.wrong_once, "sigmoid")["findings"]
    result = audit_kernel(planted.wrong_once, "sigmoid", bits=chunks_at(planted.SINGLE, 3))
    assert result["worst_input"] == planted.SINGLE
    assert found(result, "inaccurate")["intervals"] == [[planted.SINGLE] * 2]
    assert not result["values"]["exhaustive"]


@pytest.mark.parametrize(
    ("function", "x"), [("sigmoid", 1.2345e-20), ("tanh", 1.2345e-20), ("tanh", -4321.123)]
)
def test_a_single_wrong_input_is_found_where_the_rest_is_flat_or_straight(function, x):
    def kernel(given):
        y = getattr(planted, function)(given)
        return np.where(given == np.float32(x), y * np.float32(0.999), y)

    assert audit_kernel(kernel, function, bits=chunks_at(x))["worst_input"] == np.float32(x)


def test_a_sweep_sees_a_result_just_out_of_range_among_larger_errors():
    def kernel(x):
        y = np.where(x > 1000, np.float32(1 - 2**-23), planted.sigmoid(x))
        return np.where(x == np.float32(4321.123), np.float32(1 + 2**-23), np.where(x > 1000, y - 2**-23, y))

    result = audit_kernel(kernel, "sigmoid", bits=chunks_at(4321.123))
    assert found(result, "out_of_range")["example"]["input"] == np.float32(4321.123)


@pytest.mark.parametrize("machine", ["this", "another"])
def test_a_worker_sweeps_to_the_same_worst_as_brute_force(machine, monkeypatch):
    if machine == "another":  # Its results come through the pipe.
        monkeypatch.setattr(platform, "node", lambda: "elsewhere")
    bits = chunks_at(8, 3)  # tanh reaches 1 here, so some chunks are constant.
    result = audit_backend("ogive", "tanh", bits=bits)["tanh"]
    x = np.arange(bits.start, bits.stop, dtype="u4").view("f4")
    for side, function in ("values", ogive.tanh), ("gradients", ogive.derivative(ogive.tanh)):
        errors = exact.ulp_error(function(x), function(x.astype("f8")))
        # The bins from 8 to 10.37 lie wholly inside the sweep.
        profile = result[side]["profile"]["ulp"]
        first = BINS.index(8)
        assert max(profile[first : first + 3]) == pytest.approx(errors[x < 10.37].max(), rel=0.01)
    assert not result["findings"]
    assert result["max_ulp"] <= find("tanh").bound("float32")


@pytest.mark.exhaustive
def test_the_single_wrong_input_is_found_among_all():
    with pytest.raises(AssertionError, match=r"At x = 0\.7182818 "):
        assert_accurate(
            lambda x: (
                planted.nudged(ogive.sigmoid(x), x == planted.SINGLE, 9)
                if (x == planted.SINGLE).any()
                else ogive.sigmoid(x)
            ),
            "sigmoid",
            exhaustive=True,
        )


@pytest.mark.exhaustive
def test_a_right_kernel_passes_on_all():
    measured = assert_accurate(ogive.gelu, "gelu", exhaustive=True)["values"]
    assert (measured["exhaustive"], measured["inputs"]) == (True, 2**32)
