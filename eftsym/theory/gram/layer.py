"""One layer's action on one pair, computed afresh: slow, and right for any activation, variances and angle."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.gaussian.dual import SECOND_MOMENT, dual_of
from eftsym.gaussian.pairs.rule import line_rule, pair_rule
from eftsym.gaussian.pairs.splines import Spline, spline
from eftsym.numerics.arithmetic import Array
from eftsym.theory.gram.block import nearer_end

_ALL_BUT_ZERO = 5e-324  # A closed form may be 0/0 at the variance zero, where a continuous σ has its limit.
_PAIRS_AT_ONCE = 256
_LARGEST_TERMS = 200  # Beside the result. Larger ones would cancel.
_VARIANCE_TOLERANCE = 1e-13


class Step(NamedTuple):
    gap: float
    slope: float
    """The derivative of the new correlation in the old one, which carries the NTK."""


@dataclass(frozen=True)
class Layer:
    activation: Activation
    cw: float
    cb: float
    ntk: bool

    def step(self, first: float, second: float, gap: float) -> Step:
        """At the variances `first` and `second`."""
        closed = dual_of(self.activation).closed
        if not closed or (self.activation.roughness == 0 and not (first and second)):
            return self.step_by_quadrature(first, second, gap)
        first, second = first or _ALL_BUT_ZERO, second or _ALL_BUT_ZERO
        with closed.averages(first, second, *nearer_end(gap)) as (left, right, product, slopes):
            size = ((self.cb + self.cw * left) * (self.cb + self.cw * right)).sqrt()
            if size.is_zero():
                return Step(0.0, 0.0)
            slope = self.cw * slopes * math.sqrt(first) * math.sqrt(second) / size if self.ntk else 0.0
            return Step(max(float((1 - (self.cb + self.cw * product) / size).mid()), 0.0), float(slope))

    def steps(self, first: Array, second: Array, gaps: Array) -> Array:
        """The new gaps and the slopes of many pairs, as two rows."""
        found = np.full((2, len(gaps)), np.nan)
        if pieces := spline(self.activation):
            with np.errstate(all="ignore"):
                found = self._steps_of_spline(pieces, first, second, gaps)
        for index in np.flatnonzero(~np.isfinite(found).all(axis=0)):
            found[:, index] = self.step(float(first[index]), float(second[index]), float(gaps[index]))
        return found

    def _steps_of_spline(self, pieces: Spline, first: Array, second: Array, gaps: Array) -> Array:
        """NaN where the terms would cancel, or the variance lies in a tail that the rule does not reach."""
        gaps, is_obtuse = nearer_end(gaps)
        signs = np.where(is_obtuse, -1.0, 1.0)
        # At the variance zero any small deviation gives σ(0), and the slope vanishes with it.
        s1, s2 = np.sqrt(first).clip(_ALL_BUT_ZERO), signs * np.sqrt(second).clip(_ALL_BUT_ZERO)
        parts = (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(gaps), _PAIRS_AT_ONCE))
        offsets, slopes, *sizes = np.hstack([self._aligned(pieces, s1[part], s2[part]) for part in parts])
        weights = self.cw / np.sqrt(sizes[0]) / np.sqrt(sizes[1])
        excesses, losses, terms = (weights * part for part in pieces.turned(s1, s2, gaps))
        is_sound = terms <= _LARGEST_TERMS * np.maximum(np.abs(slopes - losses), 1)
        for variances, size in zip((first, second), sizes, strict=True):
            distinct, places = np.unique(variances, return_inverse=True)
            expected = self.cb + self.cw * dual_of(self.activation).mean(SECOND_MOMENT, distinct)
            is_sound &= np.abs(size / expected[places] - 1) <= _VARIANCE_TOLERANCE
        found = (offsets + gaps * slopes - excesses).clip(0, 2), signs * (slopes - losses)
        return np.where(is_sound, found, np.nan)

    def _aligned(self, pieces: Spline, s1: Array, s2: Array) -> Array:
        """At the correlation 1: the new gap, the slope and the two new variances."""
        sigma, (points, weights) = dual_of(self.activation).profile, pieces.rules(s1, s2)
        x, y = s1[:, None] * points, s2[:, None] * points
        left, right = sigma.values(x), sigma.values(y)
        sizes = [self.cb + self.cw * np.einsum("ij,ij,ij->i", part, part, weights) for part in (left, right)]
        f1, f2 = 1 / np.sqrt(sizes)
        apart = f1[:, None] * left - f2[:, None] * right
        distances = self.cb * (f1 - f2) ** 2 + self.cw * np.einsum("ij,ij,ij->i", apart, apart, weights)
        slopes = np.einsum("ij,ij,ij->i", sigma.slopes(x), sigma.slopes(y), weights)
        return np.array([distances / 2, self.cw * (f1 * s1) * (f2 * s2) * slopes, *sizes])

    def step_by_quadrature(self, first: float, second: float, gap: float) -> Step:
        """The gap is half a mean squared difference, so nothing cancels in it."""
        sigma, (s1, s2) = dual_of(self.activation).profile, map(math.sqrt, (first, second))
        f1, f2 = (1 / math.sqrt(size) if size else 0.0 for size in map(self.variance, (first, second)))
        w1, w2 = math.sqrt(self.cw) * f1, math.sqrt(self.cw) * f2
        distance, slope = (math.sqrt(self.cb) * (f1 - f2)) ** 2, 0.0
        for a, b, weights in pair_rule(sigma.axis(s1), sigma.axis(s2), *nearer_end(gap)):
            x, y = s1 * a, s2 * b
            distance += np.square(w1 * sigma.values(x) - w2 * sigma.values(y)) @ weights
            if self.ntk:
                slope += float((w1 * s1 * sigma.slopes(x) * weights) @ (w2 * s2 * sigma.slopes(y)))
        return Step(min(distance / 2, 2.0), slope)

    def variance(self, variance: float) -> float:
        sigma, scale = dual_of(self.activation).profile, math.sqrt(variance)
        axis = sigma.axis(scale)
        points, weights = line_rule(axis.edges, axis.radius)
        return self.cb + float(np.square(sigma.values(scale * points) * np.sqrt(self.cw * weights)).sum())

    def mapped_variance(self, variance: float) -> float:
        """The same from the variance map, which the matrices use."""
        return self.cb + self.cw * float(dual_of(self.activation).mean(SECOND_MOMENT, variance))
