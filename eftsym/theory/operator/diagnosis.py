"""What a practitioner asks of the spectra: where the power goes, and which branch carries it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.recursion import Layer

DYING = 0.01
"""A mode dies if its share of the variance falls to this part of what it was at layer 0."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Arrays hold one share for each layer, which is NaN where there is no power to share.

    `past_cutoff` is the part of S beyond kmax. `spectral_share` is the part of the next variance that comes through
    R, and `spectral_share_varying` the same without f = 0. `constant_share` is K(0)/V. Of the `input_modes` that
    hold power at layer 0, `dying_modes` have died by the last layer; `dying_lengths` is their range of |f|, and
    `surviving_lengths` that of the others.
    """

    past_cutoff: Array
    spectral_share: Array
    spectral_share_varying: Array
    constant_share: Array
    input_modes: int
    dying_modes: int
    dying_lengths: tuple[float, float] | None
    surviving_lengths: tuple[float, float] | None


def diagnose(layers: Sequence[Layer]) -> Diagnosis:
    first, last, grid = layers[0], layers[-1], layers[0].operator.grid
    before, after = (layer.kernel.values / (layer.variance or 1) for layer in (first, last))
    present = before > np.max(last.kernel.error) / (last.variance or 1) / DYING
    dying = present & (after < DYING * before)

    def lengths(chosen: Array) -> tuple[float, float] | None:
        found = np.sqrt(grid.squared_lengths[chosen])
        return (float(found.min()), float(found.max())) if found.size else None

    past_cutoff, spectral, varying, constant = np.array([_shares(layer) for layer in layers]).T
    counts = int(grid.total(present)), int(grid.total(dying))
    return Diagnosis(past_cutoff, spectral, varying, constant, *counts, lengths(dying), lengths(present & ~dying))


def _shares(layer: Layer) -> tuple[float, ...]:
    operator, grid = layer.operator, layer.operator.grid
    kernel, reduced, varying = layer.kernel.values, layer.response.reduced.values, grid.squared_lengths > 0

    def share(part: Array, whole: Array) -> float:
        return grid.total(part) / grid.total(whole) if whole.any() else np.nan

    with np.errstate(over="ignore", invalid="ignore"):
        spectral, following = operator.cr * reduced, operator.next_kernel(kernel, reduced)
        return (
            share(reduced * ~operator.band, reduced),
            share(spectral, following),
            share(spectral * varying, following * varying),
            share(kernel * ~varying, kernel),
        )
