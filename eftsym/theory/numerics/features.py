"""Where a formula has narrow features, such as a steep gate or a thin bump, which the nodes of a mesh could step over.

Samples cannot find them, but enclosures can. Every nonlinear part of a formula has a *level*, which moves by about 1
while the part changes its shape once: y in tanh y or exp y, y|y| in erf y, and log y in 1/y. A panel is halved until
the enclosure of every level is short on it. Levels are clipped where their parts have saturated.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy
from sympy.codegen.cfunctions import expm1, log1p

from eftsym.activation.activation import Activation
from eftsym.certify.program import translate
from eftsym.core.vocabulary import sigmoid, softplus, x
from eftsym.theory.numerics.arithmetic import Array
from eftsym.theory.numerics.intervals import Interval, Intervals

_SATURATED, _LONGEST_MOVE = 40.0, 8.0
_LEAST_POWER, _LEAST_WHOLE_POWER = 3, 9
_OUTWARDS = np.concatenate([np.arange(8) / 8, np.outer(2.0 ** np.arange(520), 1 + np.arange(8) / 8).ravel()])
_FIRST_EDGES = np.union1d(-_OUTWARDS, _OUTWARDS)
"""Every mesh sees a feature that is as wide as these panels."""
_FARTHEST_WAVE = 256.0
_MOST_PANELS = 30_000


@lru_cache(maxsize=64)
def feature_edges(activation: Activation) -> Array:
    """Ascending edges of panels that resolve every narrow feature of the resolved pieces. Most formulas have none."""
    singular = {float(each.point) for each in activation.breakpoints if each.singular}
    found = [_edges(piece.stable, float(piece.low), float(piece.high), singular) for piece in activation.resolved]
    return np.unique(np.concatenate([np.empty(0), *found]))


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
def _enclosed_levels(formula: sympy.Expr) -> Callable[[Array, Array], Array] | None:
    """From the ends of panels to the ends of the levels there, in the shape (2, levels, panels)."""
    nodes = (node for node in sympy.postorder_traversal(formula) if node.has(x))
    levels = list(dict.fromkeys(level for node in nodes for level in _levels(node)))
    if not levels:
        return None
    run = translate(Intervals(), levels)
    is_periodic = np.array([level.has(sympy.sin, sympy.cos) for level in levels])

    def enclose(lows: Array, highs: Array) -> Array:
        with np.errstate(all="ignore"):
            found = run(Interval(lows, highs))
        ends = np.array([[each.low + 0 * lows for each in found], [each.high + 0 * lows for each in found]])
        # Features that repeat for ever are left to the average over a period.
        ends[:, is_periodic[:, None] & (np.abs(lows) > _FARTHEST_WAVE)] = math.nan
        return ends.clip(-_SATURATED, _SATURATED)

    return enclose


def _edges(formula: sympy.Expr, low: float, high: float, singular: set[float]) -> Array:
    enclose = _enclosed_levels(formula)
    if enclose is None:
        return np.empty(0)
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


def _thinned(edges: Array, enclose: Callable[[Array, Array], Array]) -> Array:
    """Without the edges across which no level really moves: an enclosure is loose where two large terms cancel."""
    moves = np.nan_to_num(np.abs(np.diff(enclose(edges, edges)[0]))).max(axis=0)
    moving = np.flatnonzero(np.diff(np.cumsum(moves).round(), prepend=0))
    return edges[np.union1d(moving, moving + 1)]
