"""The panels that options add, and the scales that reach past a double's range."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.render.figure_text import activation_label, title_lines
from eftsym.render.figures import new_figure, powers_of_ten
from eftsym.render.wide_curves import Curve, draw_curves

from .test_figures import assert_legible


def heights(panel):
    return [line.get_ydata() for line in panel.lines]


def labels(panel):
    return panel.get_legend_handles_labels()[1]


def test_without_options_the_figures_keep_their_panels():
    assert len(eftsym.propagate("relu", depth=2).plot().axes) == 3
    assert len(eftsym.kernel("relu", depth=2).plot().axes) == 2


def test_propagate_draws_all_that_it_was_asked_for():
    result = eftsym.propagate("relu", cw=2, depth=3, order=2, ntk=True, width=30, jacobian=True)
    figure = result.plot()
    cumulants, ntk, statistics, law, jacobian = figure.axes[3:]
    np.testing.assert_allclose(heights(cumulants), [[0, 0, 0, 0], [0, 5, 10, 15], [0, 44, 238, 582]])
    np.testing.assert_allclose(heights(ntk), [[1, 2, 3, 4]])
    np.testing.assert_allclose(heights(law), [result.depth_width.quantiles])
    np.testing.assert_allclose(10 ** heights(jacobian)[0], result.jacobian_moments)
    found, theta = result.ntk_statistics, result.ntk
    expected = [found.A / theta**2, found.B / theta**2, found.D / theta, found.F / theta]
    np.testing.assert_allclose(heights(statistics), expected)
    assert_legible(figure)


def test_natural_units_cancel_a_scale_past_a_doubles_range():
    usual, huge = (eftsym.propagate("relu", cw=cw, depth=6, order=2, ntk=True).plot() for cw in (2, "2e60"))
    for at in 3, 5:
        np.testing.assert_allclose(heights(huge.axes[at]), heights(usual.axes[at]), rtol=1e-10)
    assert heights(huge.axes[4])[0][-1] == pytest.approx(360 + math.log10(7))
    assert_legible(huge)


def test_what_is_infinite_or_absent_is_said():
    figure = eftsym.propagate("abs(x)^0.7", cw=1, depth=3, ntk=True, width=10, jacobian=True).plot()
    statistics, law, jacobian = figure.axes[4:]
    assert labels(statistics)[:3] == [r"$A/\Theta^2$: infinite", r"$B/\Theta^2$: infinite", r"$D/K\Theta$"]
    assert [text.get_text() for text in (*law.texts, *jacobian.texts)] == ["no limit law is given", "partly infinite"]
    assert_legible(figure)


def test_a_ratio_is_not_drawn_once_the_logarithms_cancel():
    noise = heights(eftsym.propagate("x^2", cw=1, depth=60).plot().axes[2])[0]
    drawn = noise[np.isfinite(noise)]
    np.testing.assert_allclose(drawn, np.log10(32 / 9 * (4.0 ** np.arange(1, len(drawn) + 1) - 1)), atol=1e-4)
    assert len(drawn) > 25


def test_the_kernel_draws_its_ntk_and_its_terms_in_one_over_n():
    result = eftsym.kernel("relu", depth=3, at=[-1, 0, 1], ntk=True, width=50)
    figure, found = result.plot(), result.finite_width
    tangents, means, deviations = ([y[[0, len(y) // 2, -1]] for y in heights(each)] for each in figure.axes[2:])
    np.testing.assert_allclose(tangents[-1], result.ntk)
    np.testing.assert_allclose(means, [found.correction, found.ntk_correction / 4], atol=1e-12)
    np.testing.assert_allclose(deviations, [found.deviation, found.ntk_deviation / 4])
    assert_legible(figure)


def test_a_networks_ntk_is_drawn():
    result = eftsym.kernel("relu", network="resnet", cw=2, depth=2, at=[1], ntk=True)
    assert heights(result.plot().axes[2])[-1][-1] == pytest.approx(result.ntk[0])


def test_an_exploding_ntk_is_drawn_in_units_of_its_peak():
    panel = eftsym.kernel("x^2", depth=20, at=[1], ntk=True).plot().axes[2]
    assert [each[-1] for each in heights(panel)] == [1] * 5
    assert labels(panel)[0] == r"$L = 1$, $\Theta_L(1)$ = 2.33"  # 1 + E σ′²/E σ²


@pytest.mark.parametrize(("formula", "opposite"), [("abs(x)^0.7", "infinite"), ("abs(x)^0.7 + x", "not given")])
def test_the_report_says_where_the_deviation_is_infinite(formula, opposite):
    report = str(eftsym.kernel(formula, depth=1, at="0,1,-1", ntk=True, width=50))
    rows = report.partition("mean NTK")[2].splitlines()[2:5]
    assert [row.rpartition("  ")[2] for row in rows] == ["not given", "infinite", opposite]


def test_signs_zeros_and_gaps_on_a_logarithmic_scale():
    _, (panel,) = new_figure("")
    draw_curves(panel, np.arange(5), {"a": Curve.of([0.0, "-1e-400", "1e500", math.inf, None])})
    curve, rings = panel.lines
    np.testing.assert_allclose(curve.get_ydata(), [np.nan, -400, 500, np.nan, np.nan])
    np.testing.assert_allclose(rings.get_xydata(), [[1, -400]])
    assert labels(panel) == ["a: partly infinite or unknown", "negative"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-5000, 5000), st.floats(-3, 4))
def test_a_tick_is_labelled_with_the_number_that_it_stands_for(low, log_span):
    figure, (panel,) = new_figure("")
    powers_of_ten(panel)
    panel.set_ylim(low, high := low + 10**log_span)
    axis = pickle.loads(pickle.dumps(figure)).axes[0].yaxis
    ticks = [tick for tick in axis.get_majorticklocs() if low <= tick <= high]
    assert len(ticks) >= 2
    for tick in ticks:
        mantissa, _, exponent = axis.get_major_formatter()(tick).strip("$}").rpartition("10^{")
        assert math.log10(float(mantissa.removesuffix(r"{\times}") or 1)) + int(exponent) == pytest.approx(
            tick, abs=1e-7
        )


def test_curves_differ_in_more_than_colour():
    figures = eftsym.kernel("relu", depth=16).plot(), eftsym.spectrum("relu", depth=[1, 2, 3, 4], lmax=8).plot()
    for panel in (panel for figure in figures for panel in figure.axes):
        lines = panel.get_legend_handles_labels()[0]
        assert len({str(line._unscaled_dash_pattern) for line in lines}) == len(lines) > 3


def test_a_title_spaces_a_product_and_says_nothing_twice():
    assert title_lines("σ(x) = silu", 5) == [r"SiLU: $\sigma(x) = x\,\operatorname{sigmoid}(x)$"]
    assert title_lines("σ(x) = tanh(x)", 5) == [r"$\sigma(x) = \tanh(x)$"]
    assert activation_label("tanh", 5) == "tanh"


def test_the_limit_law_names_its_scale_and_its_quantiles():
    figure = eftsym.spectrum("tanh", depth=math.inf, alpha=[0.5, 0.01]).plot()
    assert figure.axes[0].get_xlabel().endswith("${1.178}^{L / 2}$")
    assert labels(figure.axes[1]) == ["quantile at $α$ = 0.5", "quantile at $α$ = 0.01"]
    assert_legible(figure)
