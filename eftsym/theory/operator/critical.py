"""The scale of C_R at which the spectral radius tends to 1 with depth.

At a fixed point, K less its constant mode is a spectrum that T enlarges, since (K^{*k})′ counts each factor k times.
So a critical operator ends in a constant field, and one of three things happens to the variance: it settles, it
vanishes, or it grows more slowly than any exponential. Each gives candidates for the scale. A candidate counts only
if the recursion, run from the given input, heads for that end.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from eftsym.core import progress
from eftsym.core.naming import arg
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE, dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import Scan
from eftsym.theory.operator.fading import fading_scale
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.recursion import Layer, RangeError, layers_of

_VARIANCES = np.geomspace(1e-16, 1e16, 32 * 12 + 1)
_FAR_VARIANCES = np.array([1e30, 1e40])
_NEUTRAL = 1e-11
_TRIAL_LAYERS, _FADING_LAYERS = 8, 64
_RUNAWAY = 30


@dataclass(frozen=True)
class Criticality:
    """The `scale` with its `error` and the `variance` that deep layers tend to, or the `reason` why there is none.

    A `variance` of None beside a scale means that every variance is kept.
    """

    scale: float | None = None
    error: float = 0.0
    variance: float | None = None
    reason: str | None = None


def critical_scale(operator: Operator, start: Array) -> Criticality:
    if reason := _obstacle(operator):
        return Criticality(reason=reason)
    fields, missed = _ConstantFields(operator), None
    for candidate in _candidates(fields, start):
        assert candidate.scale is not None
        if _is_reached(fields, candidate.scale, candidate.variance, start):
            return candidate
        missed = missed or candidate
    if missed is not None:
        return Criticality(
            reason=f"the scale {missed.scale:.6g} is critical as the variance tends to {missed.variance:.6g}, but from "
            f"this input the variance moves away from there; a bias ({arg.cb}) or a smaller C_R(0) may hold it"
        )
    return Criticality(reason=fields.why_not())


def _obstacle(operator: Operator) -> str | None:
    if not operator.cr.any():
        return "C_R is zero, so no scale changes anything"
    if operator.residual >= 1:
        return "the skip alone keeps every perturbation (γ ≥ 1), and the weights add to it"
    if not dual_of(operator.activation).has_finite_slope:
        return "E σ′² is infinite, so small perturbations grow without bound at every scale"
    if operator.activation.structure.is_constant:
        return "a constant activation passes no perturbation on"
    return None


class _ConstantFields:
    """A constant field of variance V has the spectral radius γ + max C · E σ′²."""

    def __init__(self, operator: Operator) -> None:
        self.operator, self.averages = operator, dual_of(operator.activation)

    def scale(self, variances: ArrayLike) -> Array:
        """The scale that makes that radius 1; NaN where none is positive."""
        operator = self.operator
        with np.errstate(all="ignore"):
            weight = (1 - operator.residual) / self.averages.mean(SQUARED_SLOPE, variances) - operator.cw
            return np.where((weight > 0) & np.isfinite(weight), weight / operator.cr.max(), np.nan)

    def growth(self, variances: ArrayLike, weight: ArrayLike | None = None) -> Array:
        """V′/V − 1 under the weight C(0); by default, under that of the scale which makes V critical."""
        operator = self.operator
        with np.errstate(all="ignore"):
            if weight is None:
                weight = self.scale(variances) * operator.cr[operator.grid.origin] + operator.cw
            fresh = np.multiply(weight, self.averages.mean(SECOND_MOMENT, variances)) + operator.cb
            return fresh / np.asarray(variances) + operator.residual - 1

    def settled(self) -> Iterator[Criticality]:
        """The variances that are fixed at their own critical scale."""
        for root in Scan(self.averages, self.growth, _VARIANCES[0], 1, most=_VARIANCES[-1]).roots():
            scale, beside = self.scale([root.variance, root.variance * (1 + root.error)])
            yield Criticality(float(scale), float(abs(beside - scale) + self.averages.error * scale), root.variance)

    def why_not(self) -> str:
        if np.isnan(self.scale(_VARIANCES)).all():
            return "the pointwise branch and the skip alone bring the spectral radius to 1 or above"
        return (
            "at no scale does the variance end up where the spectral radius is 1: it dies out below that, or diverges"
        )


def _candidates(fields: _ConstantFields, start: Array) -> Iterator[Criticality]:
    operator = fields.operator
    keeps_zero = not operator.weights[operator.grid.origin] or not fields.averages.mean(SECOND_MOMENT, 0.0)
    if not operator.cb and keeps_zero and (fading := fading_scale(operator, start)):
        is_neutral = (abs(fields.growth(_VARIANCES)) <= _NEUTRAL).all()
        yield Criticality(*fading, None if is_neutral else 0.0)
    yield from fields.settled()
    near, far = map(float, fields.scale(_FAR_VARIANCES))
    if abs(near - far) <= 1e-9 * far and abs(fields.growth(_FAR_VARIANCES[1])) <= _NEUTRAL:
        yield Criticality(far, abs(near - far) + fields.averages.error * far, math.inf)


def _after_a_trial(operator: Operator, start: Array, target: float) -> Layer:
    """A fading field is the slowest to show its trend. One that has run away needs no more layers."""
    ceiling = _RUNAWAY * max(1, operator.grid.total(start), target)
    with progress.muted():
        for layer in islice(layers_of(operator, start), _TRIAL_LAYERS if target else _FADING_LAYERS):
            if layer.variance > ceiling:
                break
    return layer


def _is_reached(fields: _ConstantFields, scale: float, target: float | None, start: Array) -> bool:
    """Runs some layers, and then follows the variance alone: nothing on its way to the target may turn it back."""
    if target is None:
        return True
    operator = fields.operator.scaled(scale)
    try:
        last = _after_a_trial(operator, start, target)
    except RangeError as error:
        return target == (0 if error.cause == "underflow" else math.inf)
    grid, reduced = operator.grid, last.response.reduced.values
    if not reduced.any() and not operator.cb:
        return target == 0
    if target == 0 and fields.averages.mean(SECOND_MOMENT, 0.0):
        return grid.total(operator.next_kernel(last.kernel.values, reduced)) <= last.variance * (1 + _NEUTRAL)
    weight = grid.total(operator.weights * reduced) / grid.total(reduced) if target == 0 else operator.weights.flat[0]
    low, high = sorted((last.variance, target))
    way = _VARIANCES[(low < _VARIANCES) & (high > _VARIANCES)]
    if last.variance and abs(last.variance / (target or math.inf) - 1) > 1e-6:
        way = np.append(way, last.variance)
    return bool((np.sign(target - way) * fields.growth(way, weight) >= -_NEUTRAL).all())
