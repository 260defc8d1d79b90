"""An activation function that is known to be real, bounded near every point and square-integrable."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import sympy
from flint import arb

from eftsym.activation.breakpoints import Breakpoint, meeting
from eftsym.activation.pieces import Piece, find_pieces
from eftsym.certify.integrals import Stretch, WindowTooNarrowError, gaussian_integrals
from eftsym.certify.points import sign_inside
from eftsym.certify.tails import LOG, Growth, NoBoundError, gaussian_tail, growth
from eftsym.core.budget import within
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.vocabulary import x

Integrands = Callable[[sympy.Expr, sympy.Expr], Sequence[sympy.Expr]]
"""From σ and σ′ on a piece, to the functions whose expectations are wanted."""

_FIRST_WINDOW = 16.3
_FAR = 2.0**40
_PARITY_SECONDS = 0.3
_ANALYSIS_SECONDS = 30


class Activation:
    def __init__(self, expression: sympy.Expr, window: float = _FIRST_WINDOW) -> None:
        self.expression = expression
        self.window = window
        self.pieces = find_pieces(expression, window)
        self.resolved = tuple(piece for piece in self.pieces if not piece.tail_only)
        self.breakpoints: tuple[Breakpoint, ...] = tuple(meeting(*pair) for pair in pairwise(self.resolved))
        self.tails = _tail(self.pieces[0], -1), _tail(self.pieces[-1], 1)
        if self._vanishes(lambda piece: piece.stable):
            raise InputError("zero", "the formula is identically zero, so no network can be normalised with it")

    def __reduce__(self) -> tuple[object, ...]:
        return analyse, (self.expression, self.window)

    def _vanishes(self, part: Callable[[Piece], sympy.Expr]) -> bool:
        return not any(sign_inside(part(piece), piece.low, piece.high) for piece in self.resolved)

    @property
    def is_complete(self) -> bool:
        """Whether the pieces are known on the whole line."""
        return len(self.resolved) == len(self.pieces)

    @cached_property
    def roughness(self) -> sympy.Expr:
        return min((point.roughness for point in self.breakpoints), default=sympy.oo)

    @cached_property
    def is_constant(self) -> bool:
        return self.roughness == sympy.oo and self._vanishes(lambda piece: piece.derivative)

    @cached_property
    def is_linear(self) -> bool:
        """Whether it is a multiple of x."""
        return self.roughness == sympy.oo and self._vanishes(lambda piece: piece.stable - x * piece.derivative)

    @cached_property
    def parity(self) -> int:
        """1 if it is proven even, −1 if odd, and 0 otherwise."""
        pairs = list(zip(self.resolved, reversed(self.resolved), strict=True))
        if any(float(piece.low) != -float(mirror.high) for piece, mirror in pairs):
            return 0
        if any(piece.low.exact is not None and mirror.high.exact != -piece.low.exact for piece, mirror in pairs):
            return 0
        return next((sign for sign in (1, -1) if all(_mirrors(*pair, sign) for pair in pairs)), 0)

    def describe_growth(self) -> str:
        left, right = map(_growth_in_words, self.tails)
        return f"{left} on both sides" if left == right else f"{left} on the left, {right} on the right"

    def widened(self, radius: float) -> "Activation":
        """The same activation, with its pieces known at least out to `radius`."""
        return self if self.is_complete or radius <= self.window else analyse(self.expression, radius + 0.3)

    def enclose(self, integrands: Integrands, bits: int) -> list[arb]:
        """Certified E f(Z) for each integrand f, Z standard normal."""
        stretches = [
            Stretch(integrands(piece.stable, piece.derivative), piece.low, piece.high, piece.tail_only)
            for piece in self.pieces
        ]
        try:
            return gaussian_integrals(stretches, bits)
        except WindowTooNarrowError as narrow:
            return analyse(self.expression, max(narrow.radius, 1.15 * self.window) + 0.3).enclose(integrands, bits)


@lru_cache(maxsize=256)
def analyse(expression: sympy.Expr, window: float = _FIRST_WINDOW) -> Activation:
    activation = within(_ANALYSIS_SECONDS, lambda: Activation(expression, window), None)
    if activation is None:
        raise UndecidedError("time", f"the pieces of the formula were not found in {_ANALYSIS_SECONDS} s, the limit")
    return activation


def _tail(piece: Piece, side: int) -> Growth:
    direction = "−∞" if side < 0 else "∞"
    inner = piece.high if side < 0 else piece.low
    try:
        bound = growth(piece.stable, side, max(_FAR, 2 * side * float(inner)))
    except NoBoundError:
        raise UndecidedError("tail", f"cannot bound the formula as x → {direction}: it may have poles there") from None
    if not gaussian_tail(bound * bound).is_finite():
        raise InputError(
            "not-integrable",
            f"the formula grows too fast as x → {direction}: its second moment is finite only below exp(x²/4)",
        )
    return bound


def _mirrors(piece: Piece, mirror: Piece, sign: int) -> bool:
    difference = piece.expression - sign * mirror.expression.xreplace({x: -x})
    if difference == 0:
        return True
    if sign_inside(difference, piece.low, piece.high):
        return False
    return within(_PARITY_SECONDS, lambda: sympy.cancel(sympy.expand(difference.rewrite(sympy.exp))) == 0, False)


def _growth_in_words(bound: Growth) -> str:
    powers = [power for power, value in (bound.high or {}).items() if power > 0 and abs(float(value)) > 1e-9]
    if bound.high is None or not powers or bound.high[max(powers)] < 0:
        return "bounded"
    if max(powers) > LOG:
        return "at most exponential" if max(powers) <= 1 else "faster than exponential"
    degree = float(bound.high[LOG])
    return "at most linear" if degree <= 1 else f"at most like |x|^{degree:.3g}"
