import numpy as np
import pytest

from ogive.backends import Workload, sample
from ogive.dtypes import DTYPES, numpy_dtype


@pytest.mark.parametrize("dtype", DTYPES)
def test_inputs_are_normal_with_deviation_3_and_differ_between_operands(dtype):
    arrays = [
        a.view(numpy_dtype(dtype)).astype(float) for a in sample(Workload((10000,), dtype), ("gate", "value"))
    ]
    assert np.std(arrays, axis=1) == pytest.approx([3, 3, 3], abs=0.1)
    assert np.corrcoef(arrays) == pytest.approx(np.eye(3), abs=0.05)


@pytest.mark.parametrize(
    ("layout", "strides"), [("contiguous", (20, 4)), ("strided", (40, 8)), ("transposed", (4, 12))]
)
def test_a_layout_changes_the_strides_and_not_the_values(layout, strides):
    _, x = sample(Workload((3, 5), "float32", layout=layout), ("x",))
    assert x.strides == strides
    np.testing.assert_array_equal(x, sample(Workload((3, 5), "float32"), ("x",))[1])


@pytest.mark.parametrize("domain", [(0, 1), (0, np.inf)])
def test_inputs_lie_in_the_domain(domain):
    _, x = sample(Workload((1000,), "float64", domain=domain), ("x",))
    assert domain[0] < x.min() < x.max() < domain[1]


def test_one_input_in_a_hundred_is_in_the_tails():
    _, x = sample(Workload((5000,), "float32", tails=True), ("x",))
    assert (abs(x) >= 20).sum() == 50


def test_half_of_each_row_is_masked_and_a_reduction_has_its_own_cotangent():
    cotangent, x = sample(Workload((4, 3), "float32", result_shape=(3,), masked_as=-np.inf, axis=0), ("x",))
    assert np.isneginf(x).sum(axis=0).tolist() == [2, 2, 2]
    assert cotangent.shape == (3,)
