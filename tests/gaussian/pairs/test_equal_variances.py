import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from eftsym.api.inputs import read_activation
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.pairs.close_pairs import ClosePairs
from eftsym.gaussian.pairs.expectations import pair_expectations

CORRELATIONS = np.array([-1 + 1e-12, -0.9, -0.7, 0, 0.6, 0.99, 1 - 1e-5, 1 - 2e-16])


def dual(formula):
    return dual_of(read_activation(formula)[1])


def assert_follows_quadrature(formula, variance, correlations):
    found = dual(formula).curve(variance)(correlations)
    direct = pair_expectations(dual(formula).activation, variance, variance, [*correlations, 1])
    for ours, exact in zip((found.values, found.slopes, found.scalings), direct, strict=True):
        assert abs(ours - exact[:-1]).max() <= 1e-13 * abs(exact[np.isfinite(exact)]).max()
    assert found.error < 1e-12


@pytest.mark.parametrize("variance", [1e-30, 3.0])
def test_a_fractional_power_follows_the_hypergeometric_kernel(variance):
    found = dual("sqrt(abs(x))").curve(variance)(CORRELATIONS)
    size = mpmath.gamma(0.75) ** 2 * mpmath.sqrt(2 * variance) / mpmath.pi
    values = np.array([float(size * mpmath.hyp2f1(-0.25, -0.25, 0.5, mpmath.mpf(u) ** 2)) for u in CORRELATIONS])
    assert abs(np.array([found.values, 2 * found.scalings]) / values - 1).max() <= 2 * found.error < 1e-12


@pytest.mark.parametrize(
    ("formula", "variance"),
    [
        ("elu", 1.3),
        ("elu", 1e20),
        ("tanh", 1.7),
        ("tanh", 1e12),
        ("erf(x)", 900.0),
        ("max(-1, min(1, x))", 1e6),
        ("exp(x) + relu(x)", 4.0),
        ("relu(x-5)", 1.0),
        ("1 + relu(x)", 1e-20),
        ("abs(x)^1.5 + x", 0.3),
    ],
)
def test_the_curve_agrees_with_a_quadrature_for_each_correlation(formula, variance):
    assert_follows_quadrature(formula, variance, np.array([-1, *CORRELATIONS, 1]))


@settings(max_examples=12)
@given(st.sampled_from(["relu6", "hardswish", "selu", "gelu"]), st.floats(-3, 5), st.floats(0, 1))
def test_the_curve_holds_at_any_variance(formula, exponent, angle):
    assert_follows_quadrature(formula, 10**exponent, np.cos([angle, np.pi - angle, 1 + angle]))


def test_a_jump_gives_the_density_and_its_edge():
    u, found = CORRELATIONS, dual("heaviside(x-1)").curve(1.0)(CORRELATIONS)
    edge = np.exp(-0.5) / np.sqrt(2 * np.pi) * ndtr(-np.sqrt((1 - u) / (1 + u)))
    assert found.scalings == pytest.approx(edge, rel=0, abs=1e-14)
    assert found.slopes * np.sqrt((1 - u) * (1 + u)) == pytest.approx(np.exp(-1 / (1 + u)) / (2 * np.pi), abs=1e-15)


def test_a_new_variance_costs_few_nodes(monkeypatch):
    counts = []
    monkeypatch.setattr(ClosePairs, "_count", lambda _, nodes: counts.append(nodes))
    dual("gelu").curve(1.234)(CORRELATIONS)
    assert not counts
    dual("elu").curve(1.234)(CORRELATIONS)
    assert 0 < sum(counts) < 150_000


def test_an_overflow_is_raised():
    with pytest.raises(OverflowError):
        dual("exp(x) + relu(x)").curve(1e4)
