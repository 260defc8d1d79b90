"""Where a formula has narrow features, such as a steep gate or a thin bump, which the nodes of a mesh could step over.

Samples cannot find them, but enclosures can. Every nonlinear part of a formula has a *level*, which moves by about 1
while the part changes its shape once: y in tanh y or exp y, y|y| in erf y, and log y in 1/y. A panel is halved until
the enclosure of every level is short on it. Levels are clipped where their parts have saturated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy
from sympy.codegen.cfunctions import expm1, log1p

from eftsym.activation.activation import Activation
from eftsym.certify.program import translate
from eftsym.core.vocabulary import sigmoid, softplus, x
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.intervals import Interval, Intervals

_SATURATED, _LONGEST_MOVE = 40.0, 8.0
_LEAST_POWER, _LEAST_WHOLE_POWER = 3, 9
_OUTWARDS = np.concatenate([np.arange(8) / 8, np.outer(2.0 ** np.arange(520), 1 + np.arange(8) / 8).ravel()])
_FIRST_EDGES = np.union1d(-_OUTWARDS, _OUTWARDS)
"""Every mesh sees a feature that is as wide as these panels."""
_FARTHEST_WAVE = 256.0
_MOST_PANELS = 30_000
_APART, _FINEST_GRADE = 16, 1e-14

_Enclosure = Callable[[Array, Array], Array]
"""From the ends of panels to the ends of the levels there, in the shape (2, levels, panels)."""


@dataclass(frozen=True)
class Features:
    """Ascending edges of panels that resolve them: those that occur once, and those that a wave repeats."""

    lone: Array
    repeating: Array

    @cached_property
    def edges(self) -> Array:
        return np.union1d(self.lone, self.repeating)

    @cached_property
    def bounds(self) -> Array:
        """Where each lone feature starts and ends: beside a gap that is far wider than its neighbours."""
        gaps = np.diff(self.lone, prepend=-math.inf, append=math.inf)
        return self.lone[np.maximum(gaps[:-1], gaps[1:]) > _APART * np.minimum(gaps[:-1], gaps[1:])]

    def gradation(self, widest: float) -> Array:
        """Lengths that rise from the narrowest panel to below `widest`: the scales on which close pairs part."""
        narrowest = max(np.diff(self.edges).min(initial=widest), _FINEST_GRADE)
        return widest / 4.0 ** np.arange(math.ceil(math.log(widest / narrowest, 4)), 0, -1)

    def between(self, low: float, high: float) -> Array:
        return self.edges[(low < self.edges) & (self.edges < high)]


@lru_cache(maxsize=64)
def features_of(activation: Activation) -> Features:
    """On the resolved pieces. Most formulas have none."""
    singular = {float(each.point) for each in activation.breakpoints if each.singular}

    def edges(is_repeating: bool) -> Array:
        found, reach = [np.empty(0)], _FARTHEST_WAVE if is_repeating else math.inf
        for piece in activation.resolved:
            if enclose := _enclosed_levels(piece.stable, is_repeating):
                low, high = np.clip([float(piece.low), float(piece.high)], -reach, reach)
                found.append(_edges(enclose, low, high, singular))
        return np.unique(np.concatenate(found))

    return Features(edges(is_repeating=False), edges(is_repeating=True))


def lone_reach(formula: sympy.Expr) -> float:
    """How far from 0 an analytic formula has lone features or singular points; 0 if it has none."""
    enclose = _enclosed_levels(formula, is_repeating=False)
    return float(np.abs(_edges(enclose, -math.inf, math.inf, set())).max(initial=0)) if enclose else 0.0


def _levels(node: sympy.Expr) -> list[sympy.Expr]:
    def logarithm(size: sympy.Expr, power: sympy.Expr | int = _LEAST_POWER) -> sympy.Expr:
        return power * sympy.log(sympy.Pow(size, 2, evaluate=False), evaluate=False) / 2

    if node.is_Pow:
        if node.exp.has(x):
            return [node.exp * sympy.log(node.base), *([logarithm(node.base)] if node.base.has(x) else [])]
        is_low = node.exp.is_Integer and 0 < node.exp < _LEAST_WHOLE_POWER
        return [] if is_low else [logarithm(node.base, max(abs(node.exp), _LEAST_POWER))]
    if not isinstance(node, sympy.Function):
        return []
    (y,) = node.args
    if isinstance(node, (sympy.exp, expm1, sympy.sinh, sympy.cosh, sigmoid, softplus, sympy.tanh)):
        return [y]
    if isinstance(node, sympy.erf | sympy.erfc):
        return [y * sympy.sqrt(1 + y**2)]
    if isinstance(node, sympy.atan | sympy.asinh):
        return [_LEAST_POWER * sympy.asinh(y)]
    distance_to_singularity = {
        sympy.log: y,
        log1p: 1 + y,
        sympy.tan: sympy.cos(y),
        sympy.acosh: y - 1,
        **dict.fromkeys((sympy.asin, sympy.acos, sympy.atanh), 1 - y**2),
    }
    return [logarithm(distance_to_singularity[node.func])] if node.func in distance_to_singularity else []


@lru_cache(maxsize=256)
def _enclosed_levels(formula: sympy.Expr, is_repeating: bool) -> _Enclosure | None:
    nodes = (node for node in sympy.postorder_traversal(formula) if node.has(x))
    every = dict.fromkeys(level for node in nodes for level in _levels(node))
    if not (levels := [level for level in every if level.has(sympy.sin, sympy.cos) == is_repeating]):
        return None
    run = translate(Intervals(), levels)

    def enclose(lows: Array, highs: Array) -> Array:
        with np.errstate(all="ignore"):
            found = run(Interval(lows, highs))
        ends = [[each.low + 0 * lows for each in found], [each.high + 0 * lows for each in found]]
        return np.clip(ends, -_SATURATED, _SATURATED)

    return enclose


def _edges(enclose: _Enclosure, low: float, high: float, singular: set[float]) -> Array:
    first = np.concatenate([[low], _FIRST_EDGES[(low < _FIRST_EDGES) & (high > _FIRST_EDGES)], [high]])
    first = first[np.isfinite(first)]
    lows, highs, found = first[:-1], first[1:], [np.empty(0)]
    while len(lows):
        bottoms, tops = enclose(lows, highs)
        middles = lows + (highs - lows) / 2
        is_long = (tops - bottoms > _LONGEST_MOVE).any(axis=0) & (lows < middles) & (middles < highs)
        kept = np.flatnonzero(is_long)
        if sum(map(len, found)) + len(kept) > _MOST_PANELS:
            break
        lows, middles, highs = lows[kept], middles[kept], highs[kept]
        # Meshes grade their own panels towards a singular point.
        is_apart = ~np.isin([lows, highs], list(singular)).any(axis=0)
        found += [middles[is_apart], *([lows[is_apart], highs[is_apart]] if len(found) == 1 or singular else [])]
        lows, highs = np.append(lows, middles), np.append(middles, highs)
    return _thinned(np.unique(np.concatenate(found)), enclose)


def _thinned(edges: Array, enclose: _Enclosure) -> Array:
    """Without the edges across which no level really moves: an enclosure is loose where two large terms cancel."""
    moves = np.nan_to_num(np.abs(np.diff(enclose(edges, edges)[0]))).max(axis=0)
    moving = np.flatnonzero(np.diff(np.cumsum(moves).round(), prepend=0))
    return edges[np.union1d(moving, moving + 1)]
