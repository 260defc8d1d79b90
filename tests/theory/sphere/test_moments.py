import math

import mpmath
import numpy as np
import pytest
from flint import arb

from eftsym.api.inputs import read_activation, read_bias
from eftsym.certify.balls import precision
from eftsym.runtime.moments import depth_moments
from eftsym.symbolic import sphere
from eftsym.theory.sphere.harmonics import multiplicity
from eftsym.theory.sphere.law import spectral_law
from eftsym.theory.sphere.moments import moment_values, one_layer_derivatives
from eftsym.theory.sphere.network import CalibratedStack


def network(formula, depth, bias=0):
    return CalibratedStack(read_activation(formula)[1], read_bias(bias), depth)


def floats(balls):
    return np.array([float(ball) for ball in balls])


def summed_moments(of, dim, lmax, count):
    return np.arange(lmax + 1.0) ** np.arange(1, count + 1)[:, None] @ floats(spectral_law(of, dim, lmax).masses)


SMOOTH = [("gelu", 3, 0.1, 1), ("tanh", 2, 0, 2), ("sigmoid", 30, 0, 10), ("exp(x)", 3, 0, 783), ("x^3", 2, 0.2, 3)]


@pytest.mark.parametrize(("formula", "depth", "bias", "dim"), SMOOTH)
def test_the_law_satisfies_the_derived_identities(formula, depth, bias, dim):
    smooth = network(formula, depth, bias)
    summed, values = summed_moments(smooth, dim, 250, 6), moment_values(smooth, dim, 3)
    for order, row in enumerate(sphere.moment_coefficients(3), 1):
        left = sum(float(a.subs(sphere.d, dim)) * moment for a, moment in zip(row, summed, strict=False))
        right = float(sphere.derivative_weight(order).subs(sphere.d, dim)) * float(values.derivatives[order - 1])
        assert left == pytest.approx(right, rel=1e-9, abs=0)
    assert floats(values.moments) == pytest.approx(summed, rel=1e-9, abs=0)


def test_odd_moments_of_a_kink_include_the_tail():
    """The sums up to l leave out a multiple of l^−2, which Richardson's extrapolation removes."""
    elu = network("elu", 2, 0.1)
    short, long = (summed_moments(elu, 1, lmax, 3)[2] for lmax in (100, 200))
    assert float(moment_values(elu, 1, 2).moments[2]) == pytest.approx(long + (long - short) / 3, rel=1e-6)
    assert abs(long - short) > 1e-5


@pytest.mark.parametrize(("depth", "dim"), [(1, 1), (40, 783)])
def test_mean_degree_of_relu_against_mpmath(depth, dim):
    def integrand(angle):
        later = angle
        for _ in range(depth):
            later = mpmath.acos(mpmath.cos(later) + (mpmath.sin(later) - later * mpmath.cos(later)) / mpmath.pi)
        return (mpmath.sin(later / 2) / mpmath.sin(angle / 2)) ** 2 * mpmath.cos(angle / 2) ** (dim - 1)

    with mpmath.workdps(30):
        total = mpmath.quad(integrand, [0, 0.05, 0.2, 0.6, mpmath.pi], method="gauss-legendre", maxdegree=4)
        expected = total / mpmath.beta(0.5, dim / 2)
    assert float(moment_values(network("relu", depth), dim, 1).moments[0]) == pytest.approx(float(expected), rel=1e-12)


def test_many_digits():
    with precision(200):
        assert abs(moment_values(network("relu", 1), 2, 1, digits=20).moments[0] - (4 / arb.pi() - 0.5)) < 1e-20


def test_derivatives_agree_with_the_generated_kernel_near_the_sparse_regime():
    near = network("exp((1+1e-9)*x)", 500)
    derivatives, variances = depth_moments(floats(one_layer_derivatives(near, 3, 20)), [500], 3)
    values = moment_values(near, 3, 3)
    assert floats(values.derivatives) == pytest.approx(derivatives[0], rel=1e-11)
    assert floats(values.field_variances) == pytest.approx(variances[0], rel=1e-11)


@pytest.mark.parametrize(("formula", "rates"), [("sigmoid", [1, 1, 1, 1]), ("tanh", [0.5, 1, 1.5, 2])])
def test_very_deep_moments_continue_those_that_were_iterated(formula, rates):
    deep = network(formula, 5000)
    shallow = network(formula, deep.settled.depth - 1)
    pairs = zip(moment_values(deep, 2, 2).moments, moment_values(shallow, 2, 2).moments, rates, strict=True)
    with precision(100):
        ratios = floats(a / b / deep.slope ** (rate * (5000 - shallow.depth)) for a, b, rate in pairs)
    assert ratios == pytest.approx(1, rel=1e-10)


@pytest.mark.parametrize(
    ("formula", "depth", "finite"),
    [("step", 1, 0), ("relu", 9, 2), ("elu", 2, 4), ("abs(x)^0.3", 2, 1), ("abs(x)^0.3", 4, 0), ("step", 0, 6)],
)
def test_which_moments_are_finite(formula, depth, finite):
    moments = floats(moment_values(network(formula, depth), 2, 3).moments)
    assert (moments[:finite] < math.inf).all()
    assert (moments[finite:] == math.inf).all()


def test_a_law_of_middling_width_in_a_high_dimension_needs_no_more_digits(monkeypatch):
    """E X^6 cancels by 783^5 E X/E X^6 on the way from the derivatives, so it is summed over the law."""
    monkeypatch.setattr(CalibratedStack, "wide_gap", None)
    smooth = network("gelu", 20)
    assert floats(moment_values(smooth, 783, 3).moments) == pytest.approx(summed_moments(smooth, 783, 400, 6), rel=1e-7)


def test_digits_survive_the_cancellation_of_a_high_dimension():
    with mpmath.workdps(60):
        order = mpmath.mpf(782) / 2
        factor = mpmath.gamma(order + 1) * 2**order / mpmath.e
        expected = sum(n**6 * multiplicity(n, 783) * factor * mpmath.besseli(n + order, 1) for n in range(50))
        found = moment_values(network("exp(x)", 1), 783, 3, digits=18).moments[-1]
        assert found.rel_accuracy_bits() > 60
        assert abs(mpmath.mpf(found.mid().str(40, radius=False)) / expected - 1) < 1e-18
