"""From values at Chebyshev points to Chebyshev series, and the halving of panels. Every fit is made of these.

They need NumPy alone, because stand-alone modules carry a copy. Arrays hold doubles, or wide floats as objects.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def double_cosines(count: int) -> Array:
    """cos(πm/2count) for m from 0 to count. As a sine it is accurate near 0 too."""
    return np.sin(np.pi * np.arange(count, -1, -1) / (2 * count))


@lru_cache(maxsize=64)
def chebyshev_grid(count: int, cosines: Callable[[int], Array] = double_cosines) -> tuple[Array, Array]:
    """Ascending nodes in (−1, 1), and the matrix from values there to coefficients."""
    quarter = cosines(count)
    half = np.concatenate([quarter[:-1], -quarter[:0:-1]])
    circle, angles = np.concatenate([half, -half]), np.arange(2 * count - 1, 0, -2)
    transform = circle[np.outer(np.arange(count), angles) % (4 * count)] * 2 / count
    transform[0] /= 2
    return circle[angles], transform


def to_series(values: Array, axis: int = 0, cosines: Callable[[int], Array] = double_cosines) -> Array:
    """Coefficients in place of the values at the nodes, along one axis of any array."""
    values = np.moveaxis(values, axis, -1)
    count = values.shape[-1]
    centre = values[..., count // 2 : count // 2 + 1]  # Without it, a level function would have a noisy tail.
    series = (values - centre) @ chebyshev_grid(count, cosines)[1].T
    series[..., :1] += centre
    return np.moveaxis(series, -1, axis)


def clenshaw(series: Any, positions: Any) -> Any:
    """The sum of a series whose terms run along the first axis."""
    twice, last, before = 2 * positions, 0.0, 0.0
    for coefficient in series[:0:-1]:
        last, before = coefficient + twice * last - before, last
    return series[0] + positions * last - before


class Panels(NamedTuple):
    """`series` has the shape (panels, terms, ...)."""

    lows: Array
    highs: Array
    series: Array
    errors: Array


def halve_panels(
    edges: Array,
    attempt: Callable[[Array, Array, Array], tuple[Array, Array, Array]],
    middle: Callable[[Array, Array], Array] = lambda lows, highs: (lows + highs) / 2,
) -> Panels:
    """Halves panels until `attempt` wants no more, and returns them in order.

    `attempt(lows, highs, parent_errors)` fits all pending panels, and returns their series, errors and which to halve.
    """
    lows, highs, parent_errors, kept = edges[:-1], edges[1:], np.full(len(edges) - 1, np.inf), []
    while len(lows):
        series, errors, halve = attempt(lows, highs, parent_errors)
        middles = middle(lows, highs)
        halve = halve & (lows < middles) & (middles < highs)
        kept.append([column[~halve] for column in (lows, highs, series, errors)])
        lows, highs = np.append(lows[halve], middles[halve]), np.append(middles[halve], highs[halve])
        parent_errors = np.tile(errors[halve], 2)
    columns = [np.concatenate(column) for column in zip(*kept, strict=True)]
    order = np.argsort(columns[0])
    return Panels(*(column[order] for column in columns))


def polynomials(positions: Array, count: int) -> Array:
    """T_0 to T_(count − 1) along a new last axis, at positions that are clipped to [−1, 1]."""
    # T_k(cos θ) is the real part of the k-th power of e^(iθ), and a product is far quicker than a cosine.
    powers = np.exp(1j * np.arccos(np.minimum(np.maximum(positions, -1), 1)))[..., None].repeat(count, axis=-1)
    powers[..., 0] = 1
    return powers.cumprod(axis=-1).real.copy()


def node_weights(positions: Array, count: int) -> Array:
    """The matrix from values at the nodes to the interpolant's values at `positions`."""
    return polynomials(positions, count) @ chebyshev_grid(count)[1]
