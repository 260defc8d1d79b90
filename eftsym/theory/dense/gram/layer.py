"""One layer's action on one pair, computed afresh: slow, and right for any activation, variances and angle."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.theory.dense.gram.block import nearer_end
from eftsym.theory.dense.pairs.closed import closed_pairs
from eftsym.theory.dense.pairs.integrand import integrand
from eftsym.theory.dense.pairs.rule import line_rule, pair_rule
from eftsym.theory.dense.variance_map import variance_map

_ALL_BUT_ZERO = 5e-324  # A closed form may be 0/0 at the variance zero, where a continuous σ has its limit.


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
        closed = closed_pairs(self.activation)
        if not closed or (self.activation.roughness == 0 and not (first and second)):
            return self.step_by_quadrature(first, second, gap)
        first, second = first or _ALL_BUT_ZERO, second or _ALL_BUT_ZERO
        left, right, product, slopes = closed(first, second, *nearer_end(gap))
        size = ((self.cb + self.cw * left) * (self.cb + self.cw * right)) ** 0.5
        if not size:
            return Step(0.0, 0.0)
        slope = self.cw * slopes * math.sqrt(first) * math.sqrt(second) / size if self.ntk else 0.0
        return Step(max(float(1 - (self.cb + self.cw * product) / size), 0.0), float(slope))

    def step_by_quadrature(self, first: float, second: float, gap: float) -> Step:
        """The gap is half a mean squared difference, so nothing cancels in it."""
        sigma, (s1, s2) = integrand(self.activation), map(math.sqrt, (first, second))
        f1, f2 = (1 / math.sqrt(size) if size else 0.0 for size in map(self.variance, (first, second)))
        w1, w2 = math.sqrt(self.cw) * f1, math.sqrt(self.cw) * f2
        distance, slope = (math.sqrt(self.cb) * (f1 - f2)) ** 2, 0.0
        for a, b, weights in pair_rule(sigma.axis(s1), sigma.axis(s2), *nearer_end(gap)):
            x, y = s1 * a, s2 * b
            distance += np.square(w1 * sigma.values(x) - w2 * sigma.values(y)) @ weights
            if self.ntk:
                slope += (w1 * s1 * sigma.slopes(x) * weights) @ (w2 * s2 * sigma.slopes(y))
        return Step(min(distance / 2, 2.0), slope)

    def variance(self, variance: float) -> float:
        sigma, scale = integrand(self.activation), math.sqrt(variance)
        axis = sigma.axis(scale)
        points, weights = line_rule(axis.edges, axis.radius)
        return self.cb + float(np.square(sigma.values(scale * points) * np.sqrt(self.cw * weights)).sum())

    def mapped_variance(self, variance: float) -> float:
        """The same from the variance map, which the matrices use."""
        return self.cb + self.cw * float(variance_map(self.activation).second_moment(variance))
