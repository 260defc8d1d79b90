"""σ as numbers, against mpmath, and the work that it takes."""

import subprocess
import sys

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.certify.balls import precision
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.profile import profile_of
from eftsym.numerics.arithmetic import Arithmetic

FORMULAS = {
    "x - tanh(x)": lambda t: t - mpmath.tanh(t),
    "(exp(x) - 1 - x)/x": lambda t: (mpmath.exp(t) - 1 - t) / t,
    "x*log(abs(x))": lambda t: t * mpmath.log(abs(t)),
    "elu": lambda t: t if t > 0 else mpmath.expm1(t),
    "x/3 + round(7*clip(x, -1, 1))/7": lambda t: t / 3 + mpmath.floor(7 * max(-1, min(t, 1)) + 0.5) / 7,
}


def activation(formula):
    return read_activation(formula)[1]


@given(st.sampled_from(list(FORMULAS)), st.floats(-40, -1.2), st.sampled_from([-1, 1, -50, 50]))
def test_values_keep_their_digits_beside_a_cut(formula, exponent, factor):
    point = factor * 10.0**exponent
    with mpmath.workdps(200):
        expected = float(FORMULAS[formula](mpmath.mpf(point)))
    assert dual_of(activation(formula)).profile.values(np.array([point]))[0] == pytest.approx(
        expected, rel=2e-13, abs=0
    )


@pytest.mark.parametrize("bits", [53, 150])
def test_a_distance_from_an_irrational_cusp_is_not_rounded_away(bits):
    arithmetic = Arithmetic(bits)
    with precision(arithmetic.working_bits):
        profile = profile_of(activation("abs(x^2 - 2)^(1/2)"), arithmetic)
        above_the_root = profile.sides(np.array([1.5]))
        (value,) = profile.beside(above_the_root, arithmetic.array([2.0**-400]), 0)
        assert abs(float((value * 2.0**200) ** 4 / 8 - 1)) < 16 * arithmetic.epsilon


def test_a_jump_at_zero_has_the_formulas_own_value_there():
    assert dual_of(activation("sign(x)")).profile.values(np.array([-1e-300, 0, 1e-300])).tolist() == [-1, 0, 1]


def test_endless_kinks_have_values_beyond_those_that_were_found():
    assert dual_of(activation("floor(x)")).profile.values(np.array([-0.5, 1e6 + 0.5])).tolist() == [-1, 1e6]


@pytest.mark.parametrize("formula", ["tanh", "gelu", "relu6"])
def test_a_mesh_does_not_grow_once_the_slope_has_settled(formula):
    profile = dual_of(activation(formula)).profile
    assert len(profile.axis(1e9).edges) == len(profile.axis(1e3).edges) < 20


def test_small_jobs_do_not_load_numba():
    code = (
        "import sys, eftsym; f = 'elu(x) + step(x - 1)'; eftsym.classify(f); eftsym.propagate(f, depth=2);"
        "eftsym.kernel(f, depth=2, at=[0.5, 0.99]); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
