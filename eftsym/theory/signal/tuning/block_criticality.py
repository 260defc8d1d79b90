"""The edge of chaos and the critical points of any block.

The plain block has C_W and C_b in closed form for each variance. Here Newton's method finds them, and the same scan
then follows that curve of fixed points. A norm on the main path fixes the variance, so C_W is then the parameter.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import sympy

from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg, named
from eftsym.core.scalar import estimated
from eftsym.network import layers
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import Root, Scan
from eftsym.symbolic.rules import C_B, C_W
from eftsym.theory.signal.criticality import Setting, Universality, obstacle, stability_of
from eftsym.theory.signal.fixed_points import exactly, side_of_one
from eftsym.theory.signal.tuning.block_map import Block

_LEAST, _MOST = 2.0**-24, 2.0**24
_NEAR_ZERO = np.array([1e-40, 1e-50])
_NEWTON_STEPS, _DIFFERENCE, _LONGEST_STEP = 30, 1e-7, 3.0
_SURVEY = np.geomspace(1e-3, 1e3, 25)


@dataclass(frozen=True)
class Curve:
    """Fixed points of a block's variance. At one C_b; or, if that is None, at the C_b that makes χ⊥ = 1."""

    block: Block
    cb: float | None

    def __call__(self, places: Array) -> tuple[Array, Array, Array]:
        """The variance, C_W and C_b, which are NaN where there is no fixed point."""
        block, cb = self.block, (self.cb or 0) + np.zeros(len(places))
        if block.is_normalised:
            variances = np.ones(len(places))
            for _ in range(_NEWTON_STEPS):
                before, variances = variances, block(variances, places, cb)[0]
                if (is_settled := abs(variances - before) <= block.noise * variances).all():
                    break
            return np.where(is_settled & (variances > 0), variances, np.nan), places, cb

        def growth(unknowns: Array) -> Array:
            return np.log(block(places, np.exp(unknowns[0]), cb)[0] / places)[None]

        def both(unknowns: Array) -> Array:
            image, slope = block(places, np.exp(unknowns[0]), unknowns[1] * places)
            return np.log([image / places, slope])

        # Where the rest of the block already keeps the variance, only C_W = 0 would do.
        has_room = block(places, 0.0, cb)[0] < places * (1 - 1e-6)
        found = _solved(growth, np.where(has_room, 0.0, np.nan)[None], block.noise)
        if self.cb is None:
            found = _solved(both, np.array([found[0], cb]), block.noise)
            cb = found[1] * places
        return places, np.exp(found[0]), cb

    def chi_perp(self, places: Array) -> Array:
        return self.block(*self(places))[1]

    def chi_parallel(self, places: Array) -> Array:
        return self.block.chi_parallel(*self(places))

    def scan(self, chi: Callable[[Array], Array]) -> Scan:
        return Scan(self.block, lambda places: chi(places) - 1, _LEAST, 1, _MOST)

    def setting(self, root: Root, universality: Universality | None = None) -> Setting:
        def column(number: int) -> Callable[[float], float]:
            return lambda place: float(self(np.array([place]))[number][0])

        with np.errstate(all="ignore"):
            variance, cw = root.measure(column(0)), root.measure(column(1))
            cb = root.measure(lambda place: max(column(2)(place), 0), floor=float(variance))
            chi = root.measure(lambda place: float(self.chi_parallel(np.array([place]))[0]), floor=1)
        if universality == "K*=0":
            variance = exactly(0)

        def growth(variances: Array) -> Array:
            return self.block(variances, float(cw), float(cb) if self.cb is None else self.cb)[0] / variances - 1

        stability = stability_of(chi, self.block, growth, float(variance))
        return Setting(cw, cb, variance, chi, estimated(1, root.noise), stability, universality)

    def flat_settings(self) -> list[Setting]:
        """Those that no change of sign shows: the whole curve, or its end at the variance 0."""
        with np.errstate(all="ignore"):
            if (abs(_surveyed(self.chi_perp, 1 + (self.cb or 0) * 1e3) - 1) <= self.block.noise).all():
                found = self.setting(Root(1.0, 0.0, self.block.noise))
                return [replace(found, universality=None if side_of_one(found.chi_parallel) else "scale-invariant")]
            if self.cb or self.block.is_normalised:
                return []
            (_, cw, _), slopes = self(_NEAR_ZERO), self.chi_perp(_NEAR_ZERO)
        if (abs(np.array([*slopes, cw[0] / cw[1]]) - 1) <= self.block.noise).all():
            return [self.setting(Root(_NEAR_ZERO[0], 0.0, self.block.noise), "K*=0")]
        return []


