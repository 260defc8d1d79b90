from itertools import permutations
from math import factorial

import mpmath
import pytest
import sympy
from flint import fmpq, fmpq_poly
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, S

from eftsym.core.errors import InputError
from eftsym.symbolic import depth, series, sphere
from eftsym.symbolic.bell import composition_derivatives, numbered
from eftsym.symbolic.depth import L
from eftsym.symbolic.pair_kernels import u
from eftsym.symbolic.sphere import d
from eftsym.symbolic.wick import covariance, wick_moment

t = sympy.Symbol("t")
QUICK = settings(max_examples=8, deadline=None, derandomize=True)
POSITIVE = st.fractions(1, 9, max_denominator=5).map(lambda value: S(value) / 4)


def composed(values, times):
    """The derivatives at 0 of a polynomial composed with itself, by composing it."""
    layer = fmpq_poly([0, *(fmpq(value.p, value.q) / factorial(n) for n, value in enumerate(values, 1))])
    result = fmpq_poly([0, 1])
    for _ in range(times):
        result = layer(result).truncate(len(values) + 1)
    return [Rational(str(result[n])) * factorial(n) for n in range(1, len(values) + 1)]


def at(values, layers):
    return {**dict(zip(numbered("c", len(values)), values, strict=True)), L: S(layers)}


def test_faa_di_bruno_equals_differentiation():
    f, g = sympy.sin, sympy.exp(2 * t) - 1 + t**3
    outer = [f(t).diff(t, n).subs(t, 0) for n in range(1, 9)]
    inner = [g.diff(t, n).subs(t, 0) for n in range(1, 9)]
    values = dict(zip(numbered("f", 8) + numbered("g", 8), outer + inner, strict=True))
    derived = composition_derivatives(numbered("f", 8), numbered("g", 8))
    assert [each.xreplace(values) for each in derived] == [f(g).diff(t, n).subs(t, 0) for n in range(1, 9)]


GENERAL, SPARSE = depth.general_derivatives(depth.amplitudes(6)), depth.sparse_derivatives(6)


@QUICK
@given(st.lists(POSITIVE, min_size=6, max_size=6), st.integers(0, 7))
def test_depth_formulas_equal_composition(values, layers):
    sparse = [S.One, *values[1:]]
    assert [each.xreplace(at(sparse, layers)) for each in SPARSE] == composed(sparse, layers)
    if values[0] != 1:
        assert [each.xreplace(at(values, layers)) for each in GENERAL] == composed(values, layers)


def test_order_ten():
    values = [Rational(3, 2), *(Rational(n + 1, n) for n in range(2, 11))]
    assert depth.general_derivatives(depth.amplitudes(10))[-1].xreplace(at(values, 3)) == composed(values, 3)[-1]
    values[0] = S.One
    assert depth.sparse_derivatives(10)[-1].xreplace(at(values, 12)) == composed(values, 12)[-1]


@pytest.mark.parametrize(
    ("slope", "layers", "formulas", "growths"),
    [
        (Rational(1, 2), 60, GENERAL, depth.low_disorder_growth(depth.amplitudes(6))),
        (S(2), 60, GENERAL, depth.high_disorder_growth(depth.amplitudes(6))),
        (S.One, 10**18, SPARSE, depth.sparse_growth(SPARSE)),
    ],
    ids=["low-disorder", "high-disorder", "sparse"],
)
def test_leading_terms_dominate(slope, layers, formulas, growths):
    values = {**at([slope, *map(S, range(2, 7))], layers), d: S(3)}
    pairs = zip(formulas + sphere.field_variances(formulas), growths + sphere.variance_growth(growths), strict=True)
    for formula, growth in pairs:
        assert abs(formula.xreplace(values) / growth.expression.xreplace(values) - 1) < 1e-12


