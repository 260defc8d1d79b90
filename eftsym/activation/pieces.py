"""Cuts the real line into intervals on each of which a formula is one real, analytic expression."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import sympy
from sympy.core.relational import Relational

from eftsym.activation.clipping import clipped_inside
from eftsym.certify.blurring import without_switches
from eftsym.certify.points import Point, between, coefficients_at, dyadic
from eftsym.certify.roots import roots, too_many_breakpoints
from eftsym.certify.signs import sign_between
from eftsym.certify.tails import NoBoundError, growth
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.stable_forms import analytic_form
from eftsym.core.vocabulary import SWITCHES, x

_RADII = [8.0 * 4**step for step in range(24)]
_OSCILLATING = (sympy.sin, sympy.cos, sympy.tan)


@dataclass(frozen=True)
class Piece:
    """A `tail_only` piece lies beyond the window of a formula whose kinks never end; it is a bound, not a formula."""

    expression: sympy.Expr
    low: Point
    high: Point
    tail_only: bool = False

    @cached_property
    def stable(self) -> sympy.Expr:
        return analytic_form(self.expression)

    @cached_property
    def derivative(self) -> sympy.Expr:
        return self.stable.diff(x)

    @property
    def width(self) -> float:
        return float(self.high) - float(self.low)

    def describe(self) -> str:
        if self.low.is_infinite:
            return "for all x" if self.high.is_infinite else f"for x < {self.high}"
        return f"for x > {self.low}" if self.high.is_infinite else f"for {self.low} < x < {self.high}"


def find_pieces(expression: sympy.Expr, window: float) -> tuple[Piece, ...]:
    """The pieces from left to right. Where the kinks never end, they are resolved for |x| < `window`."""
    pieces: list[Piece] = []
    unfolded = clipped_inside(expression).replace(
        lambda node: isinstance(node, sympy.asin | sympy.acos), _triangle_wave
    )
    for piece in _resolved(Piece(unfolded, Point(-sympy.oo), Point(sympy.oo)), frozenset(), window):
        if pieces and _continues(pieces[-1], piece):
            pieces[-1] = replace(pieces[-1], high=piece.high)
        else:
            pieces.append(piece)
        if len(pieces) > limits.BREAKPOINTS:
            raise too_many_breakpoints()
    return tuple(pieces)


def _triangle_wave(node: sympy.Expr) -> sympy.Expr:
    """asin(sin y) and its kin, as switches: as they stand, their slope is 0/0 at every kink, out to infinity."""
    inner = node.args[0]
    sign, inner = (-1, -inner) if inner.could_extract_minus_sign() else (1, inner)
    if not isinstance(inner, sympy.sin | sympy.cos):
        return node
    angle = inner.args[0] - (sympy.pi / 2 if isinstance(inner, sympy.sin) else 0)
    turns = sympy.floor(angle / (2 * sympy.pi) + sympy.S.Half)
    arcsine = sign * (sympy.pi / 2 - sympy.Abs(angle - 2 * sympy.pi * turns))
    return arcsine if isinstance(node, sympy.asin) else sympy.pi / 2 - arcsine


def _continues(left: Piece, right: Piece) -> bool:
    if left.tail_only or right.tail_only or left.expression != right.expression:
        return False
    return coefficients_at(left.stable, left.high, 2) is not None


def _resolved(whole: Piece, cleared: frozenset[sympy.Expr], window: float) -> Iterator[Piece]:
    """Settle one guard or switch at a time, innermost first, so that each root search sees an analytic function."""
    if whole.expression.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
        raise InputError("undefined", f"the formula is undefined {whole.describe()}")
    if whole.expression.has(sympy.I):
        raise InputError("not-real", f"the formula is not real {whole.describe()}")
    switch = min(_ready_switches(whole.expression), key=_plainness, default=None)
    examined = whole.expression if switch is None else _decider(switch)
    guarded = next((node for node in _guarded_nodes(examined) if node not in cleared), None)
    if switch is None and guarded is None:
        yield whole
        return
    for piece, sign in _by_sign(whole, examined if guarded is None else _guard(guarded), window):
        if piece.tail_only:
            yield replace(piece, expression=without_switches(piece.expression))
        elif guarded is not None:
            _require_domain(guarded, sign, piece)
            yield from _resolved(piece, cleared | {guarded}, window)
        else:
            settled = piece.expression.xreplace({switch: _settled(switch, sign, piece)})
            yield from _resolved(replace(piece, expression=settled), cleared, window)


def _plainness(switch: sympy.Basic) -> tuple[int, int, str]:
    """A mask goes first: it may switch off a part that is undefined elsewhere."""
    return len(list(_guarded_nodes(switch))), sympy.count_ops(switch), str(switch)


def _ready_switches(node: sympy.Basic) -> list[sympy.Basic]:
    if not node.has(x) and not isinstance(node, (Relational, *SWITCHES)):
        return [switch for part in node.args for switch in _ready_switches(part)] if node.has(Relational) else []
    if isinstance(node, sympy.Piecewise):
        return _ready_switches(node.args[0].cond)
    inner = [switch for part in node.args for switch in _ready_switches(part)]
    return inner or ([node] if isinstance(node, (Relational, *SWITCHES)) else [])


def _decider(switch: sympy.Basic) -> sympy.Expr:
    """An expression whose roots are the only places where the switch can flip."""
    if isinstance(switch, Relational | sympy.Max | sympy.Min):
        return switch.args[0] - switch.args[1]
    if isinstance(switch, sympy.floor | sympy.ceiling):
        return sympy.sin(sympy.pi * switch.args[0])
    return switch.args[0]


def _settled(switch: sympy.Basic, sign: int, piece: Piece) -> sympy.Basic:
    if isinstance(switch, Relational):
        return switch.func(sympy.Integer(sign), 0)
    if isinstance(switch, sympy.Max | sympy.Min):
        first_wins = (sign > 0) == isinstance(switch, sympy.Max)
        return switch.func(switch.args[0 if first_wins else 1], *switch.args[2:])
    if isinstance(switch, sympy.Abs):
        return sign * switch.args[0]
    if isinstance(switch, sympy.floor | sympy.ceiling):
        inside = between(piece.low, piece.high, 1 / math.pi)
        (value,) = coefficients_at(analytic_form(switch.args[0]), inside, 1) or []
        nearest = int((value + 0.5).mid().floor().unique_fmpz())
        if sign == 0:
            return sympy.Integer(nearest)
        # The value may lie too near a whole number to be told from it, but the sign of sin(π·value) is known.
        below = nearest - (sign * (-1) ** (nearest % 2) < 0)
        return sympy.Integer(below + isinstance(switch, sympy.ceiling))
    return switch.func(sympy.Integer(sign), *switch.args[1:])


def _guarded_nodes(expression: sympy.Basic) -> Iterator[sympy.Expr]:
    for node in sympy.postorder_traversal(expression):
        if isinstance(node, sympy.Expr) and node.has(x) and not _guard(node).is_positive:
            yield node


def _guard(node: sympy.Expr) -> sympy.Expr:
    """An expression whose roots are the only places where the node itself is not analytic."""
    if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
        return node.base
    if isinstance(node, sympy.log):
        return node.args[0]
    if isinstance(node, sympy.asin | sympy.acos | sympy.atanh):
        return (1 - node.args[0]) * (1 + node.args[0])
    if isinstance(node, sympy.acosh):
        return node.args[0] - 1
    return sympy.cos(node.args[0]) if isinstance(node, sympy.tan) else sympy.S.One


def _require_domain(node: sympy.Expr, sign: int, piece: Piece) -> None:
    if sign == 0:
        raise InputError("undefined", f"{node} is singular {piece.describe()}")
    if sign < 0 and not isinstance(node, sympy.tan) and not (node.is_Pow and node.exp.is_Integer):
        cure = "; for a real root write sign(y)*abs(y)**p" if node.is_Pow else ""
        raise InputError("not-real", f"the formula is not real {piece.describe()}, outside the domain of {node}{cure}")


def _by_sign(whole: Piece, decider: sympy.Expr, window: float) -> Iterator[tuple[Piece, int]]:
    factors = [analytic_form(factor) for factor in _factors(decider)]
    decider = analytic_form(decider)
    if sign_between(decider, whole.low, whole.high) == 0:
        yield whole, 0
        return
    pieces = [whole]
    for factor in factors:
        pieces = [part for piece in pieces for part in ([piece] if piece.tail_only else _cut(piece, factor, window))]
    for piece in pieces:
        yield piece, 0 if piece.tail_only else sign_between(decider, piece.low, piece.high)


def _factors(expression: sympy.Expr) -> list[sympy.Expr]:
    """Parts that hold every root, each without its multiplicity."""
    if not expression.has(x) or expression.is_positive or expression.is_negative:
        return []
    if expression.is_Mul:
        return [factor for part in expression.args for factor in _factors(part)]
    return _factors(expression.base) if expression.is_Pow else [expression]


def _cut(piece: Piece, factor: sympy.Expr, window: float) -> list[Piece]:
    low, low_is_final = _search_end(factor, piece.low, piece.high, -1, window)
    high, high_is_final = _search_end(factor, piece.high, piece.low, 1, window)
    if float(low) > float(high) or low is high:
        return [replace(piece, tail_only=not (low_is_final and high_is_final))]
    cuts = [piece.low if low_is_final else low, *roots(factor, low, high), piece.high if high_is_final else high]
    return [
        *([] if low_is_final else [replace(piece, high=low, tail_only=True)]),
        *(replace(piece, low=start, high=end) for start, end in pairwise(cuts)),
        *([] if high_is_final else [replace(piece, low=high, tail_only=True)]),
    ]


def _search_end(factor: sympy.Expr, end: Point, other: Point, side: int, window: float) -> tuple[Point, bool]:
    """A finite end for the root search, and whether it is proven that no root lies beyond."""
    if not end.is_infinite:
        return end, True
    inner = side * float(other)
    for radius in _RADII:
        if radius > window and factor.has(*_OSCILLATING):
            break
        if _keeps_sign(factor, side, radius):
            return (dyadic(side * radius) if radius > inner else other), True
    return (dyadic(side * window) if window > inner else other), False


def _keeps_sign(factor: sympy.Expr, side: int, radius: float) -> bool:
    try:
        return growth(factor, side, radius).keeps_sign
    except NoBoundError:
        return False
