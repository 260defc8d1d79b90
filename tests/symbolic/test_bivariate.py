import mpmath
import pytest
import sympy
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, oo

from eftsym.certify.balls import ball, precision
from eftsym.certify.orthant import orthant
from eftsym.symbolic.bivariate import Phi2, normal_cdf

h, k, r = sympy.symbols("h k r", real=True)
LIMITS = st.integers(-12, 12).map(lambda n: Rational(n, 4))
CORRELATIONS = st.integers(-9, 9).map(lambda n: Rational(n, 10))


def by_conditioning(first, second, correlation):
    first, second, correlation = (mpmath.mpf(each.p) / each.q for each in (first, second, correlation))
    sine = mpmath.sqrt(1 - correlation**2)
    scale = mpmath.npdf(first) * mpmath.ncdf((second - correlation * first) / sine)

    def integrand(z):
        return mpmath.npdf(z) * mpmath.ncdf((second - correlation * z) / sine) / scale

    return scale * mpmath.quad(
        integrand, [first - step for step in (20, 10, 5, 2, 1, 0.25, 0)], method="gauss-legendre"
    )


@settings(max_examples=15, derandomize=True, deadline=None)
@given(LIMITS, LIMITS, CORRELATIONS)
def test_values_agree_with_quadrature(first, second, correlation):
    with mpmath.workdps(30):
        value = mpmath.mpf(Phi2(first, second, correlation).evalf(30))
        assert abs(value / by_conditioning(first, second, correlation) - 1) < 1e-25


def test_a_far_tail_keeps_its_digits():
    arguments = Rational(-20), Rational(-15), Rational(-1, 2)
    with mpmath.workdps(25):
        assert abs(mpmath.mpf(Phi2(*arguments).evalf(25)) / by_conditioning(*arguments) - 1) < 1e-20


@pytest.mark.parametrize(("first", "second"), [(-100, -100), (-100, 30), (-9, 0), (40, -3)])
def test_a_tail_needs_no_more_bits_than_the_middle(first, second):
    with precision(100):
        rough = orthant(arb(first), arb(second), arb(0.375))
    with precision(2_000 if first > -50 else 400):
        assert rough.contains(orthant(arb(first), arb(second), arb(0.375))) and rough.rel_accuracy_bits() > 85


def test_a_thousand_bits():
    with precision(1000):
        value = orthant(arb(1), arb(0), -arb(0.5).sqrt())
        assert value.overlaps(ball(normal_cdf(sympy.S.One) ** 2 / 2)) and value.rel_accuracy_bits() > 980


@pytest.mark.parametrize("sign", [1, -1])
def test_the_ends_are_the_limits(sign):
    with precision(200):
        near = orthant(arb(0.5), arb(0.25), sign * (1 - arb(2) ** -100))
        assert abs(near - ball(Phi2(Rational(1, 2), Rational(1, 4), sign))) < 1e-50


def test_a_wide_ball_holds_every_value():
    wide = orthant(arb(0.1, 0.125), arb(-1, 0.01), arb(0.95, 0.1))
    assert all(wide.contains(orthant(arb(a), arb(-1), arb(c))) for a in (0, 0.2) for c in (0.86, 1))


def test_special_values():
    assert Phi2(h, oo, r) == normal_cdf(h) and Phi2(-oo, k, r) == 0
    assert Phi2(h, h, 1) == normal_cdf(h) and Phi2(h, -h, -1) == 0
    assert Phi2(h, k, 0) == normal_cdf(h) * normal_cdf(k)
    assert Phi2(1, 1, 2).evalf().func is Phi2


@pytest.mark.parametrize("symbol", [h, k, r])
def test_derivatives_agree_with_differences(symbol):
    at, step, function = {h: Rational(1, 3), k: Rational(-4, 5), r: Rational(3, 5)}, Rational(1, 10**12), Phi2(h, k, r)
    difference = function.subs(symbol, symbol + step) - function.subs(symbol, symbol - step)
    assert abs((difference / (2 * step) - function.diff(symbol)).xreplace(at).evalf(30)) < 1e-20
