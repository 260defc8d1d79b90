"""The phases of the plain stack over the plane of C_b and C_W, sampled for a picture.

At one C_b, each variance K is a fixed point for one C_W. A larger C_W makes K rise, and a smaller one makes it fall.
So the variance moves from its start to the first K whose own C_W is the network's, and χ⊥ there gives the phase.
"""

from contextlib import suppress

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic import stack
from eftsym.theory.signal.criticality import EdgeCurve
from eftsym.theory.signal.fixed_points import fixed_point

START = 1
"""The variance of layer 0. Where two fixed points are stable, the phase depends on it."""

_DECADES, _MOST_DECADES, _POINTS_IN_A_DECADE = 6, 300, 80


class PhasePlane:
    """The variances run from 1e-6 to 1e6, or well past `variance`, as far as the averages reach."""

    def __init__(self, activation: Activation, variance: float = START) -> None:
        self._activation, curve = activation, EdgeCurve(activation)
        top = min(max(_DECADES, np.log10(max(variance, START)) + 3), _MOST_DECADES)
        exponents = np.linspace(0, 1, _DECADES * _POINTS_IN_A_DECADE + 1)
        grid = START * 10 ** np.concatenate([_DECADES * (exponents[:-1] - 1), top * exponents])
        columns = [np.empty((6, 0))]
        with suppress(UndecidedError), np.errstate(all="ignore"):
            for variances in np.array_split(grid, 24):
                means = (curve.averages.mean(average, variances) for average in (SECOND_MOMENT, SQUARED_SLOPE))
                edge = curve.cb(variances), curve.cw(variances), curve.chi_parallel(variances)
                columns.append(np.array([variances, *means, *edge]))
        self.variances, self._seconds, self._slopes, *self.edge = np.concatenate(columns, axis=1)
        """`edge` has C_b, C_W and χ∥ along the edge of chaos."""
        self._start = int(np.searchsorted(self.variances, START))

    @property
    def has_phases(self) -> bool:
        """Whether the averages reach the variance at the start."""
        return self._start < len(self.variances)

    def _holding_weights(self, cb: float) -> Array:
        """The C_W at which each variance is a fixed point."""
        with np.errstate(all="ignore"):
            weights = (self.variances - stack.next_variance(0, cb, 1)) / stack.next_variance(1, 0, self._seconds)
        return np.clip(np.nan_to_num(weights), -1e300, 1e300)

    def ceiling(self, cb: float) -> float:
        """The C_W above which the variance rises past all that were sampled."""
        return float(self._holding_weights(cb)[self._start :].max())

    def chi_perp(self, cb: float, cw: Array) -> Array:
        """Where the variance ends up. Above the ceiling, it is the value at the ceiling."""
        weights, start = self._holding_weights(cb), self._start
        rising, falling = np.maximum.accumulate(weights[start:]), -np.minimum.accumulate(weights[start::-1])
        cw = np.minimum(cw, rising[-1])
        # The fixed point lies between the variances at `upper` and just below it.
        upper = np.where(cw > weights[start], start + rising.searchsorted(cw), start + 1 - falling.searchsorted(-cw))
        upper, lower = np.minimum(upper, len(weights) - 1), np.maximum(upper - 1, 0)
        with np.errstate(all="ignore"):
            share = np.clip(np.nan_to_num((cw - weights[lower]) / (weights[upper] - weights[lower])), 0, 1)
            between = (1 - share) * self._slopes[lower] + share * self._slopes[upper]
            return np.nan_to_num(stack.chi_perp(cw, between), nan=np.inf)

    def diverges(self, cb: float, cw: float) -> bool:
        """Whether the full search finds no fixed point either."""
        with suppress(UndecidedError):
            return fixed_point(self._activation, sympy.Rational(cw), sympy.Rational(cb), sympy.Integer(START)) is None
        return False
