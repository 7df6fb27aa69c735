import numpy as np
import pytest

from ogive.dtypes import DTYPES, numpy_dtype
from ogive.lab.numbers import parse_numbers, parse_parameters, rounded


@pytest.mark.parametrize("text", ["-1,0.5,nan", "[-1, .5, NaN]", "−1 5e-1 nan", "-1;0x1p-1;nan"])
def test_lists_of_numbers(text):
    np.testing.assert_array_equal(parse_numbers(text, "--x"), [-1, 0.5, np.nan])


@pytest.mark.parametrize(("text", "named"), [("1,two", "'two'"), ("1,,2", "''"), ("1e999", "1e999")])
def test_a_wrong_number_is_named(text, named):
    with pytest.raises(ValueError, match=f"--x: {named}"):
        parse_numbers(text, "--x")


def test_parameters():
    assert parse_parameters(["beta=2", "weight = -1,3"]) == {"beta": 2, "weight": [-1, 3]}
    with pytest.raises(ValueError, match="NAME=NUMBER"):
        parse_parameters(["beta"])
    with pytest.raises(ValueError, match="twice"):
        parse_parameters(["beta=1", "beta=2"])


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_rounding_keeps_special_values(source, dtype):
    values = [1.5, -np.inf, np.nan]
    result = rounded(np.array(values).astype(numpy_dtype(source)), dtype, "x")
    assert result.dtype == numpy_dtype(dtype)
    np.testing.assert_array_equal(result.astype(float), values)


@pytest.mark.parametrize(
    ("values", "cause"), [([7e4], "too large for float16"), ([1j], "real"), (["1"], "real")]
)
def test_what_cannot_be_rounded_is_refused(values, cause):
    with pytest.raises(ValueError, match=cause):
        rounded(values, "float16", "x")