def _solved(residuals: Callable[[Array], Array], start: Array, noise: float) -> Array:
    """Newton's method, for a column of unknowns at each place. NaN where it fails."""
    unknowns, count = start, len(start)
    nudges = _DIFFERENCE * np.eye(count, count + 1, 1)[:, :, None]
    for _ in range(_NEWTON_STEPS):
        values = residuals(unknowns[:, None] + nudges)
        jacobians = np.moveaxis((values[:, 1:] - values[:, :1]) / _DIFFERENCE, -1, 0)
        is_sound = np.isfinite(determinants := np.linalg.det(jacobians)) & (determinants != 0)
        jacobians[~is_sound] = np.eye(count)
        steps = np.linalg.solve(jacobians, values[:, 0].T[..., None])[..., 0].T
        unknowns = np.where(is_sound, unknowns - steps / np.maximum(abs(steps).max(axis=0) / _LONGEST_STEP, 1), np.nan)
        if not (is_open := is_sound & (abs(values[:, 0]).max(axis=0) > noise)).any():
            break
    return np.where(is_open, np.nan, unknowns)


def _surveyed(chi: Callable[[Array], Array], unit: float = 1.0) -> Array:
    """At a few places of moderate size, as far as the averages reach."""
    found = []
    with suppress(UndecidedError), np.errstate(all="ignore"):
        for places in np.split(unit * _SURVEY, 5):
            found.append(chi(places))
    return np.concatenate(found) if found else np.array([np.nan])


def _obstacle(block: Block) -> str | None:
    if C_W not in block.open:
        return "no layer of the block takes its C_W from the command; leave cw out of one"
    if reason := next(filter(None, (obstacle(dual.activation) for dual in block.duals)), None):
        return reason
    image, slope = block(np.ones(1), 0.0, 0.0)
    if block.holds(layers.add) and not block.is_normalised and min(image[0], slope[0]) > 1 - 1e-6:
        return (
            "the skip alone passes on the whole variance and the whole gradient, so with any C_W > 0 the variance has "
            "no fixed point and χ⊥ > 1. None is needed with residual(…, branch=1/sqrt(depth)), which bounds the growth "
            "at any C_W; or normalise the sum, as in residual(…, skip=0.8, branch=0.6). propagate shows either"
        )
    return None


def edge_of_block(block: Block, cb: sympy.Expr) -> tuple[Setting, list[str]]:
    """The first solution that is not unstable, or else the first; and notes."""
    if reason := _obstacle(block):
        raise UndecidedError("no-solution", f"there is no edge of chaos: {reason}")
    curve, found = Curve(block, float(cb)), []
    scan, flat = curve.scan(curve.chi_perp), curve.flat_settings()

    def settings() -> Iterator[Setting]:
        yield from flat
        yield from map(curve.setting, scan.roots())

    for setting in settings():
        found.append(replace(setting, cb=exactly(cb)))
        if setting.stability != "unstable":
            is_free = bool(flat) and setting.universality is None
            return found[-1], ["The norm makes C_W irrelevant: χ⊥ = 1 at every C_W, of which one is shown."] * is_free
    if found:
        return found[0], []
    raise UndecidedError("no-solution", f"there is no edge of chaos at C_b = {float(cb):g}: {_why_none(curve, scan)}")


