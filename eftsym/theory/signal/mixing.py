"""The linear maps of the positions that convolutions, pools, Fourier layers and attention make, on arrays."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from eftsym.network.layers import attention, fourier
from eftsym.network.windows import Shape, Windowed, taps
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like, on_host

if TYPE_CHECKING:
    from eftsym.theory.signal.grid import Grid


def window_means(layer: Windowed, shape: Shape, values: Array) -> Array:
    """Of values with one last axis for all positions."""
    found = values.reshape(*values.shape[:-1], *shape)
    for axis, places in enumerate(taps(layer, shape), values.ndim - 1):
        padded = np.insert(found, found.shape[axis], 0.0, axis)  # Where the index PADDED points.
        found = padded.take(places[:, 0], axis)
        for tap in places.T[1:]:
            found += padded.take(tap, axis)
        found /= places.shape[1]
    return found.reshape(*values.shape[:-1], -1)


def attention_weights(layer: attention, own: Array) -> Array:
    """G, from the covariance between the positions of one input, which has the last two axes."""
    return softmax(math.sqrt(layer.cqk) * own, ~np.tri(own.shape[-1], dtype=bool) if layer.causal else None)


def softmax(logits: Array, hidden: Array | None) -> Array:
    """Along the last axis, in place. A row in which all are `hidden` gives equal weights."""
    if hidden is not None:
        np.copyto(logits, -np.finfo(float).max / 2, where=hidden)
    logits -= logits.max(axis=-1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=-1, keepdims=True)
    return logits


@lru_cache(maxsize=64)
def kept_modes(layer: fourier, shape: Shape) -> "tuple[Grid, Array]":
    """The grid and C_R(f), as `fno` has them."""
    from eftsym.theory.signal.formula_spectra import formula_spectrum  # SciPy's transforms are slow to load.
    from eftsym.theory.signal.grid import Grid

    grid = Grid(shape)
    return grid, formula_spectrum(layer.cr, "cr of fourier()", grid, grid.largest_components <= layer.kmax)


def through_modes(layer: fourier, shape: Shape, pairs: Array) -> Array:
    """C_R times the cross-spectrum, as a function of the pairs of positions, which have the last two axes."""
    xp, (grid, weights) = arrays_like(pairs), kept_modes(layer, shape)
    rows, partners, lags = map(xp.asarray, (np.arange(grid.size)[:, None], *_lags(shape)))
    by_lag = pairs[..., rows, partners].mean(axis=-2).reshape(*pairs.shape[:-2], *shape)
    filtered = xp.asarray(grid.fields(weights * grid.modes(on_host(by_lag))))
    return filtered.reshape(*pairs.shape[:-2], -1)[..., lags]


@lru_cache(maxsize=4)
def _lags(shape: Shape) -> tuple[Array, Array]:
    """The flat indices of p + r and of p′ − p, with a row for each p."""
    places = np.indices(shape).reshape(len(shape), -1)
    sums, differences = (tuple(places[:, None] + sign * places[:, :, None]) for sign in (1, -1))
    return np.ravel_multi_index(sums, shape, mode="wrap"), np.ravel_multi_index(differences, shape, mode="wrap")
