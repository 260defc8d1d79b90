"""Averages of an activation over one standard Gaussian: enclosed always, and in closed form where a rule applies."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import GUARD_BITS, ball, ball_scalar, bits_for, exact_scalar, precision, sharpened
from eftsym.core.scalar import Scalar
from eftsym.core.vocabulary import x
from eftsym.symbolic.expectations import expectation

if TYPE_CHECKING:
    from eftsym.numerics.arithmetic import Array

_CHECK_BITS = bits_for(20)
_EXTRA_BITS = (0, 64, 256)

UNDERFLOW = 1e-285
"""Below it, a quadrature in doubles has lost terms."""
FAR = 2.0**200
"""Means may follow a power law above this variance, or below its reciprocal."""
SAMPLED_RADIUS = 12.0
"""`Dual.samples` reach this many deviations from the centre."""

MEAN = sympy.Symbol("mean")
SECOND_MOMENT = sympy.Symbol("second_moment", positive=True)
FOURTH_MOMENT = sympy.Symbol("fourth_moment", positive=True)
SQUARED_SLOPE = sympy.Symbol("squared_slope")
VARIANCE_RATE = sympy.Symbol("variance_rate")

INTEGRANDS: dict[sympy.Symbol, Callable[[sympy.Expr, sympy.Expr, sympy.Expr | int], sympy.Expr]] = {
    MEAN: lambda value, slope, q: value,
    SECOND_MOMENT: lambda value, slope, q: value**2,
    FOURTH_MOMENT: lambda value, slope, q: value**4,
    SQUARED_SLOPE: lambda value, slope, q: slope**2,
    # d/dq E σ², with the derivative on the Gaussian, so that it holds at jumps too.
    VARIANCE_RATE: lambda value, slope, q: value**2 * (x**2 / q - 1) / (2 * q),
}
"""From σ, σ′ and the variance."""


def has_finite_slope(activation: Activation) -> bool:
    return activation.has_integrable_slope(2)


class PairAverages(NamedTuple):
    """E σ(X)σ(Y); E Xσ′(X)σ(Y), averaged with its mirror; and E σ′(X)σ′(Y). `error` is relative to the largest."""

    values: "Array"
    scalings: "Array"
    slopes: "Array"
    error: float


class Averages:
    """Evaluates formulas in the symbols MEAN, SECOND_MOMENT, SQUARED_SLOPE and VARIANCE_RATE."""

    def __init__(self, activation: Activation) -> None:
        self.activation = activation
        is_wanted = {SQUARED_SLOPE: has_finite_slope(activation), MEAN: activation.structure.parity >= 0}
        every = SECOND_MOMENT, SQUARED_SLOPE, MEAN, VARIANCE_RATE
        self._wanted = {symbol: INTEGRANDS[symbol] for symbol in every if is_wanted.get(symbol, True)}
        self._enclosed: dict[sympy.Symbol, arb] = {}
        self._enclosed_bits = 0

    @property
    def _is_at_work_limit(self) -> bool:
        """Whether the integrator gave up short of its goal, so that asking for more bits is of no use."""
        reached = [self._enclosed[symbol] for symbol in (SECOND_MOMENT, SQUARED_SLOPE) if symbol in self._enclosed]
        return bool(reached) and all(value.rel_accuracy_bits() < self._enclosed_bits // 2 for value in reached)

    def _enclosures(self, bits: int) -> dict[sympy.Symbol, arb]:
        if bits > self._enclosed_bits and not self._is_at_work_limit:
            wanted = self._wanted.values()
            values = self.activation.enclose(lambda value, slope: [each(value, slope, 1) for each in wanted], bits)
            self._enclosed, self._enclosed_bits = {MEAN: arb(0), **dict(zip(self._wanted, values, strict=True))}, bits
        return self._enclosed

    @cached_property
    def _closed_forms(self) -> dict[sympy.Symbol, sympy.Expr]:
        forms = {} if MEAN in self._wanted else {MEAN: sympy.S.Zero}
        pieces = self.activation.pieces
        if not self.activation.has_exact_pieces:
            return forms
        for symbol, average in self._wanted.items():
            parts = [
                (average(piece.expression, piece.expression.diff(x), 1), piece.low.exact, piece.high.exact)
                for piece in pieces
            ]
            form = expectation(parts)
            if form is not None and self._agrees(symbol, form):
                forms[symbol] = form
        return forms

    def _agrees(self, symbol: sympy.Symbol, form: sympy.Expr) -> bool:
        value = sharpened(lambda: ball(form), _CHECK_BITS, 4096)
        return bool(value.is_finite() and value.overlaps(self._enclosures(_CHECK_BITS)[symbol]))

    def exact(self, formula: sympy.Expr) -> sympy.Expr | None:
        value = formula.xreplace(self._closed_forms)
        return None if value.free_symbols else value

    def enclosure(self, formula: sympy.Expr, bits: int) -> arb:
        """From averages that have `bits` bits each; the formula may cancel some."""
        if (exact := self.exact(formula)) is None:
            return self.quick_enclosure(formula, max(bits, _CHECK_BITS))
        value = sharpened(lambda: ball(exact), bits, 64 * bits)
        if value.rel_accuracy_bits() >= bits or value.rad() < arb(2) ** (-2 * bits):
            return value
        # A steep exponential piece gives a huge multiple of 1 − erf.
        return min(self.quick_enclosure(formula, max(bits, _CHECK_BITS)), value, key=arb.rad)

    def quick_enclosure(self, formula: sympy.Expr, bits: int) -> arb:
        """By quadrature alone, with no search for a closed form."""
        enclosures = self._enclosures(bits)
        with precision(bits + GUARD_BITS):
            return ball(formula, enclosures)

    def sharp_enclosure(self, formula: sympy.Expr, bits: int) -> arb:
        """With `bits` bits of its own, unless it is zero or very near."""
        for extra in _EXTRA_BITS:
            value = self.enclosure(formula, bits + extra)
            if value.rel_accuracy_bits() >= bits - GUARD_BITS // 2:
                break
        return value

    def even_moments(self, order: int, bits: int, evaluations: int) -> list[arb]:
        """The means of the powers 2, 4 and 6 of σ, or at `order` 1 of σ′."""
        return self.activation.enclose(
            lambda *piece: [piece[order] ** power for power in (2, 4, 6)], bits, evaluations=evaluations
        )

    def scalar(self, formula: sympy.Expr, digits: int) -> Scalar:
        if (exact := self.exact(formula)) is not None:
            return exact_scalar(exact, digits)
        return ball_scalar(self.sharp_enclosure(formula, bits_for(digits)), digits, self.activation.enclosure_kind)


@lru_cache(maxsize=256)
def averages_of(activation: Activation) -> Averages:
    return Averages(activation)
