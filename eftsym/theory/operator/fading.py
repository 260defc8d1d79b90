"""Criticality as the variance vanishes, where only the two slopes of the activation at 0 matter.

A kink there keeps mixing the modes however small the field is, so the spectrum settles into a shape of its own.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import sympy

from eftsym.activation.activation import Activation, analyse
from eftsym.core import progress
from eftsym.core.vocabulary import x
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import crossings
from eftsym.runtime.activations import compiled_activation
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.response import ROUNDING, Spectrum, respond
from eftsym.theory.operator.transfer import spectral_radius

_BESIDE_ZERO = np.array([-1e-200, 1e-200])
_SETTLED = 1e-13
_POINTS_FOR_A_SHAPE = 4e7
_FEWEST_STEPS, _MOST_STEPS = 200, 4_000


def fading_scale(operator: Operator, start: Array) -> tuple[float, float] | None:
    """The scale and its error, or None if no positive scale serves."""
    activation = operator.activation
    left, right = map(float, compiled_activation(activation).derivative(_BESIDE_ZERO))
    if not 1e-15 < math.hypot(left, right) < 1e15:
        return None
    # E σ′σ′ is largest at lag zero, so no shape has a larger radius than a constant field, and none a smaller scale.
    least = (2 * (1 - operator.residual) / (left**2 + right**2) - operator.cw) / float(operator.cr.max())
    if least <= 0:
        return None
    stays_constant = operator.cr[operator.grid.origin] == operator.cr.max() or not start.ravel()[1:].any()
    if stays_constant or math.isclose(left, right, rel_tol=ROUNDING):
        return least, 4 * ROUNDING * (least + operator.cw / float(operator.cr.max()))
    return _Shape(replace(operator, activation=_two_slopes(left, right)), start).critical_scale(least)


def _two_slopes(left: float, right: float) -> Activation:
    return analyse(sympy.Piecewise((sympy.Rational(left) * x, x < 0), (sympy.Rational(right) * x, True)))


class _Shape:
    """The spectrum at unit variance that a scale-invariant operator settles into."""

    def __init__(self, operator: Operator, start: Array) -> None:
        self._operator, self._start = operator, start / operator.grid.total(start)
        self._kernel, self._error = self._start, 0.0

    def critical_scale(self, least: float) -> tuple[float, float] | None:
        if not (self._operator.cw or self._operator.residual):
            radius = self._radius(least)  # The shape does not depend on the scale.
            return (least / radius, self._error * least / radius**2) if radius else None
        excess = cache(lambda scale: self._radius(scale) - 1)
        if excess(least) >= -self._error:
            return least, self._error * least
        ladder = [least * 4**step for step in range(20)]
        if (crossing := next(crossings(excess, ladder, relative=max(1e-12, self._error) / 2), None)) is None:
            return None
        scale, high = crossing.best, next(rung for rung in ladder if excess(rung) > 0)
        steepness = (excess(high) - excess(least)) / (high - least)
        return scale, (self._error + abs(excess(scale))) / steepness + 1e-12 * scale

    def _radius(self, scale: float) -> float:
        """Begins at the last shape, with enough of the input mixed in to leave a constant field that is unstable."""
        operator, grid = self._operator.scaled(scale), self._operator.grid
        kernel = self._kernel if self._kernel[grid.origin] < 0.999 else (self._kernel + self._start) / 2
        steps = int(np.clip(_POINTS_FOR_A_SHAPE / grid.size, _FEWEST_STEPS, _MOST_STEPS))
        change = previous = math.inf
        for step in range(steps):
            progress.report("Settling the spectrum", step, 0)
            response = respond(operator.activation, grid, Spectrum(kernel, 0.0))
            following = operator.next_kernel(kernel, response.reduced.values)
            if not following.any():
                break
            following /= grid.total(following)
            previous, change, kernel = change, grid.total(abs(following - kernel)), following
            if change <= _SETTLED:
                break
        self._kernel = kernel
        radius, error = spectral_radius(operator, response.perpendicular.values)
        # What is left of a geometric series of changes; a kink magnifies it as the field nears a constant.
        left = change / max(1 - change / previous, 1 / steps) if math.isfinite(change) else 0.0
        self._error = error + radius * left / math.sqrt(max(1 - kernel[grid.origin], 0) + left + ROUNDING)
        return radius
