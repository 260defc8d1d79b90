import numpy as np
import pytest
import sympy
from sympy import Abs, Heaviside, Max, Min, Piecewise, Rational, cos, erf, exp, sign, sin, sqrt, tanh

from eftsym.core.vocabulary import x
from eftsym.symbolic.pair_kernels import pair_kernel, q1, q2, u

a, b = sympy.symbols("a b", real=True)
RELU, GELU = Max(x, 0), x * (1 + erf(x / sqrt(2))) / 2
VALUES = {a: Rational(-3, 4), b: Rational(1, 3)}


def polar_mean(formula, first, second, correlation):
    """Gauss–Legendre in polar coordinates, split where either variable changes sign."""
    function = np.vectorize(sympy.lambdify(x, formula.subs(VALUES).rewrite(Piecewise), "math"), otypes=[float])
    nodes, weights = np.polynomial.legendre.leggauss(70)
    angle = np.arccos(correlation)
    cuts = np.array([0, angle, np.pi, np.pi + angle, 2 * np.pi])
    theta = (cuts[:-1, None] + np.diff(cuts)[:, None] * (nodes + 1) / 2).ravel()
    arcs = (np.diff(cuts)[:, None] * weights / 2).ravel()
    radius = 6 * (nodes[:, None] + 1)
    values = function(first**0.5 * radius * np.sin(theta)) * function(second**0.5 * radius * np.sin(theta - angle))
    return 6 * weights @ (values * radius * np.exp(-(radius**2) / 2)) @ arcs / (2 * np.pi)


@pytest.mark.parametrize(
    "formula",
    [
        RELU**3,
        Piecewise((x, x > 0), (a * x, True)),
        Max(x, a * x),
        Min(x, 0) ** 2 + Abs(a * x),
        exp(-(a**2) * x**2 / 2),
        x * cos(a * x) * exp(b * x),
        sin(x) * exp(x - x**2),
        a * sin(b * x + 1),
        erf(a * x) + exp(x),
        RELU + sin(x),
        GELU + RELU,
        Abs(x) * exp(-(x**2)),
        x * exp(-(x**2)) * erf(x),
        erf(a * x) + Heaviside(x),
    ],
    ids=str,
)
def test_kernels_match_quadrature(formula):
    kernel = pair_kernel(formula)
    at = {**VALUES, q1: Rational(1, 2), q2: Rational(3, 2), u: Rational(-3, 5)}
    assert all(assumption.subs(at) for assumption in kernel.assumptions)
    assert float(kernel.pair.subs(at)) == pytest.approx(polar_mean(formula, 0.5, 1.5, -0.6), abs=1e-11)
    kappa = kernel.kappa.subs(VALUES)
    assert float(kappa.subs(at)) == pytest.approx(polar_mean(formula, 1, 1, -0.6) / polar_mean(formula, 1, 1, 1))
    assert -1 - 1e-12 <= float(kappa.subs(u, -1)) <= float(kappa.subs(u, 1)) == pytest.approx(1)
    price = kernel.pair.diff(u) / sqrt(q1 * q2)
    assert float(kernel.derivative_pair.subs(at)) == pytest.approx(float(price.subs(at)), rel=1e-12)
    if kernel.slope is not sympy.oo:
        near_one = kappa.diff(u).subs(u, 1 - Rational(1, 10**30)).n(60)
        assert float(kernel.slope.subs(VALUES)) == pytest.approx(float(near_one), rel=1e-12)


@pytest.mark.parametrize("formula", [(1 + x) ** 40, x**20 * GELU, x**6 * sin(x) * exp(x - x**2)], ids=str)
def test_a_long_result_is_refused_before_it_is_written(formula, monkeypatch):
    monkeypatch.setattr("eftsym.symbolic.stein._Reduction.remainder", None)
    assert pair_kernel(formula) is None


def test_a_jump_has_infinite_slope():
    assert pair_kernel(sign(x)).slope is sympy.oo


def test_a_switch_that_depends_on_a_parameter_is_stated():
    assert pair_kernel(Max(x, a * x)).assumptions == (a < 1,)


@pytest.mark.parametrize(
    "formula",
    [
        tanh(x),
        Max(x, a * tanh(x)),
        Max(GELU, 1) * erf(x - 1),
        RELU + cos(x),
        Abs(x) ** Rational(3, 2),
        exp(x**2 / 4),
        sympy.floor(x),
        sympy.Symbol("u", real=True) * x,
    ],
    ids=str,
)
def test_no_rule_gives_none(formula):
    assert pair_kernel(formula) is None
