"""The dimension of a level set is 2 − (a + ½)^L, for a roughest term |x|^a with a < ½."""

import pytest
import sympy

import eftsym
from eftsym.activation.activation import analyse
from eftsym.certify.balls import exact_scalar
from eftsym.core.vocabulary import x
from eftsym.theory.sphere.geometry import level_set_dimension
from eftsym.theory.sphere.network import CalibratedStack


@pytest.mark.parametrize(
    ("depth", "text"),
    [(1, "1.5 (exact)"), (10, "1.99902 (exact, then rounded)"), (100, "2 − 7.88861e-31 (exact, then rounded)")],
)
def test_a_rounded_dimension_does_not_pass_for_exact(depth, text):
    assert text in str(eftsym.field("step", depth=depth, rows=8, geometry=True))


def test_a_dimension_with_thousands_of_digits_is_written_as_a_power():
    network = CalibratedStack(analyse(sympy.Abs(x) ** sympy.Rational(1, 4)), sympy.S.Zero, 10_000)
    assert exact_scalar(level_set_dimension(network), 17).exact == "2 - (3/4)**10000"
