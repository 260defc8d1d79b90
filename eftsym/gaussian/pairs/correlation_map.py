"""The correlation map κ of one layer at unit variance, for any activation, accurate in 1 − |κ|.

Only κ′ = E σ′σ′ is ever computed: by Mehler's series in the middle, and by quadrature near ±1. Integrating it from
the nearest end gives 1 − κ with no cancellation. The two methods meet, and their mismatch measures the error. For a
smooth activation the series may reach ±1 itself; the certified κ′(1) and κ(0) then measure its error.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import sympy
from flint import acb, arb
from numpy.polynomial.polynomial import polyval

from eftsym.activation.activation import Activation
from eftsym.certify.balls import AnalyticBalls, ball, precision
from eftsym.certify.program import translate
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.averages import MEAN, SECOND_MOMENT, SQUARED_SLOPE, averages_of, has_finite_slope
from eftsym.gaussian.features import features_of
from eftsym.gaussian.mesh_checks import held_error
from eftsym.gaussian.pairs.close_pairs import WIDEST_GAP, ClosePairs, doubling_edges
from eftsym.gaussian.pairs.derivative import Derivative, converged_squares, series_near_end
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array, Number
from eftsym.numerics.interpolation import Interpolant, fit
from eftsym.numerics.wide import Correlation

_FARTHEST = 400.0
_WIDE_DOUBLES = Arithmetic(56)
_DOUBLE_RADIUS = 25.0
_WORST_ERROR = 1e-7


class Step(NamedTuple):
    """κ(u), κ′(u), and an estimate of the absolute error of κ(u)."""

    image: Correlation
    slope: arb
    error: arb


@dataclass(frozen=True)
class End:
    """κ near u = ±1, in r = √(1 − |u|): the change from κ(±1) is r^p·change, and κ′ is r^(p−2)·density."""

    table: Interpolant
    power: Number
    logarithmic: bool
    correction: float
    error: float
    sign: int = 1

    def at(self, r: arb, arithmetic: Arithmetic) -> tuple[Number, Number]:
        """(change, density)"""
        place = r.log() if self.logarithmic else r
        lowest = self.table.edges[0]
        if not self.logarithmic or place >= lowest:
            change, density = self.table.at(arithmetic.number(place))
            return self.sign * change, self.sign * density
        # Below the table, the leading term and its first correction, of relative size r^correction, remain.
        change, density = self.table.at(lowest)
        drift, depth = 2 * density - self.power * change, place - lowest
        if r.is_zero():
            return (self.sign * (change - drift / self.correction), self.sign * density) if self.correction else (1, 1)
        extent = (self.correction * depth).expm1() / self.correction if self.correction else depth
        change = change + drift * extent
        return self.sign * change, self.sign * (self.power * change + drift * (self.correction * depth).exp()) / 2


class CorrelationMap:
    """Without a bias. Its methods run under `precision(arithmetic.working_bits)`."""

    def __init__(self, activation: Activation, arithmetic: Arithmetic) -> None:
        self.activation = activation
        averages = averages_of(activation)
        bits = arithmetic.working_bits
        self._second_moment = averages.enclosure(SECOND_MOMENT, bits)
        self._squared_slope = averages.enclosure(SQUARED_SLOPE, bits) if has_finite_slope(activation) else None
        self.at_zero = averages.sharp_enclosure(MEAN**2 / SECOND_MOMENT, bits).mid()
        self.gap_at_zero = averages.sharp_enclosure(1 - MEAN**2 / SECOND_MOMENT, bits).mid()
        with precision(bits):
            self._size = (self.gap_at_zero * self._second_moment).sqrt().mid()
            self._radius = _radius(activation, self._size, arithmetic.epsilon)
            exceeds_doubles = self._radius > _DOUBLE_RADIUS or abs(self._size.log()) > 200
            self.arithmetic = _WIDE_DOUBLES if arithmetic.is_double and exceeds_doubles else arithmetic
            self._exact_power = min(2 * activation.roughness + 1, sympy.Integer(2))
            self.power = self.arithmetic.number(ball(self._exact_power))

    @cached_property
    def _profile(self) -> Derivative:
        profile = Derivative(self.activation, self.arithmetic, self._radius, self._size)
        if self._squared_slope is not None and not profile.is_graded:  # Otherwise `upper` holds it, against 1 − κ(0).
            points, weights, slopes = (part.astype(float) for part in profile.measure(2.0))
            found = weights @ (slopes * np.exp(-(points**2) / 4)) ** 2 / math.sqrt(2 * math.pi)
            held_error([found], [self._squared_slope / self._size**2], 1.0)
        return profile

    def mehler_squares(self, count: int) -> Array:
        """The coefficients of u, …, u^count in κ, in units of 1 − κ(0)."""
        # A Hermite function of high order falls only like √φ, so it reaches farther than the quadrature of κ′.
        profile = Derivative(
            self.activation, self.arithmetic, math.ceil(math.sqrt(2) * self._radius) + 0.0625, self._size
        )
        squares = profile.hermite(count) ** 2
        return squares / np.arange(1, count + 1).astype(squares.dtype)

    @cached_property
    def _leading_squares(self) -> Array:
        """The Taylor coefficients of κ′ that matter in the middle."""
        count = math.ceil(math.log(self.arithmetic.epsilon / 1024) / math.log1p(-WIDEST_GAP))
        return self._profile.hermite(count) ** 2

    @cached_property
    def _all_squares(self) -> Array | None:
        """Enough of them to serve up to ±1, where a smooth activation allows that."""
        if self._squared_slope is None or self.activation.roughness != sympy.oo or self._profile.is_graded:
            return None
        return converged_squares(self._profile, self._leading_squares, self._squared_slope / self._size**2)

    @cached_property
    def middle(self) -> Interpolant:
        """(κ(u) − κ(0))/u and κ′(u) for |u| ≤ 1 − WIDEST_GAP, in units of 1 − κ(0)."""
        arithmetic = self.arithmetic
        squares = self._leading_squares
        series = np.stack([squares / np.arange(1, len(squares) + 1).astype(squares.dtype), squares], axis=1)
        edges = arithmetic.array(np.array([-1, -6 / 7, -4 / 7, 0, 4 / 7, 6 / 7, 1]) * (1 - WIDEST_GAP))
        return fit(lambda points: polyval(points, series).T, edges, arithmetic, scale=1)

    @cached_property
    def upper(self) -> End:
        end = self._end(1)
        change, density = end.at(arb(WIDEST_GAP).sqrt(), self.arithmetic)
        mismatches = [
            (1 - (1 - WIDEST_GAP) * self.middle.at(1 - WIDEST_GAP)[0]) / (change * self._edge_factor) - 1,
            (self.middle.at(1 - WIDEST_GAP)[1] - density * self._edge_factor / WIDEST_GAP) / (8 * change),
        ]
        if self._squared_slope is not None and (not end.logarithmic or self.activation.roughness >= 1):
            mismatches.append(end.at(arb(0), self.arithmetic)[0] * self._size**2 / self._squared_slope - 1)
        # A mismatch is one draw of the error, not its size.
        error = max(end.error, *(2 * abs(float(mismatch)) for mismatch in mismatches))
        if not error < _WORST_ERROR:
            raise UndecidedError("resolution", f"two quadratures of the kernel disagree by {error:.1e}")
        return End(end.table, end.power, end.logarithmic, end.correction, error)

    @cached_property
    def lower(self) -> End:
        if parity := self.activation.structure.parity:
            upper = self.upper
            return End(upper.table, upper.power, upper.logarithmic, upper.correction, upper.error, -parity)
        return self._end(-1)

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

    def _end(self, side: int) -> End:
        arithmetic, power = self.arithmetic, self.power
        logarithmic = self._profile.is_graded
        finest = arithmetic.epsilon**2.2
        other = self._profile if side > 0 else self._profile.mirrored()
        squares = self._all_squares
        pairs = ClosePairs(self._profile, other, power, finest * arithmetic.epsilon**0.75) if squares is None else None
        widest = arithmetic.number(arb(WIDEST_GAP).sqrt().log() if logarithmic else arb(WIDEST_GAP).sqrt())
        plain = [0, *self._profile.features.gradation(math.sqrt(WIDEST_GAP) / 2), widest / 2, widest]
        edges = arithmetic.array(doubling_edges(math.log(finest), widest) if logarithmic else plain)

        def densities(places: Array) -> Array:
            if squares is not None:
                return series_near_end(squares, places**2, side)
            assert pairs is not None
            return arithmetic.array(pairs.density(r) for r in (np.exp(places) if logarithmic else places))

        density = fit(densities, edges, arithmetic, scale=1)

        def with_changes(places: Array) -> Array:
            changes = arithmetic.array(_integrated(density, place, power, logarithmic, arithmetic) for place in places)
            return np.stack([changes, density(places)[:, 0]], axis=1)

        trusted = [edge for edge in density.edges if not logarithmic or edge > math.log(finest) * 0.6]
        table = fit(with_changes, arithmetic.array(trusted), arithmetic, scale=1)
        correction = min(1.0, abs(2 * float(min(self.activation.roughness, sympy.Integer(2))) - 1))
        # A power of r that is formed from log r takes on the rounding of that logarithm.
        rounding = -4 * arithmetic.epsilon * math.log(finest) if logarithmic else 0.0
        error = max(pairs.error if pairs else 0.0, density.error, table.error, rounding)
        return End(table, power, logarithmic, correction, error)

    def step(self, u: Correlation) -> Step:
        distance = u.gap if u.value > 0 else u.rise
        if distance >= WIDEST_GAP:
            return self._middle_step(u.value)
        if distance.is_zero() and u.value > 0:
            slope = arb.pos_inf() if self._squared_slope is None else self._squared_slope / self._second_moment
            return Step(u, slope.mid(), arb(0))
        r = distance.sqrt().mid()
        change, density = (self.upper if u.value > 0 else self.lower).at(r, self.arithmetic)
        factor = self.gap_at_zero * (distance if self._exact_power == 2 else r ** arb(self.power))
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
        return arb("nan") if abs(density) < _WORST_ERROR else arb.pos_inf() * arb(density).sgn()

    def _middle_step(self, u: arb) -> Step:
        quotient, slope = self.middle.at(self.arithmetic.number(u))
        change = self.gap_at_zero * u * quotient
        value = (self.at_zero + change).mid()
        image = Correlation(value, (self.gap_at_zero - change).mid(), (1 + value).mid())
        return Step(image, self.gap_at_zero * slope, self.error * self.gap_at_zero * abs(u))


def _integrated(
    density: Interpolant, place: Number, power: Number, logarithmic: bool, arithmetic: Arithmetic
) -> Number:
    """r^(−p) ∫ 2 s^(p−1) density(s) ds from 0 to r."""
    edges = [edge for edge in density.edges if edge < place]
    if not logarithmic:
        nodes, weights = arithmetic.gauss(arithmetic.array([*edges, place]))
        return 2 * (weights * (nodes / place) ** round(float(power) - 1)) @ density(nodes)[:, 0] / place
    edges = sorted([*edges[1:], *doubling_edges(float(edges[0]), place)], key=float)
    nodes, weights = arithmetic.gauss(arithmetic.array(edges))
    return 2 * (weights * np.exp((nodes - place) * power)) @ density(nodes)[:, 0]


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
