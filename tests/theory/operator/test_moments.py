import mpmath
import numpy as np
import pytest

from eftsym.api.inputs import read_activation
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.pairs.expectations import pair_expectations
from eftsym.theory.operator.moments import at_one_variance
from eftsym.theory.operator.uneven_moments import pair_moments

CORRELATIONS = np.array([-1 + 1e-12, -0.9, 0, 0.6, 1 - 1e-5, 1 - 2e-16])


def sigma(formula):
    return read_activation(formula)[1]


@pytest.mark.parametrize("variance", [1e-30, 3.0])
def test_a_fractional_power_follows_the_hypergeometric_kernel(variance):
    found = at_one_variance(sigma("sqrt(abs(x))"), variance, CORRELATIONS, has_slopes=False)
    size = mpmath.gamma(0.75) ** 2 * mpmath.sqrt(2 * variance) / mpmath.pi
    values = np.array([float(size * mpmath.hyp2f1(-0.25, -0.25, 0.5, mpmath.mpf(u) ** 2)) for u in CORRELATIONS])
    assert abs(np.array([found.values, 2 * found.scalings]) / values - 1).max() <= 2 * found.error < 1e-12


@pytest.mark.parametrize(
    ("formula", "variance"), [("elu", 1.3), ("max(-1, min(1, x))", 1e6), ("exp(x) + relu(x)", 4.0), ("relu(x-5)", 1.0)]
)
def test_one_sweep_agrees_with_a_quadrature_for_each_correlation(formula, variance):
    for correlations in (CORRELATIONS, CORRELATIONS[1:4]):
        found = at_one_variance(sigma(formula), variance, correlations)
        direct = pair_expectations(sigma(formula), variance, variance, [*correlations, 1])
        for ours, exact in zip((found.values, found.slopes, found.scalings), direct, strict=True):
            assert abs(ours - exact[:-1]).max() <= 1e-13 * abs(exact).max()


@pytest.mark.parametrize("formula", ["max(-1, min(1, x))", "x*max(0, min(6, x + 3))/6 + 1", "x*heaviside(x - 1/2)"])
def test_kinks_off_the_origin_keep_their_digits_on_many_points(formula):
    generator, activation = np.random.default_rng(0), sigma(formula)
    variances = np.append([0, 2, 2], generator.uniform(0, 3, 197) ** 2)
    partners, correlations = np.roll(np.arange(200), -1)[None], generator.uniform(-1, 1, (1, 200))
    correlations[0, :6] = 0, 1, 1, -1, 1 - 1e-9, 0.999
    found = pair_moments(activation, variances)(partners, correlations)
    first, second, u = variances[:9], variances[1:10], correlations[0, :9]
    forth, back = pair_expectations(activation, first, second, u), pair_expectations(activation, second, first, u)
    assert found.values[0, :9] == pytest.approx(forth.values, rel=0, abs=1e-12)
    assert found.scalings[0, :9] == pytest.approx((forth.mixed + back.mixed) / 2, rel=0, abs=1e-12)
    assert activation.roughness == 0 or found.slopes[0, :9] == pytest.approx(forth.slopes, rel=0, abs=1e-12)
    assert found.error < 1e-12


def test_a_cusp_meets_a_point_where_the_field_is_zero():
    found = pair_moments(sigma("sqrt(abs(x))"), np.array([0.0, 4.0]))(np.array([[1, 1]]), np.array([[0.0, 1.0]]))
    assert found.values[0] == pytest.approx([0, 2 * np.sqrt(2 / np.pi)], rel=1e-13)
    with pytest.raises(UndecidedError, match="is infinite"):
        pair_moments(sigma("abs(x)^(3/4)"), np.array([0.0, 4.0]))
