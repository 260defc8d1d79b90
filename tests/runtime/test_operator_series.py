import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import Polynomial, hermite_e
from scipy.special import factorial

from eftsym.runtime.operator_series import operator_series
from eftsym.symbolic import series

TAYLOR = [0.25, 1, -0.5, 2, 0.75]


def spectrum_on(shape):
    power = np.abs(np.fft.fftn(np.random.default_rng(0).normal(size=shape))) ** 2
    return 0.8 * power / power.sum()


def test_the_kernel_agrees_with_its_expression_and_explicit_convolutions():
    spectrum = spectrum_on([6])
    derived = series.corrected_series(series.mean_derivatives(list(map(sympy.Rational, TAYLOR)), 7))
    weights = sympy.lambdify(series.V, [derived.reduced, derived.parallel, derived.perpendicular], "mpmath")
    with mpmath.workdps(30):
        powers = [mpmath.matrix([1, 0, 0, 0, 0, 0])]
        convolve = mpmath.matrix([[spectrum[(f - g) % 6] for g in range(6)] for f in range(6)])
        for _ in range(4):
            powers.append(convolve * powers[-1])
        for found, row in zip(operator_series(TAYLOR, spectrum), weights(mpmath.fsum(spectrum)), strict=True):
            expected = [float(mpmath.fdot(row, [power[f] for power in powers])) for f in range(6)]
            np.testing.assert_allclose(found, expected, atol=1e-14, rtol=0)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=3))
def test_the_series_are_the_transforms_of_gaussian_averages(shape):
    spectrum, sigma = spectrum_on(shape), Polynomial(TAYLOR / factorial(np.arange(5)))
    u = np.clip(np.fft.fftn(spectrum).real / 0.8, -1, 1)[..., None, None]
    nodes, weights = hermite_e.hermegauss(6)
    x = np.sqrt(0.8) * nodes[:, None]
    y = u * x + np.sqrt(0.8 * (1 - u**2)) * nodes
    products = sigma(x) * sigma(y), x * sigma.deriv()(x) * sigma(y), sigma.deriv()(x) * sigma.deriv()(y)
    for found, product in zip(operator_series(TAYLOR, spectrum), products, strict=True):
        averages = product @ weights @ weights / (2 * np.pi)
        np.testing.assert_allclose(found, np.fft.ifftn(averages).real, atol=1e-13, rtol=0)


def test_half_of_a_spectrum_is_refused():
    with pytest.raises(ValueError, match="whole grid"):
        operator_series(TAYLOR, [1, 0.5, 0.1, 0])
