"""The law from the Taylor coefficients of κ_L. Nothing cancels on the way to the harmonics, in any dimension.

Those coefficients are the law of a branching process: κ generates the offspring, and κ_L a late generation.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.numerics.interpolation import fit
from eftsym.runtime.gegenbauer import from_powers
from eftsym.theory.sphere.estimate import Estimate
from eftsym.theory.sphere.network import EPSILON, SphereNetwork
from eftsym.theory.sphere.taylor_series import composed, has_whole_series, in_disc, is_whole

COMPOSED_POWERS = 256

_POINTS_FOR_A_POWER = 6
_FEWEST_POWERS, _MOST_ROUGH_POWERS, _MOST_POWERS = 1 << 8, 1 << 16, 1 << 18
_MOST_WORK = 2e7
_MOST_COMPOSING_WORK, _MOST_COMPOSING_AT_A_LIMIT = 1e9, 3e7
_CHEAPER_THAN_A_TABLE = 1e5
_TABLE_TOLERANCE = 1e-12


def power_counts(network: SphereNetwork, lmax: int) -> Iterator[int]:
    """Rising numbers of coefficients that are worth trying, and affordable."""
    most, count = _most_powers(network), _FEWEST_POWERS
    while count <= (most if network.is_long_limit else min(most, _MOST_WORK / network.shape.layers)):
        if count > lmax or 4 * count > most:
            yield count
        count *= 4


def _most_powers(network: SphereNetwork) -> int:
    return _MOST_POWERS if has_whole_series(network, 0) else _MOST_ROUGH_POWERS


def _in_harmonics(lmax: int, dim: int | None, coefficients: Array) -> Array:
    """A `dim` of None is the limit of high dimension, where the harmonics are the powers themselves."""
    return np.pad(coefficients, (0, lmax + 1))[: lmax + 1] if dim is None else from_powers(lmax, dim, coefficients)


@lru_cache(maxsize=32)
def power_law(network: SphereNetwork, dim: int | None, lmax: int, count: int) -> Estimate:
    coefficients, errors = _from_a_circle(network.shape, count)
    beyond = abs(math.fsum(coefficients))
    masses = _in_harmonics(lmax, dim, coefficients)
    # A higher power is no likelier to give a low degree than the first two that are left out.
    spread = _in_harmonics(lmax, dim, np.concatenate([errors, [beyond, beyond]]))
    return Estimate.from_masses(masses, np.maximum.accumulate(spread), np.cumsum(spread))


@lru_cache(maxsize=16)
def _from_a_circle(network: SphereNetwork, count: int) -> tuple[Array, Array]:
    """The first Taylor coefficients of (κ_L − 1)/scale and their errors, by Cauchy's formula."""
    is_tabulated = network.is_long_limit and count * network.layers > _CHEAPER_THAN_A_TABLE
    if is_tabulated and count < (most := _most_powers(network)):
        coefficients, errors = _from_a_circle(network, most)
        return coefficients[:count], errors[:count]
    points = _POINTS_FOR_A_POWER * count
    log_radius, angles = math.log(8 * EPSILON) / points, 2 * np.pi * np.arange(points // 2 + 1) / points

    def on_circle(places: Array) -> tuple[Array, Array]:
        gaps, errors = in_disc(network, -np.expm1(log_radius - 1j * places), count)
        return gaps, np.abs(gaps) * errors / math.sqrt(network.layers)

    gaps, errors = _from_a_table(on_circle, angles, -log_radius) if is_tabulated else on_circle(angles)
    growth = np.exp(-log_radius * np.arange(count))
    error = np.mean(errors) + 8 * network.rounding / math.sqrt(points)
    return -np.fft.irfft(gaps, points)[:count] * growth, error * growth


def _from_a_table(
    on_circle: Callable[[Array], tuple[Array, Array]], angles: Array, margin: float
) -> tuple[Array, Array]:
    """Values and errors from a few hundred points. They are smooth but for the poles, at the distance `margin`."""

    def parts(places: Array) -> Array:
        gaps, errors = on_circle(places)
        return np.column_stack([gaps.real, gaps.imag, errors])

    graded = np.append(0, np.geomspace(margin, 0.25, math.ceil(-math.log(margin))))
    edges = np.concatenate([graded, np.linspace(0.25, np.pi - 0.25, 9)[1:-1], np.pi - graded[::-1]])
    table = fit(parts, edges, scale=1, importance=lambda low, high: high - low, tolerance=_TABLE_TOLERANCE)
    real, imaginary, errors = table(angles).T
    last_terms = np.abs(table.coefficients[:, -2:]).max(axis=(1, 2))
    return real + 1j * imaginary, np.abs(errors) + last_terms[np.searchsorted(table.edges[1:-1], angles)]


@lru_cache(maxsize=8)
def composed_law(network: SphereNetwork, dim: int | None, lmax: int, count: int = COMPOSED_POWERS) -> Estimate | None:
    """For a smooth, narrow law: sums of positive terms alone, so that even the tiniest masses keep their digits."""
    most_work = _MOST_COMPOSING_AT_A_LIMIT if network.is_long_limit else _MOST_COMPOSING_WORK
    if network.finite_below.is_finite or network.shape.layers * count**2 > most_work:
        return None
    if not has_whole_series(network, None):
        return None
    network = network.shape
    coefficients = composed(network, count, lambda squares: squares)
    if not is_whole(coefficients):
        return None
    noisy = composed(network, count, lambda squares: (np.sqrt(squares) + 4 * EPSILON * math.sqrt(squares.sum())) ** 2)
    beyond = coefficients[7 * count // 8 :].sum()
    errors = np.concatenate([np.abs(noisy - coefficients) + 8 * network.rounding * coefficients, [beyond, beyond]])
    masses, spread = (_in_harmonics(max(lmax, len(errors)), dim, part) for part in (coefficients, errors))
    spread[0] = spread.sum()
    tails, tail_errors = (np.append(np.cumsum(part[:0:-1])[::-1], 0) for part in (masses, spread))
    masses[0] = -tails[0]
    return Estimate(*(part[: lmax + 1] for part in (masses, spread + beyond * EPSILON, tails, tail_errors + beyond)))
