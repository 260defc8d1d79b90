"""Initializations with χ⊥ = 1 at a fixed point of the variance.

Each variance K is one, with C_W = 1/E σ′² and C_b = K − E σ²/E σ′². The edge of chaos is that curve. The critical
points are the places on it where χ∥ = 1 as well.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.structure import Slopes
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg, named
from eftsym.core.scalar import Scalar, estimated
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE, VARIANCE_RATE, dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import Noisy, Root, Scan
from eftsym.symbolic import stack
from eftsym.theory.signal.fixed_points import Layer, exactly, side_of_one

Universality = Literal["scale-invariant", "K*=0", "half-stable", "line"]
Stability = Literal["stable", "unstable", "marginal", "stable from above", "stable from below"]

_STABILITIES: dict[tuple[int, int], Stability] = {
    (1, -1): "stable",
    (-1, 1): "unstable",
    (-1, -1): "stable from above",
    (1, 1): "stable from below",
}
EDGE_BIASES = ("0.05", "0.1", "0.2", "0.5", "1", "2", "5", "10")
"""The values of C_b at which a stable edge is sought. They are round, so that a user can type them."""

_DEEP, _LOST = 100, 1e4
"""Layers, and a factor on the squared gradient."""
_FAINTEST = 1e-280
_NEARBY = 2.0 ** np.arange(-24, -3)


@dataclass(frozen=True)
class Setting:
    """`stability` is that of the fixed point `variance`. `universality` is None unless χ∥ = 1."""

    cw: Scalar
    cb: Scalar
    variance: Scalar
    chi_parallel: Scalar
    chi_perp: Scalar
    stability: Stability
    universality: Universality | None

    @property
    def holds_variance(self) -> bool:
        """A half-stable point does not: a finite network's variance soon strays to the side that drifts away."""
        return self.stability in ("stable", "marginal")


class EdgeCurve:
    """The edge of chaos, with the fixed point's variance as its parameter."""

    def __init__(self, activation: Activation) -> None:
        self.averages = dual_of(activation)

    def cw(self, variances: Array | float) -> Array:
        slopes = self.averages.mean(SQUARED_SLOPE, variances)
        return 1 / stack.chi_perp(1, np.where((slopes > _FAINTEST) & np.isfinite(slopes), slopes, np.nan))

    def cb(self, variances: Array | float) -> Array:
        return variances - stack.next_variance(self.cw(variances), 0, self.averages.mean(SECOND_MOMENT, variances))

    def chi_parallel(self, variances: Array | float) -> Array:
        return stack.chi_parallel(self.cw(variances), self.averages.mean(VARIANCE_RATE, variances))

    def setting(self, root: Root, cb: Scalar | None = None, universality: Universality | None = None) -> Setting:
        cb = root.measure(lambda q: max(float(self.cb(q)), 0), floor=root.variance) if cb is None else cb
        cw = root.measure(lambda q: float(self.cw(q)))
        # χ∥ = 1 defines a critical point. Where χ∥ only comes within its error of 1, it is an estimate.
        is_line = self.averages.activation.structure.bends_only_at_zeros
        if universality is not None and not root.tangent and (universality != "line" or is_line):
            chi = exactly(1)
        else:
            terms = max(1, float(cw) * self.averages.rate_size(root.variance))
            chi = root.measure(lambda q: float(self.chi_parallel(q)), floor=terms)
        growth = Layer(self.averages, float(cw), float(cb)).growth
        stability = stability_of(chi, self.averages, growth, root.variance)
        return Setting(cw, cb, root.measure(float), chi, exactly(1), stability, universality)

    def at_zero(self) -> list[Setting]:
        """K* = 0 is critical where σ passes through the origin with a finite slope that is not 0."""
        slopes, noise = self.averages.mean(SQUARED_SLOPE, np.array([0, 1e-250])), self.averages.noise
        is_steady = 0 < slopes[0] < math.inf and math.isclose(*slopes, rel_tol=noise)
        if not is_steady or self.averages.mean(SECOND_MOMENT, 0.0):
            return []
        if self.averages.activation.structure.passes_through_origin:
            return [self.setting(Root(0.0, 0.0, noise), exactly(0), "K*=0")]
        # σ(0)² underflows. The true point then lies below the first variance at which C_b can be told from 0.
        visible, _ = next(Scan(self.averages, lambda q: self.cb(q) / q, 2.0**-48, 1).signed(), (1.0, 0.0))
        nearly = self.setting(Root(0.0, 0.0, noise, tangent=True), exactly(0), "K*=0")
        cw = estimated(float(nearly.cw), abs(float(self.cw(visible)) - float(nearly.cw)) + float(nearly.cw.error))
        return [replace(nearly, cw=cw, variance=estimated(0, visible))]


def stability_of(chi: Scalar, averages: Noisy, growth: Callable[[Array], Array], variance: float) -> Stability:
    """`growth` is K′/K − 1. Where χ∥ = 1, the nearest visible motion on each side decides."""
    if side := side_of_one(chi):
        return "stable" if side < 0 else "unstable"
    if variance == 0:
        above = Scan(averages, growth, 2.0**-48, 1).first_sign()
        return _STABILITIES.get((-above, above), "marginal")
    below, above = (_nearest_motion(averages, growth, variance, side) for side in (-1, 1))
    return _STABILITIES.get((below, above), "marginal")


