"""More than 2³¹ elements, in one array of 4.3 GB and at most one result as large."""

import math

import numpy as np
import pytest
from support.samples import assert_same, ordinary

import ogive

pytestmark = pytest.mark.system
# The period divides no power of two, so an index that wraps finds another value.
PERIOD = 1021
LINES = 2**31 // PERIOD + 100
LINE = ordinary(PERIOD, "float16")


@pytest.fixture
def lines():
    return np.tile(LINE, (LINES, 1))


def assert_every_line(result, line):
    for extreme in (np.min, np.max):
        assert_same(extreme(result.view(np.uint16), axis=0).view(np.float16), line)


def test_elementwise(lines):
    assert_every_line(ogive.tanh(lines), ogive.tanh(LINE))


def test_strided_in_place(lines):
    view = lines[:, ::-1]
    assert_every_line(ogive.tanh(view, out=view), ogive.tanh(LINE[::-1]))


def test_many_rows(lines):
    assert_every_line(ogive.softmax(lines, out=lines), ogive.softmax(LINE))


def test_one_row(lines):
    lines[-1, -1] = 30
    expected = math.log(np.exp(LINE.astype(float)).sum() * LINES + math.exp(30))
    assert ogive.logsumexp(lines, None) == pytest.approx(expected, abs=2**-7)
    ogive.log_softmax(lines, None, out=lines)
    assert lines[-1, -1] == pytest.approx(30 - expected, rel=2**-10)
    np.testing.assert_allclose(lines[0], LINE.astype(float) - expected, rtol=2**-10)
    assert_every_line(lines[:-1], lines[0])
