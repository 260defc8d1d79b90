"""One activation at one variance: its means, and its correlation map on arrays, accurate in 1 − |κ|."""

import math
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy
from flint import arb

from eftsym.certify.balls import ball, precision, rational
from eftsym.gaussian.averages import INTEGRANDS, MEAN, SECOND_MOMENT, SQUARED_SLOPE, UNDERFLOW, VARIANCE_RATE
from eftsym.gaussian.mesh import radius_of
from eftsym.gaussian.pairs.close_pairs import WIDEST_GAP
from eftsym.gaussian.pairs.correlation_map import CorrelationMap, correlation_map
from eftsym.gaussian.pairs.curve import Curve, End
from eftsym.gaussian.pairs.derivative import Derivative
from eftsym.gaussian.pairs.disc import DiscMap, disc_map
from eftsym.gaussian.symbolic_means import scaled
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array
from eftsym.numerics.wide import Correlation

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_WIDEST_VARIANCE = 1e200
_SPARE_BITS, _MOST_CANCELLED_BITS = 16, 220
_SPARE_RADIUS = 0.75
_NEGLIGIBLE_SLOPE = 1e-20


class Moments(NamedTuple):
    """Balls: E f, E f² and E f′² for f(z) = σ(deviation·z), and d log E f² / d log variance."""

    mean: arb
    second: arb
    slope: arb
    elasticity: arb


class AtVariance:
    """z ↦ σ(deviation·z), for the σ of `dual`. It stands for the activation at the variances around `variance`.

    A double would round the variance, and only to first order does that matter. A homogeneous σ needs one for all.
    """

    def __init__(
        self,
        dual: "Dual",
        deviation: float,
        arithmetic: Arithmetic,
        is_enclosed: bool,
        variance: arb,
        is_derivative: bool,
    ) -> None:
        self.dual, self.deviation, self.arithmetic = dual, deviation, arithmetic
        self._is_enclosed, self._variance, self._is_derivative = is_enclosed, variance, is_derivative

    def of(self, other: "Dual") -> "AtVariance":
        """A derivative of this formula, at the same deviation."""
        return _at_deviation(other, self.deviation, self.arithmetic, self._is_enclosed, self._variance.man_exp(), True)

    def means(self, variance: arb) -> tuple[arb, arb]:
        """E σ and E σ², at a variance for which this stands."""
        growth = ((variance / self._variance) ** self.moments.elasticity).mid()
        return self.moments.mean * growth.sqrt(), self.moments.second * growth

    @cached_property
    def moments(self) -> Moments:
        """It raises OverflowError above the range of a double, and FloatingPointError below."""
        dual, bits = self.dual, self.arithmetic.working_bits + _SPARE_BITS
        structure, variance = dual.activation.structure, sympy.Rational(self.deviation) ** 2
        wanted = [MEAN, SECOND_MOMENT, VARIANCE_RATE, *[SQUARED_SLOPE] * dual.has_finite_slope]
        if self.deviation == 1:
            found = [dual.certified.enclosure(each, 2 * bits if self.arithmetic.is_double else bits) for each in wanted]
        else:
            found = self._scaled_means(wanted, variance, bits)
        with precision(bits + _MOST_CANCELLED_BITS):
            mean, second, rate, slope = *found[:3], found[3] * ball(variance) if found[3:] else arb.pos_inf()
            power = structure.homogeneous
            elasticity = ball(power.degree) if power else (rate * ball(variance) / second).mid()
            return Moments(arb(0) if structure.parity < 0 else mean, second, slope, elasticity)

    @cached_property
    def _in_doubles(self) -> dict[sympy.Symbol, float]:
        return dict(zip(INTEGRANDS, self.dual.means(self.deviation**2).tolist(), strict=True))

    @property
    def _steepness(self) -> float:
        """κ′(1), roughly."""
        return self.deviation**2 * self._in_doubles[SQUARED_SLOPE] / self._in_doubles[SECOND_MOMENT]

    @cached_property
    def _is_flat(self) -> bool:
        """A derivative's gap is only added to others, so it needs no digits of its own where it is tiny."""
        if self.dual.activation.structure.is_constant:
            return True
        return self._is_derivative and self.deviation != 1 and self._steepness < _NEGLIGIBLE_SLOPE

    def _scaled_means(self, wanted: list[sympy.Symbol], variance: sympy.Expr, bits: int) -> list[arb]:
        rough = self._in_doubles
        if not all(math.isfinite(rough[each]) for each in wanted):
            raise OverflowError
        if rough[SECOND_MOMENT] < UNDERFLOW:
            raise FloatingPointError
        # Where the mean of σ dwarfs its spread, the variance of σ cancels in doubles.
        if self._is_enclosed or (rough[MEAN] ** 2 > 0.75 * rough[SECOND_MOMENT] and not self._is_flat):
            cancelled = 0 if self._is_flat else -math.log2(min(self._steepness, 1) or UNDERFLOW)
            if cancelled > _MOST_CANCELLED_BITS:
                raise FloatingPointError
            if found := self.dual.enclosed(wanted, variance, bits + math.ceil(cancelled)):
                return found
        return [arb(rough[each], self.dual.error * abs(rough[each])) for each in wanted]

    @cached_property
    def layer(self) -> CorrelationMap:
        """Its methods run under `precision(arithmetic.working_bits)`."""
        if self.deviation != 1:
            return _ScaledMap(self.dual, self.deviation, self.moments)
        activation = self.dual.activation
        return (
            correlation_map(activation) if self.arithmetic.is_double else correlation_map(activation, self.arithmetic)
        )

    @property
    def error(self) -> float:
        """That of the `layer`, in the parts built so far."""
        return 0.0 if self._is_flat else self.layer.error

    def disc(self, terms: int | None = None) -> DiscMap:
        """As `Dual.disc`."""
        return disc_map(self.layer, terms)

    def on_arrays(self, gaps: Array, rises: Array) -> Array:
        """1 − κ and 1 + κ as two rows, from 1 − u and 1 + u: doubles, or else wide floats."""
        if self._is_flat:
            return np.array([0 * gaps, 0 * gaps + 2])
        layer = self.layer
        with precision(layer.arithmetic.working_bits):
            if gaps.dtype == object or not layer.arithmetic.is_double:
                starts = (Correlation(((b - a) / 2).mid(), a, b) for a, b in zip(*_wide(gaps, rises), strict=True))
                return np.array([layer.step(u).image[1:] for u in starts], dtype=object).T.astype(gaps.dtype)
            found, unit = np.empty((2, len(gaps))), float(layer.gap_at_zero)
            if (middle := np.minimum(gaps, rises) >= WIDEST_GAP).any():
                u = (rises[middle] - gaps[middle]) / 2
                found[0, middle] = unit * (1 - u * layer.middle(u)[:, 0])
            if (near := gaps < WIDEST_GAP).any():
                found[0, near] = unit * _changes(layer.upper, gaps[near])
            found[1] = 2 - found[0]
            if (far := rises < WIDEST_GAP).any():
                start, changes = layer.at_minus_one[0], unit * _changes(layer.lower, rises[far])
                found[:, far] = float(start.gap) - changes, float(start.rise) + changes
        return found.clip(0, 2)