def _nearest_motion(averages: Noisy, growth: Callable[[Array], Array], variance: float, side: int) -> int:
    """Another fixed point may lie within a few percent, as SiLU's does, which is nearer than the scan's grid."""
    places = variance * (1 + side * _NEARBY)
    with np.errstate(all="ignore"):
        growths = growth(places)
    visible = growths[np.abs(growths) > 16 * averages.noise]
    if len(visible):
        return int(np.sign(visible[0]))
    return Scan(averages, growth, places[-1], side).first_sign()


def _invariant_setting(slopes: Slopes) -> Setting:
    one = exactly(1)
    return Setting(exactly(1 / slopes.second_moment), exactly(0), one, one, one, "marginal", "scale-invariant")


def obstacle(activation: Activation) -> str | None:
    """Why χ⊥ is never 1, if it is not."""
    if activation.structure.is_constant:
        return "σ is constant, so χ⊥ = 0 for every C_W"
    if dual_of(activation).has_finite_slope:
        return None
    place = min(activation.breakpoints, key=lambda each: each.roughness)
    fault = "jumps" if place.roughness == 0 else "has a slope whose square is not integrable"
    return f"σ {fault} at x = {place.point}, so χ⊥ is infinite for every C_W > 0"


def edge_of_chaos(activation: Activation, cb: sympy.Expr) -> Setting:
    """The solution of least variance among those that are not unstable, or else among all."""
    if reason := obstacle(activation):
        raise UndecidedError("no-solution", f"there is no edge of chaos: {reason}")
    if slopes := activation.structure.slopes:
        if cb == 0:
            return _invariant_setting(slopes)
        raise UndecidedError(
            "no-solution",
            f"σ is scale-invariant, so χ⊥ = 1 only at C_W = {1 / slopes.second_moment}, where the variance grows by "
            f"C_b at every layer and has no fixed point; use {named('--cb', 0)}",
        )
    curve, bias = EdgeCurve(activation), float(cb)
    scan = Scan(curve.averages, lambda variances: (curve.cb(variances) - bias) / variances, bias, 1)
    unstable = []
    for setting in _edge_settings(curve, scan, cb):
        if setting.stability != "unstable":
            return setting
        unstable.append(setting)
    if unstable:
        return unstable[0]
    reach = f"{scan.reached:.0e}"
    message = (
        f"no edge of chaos was found up to the variance {reach}, where the search had to stop: {scan.stopped}"
        if scan.stopped
        else f"there is no edge of chaos at C_b = {bias:g}: whatever C_W is, no fixed point of the variance up to "
        f"{reach} has χ⊥ = 1"
    )
    raise UndecidedError("no-solution", f"{message}. Try another {arg.cb}, or {named('--method', 'shape')}")


def _edge_settings(curve: EdgeCurve, scan: Scan, cb: sympy.Expr) -> Iterator[Setting]:
    yield from curve.at_zero() if cb == 0 else ()
    yield from (curve.setting(root, exactly(cb)) for root in scan.roots())


def stable_edge(activation: Activation) -> Setting | None:
    """The edge of chaos at the first of `EDGE_BIASES` where its variance is stable."""
    for cb in EDGE_BIASES:
        with suppress(UndecidedError):
            if (edge := edge_of_chaos(activation, sympy.Rational(cb))).stability == "stable":
                return edge
    return None


def loses_gradient(activation: Activation, setting: Setting) -> bool:
    """Whether a deep stack that starts at half or twice its variance does, as at Snake's half-stable point."""
    layer = Layer(dual_of(activation), float(setting.cw), float(setting.cb))
    for variance in (float(setting.variance) / 2, float(setting.variance) * 2):
        gradient = 1.0
        for _ in range(_DEEP):
            gradient, variance = gradient * layer.chi_perp(variance), layer.image(variance)
            if not 1 / _LOST < gradient < _LOST:
                return True
    return False


def critical_points(activation: Activation) -> tuple[list[Setting], list[str]]:
    """By ascending variance, with notes on what is absent and why."""
    if reason := obstacle(activation):
        return [], [f"There is no critical point: {reason}."]
    if slopes := activation.structure.slopes:
        return [_invariant_setting(slopes)], []
    curve = EdgeCurve(activation)
    scan = Scan(
        curve.averages, lambda variances: curve.chi_parallel(variances) - 1, 0.0, 1, curve.averages.straight_from
    )
    is_line = not scan.first_sign()
    roots = [Root(1.0, 0.0, curve.averages.noise)] if is_line else list(scan.roots())
    allowed = [root for root in roots if curve.cb(root.variance) >= -(root.noise + root.error) * root.variance]
    points = curve.at_zero() + [curve.setting(root, None, "line" if is_line else "half-stable") for root in allowed]
    notes = [
        f"χ∥ = χ⊥ = 1 at variance {root.variance:.6g} would need C_b = {float(curve.cb(root.variance)):.6g}, below 0."
        for root in roots
        if root not in allowed
    ]
    if is_line and not activation.structure.bends_only_at_zeros:
        notes.append(f"χ∥ and χ⊥ agree to {curve.averages.noise:.0e}, but they are not proven to be equal.")
    if not points and not roots:
        where = "every variance that was searched" if scan.stopped else "every variance"
        notes.append(f"There is no critical point: χ∥ and χ⊥ differ at {where}.")
    if scan.stopped:
        notes.append(f"Variances above {scan.reached:.3g} were not searched: {scan.stopped}.")
    return points, notes
