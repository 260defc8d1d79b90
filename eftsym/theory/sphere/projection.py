"""The law by quadrature in the angle. Rounding grows like √n_{l,d}, so this is the route for low dimensions."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import arb, arb_poly

from eftsym.certify.balls import precision
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.runtime.gegenbauer import project
from eftsym.theory.sphere.estimate import Estimate
from eftsym.theory.sphere.harmonics import angle_density, dimension, multiplicities
from eftsym.theory.sphere.network import EPSILON, SphereNetwork

HIGHEST_PROJECTED_DIM = 64
HIGHEST_FAR_DIM = 30
LOWEST_FAR_DEGREE = 128

_PHASE_IN_A_PANEL = 18
_GRADING = 3.0
_WINDOW_EDGE = 6.3  # The window, and its spectrum at degree n, fall to exp(−6.3²) = 6e-18.
_SERIES_BITS = 340  # The kernel's series cancels by exp(4·6.3²).
_SERIES_TERMS = 260


def angle_rule(widest_angle: float, frequency: float, dim: int) -> tuple[Array, Array, Array]:
    """Angles, 1 − cos of them, and weights. Panels shrink towards 0, where deep and rough kernels vary fastest."""
    even = np.linspace(0, widest_angle, 1 + math.ceil(widest_angle * (frequency + dim + 32) / _PHASE_IN_A_PANEL))
    levels = math.ceil(math.log(1024 / EPSILON) / dim / math.log(_GRADING))
    angles, weights = DOUBLES.gauss(np.concatenate([[0], even[1] * _GRADING ** np.arange(-levels, 0), even[1:]]))
    return angles, 2 * np.sin(angles / 2) ** 2, weights * angle_density(angles, dim)


class _Poles(NamedTuple):
    """A rule near the two poles, and 1 − κ_L at its nodes."""

    angles: Array
    distances: Array
    weights: Array
    north: Array
    south: Array

    @property
    def southern_change(self) -> Array:
        """A constant has no high degrees, so it is left out, and its rounding with it."""
        return self.south - self.south[0]


def _poles(network: SphereNetwork, dim: int, lowest: int, highest: int) -> _Poles:
    """All that counts for the degrees from `lowest` to `highest`.

    κ_L is analytic in the unit disc, so only angles within about 160/lowest of a pole have such high degrees.
    A smooth window removes the others.
    """
    from scipy.special import erfc  # Slow to load.

    width = 2 * _WINDOW_EDGE / lowest
    angles, distances, weights = angle_rule(2 * _WINDOW_EDGE * width, highest, dim)
    weights = weights * erfc(angles / width - _WINDOW_EDGE) / 2
    return _Poles(angles, distances, weights, network.gaps(distances, False), network.gaps(distances, True))


@lru_cache(maxsize=8)
def projected_law(network: SphereNetwork, dim: int, lmax: int) -> Estimate:
    """Past the first degrees, each band has its own window, so that the cost is linear in `lmax`."""
    if lmax <= 2 * LOWEST_FAR_DEGREE or dim > HIGHEST_FAR_DIM:
        return whole_sphere_law(network, dim, lmax)
    head = whole_sphere_law(network, dim, 2 * LOWEST_FAR_DEGREE)
    masses, errors = head.masses, head.mass_errors
    ratio = 2 ** min(1, 3 / dim)  # Across a band, rounding grows by its ratio to the power dim/2 or more.
    while len(masses) <= lmax:
        band, band_errors = _band(network, dim, len(masses), min(int(ratio * len(masses)), lmax))
        masses, errors = np.append(masses, band), np.append(errors, band_errors)
    tail, tail_error = far_tail(network, dim, lmax)
    tails = tail + np.append(np.cumsum(masses[:0:-1])[::-1], 0)
    tail_errors = tail_error + np.append(np.cumsum(errors[:0:-1])[::-1], 0)
    tails[: len(head.tails)], tail_errors[: len(head.tails)] = head.tails, head.tail_errors
    return Estimate(masses, errors, tails, tail_errors)


def whole_sphere_law(network: SphereNetwork, dim: int, lmax: int) -> Estimate:
    _, distances, weights = angle_rule(math.pi / 2, lmax, dim)
    # Less its value 1 at the equator, where the two halves of the rule meet only to rounding.
    near, far = (weights * (network.gaps(distances, negative) - 1) for negative in (False, True))
    counts = multiplicities(lmax, dim)
    masses = -counts * project(lmax, dim, distances, near, far)
    masses[0] -= 1
    # An angle's rounding shifts the phase of G_l by l times as much, but there are l angles to average over.
    noise = 2 * network.rounding + EPSILON * np.sqrt(np.arange(lmax + 1) + dim)
    return Estimate.from_masses(masses, noise * np.sqrt(counts), noise * np.sqrt(np.cumsum(counts)))


def _band(network: SphereNetwork, dim: int, lowest: int, highest: int) -> tuple[Array, Array]:
    """The masses of these degrees, and their errors."""
    poles, counts = _poles(network, dim, lowest, highest), multiplicities(highest, dim)[lowest:]
    sums = project(highest, dim, poles.distances, poles.weights * poles.north, poles.weights * poles.southern_change)
    values, changes = (
        math.sqrt(poles.weights @ (poles.north**2 + south**2)) for south in (poles.south, poles.southern_change)
    )
    noise = values * network.rounding + changes * 8 * EPSILON
    return -counts * sums[lowest:], noise * np.sqrt(counts)


@lru_cache(maxsize=1024)
def far_tail(network: SphereNetwork, dim: int, degree: int) -> tuple[float, float]:
    """P(X > degree) in units of the scale, and its error, at a cost that does not depend on the degree.

    The tail is the mean of 1 − κ_L against the Christoffel–Darboux kernel.
    """
    poles = _poles(network, dim, degree, degree)
    at_north, at_south = float(dimension(degree, dim)), (-1) ** degree * float(math.comb(degree + dim - 1, degree))
    north = at_north * poles.weights * _jacobi(degree, dim, dim / 2 + 1, poles.distances)
    south = at_south * poles.weights * _jacobi(degree, dim, dim / 2, poles.distances)
    terms = np.array([north * poles.north, south * poles.southern_change])
    noise = np.linalg.norm([north * poles.north, south * poles.south]) * network.rounding
    noise += np.linalg.norm(terms * degree * poles.angles) * EPSILON
    tail = math.fsum(terms.flat)
    return tail, 4 * (float(noise) + network.drift * abs(tail))


def _jacobi(degree: int, dim: int, lower: float, distances: Array) -> Array:
    """2F1(−n, n + d; lower; t/2), a Jacobi polynomial that is 1 at t = 0."""
    with precision(_SERIES_BITS):
        coefficients = [arb(1)]
        for k in range(min(degree, _SERIES_TERMS)):
            coefficients.append(coefficients[-1] * ((k - degree) * (k + degree + dim)) / (2 * (k + lower) * (k + 1)))
        series = arb_poly(coefficients)
        return np.array([float(series(arb(t))) for t in distances.tolist()])
