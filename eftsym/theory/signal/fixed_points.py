"""Where the variance ends up under K ↦ C_b + C_W E σ².

√K·E σ² never falls as K rises, so on logarithmic axes the map's slope is at least −1/2. It therefore has no cycle:
every orbit converges, perhaps alternating, or leaves for 0 or ∞.
"""

import math
from dataclasses import dataclass

import numpy as np
import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.activation.structure import Slopes
from eftsym.certify.balls import ball, ball_scalar, bits_for, exact_scalar, precision, sharpened
from eftsym.certify.signs import sign_of_constant
from eftsym.core.errors import UndecidedError
from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.core.scalar import INFINITE, Scalar, estimated
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE, UNDERFLOW, VARIANCE_RATE, Dual, dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import Root, Scan
from eftsym.symbolic import stack

_MOST_STEPS = 10_000
_FAINTEST, _LARGEST = 1e-100, 1e300


@dataclass(frozen=True)
class FixedPoint:
    """A depth scale is 1/|ln|χ||: the layers over which a small change grows or shrinks by a factor e."""

    variance: Scalar
    chi_parallel: Scalar
    chi_perp: Scalar
    depth_scale_parallel: Scalar
    depth_scale_perp: Scalar


@dataclass(frozen=True)
class Layer:
    """One layer's map of the variance, in doubles."""

    averages: Dual
    cw: float
    cb: float

    def image(self, variance: float) -> float:
        return stack.next_variance(self.cw, self.cb, float(self.averages.mean(SECOND_MOMENT, variance)))

    def growth(self, variances: Array) -> Array:
        """K′/K − 1."""
        seconds = self.averages.mean(SECOND_MOMENT, variances)
        return stack.next_variance(self.cw, self.cb / variances, seconds / variances) - 1

    def chi_parallel(self, variance: float) -> float:
        return stack.chi_parallel(self.cw, float(self.averages.mean(VARIANCE_RATE, variance)))

    def chi_perp(self, variance: float) -> float:
        return stack.chi_perp(self.cw, float(self.averages.mean(SQUARED_SLOPE, variance)))


def side_of_one(chi: Scalar) -> int:
    """The sign of |χ| − 1; 0 where its error cannot tell."""
    excess = _excess(chi)
    return 0 if abs(excess) <= float(chi.error) else 1 if excess > 0 else -1


def _excess(chi: Scalar) -> arb:
    with precision(bits_for(len(chi.text) + DOUBLE_DIGITS)):
        return (abs(arb(chi.text if chi.kind == "exact" else float(chi))) - 1).mid()


def exactly(value: sympy.Expr | int) -> Scalar:
    return exact_scalar(sympy.S(value), DOUBLE_DIGITS)


def fixed_point(activation: Activation, cw: sympy.Expr, cb: sympy.Expr, start: sympy.Expr) -> FixedPoint | None:
    """The limit of the orbit of `start`, or None if it diverges."""
    if cw == 0:
        return _with_scales(exactly(cb), exactly(0), exactly(0))
    if slopes := activation.structure.slopes:
        return _of_straight_lines(slopes, cw, cb, start)
    layer = Layer(dual_of(activation), float(cw), float(cb))
    root = _limit(layer, float(start), _highest_fixed_point(activation, cw))
    if root is None:
        return None
    underflow = layer.cw * UNDERFLOW / root.noise
    if underflow > 1 and layer.averages.mean(SECOND_MOMENT, float(start)) < UNDERFLOW:
        raise UndecidedError("range", "E σ² underflows a double, and C_W is large enough for that to matter")
    least = (max(1, layer.cw * layer.averages.rate_size(root.variance)), underflow) if root.variance else (0, 0)
    perpendicular = root.measure(layer.chi_perp, floor=least[1]) if dual_of(activation).has_finite_slope else INFINITE
    return _with_scales(root.measure(float), root.measure(layer.chi_parallel, floor=least[0]), perpendicular)


