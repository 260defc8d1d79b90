"""Plain conditions hold exactly where the given ones do."""

import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.symbolic.conditions import plain_conditions

a, b = sympy.symbols("a b", real=True)
FACTORS = [a, 1 - a, 2 * a + 1, a**2 + 1, a**2 - a + 1, a**2 - 4, 3 - sympy.pi, a - b, a**2 - a * b + b**2]
PRODUCTS = st.lists(st.sampled_from(FACTORS), min_size=1, max_size=4).map(sympy.prod)
POINTS = [{a: sympy.Rational(i, 2), b: j} for i in range(-5, 6) for j in (0, 1)]


@settings(max_examples=25)
@given(PRODUCTS, PRODUCTS)
def test_they_hold_at_the_same_points(positive, nonzero):
    plain = plain_conditions([positive > 0], [nonzero])
    for point in POINTS:
        expected = bool(positive.subs(point) > 0) and nonzero.subs(point) != 0
        assert all(each.subs(point) for each in plain) == expected
