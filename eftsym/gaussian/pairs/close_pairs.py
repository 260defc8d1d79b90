"""E σ′(X)σ′(Y) for two Gaussians of one variance at the correlation ±(1 − r²), by quadrature split at every kink.

With m = (X+Y)/2 and δ = (Y−X)/2, which are independent, the kinks are the lines m = c ± δ, and nothing steepens as
r → 0. The variance of m hardly depends on r, so a short series in that dependence lets one set of integrals over m,
interpolated in δ, serve every r.
"""

import math

import numpy as np
from flint import arb

from eftsym.core.errors import UndecidedError
from eftsym.core.progress import report
from eftsym.gaussian.pairs.derivative import Derivative
from eftsym.numerics.arithmetic import Array, Number
from eftsym.numerics.interpolation import Interpolant, fit

WIDEST_GAP = 0.125
"""The largest r² that is served."""

_MOST_NODES, _MOST_WIDE_NODES = 150_000_000, 8_000_000
_STEEPEST = 1 / 14
"""At least tan²(θ/2) at the widest gap, so that every term of the series is positive."""
_SPARE_TERMS = 3  # For the factor m².


class ClosePairs:
    """`power` is the p for which the integral in r² behaves like r^p; `finest` is the least δ that is resolved."""

    def __init__(self, derivative: Derivative, sign: int, power: Number, finest: float) -> None:
        self._derivative, self._sign, self._power = derivative, sign, power
        self._arithmetic = arithmetic = derivative.arithmetic
        self._spread = math.sqrt(-2 * math.log(arithmetic.epsilon)) + 1
        self._evaluated = 0
        self._logarithmic: Interpolant | None = None
        self._linear: Interpolant | None = None
        if not derivative.is_all_jumps:
            self._terms = self._terms_needed() + _SPARE_TERMS
            self._interpolate(finest)

    def _terms_needed(self) -> int:
        (points, weights, values), corners = self._derivative.measure, self._derivative.corners.astype(float)
        masses = weights * np.abs(values) * (1 if self._derivative.is_graded else 1 + np.abs(values))
        points = np.append(points, corners)
        term = np.append(masses, 1 + 0 * corners) * np.exp(-(points**2) * (1 + _STEEPEST) / 2)
        total, count = term.sum(), 1
        while term.sum() > total * self._arithmetic.epsilon / 4:
            term = term * points**2 * (_STEEPEST / 2 / count)
            total, count = total + term.sum(), count + 1
        return count

    def _meetings(self) -> list[Number]:
        """The widest δ, and then those at which two kinks meet, descending and distinct beyond rounding."""
        corners, rounding = self._derivative.corners, 256 * self._arithmetic.epsilon
        found = [self._arithmetic.number(self._spread * math.sqrt(WIDEST_GAP / 2))]
        for meeting in sorted((np.abs(corners[:, None] - self._sign * corners) / 2).flat, key=float, reverse=True):
            if rounding * min(found[-1], abs(corners).max()) < meeting < found[-1] * (1 - rounding):
                found.append(meeting)
        return found

    def _passings(self, widest: float) -> Array:
        """The δ at which a narrow feature passes itself, another or a kink. The integral over m has one there too."""
        derivative = self._derivative
        bounds, rungs = derivative.feature_bounds, derivative.gradation(widest)
        distances = np.abs(bounds[:, None] - self._sign * np.append(derivative.corners.astype(float), bounds))
        return np.append(distances / 2, rungs[rungs < 16 * derivative.extent])

    def _interpolate(self, finest: float) -> None:
        arithmetic, is_graded, meetings = self._arithmetic, self._derivative.is_graded, self._meetings()
        widest, narrowest = float(meetings[0]), float(meetings[-1])
        start = min(narrowest / 2, 0.25) if is_graded else 0.0
        passings = np.setdiff1d(self._passings(widest), list(map(float, meetings)))
        inner = passings[(start < passings) & (passings < widest)]
        places = arithmetic.array(sorted([start, *meetings, *inner], key=float))

        def importance(low: float, high: float) -> float:
            share = min(1.0, 16 * (high - low) / narrowest) if low > 0 and is_graded else 1.0
            return share * min(1.0, 16 * math.exp(-(low**2) / WIDEST_GAP))

        probes = np.append(places[1] / np.array([64.0, 16.0, 4.0]), places[1:-1])
        masses = np.maximum.accumulate(np.append(0, np.abs(self._over_means(probes)[:, 0]) * probes))

        def least_size(highs: Array) -> Array:
            """The tail of a narrow peak needs no more digits than show beside the peak."""
            return np.maximum(masses[np.searchsorted(probes, highs)] / highs, 1)

        self._linear = fit(self._over_means, places, arithmetic, least_size, importance)
        if start:
            top = arithmetic.number(arb(start).log())

            def levelled(logs: Array) -> Array:
                return self._over_means(np.exp(logs)) * np.exp(logs * (2 - self._power))[:, None]

            self._logarithmic = fit(levelled, arithmetic.array(doubling_edges(math.log(finest), top)), arithmetic, 1)

    @property
    def error(self) -> float:
        return max((part.error for part in (self._linear, self._logarithmic) if part), default=0.0)

    def _over_means(self, halves: Array) -> Array:
        """The overlap at δ and −δ, integrated against each term of the series for the density of m."""
        sums = self._arithmetic.array([0]).repeat(len(halves) * self._terms).reshape(-1, self._terms)
        for turn in {1, self._sign}:
            for owners, means, masses in self._derivative.overlaps(turn * halves, self._sign):
                squares = np.square(means) / 2
                term, factor, columns = masses * np.exp(-squares - squares * _STEEPEST), squares * _STEEPEST, []
                for _ in range(self._terms):
                    columns.append(term.sum(axis=1))
                    term *= factor
                np.add.at(sums, owners, np.transpose(columns))
                self._count(means.size)
        factorials = self._arithmetic.array(map(arb.fac_ui, range(self._terms)))
        return sums * (4 if self._sign > 0 else 2) / factorials

    def _count(self, nodes: int) -> None:
        self._evaluated += nodes
        report("Integrating over close pairs", self._evaluated, 0)
        if self._evaluated > (_MOST_NODES if self._arithmetic.is_double else _MOST_WIDE_NODES):
            raise UndecidedError(
                "work", f"the kernel near u = ±1 is not resolved by {self._evaluated:,} nodes, the limit"
            )

    def densities(self, roots: Array, columns: int) -> Array:
        """r^(2−p) E σ′σ′ at each r, and in a second column the same with the factor m²/(2 − r²) + δ²/r².

        That factor is what q ∂/∂q makes of the Gaussian density, so it gives the slope in u of E Xσ′(X)σ(Y).
        """
        parts = np.split(roots, range(self._arithmetic.nodes, len(roots), self._arithmetic.nodes))
        return np.vstack([self._densities(part[:, None], columns) for part in parts])

    def _densities(self, r: Array, columns: int) -> Array:
        gaps, totals = r * r, np.zeros((len(r), columns))
        for table in filter(None, (self._linear, self._logarithmic)):
            halves, sums = self._over_differences(table, r.astype(float))
            ratios, orders = 1 - gaps / (2 - gaps) / _STEEPEST, np.arange(self._terms)
            powers, exponents = ratios ** orders.astype(r.dtype), (halves / r) ** 2
            kernel = np.exp(-exponents)
            terms = (kernel @ sums) * powers
            found = [terms]
            if columns > 1:
                found += [terms * orders * (2 / _STEEPEST / ratios / (2 - gaps)) + (kernel * exponents) @ sums * powers]
            totals = totals + np.sum(found, axis=2).T
        if self._derivative.jumps:
            places, heights = np.transpose(self._derivative.jumps)
            for place, height in self._derivative.jumps:
                facing = self._sign * place
                # With **, the square of a ball around zero is NaN.
                exponents = np.square((places + facing) / 2) / (2 - gaps) + np.square((places - facing) / 2 / r)
                kernel = np.exp(-exponents) * height
                totals = totals + np.transpose([kernel @ heights, (kernel * exponents) @ heights][:columns])
        return totals * r ** (1 - self._power) / (self._arithmetic.number(2 * arb.pi()) * np.sqrt(2 - gaps))

    def _over_differences(self, table: Interpolant, roots: Array) -> tuple[Array, Array]:
        """Nodes in δ that resolve exp(−δ²/r²) for all these r, and the table's values there, times their weights."""
        arithmetic, is_linear = self._arithmetic, table is self._linear
        least, top = math.log(roots.min()), math.log(roots.max() * self._spread / math.sqrt(2))
        steps = np.linspace(least, top, 1 + math.ceil(top - least))
        steps = np.exp(steps) if is_linear else np.append(doubling_edges(float(table.edges[0]), least), steps)
        low, high = table.edges[0], max(min(table.edges[-1], steps[-1]), table.edges[0])
        inner = sorted({float(edge): edge for edge in (*steps, *table.edges) if low < edge < high}.values(), key=float)
        nodes, weights = arithmetic.gauss(arithmetic.array([low, *inner, high]))
        if is_linear:
            return nodes, table(nodes) * weights[:, None]
        if self._power > 1:  # Below the table its values are level.
            nodes, weights = np.append(nodes, low), np.append(weights, 1 / (self._power - 1))
        return np.exp(nodes), table(nodes) * (weights * np.exp(nodes * (self._power - 1)))[:, None]


def doubling_edges(low: float, high: Number) -> list[Number]:
    """Edges from `low` to `high` whose panels double in width on the way down."""
    edges, width = [high], 1.0
    while float(edges[-1]) - 1.5 * width > low:
        edges.append(float(edges[-1]) - width)
        width *= 2
    return [low, *edges[::-1]]
