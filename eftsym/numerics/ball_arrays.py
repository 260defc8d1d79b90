"""Balls as the arrays of a result, and the largest error among them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from flint import arb

from eftsym.certify.balls import ball_scalar, decimals
from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.core.scalar import decimal_text, plain, rounded
from eftsym.numerics.arithmetic import Array


def number_array(balls: Sequence[arb], digits: int = DOUBLE_DIGITS) -> Array:
    """Doubles where they suffice. Otherwise objects: decimal strings of earned digits, and None where undefined."""
    entries = [_entry(value, digits) for value in balls]
    return np.array(entries, dtype=float if all(isinstance(entry, float) for entry in entries) else object)


def _entry(value: arb, digits: int) -> float | str | None:
    if not value.is_finite():
        return None if math.isnan(float(value)) or value.mid().is_finite() else float(value)
    centre, error = decimals(value, digits)
    if digits > DOUBLE_DIGITS:
        return decimal_text(rounded(centre, error, digits))
    return plain(centre) if centre.copy_abs() > error else 0.0


def largest_error(errors: Iterable[arb], digits: int) -> float | str:
    """The largest of the finite errors, with the rounding of a number of size 1 to `digits` digits."""
    rounding = arb(2) ** -53 if digits <= DOUBLE_DIGITS else 5 * arb(10) ** -digits
    worst = max((error.upper() for error in errors if error.is_finite()), default=arb(0))
    return ball_scalar(arb(0, worst + rounding), 2).error


def relative_error(balls: Iterable[arb], digits: int) -> float | str:
    """The largest among the entries of `number_array` that are finite and not 0."""
    return largest_error((value.rad() / abs(value.mid()) for value in balls if not value.contains(0)), digits)
