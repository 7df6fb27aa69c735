"""A numpy.ma array's hidden entries stay hidden, and reach no other entry."""

import numpy as np
import pytest
from support.samples import assert_same, ordinary

import ogive

pytestmark = pytest.mark.filterwarnings("error")
X, OTHER = ordinary((4, 6)), ordinary((4, 6), seed=1)
HIDDEN = ordinary((4, 6), seed=2) > 2
HIDDEN[2] = True


def hiding(values, hidden=HIDDEN):
    return np.ma.array(np.where(hidden, np.float32("nan"), values), mask=hidden.copy())


def assert_masked(result, expected, hidden=HIDDEN):
    assert type(result) is np.ma.MaskedArray
    assert np.array_equal(np.ma.getmaskarray(result), hidden)
    assert_same(result.data[~hidden], expected[~hidden])


@pytest.mark.parametrize("function", [ogive.tanh, ogive.derivative(ogive.softplus)])
def test_elementwise(function):
    assert_masked(function(hiding(X)), function(X))
    assert_masked(function(np.ma.array(X)), function(X), np.zeros_like(HIDDEN))


def test_the_result_has_its_own_mask_and_the_inputs_fill_value():
    x = np.ma.array(X, mask=HIDDEN.copy(), fill_value=7, hard_mask=True)
    result = ogive.tanh(x)
    result[...] = np.ma.masked
    assert (result.fill_value, result.hardmask) == (7, True)
    assert np.array_equal(x.mask, HIDDEN)


def test_the_masked_constant_stays_masked():
    assert np.ma.is_masked(ogive.tanh(np.ma.masked))


def test_masked_integers():
    assert ogive.relu(np.ma.array([1, -2, 3], mask=[0, 0, 1])).tolist() == [1.0, 0.0, None]


def test_two_operands_join_their_masks():
    column = np.arange(6) == 1
    result = ogive.swiglu(hiding(X), hiding(OTHER[0], column))
    assert_masked(result, ogive.swiglu(X, OTHER[0]), HIDDEN | column)
    assert_masked(ogive.swiglu(X, hiding(OTHER)), ogive.swiglu(X, OTHER))


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("function", [ogive.softmax, ogive.softmin])
def test_hidden_entries_are_left_out_of_the_row(function, axis):
    assert_masked(function(hiding(X), axis), function(X, axis, mask=~HIDDEN))


def test_hidden_entries_join_the_mask():
    keep = np.arange(6) != 4
    assert_masked(ogive.softmax(hiding(X), mask=keep), ogive.softmax(X, mask=keep & ~HIDDEN))


@pytest.mark.parametrize("keepdims", [False, True])
def test_logsumexp_hides_only_a_wholly_hidden_row(keepdims):
    expected = ogive.logsumexp(X, mask=~HIDDEN, keepdims=keepdims)
    assert_masked(ogive.logsumexp(hiding(X), keepdims=keepdims), expected, HIDDEN.all(1, keepdims=keepdims))
    assert ogive.logsumexp(hiding(X)[2]) is np.ma.masked


def test_gradients():
    assert_masked(ogive.vjp(ogive.relu)(OTHER, hiding(X)), ogive.vjp(ogive.relu)(OTHER, X))
    expected = ogive.vjp(ogive.softmax)(OTHER, X, mask=~HIDDEN)
    assert_masked(ogive.vjp(ogive.softmax)(hiding(OTHER), hiding(X)), expected)


def test_logsumexp_takes_its_own_masked_result_as_a_cotangent():
    x, backward = hiding(X), ogive.vjp(ogive.logsumexp)
    cotangent = ogive.logsumexp(x)
    assert_masked(backward(cotangent, x), backward(cotangent.filled(0), X, mask=~HIDDEN))
    # One number for all the rows.
    assert_masked(backward(np.ma.array(np.float32([2])), x), backward(np.float32([2]), X, mask=~HIDDEN))


def test_a_hidden_cotangent_that_broadcasts_along_the_kept_axes_hides_the_right_rows():
    x, hidden = ordinary((3, 3, 3)), np.array([False, True, False])
    result = ogive.vjp(ogive.logsumexp)(hiding(ordinary(3), hidden), x)
    assert np.array_equal(result.mask, np.broadcast_to(hidden[:, None], x.shape))


def test_a_summed_gradient_leaves_hidden_entries_out():
    _, d_weight = ogive.vjp(ogive.prelu)(OTHER, hiding(X), np.ones(6, np.float32))
    expected = np.where(HIDDEN | (X > 0), 0, X.astype(float) * OTHER).sum(axis=0)
    np.testing.assert_allclose(d_weight.filled(np.nan), expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("function", [ogive.tanh, ogive.softmax])
def test_out_takes_the_mask(function):
    expected, x, out = function(hiding(X)).data, hiding(X), hiding(OTHER, ~HIDDEN)
    assert function(x, out=out) is out
    assert_masked(out, expected)
    assert_masked(function(x, out=x), expected)
    assert_masked(function(X, out=out), function(X), np.zeros_like(HIDDEN))


def test_a_list_of_masked_rows_keeps_its_masks():
    row = np.ma.array([0.0, 0.0, 9.0], mask=[0, 0, 1])
    assert ogive.softmax([row, row]).tolist() == [[0.5, 0.5, None]] * 2


def test_a_broadcast_gate_is_whole_where_its_first_value_is_hidden():
    value = np.ma.array([5.0, 7.0, 11.0], mask=[1, 0, 0])
    d_gate, _ = ogive.vjp(ogive.reglu)(np.ones(3), np.array([2.0]), value)
    assert d_gate.tolist() == [18.0]
