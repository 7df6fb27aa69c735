"""What the records state: bounds no looser than the project's promise, and ranges no wider than the truth."""

import math

import numpy as np
from support import errors, hard_inputs
from support.errors import OF_ONE_ARRAY, ROWS, each, each_dtype, public

from ogive import exact
from ogive.dtypes import FORMATS
from ogive.functions import CATALOGUE

# For float32 and float64, and for the 16-bit types.
PROMISED = {
    "value": (2, 0.51),
    "derivative": (4, 0.51),
    "second derivative": (8, 0.51),
    "gated value": (2 * 2 + 1, 0.51),
    "elementwise vjp": (2 * 4 + 1, 0.51),
    "gated vjp": (2 * 4 + 2, 0.51),
    "row value": (4, 0.51),
    "row vjp": (8, 1),
}


@each_dtype
@each(list(CATALOGUE.values()))
def test_bounds_are_no_looser_than_promised(record, dtype):
    stated = {f"{record.kind} vjp": record.vjp_bound(dtype)}
    if record.kind == "elementwise":
        stated |= {name: record.bound(dtype, order) for order, name in enumerate(errors.QUANTITIES)}
    else:
        stated[f"{record.kind} value"] = record.bound(dtype)
    for name, bound in stated.items():
        assert bound <= PROMISED[name][FORMATS[dtype].width == 16], name


def test_float32_tanh_promises_one_ulp():
    assert CATALOGUE["tanh"].bound("float32") <= 1


def least_value(record, parameters):
    """The dip of a self-gated function is where its slope changes sign."""
    x = np.array([-math.inf, 0, -1.5, *exact.sign_changes(record, 1)])
    return exact.evaluate(record, [x[x >= record.domain[0]]], parameters).value.min()


def assert_tight(stated, reached, outward):
    assert stated == reached or stated == math.nextafter(reached, outward)


@each(OF_ONE_ARRAY)
def test_the_range_is_tight(record):
    parameters = record.bind({}, "float64")
    low, high = record.range(parameters)
    assert_tight(low, least_value(record, parameters), -math.inf)
    assert high == exact.evaluate(record, [np.array(record.domain[1])], parameters).value


@each([record for record in OF_ONE_ARRAY if record.parameters])
def test_the_range_follows_the_parameters(record):
    for parameters in hard_inputs.other_parameters(record, "float64"):
        with np.errstate(over="ignore"):
            edges = np.nextafter(list(parameters.values()), math.inf)
        values = public(record)(np.array([-math.inf, 0, math.inf, *edges]), **parameters)
        low, high = record.range(parameters)
        # threshold() comes within one number of its threshold, and nothing passes an infinite one.
        assert_tight(low, values.min(), -math.inf)
        assert high == values.max() or parameters.get("threshold") == math.inf, parameters


@each(ROWS)
def test_a_row_reaches_both_ends_of_its_range(record):
    values = public(record)(np.array([[math.inf, -math.inf], [-math.inf, -math.inf]]))
    assert (values.min(), values.max()) == record.range(record.defaults)
