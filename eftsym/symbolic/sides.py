"""A formula between its kinks, free of switches. The kinks may move with the parameters."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise, product
from typing import NamedTuple

import sympy
from sympy import Expr, S
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from eftsym.activation.clipping import clipped_inside
from eftsym.core.vocabulary import SWITCHES, x
from eftsym.symbolic.cases import Cases, Piece, Sample, exact_pieces
from eftsym.symbolic.fractions import factored
from eftsym.symbolic.terms import MOST_TERMS, NoRule

_SCALES = (1, 32, -1, -32)
_ENOUGH_PIECES = 6  # Other cases are not tried then.
_ROUNDINGS = (sympy.floor, sympy.ceiling)


class Split(NamedTuple):
    """The pieces from left to right, where the `assumptions` hold, as they do at the `sample` of the parameters."""

    pieces: tuple[Piece, ...]
    assumptions: tuple[Boolean, ...]
    sample: Sample

    @property
    def kinks(self) -> list[Expr]:
        return [piece.low for piece in self.pieces[1:]]

    @property
    def variety(self) -> int:
        """How many different formulas the pieces have. A case in which some branch is never taken has fewer."""
        return len({piece.expression for piece in self.pieces})

    def rules_out_zero(self, constant: Expr) -> bool:
        """Whether the assumptions fix its sign."""
        cases = Cases(self.sample)
        with suppress(NoRule):
            return cases.order(constant, S.Zero) != 0 and set(cases.assumptions) <= set(self.assumptions)
        return False


def sample_values(parameters: Iterable[sympy.Symbol]) -> Sample:
    """Distinct values in (0, 1), where the parameters of activations usually lie."""
    return {symbol: sympy.Rational(2, 5 + 2 * index) for index, symbol in enumerate(sorted(parameters, key=str))}


def split(expression: Expr) -> Split:
    """Where the switches depend on the parameters, the case with the most variety among a few that are tried.

    >>> a, b = sympy.symbols("a b", real=True)
    >>> found = split(sympy.Min(sympy.Max(x, a), b))
    >>> found.kinks, found.assumptions
    ([a, b], (a < b,))
    """
    usual = sample_values(expression.free_symbols - {x})
    if not usual:
        pieces = exact_pieces(expression)
        return Split(pieces, (), {}) if pieces else _Resolver({}, expression).split()
    rising = dict(zip(usual, reversed(usual.values()), strict=True))
    cases: list[Split] = []
    for scale, sample in product(_SCALES, [usual, rising][: len(usual)]):
        with suppress(NoRule):
            cases.append(_Resolver({symbol: scale * value for symbol, value in sample.items()}, expression).split())
            if not cases[-1].assumptions or len(cases[-1].pieces) > _ENOUGH_PIECES:
                break
    if not cases:
        raise NoRule
    return max(cases, key=lambda case: (case.variety, case.kinks != [0] and case.sample == rising))


def sides(expression: Expr) -> tuple[Expr, Expr, list[Boolean]]:
    """The formula for x < 0 and for x > 0, and what that assumes of the parameters. Raises NoRule at other kinks."""
    found = split(expression)
    if any(kink != 0 for kink in found.kinks):
        raise NoRule
    return found.pieces[0].expression, found.pieces[-1].expression, list(found.assumptions)


def facing(found: Split) -> list[tuple[Piece, Expr]] | None:
    """Pieces of σ(x), each with σ(−x) on it. None if the assumptions leave open how the two sets of kinks lie."""
    cases, pieces = Cases(found.sample), []
    mirrored = [Piece(each.expression.xreplace({x: -x}), -each.high, -each.low) for each in reversed(found.pieces)]
    own, low, index, other = found.pieces, -sympy.oo, 0, 0
    with suppress(NoRule):
        while index < len(own):
            order = cases.order(own[index].high, mirrored[other].high)
            high = own[index].high if order <= 0 else mirrored[other].high
            pieces.append((Piece(own[index].expression, low, high), mirrored[other].expression))
            low, index, other = high, index + (order <= 0), other + (order >= 0)
        if set(cases.assumptions) <= set(found.assumptions):
            return pieces
    return None


class _Resolver(Cases):
    def __init__(self, sample: Sample, expression: Expr) -> None:
        super().__init__(sample)
        self._whole = self._clipped(expression)
        self._constants = {each for each in self._whole.atoms(sympy.Max, sympy.Min) if not each.has(x)}

    def split(self) -> Split:
        found = list(islice(self._resolved(Piece(self._whole, -sympy.oo, sympy.oo)), MOST_TERMS))
        if found[-1].high is not sympy.oo:
            raise NoRule
        starts = [found[0], *(right for left, right in pairwise(found) if left.expression != right.expression)]
        ends = [*(piece.low for piece in starts[1:]), sympy.oo]
        pieces = tuple(piece._replace(high=end) for piece, end in zip(starts, ends, strict=True))
        return Split(pieces, tuple(dict.fromkeys(self.assumptions)), self.sample)

    def _clipped(self, expression: Expr) -> Expr:
        """Moving a clip inside a rounding needs the sign of the rounding's step."""
        rounded = [
            term for term in expression.atoms(sympy.Mul) if any(isinstance(each, _ROUNDINGS) for each in term.args)
        ]
        symbols = {symbol for term in rounded for symbol in term.as_independent(x)[0].free_symbols}
        signed = {
            symbol: sympy.Dummy(positive=self.sign(symbol) > 0, real=True, nonzero=True)
            for symbol in sorted(symbols, key=str)
        }
        return clipped_inside(expression.xreplace(signed)).xreplace({new: old for old, new in signed.items()})

    def _resolved(self, whole: Piece) -> Iterator[Piece]:
        switch = _innermost_switch(whole.expression, self._constants)
        if switch is None:
            yield whole
            return
        for value, low, high in self._settled(switch, whole.low, whole.high):
            yield from self._resolved(Piece(whole.expression.xreplace({switch: value}), low, high))

    def _settled(self, switch: sympy.Basic, low: Expr, high: Expr) -> list[Piece]:
        first, *rest = switch.args
        if isinstance(switch, _ROUNDINGS):
            return self._rounded(switch, low, high)
        scale, first = factored(first).as_independent(x, as_Add=False) if isinstance(switch, sympy.Abs) else (1, first)
        is_comparison = isinstance(switch, Relational | sympy.Max | sympy.Min)

        def value(sign: Expr) -> sympy.Basic:
            if isinstance(switch, sympy.Max | sympy.Min):
                winner = first if (sign == 1) == isinstance(switch, sympy.Max) else rest[0]
                return switch.func(winner, *rest[1:])
            if isinstance(switch, sympy.Abs):
                return abs(scale) * sign * first
            return switch.func(sign, *([0] if is_comparison else rest))

        signs = self.signs(first - rest[0] if is_comparison else first, low, high)
        return [piece._replace(expression=value(piece.expression)) for piece in signs]

    def _rounded(self, switch: Expr, low: Expr, high: Expr) -> list[Piece]:
        """Settled on the level that the middle of the interval has, and left as it is on both sides of that."""
        argument = switch.args[0]
        if {low, high} & {sympy.oo, -sympy.oo}:
            raise NoRule
        level = sympy.floor(argument.xreplace({x: (low + high) / 2}).xreplace(self.sample))
        value = level + int(isinstance(switch, sympy.ceiling))
        signs = self.signs((argument - level) * (level + 1 - argument), low, high)
        if not any(piece.expression == 1 for piece in signs):
            raise NoRule
        return [piece._replace(expression=value if piece.expression == 1 else switch) for piece in signs]


def _innermost_switch(node: sympy.Basic, constants: Collection[Expr]) -> sympy.Basic | None:
    """It holds x, or is what another has left of a maximum or minimum. Those among the `constants` need no case."""
    if node in constants or (isinstance(node, Expr) and not node.has(x, sympy.Max, sympy.Min)):
        return None
    parts = [node.args[0].cond] if isinstance(node, sympy.Piecewise) else node.args  # The rest may never be reached.
    inner = next((switch for part in parts if (switch := _innermost_switch(part, constants)) is not None), None)
    return node if inner is None and isinstance(node, (Relational, *SWITCHES)) else inner
