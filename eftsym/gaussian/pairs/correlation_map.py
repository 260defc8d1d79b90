"""The correlation map κ of one layer at unit variance, accurate in 1 − |κ| however small that is.

The certified κ′(1) and κ(0) normalise the curve, and measure its error.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from flint import acb, arb
from numpy.polynomial.polynomial import polyval

from eftsym.activation.activation import Activation
from eftsym.certify.balls import AnalyticBalls, precision
from eftsym.certify.program import translate
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.averages import MEAN, SECOND_MOMENT, SQUARED_SLOPE, averages_of, has_finite_slope
from eftsym.gaussian.features import features_of
from eftsym.gaussian.pairs.close_pairs import WIDEST_GAP
from eftsym.gaussian.pairs.curve import WORST_ERROR, Curve, End
from eftsym.gaussian.pairs.derivative import Derivative
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array, Number
from eftsym.numerics.interpolation import Interpolant, fit
from eftsym.numerics.wide import Correlation

if TYPE_CHECKING:
    from eftsym.gaussian.pairs.closed import ClosedPairs

_FARTHEST = 400.0
_WIDE_DOUBLES = Arithmetic(56)
_DOUBLE_RADIUS = 25.0


class Step(NamedTuple):
    """κ(u), κ′(u), and an estimate of the absolute error of κ(u)."""

    image: Correlation
    slope: arb
    error: arb


class CorrelationMap(Curve):
    """Without a bias. Its methods run under `precision(arithmetic.working_bits)`."""

    _wants_digits = False

    def __init__(self, activation: Activation, arithmetic: Arithmetic) -> None:
        self.activation, self._wants_digits = activation, not arithmetic.is_double
        averages = averages_of(activation)
        bits = arithmetic.working_bits
        self.at_zero = averages.sharp_enclosure(MEAN**2 / SECOND_MOMENT, bits).mid()
        self.gap_at_zero = averages.sharp_enclosure(1 - MEAN**2 / SECOND_MOMENT, bits).mid()
        with precision(bits):
            self._size = size = (self.gap_at_zero * averages.enclosure(SECOND_MOMENT, bits)).sqrt().mid()
            self._radius = _radius(activation, size, arithmetic.epsilon)
            exceeds_doubles = self._radius > _DOUBLE_RADIUS or abs(size.log()) > 200
            arithmetic = _WIDE_DOUBLES if arithmetic.is_double and exceeds_doubles else arithmetic
            squared_slope = averages.enclosure(SQUARED_SLOPE, bits) / size**2 if has_finite_slope(activation) else None
            derivative = Derivative(activation, arithmetic, 1.0, self._radius, size)
            super().__init__(derivative, activation.structure.parity, squared_slope)

    def mehler_squares(self, count: int) -> Array:
        """The coefficients of u, …, u^count in κ, in units of 1 − κ(0)."""
        # A Hermite function of high order falls only like √φ, so it reaches farther than the quadrature of κ′.
        radius = math.ceil(math.sqrt(2) * self._radius) + 0.0625
        squares = Derivative(self.activation, self.arithmetic, 1.0, radius, self._size).hermite(count)[0] ** 2
        return squares / np.arange(1, count + 1).astype(squares.dtype)

    @cached_property
    def closed(self) -> "ClosedPairs | None":
        """The same map in closed form. Unlike `Dual.closed` it may hold Φ₂, and take a second to derive."""
        from eftsym.gaussian.pairs.closed import closed_pairs

        return closed_pairs(self.activation, bivariate=True)

    def _known_densities(self, side: int) -> Callable[[Array], Array] | None:
        """In many digits, a closed form is quicker than the quadrature past kinks. Jumps alone need neither."""
        derivative = self.derivative
        is_plain = derivative.is_graded or derivative.is_all_jumps or not len(derivative.corners)
        if is_plain or not self._wants_digits or not (closed := self.closed):
            return super()._known_densities(side)

        def density(root: arb) -> arb:
            unit = self._size**2 * root ** (round(float(self.power)) - 2)
            return closed.slopes_near_end(root, side, unit * self.arithmetic.epsilon / 64) / unit

        return lambda roots: self.arithmetic.array(map(density, roots))

    @cached_property
    def middle(self) -> Interpolant:
        """(κ(u) − κ(0))/u and κ′(u) for |u| ≤ 1 − WIDEST_GAP, in units of 1 − κ(0)."""
        arithmetic = self.arithmetic
        squares = self.leading[0] ** 2
        series = np.stack([squares / np.arange(1, len(squares) + 1).astype(squares.dtype), squares], axis=1)
        edges = arithmetic.array(np.array([-1, -6 / 7, -4 / 7, 0, 4 / 7, 6 / 7, 1]) * (1 - WIDEST_GAP))
        return fit(lambda points: polyval(points, series).T, edges, arithmetic, scale=1)

    def _mismatches(self, end: End) -> list[Number]:
        change, density = end.at(arb(WIDEST_GAP).sqrt(), self.arithmetic)
        mismatches = [
            (1 - (1 - WIDEST_GAP) * self.middle.at(1 - WIDEST_GAP)[0]) / (change * self._edge_factor) - 1,
            (self.middle.at(1 - WIDEST_GAP)[1] - density * self._edge_factor / WIDEST_GAP) / (8 * change),
        ]
        if self._squared_slope is not None and (not end.logarithmic or self.activation.roughness >= 1):
            mismatches.append(end.at(arb(0), self.arithmetic)[0] / self._squared_slope - 1)
        return mismatches

    @cached_property
    def _edge_factor(self) -> Number:
        return self.arithmetic.number(arb(WIDEST_GAP).sqrt() ** self.power)

    @cached_property
    def at_minus_one(self) -> tuple[Correlation, arb]:
        """κ(−1) and its error."""
        if self.activation.structure.parity:
            return Correlation.from_gap(arb(1 - self.activation.structure.parity)), arb(0)
        edge = 1 - WIDEST_GAP
        change = self.lower.at(arb(WIDEST_GAP).sqrt(), self.arithmetic)[0] * self._edge_factor
        gap = self.gap_at_zero * (1 + edge * self.middle.at(-edge)[0] + change)
        return Correlation.from_gap(gap.max(arb(0)).min(arb(2))), self.gap_at_zero * self.error

    @property
    def error(self) -> float:
        """Relative to the distance from the nearest of κ(−1), κ(0) and κ(1), in the parts built so far."""
        built = [vars(self)[name].error for name in ("middle", "upper", "lower") if name in vars(self)]
        return max([8 * self.arithmetic.epsilon, *built])

    def step(self, u: Correlation) -> Step:
        distance = u.gap if u.value > 0 else u.rise
        if distance >= WIDEST_GAP:
            return self._middle_step(u.value)
        if distance.is_zero() and u.value > 0:
            slope = arb.pos_inf() if self._squared_slope is None else self._squared_slope * self.gap_at_zero
            return Step(u, slope.mid(), arb(0))
        r = distance.sqrt().mid()
        change, density = (self.upper if u.value > 0 else self.lower).at(r, self.arithmetic)
        factor = self.gap_at_zero * (distance if self.power == 2 else r ** arb(self.power))
        slope = self._slope_at_minus_one(density) if distance.is_zero() else density * factor / distance
        error = self.error * factor * max(abs(change), 1)
        if u.value > 0:
            return Step(Correlation.from_gap((factor * change).min(arb(2))), slope, error)
        start, start_error = self.at_minus_one
        gap, rise = (
            (part + sign * factor * change).max(arb(0)).mid() for part, sign in ((start[1], -1), (start[2], 1))
        )
        return Step(Correlation((1 - gap).mid(), gap, rise), slope, error + start_error)

    def _slope_at_minus_one(self, density: Number) -> arb:
        if self._squared_slope is not None:
            return self.gap_at_zero * density
        return arb("nan") if abs(density) < WORST_ERROR else arb.pos_inf() * arb(density).sgn()

    def _middle_step(self, u: arb) -> Step:
        quotient, slope = self.middle.at(self.arithmetic.number(u))
        change = self.gap_at_zero * u * quotient
        value = (self.at_zero + change).mid()
        image = Correlation(value, (self.gap_at_zero - change).mid(), (1 + value).mid())
        return Step(image, self.gap_at_zero * slope, self.error * self.gap_at_zero * abs(u))


def _radius(activation: Activation, size: arb, epsilon: float) -> float:
    """Where σ′²φ and the jumps have become negligible for good, judged from samples."""
    radius = math.sqrt(-2 * math.log(epsilon)) + 1
    for piece in activation.resolved:
        run = translate(AnalyticBalls(), [piece.derivative, piece.stable])
        low, high = max(float(piece.low), -_FARTHEST), min(float(piece.high), _FARTHEST)
        samples = (side * radius * 1.06**step for side in (-1, 1) for step in range(64))
        for place in (low + 0.01, high - 0.01, *samples, *features_of(activation).edges.tolist()):
            if low < place < high and abs(place) > radius / 1.06:
                slope, value = (abs(part) for part in run(acb(place)))
                height = slope if activation.roughness > 0 else slope + value
                if (height / size) ** 2 * arb(-(place**2) / 2).exp() > epsilon / 1024:
                    radius = abs(place) * 1.06
    if radius >= _FARTHEST:
        raise UndecidedError("resolution", f"the formula has weight beyond |x| = {_FARTHEST:g}, the limit for kernels")
    return math.ceil(radius) + 0.0625


@lru_cache(maxsize=64)
def correlation_map(activation: Activation, arithmetic: Arithmetic = DOUBLES) -> CorrelationMap:
    return CorrelationMap(activation, arithmetic)
