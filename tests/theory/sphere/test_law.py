import math

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.fft import dct

from eftsym.api.inputs import read_activation, read_bias
from eftsym.certify.balls import precision
from eftsym.core.errors import UndecidedError
from eftsym.runtime.tables import CorrelationTable
from eftsym.theory.sphere.estimate import Estimate
from eftsym.theory.sphere.harmonics import dimension, multiplicities, multiplicity
from eftsym.theory.sphere.law import spectral_law, wide_law
from eftsym.theory.sphere.network import CalibratedStack
from eftsym.theory.sphere.powers import composed_law, power_law
from eftsym.theory.sphere.projection import far_tail, projected_law, whole_sphere_law
from eftsym.theory.sphere.support import Bracket, support


def network(formula, depth, bias=0):
    return CalibratedStack(read_activation(formula)[1], read_bias(bias), depth)


def floats(balls):
    return np.array([float(ball) for ball in balls])


def exponential_mass(degree, dim):
    """exp(x) has κ(u) = exp(u − 1), whose masses are Bessel functions."""
    order = mpmath.mpf(dim - 1) / 2
    return multiplicity(degree, dim) * mpmath.gamma(order + 1) * 2**order * mpmath.besseli(degree + order, 1) / mpmath.e


def step_tail_on_the_circle(degree):
    """κ = 1 − θ/π has the mass 4/(π l)² at odd l."""
    return float(mpmath.zeta(2, (degree + 1) // 2 + 0.5) / mpmath.pi**2)


@given(st.integers(0, 40), st.integers(1, 800))
def test_counts_of_harmonics_agree(lmax, dim):
    counts = [multiplicity(degree, dim) for degree in range(lmax + 1)]
    assert sum(counts) == dimension(lmax, dim)
    assert multiplicities(lmax, dim) == pytest.approx([float(count) for count in counts], rel=1e-13)


@pytest.mark.parametrize("dim", [1, 2, 3, 10, 100, 783])
def test_each_mass_of_a_smooth_law_is_accurate_relative_to_itself(dim):
    expected = [float(exponential_mass(degree, dim)) for degree in range(13)]
    assert floats(spectral_law(network("exp(x)", 1), dim, 12).masses) == pytest.approx(expected, rel=1e-10, abs=0)


def test_forty_digits_even_of_the_small_masses():
    masses = spectral_law(network("exp(x)", 1), 783, 14, digits=40).masses
    with mpmath.workdps(60):
        for degree, mass in enumerate(masses):
            assert abs(mpmath.mpf(mass.mid().str(55, radius=False)) / exponential_mass(degree, 783) - 1) < 1e-40


@pytest.mark.parametrize(
    ("formula", "depth", "bias", "dim"),
    [("relu", 7, 0, 2), ("relu", 12, 0, 30), ("step", 3, 0, 100), ("step", 3, 0, 1), ("abs(x)", 20, 0.2, 783)],
)
def test_errors_in_doubles_cover_the_closed_form(formula, depth, bias, dim):
    law, exact = (
        spectral_law(network(formula, depth, bias), dim, 24),
        wide_law(network(formula, depth, bias), dim, 24, 20),
    )
    with precision(200):
        assert all(a.overlaps(b) for a, b in zip(law.masses + law.tails, exact.masses + exact.tails, strict=True))
    assert law.tails[-1].rad() < 1e-12 * law.tails[0]


@pytest.mark.parametrize("formula", ["hardtanh", "relu(x-1)", "sin(2x)+x^2/3"])
def test_quadrature_and_power_series_agree(formula):
    kinked = network(formula, 3, 0.1)
    by_angle, by_powers = projected_law(kinked, 10, 8), power_law(kinked, 10, 8, 4096)
    assert by_powers.masses == pytest.approx(by_angle.masses, abs=1e-12)


def test_positive_composition_agrees_with_the_circle():
    smooth = network("gelu", 3, 0.3)
    assert composed_law(smooth, 50, 20).masses == pytest.approx(power_law(smooth, 50, 20, 1024).masses, abs=1e-13)


@settings(max_examples=15)
@given(
    st.sampled_from(["relu", "tanh", "step", "abs(x)"]),
    st.integers(0, 6),
    st.sampled_from([0, 0.1]),
    st.sampled_from([1, 2, 3, 783]),
    st.integers(0, 40),
)
def test_it_is_a_probability_law(formula, depth, bias, dim, lmax):
    law = spectral_law(network(formula, depth, bias), dim, lmax)
    assert min(floats(law.masses + law.tails)) >= 0
    assert math.fsum(floats(law.masses)) + float(law.tails[-1]) == pytest.approx(1, abs=1e-11)


def test_parity_zeros_are_exact():
    assert all(mass.is_zero() for mass in spectral_law(network("tanh", 9), 3, 9).masses[::2])
    assert all(mass.is_zero() for mass in spectral_law(network("abs(x)", 2), 100, 9).masses[1::2])


def test_masses_past_the_range_of_a_double():
    deep = network("relu", 3000, 0.5)
    found, exact = spectral_law(deep, 2, 3).masses, spectral_law(network("relu", 140, 0.5), 2, 3, digits=18).masses
    with precision(100):
        assert floats(a * 2**2860 / b for a, b in zip(found[1:], exact[1:], strict=True)) == pytest.approx(1, rel=1e-11)


@pytest.mark.parametrize("degree", [128, 1001, 10**6, 10**9])
def test_far_tail_of_a_jump(degree):
    tail, error = far_tail(network("step", 1), 1, degree)
    assert abs(tail / 2 - step_tail_on_the_circle(degree)) <= error / 2 < 1e-4 * tail / degree**0.5


@pytest.mark.parametrize("dim", [2, 3, 6])
def test_far_tail_is_what_the_masses_leave(dim):
    deep = network("tanh", 50, 0.01)
    assert far_tail(deep, dim, 301)[0] == pytest.approx(whole_sphere_law(deep, dim, 301).tails[-1], abs=1e-9)


@pytest.mark.parametrize("dim", [1, 2, 5])
def test_high_degrees_of_a_jump_lie_within_their_errors(dim):
    """κ = 1 − θ/π has, at odd l, the mass n_l (Γ((d+1)/2) Γ(l/2) / (π Γ((l+d+1)/2)))² / 2."""
    law = spectral_law(network("step", 1), dim, 20_000)
    for degree in (255, 257, 515, 4999, 19_999):
        with mpmath.workdps(30):
            ratio = mpmath.beta((dim + 1) / 2, degree / 2) / mpmath.pi
        mass = law.masses[degree]
        assert abs(mass.mid() - multiplicity(degree, dim) * float(ratio) ** 2 / 2) <= mass.rad() < 1e-3 * mass
    assert math.fsum(floats(law.masses)) + float(law.tails[-1]) == pytest.approx(1, abs=1e-9 if dim > 2 else 1e-13)


@settings(max_examples=6)
@given(st.floats(1, 7))
def test_support_of_a_jump(exponent):
    alpha = 10**-exponent
    found = support(network("step", 1), 1, sympy.Rational(alpha))
    assert found.low == found.high
    assert step_tail_on_the_circle(found.low) <= alpha < step_tail_on_the_circle(found.low - 1)


def test_support_near_a_million_against_a_cosine_transform():
    deep, points = network("tanh", 150), 1 << 22
    found = support(deep, 1, sympy.Rational(1, 100))
    # In t the table resolves angles that u = cos θ would round away.
    angles = (np.arange(points // 2) + 0.5) * np.pi / points
    close = angles < 1e-3
    table = CorrelationTable.fit(deep.gaps)
    gaps = np.concatenate([deep.gaps(2 * np.sin(angles[close] / 2) ** 2, False), table(np.cos(angles[~close]))[1]])
    masses = dct(np.concatenate([1 - gaps, gaps[::-1] - 1]))[1:] / points
    assert found.low == found.high == 1 + np.argmax(np.cumsum(masses) >= 0.99)
    assert found.low > 700_000


def test_a_tie_is_not_hidden_and_more_digits_break_a_near_one():
    relu, eighth = network("relu", 1), sympy.Rational(1, 8)
    assert support(relu, 2, eighth) == Bracket(1, 2)
    assert support(relu, 2, eighth - sympy.Rational(1, 10**20), digits=25) == Bracket(2, 2)


def test_a_polynomial_has_a_finite_support():
    assert support(network("x^2", 3), 5, sympy.Rational(1, 10**30)) == Bracket(8, 8)


@pytest.mark.parametrize(("formula", "depth", "estimate"), [("step", 10, r"e\+669"), ("tanh", 400, r"e\+14")])
def test_a_support_beyond_the_limit_has_a_bound_and_an_estimate(formula, depth, estimate):
    with pytest.raises(UndecidedError, match=f"at least 1,000,000,001.*{estimate}"):
        support(network(formula, depth), 2, sympy.Rational(1, 100))


def step_mass(degree, dim):
    ratio = mpmath.gammaprod([(dim + 1) / 2, degree / 2], [(degree + dim + 1) / 2]) / mpmath.pi
    return float(multiplicity(degree, dim) * ratio**2 / 2)


def test_a_heavy_tail_in_a_middling_dimension_sums_to_one_within_its_errors():
    law = spectral_law(network("step", 1), 10, 1500)
    assert min(floats(law.masses)) >= 0
    assert math.fsum(floats(law.masses)) + float(law.tails[-1]) == pytest.approx(1, abs=1e-13)
    assert all(law.masses[degree].contains(step_mass(degree, 10)) for degree in range(1, 1500, 14))


def test_balancing_moves_the_uncertain_masses_and_none_below_zero():
    masses, errors = np.array([-1, 0.9, 0.3, 0.05, -0.01]), np.array([1e-15, 1e-15, 0.1, 0.1, 0.1])
    found = Estimate(masses, errors, np.full(5, 0.02), np.zeros(5))
    assert found.shortfall == pytest.approx(-0.22)
    assert found.balanced(np.array([True, True, False, True, True])) == pytest.approx([-1, 0.9, 0, 0.07, 0.01])


def test_many_digits_hold_at_high_degrees():
    masses = wide_law(network("step", 1), 10, 201, 17).masses
    assert float(masses[201]) == pytest.approx(step_mass(201, 10), rel=1e-12, abs=0)


def test_a_tail_below_the_rounding_agrees_with_the_support():
    smooth = network("gelu", 20)
    degree = support(smooth, 2, sympy.Rational(1, 10**20)).low
    before, at = spectral_law(smooth, 2, degree).tails[-2:]
    assert before > 1e-20 > at > 0
