import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from ogive.functions import CATALOGUE
from ogive.lab.plot import gallery, plot


def points(ax):
    return ax.lines[0].get_data()


def test_draws_the_function_on_axes_that_cross_at_the_origin():
    ax = plot("TANH")
    x, y = points(ax)
    assert (x[0], x[-1]) == (-6, 6)
    np.testing.assert_allclose(y, np.tanh(x), atol=1e-15)
    assert (ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) == ("Tanh", "x", "f(x)")
    assert [ax.spines[side].get_position() for side in ("left", "bottom")] == ["zero", "zero"]
    assert not any(ax.spines[side].get_visible() for side in ("top", "right"))
    assert ax.get_legend() is None


def test_several_functions_get_a_legend_and_their_own_parameters():
    ax = plot("softplus", "sigmoid", parameters={"beta": 2}, derivative=1, range=(-2, 3))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Softplus′ (beta=2)", "Sigmoid′"]
    x, y = points(ax)
    assert (x[0], x[-1]) == (-2, 3)
    np.testing.assert_allclose(y, 1 / (1 + np.exp(-2 * x)))


def test_softmax_is_one_row_and_logsumexp_is_beside_a_zero():
    x, y = points(plot("softmax"))
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum())
    x, y = points(plot("logsumexp"))
    np.testing.assert_allclose(y, np.logaddexp(x, 0))


@pytest.mark.parametrize(
    ("function", "settings", "jumps"),
    [
        ("step", {}, [0]),
        ("step", {"parameters": {"threshold": 1.234}}, [1.234]),
        ("hardshrink", {}, [-0.5, 0.5]),
        ("threshold", {}, [1]),
        ("relu6", {"derivative": 1, "range": (-8, 8)}, [0, 6]),
        ("hardswish", {"derivative": 1}, [-3, 3]),
        ("elu", {"derivative": 2}, [0]),
        ("relu", {}, []),
        ("tanh", {"range": (-1e4, 1e4)}, []),
    ],
)
def test_the_line_breaks_at_jumps_and_nowhere_else(function, settings, jumps):
    x, y = points(plot(function, **settings))
    np.testing.assert_allclose(x[np.isnan(y)], jumps, atol=1e-6)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_logit_fills_the_picture_with_its_domain(derivative):
    ax = plot("logit", derivative=derivative)
    np.testing.assert_allclose(ax.get_xlim(), (0, 1), atol=0.05)
    assert ax.get_ylim()[1] < np.nanmax(points(ax)[1])


def test_away_from_the_origin_the_y_axis_is_in_view_and_meets_no_x_axis():
    ax = plot("gelu", range=(2, 10))
    ax.figure.draw_without_rendering()
    y_axis, x_axis = (ax.spines[side].get_window_extent() for side in ("left", "bottom"))
    assert 0 < y_axis.x1 < x_axis.x0 - 5


def test_the_legend_covers_nothing():
    ax = plot("tanh", "sigmoid", "softplus", "softsign", "softmax")
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert ax.xaxis.label.get_window_extent().x1 < legend.x0 < legend.x1 < ax.figure.bbox.x1


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_writes_each_format(ending, start, tmp_path):
    plot("tanh", output=tmp_path / f"tanh.{ending}")
    assert (tmp_path / f"tanh.{ending}").read_bytes().startswith(start)


def test_draws_on_the_callers_axes_and_changes_no_setting():
    before = dict(matplotlib.rcParams.copy())
    ax = Figure().add_subplot()
    assert plot("tanh", ax=ax) is ax
    assert dict(matplotlib.rcParams.copy()) == before


def test_does_not_load_pyplot(tmp_path):
    code = "import sys, ogive; ogive.plot('tanh', output='t.png'); print('matplotlib.pyplot' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"False"


@pytest.mark.parametrize("derivative", [0, 2])
def test_the_gallery_has_a_curve_for_every_function(derivative):
    records = [record for record in CATALOGUE.values() if not (derivative and record.kind == "row")]
    panels = gallery(derivative=derivative).axes
    assert [ax.get_title().rstrip("″") for ax in panels] == [record.title for record in records]
    assert all(np.isfinite(points(ax)[1]).sum() > 500 for ax in panels)
