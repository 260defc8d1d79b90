"""The one routine for Hermite coefficients.

They come from σ′ and the jumps, so a large constant in σ costs them no digits. The quadrature of each variance is
first moved onto one grid, on which every Hermite function is a polynomial panel by panel. The long recurrence then
runs once, on that grid, whatever the number of variances and kinks.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from flint import arb

from eftsym.core.progress import tracked
from eftsym.gaussian.mesh import mesh, radius_of
from eftsym.gaussian.profile import Profile, rounded_up
from eftsym.gaussian.quadrature import slope_measure
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array
from eftsym.numerics.chebyshev import chebyshev_grid
from eftsym.numerics.interpolation import cosines_of

_RADIUS_MARGIN = 1.35  # A Hermite function decays only like the root of the density.
_RADIANS_PER_NODE, _TERMS_PER_BIT = 0.8, 1.2
_ORDERS_AT_ONCE = 64


def higher_coefficients(profile: Profile, scales: Array, count: int) -> Array:
    """E σ(scale·Z) He_k(Z)/√k! for 0 < k < count, in doubles, with a row for each scale."""
    found, laws = np.zeros((len(scales), count - 1)), []
    for scale in scales[scales > 0].tolist():
        reach = _RADIUS_MARGIN * radius_of(profile, scale) * scale
        edges = mesh(profile.out_to(reach), rounded_up(reach))
        laws.append((scale, np.unique(edges.clip(-reach, reach))))
    if laws and count > 1:
        found[scales > 0] = slope_coefficients(profile.out_to(max(edges[-1] for _, edges in laws)), laws, count - 1)
    return found / np.sqrt(np.arange(1, count))


def slope_coefficients(profile: Profile, laws: Sequence[tuple[float, Array]], count: int, powers: int = 1) -> Array:
    """Those of z ↦ scale·σ′(scale·z) for k < count, for each scale and its mesh. A jump is a point mass of σ′.

    With `powers`, each scale has that many rows, for the factors 1, z, z², ….
    """
    arithmetic = profile.arithmetic
    frequency = math.sqrt(count) + math.sqrt(-math.log(arithmetic.epsilon))
    # The Chebyshev coefficients of a wave of 2a radians fall like (ea/2n)^n.
    terms = math.ceil(_TERMS_PER_BIT * arithmetic.bits)
    width = 4 * terms / math.e * arithmetic.epsilon ** (1 / terms) / frequency
    cells = math.floor(max(edges[-1] / scale for scale, edges in laws) / width) + 1
    measures = (_masses(profile, *law, frequency) for law in laws)
    moments = np.array(
        [_moments(z, masses * z**p, width, cells, terms, arithmetic) for z, masses in measures for p in range(powers)]
    )
    nodes, transform = chebyshev_grid(terms, cosines_of(arithmetic))
    grid = arithmetic.midpoints((np.arange(cells)[:, None] + (1 + nodes) / 2).ravel() * width)
    below, above = arithmetic.midpoints(moments @ transform).reshape(len(moments), 2, -1).transpose(1, 2, 0)
    even, odd, rows = above + below, above - below, hermite_rows(grid, np.exp(-(grid**2) / 4), arithmetic)
    found = np.empty((count, len(moments)), dtype=grid.dtype)
    for first in tracked("Finding Hermite coefficients", range(0, count, _ORDERS_AT_ONCE)):
        batch = np.array(list(itertools.islice(rows, min(_ORDERS_AT_ONCE, count - first))))
        part = found[first : first + _ORDERS_AT_ONCE]
        part[::2], part[1::2] = batch[::2] @ even, batch[1::2] @ odd
    return arithmetic.midpoints(found.T / arithmetic.number((2 * arb.pi()).sqrt()))


def _masses(profile: Profile, scale: float, edges: Array, frequency: float) -> tuple[Array, Array]:
    """dσ as point masses at z = x/scale, each with half of the Gaussian."""
    arithmetic = profile.arithmetic
    points, weights, slopes = slope_measure(profile, edges, scale * _RADIANS_PER_NODE * arithmetic.nodes / frequency)
    jumps = [jump for jump in profile.jumps(0.0) if abs(jump[0]) < edges[-1]]
    points = np.append(points, arithmetic.array(place for place, _ in jumps)) / scale
    if arithmetic.is_double:  # σ′ overflows only beyond its radius.
        slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
    halves = np.exp(-(points**2) / 4)
    heights = arithmetic.array(height for _, height in jumps)
    return points, np.append(weights, heights) * halves * np.append(slopes, 1 + 0 * heights)


def _moments(points: Array, masses: Array, width: float, cells: int, terms: int, arithmetic: Arithmetic) -> Array:
    """Σ mass·T_n in each cell of |z|, in the shape (2, cells, terms): below 0 and above."""
    moments = arithmetic.array([0]).repeat(2 * cells * terms).reshape(-1, terms)
    sizes = np.abs(points) / width
    own = sizes.astype(float).astype(int).clip(max=cells - 1)
    places = own + cells * (points.astype(float) > 0)
    order = np.argsort(places, kind="stable")
    used, starts = np.unique(places[order], return_index=True)
    twice, current = (4 * (sizes - own) - 2)[order], masses[order]
    previous = current * twice / 2
    for term in range(terms if len(points) else 0):
        moments[used, term] = np.add.reduceat(current, starts)
        previous, current = current, arithmetic.midpoints(twice * current - previous)
    return moments.reshape(2, cells, terms)


def hermite_rows(points: Array, factors: Array, arithmetic: Arithmetic = DOUBLES) -> Iterator[Array]:
    """`factors` times He_k/√k! at the points, for k = 0, 1, …. Factors that fall like √φ keep the rows bounded."""
    previous, current = 0 * factors, factors
    for order in itertools.count():
        yield current
        if arithmetic.is_double:
            below, above = math.sqrt(order), 1 / math.sqrt(order + 1)
        else:
            below, above = arithmetic.number(arb(order).sqrt()), arithmetic.number(arb(order + 1).rsqrt())
        previous, current = current, (points * current - previous * below) * above
        if order % 16 == 0:
            previous, current = arithmetic.midpoints(previous), arithmetic.midpoints(current)
