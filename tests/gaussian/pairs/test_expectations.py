import math

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr, owens_t

from eftsym.api.inputs import read_activation
from eftsym.gaussian.pairs.expectations import pair_expectations
from eftsym.symbolic import pair_kernels

CORRELATIONS = np.array([-1, -1 + 1e-12, -0.7, 0, 0.4, 0.99, 1 - 1e-9, 1])


def sigma(formula):
    return read_activation(formula)[1]


@pytest.mark.parametrize(
    ("formula", "variances"),
    [
        ("relu", [(1, 1), (1e-20, 3e10)]),
        ("erf(x)", [(0.3, 2), (1e-12, 50), (1e4, 1e8), (1e20, 1e20)]),
        ("sin(5*x)", [(0.01, 0.02), (2, 2.1)]),
        ("exp(x)", [(1, 0.5), (20, 30)]),
    ],
)
def test_closed_forms(formula, variances):
    form = pair_kernels.pair_kernel(sigma(formula).expression)
    parts = [form.pair, form.derivative_pair, sum(q * form.pair.diff(q) for q in (pair_kernels.q1, pair_kernels.q2))]
    closed = sympy.lambdify((pair_kernels.q1, pair_kernels.q2, pair_kernels.u), parts, "mpmath")

    def exact(*law):
        with mpmath.workdps(60):
            return np.array([float(part) for part in closed(*map(mpmath.mpf, law))])

    for q1, q2 in variances:
        first, second = exact(q1, q1, 1), exact(q2, q2, 1)
        sizes = np.sqrt(
            [
                first[0] * second[0],
                first[1] * second[1],
                max((1 + q1) * first[1] * second[0], (1 + q2) * second[1] * first[0]),
            ]
        )
        found = np.transpose(pair_expectations(sigma(formula), q1, q2, CORRELATIONS))
        assert np.abs((found - [exact(q1, q2, u) for u in CORRELATIONS]) / sizes).max() < 1e-13


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.3, 5), st.floats(0.3, 5), st.floats(-0.9999, 0.9999))
def test_a_kink_and_a_jump_away_from_zero_give_the_orthant_probability(s1, s2, u):
    h, k, sine = 1 / s1, 1 / s2, math.sqrt((1 - u) * (1 + u))
    orthant = (ndtr(-h) + ndtr(-k)) / 2 - owens_t(h, (k - u * h) / (h * sine)) - owens_t(k, (h - u * k) / (k * sine))
    density = math.exp(-(h**2) / 2 - ((k - u * h) / sine) ** 2 / 2) / (2 * math.pi * sine * s1 * s2)
    edge = sum(a * math.exp(-(a**2) / 2) * ndtr((u * a - b) / sine) for a, b in ((h, k), (k, h))) / math.sqrt(
        8 * math.pi
    )
    assert pair_expectations(sigma("relu(x-1)"), s1**2, s2**2, u).slopes == pytest.approx(orthant, abs=1e-14, rel=0)
    step = pair_expectations(sigma("heaviside(x-1)"), s1**2, s2**2, u)
    assert step == pytest.approx((orthant, density, edge), abs=1e-14, rel=1e-12)


@pytest.mark.parametrize("power", [0.75, 1.5])
def test_fractional_powers_give_the_hypergeometric_function(power):
    u = np.array([-0.3, 0.999, 1])
    found = pair_expectations(sigma(f"abs(x)^{power}"), 1, 1, u)
    even = 2**power / math.pi * math.gamma((power + 1) / 2) ** 2
    odd = power**2 * 2**power / math.pi * math.gamma((power + 1) / 2) ** 2
    values = [float(even * mpmath.hyp2f1(-power / 2, -power / 2, 0.5, mpmath.mpf(v) ** 2)) for v in u]
    slopes = [float(odd * v * mpmath.hyp2f1(1 - power / 2, 1 - power / 2, 1.5, mpmath.mpf(v) ** 2)) for v in u]
    np.testing.assert_allclose(found, [values, slopes, power * np.array(values)], rtol=2e-13)


def test_zero_variance():
    found = pair_expectations(sigma("exp(x)"), [0, 0, 2], [0, 2, 0], 0.3)
    np.testing.assert_allclose(found, [[1, math.e, math.e], [1, math.e, math.e], [0, math.e, math.e]], rtol=1e-14)


def test_two_jumps_that_meet_to_within_rounding_count_once():
    variances = (1 + 2.0**-52 * np.arange(-24, 25)) / 4
    found = pair_expectations(sigma("step(x - 1) + step(x + 1/2)"), 1, variances, -1)
    # The product is 1 for −1/2 < X < 1, and both ends move with the deviation.
    rate = -(np.exp(-1 / 2) + np.exp(-1 / 8) / 2) / np.sqrt(2 * np.pi) / 2
    assert found.mixed == pytest.approx(rate, abs=1e-13)
