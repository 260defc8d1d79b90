"""Kernels with kinks anywhere, against a product rule that is split at every kink."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr
from sympy import Rational

import eftsym
from eftsym.activation.reading import read_formula
from eftsym.core.vocabulary import x
from eftsym.gaussian.closed_form_checks import check_kernel
from eftsym.symbolic.bivariate import Phi2
from eftsym.symbolic.pair_kernels import pair_kernel, q1, q2, u
from eftsym.symbolic.sides import split

a, b = sympy.symbols("a b", real=True)
NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
AT = {q1: Rational(3, 2), q2: Rational(2, 5), u: Rational(-7, 10), a: Rational(2, 5), b: Rational(13, 10)}


def rule(kinks, deviation):
    edges = np.unique([*kinks, *np.linspace(-12, 12, 25) * deviation])
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (NODES + 1)).ravel(), (halves * WEIGHTS).ravel()


def pair_mean(function, kinks, first=1.5, second=0.4, correlation=-0.7):
    (left, across), (right, down) = rule(kinks, first**0.5), rule(kinks, second**0.5)
    h, k = left[:, None] / first**0.5, right / second**0.5
    density = np.exp(-(h * h - 2 * correlation * h * k + k * k) / (2 - 2 * correlation**2))
    scale = 2 * np.pi * np.sqrt(first * second * (1 - correlation**2))
    return (across * function(left)) @ density @ (down * function(right)) / scale


def line_mean(function, kinks):
    points, weights = rule([*kinks, *(-kink for kink in kinks)], 1)
    return weights @ (function(points) * np.exp(-(points**2) / 2)) / np.sqrt(2 * np.pi)


def kernel_of(text):
    return pair_kernel(read_formula(text, free=True).expression, 10_000)


@pytest.mark.parametrize(
    ("text", "function", "kinks"),
    [
        ("celu(x, a)", lambda z: np.where(z > 0, z, 0.4 * np.expm1(z / 0.4)), [0]),
        ("hardswish", lambda z: z * np.clip(z + 3, 0, 6) / 6, [-3, 3]),
        ("clip(x, a, b)", lambda z: np.clip(z, 0.4, 1.3), [0.4, 1.3]),
        ("hardshrink(x, a)", lambda z: z * (abs(z) > 0.4), [-0.4, 0.4]),
        ("a*clip(round(x/a), -1, 2)", lambda z: 0.4 * np.clip(np.round(z / 0.4), -1, 2), [-0.2, 0.2, 0.6]),
        ("exp(-b*abs(x - a))", lambda z: np.exp(-1.3 * abs(z - 0.4)), [0.4]),
        ("x*exp(-x**2) if x > 1 else b", lambda z: np.where(z > 1, z * np.exp(-(z**2)), 1.3), [1]),
        ("min(exp(x), 2)", lambda z: np.minimum(np.exp(z), 2), [np.log(2)]),
        ("x*Phi(x - a)", lambda z: z * ndtr(z - 0.4), []),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_kernels_match_quadrature(text, function, kinks):
    kernel = kernel_of(text)
    assert all(assumption.xreplace(AT) for assumption in kernel.assumptions)
    assert float(kernel.pair.xreplace(AT)) == pytest.approx(pair_mean(function, kinks), abs=1e-12)
    second = line_mean(lambda z: function(z) ** 2, kinks)
    assert float(kernel.kappa.xreplace(AT)) == pytest.approx(pair_mean(function, kinks, 1, 1) / second, abs=1e-11)
    above, below = (pair_mean(function, kinks, correlation=-0.7 + step) for step in (1e-5, -1e-5))
    assert float(kernel.derivative_pair.xreplace(AT)) == pytest.approx((above - below) / 2e-5 / 0.6**0.5, abs=1e-8)
    if (end := kernel.at_minus_one[0]) is not None:
        opposite = line_mean(lambda z: function(z) * function(-z), kinks)
        assert float(end.xreplace(AT)) == pytest.approx(opposite / second, abs=1e-12)


@settings(max_examples=5, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-6, 6), min_size=1, max_size=2, unique=True).map(sorted),
    st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2), st.integers(-1, 1)), min_size=3, max_size=3),
)
def test_any_pieces_match_quadrature(places, terms):
    kinks = [Rational(place, 4) for place in places]
    pieces = [weight * x**power * sympy.exp(rate * x / 2) for weight, power, rate in terms]
    formula = sympy.Piecewise(*zip(pieces, [*(x < kink for kink in kinks), True], strict=False))
    expected = pair_mean(np.vectorize(sympy.lambdify(x, formula, "math"), otypes=[float]), list(map(float, kinks)))
    assert float(pair_kernel(formula, 10_000).pair.xreplace(AT)) == pytest.approx(expected, rel=1e-10, abs=1e-11)


@pytest.mark.parametrize(
    ("text", "kinks", "assumptions"),
    [
        ("max(x - a, 0)", [a], []),
        ("clip(x, 1, b)", [1, b], [b > 1]),
        ("softshrink(x, a)", [-a, a], [a > 0]),
        ("max(x - a, 0) - max(x - b, 0)", [a, b], [a < b]),
        ("max(x**2 - a, 0)", [-sympy.sqrt(a), sympy.sqrt(a)], [a > 0]),
        ("max(0, x) + min(0, a*(exp(x/a) - 1))", [0], [a > 0]),
        ("clip(a*round(x/a), -a, a)", [-a / 2, a / 2], [a > 0]),
        ("min(max(x, a*x), 6)", [0, 6], [a < 1, a > 0]),
        ("abs(a*x)*max(b, 1)", [0], []),
    ],
)
def test_kinks_move_with_the_parameters(text, kinks, assumptions):
    formula = read_formula(text, free=True).expression
    found = split(formula)
    assert (found.kinks, list(found.assumptions)) == (kinks, assumptions)
    ends = [-9, *(float(kink.xreplace(found.sample)) for kink in found.kinks), 99]
    for piece, (low, high) in zip(found.pieces, pairwise(ends), strict=True):
        at = {**found.sample, x: Rational(0.3 * low + 0.7 * high)}
        assert float(piece.expression.xreplace(at)) == pytest.approx(float(formula.xreplace(at)))


def test_mirrored_kinks_share_their_terms():
    assert kernel_of("hardtanh").kappa.atoms(Phi2) == {Phi2(-1, -1, u), Phi2(-1, -1, -u)}


@pytest.mark.parametrize("text", ["relu6", "elu", "erf(x - 1)"])
def test_no_bivariate_form_unless_it_is_wanted(text):
    assert pair_kernel(read_formula(text).expression, bivariate=False) is None


def test_the_check_sees_a_far_kink():
    kernel = replace(kernel_of("relu6"), pair=kernel_of("min(max(x, 0), 6.01)").pair)
    with pytest.raises(eftsym.UndecidedError, match="the pair disagrees"):
        check_kernel(read_formula("relu6").expression, kernel)


def test_the_check_sees_a_wrong_end():
    kernel = replace(kernel_of("relu6"), at_minus_one=(Rational(1, 10**9), None))
    with pytest.raises(eftsym.UndecidedError, match=r"κ\(−1\) disagrees"):
        check_kernel(read_formula("relu6").expression, kernel)


@pytest.mark.parametrize("name", ["selu", "sigmoid_like"])
def test_long_decimals_read_back_with_no_tiny_factor(name):
    at = {sympy.Symbol(symbol.name): value for symbol, value in AT.items()}
    for formula in eftsym.derive("kernel", name).formulas:
        value = sympy.sympify(formula.expr, {"Phi2": Phi2}).xreplace(at)
        assert float(value.n(chop=1e-60)) == pytest.approx(float(value))


def test_kappa_reads_back_on_the_whole_interval():
    result = eftsym.derive("kernel", "relu6", bias="1/4")
    text = {formula.name: formula.expr for formula in result.formulas}["kappa"]
    kappa = sympy.sympify(text, {"Phi2": Phi2})
    mean, second = (line_mean(lambda z, power=power: np.clip(z, 0, 6) ** power, [0, 6]) for power in (1, 2))
    values = [float(kappa.xreplace({sympy.Symbol("u"): sympy.Integer(each)})) for each in (-1, 0, 1)]
    assert values == pytest.approx([0.25, 0.25 + 0.75 * mean**2 / second, 1], rel=1e-12)
    assert any("|u| < 1" in note for note in result.notes)


@pytest.mark.parametrize(
    ("text", "function", "slope"),
    [
        (
            "a*b*tanh(x) + a**2*max(x, 0) + x + b",
            lambda z: 0.52 * np.tanh(z) + 0.16 * np.maximum(z, 0) + z + 1.3,
            lambda z: 0.52 / np.cosh(z) ** 2 + 0.16 * (z > 0) + 1,
        ),
        (
            "tanh(x) if x > 0 else (1 - a)*x",
            lambda z: np.where(z > 0, np.tanh(z), 0.6 * z),
            lambda z: np.where(z > 0, np.cosh(z) ** -2, 0.6),
        ),
        ("a*tanh(x)", lambda z: 0.4 * np.tanh(z), lambda z: 0.4 / np.cosh(z) ** 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_slope_of_a_mixture(text, function, slope):
    result = eftsym.derive("kernel", text, bias="1/10", order=1)
    found = [float(result[name].subs({"a": 0.4, "b": 1.3})) for name in ("slope", "second_moment", "hermite_1")]
    second = line_mean(lambda z: function(z) ** 2, [0])
    expected = [0.9 * line_mean(lambda z: slope(z) ** 2, [0]) / second, second, line_mean(slope, [0])]
    assert found == pytest.approx(expected, rel=1e-12)
    assert result.formulas[0].kind == "certified"


def test_a_mixture_that_jumps_has_no_finite_slope():
    assert eftsym.derive("kernel", "a*tanh(x) + sign(x)", order=0)["slope"] is sympy.oo


def test_a_parameter_inside_a_function_needs_a_value():
    with pytest.raises(eftsym.InputError, match="give a value to a"):
        eftsym.derive("kernel", "tanh(a*x)")
