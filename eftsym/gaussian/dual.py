"""The one door to every Gaussian average of an activation."""

from functools import lru_cache

from eftsym.activation.activation import Activation
from eftsym.gaussian.averages import Averages, averages_of


class Dual:
    """It chooses each method from the formula's structure and the size of the job, and never from a clock.

    Methods load on first use, because a classification is over sooner than NumPy and Numba are imported.
    """

    def __init__(self, activation: Activation) -> None:
        self.activation = activation

    @property
    def certified(self) -> Averages:
        """The referee: averages over one Gaussian in closed form, or enclosed by certified integration."""
        return averages_of(self.activation)


dual_of = lru_cache(maxsize=256)(Dual)
