import mpmath
import pytest
import sympy

from eftsym.core.vocabulary import x
from eftsym.symbolic.bell import derivative

FORMULAS = [
    x * sympy.tanh(sympy.log(1 + sympy.exp(x))),
    x / (1 + sympy.exp(-x)),
    x / sympy.sqrt(1 + x**2),
    (1 + sympy.sin(x)) * (x + sympy.erf(x)) ** 2,
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_an_eighth_derivative_is_right_and_short(formula):
    found = derivative(formula, 8)
    with mpmath.workdps(30):
        expected = mpmath.diff(sympy.lambdify(x, formula, "mpmath"), mpmath.mpf(0.75), 8)
        assert abs(sympy.lambdify(x, found, "mpmath")(mpmath.mpf(0.75)) / expected - 1) < 1e-20
    assert len(found.args) < 100
