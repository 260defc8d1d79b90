"""Counts of spherical harmonics on S^d, and the law of the angle between two random points."""

import math

import numpy as np
from flint import arb

from eftsym.certify.balls import precision
from eftsym.numerics.arithmetic import Array


def multiplicity(degree: int, dim: int) -> int:
    """n_{l,d}, the number of independent harmonics of this degree."""
    return math.comb(degree + dim, dim) - (math.comb(degree + dim - 2, dim) if degree > 1 else 0)


def dimension(support: int, dim: int) -> int:
    """The number of harmonics of degree at most `support`."""
    return multiplicity(support, dim + 1)


def multiplicities(lmax: int, dim: int) -> Array:
    """n_{l,d} for l = 0…lmax as doubles, which stop growing at 1e300."""
    degrees = np.arange(2.0, lmax + 1)
    with np.errstate(over="ignore"):
        counts = np.cumprod((degrees + dim - 2) / degrees) * (2 * degrees + dim - 1)
    return np.concatenate([[1, dim + 1], np.minimum(counts, 1e300)])[: lmax + 1]


def angle_constant(dim: int) -> arb:
    """c in the angle's density c·sin^(d−1) θ, at the working precision."""
    return (arb(dim + 1) / 2).gamma() / (arb(dim) / 2).gamma() / arb.pi().sqrt()


def angle_density(angles: Array, dim: int) -> Array:
    with precision(128):
        return float(angle_constant(dim)) * np.sin(angles) ** (dim - 1)
