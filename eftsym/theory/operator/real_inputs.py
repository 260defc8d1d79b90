"""Inputs that are given functions. They are not stationary, so every pair of points has its own covariance."""

import math
from dataclasses import dataclass

import numpy as np

from eftsym.core import progress
from eftsym.gaussian.dual import PairAverages, dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.operator_block import next_covariance
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.response import ROUNDING, Response, Spectrum, from_lags
from eftsym.theory.signal.grid import Grid

_PAIRS_IN_A_BLOCK = 1 << 20


@dataclass(frozen=True, eq=False)
class Functions:
    """`values` has the shape (channels, grid…), and layer 0 the covariance mean_a u_a(x) u_a(y)."""

    values: Array

    def spectrum(self, grid: Grid) -> Spectrum:
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            power = np.mean(abs(grid.modes(self.values)) ** 2, axis=0)
            noise = ROUNDING * math.sqrt(grid.total(power))
            kept = np.where(np.sqrt(power) < noise, 0.0, power) if math.isfinite(noise) else power
            return Spectrum(kept, 2 * noise * np.sqrt(kept))


class Covariance:
    """Σ(x, x + r), with one row for each lag r of the half layout; the other lags follow by symmetry."""

    def __init__(self, grid: Grid, functions: Functions) -> None:
        self._grid = grid
        lags = math.prod(grid.half)
        self._blocks = np.array_split(np.arange(lags), math.ceil(lags * grid.size / _PAIRS_IN_A_BLOCK))
        self._rows = np.empty((lags, grid.size))
        channels = functions.values.reshape(len(functions.values), -1)
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            for block in self._blocks:
                partners = self._partners(block)
                self._rows[block] = sum(channel * channel[partners] for channel in channels) / len(channels)

    def _partners(self, lags: Array) -> Array:
        """The flat index of x + r."""
        grid = self._grid
        return grid.shifted(np.arange(grid.size).reshape(grid.shape), lags).reshape(len(lags), -1)

    def step(self, operator: Operator) -> Response:
        """The response, averaged over the grid. Σ becomes that of the next layer."""
        grid, variances = self._grid, np.maximum(self._rows[0], 0)
        moments, scales = dual_of(operator.activation).field(variances), np.sqrt(variances)
        means, error = np.empty((3, len(self._rows))), 0.0
        scales_of_block = operator.cw, operator.cb, operator.residual  # R's part is added once all lags are known.
        for block in progress.tracked("Pairs of points", self._blocks):
            partners = self._partners(block)
            pairs = moments(partners, _correlations(self._rows[block], scales, scales[partners]))
            means[:, block] = [each.mean(axis=1) for each in (pairs.values, pairs.scalings, pairs.slopes)]
            self._rows[block] = next_covariance(*scales_of_block, self._rows[block], pairs.values, 0.0)
            error = max(error, pairs.error)
        values, scalings, slopes = means.reshape(3, *grid.half)
        response = from_lags(operator.activation, grid, PairAverages(values, scalings, slopes, error))
        self._rows += grid.covariance(operator.cr * response.reduced.values).reshape(-1, 1)
        return response


def _correlations(covariances: Array, first: Array, second: Array) -> Array:
    """Exactly ±1 where they are so to rounding, as for one input channel: a kink turns 1e-16 there into 1e-8.

    Two points where the field is zero are alike, and one such point is uncorrelated with the rest.
    """
    scales = first * second
    correlations = np.divide(covariances, scales, out=(first == second).astype(float), where=scales > 0)
    return np.where(abs(correlations) >= 1 - ROUNDING, np.sign(correlations), correlations)
