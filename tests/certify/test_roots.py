import math

import pytest
import sympy
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.certify.balls import precision
from eftsym.certify.points import Point
from eftsym.certify.roots import roots
from eftsym.core.vocabulary import x

LOW, HIGH = Point(sympy.Integer(-8)), Point(sympy.Integer(8))


@settings(max_examples=20)
@given(st.lists(st.fractions(-5, 5, max_denominator=6), min_size=1, max_size=4))
def test_each_root_of_a_polynomial_is_found_once(planted):
    polynomial = sympy.expand(sympy.prod(x - sympy.Rational(root) for root in planted))
    assert [float(root) for root in roots(polynomial, LOW, HIGH)] == pytest.approx(sorted(set(planted)), abs=1e-14)


@settings(max_examples=20)
@given(st.fractions(-4, 4, max_denominator=4).filter(bool), st.fractions(-2, 2, max_denominator=2), st.booleans())
def test_the_roots_of_a_wave_are_those_that_a_search_finds(rate, phase, in_half_turns):
    angle = (sympy.Rational(rate) * x + sympy.Rational(phase)) * (sympy.pi if in_half_turns else 1)
    for wave in (sympy.sin(angle, evaluate=False), sympy.cos(angle, evaluate=False)):
        searched = [float(root) for root in roots(2 * wave, LOW, HIGH)]
        assert [float(root) for root in roots(wave, LOW, HIGH)] == pytest.approx(searched, abs=1e-14)


def test_double_roots_at_irrational_places():
    assert [float(root) for root in roots(1 + sympy.cos(x), LOW, HIGH)] == pytest.approx([-math.pi, math.pi])


def test_a_root_midway_between_two_others_is_found_once():
    low, high = roots(1 - sympy.sin(x), LOW, HIGH)[:2]
    assert len(roots(1 + sympy.sin(x), low, high)) == 1


def test_roots_closer_than_a_double_can_tell():
    assert len(roots(sympy.expand((x - 1) ** 2) - sympy.Rational(1, 10**60), LOW, HIGH)) == 2


def test_a_root_can_be_refined_to_any_precision():
    (root,) = roots(sympy.exp(x) - 3, LOW, HIGH)
    with precision(3400):
        assert root.ball().overlaps(arb(3).log())
        assert root.ball().rel_accuracy_bits() > 3390
