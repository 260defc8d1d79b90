import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.codegen.gegenbauer import gegenbauer_module
from eftsym.runtime.gegenbauer import from_powers, project
from eftsym.runtime.kernels import generated_module
from eftsym.symbolic import sphere


def gegenbauer(lmax, dim, u):
    return generated_module(gegenbauer_module, "numba").gegenbauer(lmax, dim, u)


def by_recursion(lmax, dim, u):
    """The symbolic recursion itself, in 40 digits."""
    degree = sympy.Symbol("l")
    step = sympy.lambdify([degree, sphere.d], sphere.recursion_step(degree), "mpmath")
    with mpmath.workdps(40):
        values = [mpmath.mpf(1), +u]
        for at in range(1, lmax):
            a, b = step(mpmath.mpf(at), dim)
            values.append(a * u * values[-1] - b * values[-2])
    return np.array(values, dtype=float)


@pytest.mark.parametrize("dim", [1, 2, 7])
def test_the_table_holds_at_degree_ten_thousand(dim):
    points = [1 - 2.0**-40, -1 + 3e-8, 0.73, -0.2]
    table = gegenbauer(10_000, dim, points)
    for column, u in zip(table.T, points, strict=True):
        assert np.abs(column - by_recursion(10_000, dim, mpmath.mpf(u))).max() < 1e-12


def test_the_circle_has_cosines_and_the_sphere_legendre_polynomials():
    assert gegenbauer(10_000, 1, [0.3])[-1, 0] == pytest.approx(float(mpmath.chebyt(10_000, 0.3)), abs=1e-12)
    assert gegenbauer(900, 2, [0.9])[-1, 0] == pytest.approx(float(mpmath.legendre(900, 0.9)), abs=1e-14)


def test_small_values_keep_their_digits_in_high_dimension():
    for u in (1e-20, 0.6):
        np.testing.assert_allclose(gegenbauer(40, 783, u), by_recursion(40, 783, mpmath.mpf(u)), rtol=1e-13)


@pytest.mark.parametrize("t", [1e-19, 1e-9, 0.4])
def test_the_projection_resolves_points_closer_to_the_ends_than_a_double(t):
    with mpmath.workdps(40):
        expected = by_recursion(10_000, 2, 1 - mpmath.mpf(t))
    signs = (-1) ** np.arange(10_001)
    assert np.abs(project(10_000, 2, [t], [2], [0.5]) - (2 + 0.5 * signs) * expected).max() < 1e-13


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 30), st.integers(1, 50), st.sampled_from([0, 1, 513, 9000]))
def test_the_projection_is_the_table_times_the_weights(lmax, dim, count):
    u, above, below = np.random.default_rng(count).random((3, count))
    expected = gegenbauer(lmax, dim, u) @ above + gegenbauer(lmax, dim, -u) @ below
    found = project(lmax, dim, 1 - u, above, below, threads=1)
    np.testing.assert_allclose(found, expected, atol=1e-14 * count)
    assert np.array_equal(found, project(lmax, dim, 1 - u, above, below, threads=2))


@pytest.mark.parametrize("dim", [1, 2, 783])
@pytest.mark.parametrize("lmax", [0, 3, 12])
def test_powers_turn_into_their_symbolic_coefficients(dim, lmax):
    for power, row in enumerate(sphere.power_coefficients(9)):
        expected = [float(entry.subs(sphere.d, dim)) for entry in row] + [0] * 3
        np.testing.assert_allclose(from_powers(lmax, dim, np.eye(power + 1)[-1]), expected[: lmax + 1], rtol=1e-14)


def test_the_ten_thousandth_power_on_the_circle_is_binomial():
    found = from_powers(600, 1, np.eye(1, 10_001, 10_000)[0])
    expected = [float(mpmath.binomial(10_000, 5_000 + k) / mpmath.mpf(2) ** 9_999) for k in range(1, 301)]
    np.testing.assert_allclose(found[2::2], expected, rtol=1e-12)
