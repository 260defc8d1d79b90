"""Activations that are one straight line through 0 on each side, whose averages are exact at every variance."""

from functools import lru_cache
from typing import NamedTuple

import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.points import sign_inside
from eftsym.core.vocabulary import x


class Slopes(NamedTuple):
    left: sympy.Expr
    right: sympy.Expr

    @property
    def second_moment(self) -> sympy.Expr:
        """E σ² at variance 1, which is also E σ′²."""
        return (self.left**2 + self.right**2) / 2

    @property
    def fourth_moment(self) -> sympy.Expr:
        return 3 * (self.left**4 + self.right**4) / 2


@lru_cache(maxsize=256)
def invariant_slopes(activation: Activation) -> Slopes | None:
    """None unless σ(λx) = λσ(x) for all λ > 0."""
    pieces = activation.pieces
    if not activation.is_complete or any(float(each.point) != 0 for each in activation.breakpoints):
        return None
    if any(sign_inside(piece.stable - x * piece.derivative, piece.low, piece.high) for piece in pieces):
        return None
    return Slopes(-pieces[0].expression.subs(x, -1), pieces[-1].expression.subs(x, 1))