def _wide(*arrays: Array) -> list[list[arb]]:
    return [[arb(each).mid() for each in array.tolist()] for array in arrays]


def _changes(end: End, distances: Array) -> Array:
    """How far κ is from its value at that end, in units of 1 − κ(0)."""
    roots = np.sqrt(distances)
    places = np.log(roots.clip(1e-300)) if end.logarithmic else roots
    is_below = places < end.table.edges[0]
    changes = end.sign * end.table(places.clip(end.table.edges[0]))[:, 0]
    changes[is_below] = [float(end.at(arb(root), DOUBLES)[0]) for root in roots[is_below].tolist()]
    return changes * distances ** (end.power / 2)


class _ScaledMap(CorrelationMap):
    """In doubles. Analysing the scaled formula instead would take longer than all the rest, at every variance."""

    most_terms = 2_048

    def __init__(self, dual: "Dual", deviation: float, moments: Moments) -> None:
        self.activation, self._deviation = dual.activation, deviation
        self._radius = radius_of(dual.profile, deviation) + _SPARE_RADIUS
        with precision(DOUBLES.working_bits + _SPARE_BITS + _MOST_CANCELLED_BITS):
            spread = moments.second - moments.mean * moments.mean
            self.at_zero, self.gap_at_zero = (1 - spread / moments.second).mid(), (spread / moments.second).mid()
            self.at_zero = arb(0) if moments.mean.is_zero() else self.at_zero
            self._size, slope = spread.mid().sqrt().mid(), (moments.slope / spread).mid()
        derivative = Derivative(self.activation, DOUBLES, deviation, self._radius, self._size)
        parity = self.activation.structure.parity
        Curve.__init__(self, derivative, parity, slope if dual.has_finite_slope else None, deviation**2)

    def mehler_squares(self, count: int) -> Array:
        radius = math.sqrt(2) * self._radius
        squares = Derivative(self.activation, DOUBLES, self._deviation, radius, self._size).hermite(count)[0] ** 2
        return squares / np.arange(1, count + 1)


def at_variance(dual: "Dual", variance: arb, arithmetic: Arithmetic, is_enclosed: bool) -> AtVariance:
    """It raises OverflowError where the variance is too large, and FloatingPointError where it is too small."""
    if dual.activation.structure.homogeneous:
        return _at_deviation(dual, 1.0, arithmetic, True, arb(1).man_exp())
    if not 1 / _WIDEST_VARIANCE < variance < _WIDEST_VARIANCE:
        raise OverflowError if variance > 1 else FloatingPointError
    deviation = sympy.Rational(sympy.Float(rational(variance.sqrt()), precision=arithmetic.bits))
    rounded = ball(deviation**2).mid().man_exp()
    if arithmetic.is_double or deviation == 1:
        return _at_deviation(dual, float(deviation), arithmetic, is_enclosed or deviation == 1, rounded)
    return _at_deviation(_scaled(dual, deviation), 1.0, arithmetic, True, rounded)


@lru_cache(maxsize=256)
def _scaled(dual: "Dual", deviation: sympy.Expr) -> "Dual":
    return type(dual)(scaled(dual.activation.expression, deviation**2))


@lru_cache(maxsize=4096)
def _at_deviation(
    dual: "Dual",
    deviation: float,
    arithmetic: Arithmetic,
    is_enclosed: bool,
    variance: tuple[int, int],
    is_derivative: bool = False,
) -> AtVariance:
    """A ball is no key, so the variance is its mantissa and exponent."""
    return AtVariance(dual, deviation, arithmetic, is_enclosed, arb(variance), is_derivative)
