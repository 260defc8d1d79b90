"""Mehler's series, which gives the pair averages of a smooth activation at a modest variance for one matrix product."""

import math
from functools import cache
from itertools import islice

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.gaussian.hermite import hermite_rows
from eftsym.gaussian.profile import profile_of
from eftsym.gaussian.variance_map import variance_map
from eftsym.gaussian.variance_rule import SECOND, SLOPE
from eftsym.numerics.arithmetic import Array

ERROR = 2e-14

_LENGTHS = (128, 512, 2048)
_RADIUS = 14.0
_NEGLIGIBLE = 1e-16
_STRIDE = 16


@cache
def _rule(length: int) -> tuple[Array, Array]:
    """Nodes of the trapezoidal rule, and its weights times He_k/√k! for k < length."""
    step = 1.5 / math.sqrt(length)
    nodes = step * np.arange(-round(_RADIUS / step), round(_RADIUS / step) + 1)
    weights = step * np.exp(-(nodes**2) / 2) / math.sqrt(2 * math.pi)
    return nodes, np.array(list(islice(hermite_rows(nodes, weights), length)))


def hermite_coefficients(activation: Activation, variances: Array) -> Array | None:
    """Those of σ, xσ′ and σ′, in the shape (3, terms, variances); None unless they account for E σ² and E σ′²."""
    sigma, averages = profile_of(activation), variance_map(activation)
    moments = averages.averages(variances)[:, [SECOND, SLOPE]].T
    for length in _LENGTHS:
        nodes, rows = _rule(length)
        points = np.outer(nodes, np.sqrt(variances))
        slopes = sigma.slopes(points)
        with np.errstate(all="ignore"):
            coefficients = rows @ np.stack([sigma.values(points), points * slopes, slopes])
            tails = np.cumsum(coefficients[:, ::-1] ** 2, axis=1)[:, ::-1]
            sizes = tails[:, 0].max(axis=1)[:, None]
            terms = int((tails.max(axis=2) > _NEGLIGIBLE * sizes).sum(axis=1).max())
            if terms < 0.9 * length and (abs(tails[::2, 0] - moments) <= ERROR * sizes[::2]).all():
                return coefficients[:, : _STRIDE * (terms // _STRIDE + 1)]
    return None


def power_series(weights: Array, correlations: Array) -> Array:
    """Σ_k weights[row, k] u^k for each row. Strides of terms are one matrix product, and Horner's rule joins them."""
    flat = correlations.ravel()
    powers = np.ones((_STRIDE + 1, len(flat)))
    for k in range(_STRIDE):
        np.multiply(powers[k], flat, out=powers[k + 1])
    sums = np.zeros((len(weights), len(flat)))
    for first in range(weights.shape[1] - _STRIDE, -1, -_STRIDE):
        sums *= powers[-1]
        sums += weights[:, first : first + _STRIDE] @ powers[:-1]
    return sums.reshape(len(weights), *correlations.shape)
