import numpy as np
import pytest
from scipy.special import ndtr

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.pairs import many_variances
from eftsym.gaussian.pairs.expectations import pair_expectations


def dual(formula):
    return dual_of(read_activation(formula)[1])


def assert_follows_quadrature(formula, variances, partners, correlations, count, tolerance):
    found = dual(formula).field(variances)(partners[None], correlations[None])
    law = variances[:count], variances[partners[:count]], correlations[:count]
    exact = pair_expectations(dual(formula).activation, *law)
    assert found.values[0, :count] == pytest.approx(exact.values, rel=0, abs=tolerance)
    assert found.scalings[0, :count] == pytest.approx(exact.mixed, rel=0, abs=tolerance)
    if dual(formula).has_finite_slope:
        assert found.slopes[0, :count] == pytest.approx(exact.slopes, rel=0, abs=tolerance)
    assert found.error < tolerance


@pytest.mark.parametrize(
    "formula", ["max(-1, min(1, x))", "x*max(0, min(6, x + 3))/6 + 1", "x*heaviside(x - 1/2)", "gelu(x) + 1"]
)
def test_many_points_keep_their_digits(formula):
    generator = np.random.default_rng(0)
    variances = np.append([0, 2, 2], generator.uniform(0, 3, 397) ** 2)
    correlations = np.cos(generator.uniform(0, np.pi, 400))
    correlations[:8] = 0, 1, 1, -1, 1 - 1e-9, 0.999, -0.9, 0.84
    assert_follows_quadrature(formula, variances, np.roll(np.arange(400), -1), correlations, 12, 1e-12)


@pytest.mark.parametrize("formula", ["relu", "tanh", "relu(x)^2", "relu(x) + x^2/2", "elu"])
def test_a_few_points_agree_with_quadrature(formula):
    assert_follows_quadrature(
        formula, np.array([0.2, 1, 1.5]), np.array([1, 2, 0]), np.array([0.9, -0.4, 0.1]), 3, 1e-12
    )


def test_the_table_agrees_with_quadrature(monkeypatch):
    monkeypatch.setattr(many_variances, "_MOST_POINTS_FOR_QUADRATURE", 2)
    monkeypatch.setattr(many_variances, "_SCALE_NODES", 3)
    monkeypatch.setattr(many_variances, "spline", lambda _: None)
    law = np.array([0.2, 1, 1.5]), np.array([1, 2, 0]), np.array([0.9, -0.4, 0.1])
    assert_follows_quadrature("relu(x) + x^2/2", *law, 3, 1e-11)


def test_a_cusp_meets_a_point_where_the_field_is_zero():
    found = dual("sqrt(abs(x))").field(np.array([0.0, 4.0]))(np.array([[1, 1]]), np.array([[0.0, 1.0]]))
    assert found.values[0] == pytest.approx([0, 2 * np.sqrt(2 / np.pi)], rel=1e-13)
    with pytest.raises(UndecidedError, match="is infinite"):
        dual("abs(x)^(3/4)").field(np.array([0.0, 4.0]))


@pytest.mark.parametrize("count", [3, 400])
@pytest.mark.parametrize(
    ("formula", "value", "slope"), [("relu6", 0, 1 / 2), ("step", 1 / 4, np.inf), ("sign", 0, np.inf)]
)
def test_two_points_where_the_field_is_zero_meet_at_the_value_there(formula, value, slope, count):
    variances, partners = np.tile([0.0, 0.0, 2.0], count), np.arange(3 * count) // 3 * 3
    found = dual(formula).field(variances)(partners[None], (variances == 0)[None].astype(float))
    assert found.values[0, :2] == pytest.approx(value, abs=1e-15)
    if np.isfinite(slope):
        assert found.slopes[0, :3] == pytest.approx([slope, slope, (0.5 - ndtr(-(18**0.5))) / 2])
    assert found.error < 1e-12


def test_zero_padding_keeps_the_digits():
    values = np.random.default_rng(0).normal(size=(2, 32)) / 8 * (np.arange(32) >= 8)
    clipped, plain = (eftsym.fno(each, input_file=values, kmax=2, depth=0).layers[0] for each in ("relu6", "relu"))
    for name in ("reduced", "chi_parallel", "chi_perp_reduced"):
        assert getattr(clipped, name) == pytest.approx(getattr(plain, name), rel=1e-9, abs=1e-12)
