"""How one layer carries a small change of its kernel: γ + C J, with J(f,g) = ∂S(f)/∂K(g)."""

from typing import Any

import numpy as np

from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.recursion import Layer
from eftsym.theory.operator.response import correlation_gaps


class Linearisation:
    """At each lag, a change of the correlation acts through E σ′σ′, and one of the variance through E Xσ′σ."""

    def __init__(self, layer: Layer) -> None:
        self._operator = operator = layer.operator
        grid, gaps = operator.grid, correlation_gaps(operator.grid, layer.kernel.values)
        if dual_of(operator.activation).has_finite_slope:
            self._by_covariance = grid.covariance(layer.response.perpendicular.values)
        else:  # Infinite only at the correlations ±1, which no change of the kernel moves.
            slopes = dual_of(operator.activation).curve(layer.variance)(1 - gaps).slopes
            self._by_covariance = np.where(np.isfinite(slopes), slopes, 0)
        scalings = grid.covariance(layer.response.parallel.values) / (layer.variance or 1)
        self._by_variance = scalings - self._by_covariance * (1 - gaps)

    def __call__(self, changes: Array) -> Array:
        """The changes of the next kernel, for changes of this one along the trailing axes."""
        grid = self._operator.grid
        lags = grid.covariance(changes)
        at_lag_zero: tuple[Any, ...] = (..., *[slice(1)] * len(grid.shape))
        variances = lags[at_lag_zero]
        reduced = grid.spectrum(self._by_covariance * lags + self._by_variance * variances)
        return self._operator.residual * changes + self._operator.weights * reduced
