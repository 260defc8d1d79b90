import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import lpmv

from eftsym.runtime.harmonics import legendre_sums, synthesise


def test_the_sum_agrees_with_healpy():
    healpy = pytest.importorskip("healpy")
    lmax, nside = 2500, 8
    rings = healpy.ringinfo(nside, np.arange(1, 4 * nside))
    for m in (0, 1, 700, 920, 2000):
        weights = np.random.default_rng(m).normal(size=lmax + 1 - m)
        alm = np.zeros(healpy.Alm.getsize(lmax, m), dtype=complex)
        alm[-weights.size :] = (-1) ** m * np.sqrt(4 * np.pi) * weights
        expected = healpy.alm2map(alm, nside, lmax=lmax, mmax=m)[rings[0]]
        colatitudes, longitudes = healpy.pix2ang(nside, rings[0])
        found = legendre_sums(m, np.stack([weights, 0 * weights]), colatitudes).sum(axis=0)[0]
        np.testing.assert_allclose((2 if m else 1) * found * np.cos(m * longitudes), expected, atol=2e-9, rtol=0)


def test_a_function_that_starts_below_the_range_of_a_double():
    degree, m, colatitude = 4095, 1500, 0.4  # sin^m is 1e-614 there.
    with mpmath.workdps(30):
        expected = mpmath.sqrt(4 * mpmath.pi) * mpmath.spherharm(degree, m, colatitude, 0).real
    weights = np.eye(2, degree - m + 1, degree - m)
    assert legendre_sums(m, weights, np.array([colatitude]))[1, 0, 0] == pytest.approx(float(expected), rel=1e-10)
    assert abs(expected) > 0.1


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(1, 20))
def test_the_grid_holds_the_sum_of_the_harmonics(rows):
    coefficients = np.random.default_rng(rows).normal(size=rows**2)
    heights, longitudes = np.cos(np.pi * (np.arange(rows) + 0.5) / rows), np.pi * np.arange(2 * rows) / rows
    expected = np.zeros((rows, 2 * rows))
    for degree in range(rows):
        for m in range(-degree, degree + 1):
            norm = math.sqrt((degree + 0.5) * math.factorial(degree - abs(m)) / math.factorial(degree + abs(m)))
            profile = (-1) ** abs(m) * norm * lpmv(abs(m), degree, heights) * (2 if m else 2**0.5)
            wave = np.cos(m * longitudes) if m >= 0 else np.sin(-m * longitudes)
            expected += coefficients[degree**2 + degree + m] * np.outer(profile, wave)
    found = synthesise(coefficients, rows, threads=1)
    np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0)
    assert np.array_equal(found, synthesise(coefficients, rows, threads=2))
