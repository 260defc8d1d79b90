"""What a wide matrix does to sampled channels, and how their number is changed."""

from collections.abc import Callable

import numpy as np

from eftsym.numerics.arithmetic import Array

Back = Callable[[Array], Array]


def rotated(values: Array, signs: Array, axis: int = -1) -> Array:
    """A random rotation of the channels. It keeps the covariance of every pair of points, and never stores it."""
    from scipy import fft  # Slow to load.

    return fft.dct(values * signs, type=4, axis=axis, norm="ortho", overwrite_x=True)


def random_signs(rng: np.random.Generator, *shape: int) -> Array:
    return 2.0 * rng.integers(0, 2, shape) - 1


def mean_squares(values: Array) -> Array:
    """Over the channels, whose axis stays."""
    return np.vecdot(values, values)[..., None] / values.shape[-1]


def with_mean_squares(values: Array, wanted: Array | float) -> Array:
    """In place. Where a mean square is known, this takes the sample's chance out of it."""
    present = mean_squares(values)
    values *= np.sqrt(np.divide(wanted, present, out=np.ones(present.shape), where=present > 0))
    return values


def unit_normals(rng: np.random.Generator, *shape: int) -> Array:
    return with_mean_squares(rng.standard_normal(shape), 1.0)


def fresh(values: Array, count: int, rng: np.random.Generator) -> Array:
    """So many Gaussian channels with the covariance of `values`: exactly, or if they are fewer, on average."""
    present = values.shape[-1]
    if present == count:
        return rotated(values, random_signs(rng, count))
    # Channels are repeated up to a multiple of `count`. Those that come once more often weigh less.
    total = -(-present // count) * count
    sources = np.arange(total) % present
    weights = random_signs(rng, total) * np.sqrt(count / present / np.bincount(sources)[sources])
    if total == count:
        return rotated(values[..., sources], weights)
    folded = (values[..., sources] * weights).reshape(*values.shape[:-1], -1, count).sum(axis=-2)
    return with_mean_squares(rotated(folded, random_signs(rng, count)), mean_squares(values))


def resized(values: Array, count: int) -> tuple[Array, Back]:
    """The first channels, or all of them again and again, with the way back for a gradient."""
    present = values.shape[-1]
    if present == count:
        return values, lambda gradient: gradient

    def back(gradient: Array) -> Array:
        total = np.zeros((*gradient.shape[:-1], present))
        for start in range(0, count, present):
            total[..., : count - start] += gradient[..., start : start + present]
        return total

    return values[..., np.arange(count) % present], back
