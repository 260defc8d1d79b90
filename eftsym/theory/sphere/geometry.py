"""The mean geometry of the excursion set {T ≥ t} of the limit field on S², by the Gaussian kinematic formula."""

from typing import NamedTuple

import sympy
from flint import arb

from eftsym.certify.balls import ball, precision
from eftsym.theory.sphere.law import spectral_law
from eftsym.theory.sphere.network import BITS, SphereNetwork


class MeanGeometry(NamedTuple):
    area: arb
    length: arb
    euler: arb


def mean_geometry(slope: arb, level: sympy.Expr) -> MeanGeometry:
    """For a field of variance 1 and κ′(1) = `slope`. If that is infinite, the Euler characteristic is undefined."""
    with precision(BITS):
        t, pi = ball(level), arb.pi()
        share, height = (t / arb(2).sqrt()).erfc() / 2, (-t * t / 2).exp()
        if not slope.is_finite():
            return MeanGeometry(4 * pi * share, arb.pos_inf(), arb.nan())
        euler = 2 * share + 2 * slope * t * height / (2 * pi).sqrt()
        return MeanGeometry(4 * pi * share, 2 * pi * slope.sqrt() * height, euler)


def resolved_share(network: SphereNetwork, rows: int) -> float:
    """The part of the gradient's variance that lies in the degrees below `rows`."""
    slope = network.gradient_variance()
    if slope.is_zero() or not slope.is_finite():
        return float(slope.is_zero())
    masses = spectral_law(network, 2, rows - 1, tiny_masses=False).masses
    with precision(BITS):
        return float(sum(mass.mid() * (degree * (degree + 1) // 2) for degree, mass in enumerate(masses)) / slope)
