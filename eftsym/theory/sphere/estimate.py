"""The law in doubles, with an error beside each number, so that the best of several routes can be kept."""

from dataclasses import dataclass

import numpy as np

from eftsym.theory.numerics.arithmetic import Array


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

    def merged(self, other: "Estimate | None") -> "Estimate":
        if other is None:
            return self
        return Estimate(
            np.where(self.mass_errors <= other.mass_errors, self.masses, other.masses),
            np.minimum(self.mass_errors, other.mass_errors),
            np.where(self.tail_errors <= other.tail_errors, self.tails, other.tails),
            np.minimum(self.tail_errors, other.tail_errors),
        )