@pytest.mark.parametrize("dimension", [1, 2, 3, 783])
def test_gegenbauer_polynomials_and_powers(dimension):
    polynomials = [sympy.expand(each.subs(d, dimension)) for each in sphere.gegenbauer_polynomials(7)]
    for degree, polynomial in enumerate(polynomials):
        known = sympy.gegenbauer(degree, S(dimension - 1) / 2, u) if dimension > 1 else sympy.chebyshevt(degree, u)
        assert polynomial == sympy.expand(known / known.subs(u, 1))
    for k, row in enumerate(sphere.power_coefficients(7)):
        assert sympy.expand(sum(c.subs(d, dimension) * p for c, p in zip(row, polynomials, strict=True))) == u**k


@pytest.mark.parametrize("degree", [1, 3, 6])
def test_moment_identities_hold_for_a_single_harmonic(degree):
    kernel = sphere.gegenbauer_polynomials(degree)[-1]
    derivatives = [kernel.diff(u, s).subs(u, 1) for s in range(1, 5)]
    for s, row in enumerate(sphere.moment_coefficients(4), 1):
        moments = sum(a * degree**i for i, a in enumerate(row, 1))
        assert sympy.cancel(moments - sphere.derivative_weight(s) * derivatives[s - 1]) == 0
    for r, variance in enumerate(sphere.field_variances(derivatives), 1):
        assert sympy.cancel(variance - (degree * (degree + d - 1)) ** r) == 0


@QUICK
@given(st.lists(st.integers(0, 2), min_size=1, max_size=3))
def test_wick_equals_the_sum_over_all_pairings(powers):
    factors = [i for i, power in enumerate(powers, 1) for _ in range(power)]
    pairs = len(factors) // 2
    orders = [] if len(factors) % 2 else permutations(factors)
    total = sum(sympy.prod(covariance(*order[2 * k : 2 * k + 2]) for k in range(pairs)) for order in orders)
    assert wick_moment(powers) == sympy.expand(S(total) / (2**pairs * factorial(pairs)))


def test_wick_counts_every_pairing_and_refuses_too_many():
    moment = wick_moment([5, 4, 3, 2])
    assert moment.xreplace(dict.fromkeys(moment.free_symbols, S.One)) == sympy.factorial2(13)
    with pytest.raises(InputError, match="12,000"):
        wick_moment([1] * 14)


def test_the_corrected_series_equals_quadrature():
    taylor = [Rational(1, 2), S(-1), S(3), S(2)]
    sigma = sum(s * t**j / factorial(j) for j, s in enumerate(taylor))
    variance, link = Rational(3, 2), Rational(-2, 5)
    derived = series.corrected_series(series.mean_derivatives(taylor, 6))
    nodes, weights = mpmath.gauss_quadrature(6, "hermite")
    rule = [(node * 2**0.5, weight / mpmath.sqrt(mpmath.pi)) for node, weight in zip(nodes, weights, strict=True)]
    rest = float(sympy.sqrt(variance - link**2 / variance))
    for coefficients, left, right in [
        (derived.reduced, sigma, sigma),
        (derived.parallel, t * sigma.diff(t), sigma),
        (derived.perpendicular, sigma.diff(t), sigma.diff(t)),
    ]:
        f, g, root = sympy.lambdify(t, left), sympy.lambdify(t, right), float(variance) ** 0.5
        mean = sum(v * w * f(root * a) * g(float(link) / root * a + rest * b) for a, v in rule for b, w in rule)
        total = sum(c * link**k for k, c in enumerate(coefficients)).subs(series.V, variance)
        assert float(total) == pytest.approx(float(mean), rel=1e-12)


def test_published_weights_sum_over_compositions():
    def compositions(k):
        return [(first, *rest) for first in range(1, k + 1) for rest in compositions(k - first)] if k else [()]

    listed = [
        Rational(sum(sympy.prod(map(factorial, parts)) for parts in compositions(k)), factorial(k)) for k in range(8)
    ]
    assert series.composition_weights(7) == listed
    published = series.published_series([S(9), S(1), S(2), S(0)])
    assert published.reduced == [0, 1, 6 / series.n]
    assert published.parallel == [0, 1, 12 / series.n]
    assert published.perpendicular == [1, 4 / series.n, 0]
