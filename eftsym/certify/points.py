"""Points of the real line, known exactly or as roots, and the behaviour of an expression at them."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TypeVar

import sympy
from flint import arb, ctx

from eftsym.certify.balls import GUARD_BITS, ball, precision, rational
from eftsym.certify.germs import Germ, NoExpansionError, germ_of
from eftsym.certify.taylor import expander
from eftsym.core.errors import UndecidedError

Value = TypeVar("Value")

_LEAST_TELLING_BITS = 400
_INNER_BITS = 40
_GERM_HALVINGS = (3, 6, 12, 24, 48, 96, 192, 384)


@lru_cache(maxsize=4096)
def telling_bits(expression: sympy.Expr) -> int:
    """A precision that tells most values from zero. It grows with the formula's numbers, to see typed differences."""
    longest = max((max(abs(number.p), number.q).bit_length() for number in expression.atoms(sympy.Rational)), default=0)
    return _LEAST_TELLING_BITS + 4 * longest


class Point:
    """An exact constant, or the only root in its enclosure of `root_of`: an expression's derivative of some order."""

    def __init__(
        self,
        exact: sympy.Expr | None,
        enclose: Callable[[], arb] | None = None,
        root_of: tuple[sympy.Expr, int] | None = None,
    ) -> None:
        self.exact, self.root_of = exact, root_of
        self._enclose = enclose

    def ball(self) -> arb:
        return self._enclose() if self._enclose else ball(self.exact)

    def __float__(self) -> float:
        return self._nearest_double

    @cached_property
    def _nearest_double(self) -> float:
        if self.is_infinite:
            return math.inf if self.exact == sympy.oo else -math.inf
        with precision(_LEAST_TELLING_BITS):
            return float(self.ball())

    @property
    def is_infinite(self) -> bool:
        return self.exact is sympy.S.Infinity or self.exact is sympy.S.NegativeInfinity

    def __str__(self) -> str:
        return str(self.exact) if self.exact is not None and len(str(self.exact)) < 30 else f"{float(self):.12g}"

    def __repr__(self) -> str:
        return f"Point({self})"


def dyadic(value: arb | float) -> Point:
    return Point(rational(arb(value)))


def sign_of(value: arb) -> int:
    """0 says that the enclosure holds zero, and not that the value is zero."""
    return 1 if value > 0 else -1 if value < 0 else 0


def coefficients_at(expression: sympy.Expr, point: Point, terms: int) -> list[arb] | None:
    """Taylor coefficients, sharp enough to tell most from zero; None at a singular point."""
    # Far out, a difference such as erf(x) − 1 is as small as exp(−x²) without being zero.
    with precision(telling_bits(expression) + 2 * int(min(abs(float(point)), 128)) ** 2):
        return expander(expression, terms)(point.ball())


def between(low: Point, high: Point, fraction: float = 0.5) -> Point:
    """A rational point inside a finite or infinite interval.

    It has few bits: the true middle of two roots can lie too near a third to be told from it.
    """
    with precision(_LEAST_TELLING_BITS):
        if low.is_infinite and high.is_infinite:
            return dyadic(2 * fraction - 0.5)
        if low.is_infinite or high.is_infinite:
            return dyadic(high.ball() - 1 + fraction if low.is_infinite else low.ball() + fraction)
        width = high.ball() - low.ball()
        if not width > 0:
            raise UndecidedError("roots", f"two kinks or jumps near x = {low} are too close to be told apart")
        grain = arb(2) ** (math.floor(float(width.log_base(2))) - _INNER_BITS)
        return dyadic(((low.ball() + width * fraction) / grain).mid().floor() * grain)


def beside(
    expression: sympy.Expr, point: Point, side: int, room: float, length: int, use: Callable[[Germ], Value]
) -> Value:
    """`use` the germ on ever shorter intervals, none longer than `room`, until it raises no NoExpansionError."""
    widest = min(0, math.floor(math.log2(room))) if room < math.inf else 0
    with precision(max(telling_bits(expression), ctx.prec + GUARD_BITS)):
        for halvings in _GERM_HALVINGS:
            try:
                return use(germ_of(expression, point.ball(), side, arb(2) ** (widest - halvings), length))
            except NoExpansionError:
                continue
    raise UndecidedError(
        "singularity",
        f"the formula is singular at x = {point}, and has no expansion there in powers and logarithms",
    )
