"""The averages that carry a variance through a layer, over a range of variances."""

import math

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.gaussian.adaptive_rule import CHUNK, EPSILON, AdaptiveRule, sized
from eftsym.gaussian.averages import FAR, SECOND_MOMENT, SQUARED_SLOPE, has_finite_slope
from eftsym.gaussian.mesh_checks import held_error, quickly_enclosed
from eftsym.gaussian.quadrature import Panels
from eftsym.numerics.arithmetic import Array

MEAN, SECOND, FOURTH, SLOPE, RATE, _HEAT = range(6)
"""Columns. RATE is E[xσσ′]/q and _HEAT is E[σ′² + σσ″]: both are d/dq E σ², but they cancel at opposite ends."""

_HELD_OCTAVES, _FEW_PIECES = 6, 12


class VarianceRule(AdaptiveRule):
    def __init__(self, activation: Activation, top: float) -> None:
        super().__init__(activation, top)
        used = np.ones(6, dtype=bool)
        used[[SLOPE, _HEAT]] = has_finite_slope(activation), not self._profile.is_singular[2 * self._rough].any()
        used[_HEAT] &= not self._waves and top < FAR  # So far out, the terms of σ″ underflow into noise.
        self._needs_bend = bool(used[_HEAT])
        # The halves of an odd σ would cancel only to the processor's own rounding.
        self._build(used, [MEAN] if activation.structure.parity < 0 else [])

    def __call__(self, variances: Array) -> tuple[Array, Array]:
        """The five averages, and those of the integrands' absolute values; each of shape (variances, 5)."""
        chunks = np.array_split(variances, 1 + len(variances) * len(self._squares) // CHUNK)
        with np.errstate(all="ignore"):
            sums = np.concatenate([self._reweighting(chunk) @ self._terms for chunk in chunks]).reshape(-1, 2, 6)
            sums[:, :, RATE] *= (self.top / variances)[:, None]
        sums[:, :, self.infinite] = np.inf
        values, sizes = sums[:, 0], sums[:, 1]
        heat = sizes[:, _HEAT] < sizes[:, RATE] / 4
        for table in (values, sizes):
            table[heat, RATE] = table[heat, _HEAT]
        values[np.abs(values) < 4 * EPSILON * sizes] = 0
        return values[:, :_HEAT], sizes[:, :_HEAT]

    def hold(self) -> None:
        """Compare with certified averages at `top`, a power of 4, wherever those are quick to find.

        That shows a feature which the panels missed. Straight pieces have none.
        """
        activation = self._profile.activation
        octaves = _HELD_OCTAVES if len(activation.resolved) <= _FEW_PIECES or not activation.is_complete else 0
        if abs(math.log2(self._deviation)) <= octaves and self._profile.is_curved.any():
            squares = [SECOND_MOMENT, SQUARED_SLOPE][: 1 + self._used[SLOPE]]
            known = quickly_enclosed(activation, squares, sympy.Rational(self.top)) or []
            found = self(np.array([self.top]))[0][0, [SECOND, SLOPE]]
            self.error = max(self.error, held_error(found.tolist(), known, self.top))

    def _columns(self, points: Array, value: Array, slope: Array, drift: Array, bend: Array | float) -> Array:
        """Each factor takes its share of the Gaussian first, so that only a product that is too large overflows."""
        root = np.exp(-((points / self._deviation) ** 2) / 8)
        fourth = np.square(np.square(value * root))
        value, slope, drift, bend = (factor * root * root for factor in (value, slope, drift, bend))
        steepness, rate = slope * slope, points / self.top * value * drift
        columns = value * root * root, value * value, fourth, steepness, rate, steepness + value * bend
        terms = sized(np.moveaxis(np.array(columns), 0, -1))
        # Where its two parts cancel, their rounding is all that is left, and no finer panels would settle it.
        terms[..., 1, _HEAT] = np.maximum(terms[..., 1, _HEAT], steepness / 2)
        return terms / math.sqrt(2 * math.pi)

    def _cut_terms(self, panels: Panels) -> tuple[Array, Array]:
        """With what jumps and kinks add to d/dq."""
        profile, cuts = self._profile, self._rough
        sides, places = np.append(2 * cuts - 1, 2 * cuts), profile.cuts[cuts]
        values, slopes = (profile.beside(sides, 0.0 * sides, order).reshape(2, -1) for order in (0, 1))
        density = np.exp(-((places / self._deviation) ** 2) / 2) / math.sqrt(2 * math.pi) / self._deviation
        rows, is_jump = np.zeros((len(cuts), 6)), profile.roughness[cuts] == 0
        rows[:, RATE] = np.where(is_jump, np.diff(density * values * values, axis=0)[0] * places / self.top / 2, 0)
        rows[:, _HEAT] = np.diff(density * values * slopes, axis=0)[0]
        self.infinite[_HEAT] |= rows[:, RATE].any()
        steep, slivers = super()._cut_terms(panels)
        return np.append(places, steep), np.vstack([rows, slivers])
