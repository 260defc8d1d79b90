"""The law from the Taylor coefficients of κ_L. Nothing cancels on the way to the harmonics, in any dimension.

Those coefficients are the law of a branching process: κ generates the offspring, and κ_L a late generation.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

import numpy as np

from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.gegenbauer import from_powers
from eftsym.symbolic import stack
from eftsym.theory.sphere.estimate import Estimate
from eftsym.theory.sphere.network import EPSILON, CalibratedStack

COMPOSED_POWERS = 256

_POINTS_FOR_A_POWER = 6
_NEGLIGIBLE = 1e-100  # Subnormal products are a hundred times slower.
_FEWEST_POWERS, _MOST_ROUGH_POWERS, _MOST_POWERS = 1 << 8, 1 << 16, 1 << 18
_MOST_WORK = 2e7
_MOST_COMPOSING_WORK = 1e9


def power_counts(network: CalibratedStack, lmax: int) -> Iterator[int]:
    """Rising numbers of coefficients that are worth trying, and affordable."""
    most = _MOST_POWERS if dual_of(network.activation).disc(0).is_complete else _MOST_ROUGH_POWERS
    count = _FEWEST_POWERS
    while count <= min(most, _MOST_WORK / network.shape.depth):
        if count > lmax or 4 * count > most:
            yield count
        count *= 4


def _in_harmonics(lmax: int, dim: int | None, coefficients: Array) -> Array:
    """A `dim` of None is the limit of high dimension, where the harmonics are the powers themselves."""
    return np.pad(coefficients, (0, lmax + 1))[: lmax + 1] if dim is None else from_powers(lmax, dim, coefficients)


@lru_cache(maxsize=32)
def power_law(network: CalibratedStack, dim: int | None, lmax: int, count: int) -> Estimate:
    coefficients, errors = _from_a_circle(network.shape, count)
    beyond = abs(math.fsum(coefficients))
    masses = _in_harmonics(lmax, dim, coefficients)
    # A higher power is no likelier to give a low degree than the first two that are left out.
    spread = _in_harmonics(lmax, dim, np.concatenate([errors, [beyond, beyond]]))
    return Estimate.from_masses(masses, np.maximum.accumulate(spread), np.cumsum(spread))


@lru_cache(maxsize=16)
def _from_a_circle(network: CalibratedStack, count: int) -> tuple[Array, Array]:
    """The first Taylor coefficients of (κ_L − 1)/scale and their errors, by Cauchy's formula."""
    layer, rest = dual_of(network.activation).disc(2 * count), float(1 - network.bias)
    points = _POINTS_FOR_A_POWER * count
    log_radius = math.log(8 * EPSILON) / points
    t = stack.biased_gap(rest, -np.expm1(log_radius - 2j * np.pi * np.arange(points // 2 + 1) / points))
    errors = np.zeros(len(t))
    for _ in tracked(f"Expanding the kernel in {count:,} powers", range(network.depth)):
        image, fresh = layer(t)
        t, errors = stack.biased_gap(rest, image), errors + fresh
    gaps = t / float(network.scale)
    growth = np.exp(-log_radius * np.arange(count))
    error = np.mean(np.abs(gaps) * errors) / math.sqrt(network.depth) + 8 * network.rounding / math.sqrt(points)
    return -np.fft.irfft(gaps, points)[:count] * growth, error * growth


@lru_cache(maxsize=8)
def composed_law(network: CalibratedStack, dim: int | None, lmax: int, count: int = COMPOSED_POWERS) -> Estimate | None:
    """For a smooth, narrow law: sums of positive terms alone, so that even the tiniest masses keep their digits."""
    if network.activation.roughness.is_finite or not (layer := dual_of(network.activation).disc()).is_complete:
        return None
    network = network.shape
    if network.depth * count**2 > _MOST_COMPOSING_WORK:
        return None
    squares = float(network.dense_slope) * layer.gap_at_zero * layer.squares
    coefficients = _composed(squares, network, count)
    if not _is_whole(coefficients):
        return None
    noisy = _composed((np.sqrt(squares) + 4 * EPSILON * math.sqrt(squares.sum())) ** 2, network, count)
    beyond = coefficients[7 * count // 8 :].sum()
    errors = np.concatenate([np.abs(noisy - coefficients) + 8 * network.rounding * coefficients, [beyond, beyond]])
    masses, spread = (_in_harmonics(max(lmax, len(errors)), dim, part) for part in (coefficients, errors))
    spread[0] = spread.sum()
    tails, tail_errors = (np.append(np.cumsum(part[:0:-1])[::-1], 0) for part in (masses, spread))
    masses[0] = -tails[0]
    return Estimate(*(part[: lmax + 1] for part in (masses, spread + beyond * EPSILON, tails, tail_errors + beyond)))


def _composed(squares: Array, network: CalibratedStack, count: int) -> Array:
    """The coefficients of (κ_L(u) − κ_L(0))/scale. `squares` are those of κ, from the first power on."""
    series, gap = np.eye(1, count, 1)[0], stack.biased_gap(float(1 - network.bias), 1.0)
    for _ in range(network.depth):
        # The law of the number of offspring that still have descendants, given that there is one.
        thinned = _thinned(squares, gap, count)
        gap, outer = gap * thinned.sum(), thinned / thinned.sum()
        series = _substituted(outer[: np.flatnonzero(outer > _NEGLIGIBLE)[-1] + 1], series)
        if not _is_whole(series):
            break
    return series


def _substituted(outer: Array, series: Array) -> Array:
    """Σ outer[k]·series^(k+1), in about 2√len(outer) products, as Paterson and Stockmeyer do."""
    side = math.isqrt(len(outer) - 1) + 1
    powers = np.array(list(accumulate([series] * side, _product)))
    *blocks, total = np.pad(outer, (0, -len(outer) % side)).reshape(-1, side) @ powers
    for block in reversed(blocks):
        total = _product(_flushed(total), powers[-1]) + block
    return _flushed(total)


def _product(first: Array, second: Array) -> Array:
    return _flushed(np.convolve(first, second)[: len(first)])


def _flushed(series: Array) -> Array:
    return np.where(series > _NEGLIGIBLE, series, 0)


def _is_whole(series: Array) -> bool:
    return abs(math.fsum(series) - 1) < 1e-12


def _thinned(squares: Array, gap: float, count: int) -> Array:
    """The coefficients of w, w², … in κ(1 − gap + gap·w)/gap."""
    rows = min(count - 1 if gap > 1e-20 else 8, len(squares))
    lost, ways = (part[:rows] for part in _choices(min(count - 1, len(squares)), len(squares)))
    return (ways * (max(1 - gap, 0.0) ** np.arange(len(squares)))[lost]) @ squares * gap ** np.arange(rows)


@lru_cache(maxsize=2)
def _choices(rows: int, columns: int) -> tuple[Array, Array]:
    """For each number kept and each number of offspring, both from 1: how many are lost, and in how many ways."""
    from scipy.special import binom  # Slow to load.

    kept, offspring = np.ogrid[1 : rows + 1, 1 : columns + 1]
    return np.maximum(offspring - kept, 0), binom(offspring, kept)
