"""What happens where two pieces meet: a jump, a kink of some order, a removable gap, or a pole."""

import math
from dataclasses import dataclass
from itertools import pairwise

import sympy
from flint import arb

from eftsym.activation.pieces import Piece
from eftsym.certify.balls import ball, precision
from eftsym.certify.germs import Germ, NoExpansionError
from eftsym.certify.points import Point, beside, coefficients_at, sign_of, telling_bits
from eftsym.certify.signs import assume, recorded_assumptions, sign_at, vanishes_between
from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.vocabulary import x

_GERM_LENGTH = 14
_SERIES_LENGTHS = (0, 4, 32, limits.EXPONENT + 2)


@dataclass(frozen=True)
class Breakpoint:
    """`roughness` is the a of the least smooth term |x − point|^a: 0 at a jump, 1 at ReLU's kink, ∞ if none.

    At a `singular` one, a piece's own formula fails: 0/0, a fractional power or a logarithm. Unless it
    `is_proven`, the two sides agree to that order as far as enclosures show, and no rule proves it.
    """

    point: Point
    roughness: sympy.Expr
    singular: bool
    is_proven: bool


def meeting(left: Piece, right: Piece) -> Breakpoint:
    point = left.high
    singular = not all(_is_analytic(piece.stable, point) for piece in (left, right))
    if singular:
        for piece, side in ((left, -1), (right, 1)):
            _confirm_cancellations(piece.stable, point, side, piece.width)
    with recorded_assumptions() as assumed:
        roughness = _first_mismatch(left, right) if singular else _first_difference(left, right)
    if 0 in assumed.values():
        assume(f"the formula does not jump at x = {point}")
    return Breakpoint(point, roughness, singular, is_proven=not assumed)


def _is_analytic(expression: sympy.Expr, point: Point) -> bool:
    return coefficients_at(expression, point, 2) is not None


def _first_difference(left: Piece, right: Piece) -> sympy.Expr:
    """The order of the first Taylor coefficient in which two pieces differ, if their difference is analytic."""
    difference, point = left.stable - right.stable, left.high
    for start, length in pairwise(_SERIES_LENGTHS):
        coefficients = coefficients_at(difference, point, length) or []
        is_faint = not start and not any(map(sign_of, coefficients))
        for order, value in enumerate(coefficients[start:], start):
            # The lower orders agree at the point, so it is enough that this one agrees everywhere.
            if is_faint and order < 2 and vanishes_between(difference, left.low, point, order):
                return sympy.oo
            if sign_at(difference, point, order, value):
                return sympy.Integer(order)
    assume(f"the formula is smooth at x = {point}", order=_SERIES_LENGTHS[-1])
    return sympy.oo


def _confirm_cancellations(node: sympy.Expr, point: Point, side: int, room: float) -> None:
    """A germ drops a coefficient whose enclosure holds zero. Prove that the leading ones, which matter, are zero."""
    if not node.has(x):
        return
    if node.is_Mul or node.is_Pow or not (coefficients := coefficients_at(node, point, _GERM_LENGTH)):
        # Over one denominator, what cancels between poles cancels in an analytic numerator.
        whole = sympy.together(node) if node.is_Add else node
        for part in whole.args:
            _confirm_cancellations(part, point, side, room)
        if whole.is_Add and _cancels_inexactly(node, point, side, room):
            assume(f"the leading terms of {node} cancel at x = {point}")
        return
    for order, value in enumerate(coefficients):
        if sign_of(value):
            return
        if sign_at(node, point, order, value):
            raise UndecidedError("singularity", f"{node} is too nearly 0 at the singular point x = {point}")


def _cancels_inexactly(total: sympy.Expr, point: Point, side: int, room: float) -> bool:
    whole, *parts = (beside(each, point, side, room, _GERM_LENGTH, lambda germ: germ) for each in (total, *total.args))
    leading = min((power for power, _ in whole.terms), default=sympy.oo)
    return any(power < leading and not value.is_exact() for part in parts for (power, _), value in part.terms.items())


def bounded_germ(piece: Piece, point: Point, side: int) -> Germ:
    def bounded(germ: Germ) -> Germ:
        power, logs = next(iter(germ.terms), (sympy.S.One, 0))
        if power < 0 or (power == 0 and logs):
            raise InputError("pole", f"the formula is unbounded at x = {point}: it has a pole or singularity there")
        if germ.order is not None and germ.order <= 0:
            raise NoExpansionError
        return germ

    return beside(piece.stable, point, side, piece.width, _GERM_LENGTH, bounded)


def _first_mismatch(left: Piece, right: Piece) -> sympy.Expr:
    point, difference = left.high, right.stable - left.stable
    below, above = bounded_germ(left, point, -1), bounded_germ(right, point, 1)
    known = min((float(germ.order) for germ in (below, above) if germ.order is not None), default=math.inf)
    orders = sorted(below.terms | above.terms, key=lambda order: float(order[0]))
    rough = next((power for power, logs in orders if logs or not power.is_Integer), sympy.oo)
    for power in (power for power, logs in orders if not logs and power < min(rough, known)):
        with precision(telling_bits(left.stable + right.stable)):
            gap = above.terms.get((power, 0), arb(0)) - (-1) ** int(power) * below.terms.get((power, 0), arb(0))
        if sign_at(difference, point, int(power), gap):
            return power
    is_cut_short = bool(orders) and known < math.inf
    if rough == sympy.oo and is_cut_short and any(_branches(piece.stable, point) for piece in (left, right)):
        assume(f"the formula is smooth at x = {point}", order=math.ceil(known))
    elif _is_analytic(difference, point):
        return min(rough, _first_difference(left, right))
    return rough


def _branches(expression: sympy.Expr, point: Point) -> bool:
    """Whether it holds a root or logarithm that is singular at the point."""
    roots = (power for power in expression.atoms(sympy.Pow) if not power.exp.is_Integer)
    return not all(_is_analytic(node, point) for node in (*roots, *expression.atoms(sympy.log)))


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
