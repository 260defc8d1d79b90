"""The mean geometry of the excursion set {T ≥ t} of the limit field on S², by the Gaussian kinematic formula."""

from dataclasses import replace
from typing import NamedTuple

import sympy
from flint import arb

from eftsym.certify.balls import ball, precision
from eftsym.symbolic import stack
from eftsym.theory.sphere.law import spectral_law
from eftsym.theory.sphere.network import BITS, CalibratedStack


class MeanGeometry(NamedTuple):
    area: arb
    length: arb
    euler: arb


def gradient_variance(network: CalibratedStack, depth: int) -> arb:
    """κ_l′(1) after the first `depth` layers: the variance of the field's slope in any one direction."""
    if replace(network, depth=depth).is_flat:
        return arb(0)
    with precision(BITS):
        if depth and not network.slope.is_finite():
            return arb.pos_inf()
        return stack.biased_slope(ball(1 - network.bias), network.slope**depth if depth else 1)


def mean_geometry(slope: arb, level: sympy.Expr) -> MeanGeometry:
    """For a field of variance 1 and κ′(1) = `slope`. If that is infinite, the Euler characteristic is undefined."""
    with precision(BITS):
        t, pi = ball(level), arb.pi()
        share, height = (t / arb(2).sqrt()).erfc() / 2, (-t * t / 2).exp()
        if not slope.is_finite():
            return MeanGeometry(4 * pi * share, arb.pos_inf(), arb.nan())
        euler = 2 * share + 2 * slope * t * height / (2 * pi).sqrt()
        return MeanGeometry(4 * pi * share, 2 * pi * slope.sqrt() * height, euler)


def resolved_share(network: CalibratedStack, rows: int) -> float:
    """The part of the gradient's variance that lies in the degrees below `rows`."""
    slope = gradient_variance(network, network.depth)
    if slope.is_zero() or not slope.is_finite():
        return float(slope.is_zero())
    masses = spectral_law(network, 2, rows - 1, tiny_masses=False).masses
    with precision(BITS):
        return float(sum(mass.mid() * (degree * (degree + 1) // 2) for degree, mass in enumerate(masses)) / slope)
