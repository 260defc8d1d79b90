"""Moments and cumulants of σ² and σ′², against mpmath."""

import mpmath
import pytest
from flint import arb

from eftsym.api.inputs import read_activation
from eftsym.certify.balls import precision
from eftsym.gaussian.dual import dual_of

FORMULAS = {
    "tanh": (mpmath.tanh, lambda z: mpmath.sech(z) ** 2, []),
    "elu": (lambda z: z if z > 0 else mpmath.expm1(z), lambda z: 1 if z > 0 else mpmath.exp(z), []),
    "min(max(x, -1), 2)": (lambda z: min(max(z, -1), 2), lambda z: int(-1 < z < 2), [-1, 2]),
    "abs(x)^1.5": (lambda z: abs(z) ** 1.5, lambda z: 1.5 * abs(z) ** 0.5, []),
    "exp(x)": (mpmath.exp, mpmath.exp, []),
}


def table(formula, wanted, variance, kind="cumulants"):
    with precision(320):
        return getattr(dual_of(read_activation(formula)[1]).power_means(wanted), kind)(arb(variance))


def holds(ball, value, sharpness=1e-10):
    error = abs(mpmath.mpf(ball.mid().str(30, radius=False)) - value)
    return error <= float(ball.rad()) + 1e-17 * abs(value) and float(ball.rad()) <= sharpness * abs(value)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_mixed_moment_and_its_derivatives(formula):
    value, slope, kinks = FORMULAS[formula]

    def exact(order):
        def integrand(z):
            return value(z) ** 4 * slope(z) ** 2 * mpmath.diff(lambda q: mpmath.npdf(z, 0, mpmath.sqrt(q)), 0.75, order)

        return mpmath.quad(integrand, sorted([-14, -5, 0, 5, 16, *kinks]), method="gauss-legendre", maxdegree=5)

    with mpmath.workdps(22):
        found = table(formula, {(2, 1): 2}, 0.75, "moments")[2, 1]
        assert holds(found[0], exact(0)) and holds(found[2], exact(2))


def test_a_nearly_constant_activation_keeps_its_spread():
    # Var (1 + εz)² = 4ε² + 2ε⁴, which E σ⁴ − (E σ²)² would lose in doubles.
    [spread] = table("1 + x", {(2, 0): 0}, 2.0**-60)[2, 0]
    assert holds(spread, mpmath.mpf(2) ** -58, 1e-5)


def test_past_the_range_of_doubles_gelu_is_relu():
    with precision(320):
        variance = arb(10) ** 400
        assert float(table("gelu", {(3, 0): 1}, variance)[3, 0][1] / variance**2) == pytest.approx(16.5, rel=1e-12)


def test_endless_steps_reach_far_enough_for_a_high_derivative():
    def second(q):
        return sum(2 * (2 * k - 1) * mpmath.ncdf(-(k - 0.5) / mpmath.sqrt(q)) for k in range(1, 12))

    with mpmath.workdps(30):
        assert holds(table("round(x)", {(1, 0): 6}, 0.125)[1, 0][6], mpmath.diff(second, 0.125, 6))


def test_divergence_is_told_from_overflow_and_holds_at_the_variance_itself():
    found = table("exp(x^2/10)", {(2, 0): 0, (3, 0): 0}, 1.1, "moments")  # At 4, the top of its range, both diverge.
    assert float(found[2, 0][0]) == pytest.approx((1 - 0.88) ** -0.5, rel=1e-12)
    assert found[3, 0][0] == arb("inf")
    assert table("exp(x)", {(4, 0): 0}, 100)[4, 0][0].is_nan()
