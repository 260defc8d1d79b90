"""The terms in 1/n of the mean and covariance of a calibrated network's sample kernel, and where they take over.

In the coordinates e of `pairs.whitened`, the mean is m/n and the covariance S/n. With a layer's first derivatives J,
second derivatives H and one neuron's covariance N:    m′ = J m + ½ H : S,    S′ = J S Jᵀ + N.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic import stack
from eftsym.theory.signal.fluctuations import Drift
from eftsym.theory.signal.regime import slope, variance_slope
from eftsym.theory.signal.whitened import COARSE, FINE, LayerResponse, WhitenedLayer, whitened_layer

_BITS = 128
_ROUNDING = 1e-12
_CLOSE = np.array([[math.log(2)], [FINE.floor]])
_SAME = np.array([[math.log(2)], [-math.inf]])


class Shifts(NamedTuple):
    """n times each effect of the width n, for each pair of inputs. What overflows is not finite."""

    kernel: Array
    """The shift of E K(x, y)"""
    variance: Array
    """The shift of E K(x, x)"""
    gap: Array
    """The shift of E[K(x, x) − K(x, y)], relative to 1 − κ"""
    scatter: Array
    """The variance of K(x, y)"""
    size: Array
    """The largest mean or variance of e₁ and e₂ in any layer: what must be small beside n"""

    def errors(self, coarse: "Shifts") -> "Shifts":
        with np.errstate(invalid="ignore"):
            return Shifts(*(2 * np.abs(np.subtract(self, coarse)) + _ROUNDING * self.size))


def width_shifts(activation: Activation, bias: sympy.Expr, depth: int, logs: Array) -> tuple[Shifts, Shifts]:
    """At the inputs whose log(1 + u) and log(1 − u) are the rows of `logs`; at a fine and a coarse resolution."""
    if (steps := logs.shape[1] * depth) > limits.FINITE_WIDTH_STEPS:
        message = f"{arg.width} needs {steps:.3g} steps here, points times layers, and the limit is"
        raise InputError("out-of-range", f"{message} {limits.FINITE_WIDTH_STEPS:.3g}; ask for fewer of either")
    if bias == 1 or activation.structure.is_constant or not depth:
        nothing = Shifts(*np.zeros((5, logs.shape[1])))
        return nothing, nothing
    with np.errstate(all="ignore"):
        factor, offset = stack.biased_gap(1 - bias, 1), stack.biased_rise(bias, 1 - bias, 0)
        logs = np.logaddexp(logs + float(sympy.log(factor)), np.log([[float(offset)], [0.0]]))
        fine, coarse = (_propagated(whitened_layer(activation, bias, each), logs, depth) for each in (FINE, COARSE))
    return fine, coarse


def _propagated(layer: WhitenedLayer, logs: Array, depth: int) -> Shifts:
    mean, covariance, size = np.zeros_like(logs), np.zeros((4, logs.shape[1])), np.zeros(logs.shape[1])
    for _ in tracked("Adding the finite-width terms", range(depth)):
        response = layer(logs)
        mean, covariance = _step(response, mean, covariance)
        logs, size = response.logs, np.abs([size, *mean, covariance[0], covariance[2]]).max(axis=0)
    rise, gap = np.exp(logs) / 2
    scatter = rise**2 * covariance[0] - 2 * rise * gap * covariance[1] + gap**2 * covariance[2]
    kernel, variance = rise * mean[0] - gap * mean[1], rise * mean[0] + gap * mean[1]
    return Shifts(kernel, variance, mean[1], scatter.clip(0), np.where(np.isnan(size), np.inf, size))


def _step(response: LayerResponse, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """The covariance is held as S₁₁, S₁₂, S₂₂ and S₃₃; the other entries, and m₃, are 0 by symmetry."""
    s11, s12, s22, s33 = covariance
    slopes = response.slopes
    shifted = (slopes * mean).sum(axis=1) + (response.curvatures * [s11, s22, s12 + 2 * s33]).sum(axis=1)
    carried = np.einsum("ikp,klp,jlp->ijp", slopes, np.array([[s11, s12], [s12, s22]]), slopes)
    return shifted, np.array([*carried[0], carried[1, 1], response.cross_slope**2 * s33]) + response.noise


@dataclass(frozen=True)
class Departure:
    """The depth at which a network of some width stops behaving as its regime says, and what gives way."""

    depth: int
    cause: Literal["variance", "separation"]
    grows: bool = False
    """Whether close inputs drift apart, beside those of infinite width"""


def departure(activation: Activation, bias: sympy.Expr, width: int) -> Departure | None:
    """None if the terms in 1/n show no such depth."""
    if bias == 1 or activation.structure.is_constant:
        return None
    layer, averages = whitened_layer(activation, bias, FINE), dual_of(activation).certified
    with precision(_BITS):
        # The layer's noise is Var σ² for the multiple of σ whose C_W is 1.
        variance = Drift(1, float(layer(_SAME).noise[0, 0]), averages.enclosure(variance_slope(bias), _BITS), width)
    if (depth := variance.depth_at(1)) < math.inf:
        return Departure(max(1, math.ceil(depth * (1 - 1e-9))), "variance")
    # With a rougher σ, E σ′⁴ is infinite, and the distance of close inputs has no term in 1/n.
    if activation.roughness <= sympy.Rational(3, 4) or (drift := _separation_drift(layer(_CLOSE))) is None:
        return None
    with precision(_BITS):
        rate = averages.enclosure(slope(bias), _BITS).log()
    # The regime is the sign of this rate, so it holds for as long as the width's own rate is the smaller.
    if abs(drift) / width <= abs(float(rate)):
        return None
    return Departure(math.ceil(width / abs(drift)), "separation", drift > 0)


def _separation_drift(close: LayerResponse) -> float | None:
    """n times what a deep layer adds to the mean logarithm of the squared distance of two close inputs.

    None unless the variance and the difference of the two variances settle.
    """
    (chi, _), (pull, _) = close.slopes[..., 0]
    (bend, _, _), (own, _, mixed) = close.curvatures[..., 0]
    (n11, n12, n22, n33), cross = close.noise[:, 0], close.cross_slope[0]
    if max(abs(chi), abs(cross)) >= 1:
        return None
    s11, s33 = n11 / (1 - chi**2), n33 / (1 - cross**2)
    s12 = (chi * pull * s11 + n12) / (1 - chi)
    mean = pull * bend * s11 / (1 - chi) + own * s11 + mixed * (s12 + 2 * s33)
    return float(mean - (pull**2 * s11 + 2 * pull * s12 + n22) / 2)
