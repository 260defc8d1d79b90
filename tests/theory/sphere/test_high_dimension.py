"""The law in the limit of high dimension."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import poisson

import eftsym
from eftsym.core.errors import InputError, UndecidedError

MAPS = {
    "relu": lambda u: (mpmath.sqrt(1 - u * u) + (mpmath.pi - mpmath.acos(u)) * u) / mpmath.pi,
    "sign(x)": lambda u: 2 * mpmath.asin(u) / mpmath.pi,
    "erf(x)": lambda u: mpmath.asin(2 * u / 3) / mpmath.asin(mpmath.mpf(2) / 3),
}


@pytest.mark.parametrize("formula", MAPS)
@pytest.mark.parametrize("bias", [0, 0.25])
def test_masses_are_taylor_coefficients(formula, bias):
    def kernel(u):
        for _ in range(3):
            u = MAPS[formula](bias + (1 - bias) * u)
        return bias + (1 - bias) * u

    with mpmath.workdps(40):
        expected = np.array(mpmath.taylor(kernel, 0, 8), dtype=float)
    law = eftsym.spectrum(formula, depth=3, dim="inf", lmax=8, bias=bias)
    assert np.abs(law.mass - expected).max() <= law.accuracy.mass < 1e-11
    assert float(law.tail) == pytest.approx(1 - expected.sum(), abs=1e-11)


@pytest.mark.parametrize("formula", ["relu", "tanh"])
def test_the_law_converges_like_one_over_the_dimension(formula):
    limit = eftsym.spectrum(formula, depth=3, dim=math.inf, lmax=8).mass
    misses = [np.abs(eftsym.spectrum(formula, depth=3, dim=dim, lmax=8).mass - limit).sum() for dim in (1000, 10_000)]
    assert misses[0] / misses[1] == pytest.approx(10, rel=0.05)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.01, 30))
def test_the_exponential_has_poisson_supports(exponent):
    alpha = 10**-exponent
    law = eftsym.spectrum("exp(x)", depth=1, dim="inf", alpha=[alpha], lmax=20)
    assert law.support[0] <= np.argmax(poisson.sf(np.arange(60), 1) <= alpha) <= law.support_at_most[0]
    assert law.support == law.support_at_most or exponent > 25  # There the masses are squares of rounding errors.
    assert law.dimension == ("inf" if law.support[0] else 1,)


def test_a_linear_network_and_the_json():
    found = eftsym.spectrum("x", depth=1, dim="inf", bias=0.5, lmax=2, alpha=[0.3, 0.1]).to_dict()
    assert (found["dim"], found["mass"], found["dimension"]) == ("inf", [0.75, 0.25, 0], [1, "inf"])


def test_refusals():
    with pytest.raises(UndecidedError, match="doubles only"):
        eftsym.spectrum("relu", depth=1, dim="inf", digits=30)
    with pytest.raises(InputError, match="`dim`"):
        eftsym.spectrum("relu", depth=1, dim="-inf")
