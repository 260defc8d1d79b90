"""What is proven of an activation's shape on the whole line. Whatever has no proof is reported as absent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy

from eftsym.activation.breakpoints import Breakpoint, one_sided_limit
from eftsym.activation.pieces import Piece
from eftsym.certify.balls import precision
from eftsym.certify.equality import SECONDS, is_zero
from eftsym.certify.points import Point, sign_of
from eftsym.certify.signs import vanishes_at, vanishes_between
from eftsym.certify.taylor import expander
from eftsym.core.budget import within
from eftsym.core.vocabulary import x

_BITS = 200
_PERIODS = {sympy.floor: 1, sympy.ceiling: 1, sympy.sin: 2 * sympy.pi, sympy.cos: 2 * sympy.pi}


class Homogeneous(NamedTuple):
    """σ(x) is `right`·x^degree for x > 0, and `left`·|x|^degree for x < 0."""

    degree: sympy.Expr
    left: sympy.Expr
    right: sympy.Expr


class Slopes(NamedTuple):
    """σ is one straight line through 0 on each side, so its averages are exact at every variance."""

    left: sympy.Expr
    right: sympy.Expr

    @property
    def second_moment(self) -> sympy.Expr:
        """E σ² at variance 1, which is also E σ′²."""
        return (self.left**2 + self.right**2) / 2

    @property
    def fourth_moment(self) -> sympy.Expr:
        return 3 * (self.left**4 + self.right**4) / 2


class Drift(NamedTuple):
    """σ(x) is `slope`·x plus a function with this `period`."""

    slope: sympy.Expr
    period: sympy.Expr


@dataclass(frozen=True, eq=False)
class Structure:
    """`is_known` says that the pieces cover the whole line, and rest on no assumption."""

    expression: sympy.Expr
    pieces: Sequence[Piece]
    breakpoints: Sequence[Breakpoint]
    is_known: bool

    @cached_property
    def homogeneous(self) -> Homogeneous | None:
        """None unless σ(ax) = a^degree σ(x) for every a > 0."""
        rough = [point for point in self.breakpoints if point.roughness != sympy.oo]
        if not self.is_known or any(point.point.exact != 0 for point in rough):
            return None
        degree = rough[0].roughness if rough else _leading_power(self.pieces[-1])
        if not all(_vanishes(degree * piece.stable - x * piece.derivative, piece) for piece in self.pieces):
            return None
        return Homogeneous(degree, _factor(self.pieces[0], -1, degree), _factor(self.pieces[-1], 1, degree))

    @cached_property
    def drift(self) -> Drift | None:
        """None unless σ is a straight line plus steps or waves that repeat."""
        waves = [node for node in self.expression.atoms(*_PERIODS) if node.has(x)]
        periods = [_PERIODS[node.func] / node.args[0].diff(x) for node in waves]
        if not waves or not all((period / periods[0]).is_Rational and period.is_number for period in periods):
            return None
        common = abs(periods[0]) * math.lcm(*((period / periods[0]).p for period in periods))
        for period in (common / 2, common):
            rise = sympy.expand_mul(_floors_facing_right(self.expression.xreplace({x: x + period}) - self.expression))
            if rise.is_number:
                return Drift(rise / period, period)
        return None

    @cached_property
    def slopes(self) -> Slopes | None:
        """None unless σ(ax) = aσ(x) for every a > 0."""
        found = self.homogeneous
        return Slopes(-found.left, found.right) if found and found.degree == 1 else None

    @cached_property
    def is_linear(self) -> bool:
        """Whether σ is a multiple of x."""
        return self.slopes is not None and is_zero(self.slopes.left - self.slopes.right)

    @cached_property
    def is_constant(self) -> bool:
        return self.is_affine and _vanishes(self.pieces[0].stable, self.pieces[0], 1)

    @cached_property
    def is_affine(self) -> bool:
        """Whether σ is one straight line."""
        return all(point.roughness == sympy.oo for point in self.breakpoints) and self.has_straight_pieces

    @cached_property
    def has_straight_pieces(self) -> bool:
        return self.is_known and all(_vanishes(piece.stable, piece, 2) for piece in self.pieces)

    @cached_property
    def has_constant_square(self) -> bool:
        """Whether σ² is constant, as the sign's is."""
        square = self.pieces[0].stable ** 2
        return (
            self.is_known
            and all(_vanishes(piece.stable, piece, 1) for piece in self.pieces)
            and all(_vanishes(piece.stable**2 - square, piece) for piece in self.pieces)
        )

    @cached_property
    def bends_only_at_zeros(self) -> bool:
        """Whether σσ″ vanishes everywhere, kinks included. Then χ∥ = χ⊥ at every variance."""
        return self.has_straight_pieces and all(
            point.roughness == sympy.oo or (point.roughness > 0 and vanishes_at(piece.stable, point.point))
            for piece, point in zip(self.pieces, self.breakpoints, strict=False)
        )

    @property
    def beside_origin(self) -> tuple[Piece, Piece]:
        """The pieces just below and just above x = 0."""
        pieces = self.pieces
        return next(p for p in pieces if float(p.high) >= 0), next(p for p in pieces if float(p.high) > 0)

    @cached_property
    def passes_through_origin(self) -> bool:
        """Whether σ(x) tends to 0 from both sides of x = 0. This needs no knowledge of the far pieces."""
        origin, (below, above) = Point(sympy.S.Zero), self.beside_origin
        return all(
            vanishes_at(piece.stable, origin) or one_sided_limit(piece, origin, side).is_zero()
            for piece, side in ((below, -1), (above, 1))
        )

    @cached_property
    def parity(self) -> int:
        """1 if σ is even, −1 if it is odd, and 0 otherwise. Single points do not count."""
        whole, mirrored = (_floors_facing_right(self.expression.xreplace({x: side * x})) for side in (1, -1))
        return next((sign for sign in (1, -1) if whole == sign * mirrored or self._pieces_mirror(sign)), 0)

    def _pieces_mirror(self, sign: int) -> bool:
        return self.is_known and all(
            _are_opposite(piece.low, mirror.high)
            and _vanishes(piece.stable - sign * mirror.stable.xreplace({x: -x}), piece)
            for piece, mirror in zip(self.pieces, reversed(self.pieces), strict=True)
        )


