"""The numbers of the unit-variance network that go with its regime."""

import math
from dataclasses import dataclass, replace

import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.balls import ball_scalar, bits_for, exact_scalar, sharpened
from eftsym.core.errors import UndecidedError
from eftsym.core.scalar import INFINITE, Scalar
from eftsym.gaussian.dual import dual_of
from eftsym.theory.signal import regime

_BITS = 64


@dataclass(frozen=True)
class Kink:
    """A point where σ is not smooth: it jumps (`order` 0), or holds a term like |x − at|^order."""

    at: Scalar
    order: float


def kinks(activation: Activation, digits: int) -> tuple[Kink, ...]:
    return tuple(
        Kink(
            ball_scalar(sharpened(rough.point.ball, bits_for(digits), 8 * bits_for(digits)), digits)
            if rough.point.exact is None
            else exact_scalar(rough.point.exact, digits),
            float(rough.roughness),
        )
        for rough in activation.breakpoints
        if rough.roughness != sympy.oo
    )


def proven_slope(activation: Activation, bias: sympy.Expr, found: regime.Regime, digits: int) -> Scalar:
    """κ′(1), in a network of the regime `found`."""
    if regime.slope_is_infinite(activation, bias):
        return replace(INFINITE, kind="estimated", exact=None) if activation.assumptions else INFINITE
    if found == "sparse":
        return exact_scalar(sympy.S.One, digits)
    return dual_of(activation).certified.scalar(regime.slope(bias), digits)


def moments_finite_below(activation: Activation, bias: sympy.Expr) -> float:
    """The order from which the spectral moments of one layer are infinite."""
    return math.inf if bias == 1 else float(2 * activation.roughness + 1)


def calibration(activation: Activation, bias: sympy.Expr) -> tuple[float, float]:
    """C_W and χ∥ as doubles."""
    averages = dual_of(activation).certified
    cw, chi = (float(averages.enclosure(part(bias), _BITS)) for part in (regime.weight_variance, regime.variance_slope))
    if bias != 1 and not 1e-200 < cw < 1e200:
        raise UndecidedError("range", "E σ² is too far from 1 for a network to be run in doubles")
    return cw, chi
