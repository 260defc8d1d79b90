"""Kernel shaping: the γ(σ(αx + β) + δ) whose deep network keeps variances and correlations in order.

γ and δ follow from α and β in closed form, which leaves two equations in two unknowns. The first fixes how far from
linear the layer is, and the second is Q′(1) = 1.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import sympy

from eftsym.activation.activation import Activation, analyse
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg, named
from eftsym.core.scalar import Scalar, estimated
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import SAMPLED_RADIUS, Dual, dual_of
from eftsym.numerics.roots import crossings
from eftsym.theory.signal.criticality import obstacle
from eftsym.theory.signal.fixed_points import exactly
from eftsym.theory.signal.tuning.subnetworks import Wiring

Shaping = Literal["tat", "dks"]

_PANELS = (12, 40, 67, 96)
_SHIFTS = [side * 2.0**power for power in range(-8, 8) for side in (1, -1)]
_LOG_SCALES = np.arange(-14.0, 9.0)
_WIDEST_WINDOW = 64.0
_SOLVED, _AGREED = 1e-6, 1e-5


@dataclass(frozen=True)
class Shape:
    """α, β, δ and γ, and Q′(1) of the shaped activation."""

    input_scale: Scalar
    input_shift: Scalar
    output_shift: Scalar
    output_scale: Scalar
    variance_slope: Scalar


class _Trial(NamedTuple):
    """`residuals` both vanish at a solution. `values` are the fields of a Shape."""

    residuals: tuple[float, float]
    values: tuple[float, ...]


@dataclass(frozen=True)
class _Problem:
    """`target` is one layer's κ″(1) for TAT and κ′(1) − 1 for DKS. `branch` is the sign of TAT's shaped mean."""

    dual: Dual
    shaping: Shaping
    target: float
    branch: int = 1
    panels: int = _PANELS[0]

    def trial(self, log_scale: float, shift: float) -> _Trial:
        scale = math.exp(min(max(log_scale, -40), 40))
        z, weights, (value, slope, bend) = self.dual.samples(shift, scale, self.panels)
        mean = weights @ value
        centred, slope = value - mean, scale * slope
        variance, steepness = weights @ centred**2, weights @ slope**2
        if self.shaping == "dks":
            offset, norm, reached = 0.0, variance, steepness / variance - 1
        else:
            offset, norm = self.branch * np.sqrt(steepness - variance), steepness
            reached = scale**4 * (weights @ bend**2) / norm
        variance_slope = weights @ ((centred + offset) * slope * z) / norm
        residuals = np.log(reached / self.target), (variance_slope - 1) / reached
        return _Trial(residuals, (scale, shift, offset - mean, 1 / np.sqrt(norm), variance_slope))

    def scale_for(self, shift: float) -> float | None:
        """The least log α that meets the first equation at this β."""
        found = crossings(lambda log_scale: self._first_residual(log_scale, shift), _LOG_SCALES, absolute=5e-16)
        return next((each.best for each in found if abs(self._first_residual(each.best, shift)) < _SOLVED), None)

    def _first_residual(self, log_scale: float, shift: float) -> float:
        """Where σ looks linear, the logarithm of rounding error stands for −∞."""
        return float(np.nan_to_num(self.trial(log_scale, shift).residuals[0], nan=-50, neginf=-50, posinf=50))

    def solved_from(self, log_scale: float, shift: float) -> _Trial | None:
        from scipy.optimize import root  # Slow to load.

        unit = math.exp(log_scale)
        # The unknowns start at 1, because MINPACK sizes its steps by them.
        found = root(
            lambda step: self.trial(log_scale + step[0] - 1, shift + (step[1] - 1) * unit).residuals,
            [1.0, 1.0],
            options={"xtol": 1e-14, "maxfev": 60, "eps": 1e-10, "factor": 10},
        )
        trial = self.trial(log_scale + found.x[0] - 1, shift + (found.x[1] - 1) * unit)
        return trial if all(abs(residual) < _SOLVED for residual in trial.residuals) else None


def shape(activation: Activation, shaping: Shaping, wiring: Wiring, target: float) -> Shape:
    """`target` is τ = κ_L″(1) for TAT and ζ = κ_L′(1) for DKS. Of several solutions, the one of least |β|."""
    _require_shapeable(activation, shaping)
    problem = _Problem(dual_of(activation.widened(_WIDEST_WINDOW)), shaping, _local_target(shaping, wiring, target))
    with np.errstate(all="ignore"):
        found = _rectifier_shapes(problem) if activation.structure.slopes else _shapes(problem, activation.is_complete)
        best = min(found, key=_plainness, default=None)
    if best is None:
        where = f"at depth {len(wiring.chain)}" if wiring.is_plain else "in this network"
        raise UndecidedError(
            "no-solution",
            f"no α and β with |β| up to {_SHIFTS[-2]:g} were found that meet the conditions of {shaping.upper()} "
            f"{where}: the layer cannot be this nonlinear and keep Q′(1) = 1. Try the other {arg.shaping}, "
            f"another depth, or {named('--method', 'edge')}",
        )
    return best


def _local_target(shaping: Shaping, wiring: Wiring, target: float) -> float:
    """Along a chain, curvatures add while κ′(1) = 1, and slopes multiply."""
    if shaping == "tat":
        return target / wiring.largest(lambda curvature: curvature + 1)
    if wiring.is_plain:
        return math.expm1(math.log(target) / len(wiring.chain))

    def excess(local: float) -> float:
        return min(wiring.largest(lambda before: min(before + local * (1 + before), 1e150)) / (target - 1), 1e3) - 1

    # Any one activation is a subnetwork, and no network is steeper than the chain of all its activations.
    return next(crossings(excess, (math.log(target) / limits.NETWORK_LAYERS, 2 * (target - 1)))).best


def tailored_rectifier(wiring: Wiring, target: float) -> tuple[Shape, Scalar]:
    """TAT for a σ with two slopes: the leaky ReLU of variance 1 whose largest κ(0) is η, and its negative slope."""

    def reached(slope: float) -> float:
        # A leaky ReLU is a multiple of x plus one of |x|. The two are uncorrelated, so their kernels add.
        share, kappa = (1 - slope) ** 2 / (2 + 2 * slope**2), _kappa_of_modulus()
        return wiring.largest(lambda u: u + share * (kappa(min(u, 1 - 1e-16)) - u))

    def solved(value: float) -> float | None:
        return next((each.best for each in crossings(lambda slope: reached(slope) - value, (0, 1), 1e-15)), None)

    if (slope := solved(target)) is None:
        raise UndecidedError(
            "no-solution",
            f"even ReLU itself brings κ(0) only to {reached(0):.4g} in this network, so it needs no "
            f"tailoring; use ReLU with C_W = 2, or a lower {arg.eta}",
        )
    rounding = 2.0**-50 * (10 + len(wiring.chain))
    error = 2e-15 + abs((solved(max(target - rounding, target / 2)) or 1) - slope)
    gain, one, zero = math.sqrt(2 / (1 + slope**2)), exactly(1), exactly(0)
    return Shape(one, zero, zero, estimated(gain, error), one), estimated(slope, error)


@cache
def _kappa_of_modulus() -> Callable[[float], float]:
    closed = dual_of(analyse(abs(x))).closed
    assert closed
    return sympy.lambdify(list(closed.form.kappa.free_symbols), closed.form.kappa, "math")


def _require_shapeable(activation: Activation, shaping: Shaping) -> None:
    if reason := obstacle(activation):
        raise UndecidedError("no-solution", f"no shaping has a finite κ′(1) above 0: {reason}")
    if activation.structure.is_affine:
        raise UndecidedError("no-solution", "σ is a straight line, and no scale or shift makes it nonlinear")
    if shaping == "tat" and activation.roughness <= sympy.Rational(3, 2):
        place = min(activation.breakpoints, key=lambda each: each.roughness).point
        raise UndecidedError(
            "no-solution",
            f"TAT sets κ″(1), which the kink at x = {place} makes infinite; use {named('--shaping', 'dks')}",
        )


def _plainness(found: Shape) -> tuple[float, bool]:
    shift = float(found.input_shift)
    return float(f"{abs(shift):.4g}"), shift < 0


def _shapes(problem: _Problem, is_complete: bool) -> Iterator[Shape]:
    branches = [replace(problem, branch=sign) for sign in ((1, -1) if problem.shaping == "tat" else (1,))]
    nearest = math.inf
    for shift in _SHIFTS:
        if abs(shift) > 4 * nearest:
            return
        if (log_scale := problem.scale_for(shift)) is None:
            continue
        for branch in branches:
            trial = branch.solved_from(log_scale, shift)
            if trial is None or abs(trial.values[1]) > 1.001 * nearest:
                continue
            is_covered = is_complete or abs(trial.values[1]) + SAMPLED_RADIUS * trial.values[0] < _WIDEST_WINDOW
            if is_covered and (found := _refined(branch, trial)):
                nearest = abs(trial.values[1])
                yield found


def _refined(problem: _Problem, rough: _Trial) -> Shape | None:
    """Solve again on finer rules. How far they differ, through rounding too, is the error."""
    start = math.log(rough.values[0]), rough.values[1]
    trials = [replace(problem, panels=panels).solved_from(*start) for panels in _PANELS[1:]]
    return None if None in trials else _agreed([trial.values for trial in trials if trial])


def _agreed(solutions: list[tuple[float, ...]]) -> Shape | None:
    table = np.array(solutions)
    sizes = np.abs(table[-1]) + np.array([0, table[-1, 0], 1 / table[-1, 3], 0, 0])
    error = 10 * float((np.ptp(table, axis=0) / sizes).max()) + 1e-13
    return Shape(*map(estimated, table[-1], error * sizes)) if error < _AGREED else None


def _rectifier_shapes(problem: _Problem) -> Iterator[Shape]:
    """Only β/α matters to a scale-invariant σ, so β is ±1 and Q′(1) = 1 is given up, as the DKS paper does."""
    for shift in (1.0, -1.0):
        rules = [replace(problem, panels=panels) for panels in _PANELS[1:]]
        scales = [rule.scale_for(shift) for rule in rules]
        solutions = [rule.trial(scale, shift).values for rule, scale in zip(rules, scales, strict=True) if scale]
        if len(solutions) == len(rules) and (found := _agreed(solutions)):
            yield found
