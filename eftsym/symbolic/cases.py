"""Where a function of x is positive, in the case to which sample values of its parameters belong."""

from itertools import pairwise
from typing import NamedTuple

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.activation.activation import analyse
from eftsym.core.errors import EftsymError
from eftsym.core.vocabulary import x
from eftsym.symbolic.fractions import coefficients, factored
from eftsym.symbolic.terms import NoRule

Sample = dict[sympy.Symbol, Expr]

_ODD_AND_RISING = (sympy.erf, sympy.sinh, sympy.tanh, sympy.atan, sympy.asinh)


class Piece(NamedTuple):
    expression: Expr
    low: Expr
    high: Expr


def exact_pieces(expression: Expr) -> tuple[Piece, ...]:
    """Empty unless the analysis of the formula has proven them, and knows their ends in closed form."""
    try:
        activation = analyse(expression)
    except EftsymError:
        raise NoRule from None
    if not activation.has_exact_pieces:
        return ()
    return tuple(Piece(piece.expression, piece.low.exact, piece.high.exact) for piece in activation.pieces)


class Cases:
    """Takes every sign as it is at the sample, and notes what that assumes. Raises NoRule where it cannot tell."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.assumptions: list[Boolean] = []

    def order(self, first: Expr, second: Expr) -> int:
        """The sign of first − second, either of which may be infinite."""
        if first == second:
            return 0
        if {first, second} & {sympy.oo, -sympy.oo}:
            return 1 if first is sympy.oo or second is -sympy.oo else -1
        return self.sign(first - second)

    def signs(self, value: Expr, low: Expr, high: Expr) -> list[Piece]:
        """The interval, cut into pieces whose expressions are the signs of `value`."""
        last, roots = self._roots(value)
        pieces = [Piece(sympy.Integer(last), low, high)]
        for root in roots:
            pieces = [part for piece in pieces for part in self._flipped_below(piece, root)]
        return pieces

    def _flipped_below(self, piece: Piece, root: Expr) -> list[Piece]:
        sign, low, high = piece
        # Of the two comparisons, only those that decide the case are assumed.
        if high is not sympy.oo and (root - high).xreplace(self.sample) >= 0 and self.order(root, high) >= 0:
            return [Piece(-sign, low, high)]
        if self.order(root, low) <= 0 or self.order(root, high) >= 0:
            return [piece]
        return [Piece(-sign, low, root), Piece(sign, root, high)]

    def _roots(self, value: Expr) -> tuple[int, list[Expr]]:
        """The sign for large x, and the places at which it changes."""
        constant, varying = factored(value).as_independent(x, as_Add=False)
        last = self.sign(constant)
        roots: list[Expr] = []
        for base, power in varying.as_powers_dict().items() if varying.has(x) else ():
            if power.is_odd and not base.is_positive:
                sign, own = self._roots_of_factor(base)
                last, roots = last * sign, roots + own
        return last, roots

    def _roots_of_factor(self, factor: Expr) -> tuple[int, list[Expr]]:
        weights = coefficients(factor, x) if factor.is_polynomial(x) else []
        if len(weights) == 2:
            return self.sign(weights[1]), [factored(-weights[0] / weights[1])]
        if len(weights) == 3:
            centre = factored(-weights[1] / weights[2] / 2)
            square = factored(centre**2 - weights[0] / weights[2])
            roots = [centre - sympy.sqrt(square), centre + sympy.sqrt(square)] if self.sign(square) > 0 else []
            return self.sign(weights[2]), roots
        if factor.free_symbols == {x} and (pieces := exact_pieces(sympy.sign(factor))):
            return int(pieces[-1].expression), [b.low for a, b in pairwise(pieces) if a.expression != b.expression]
        offset, multiple = factor.as_independent(x, as_Add=True)
        weight, function = multiple.as_independent(x, as_Add=False)
        if isinstance(function, sympy.exp) and self.sign(offset * weight) >= 0:
            return self.sign(weight), []
        if isinstance(function, sympy.exp) or (isinstance(function, _ODD_AND_RISING) and offset == 0):
            sign, roots = self._roots(function.args[0] - (sympy.log(-offset / weight) if offset != 0 else 0))
            return sign * self.sign(weight), roots
        raise NoRule

    def sign(self, constant: Expr) -> int:
        """Each factor gets an assumption of its own."""
        total = 1
        for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(factored(constant))):
            if base == 0:
                return 0
            if not power.is_odd:
                continue
            sign = sympy.sign(base.xreplace(self.sample))
            if sign not in (S.One, S.NegativeOne):
                raise NoRule
            if not (sign * base).is_nonnegative:
                self.assumptions.append(_positive(sympy.expand_mul(sign * base)))
            total *= int(sign)
        return total


def _positive(value: Expr) -> Boolean:
    below, above = sympy.sift(sympy.Add.make_args(value), lambda term: term.could_extract_minus_sign(), binary=True)
    less, more = -sympy.Add(*below), sympy.Add(*above)
    if less.free_symbols and not more.free_symbols:
        number, less = less.as_coeff_Add()
        more -= number
    return sympy.Lt(less, more) if less.free_symbols else sympy.Gt(more, less)
