import mpmath
import sympy
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.certify.tails import LOG, NoBoundError, growth
from eftsym.core.vocabulary import sigmoid, softplus, x

FUNCTIONS = [
    *(sympy.tanh, sympy.sin, sympy.cos, sympy.erf, sympy.erfc, sympy.atan, sympy.asinh, sigmoid, softplus),
    lambda y: sympy.exp(y / 8),
    lambda y: sympy.log(2 + y**2),
    lambda y: 1 / (1 + y**2),
    lambda y: sympy.sqrt(1 + y**2),
]
FORMULAS = st.recursive(
    st.sampled_from([x, -x, x / 3 + 1, 2 / x, x**2 / 20]),
    lambda parts: st.one_of(
        st.builds(lambda function, y: function(y), st.sampled_from(FUNCTIONS), parts),
        st.builds(lambda a, b: a - 2 * b, parts, parts),
        st.builds(lambda a, b: a * b, parts, parts),
    ),
    max_leaves=3,
).filter(lambda formula: formula.count(sympy.exp) < 2)


def height(curve, place):
    return float(
        sum((value * (arb(place).log() if p == LOG else arb(place) ** p) for p, value in curve.items()), arb(0))
    )


@settings(max_examples=150)
@given(FORMULAS, st.sampled_from([-1, 1]))
def test_the_bounds_hold_wherever_they_are_sampled(formula, side):
    try:
        bound = growth(formula, side, 8)
    except NoBoundError:
        return
    stable = {"sigmoid": lambda y: 1 / (1 + mpmath.exp(-y)), "softplus": lambda y: mpmath.log1p(mpmath.exp(y))}
    function = sympy.lambdify(x, formula, [stable, "mpmath"])
    with mpmath.workdps(400):
        for place in (8, 8.7, 11.3, 19.1):
            value = function(side * mpmath.mpf(place))
            size = float(mpmath.log(abs(value)))
            assert bound.sign * value >= 0
            assert bound.high is None or size <= height(bound.high, place) + 1e-9
            assert bound.low is None or size >= height(bound.low, place) - 1e-9
