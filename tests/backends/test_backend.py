import math

import pytest

from ogive.backends import BACKENDS, Unsupported
from ogive.functions import CATALOGUE

MINDSPORE, TORCH = BACKENDS["mindspore"], BACKENDS["torch"]


def test_the_first_entry_point_is_the_default():
    assert MINDSPORE.entries("tanh") == ["primitive", "function", "nn", "mint", "mint.nn"]
    assert MINDSPORE.operator("tanh", {}).expression == "ops.Tanh()(x)"
    assert MINDSPORE.operator("tanh", {}, entry="nn").expression == "nn.Tanh()(x)"


def test_the_default_is_the_first_entry_point_that_takes_the_parameters():
    assert MINDSPORE.operator("softplus", {"beta": 1}).expression == "ops.Softplus()(x)"
    assert MINDSPORE.operator("softplus", {"beta": 2}).expression == "ops.softplus(x, beta=2.0)"
    with pytest.raises(Unsupported, match="cannot take beta=2"):
        MINDSPORE.operator("softplus", {"beta": 2}, entry="primitive")


@pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)
def test_no_line_ignores_a_parameter(backend):
    for entry, lines in backend.table.items():
        for name in lines:
            record = CATALOGUE[name]
            assert backend.operator(name, record.defaults, entry=entry).operands == record.operands
            for parameter in record.defaults:
                try:
                    operator = backend.operator(name, {**record.defaults, parameter: 0.125}, entry=entry)
                except Unsupported:
                    continue
                assert "0.125" in operator.expression


def test_ogive_has_the_whole_catalogue_and_every_parameter():
    for name, record in CATALOGUE.items():
        operator = BACKENDS["ogive"].operator(name, dict.fromkeys(record.defaults, 0.125))
        assert operator.expression.count("0.125") == len(record.defaults)


def test_an_infinite_parameter_is_valid_source():
    expression = TORCH.operator("hardtanh", {"min_val": -math.inf, "max_val": 2}).expression
    assert expression == "F.hardtanh(x, float('-inf'), 2.0)"


def test_a_parameter_left_out_is_an_error():
    with pytest.raises(ValueError, match="leaky_relu needs a value for negative_slope"):
        TORCH.operator("leaky_relu", {})


@pytest.mark.parametrize("axis", [None, (0, 1)])
def test_several_axes_go_only_to_frameworks_that_mean_the_same_by_them(axis):
    assert f"axis={axis}" in BACKENDS["jax"].operator("softmax", {}, axis).expression
    with pytest.raises(Unsupported, match="takes one axis"):
        TORCH.operator("softmax", {}, axis)


def test_plain_numpy_is_not_passed_off_as_scipy():
    with pytest.raises(Unsupported, match="SciPy has no mish"):
        BACKENDS["scipy"].operator("mish", {})
    assert "np.tanh" in BACKENDS["scipy"].operator("mish", {}, entry="plain").expression
