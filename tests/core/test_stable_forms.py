import pytest
import sympy
from sympy import cos, cosh, erf, exp, log, tanh
from sympy.codegen.cfunctions import expm1, log1p

from eftsym.core.stable_forms import stabilise
from eftsym.core.vocabulary import sigmoid, softplus, x


@pytest.mark.parametrize(
    ("typed", "stable"),
    [
        (log(1 + exp(x)), softplus(x)),
        (log(2 + 3 * exp(x)), log(2) + softplus(x + log(sympy.Rational(3, 2)))),
        (exp(x) / (1 + exp(x)), sigmoid(x)),
        (log(1 / (1 + exp(-x))), -softplus(-x)),
        ((exp(x) - exp(-x)) / (exp(x) + exp(-x)), tanh(x)),
        ((exp(2 * x) - 1) / (exp(2 * x) + 1), tanh(x)),
        (2 / (1 + exp(-x)) - 1, tanh(x / 2)),
        (3 - 3 * exp(x), -3 * expm1(x)),
        (x / 2 + x * erf(x) / 2, x * sympy.erfc(-x, evaluate=False) / 2),
        (1 + tanh(x), 2 * sigmoid(2 * x)),
        (1 - cos(x), 2 * sympy.sin(x / 2) ** 2),
        (cosh(x) - 1, 2 * sympy.sinh(x / 2) ** 2),
        (log(1 + x**2), log1p(x**2)),
        (exp(x) - 2, exp(x) - 2),
    ],
    ids=str,
)
def test_rule_applies_and_is_an_identity(typed, stable):
    assert stabilise(typed) == stable
    for point in (sympy.Rational(-7, 3), sympy.Rational(1, 5)):
        assert abs(typed.subs(x, point).evalf(40) - stable.subs(x, point).evalf(40)) < 1e-35
