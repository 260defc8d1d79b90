import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from eftsym import UndecidedError
from eftsym.api.inputs import read_activation
from eftsym.gaussian import adaptive_rule, variance_rule
from eftsym.gaussian.dual import FOURTH_MOMENT, MEAN, SECOND_MOMENT, SQUARED_SLOPE, VARIANCE_RATE, dual_of
from eftsym.gaussian.variance_map import VarianceMap

EVERYWHERE = np.array([1e-300, 1e-70, 1e-20, 1e-5, 0.37, 1, 55, 1e7, 1e20, 1e70, 1e300])


def averages(formula):
    return dual_of(read_activation(formula)[1])


def close(found, expected, rtol=2e-14, atol=0):
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol)


def gaussian_mean(function, q, cuts):
    deviation = math.sqrt(q)
    edges = sorted({*cuts, *(deviation * z for z in (-14, -5, -2, 0, 2, 5, 14))})
    with mpmath.workdps(22):
        return float(mpmath.quad(lambda t: function(t) * mpmath.npdf(t, 0, deviation), edges))


@pytest.mark.parametrize("q", [0.02, 300.0])
@pytest.mark.parametrize(
    ("formula", "function", "cuts"),
    [
        ("mish", lambda t: t * mpmath.tanh(mpmath.log1p(mpmath.exp(t))), [-8, -2, 2, 8]),
        ("min(max(x, -1/3), sqrt(2))", lambda t: min(max(t, -mpmath.mpf(1) / 3), mpmath.sqrt(2)), [-1 / 3, 2**0.5]),
        ("x if x > 1/4 else 1", lambda t: t if t > 0.25 else 1, [0.25]),
        ("abs(x - 1/2)^0.6", lambda t: abs(t - 0.5) ** mpmath.mpf("0.6"), [0.5]),
    ],
)
def test_averages_agree_with_mpmath(formula, function, cuts, q):
    found = averages(formula)
    close(found.mean(MEAN, q), gaussian_mean(function, q, cuts), rtol=1e-13)
    close(found.mean(SECOND_MOMENT, q), gaussian_mean(lambda t: function(t) ** 2, q, cuts))
    close(found.mean(FOURTH_MOMENT, q), gaussian_mean(lambda t: function(t) ** 4, q, cuts))
    rate = gaussian_mean(lambda t: function(t) ** 2 * (t * t / q - 1) / (2 * q), q, cuts)
    close(found.mean(VARIANCE_RATE, q), rate, rtol=1e-12)


def test_a_saturating_formula_over_the_whole_range():
    found, q = averages("erf(x)"), EVERYWHERE
    close(found.mean(SECOND_MOMENT, q), 2 / np.pi * np.arctan(2 * q / np.sqrt(1 + 4 * q)))
    close(found.mean(SQUARED_SLOPE, q), 4 / np.pi / np.sqrt(1 + 4 * q))
    close(found.mean(VARIANCE_RATE, q), 4 / np.pi / np.sqrt(1 + 4 * q) / (1 + 2 * q))


def test_waves_over_the_whole_range():
    q = EVERYWHERE
    close(averages("sin(5x)").mean(SECOND_MOMENT, q), -np.expm1(-50 * q) / 2)
    close(averages("sin(5x)").mean(VARIANCE_RATE, q), 25 * np.exp(-50 * q), atol=1e-13)
    close(averages("x + sin(x)^2").mean(SQUARED_SLOPE, q), 1 - np.expm1(-8 * q) / 2)


@pytest.mark.parametrize(
    ("formula", "slope"),
    [("x*tanh(exp(x)) + cos(x)/7", 1 / 2 + 1 / 98), ("sin(x)*tanh(exp(x))", 1 / 4), ("x*tanh(exp(x))", 1 / 2)],
)
def test_an_overflow_on_the_way_is_no_divergence(formula, slope):
    # Far out, tanh(exp(x)) is the step function.
    close(averages(formula).mean(SQUARED_SLOPE, [1e28, 1e50]), [slope, slope], rtol=1e-12)


def test_an_overflow_inside_a_wave_is_refused_and_not_called_infinite():
    with pytest.raises(UndecidedError):
        averages("x*tanh(exp(x + sin(x))) + cos(x)").mean(SQUARED_SLOPE, 1e28)


@pytest.mark.parametrize("power", [0.51, 0.6, 1.5])
def test_an_unbounded_slope(power):
    q = np.array([1e-9, 2.0, 1e9])
    expected = power**2 * (2 * q) ** (power - 1) * math.gamma(power - 0.5) / math.sqrt(math.pi)
    close(averages(f"abs(x)^{power}").mean(SQUARED_SLOPE, q), expected, rtol=1e-12)


def test_a_feature_far_below_the_deviation():
    found = averages("1e-50*erf(1e50*x)")
    close([found.mean(SECOND_MOMENT, 1.0), found.mean(SQUARED_SLOPE, 1.0)], [1e-100, 2e-50 / np.pi])


