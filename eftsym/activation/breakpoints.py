"""What happens where two pieces meet: a jump, a kink of some order, a removable gap, or a pole."""

import math
from dataclasses import dataclass

import sympy
from flint import arb

from eftsym.activation.pieces import Piece
from eftsym.certify.balls import ball, precision
from eftsym.certify.germs import Germ, NoExpansionError
from eftsym.certify.points import Point, beside, coefficients_at, identity_bits, sign_of
from eftsym.core import limits
from eftsym.core.errors import InputError

_GERM_LENGTH = 14
_SERIES_LENGTHS = (4, 32, limits.EXPONENT + 2)


@dataclass(frozen=True)
class Breakpoint:
    """`roughness` is the a of the least smooth term |x − point|^a: 0 at a jump, 1 at ReLU's kink, ∞ if none.

    At a `singular` one, a piece's own formula fails: 0/0, a fractional power or a logarithm.
    """

    point: Point
    roughness: sympy.Expr
    singular: bool = False


def meeting(left: Piece, right: Piece) -> Breakpoint:
    point = left.high
    if all(coefficients_at(piece.stable, point, 2) is not None for piece in (left, right)):
        return Breakpoint(point, _first_difference(left.stable - right.stable, point))
    below, above = bounded_germ(left, point, -1), bounded_germ(right, point, 1)
    with precision(identity_bits(left.stable + right.stable)):
        return Breakpoint(point, _first_mismatch(below, above), singular=True)


def _first_difference(difference: sympy.Expr, point: Point) -> sympy.Expr:
    for length in _SERIES_LENGTHS:
        for order, value in enumerate(coefficients_at(difference, point, length) or []):
            if sign_of(value):
                return sympy.Integer(order)
    return sympy.oo


def bounded_germ(piece: Piece, point: Point, side: int) -> Germ:
    def bounded(germ: Germ) -> Germ:
        power, logs = next(iter(germ.terms), (sympy.S.One, 0))
        if power < 0 or (power == 0 and logs):
            raise InputError("pole", f"the formula is unbounded at x = {point}: it has a pole or singularity there")
        if germ.order is not None and germ.order <= 0:
            raise NoExpansionError
        return germ

    return beside(piece.stable, point, side, piece.width, _GERM_LENGTH, bounded)


def _first_mismatch(below: Germ, above: Germ) -> sympy.Expr:
    known = min((float(germ.order) for germ in (below, above) if germ.order is not None), default=math.inf)
    for power, logs in sorted(below.terms | above.terms, key=lambda order: float(order[0])):
        if logs or not power.is_Integer:
            return power
        gap = above.terms.get((power, 0), arb(0)) - (-1) ** int(power) * below.terms.get((power, 0), arb(0))
        if power < known and sign_of(gap):
            return power
    return sympy.oo


def one_sided_limit(piece: Piece, point: Point, side: int) -> arb:
    """The limit of the piece at its end `point`, approached from `side`."""
    if regular := coefficients_at(piece.stable, point, 2):
        return regular[0]
    return bounded_germ(piece, point, side).terms.get((sympy.S.Zero, 0), arb(0))


def local_series(expression: sympy.Expr, piece: Piece, end: int, bits: int) -> Germ:
    """A series that gives `expression` to `bits` bits beside the lower (−1) or upper (1) end of the piece."""

    def sharp(germ: Germ) -> Germ:
        sizes = [abs(value) * germ.reach ** ball(power) for (power, _), value in germ.terms.items()]
        rest = arb(0) if germ.order is None else abs(germ.rest) * germ.reach ** ball(germ.order)
        if not rest <= (sum(sizes, arb(0)) if sizes else 1) * arb(2) ** -bits:
            raise NoExpansionError
        return germ

    return beside(expression, piece.low if end < 0 else piece.high, -end, piece.width, 8 + bits // 4, sharp)