def _vanishes(expression: sympy.Expr, piece: Piece, order: int = 0) -> bool:
    return vanishes_between(expression, piece.low, piece.high, order)


def _leading_power(piece: Piece) -> sympy.Expr:
    """The degree of a monomial. Any other smooth formula is tried for a straight line."""
    _, power = piece.expression.as_independent(x, as_Add=False)
    return power.exp if power.is_Pow and power.base == x else sympy.Integer(int(power != 1))


def _factor(outermost: Piece, side: int, degree: sympy.Expr) -> sympy.Expr:
    inner = side * float(outermost.low if side > 0 else outermost.high)
    distance = sympy.Integer(1 + math.floor(max(inner, 0)))
    value = outermost.expression.xreplace({x: side * distance}) / distance**degree
    return within(SECONDS, lambda: sympy.simplify(value), value) if value.atoms(sympy.Function) else value


def _are_opposite(first: Point, second: Point) -> bool:
    if first.is_infinite or second.is_infinite:
        return first.is_infinite and second.is_infinite
    if first.exact is not None and second.exact is not None:
        return is_zero(first.exact + second.exact)
    first, second = (first, second) if second.root_of else (second, first)
    assert second.root_of is not None
    equation, order = second.root_of[0].xreplace({x: -x}), second.root_of[1]
    with precision(_BITS):
        if not first.ball().overlaps(-second.ball()):
            return False
        around = expander(equation, order + 2)(first.ball().union(-second.ball()))
    # Both are roots of one function, which is monotone between them.
    return around is not None and sign_of(around[order + 1]) != 0 and vanishes_at(equation, first, order)


def _floors_facing_right(expression: sympy.Expr) -> sympy.Expr:
    """One spelling for the floor or ceiling of ax + b, which holds except at the steps."""

    def respelt(node: sympy.Expr) -> sympy.Expr:
        offset, rest = sympy.expand_mul(node.args[0]).as_independent(x, as_Add=True)
        slope, shift = rest / x, int(isinstance(node, sympy.ceiling))
        if not (slope.is_number and slope.is_nonzero and offset.is_Rational):
            return node
        if slope < 0:
            return shift - 1 - (-offset // 1) - sympy.floor(-rest + -offset % 1)
        return shift + offset // 1 + sympy.floor(rest + offset % 1)

    return expression.replace(lambda node: isinstance(node, sympy.floor | sympy.ceiling), respelt)
