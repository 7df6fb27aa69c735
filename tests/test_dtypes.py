import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ogive.dtypes import round_to_working


@settings(derandomize=True, max_examples=300)
@given(st.floats(allow_nan=False) | st.floats(-1e-37, 1e-37))
@example(2.0**-150)
@example(3 * 2.0**-150)
@example(1 + 2.0**-24)
@example(2.0**128 - 2.0**103)
@example(2.0**128 - 2.0**103 - 2.0**80)
def test_a_parameter_rounds_as_a_cast_to_float32_does(value):
    with np.errstate(over="ignore"):
        assert round_to_working(value, "float16").hex() == float(np.float32(value)).hex()
    assert round_to_working(value, "float64") == value
