"""The one wide number: the midpoint of an Arb ball, where a double would overflow or underflow.

It may be infinite, or NaN where it is undefined. A ball is true even when it is 0, so compare it.
"""

from decimal import MAX_EMAX, Decimal
from typing import NamedTuple

from flint import arb

from eftsym.certify.balls import decimals, precision

ZERO, INFINITY, UNDEFINED = arb(0), arb("inf"), arb("nan")

with precision(128):
    _LARGEST, _SMALLEST = ((arb(10) ** (side * (MAX_EMAX - 100))).mid() for side in (1, -1))


class Correlation(NamedTuple):
    """u, with 1 − u and 1 + u each accurate relative to itself."""

    value: arb
    gap: arb
    rise: arb

    @staticmethod
    def from_gap(gap: arb) -> "Correlation":
        return Correlation((1 - gap).mid(), gap.mid(), (2 - gap).mid())


def wide(value: arb) -> arb:
    """The midpoint. Past 10^(±10^18), where decimal text ends, it is infinite or 0."""
    centre = value.mid()
    return centre.sgn() * INFINITY if abs(centre) > _LARGEST else ZERO if abs(centre) < _SMALLEST else centre


def as_decimal(value: arb) -> Decimal:
    """For printing."""
    return decimals(value, 40)[0] if value.is_finite() else Decimal(float(value))
