"""Wide numbers with relative errors, as entries of arrays and as cells of tables, with only their earned digits."""

import math
from collections.abc import Sequence
from decimal import ROUND_UP, Context

import numpy as np
from flint import arb

from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.wide import as_decimal
from eftsym.render.phrases import shown

LISTED_ROWS = 25
LOST = "≈ 0"


def listed_layers(depth: int, rows: int = LISTED_ROWS) -> list[int]:
    """Evenly spaced, from 0 to the depth."""
    return sorted({round(layer) for layer in np.linspace(0, depth, rows + 1).tolist()})


def rounded_up(error: float) -> float:
    return float(Context(prec=2, rounding=ROUND_UP).create_decimal_from_float(error))


def earned_array(values: Sequence[arb], errors: Sequence[float]) -> Array:
    entries = list(map(earned_entry, values, errors))
    return np.array(entries, dtype=float if all(isinstance(entry, float) for entry in entries) else object)


def earned_entry(value: arb, error: float, most_digits: int = DOUBLE_DIGITS) -> float | str | None:
    """Past a double's range, the digits that were earned; if there are none, inf or 0."""
    if value.is_nan():
        return None
    digits = min(most_digits, earned_digits(error))
    if value == 0 or not value.is_finite() or 1e-307 <= abs(float(value)) < 1e308 or digits < 1:
        return float(value)
    return f"{as_decimal(value):.{digits}g}"


def earned_digits(error: float) -> int:
    return -math.floor(math.log10(error)) - 1


def earned_cell(value: arb, error: float, most_digits: int = 10) -> str:
    if value == 0 and error >= 1:
        return LOST
    return shown(earned_entry(value, error, most_digits), min(most_digits, earned_digits(error)))
