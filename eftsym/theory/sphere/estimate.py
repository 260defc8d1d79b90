"""The law in doubles, with an error beside each number, so that the best of several routes can be kept."""

import math
from dataclasses import dataclass

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import crossings


@dataclass(frozen=True, eq=False)
class Estimate:
    """P(X = l) and P(X > l) for l = 0…lmax, in units of the network's `scale`. `masses[0]` is P(X = 0) − 1."""

    masses: Array
    mass_errors: Array
    tails: Array
    tail_errors: Array

    @classmethod
    def from_masses(cls, masses: Array, mass_errors: Array, tail_errors: Array) -> "Estimate":
        return cls(masses, mass_errors, -np.cumsum(masses), tail_errors)

    @property
    def error(self) -> float:
        return float(max(self.mass_errors.max(), self.tail_errors[-1]))

    @property
    def shortfall(self) -> float:
        """What the total lacks, if numbers below their own errors count as 0."""
        resolved = self.masses[1:] > self.mass_errors[1:]
        return -math.fsum([self.masses[0], *self.masses[1:][resolved], self._resolved_tail])

    @property
    def _resolved_tail(self) -> float:
        return float(self.tails[-1]) if self.tails[-1] > self.tail_errors[-1] else 0.0

    def balanced(self, allowed: Array) -> Array:
        """The masses nearest to these, in units of their errors, that are not negative and leave just the tail."""
        weights = np.where(allowed, (self.mass_errors / self.mass_errors.max()) ** 2, 0)

        def moved(shift: float) -> Array:
            masses = self.masses + shift * weights
            return np.concatenate([masses[:1], np.where(allowed, np.maximum(masses, 0), 0)[1:]])

        def excess(shift: float) -> float:
            return moved(shift).sum() + self._resolved_tail

        shifts = (each.after for each in crossings(excess, (-1, 1), absolute=1e-30))
        return moved(next(shifts, -1.0 if excess(0) > 0 else 1.0))

    def merged(self, other: "Estimate | None") -> "Estimate":
        if other is None:
            return self
        return Estimate(
            np.where(self.mass_errors <= other.mass_errors, self.masses, other.masses),
            np.minimum(self.mass_errors, other.mass_errors),
            np.where(self.tail_errors <= other.tail_errors, self.tails, other.tails),
            np.minimum(self.tail_errors, other.tail_errors),
        )
