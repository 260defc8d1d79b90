"""E f(X) g(Y) for two unit Gaussians whose correlation 1 − r² is near 1, by quadrature split at every kink.

With m = (X+Y)/2 and δ = (Y−X)/2, which are independent, the kinks are the lines m = c ± δ, and nothing steepens as
r → 0. The variance of m hardly depends on r, so a short series in that dependence lets one set of integrals over m,
interpolated in δ, serve every r.
"""

import math
from itertools import pairwise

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


class ClosePairs:
    """`power` is the p for which ∫ E fg d(r²) behaves like r^p; `finest` is the least δ that is resolved."""

    def __init__(self, first: Derivative, second: Derivative, power: Number, finest: float) -> None:
        self.first, self.second, self.power = first, second, power
        self.arithmetic = arithmetic = first.arithmetic
        self._spread = math.sqrt(-2 * math.log(arithmetic.epsilon)) + 1
        self._terms = self._terms_needed()
        self._evaluated = 0
        self._logarithmic: Interpolant | None = None
        self._linear: Interpolant | None = None
        self._atoms = [
            arithmetic.array(column)
            for column in zip(
                *((((a + b) / 2) ** 2, ((a - b) / 2) ** 2, h * k) for a, h in first.jumps for b, k in second.jumps),
                strict=True,
            )
        ]
        if not first.is_all_jumps:
            self._interpolate(finest)

    def _terms_needed(self) -> int:
        points, weights, values = self.first.measure(2.0)
        points = np.concatenate([points, self.first.cuts[1:-1]])
        sizes = np.abs(values) * (1 if self.first.is_graded else 1 + np.abs(values))
        masses = np.concatenate([weights * sizes, 1 + 0 * self.first.cuts[1:-1]])
        term = masses * np.exp(-(points**2) * (1 + _STEEPEST) / 2)
        total, count = term.sum(), 1
        while len(points) and term.sum() > total * self.arithmetic.epsilon / 4:
            term = term * points**2 * (_STEEPEST / 2 / count)
            total, count = total + term.sum(), count + 1
        return count

    def _interpolate(self, finest: float) -> None:
        arithmetic = self.arithmetic
        widest = self._spread * math.sqrt(WIDEST_GAP / 2)
        edges = [arithmetic.number(widest)]
        meetings = (abs(a - b) / 2 for a in self.first.cuts[1:-1] for b in self.second.cuts[1:-1])
        for meeting in sorted(meetings, key=float, reverse=True):
            if 64 * arithmetic.epsilon < meeting < edges[-1] - 64 * arithmetic.epsilon:
                edges.append(meeting)
        start = min(float(edges[-1]) / 2, 0.25) if self.first.is_graded else 0.0
        narrowest = float(edges[-1]) / 16

        def importance(low: float, high: float) -> float:
            share = min(1.0, (high - low) / narrowest) if low > 0 and self.first.is_graded else 1.0
            return share * min(1.0, 16 * math.exp(-(low**2) / WIDEST_GAP))

        passings = np.append(_passings(self.first, self.second), self.first.features.gradation(widest))
        passings = np.setdiff1d(passings, [float(edge) for edge in edges])
        edges = sorted([start, *edges, *passings[(start < passings) & (passings < widest)]], key=float)
        self._linear = fit(self._over_means, arithmetic.array(edges), arithmetic, 1, importance)
        if start:
            top = arithmetic.number(arb(start).log())

            def levelled(logs: Array) -> Array:
                return self._over_means(np.exp(logs)) * np.exp(logs * (2 - self.power))[:, None]

            self._logarithmic = fit(levelled, arithmetic.array(doubling_edges(math.log(finest), top)), arithmetic, 1)

    @property
    def error(self) -> float:
        return max((part.error for part in (self._linear, self._logarithmic) if part), default=0.0)

    def _over_means(self, halves: Array) -> Array:
        rows = []
        for half in halves:
            forward = self._series(self.first, self.second, half)
            rows.append(
                forward + (forward if self.first is self.second else self._series(self.second, self.first, half))
            )
        report("Integrating over close pairs", self._evaluated, 0)
        if self._evaluated > (_MOST_NODES if self.arithmetic.is_double else _MOST_WIDE_NODES):
            raise UndecidedError(
                "work", f"the kernel near u = ±1 is not resolved by {self._evaluated:,} nodes, the limit"
            )
        return 2 * np.array(rows)

    def _series(self, f: Derivative, g: Derivative, half: Number) -> Array:
        """∫ f(m − δ) g(m + δ) times each term of the series for the density of m."""
        parts = [*self._smooth_parts(f, g, half), *_jump_parts(f, g, half), *_jump_parts(g, f, -half)]
        if not parts:
            return self.arithmetic.array([0] * self._terms)
        means, masses = (np.concatenate(column) for column in zip(*parts, strict=True))
        self._evaluated += len(means)
        squares = means**2 / 2
        term, factor = masses * np.exp(-squares - squares * _STEEPEST), squares * _STEEPEST
        sums, factorial = [], arb(1)
        for count in range(self._terms):
            sums.append(term.sum() / self.arithmetic.number(factorial))
            term, factorial = term * factor, factorial * (count + 1)
        return self.arithmetic.array(sums)

    def _smooth_parts(self, f: Derivative, g: Derivative, half: Number) -> list[tuple[Array, Array]]:
        step = self.arithmetic.number(2 * half)
        cuts = sorted(
            [*((cut, 0 * step) for cut in f.anchors), *((cut, -step) for cut in g.cuts)],
            key=lambda cut: (float(cut[0] + cut[1]), float(cut[1])),
        )
        parts = []
        for low, high in pairwise(cuts):
            length = ((high[0] - low[0]) + (high[1] - low[1])) / 2
            for (base, shift), inwards in ((low, 1), (high, -1)) if length > 0 else ():
                edges = np.concatenate([f.mesh, g.mesh - float(step)]) - float(base + shift)
                offsets, weights = f.rule(length, inwards * edges, float(step))
                offsets = inwards * offsets
                left = f.values(base, offsets + shift)
                right = None if left is None else g.values(base, offsets + (shift + step))
                if right is not None:
                    parts.append((offsets + (base + shift + half), weights * left * right))
        return parts

    def density(self, r: Number) -> Number:
        """r^(2−p) E f(X) g(Y)."""
        gap = r * r
        ratio = 1 - gap / (2 - gap) / _STEEPEST
        total = sum((self._over_differences(part, r, ratio) for part in (self._linear, self._logarithmic) if part), 0)
        if self._atoms:
            means, differences, heights = self._atoms
            total = total + heights @ np.exp(-means / (2 - gap) - differences / gap)
        return total * r ** (1 - self.power) / self.arithmetic.number(2 * arb.pi() * arb(2 - gap).sqrt())

    def _over_differences(self, part: Interpolant, r: Number, ratio: Number) -> Number:
        arithmetic = self.arithmetic
        steps = float(r) * np.linspace(0, self._spread / math.sqrt(2), 5)
        if part is self._logarithmic:
            steps = np.log(steps[1:])
            steps = np.concatenate([doubling_edges(float(part.edges[0]), steps[0]), steps[1:]])
        low, high = part.edges[0], min(part.edges[-1], steps[-1])
        if not low < high:
            return 0
        inner = sorted((edge for edge in (*part.edges, *steps) if low < edge < high), key=float)
        nodes, weights = arithmetic.gauss(arithmetic.array([low, *inner, high]))
        powers = arithmetic.array(ratio**count for count in range(self._terms))
        summed = Interpolant(part.edges, (part.coefficients @ powers)[:, :, None], part.error)
        if part is self._linear:
            return (weights * np.exp(-((nodes / r) ** 2))) @ summed(nodes)[:, 0]
        weights = weights * np.exp(nodes * (self.power - 1) - (np.exp(nodes) / r) ** 2)
        below = summed.at(low)[0] * np.exp(low * (self.power - 1)) / (self.power - 1) if self.power > 1 else 0
        return weights @ summed(nodes)[:, 0] + below


def _passings(first: Derivative, second: Derivative) -> Array:
    """The δ at which a narrow feature passes another, or a kink. The integral over m has a narrow feature there."""
    found = [
        own.feature_bounds[:, None] - np.append(other.cuts[1:-1].astype(float), other.feature_bounds)
        for own, other in ((first, second), (second, first))
    ]
    return np.abs(np.append(*found)) / 2


def _jump_parts(jumping: Derivative, other: Derivative, half: Number) -> list[tuple[Array, Array]]:
    offset = jumping.arithmetic.array([half])
    found = ((place, height, other.values(place, 2 * offset)) for place, height in jumping.jumps)
    return [(offset + place, values * height) for place, height, values in found if values is not None]


def doubling_edges(low: float, high: Number) -> list[Number]:
    """Edges from `low` to `high` whose panels double in width on the way down."""
    edges, width = [high], 1.0
    while float(edges[-1]) - 1.5 * width > low:
        edges.append(float(edges[-1]) - width)
        width *= 2
    return [low, *edges[::-1]]
