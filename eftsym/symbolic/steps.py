"""A piecewise formula in the normal form: one piece on the whole line, and a step outwards from it at each kink.

All terms with the same exponential share their steps, so a pair of kinks gives one Φ₂ for each pair of exponentials.
"""

from collections.abc import Sequence
from itertools import pairwise

import sympy
from sympy import Expr, S

from eftsym.core.vocabulary import x
from eftsym.symbolic.cases import Piece, Sample
from eftsym.symbolic.fractions import factored
from eftsym.symbolic.terms import Gate, NoRule, Shape, Terms, terms_of, times, total


def stepped(pieces: Sequence[Piece], sample: Sample, like: Sequence[Piece] = ()) -> Terms:
    """The steps lead away from the piece that is best for the pieces `like`, which have the same ends.

    >>> terms = stepped([Piece(S.Zero, -sympy.oo, S.One), Piece(x, S.One, sympy.oo)], {})
    >>> [(shape.power, shape.gates) for shape in terms]
    [(1, (Gate(slope=1, offset=-1, blur=0, kind='step'),))]
    """
    if any(not power.exp.is_Integer for piece in pieces for power in _powers_of_x(piece.expression)):
        raise NoRule
    usual, on_pieces = _base(like or pieces, sample), [terms_of(piece.expression) for piece in pieces]
    items: list[tuple[Shape, Expr]] = []
    for shape in dict.fromkeys(shape for terms in on_pieces for shape in terms):
        weights = [terms.get(shape, S.Zero) for terms in on_pieces]
        base = usual if shape.growth == (0, 0) else _without(shape, on_pieces, usual)
        items.append((shape, weights[base]))
        for index, piece in enumerate(pieces[1:]):
            side = _side(index, base)
            step = Shape(gates=(Gate(side, -side * piece.low, S.Zero, "step"),))
            if (change := factored(weights[index + 1] - weights[index])) != 0:
                items += times({shape: change}, {step: side}).items()
    return total(items)


def jumps(pieces: Sequence[Piece]) -> dict[Expr, Expr]:
    """By their places. Some may be zero in disguise."""
    heights = {b.low: factored((b.expression - a.expression).xreplace({x: b.low})) for a, b in pairwise(pieces)}
    return {place: height for place, height in heights.items() if height != 0}


def masses(heights: dict[Expr, Expr]) -> Terms:
    """What jumps add to the derivative."""
    return {Shape(gates=(Gate(S.One, -place, S.Zero, "mass"),)): height for place, height in heights.items()}


def slopes(pieces: Sequence[Piece]) -> list[Piece]:
    return [piece._replace(expression=piece.expression.diff(x)) for piece in pieces]


def _powers_of_x(expression: Expr) -> list[Expr]:
    return [power for power in expression.atoms(sympy.Pow) if power.base.has(x)]


def _side(kink: int, base: int) -> Expr:
    return S.One if kink >= base else S.NegativeOne


def _without(shape: Shape, on_pieces: Sequence[Terms], usual: int) -> int:
    """The nearest piece that lacks this exponential. Continued past its own pieces, it would grow and then cancel."""
    free = [index for index, terms in enumerate(on_pieces) if all(each.growth != shape.growth for each in terms)]
    return min(free, key=lambda index: abs(index - usual), default=usual)


def _base(pieces: Sequence[Piece], sample: Sample) -> int:
    """Mirrored kinks share their Φ₂ if their steps point apart. Otherwise the simplest piece gives the fewest terms."""

    def cost(base: int) -> tuple[int, int, Expr]:
        expression, low, high = pieces[base]
        thresholds = {_side(index, base) * piece.low for index, piece in enumerate(pieces[1:])}
        size = sum(1 + shape.power + 4 * (shape.growth != (0, 0)) for shape in terms_of(expression))
        return len(thresholds), size, max(low.xreplace(sample), -high.xreplace(sample), S.Zero)

    return min(range(len(pieces)), key=cost)
