import mpmath
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, S, cos, cosh, erf, erfc, exp, oo, pi, sin, sqrt, tanh

from eftsym.certify.equality import is_zero
from eftsym.core.vocabulary import x
from eftsym.symbolic.expectations import expectation

a = sympy.Symbol("a", real=True)
GELU = x * (1 + erf(x / sqrt(2))) / 2


def line(integrand):
    return [(integrand, -oo, oo)]


def halves(left, right):
    return [(S(left), -oo, S.Zero), (S(right), S.Zero, oo)]


def assert_matches_quadrature(pieces, **values):
    closed = expectation(pieces)
    assert closed is not None
    assert not closed.has(sympy.I)
    at = {sympy.Symbol(name, real=True): value for name, value in values.items()}
    with mpmath.workdps(25):
        numeric = sum(
            mpmath.quad(
                sympy.lambdify(x, integrand.subs(at) * exp(-(x**2) / 2) / sqrt(2 * pi), "mpmath"),
                mpmath.linspace(max(S(low).subs(at), S(-16)).n(30), min(S(high).subs(at), S(16)).n(30), 5),
            )
            for integrand, low, high in pieces
        )
        assert abs(closed.subs(at).n(25) - numeric) < 1e-18 * (1 + abs(numeric))


@pytest.mark.parametrize(
    "pieces",
    [
        line(GELU.diff(x) ** 2),
        line(x * GELU * GELU.diff(x)),
        line((x + sin(3 * x + 1) * exp(x / 2 - x**2)) ** 2),
        line(2**x * cosh(x - 1)),
        line(x**3 * erfc(1 - 2 * x) * exp(x)),
        line(x * erf(x) * sin(x) + erf(x) * erf(3 * x) * exp(-(x**2))),
        halves((exp(x) - 1) ** 2, x**2),
        halves(sin(x) ** 2, (x + sin(x)) ** 2),
        halves(0, GELU**2),
        halves((-x) ** Rational(3, 2) + x + exp(x) + erf(x), (2 * x) ** Rational(5, 2) * exp(-(x**2))),
        halves(((-x) ** Rational(3, 2)).diff(x) ** 2, 0),
        [(x**2, S.Zero, S(6)), (S(36), S(6), oo), (x**5 * exp(x), -sqrt(2), S.Zero)],
    ],
    ids=str,
)
def test_closed_forms_match_quadrature(pieces):
    assert_matches_quadrature(pieces)


@pytest.mark.parametrize("value", [Rational(-3, 2), Rational(2, 3)])
@pytest.mark.parametrize(
    "pieces",
    [line(erf(a * x) ** 2), halves(a * x, x * erf(a * x)), line(cos(a * x + 1) ** 2), [(x**2 * exp(a * x), a, oo)]],
    ids=str,
)
def test_parameters_may_take_either_sign(pieces, value):
    assert_matches_quadrature(pieces, a=value)


SMALL = st.fractions(-2, 2, max_denominator=3).map(S)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 4), SMALL, SMALL, SMALL)
def test_any_polynomial_times_gaussian_on_an_interval(power, rate, width, low):
    assert_matches_quadrature([((x + 1) ** power * exp(rate * x - (width * x) ** 2), low, low + 1)])


def test_results_are_tidy():
    assert expectation(line(GELU**2)) == Rational(1, 3) + 1 / (2 * pi * sqrt(3))


@pytest.mark.parametrize(
    "pieces",
    [
        line(tanh(x)),
        line(exp(x**2)),
        line(erf(x + 1) ** 2),
        line((1 + x) ** 1000),
        line(1 / x**2),
        halves(0, sin(x)),
        halves(0, 1 / x),
        [(sqrt(x), S.One, oo)],
    ],
    ids=str,
)
def test_no_rule_and_divergence_give_none(pieces):
    assert expectation(pieces) is None


@pytest.mark.parametrize(
    ("left", "right", "bias"),
    [
        (exp(-(1 + sqrt(2)) * x**2 / 2), exp(-(1 + sqrt(2)) * x**2 / 2), 0),
        (exp(x), exp(x), 0),
        (a * x, x, 0),
        ((-x) ** Rational(3, 2), x ** Rational(3, 2), Rational(1, 9)),
        ((-x) ** Rational(4, 3), x ** Rational(4, 3), Rational(1, 16)),
    ],
    ids=str,
)
def test_unit_slopes_are_proved_and_near_misses_are_not(left, right, bias):
    moment = expectation(halves(left**2, right**2))
    slope = (1 - bias) * expectation(halves(left.diff(x) ** 2, right.diff(x) ** 2)) / moment
    assert is_zero(slope - 1, seconds=30)
    assert not is_zero(slope - 1 + Rational(1, 10**200))


def test_identities_of_special_functions():
    assert is_zero(erfc(-a) - 1 - erf(a))
    assert is_zero(sin(a) ** 2 + cos(a) ** 2 - 1)
    assert is_zero(sympy.gamma(a + Rational(3, 2)) - (a + S.Half) * sympy.gamma(a + S.Half))
    assert not is_zero(sqrt(a**2) - a)