def test_a_kink_far_in_the_tail():
    q = np.array([0.003, 0.02, 1.0])
    close(averages("max(x - 1, 0)").mean(SQUARED_SLOPE, q), ndtr(-1 / np.sqrt(q)), rtol=2e-13)


def test_divergence_is_infinite_and_only_where_it_occurs():
    close(averages("exp(x^2/8)").mean(SECOND_MOMENT, [1, 1.5, 2.01, 1e9]), [2**0.5, 2, np.inf, np.inf], rtol=1e-13)
    close(averages("exp(x)").mean(SECOND_MOMENT, [200, 400]), [math.exp(400), np.inf], rtol=1e-12)
    assert averages("sign(x)").mean(SQUARED_SLOPE, 1.0) == np.inf


def test_a_peak_that_overflows_leaves_no_hole():
    q = np.array([60.0, 77.0, 85.0])
    close(averages("sinh(x)").mean(FOURTH_MOMENT, q), np.exp(8 * q) / 8, rtol=1e-12)


def test_zero_variance_is_the_limit_and_shapes_are_kept():
    close(averages("sigmoid").means(0.0), [1 / 2, 1 / 4, 1 / 16, 1 / 16, 1 / 16])
    close(averages("x*log(abs(x))").means(0.0), [0, 0, 0, np.inf, np.inf])
    assert averages("relu").mean(SECOND_MOMENT, np.ones((2, 3))).shape == (2, 3)


def test_a_wave_that_cannot_be_averaged_is_refused():
    with pytest.raises(UndecidedError, match="too fast"):
        averages("sin(x^2)").mean(SECOND_MOMENT, 1e8)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-12, 12))
def test_scaling_the_argument_scales_the_variance(exponent):
    q = 10.0**exponent
    close(averages("tanh(1000*x)").means(q), averages("tanh").means(1e6 * q) * [1, 1, 1, 1e6, 1e6])


def test_a_growing_wave_keeps_its_rate_and_needs_few_nodes(monkeypatch):
    monkeypatch.setattr(adaptive_rule, "_MOST_PANELS", 1000)
    found, q = averages("x + x*sin(x)/2"), np.array([1e3, 1e8, 1e20, 1e40, 1e100])
    close(found.mean(SECOND_MOMENT, q), 9 / 8 * q)
    close(found.mean(VARIANCE_RATE, q), 9 / 8 + 0 * q)
    assert found.error < 1e-13


def test_rounding_in_the_formula_widens_the_error_and_is_not_chased():
    # The terms of σ′ cancel far out. Where the density is level, E σ′² is ∫ σ′² dx/√(2πq).
    activation = read_activation("x*atan(1/x)")[1]
    rule = variance_rule.VarianceRule(activation, 2.0**48)
    with mpmath.workdps(30):
        area = 2 * mpmath.quad(lambda t: (mpmath.acot(t) - t / (1 + t * t)) ** 2, [0, 1, 10, mpmath.inf])
    close(rule(np.array([2.0**48]))[0][0, variance_rule.SLOPE], float(area) / math.sqrt(math.tau * 2**48), rtol=1e-12)
    assert len(rule._squares) < 60_000
    assert 1e-13 < rule.error < 1e-10


def test_a_bump_far_out_shows_among_the_wide_panels_of_a_huge_variance():
    # Where the density is level, E σ² is ∫ σ² dx/√(2πq).
    expected = 1e20 * math.sqrt(math.pi / 2) / 9 / math.sqrt(math.tau * 1e80)
    close(averages("exp(-81*(x/1e20 - 1)^2)").mean(SECOND_MOMENT, 1e80), expected)


def test_a_quantizer_with_many_levels():
    levels, q = np.arange(1, 128) / 127, np.array([1e-4, 0.3, 1e6])
    beyond = ndtr(-np.outer(1 / np.sqrt(q), levels - 1 / 254))
    close(averages("round(127*clip(x, -1, 1))/127").mean(SECOND_MOMENT, q), 2 * beyond @ np.diff(levels**2, prepend=0))


def test_fits_from_the_cache_give_the_same_numbers_and_errors(monkeypatch, tmp_path):
    monkeypatch.setenv("EFTSYM_CACHE", str(tmp_path))
    activation, q = read_activation("exp(x)/3")[1], [1e-3, 0.7, 150.0]
    first, second = VarianceMap(activation), VarianceMap(activation)
    expected = first.averages(q)
    monkeypatch.setattr(variance_rule.VarianceRule, "hold", lambda _: pytest.fail("a block was fitted again"))
    assert second.averages(q).tolist() == expected.tolist()
    assert second.error == first.error


def test_a_rate_whose_terms_cancel_at_the_origin():
    # σ² = 1 + sin(2√2 x), so E σ² is 1 at every variance.
    averages = VarianceMap(read_activation("rbf")[1]).averages([1e-20, 1e-100, 0.3])
    assert averages[:, variance_rule.SECOND] == pytest.approx(1, abs=1e-14)
    assert averages[:, variance_rule.RATE] == pytest.approx(0, abs=1e-14)
