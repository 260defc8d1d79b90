"""Quantiles of W·χ²_d/d, from the characteristic function of W. A `dim` of None is the limit, in which it is W.

By Gil-Pelaez's formula, the tail at w is Im ∫ K(sw)·(1 − E exp(−isW)) ds/(πs), with K(x) = E exp(ix·d/χ²_d).
The ray of s may tilt. A smooth window ends the integral, and one of half the size measures the error of that.
"""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np

from eftsym.numerics.arithmetic import DOUBLES, Array, special
from eftsym.numerics.interpolation import Interpolant, fit
from eftsym.numerics.roots import crossings
from eftsym.theory.sphere.deep.populations import LOWEST, Population, as_complex

_WINDOWS = np.array([1500.0, 750.0])
_STEEPNESS = 6.5  # erfc(6.5) is 4e-20.
_WIDEST_TILT, _MOST_GROWTH = 3 * math.pi / 8, 30.0
_FIRST = -80.0  # In ln x. On the circle, K is 1 up to √x.
_NEGLIGIBLE = -42.0
_PHASE_IN_A_PANEL = 5.0
_KERNEL_ERROR = 1e-14
_SEARCH = 3 * (1.25 ** np.arange(25) - 1)
_SLOPE_STEP = 1e-3
_DRAWN_STEP = 0.5


def log_quantile(population: Population, dim: int | None, alpha: float) -> tuple[float, float]:
    """The ln w at which the tail is α, and its error, which is infinite if the tail there is not resolved."""

    def excess(place: float) -> float:
        return tail(population, dim, place)[0] - alpha

    if min(alpha, 1 - alpha) < _KERNEL_ERROR:
        return 0.0, math.inf
    places = _SEARCH if excess(0) > 0 else -_SEARCH
    crossing = next(crossings(excess, places, relative=0, absolute=1e-14), None)
    if crossing is None:
        return 0.0, math.inf
    place = crossing.best
    error = tail(population, dim, place)[1]
    slope = (excess(place - _SLOPE_STEP) - excess(place + _SLOPE_STEP)) / (2 * _SLOPE_STEP)
    if not slope > 0 or error > min(alpha, 1 - alpha) / 10:
        return place, math.inf
    return place, error / slope + population.drift + abs(crossing.after - crossing.before)


def drawn_log_quantile(population: Population, dim: int | None, alpha: float) -> tuple[float, float]:
    """The same, well enough for a picture. Its tails lie on a binary grid, so a whole curve shares them."""

    def logit(place: float) -> float:
        share = min(max(_known_tail(population, dim, place)[0], _KERNEL_ERROR), 1 - _KERNEL_ERROR)
        return math.log(share / (1 - share))

    level = math.log(alpha / (1 - alpha))
    side = 1 if logit(0.0) > level else -1
    ends = (sorted(side * each for each in pair) for pair in pairwise(_SEARCH.tolist()))
    if not (bracket := next((pair for pair in ends if logit(pair[0]) > level >= logit(pair[1])), None)):
        return 0.0, math.inf
    low, high = bracket
    while logit(low) - logit(high) > _DRAWN_STEP and high - low > _SLOPE_STEP:
        middle = (low + high) / 2
        low, high = (middle, high) if logit(middle) > level else (low, middle)
    slope = (logit(low) - logit(high)) / (high - low)
    error = max(_known_tail(population, dim, each)[1] for each in (low, high)) / (alpha * (1 - alpha))
    return low + (logit(low) - level) / slope, error / slope + population.drift if error < 0.1 else math.inf


def tail(population: Population, dim: int | None, place: float) -> tuple[float, float]:
    """At w = exp(place), and its error but for the population's drift."""
    kernel = _kernel(dim, population.tilt)
    table = population.table(highest := kernel.edges[-1] - place)
    edges = np.union1d(kernel.edges - place, table.edges)
    # Both are polynomials between these edges, so the rule is exact.
    nodes, weights = DOUBLES.gauss(edges[(table.edges[0] <= edges) & (edges <= highest)])
    terms = as_complex(kernel(np.maximum(nodes + place, _FIRST))) * as_complex(table(nodes)) / math.pi
    wide, narrow = weights @ terms.imag
    noise = (population.noise + _KERNEL_ERROR * (_MOST_GROWTH if population.tilt else 1)) * (
        weights @ np.abs(terms[:, 0])
    )
    return float(wide), float(abs(wide - narrow) + noise + math.exp(LOWEST))


_known_tail = lru_cache(maxsize=512)(tail)


def widest_tilt(dim: int | None) -> float:
    """Off the imaginary axis K grows, up to cos(tilt)^(−d/2)."""
    return min(_WIDEST_TILT, math.acos(_MOST_GROWTH ** (-2 / dim))) if dim else 0.0


@lru_cache(maxsize=16)
def _kernel(dim: int | None, tilt: float) -> Interpolant:
    """K times each window, in ln |x|."""
    ratios, weights = _chi_squared_rule(dim, tilt)
    windows = _WINDOWS / (1 - math.sin(tilt))  # K decays that much later.

    def windowed(places: Array) -> Array:
        x = np.exp(places)[:, None]
        values = (np.exp(1j * x * ratios) @ weights)[:, None] * special("erfc")(_STEEPNESS * (x / windows - 1)) / 2
        return values.view(float)

    # The phase of K is at most x, and at most √(2dx).
    phases, last = np.arange(_PHASE_IN_A_PANEL, 2 * windows[0], _PHASE_IN_A_PANEL), math.log(2 * windows[0])
    turns = np.log(np.maximum(phases, phases**2 / (2 * dim) if dim else 0))
    edges = np.concatenate([np.arange(_FIRST, -4, 4), np.linspace(-4, 4, 9), np.linspace(4, last, 33)])
    return fit(windowed, np.union1d(edges, turns[turns < last]), tolerance=math.inf)


def _chi_squared_rule(dim: int | None, tilt: float) -> tuple[Array, Array]:
    """Values of d/χ²_d and weights: the trapezoid rule in its logarithm, on a line where K's integrand decays."""
    if dim is None:
        return np.ones(1), np.ones(1)
    margin = min((math.pi / 2 - tilt) / 2, math.sqrt(2 / dim))
    logs = margin * np.arange(-3200, 400) / 6.5 - 1j * (tilt + margin)
    log_weights = dim / 2 * (logs - np.expm1(logs))
    kept = log_weights.real > _NEGLIGIBLE
    weights = np.exp(log_weights[kept])
    return np.exp(-logs[kept] - 1j * tilt), weights / weights.sum()
