import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.activation.clipping import clipped_inside
from eftsym.api.inputs import read_activation
from eftsym.core.vocabulary import x

NUMBERS = st.fractions(-3, 3, max_denominator=4).map(sympy.Rational)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from([sympy.floor, sympy.ceiling]), st.booleans(), NUMBERS, NUMBERS, NUMBERS, NUMBERS)
def test_the_values_stay_the_same(rounding, max_is_outer, step, offset, low, high):
    steps = offset + step * rounding(2 * x - offset)
    formula = sympy.Max(low, sympy.Min(high, steps)) if max_is_outer else sympy.Min(high, sympy.Max(low, steps))
    rewritten = clipped_inside(formula + x)
    for point in (sympy.Rational(quarters, 4) for quarters in (-60, *range(-13, 14), 60)):
        assert rewritten.xreplace({x: point}) == formula.xreplace({x: point}) + point


@pytest.mark.parametrize(
    ("formula", "jumps"),
    [
        ("clip(round(16*x), -128, 127)/16", 255),
        ("clip(round(127*x)/127, -1, 1)", 254),
        ("(clip(round(20*x) + 100, 0, 255) - 100)/20", 255),
        ("clip(1 - ceil(x)/2, -1, 5/4)", 5),
    ],
)
def test_a_quantizer_that_clips_last_has_only_its_own_jumps(formula, jumps):
    activation = read_activation(formula)[1]
    assert activation.is_complete
    assert len(activation.breakpoints) == jumps
