"""Mehler's series for a smooth activation, with each point's coefficients read from a fit in its deviation."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from eftsym.codegen.network_cells import SeriesCode
from eftsym.codegen.network_series import LENGTH_LEVELS
from eftsym.core.errors import EftsymError
from eftsym.core.remembering import remembered
from eftsym.gaussian.averages import SECOND_MOMENT, SQUARED_SLOPE
from eftsym.gaussian.job import Points, octaves_of, own_features
from eftsym.gaussian.pairs.series import LENGTHS
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.interpolation import Interpolant, fit

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

LEAST_VARIANCE = 2.0**-512
"""Stands for 0, where a formula in the deviation may be 0/0. It is below every variance that a network may have."""

_TOLERANCE, _FIT_TOLERANCE, _PARSEVAL = 2e-14, 1e-14, 1e-11
_NODES, _SAMPLES, _HIGHEST_MEAN_ORDER = 20, 9, 100
_VANISHING = 1e-28  # Of the energy in terms that a parity makes 0.
_POWERS = ((2, 2), (1, 2), (1, 1))
"""The a and b of `series_kernel`: for an odd σ, for one that is even but for a multiple of x, and for any."""


@dataclass(frozen=True, eq=False)
class SeriesCell:
    """`tables` give the coefficients that are kept, by the octave of the deviation."""

    tables: dict[int, Interpolant]
    constants: list[float]
    size: int
    name = "Mehler's series"
    code = SeriesCode()

    def features(self, points: Points, side: int) -> Array:
        variances = np.where(points.variances > 0, points.variances, LEAST_VARIANCE).ravel()
        found, octaves = np.empty((len(variances), self.size)), octaves_of(variances)
        found[:, 0], found[:, 1], found[:, 2] = (each.ravel() for each in (*own_features(points), points.means))
        for octave, table in self.tables.items():
            if (inside := np.flatnonzero(octaves == octave)).size:
                found[inside, 3:] = table(np.sqrt(variances[inside]))
        return found.T.reshape(-1, *points.variances.shape)


def series_cell(dual: "Dual", octaves: frozenset[int], has_zero: bool, highest: float) -> SeriesCell | None:
    """None if the series is too long at some variance."""
    fits, energies = {}, []
    for octave in sorted(octaves | ({int(octaves_of(np.array(LEAST_VARIANCE)))} if has_zero else set()), reverse=True):
        top = min(2.0 ** (octave + 1), math.sqrt(highest))
        if not (found := _whole_fit(dual, octave, max(top, 2.0**octave))):
            return None
        fits[octave] = found[0]
        energies.append(found[1])
    longest = max(map(len, energies))
    worst = np.max([np.pad(each, (0, longest - len(each))) for each in energies], axis=0)
    a, b = next((a, b) for a, b in _POWERS if np.delete(worst, np.r_[0, a:longest:b]).sum() <= _VANISHING)
    # What is left of E σ′σ′ after each term, at the top of each range of u².
    sizes = np.sqrt(np.arange(1, LENGTH_LEVELS + 2).clip(max=LENGTH_LEVELS) / LENGTH_LEVELS)
    orders = np.arange(a, longest, b)
    rests = np.cumsum((worst[orders] * sizes[:, None] ** orders)[:, ::-1], axis=1)
    lengths = (rests > _TOLERANCE).sum(axis=1)
    kept = np.r_[0, orders[: lengths.max()]]
    tables = {octave: _components(table, kept) for octave, table in fits.items()}
    return SeriesCell(tables, [a, b, *lengths.tolist()], 3 + len(kept))


def _components(table: Interpolant, kept: Array) -> Interpolant:
    padded = np.pad(table.coefficients, ((0, 0), (0, 0), (0, max(kept.max() + 1 - table.coefficients.shape[2], 0))))
    return Interpolant(table.edges, np.ascontiguousarray(padded[:, :, kept]), table.error)


@lru_cache(maxsize=1024)
def _whole_fit(dual: "Dual", octave: int, top: float) -> tuple[Interpolant, Array] | None:
    """A fit that holds the whole series up to the deviation `top`, and the largest share of each term in E σ′²."""
    deviations = np.linspace(2.0**octave, top, _SAMPLES)
    totals = dual.mean(SQUARED_SLOPE, deviations**2)[:, None]
    if not (totals[:, 0] * deviations**2 <= _HIGHEST_MEAN_ORDER * dual.mean(SECOND_MOMENT, deviations**2)).all():
        return None
    for length in LENGTHS[:-1]:
        if not (np.isfinite(totals).all() and (table := _fitted(dual, octave, length))):
            return None
        shares = table(deviations) ** 2 * np.arange(1, length) / totals.clip(np.finfo(float).tiny)
        tail = shares[:, -length // 8 :].sum(axis=1).max()
        if tail <= _TOLERANCE / 8 and (np.abs(shares.sum(axis=1) - (totals[:, 0] > 0)) <= _PARSEVAL).all():
            return table, shares.max(axis=0)
        # The terms fall like exp(−c√k) at worst, so 16 times as many leave the fourth power of what is left.
        if length == LENGTHS[0] and 1e-3 < tail < 1e-2:
            return None
    return None


@lru_cache(maxsize=256)
def _fitted(dual: "Dual", octave: int, length: int) -> Interpolant | None:
    def quotients(deviations: Array) -> Array:
        return dual.hermite(deviations**2, length)[:, 1:] / deviations[:, None]

    def attempt() -> Interpolant | None:
        try:
            return fit(quotients, 2.0 ** np.array([octave, octave + 1]), terms=_NODES, tolerance=_FIT_TOLERANCE)
        except EftsymError:
            return None

    return remembered("hermite-fit", (dual.key, octave, length), attempt)
