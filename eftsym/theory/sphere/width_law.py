"""The term in 1/n of the spectral law: that of the mean kernel of width n, divided by its value at u = 1."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import arb

from eftsym.certify.balls import precision
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.gegenbauer import project
from eftsym.theory.signal.finite_width import Shifts, width_shifts
from eftsym.theory.sphere.harmonics import multiplicities
from eftsym.theory.sphere.network import BITS, EPSILON, CalibratedStack
from eftsym.theory.sphere.projection import angle_rule

_NEGLIGIBLE_WEIGHT = 1e-250
_WORST_MASS_ERROR = 1e-4  # In units of the scale over the width.
_ROUNDING = 64 * EPSILON


class LawShifts(NamedTuple):
    """n times the shifts of the masses, in units of the network's `scale`, with their errors."""

    masses: Array
    errors: Array
    variance: float
    variance_error: float
    size: float
    """As in `Shifts`, among the inputs that these degrees tell apart"""


def law_shifts(network: CalibratedStack, dim: int, lmax: int) -> LawShifts:
    angles, distances, weights = angle_rule(math.pi / 2, lmax, dim)
    angles, distances, weights = (part[weights > _NEGLIGIBLE_WEIGHT] for part in (angles, distances, weights))
    logs = np.log([2 - distances, distances])
    same = [[math.log(2)], [-math.inf]]
    fine, coarse = width_shifts(network.activation, network.bias, network.depth, np.hstack([logs, logs[::-1], same]))
    size = float(fine.size[np.append(np.tile(angles * (lmax + 2) > 1, 2), True)].max())
    if network.is_affine:  # Every layer multiplies 1 − κ by a factor whose mean is 1.
        return LawShifts(np.zeros(lmax + 1), np.zeros(lmax + 1), 0.0, 0.0, size)
    counts = multiplicities(lmax, dim)
    weighted_gaps = weights * np.array([network.gaps(distances, negative) for negative in (False, True)])

    def projected(shifts: Shifts) -> Array:
        relative = (shifts.gap[:-1] - shifts.variance[-1]).reshape(2, -1)
        return -counts * project(lmax, dim, distances, *(weighted_gaps * relative))

    with np.errstate(all="ignore"):
        masses = projected(fine)
        # One difference may be small by chance, so each degree also takes those of its neighbours below.
        noise = np.maximum.accumulate(np.abs(masses - projected(coarse)) / np.sqrt(counts))
        errors = (2 * noise + _ROUNDING * network.depth * (1 + size)) * np.sqrt(counts)
        return LawShifts(masses, errors, float(fine.variance[-1]), float(fine.errors(coarse).variance[-1]), size)


def corrected_masses(
    network: CalibratedStack, shifts: LawShifts, width: int, masses: Sequence[arb]
) -> tuple[list[arb], list[arb]]:
    """The corrections at this width, and the masses with them. Both are NaN where doubles do not resolve the shift."""
    resolved = shifts.errors < _WORST_MASS_ERROR * max(1, min(shifts.size, 1e300))
    with precision(BITS):
        unit = (1 if network.is_affine else network.scale) / arb(width)
        corrections = [
            arb(0) if (-1) ** degree == -network.parity else arb(value, error) * unit if is_resolved else arb.nan()
            for degree, (value, error, is_resolved) in enumerate(zip(*shifts[:2], resolved, strict=True))
        ]
        return corrections, [mass + correction for mass, correction in zip(masses, corrections, strict=True)]
