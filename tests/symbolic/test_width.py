"""The derived recursions in 1/n, against exact finite networks and against the recursions as books print them."""

import math
from fractions import Fraction
from functools import cache

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy.utilities.iterables import multiset_partitions

from eftsym.symbolic.evaluation import nested
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.kernel import SHIFT, VERTEX, Average, coefficient, cumulant_recursion
from eftsym.symbolic.width.moments import cumulants_from, moments_from
from eftsym.symbolic.width.tangent import NTK_SHIFT, THETA, WEIGHT_RATE, A, B, D, F, ntk_recursion


@given(st.lists(st.integers(0, 2), min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_a_moment_is_the_sum_over_partitions_and_cumulants_undo_it(factors, random):
    cumulant = cache(lambda index: Fraction(random.randint(-9, 9), 7))

    def counts(places):
        return tuple(sum(factors[place] == variable for place in places) for variable in range(3))

    partitions, whole = multiset_partitions(len(factors)), counts(range(len(factors)))
    assert moments_from(cumulant)(whole) == sum(math.prod(cumulant(counts(b)) for b in each) for each in partitions)
    assert cumulants_from(moments_from(cumulant))(whole) == cumulant(whole)


def test_a_higher_order_leaves_the_lower_ones_alone():
    low, high = cumulant_recursion(2).formulas, cumulant_recursion(4).formulas
    assert len(high) == 14
    assert all(high[name] == formula for name, formula in low.items())


def test_the_ntk_engine_agrees_with_the_kernel_engine():
    assert all(ntk_recursion().formulas[name] == formula for name, formula in cumulant_recursion(1).formulas.items())


def test_first_order_is_that_of_roberts_yaida_and_hanin():
    def mean(*average):
        return C_W ** sum(average[:2]) * Average(*average).symbol

    g, parallel, bend = (mean(1, 0, order) for order in range(3))
    perp, rate, curve = (mean(0, 1, order) for order in range(3))
    r, mixed, fourth = WEIGHT_RATE / C_W, mean(1, 1) + g * perp, mean(0, 2) + perp**2
    vertex, shift = mean(2, 0) + parallel**2 * VERTEX, parallel * SHIFT + bend * VERTEX / 2
    q = mixed - g * perp + rate * parallel * VERTEX
    printed = {
        VERTEX: vertex,
        SHIFT: shift,
        F: parallel**2 * F + THETA * mixed,
        B: perp**2 * B + THETA**2 * fourth,
        D: perp * parallel * D + r * vertex + THETA * q,
        A: perp**2 * A
        + r**2 * vertex
        + 2 * r * THETA * q
        + 2 * perp * (r * parallel + rate * THETA) * D
        + THETA**2 * (fourth - perp**2 + rate**2 * VERTEX),
        NTK_SHIFT: r * shift + perp * NTK_SHIFT + THETA * (rate * SHIFT + curve * VERTEX / 2) + rate * (D + 2 * F),
    }
    for name, formula in printed.items():
        assert sympy.expand(ntk_recursion().formulas[name] - formula) == 0, name


@pytest.mark.parametrize("name", [coefficient(1, 3), coefficient(4, 3)])
def test_nesting_keeps_a_polynomial_and_shortens_it(name):
    formula = cumulant_recursion(3).formulas[name]
    assert sympy.expand(nested(formula)) == formula
    assert sympy.count_ops(nested(formula)) < sympy.count_ops(formula)