def _why_none(curve: Curve, scan: Scan) -> str:
    block, slopes = curve.block, _surveyed(curve.chi_perp)
    slopes = slopes[np.isfinite(slopes)]
    is_chaotic = len(slopes) and slopes.min() > 1
    bias = f"a {'larger' if is_chaotic else 'smaller' if curve.cb and len(slopes) else 'different'} {arg.cb}"
    if block.holds(layers.multiply) and is_chaotic:
        return (
            f"both factors of the gate carry the gradient, and χ⊥ is about {slopes.min():.3g} or more wherever the "
            f"variance settles. Put the gate in a residual branch after a norm, or try {bias}"
        )
    if len(slopes) > 1 and np.ptp(slopes) < 1e-9 * slopes.max():
        is_free = block.holds(layers.layer_norm) or block.holds(layers.rms_norm)
        cause = "the norm makes C_W irrelevant" if is_free else "the block is scale-invariant"
        return f"{cause}, and χ⊥ = {slopes[0]:.6g} at every fixed point. Try {bias}, or a residual branch"
    stop = f", where it had to stop: {scan.stopped}" if scan.stopped else ""
    side = "" if not len(slopes) else f"; it stays {'above' if is_chaotic else 'below'}"
    return (
        f"no fixed point has χ⊥ = 1{side}. The search took {_searched(block)} from {_LEAST:.0e} to "
        f"{scan.reached:.0e}{stop}. Try {bias}, or {named('--method', 'shape')}"
    )


def _searched(block: Block) -> str:
    return "C_W" if block.is_normalised else "the variance"


def critical_points_of_block(block: Block) -> tuple[list[Setting], list[str]]:
    """By ascending variance, with notes on what is absent and why."""
    if reason := _obstacle(block):
        return [], [f"There is no critical point: {reason}."]
    edge = named("--method", "edge")
    if block.is_normalised:
        return [], [f"There is no critical point, and no need of one: the norm fixes the variance. Try {edge}."]
    points = [replace(each, cb=exactly(0)) for each in Curve(block, 0.0).flat_settings() if each.universality]
    if any(each.universality == "scale-invariant" for each in points):
        return points, []
    if C_B not in block.open:
        return points, [f"No layer takes its C_b from the command, so only C_W was varied. Try {edge}."]
    curve = Curve(block, None)
    scan, is_line = curve.scan(curve.chi_parallel), (abs(_surveyed(curve.chi_parallel) - 1) <= block.noise).all()
    for root in [Root(1.0, 0.0, block.noise)] if is_line else scan.roots():
        if curve(np.array([root.variance]))[2][0] >= -(root.noise + root.error) * root.variance:
            points.append(curve.setting(root, "line" if is_line else "half-stable"))
    notes = [f"Variances from {_LEAST:.0e} to {_MOST if is_line else scan.reached:.0e} were searched, and 0."]
    if not points:
        gate = "Both factors of the gate carry the gradient. " * block.holds(layers.multiply)
        notes.insert(0, f"{gate}No C_W and C_b ≥ 0 give χ∥ = χ⊥ = 1. Try {edge}.")
    return points, notes


def sampled_curve(block: Block, cb: float, around: float) -> tuple[Array, Array, Array]:
    """C_W, χ⊥ and χ∥ along the fixed points, for a picture. `around` is a variance or C_W on the curve."""
    curve, rows = Curve(block, cb), [np.full((3, 1), np.nan)]
    with suppress(UndecidedError), np.errstate(all="ignore"):
        for places in np.split(around * np.geomspace(1e-4, 1e2, 240), 12):
            found = curve(places)
            rows.append(np.array([found[1], block(*found)[1], block.chi_parallel(*found)]))
    cw, perpendicular, parallel = np.concatenate(rows, axis=1)
    return cw, perpendicular, parallel
