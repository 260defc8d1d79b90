"""Hermite coefficients against their closed forms."""

import math
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, ndtr

from eftsym.api.inputs import read_activation
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.hermite import hermite_rows


def hermite(formula, variances, count):
    return dual_of(read_activation(formula)[1]).hermite(variances, count)


def of_a_staircase(places, variance, count):
    """h_1, h_2, … of unit jumps: each is a point mass of σ′."""
    z = np.array(places) / math.sqrt(variance)
    rows = hermite_rows(z, np.exp(-(z**2) / 2) / math.sqrt(math.tau))
    return np.array([row.sum() for row in islice(rows, count - 1)]) / np.sqrt(np.arange(1, count))


def test_a_wave_has_poisson_weights():
    variances, k = np.array([0.01, 1, 30, 900])[:, None], np.arange(1200)
    expected = np.sin(k * np.pi / 2).round() * np.exp(k / 2 * np.log(variances) - variances / 2 - gammaln(k + 1) / 2)
    assert hermite("sin(x)", variances, 1200) == pytest.approx(expected, rel=1e-11, abs=3e-14)


@settings(max_examples=10)
@given(st.floats(-3, 4), st.integers(2, 3000))
def test_a_jump_anywhere(exponent, count):
    variance = 10.0**exponent
    found = hermite("step(x - 0.2)", [variance, 1.0], count)[0]
    assert found[0] == pytest.approx(ndtr(-0.2 / math.sqrt(variance)), rel=1e-12)
    assert found[1:] == pytest.approx(of_a_staircase([0.2], variance, count), rel=0, abs=2e-15)


def test_endless_jumps():
    expected = of_a_staircase(np.arange(-30, 31), 1.5, 500)
    assert hermite("floor(x)", [1.5], 500)[0, 1:] == pytest.approx(expected, rel=0, abs=5e-15)


def test_a_cusp():
    found, power = hermite("abs(x)^0.3", [4.0], 400)[0], 0.3
    ratios = [(power - k) / math.sqrt((k + 1) * (k + 2)) for k in range(0, 398, 2)]
    mean = 8 ** (power / 2) * math.gamma((power + 1) / 2) / math.sqrt(math.pi)
    assert found[::2] == pytest.approx(mean * np.cumprod([1, *ratios]), rel=0, abs=1e-14)
    assert found[1::2] == pytest.approx(0, abs=1e-15)


def test_a_constant_costs_no_digits():
    faint, plain = hermite("1 + tanh(x)/1e12", [0.5, 7], 100), hermite("tanh", [0.5, 7], 100)
    assert faint[:, 1:] * 1e12 == pytest.approx(plain[:, 1:], rel=0, abs=2e-15)


def test_zero_variance_leaves_the_value_at_zero():
    assert hermite("sigmoid", [0.0], 3).tolist() == [[0.5, 0, 0]]
