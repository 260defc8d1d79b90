"""One quadrature that serves every correlation of one sign, for two Gaussians of equal variance.

In m = (a + b)/2 and d = b − a the kinks stay where they are as the correlation 1 − gap changes; only the density
exp(−m²/(2 − gap) − d²/4gap) moves. Its first factor is a series in the gap with positive terms, so σ is summed over m
once for each d and term.
"""

import math
from itertools import pairwise

import numpy as np

from eftsym.gaussian.pairs.rule import Axis, rule_by_differences
from eftsym.gaussian.profile import Profile
from eftsym.numerics.arithmetic import Array

_TERMS_BY_AREA = 0.75  # Times the squared radius. The terms are Poisson weights of the mean m²/2.


class Sweep:
    """E σσ, E σ′σ′ and E Xσ′σ at the deviation `scale`, without the point masses of σ′."""

    def __init__(self, sigma: Profile, scale: float, axis: Axis, negative: bool, least_root: float) -> None:
        self._orders = np.arange(math.ceil(_TERMS_BY_AREA * axis.radius**2))
        differences, sums = [], []
        for shifts, starts, a, b, weights in rule_by_differences(axis, negative, least_root):
            means = np.square(a + b) / 8
            roots = np.exp(-means / 2)
            masses = _products(sigma, scale * a, (-scale if negative else scale) * b, roots, weights)
            terms = np.empty((len(self._orders), len(means)))
            terms[0] = roots * roots
            for order in self._orders[1:]:
                np.multiply(terms[order - 1], means / order, out=terms[order])
            differences.append(shifts)
            sums += [terms[:, low:high] @ masses[low:high] for low, high in pairwise(starts)]
        self._squares, self._sums = np.concatenate(differences) ** 2, np.reshape(sums, (len(sums), -1))

    def __call__(self, gaps: Array) -> Array:
        """Of the shape (gaps, 3), for gaps from the square of `least_root` to 1."""
        gaps = gaps[:, None]
        by_order = (np.exp(-self._squares / (4 * gaps)) @ self._sums).reshape(len(gaps), -1, 3)
        powers = (1 - gaps / (2 - gaps)) ** self._orders
        return np.einsum("gk,gkq->gq", powers, by_order) / (2 * math.pi * np.sqrt(gaps * (2 - gaps)))


def _products(sigma: Profile, x: Array, y: Array, factors: Array, weights: Array) -> Array:
    """Symmetric in x and y. Each side is scaled first, so that large values meet small weights before each other."""
    with np.errstate(over="ignore", invalid="ignore"):
        left, right = sigma.values(x) * factors, sigma.values(y) * factors * weights
        first, second = sigma.slopes(x) * factors, sigma.slopes(y) * factors * weights
        products = np.stack([left * right, first * second, (x * first * right + y * second * left) / 2], axis=1)
    # σ overflows only beyond the radius of its axis, where it has no weight.
    return np.nan_to_num(products, copy=False, posinf=0, neginf=0)
