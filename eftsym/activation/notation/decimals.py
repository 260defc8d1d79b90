"""Decimal text to an exact number."""

import re
from fractions import Fraction

import sympy

from eftsym.activation.notation import algebra
from eftsym.core import limits

PATTERN = r"(?:[0-9]+(?:_[0-9]{3})*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
SIGNED = re.compile(rf"[-+]?{PATTERN}")

_EXPONENT_DIGITS = 6


def exact(text: str) -> sympy.Rational:
    """The number that `text` spells.

    >>> exact("-2.5e-2")
    -1/40
    """
    mantissa, _, exponent = text.lower().partition("e")
    is_too_long = len(mantissa) > 2 * limits.NUMBER_DIGITS or len(exponent) > _EXPONENT_DIGITS
    if is_too_long or abs(int(exponent or 0)) > limits.NUMBER_DIGITS:
        raise algebra.too_many_digits()
    return algebra.checked(sympy.Rational(*Fraction(text).as_integer_ratio()))
