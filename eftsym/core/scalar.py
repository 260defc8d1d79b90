"""The number that knows how it was obtained."""

import math
import sys
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from typing import Any, Literal

from eftsym.core.limits import DOUBLE_DIGITS

Kind = Literal["exact", "certified", "estimated", "sampled"]

_UPWARDS = Context(prec=2, rounding=ROUND_UP, Emin=MIN_EMIN, Emax=MAX_EMAX)


@dataclass(frozen=True)
class Scalar:
    """A real number with its accuracy. `float(scalar)` and `f"{scalar:.3f}"` work.

    `text` holds only digits that were earned. `error` is a proven bound for a `certified` number, a convergence
    estimate for an `estimated` one and one standard error for a `sampled` one. `exact` is a closed form that
    SymPy reads. `value` and `error` are decimal strings where a double cannot hold them.
    """

    value: float | str
    text: str
    kind: Kind
    error: float | str
    exact: str | None = None

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, specification: str) -> str:
        return format(float(self), specification) if specification else self.text

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


INFINITE = Scalar(math.inf, "inf", "exact", 0.0, "oo")


def scalar(centre: Decimal, error: Decimal, kind: Kind, digits: int, exact: str | None = None) -> Scalar:
    """Round `centre` to `digits`, or to as many as `error` supports."""
    shown = rounded(centre, error, digits)
    if kind != "exact":
        error = _UPWARDS.add(error, _UPWARDS.subtract(centre, shown).copy_abs())
    value = plain(centre if shown else shown)
    return Scalar(value, decimal_text(shown), kind, 0.0 if kind == "exact" else plain(error), exact)


def estimated(value: float, error: float, kind: Kind = "estimated") -> Scalar:
    """A double and its error."""
    return scalar(Decimal(float(value)), Decimal(float(error)), kind, DOUBLE_DIGITS)


def rounded(centre: Decimal, error: Decimal, digits: int) -> Decimal:
    if centre.copy_abs() <= error:
        return Decimal(0)
    if error:
        digits = max(1, min(digits, centre.adjusted() - error.adjusted()))
    context = Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
    nearest = context.plus(centre)
    return context.quantize(nearest, Decimal((0, (1,), nearest.adjusted() - digits + 1)))


def decimal_text(number: Decimal) -> str:
    return format(number, "g")


def plain(number: Decimal) -> float | str:
    """A double where one holds the number to full precision, and decimal text otherwise."""
    if not number or sys.float_info.min <= abs(float(number)) < math.inf:
        return float(number)
    return decimal_text(Context(prec=DOUBLE_DIGITS, Emin=MIN_EMIN, Emax=MAX_EMAX).plus(number))
