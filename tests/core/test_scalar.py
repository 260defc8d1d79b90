from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from eftsym.core.scalar import estimated, scalar


@given(st.floats(-1e200, 1e200), st.floats(1e-200, 1e200))
def test_the_stated_error_covers_the_rounding_of_the_text(value, error):
    result = estimated(value, error)
    assert abs(Decimal(result.text) - Decimal(value)) <= Decimal(result.error)
    assert result.error >= error


def test_only_earned_digits_are_shown():
    assert estimated(1.23456789, 3e-4).text == "1.235"
    assert estimated(1e-20, 1e-16).text == "0"


def test_a_value_past_a_double_is_text():
    assert scalar(Decimal("1.5e-400"), Decimal(0), "exact", 3).value == "1.5e-400"
