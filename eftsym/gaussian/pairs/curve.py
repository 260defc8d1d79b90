"""The averages over a pair of equal variance, as functions of its correlation u, for any activation and precision.

Only their slopes in u are ever computed: by Mehler's series in the middle, and by quadrature near ±1. Integrating a
slope from the nearest end gives the change from that end with no cancellation. The two methods meet, and their
mismatch measures the error. For a smooth activation the series may reach ±1 itself.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy
from flint import arb
from numpy.polynomial.polynomial import polyval

from eftsym.certify.balls import ball
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.mesh_checks import held_error
from eftsym.gaussian.pairs.close_pairs import WIDEST_GAP, ClosePairs, doubling_edges
from eftsym.gaussian.pairs.derivative import Derivative
from eftsym.numerics.arithmetic import Arithmetic, Array, Number
from eftsym.numerics.interpolation import Interpolant, fit

WORST_ERROR = 1e-7


@dataclass(frozen=True)
class End:
    """An average near u = ±1, in r = √(1 − |u|): it has changed by r^p·change, and its slope is r^(p−2)·density.

    The table's columns are the change and the density of each average in turn.
    """

    table: Interpolant
    power: Number
    logarithmic: bool
    correction: float
    error: float
    sign: int = 1

    def at(self, r: arb, arithmetic: Arithmetic) -> tuple[Number, Number]:
        """(change, density) of E σσ."""
        place = r.log() if self.logarithmic else r
        lowest = self.table.edges[0]
        if not self.logarithmic or place >= lowest:
            change, density, *_ = self.table.at(arithmetic.number(place))
            return self.sign * change, self.sign * density
        # Below the table, the leading term and its first correction, of relative size r^correction, remain.
        change, density, *_ = self.table.at(lowest)
        drift, depth = 2 * density - self.power * change, place - lowest
        if r.is_zero():
            if not self.correction:
                return 1, 1
            limit = self.sign * (change - drift / self.correction)
            return limit, self.power * limit / 2
        extent = (self.correction * depth).expm1() / self.correction if self.correction else depth
        change = change + drift * extent
        return self.sign * change, self.sign * (self.power * change + drift * (self.correction * depth).exp()) / 2


class Curve:
    """In units of the derivative's size, as is `squared_slope`, which is E σ′² unless that is infinite.

    The first of the `averages` is E σ(X)σ(Y), and a second is E Xσ′(X)σ(Y).
    """

    averages = 1
    most_terms = 8_000

    def __init__(self, derivative: Derivative, parity: int, squared_slope: arb | None, variance: float = 1.0) -> None:
        self.derivative, self.arithmetic, self._parity = derivative, derivative.arithmetic, parity
        self._squared_slope, self._variance = squared_slope, variance
        self._roughness = min(sympy.S(derivative.roughness), sympy.Integer(2))
        self.power = self.arithmetic.number(ball(min(2 * self._roughness + 1, sympy.Integer(2))))

    @cached_property
    def leading(self) -> Array:
        """The Hermite coefficients of σ′, and of xσ′ if it is wanted, that matter in the middle."""
        if self._squared_slope is not None and not self.derivative.is_graded:  # Otherwise the upper end holds the mesh.
            points, weights, slopes = self.derivative.measure
            found = weights @ (slopes * np.exp(-(points**2) / 4)) ** 2 / math.sqrt(2 * math.pi)
            held_error([found], [self._squared_slope], self._variance)
        count = math.ceil(math.log(self.arithmetic.epsilon / 1024) / math.log1p(-WIDEST_GAP))
        return self.derivative.hermite(count, self.averages)

    @cached_property
    def complete(self) -> Array | None:
        """So many that their squares sum to E σ′², as Parseval requires, and serve up to ±1. None if too many."""
        if self._squared_slope is None or self.derivative.roughness != sympy.oo or self.derivative.is_graded:
            return None
        epsilon, found = self.arithmetic.epsilon, self.leading
        while True:
            shares = found[0] ** 2 / self.arithmetic.number(self._squared_slope)
            missing, last = abs(float(1 - shares.sum())), float(shares[-len(shares) // 8 :].sum())
            if missing < 1024 * epsilon and last < epsilon / 4:
                return found
            # Poles off the real line make the squares fall like exp(−c√k).
            growth = 1.2 * (math.log(epsilon / 4) / math.log(max(missing, last))) ** 2 if missing < 1e-3 else 2.5
            count = math.ceil(max(growth, 1.25) * len(shares))
            # Without poles they fall faster, so where it is cheap the longest series is tried.
            if count > self.most_terms * (4 if self.arithmetic.is_double and len(shares) < self.most_terms else 1):
                return None
            found = self.derivative.hermite(min(count, self.most_terms), self.averages)

    @cached_property
    def upper(self) -> End:
        end = self._end(1)
        # A mismatch is one draw of the error, not its size.
        error = max(end.error, *(2 * abs(float(mismatch)) for mismatch in self._mismatches(end)))
        if not error < WORST_ERROR:
            raise UndecidedError("resolution", f"two quadratures of the kernel disagree by {error:.1e}")
        return replace(end, error=error)

    @cached_property
    def lower(self) -> End:
        return replace(self.upper, sign=-self._parity) if self._parity else self._end(-1)

    def _mismatches(self, end: End) -> list[Number]:
        """Relative differences between the upper end and what is known without it."""
        raise NotImplementedError

    def _known_densities(self, side: int) -> Callable[[Array], Array] | None:
        """The density at this end as a function of r, if it needs no quadrature."""
        series = self.complete
        return None if series is None else lambda roots: _series_near_end(series[0] ** 2, roots**2, side)

    def _end(self, side: int) -> End:
        arithmetic, power, logarithmic = self.arithmetic, self.power, self.derivative.is_graded
        finest = arithmetic.epsilon**2.2 / math.sqrt(max(self._variance, 1))
        widest = arithmetic.number(arb(WIDEST_GAP).sqrt().log() if logarithmic else arb(WIDEST_GAP).sqrt())
        plain = [0, *self.derivative.gradation(math.sqrt(WIDEST_GAP) / 2), widest / 2, widest]
        edges = arithmetic.array(doubling_edges(math.log(finest), widest) if logarithmic else plain)
        known = self._known_densities(side)
        pairs = None if known else ClosePairs(self.derivative, side, power, finest * arithmetic.epsilon**0.75)

        def densities(places: Array) -> Array:
            if known:
                return known(places)
            assert pairs is not None
            return pairs.densities(np.exp(places) if logarithmic else places, self.averages)

        density = fit(densities, edges, arithmetic, scale=1)

        def with_changes(places: Array) -> Array:
            return np.stack([_integrated(density, places, power, logarithmic, arithmetic), density(places)], axis=2)

        lowest = math.log(finest) - 0.88 * math.log(arithmetic.epsilon) if logarithmic else -1
        table = fit(with_changes, density.edges[density.edges.astype(float) > lowest], arithmetic, scale=1)
        correction = min(1.0, abs(2 * float(self._roughness) - 1))
        # A power of r that is formed from log r takes on the rounding of that logarithm.
        rounding = -4 * arithmetic.epsilon * math.log(finest) if logarithmic else 0.0
        error = max(pairs.error if pairs else 0.0, density.error, table.error, rounding)
        return End(table, power, logarithmic, correction, error)


def _series_near_end(coefficients: Array, distances: Array, side: int) -> Array:
    """Σ c_k u^k at u = side·(1 − distance). In doubles, powers come from the distance: rounding u blurs it."""
    if coefficients.dtype == object:
        return polyval(side * (1 - distances), coefficients)
    orders = np.arange(len(coefficients))
    return np.exp(np.log1p(-distances)[:, None] * orders) @ (coefficients * side**orders)


def _integrated(density: Interpolant, places: Array, power: Number, logarithmic: bool, arithmetic: Arithmetic) -> Array:
    """r^(−p) ∫ 2 s^(p−1) density(s) ds from 0 to each r, summed from one place to the next."""
    steps = np.arange(float(density.edges[0]), float(places.max()), 2.0)[1:] if logarithmic else np.empty(0)
    edges = np.concatenate([places, density.edges[density.edges < places.max()], arithmetic.array(steps)])
    order = np.argsort(edges)
    nodes, weights = arithmetic.gauss(edges[order])
    weights = weights * (np.exp(nodes * power) if logarithmic else nodes ** round(float(power) - 1))
    parts = (2 * weights[:, None] * density(nodes)).reshape(len(edges) - 1, arithmetic.nodes, -1).sum(axis=1)
    sizes = np.exp(places * power) if logarithmic else places ** round(float(power))
    return np.cumsum(parts, axis=0)[np.argsort(order)[: len(places)] - 1] / sizes[:, None]
