"""A draw of the Gaussian limit on S², from the spectral law."""

import numpy as np
from flint import arb

from eftsym.certify.balls import precision
from eftsym.core.sphere_grid import SphereField
from eftsym.runtime.harmonics import synthesise
from eftsym.theory.sphere.law import spectral_law
from eftsym.theory.sphere.network import BITS, SphereNetwork


def gaussian_field(network: SphereNetwork, rows: int, seed: int, threads: int | None = None) -> tuple[SphereField, arb]:
    """The degrees below `rows`, and the variance of the others. More rows add detail to the same draw."""
    law = spectral_law(network, 2, rows - 1, tiny_masses=False)
    with precision(BITS):
        deviations = np.array([float((mass.mid() / (2 * degree + 1)).sqrt()) for degree, mass in enumerate(law.masses)])
    degrees = np.arange(np.flatnonzero(deviations).max(initial=0) + 1)
    coefficients = np.random.Generator(np.random.Philox(seed)).standard_normal(degrees.size**2)
    coefficients *= np.repeat(deviations[degrees], 2 * degrees + 1)
    level, coefficients[0] = float(coefficients[0]), 0
    return SphereField(level, synthesise(coefficients, rows, threads)), law.tails[-1]
