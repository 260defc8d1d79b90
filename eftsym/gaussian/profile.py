"""An activation's derivative as numbers: values near any point, a mesh that resolves it, and its jumps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.activation.breakpoints import local_series, one_sided_limit
from eftsym.activation.pieces import Piece
from eftsym.certify.balls import ball
from eftsym.certify.germs import Germ
from eftsym.certify.points import Point
from eftsym.gaussian.features import features_of
from eftsym.numerics.arithmetic import Arithmetic, Array, Number
from eftsym.numerics.interpolation import fit
from eftsym.numerics.rescue import rescued_evaluator

_NODES_IN_A_UNIT = 10
_LOG_PANEL = 2.5
_LOWEST_LOG = -690.0


@dataclass(frozen=True)
class _Segment:
    """One piece: its formula, and beside a singular end the series that stands in for it."""

    formula: Callable[[Array], Array]
    series: tuple[Germ | None, Germ | None]
    is_zero: bool


def _evaluator(slope: sympy.Expr, arithmetic: Arithmetic) -> Callable[[Array], Array]:
    plain = arithmetic.evaluator(slope)
    if not arithmetic.is_double:
        return plain
    rescued = rescued_evaluator([slope])

    def evaluate(points: Array) -> Array:
        values = plain(points)
        with np.errstate(all="ignore"):
            return rescued(points)[0] if np.isnan(values).any() else values

    return evaluate


class Profile:
    """σ′ on [−radius, radius], or with `mirrored` x ↦ σ′(−x).

    Positions are a base and an offset, so that a distance of 1e-40 from a kink at √2 is not rounded away.
    """

    def __init__(self, activation: Activation, arithmetic: Arithmetic, radius: float, size: arb) -> None:
        """`size` is the typical size of σ′; values are divided by it."""
        self.arithmetic, self.radius = arithmetic, radius
        self._factor = arithmetic.number(1 / size)
        self._direction = 1
        activation = activation.widened(radius)
        pieces = [piece for piece in activation.resolved if float(piece.high) > -radius and float(piece.low) < radius]
        inside = [point for point in activation.breakpoints if abs(float(point.point)) < radius]
        self.features = features_of(activation)
        self._cuts = arithmetic.array([-radius, *(point.point.ball() for point in inside), radius])
        singular = [False, *(point.singular for point in inside), False]
        self._segments = [self._segment(piece, singular[index : index + 2]) for index, piece in enumerate(pieces)]
        self._jumps = [
            (self._cuts[index + 1], self._jump(pieces[index], pieces[index + 1], point.point))
            for index, point in enumerate(inside)
            if point.roughness == 0
        ]
        germs = [germ for segment in self._segments for germ in segment.series if germ is not None]
        powers = [power for germ in germs for power, logs in germ.terms if logs or not power.is_Integer]
        self.is_graded = bool(powers) or any(not germ.terms for germ in germs)
        self.decay = min(1.0, 1 + float(min(powers, default=0)))
        self._reach = max((float(germ.reach) for germ in germs), default=0.0)

    def _segment(self, piece: Piece, singular: list[bool]) -> _Segment:
        low, high = (
            local_series(piece.derivative, piece, side, self.arithmetic.bits) if wanted else None
            for side, wanted in zip((-1, 1), singular, strict=True)
        )
        return _Segment(_evaluator(piece.derivative, self.arithmetic), (low, high), piece.derivative == sympy.S.Zero)

    def _jump(self, left: Piece, right: Piece, point: Point) -> Number:
        return (
            self.arithmetic.number(one_sided_limit(right, point, 1) - one_sided_limit(left, point, -1)) * self._factor
        )

    def mirrored(self) -> "Profile":
        mirror = object.__new__(Profile)
        vars(mirror).update(vars(self), _direction=-self._direction, _mesh=self._mesh)
        return mirror

    @property
    def cuts(self) -> Array:
        return self._direction * self._cuts[:: self._direction]

    @property
    def feature_bounds(self) -> Array:
        bounds = self.features.bounds
        return self._direction * bounds[np.abs(bounds) < self.radius]

    @property
    def anchors(self) -> list[Number]:
        """The cuts and the origin, where steep formulas mostly are: a position measured from afar is rounded."""
        return sorted([*(cut for cut in self.cuts if cut != 0), self.arithmetic.number(0)], key=float)

    @property
    def mesh(self) -> Array:
        return self._direction * self._mesh[:: self._direction]

    @property
    def jumps(self) -> list[tuple[Number, Number]]:
        return [(self._direction * place, height) for place, height in self._jumps]

    @property
    def is_all_jumps(self) -> bool:
        return all(segment.is_zero for segment in self._segments)

    def values(self, base: Number, offsets: Array) -> Array | None:
        """At base + offsets, which lie within one piece; None where that piece is flat."""
        base, offsets = self._direction * base, self._direction * offsets
        distances = (self._cuts - base).astype(float)
        index = int(np.searchsorted(distances, float(offsets[len(offsets) // 2]))) - 1
        if not 0 <= index < len(self._segments) or self._segments[index].is_zero:
            return None
        return self._on_segment(index, base, offsets)

    def _on_segment(self, index: int, base: Number, offsets: Array) -> Array:
        segment = self._segments[index]
        values = segment.formula(offsets + base)
        for germ, cut, inwards in zip(segment.series, self._cuts[index : index + 2], (1, -1), strict=True):
            if germ is not None:
                distances = inwards * (offsets - (cut - base))
                near = distances.astype(float) < float(germ.reach)
                values[near] = self._sum_series(germ, distances[near])
        return values * self._factor

    def _sum_series(self, germ: Germ, distances: Array) -> Array:
        number = self.arithmetic.number
        distances = np.abs(distances)
        total = 0 * distances
        for (power, logs), value in germ.terms.items():
            term = distances ** (int(power) if power.is_Integer else number(ball(power))) * number(value)
            total = total + (term * (-np.log(distances)) ** logs if logs else term)
        return total

    @cached_property
    def _mesh(self) -> Array:
        """Edges of panels on which σ′√φ is a polynomial, to working precision."""
        edges = []
        for index, segment in enumerate(self._segments):
            low, high = (
                float(cut) + inwards * (0.0 if germ is None else float(germ.reach))
                for germ, cut, inwards in zip(segment.series, self._cuts[index : index + 2], (1, -1), strict=True)
            )

            def weighted(points: Array, index: int = index) -> Array:
                return self._on_segment(index, 0, points) * np.exp(-(points**2) / 4)

            count = max(1, math.ceil((high - low) * _NODES_IN_A_UNIT / self.arithmetic.nodes))
            start = self.arithmetic.array(
                np.union1d(np.linspace(low, high, 1 + count), self.features.between(low, high))
            )
            found = fit(weighted, start, self.arithmetic, scale=1).edges.astype(float)
            edges += list(found[int(segment.series[0] is None) : len(found) - int(segment.series[1] is None)])
        return np.array(edges)

    def rule(self, length: Number, edges: Array, nearest: float) -> tuple[Array, Array]:
        """Nodes and weights on (0, length) that respect `edges`, a singularity at 0 and one `nearest` behind it."""
        arithmetic = self.arithmetic
        edges = np.unique(edges[(edges > 0) & (edges < float(length))])
        if not self.is_graded:
            return arithmetic.gauss(arithmetic.array([0, *edges, length]))
        top = length if float(length) <= self._reach else self._reach
        logs = [0.0]
        plateau, floor = math.log(min(nearest / float(top), 1.0)) - 2, _LOWEST_LOG - math.log(float(top))
        while logs[-1] > max(plateau + math.log(arithmetic.epsilon / 64) / self.decay, floor):
            logs.append(max(logs[-1] - max(_LOG_PANEL, plateau - logs[-1]), floor))
        logs += list(np.log(edges[edges < float(top)] / float(top)))
        exponents, weights = arithmetic.gauss(arithmetic.array(np.unique(logs)))
        near = np.exp(exponents) * top
        if top is length:
            return near, weights * near
        far, far_weights = arithmetic.gauss(arithmetic.array([top, *edges[edges > top], length]))
        return np.concatenate([near, far]), np.concatenate([weights * near, far_weights])

    def measure(self, widest: float) -> tuple[Array, Array, Array]:
        """Points, weights and values of σ′ for integrals against functions that are smooth over `widest`."""
        edges = np.concatenate([self.mesh, np.arange(-self.radius, self.radius, widest)])
        parts = [(self.arithmetic.array([]),) * 3]
        for low, high in pairwise(self.anchors):
            for base, inwards in ((low, 1), (high, -1)):
                offsets, weights = self.rule((high - low) / 2, inwards * (edges - float(base)), math.inf)
                values = self.values(base, inwards * offsets)
                if values is not None:
                    parts.append((inwards * offsets + base, weights, values))
        points, weights, values = (np.concatenate(column) for column in zip(*parts, strict=True))
        return points, weights, values
