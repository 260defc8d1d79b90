"""Mehler's series, E σ(X)σ(Y) = Σ h_k(q₁) h_k(q₂) uᵏ: for any formula away from u = ±1, and a smooth one up to it."""

import math
from typing import TYPE_CHECKING

import numpy as np

from eftsym.gaussian.pairs.rule import line_rule
from eftsym.numerics.arithmetic import Array

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

LENGTHS = (256, 1024, 4096, 16384)
NOISE = 2e-15
"""Of a gap from a series that was cut short, beside the variance of σ."""

_DECAY = 34.0
_WHOLE = 1e-16
_VARIANCES_AT_ONCE = 64
_NEGLIGIBLE_POWER = 1e-40  # Smaller ones lead to subnormal products, which are slow.


def least_gap(length: int) -> float:
    """From this far off u = ±1, so many terms serve any formula."""
    return _DECAY / length


class Expansion:
    """The functions z ↦ σ(√q z) for some variances, each divided by its root mean square, or 0 if that is 0."""

    def __init__(self, dual: "Dual", variances: Array) -> None:
        self._dual, self.variances = dual, variances
        means, spreads = np.array([self._mean_and_variance(math.sqrt(each)) for each in variances.tolist()]).T
        self.squares = means**2 + spreads
        self.units = np.divide(1, np.sqrt(self.squares), out=np.zeros(len(means)), where=self.squares > 0)
        self.means, self.spreads = means * self.units, spreads * self.units * self.units
        self._coefficients: dict[int, Array] = {}

    def _mean_and_variance(self, scale: float) -> tuple[float, float]:
        axis = self._dual.profile.axis(scale)
        points, weights = line_rule(axis.edges, axis.radius)
        values = self._dual.profile.values(scale * points)
        mean = float(values @ weights)
        return mean, float(np.square((values - mean) * np.sqrt(weights)).sum())

    def coefficients(self, length: int) -> Array:
        """h₁, h₂, …, with a row for each variance."""
        if length not in self._coefficients:
            parts = np.array_split(self.variances, math.ceil(len(self.variances) / _VARIANCES_AT_ONCE))
            found = np.vstack([self._dual.hermite(part, length)[:, 1:] for part in parts])
            self._coefficients[length] = found * self.units[:, None]
        return self._coefficients[length]

    def is_whole(self, length: int) -> bool:
        """Whether so many terms serve up to u = ±1. With a corner within reach they never do."""
        # The terms fall like exp(−c√k) at worst, so four times as many square what is left.
        is_hopeful = length == LENGTHS[0] or self._rest(length // 4) < 100 * math.sqrt(_WHOLE)
        return is_hopeful and self._rest(length) <= _WHOLE

    def _rest(self, length: int) -> float:
        energies = self.coefficients(length) ** 2 * np.arange(1, length)
        return float((energies[:, -length // 4 :].sum(axis=1) / energies.sum(axis=1).clip(1e-300)).max())

    def at_pairs(self, first: Array, second: Array, gaps: Array, signs: Array, length: int) -> Array:
        """The new gaps and the slopes, as two rows, between the variances of these indices, at u = sign·(1 − gap)."""
        terms, is_whole = self.coefficients(length).T, self.is_whole(length)
        needed = np.flatnonzero(np.square(terms).max(axis=1) > 1e-3 * _WHOLE / length * self.spreads.min())
        offsets, tails, losses, slopes = np.zeros((4, len(gaps)))
        correlations = 1 - gaps
        for order in range(1 + int(needed.max(initial=0)), 0, -1):  # Horner's rule, on Σ c_k (1 − uᵏ)/(1 − u).
            left, right = terms[order - 1, first], terms[order - 1, second] * (signs if order % 2 else 1)
            offsets += np.square(left - right) / 2
            tails += (product := left * right)
            losses = losses * correlations + tails
            slopes = slopes * correlations + order * product
        if not is_whole:
            offsets = (self.spreads[first] + self.spreads[second]) / 2 - tails
        return np.array(
            [np.square(self.means[first] - self.means[second]) / 2 + offsets + gaps * losses, signs * slopes]
        )

    def on_grid(self, other: "Expansion", angle: float, length: int, is_whole: bool) -> tuple[Array, Array]:
        """The slopes between all variances and all of `other`; and the new gaps, or if `is_whole` their growth in θ."""
        u, gap = math.cos(angle), 2 * math.sin(angle / 2) ** 2
        count = length - 1 if is_whole else min(length - 1, 3 + int(1.2 * _DECAY / -math.log(abs(u))))
        (left, right), orders = (each.coefficients(length)[:, :count] for each in (self, other)), np.arange(count)
        powers = np.exp(orders * math.log1p(-gap)) if u > 0.5 else u**orders
        powers[np.abs(powers) < _NEGLIGIBLE_POWER] = 0
        slopes = (left * ((orders + 1) * powers)) @ right.T
        if is_whole:
            losses = -np.expm1((orders + 1) * math.log1p(-gap)) if u > 0.5 else 1 - u * powers
            return (left * losses) @ right.T, slopes
        apart = np.square(self.means[:, None] - other.means) + self.spreads[:, None] + other.spreads
        return apart / 2 - (left * (u * powers)) @ right.T, slopes