def _of_straight_lines(slopes: Slopes, cw: sympy.Expr, cb: sympy.Expr, start: sympy.Expr) -> FixedPoint | None:
    chi = stack.chi_perp(cw, slopes.second_moment)
    side = sign_of_constant(chi - 1)
    chi = chi if side else sympy.S.One
    # A χ very near 1 keeps the digits that tell it from 1.
    shared_digits = max(0, -int(float(abs(sharpened(lambda: ball(chi - 1), 10)).log_base(10)))) if side else 0
    shown = exact_scalar(chi, DOUBLE_DIGITS + shared_digits)
    if side < 0:
        return _with_scales(exactly(cb / (1 - chi)), shown, shown)
    if cb == 0 and (not side or start == 0):
        return _with_scales(exactly(start), shown, shown)
    return None


def _with_scales(variance: Scalar, parallel: Scalar, perpendicular: Scalar) -> FixedPoint:
    return FixedPoint(variance, parallel, perpendicular, _depth_scale(parallel), _depth_scale(perpendicular))


def _depth_scale(chi: Scalar) -> Scalar:
    size = abs(float(chi))
    if size == math.inf:
        return estimated(0, 0)
    if size <= float(chi.error) < 0.1:
        return estimated(0, -1 / math.log(2 * float(chi.error)) if chi.error else 0)
    if not side_of_one(chi):
        return Scalar(math.inf, "inf", chi.kind, 0.0)
    if (excess := abs(_excess(chi))) < _FAINTEST:
        with precision(bits_for(DOUBLE_DIGITS)):
            return ball_scalar(arb(1, 1e-15) / excess, DOUBLE_DIGITS, "estimated")
    scale = 1 / abs(math.log1p(_excess(chi)) if size > 0.5 else math.log(size))
    return estimated(scale, scale * (scale * float(chi.error) / size + 2.0**-50))


def _highest_fixed_point(activation: Activation, cw: sympy.Expr) -> float:
    """A variance that still rises there never stops. Without it, the search would follow endless kinks for long."""
    drift = activation.structure.drift
    return dual_of(activation).straight_from if drift and sign_of_constant(cw * drift.slope**2 - 1) >= 0 else math.inf


def _limit(layer: Layer, variance: float, highest: float) -> Root | None:
    """Find the next root in the direction of travel, and step on for as long as the orbit could jump over it."""
    for _ in range(_MOST_STEPS):
        image = layer.image(variance)
        if image > _LARGEST:
            return None
        if variance == 0 or image == 0:
            if variance == image:
                return Root(0.0, 0.0, layer.averages.noise)
            variance = image
            continue
        direction = _direction(layer, variance)
        if not direction:
            noise = layer.averages.noise
            return Root(variance, noise / max(abs(1 - layer.chi_parallel(variance)), math.sqrt(noise)), noise)
        scan = Scan(layer.averages, layer.growth, variance, direction, highest if direction > 0 else math.inf)
        root = next(scan.roots(), None)
        if root is None:
            if scan.stopped:
                raise UndecidedError("resolution", f"it is still moving at {scan.reached:.3g}, and {scan.stopped}")
            return None if direction > 0 else Root(0.0, 0.0, layer.averages.noise)
        if abs(variance / root.variance - 1) < 1e-3 or not _overshoots(layer, variance, root.variance):
            return root
        variance = image
    raise UndecidedError("time", f"it has not settled after {_MOST_STEPS:,} layers")


def _direction(layer: Layer, variance: float) -> int:
    """Which way the variance moves. Where the motion is below rounding, the nearest visible motion decides."""
    with np.errstate(all="ignore"):
        below, here, above = layer.growth(variance * np.array([0.99, 1, 1.01]))
    if abs(here) > layer.averages.noise:
        return 1 if here > 0 else -1
    if min(abs(below), abs(above)) > 100 * layer.averages.noise:
        return 0
    return int(np.sign(sum(Scan(layer.averages, layer.growth, variance, side).first_sign() for side in (-1, 1))))


def _overshoots(layer: Layer, variance: float, root: float) -> bool:
    between = np.geomspace(variance, root, 64, endpoint=False)
    with np.errstate(all="ignore"):
        images = stack.next_variance(layer.cw, layer.cb, layer.averages.mean(SECOND_MOMENT, between))
        return bool((np.sign(root - variance) * (images / root - 1) > 1e-9).any())
