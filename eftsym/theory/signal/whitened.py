"""How one finite layer moves the sample kernel of two inputs, in coordinates that stay regular up to u = ±1.

With variances 1 and correlation c, a = (X + Y)/√(2(1 + c)) and b = (X − Y)/√(2(1 − c)) are independent standard
Gaussians. A sample kernel changes their covariance to [[1 + e₁, e₃], [e₃, 1 + e₂]]. Derivatives in e fall on the
Gaussian density, as Hermite polynomials, so σ is never differentiated and may have kinks and jumps.
"""

import math
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.core.errors import UndecidedError
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.interpolation import Interpolant, fit
from eftsym.symbolic import stack
from eftsym.theory.signal.regime import weight_variance

_COLUMNS = 17
_BITS = 64
_LOG_EDGES = (-23.0, -14.0, -8.0, -4.5, -2.25, -1.0, 0.0)


class Resolution(NamedTuple):
    """Below log(1 − |c|) = `floor`, rounding in σ(X) − σ(Y) would outweigh what is left to change.

    `margin` trims the range of the quadrature. Towards a fractional power, its panels shrink to `finest`·√(1 − |c|).
    """

    nodes: int
    floor: float
    margin: float
    finest: float


FINE, COARSE = Resolution(18, -36.0, 1.6, 2e-3), Resolution(15, -33.0, 2.0, 2e-2)


class LayerResponse(NamedTuple):
    """The first axes count e₁ and e₂ of the next layer, and the last one the points."""

    slopes: Array
    """∂e′ᵢ/∂eⱼ"""
    curvatures: Array
    """The factors of e₁², e₂² and e₁e₂ + 2e₃² in e′ᵢ"""
    cross_slope: Array
    """∂e′₃/∂e₃; swapping the inputs flips e₃ alone, so no other first derivative involves it"""
    noise: Array
    """One neuron's variance of e′₁, covariance of e′₁ and e′₂, and variances of e′₂ and e′₃"""
    logs: Array
    """log(1 + c′) and log(1 − c′)"""


class WhitenedLayer:
    """A layer of the calibrated network. Its response is interpolated in log(1 − |c|), on panels built on use."""

    def __init__(self, activation: Activation, bias: sympy.Expr, resolution: Resolution) -> None:
        self._dual, self._bias, self._resolution = dual_of(activation), float(bias), resolution
        self._gain = float(self._dual.certified.enclosure(weight_variance(bias), _BITS).sqrt())
        if not 1e-290 < self._gain < 1e290:
            raise UndecidedError("range", "E σ² is too far from 1 for the finite-width correction in doubles")
        self._edges = np.array([resolution.floor, *_LOG_EDGES])
        self._panel, self._end = cache(self._fitted), cache(partial(self._at, 0.0))

    def __call__(self, logs: Array) -> LayerResponse:
        """At the correlations whose log(1 + c) and log(1 − c) are the two rows."""
        places, negative = logs.min(axis=0).clip(max=0), logs[0] < logs[1]
        panels = np.where(np.isneginf(places), -1, np.searchsorted(self._edges[1:-1], places))
        found = np.empty((_COLUMNS, len(places)))
        for key in np.unique(2 * panels + negative).tolist():
            members = 2 * panels + negative == key
            found[:, members] = self._in_panel(bool(key % 2), key // 2, places[members])
        return LayerResponse(
            found[:4].reshape(2, 2, -1), found[4:10].reshape(2, 3, -1), found[10], *np.split(found[11:], [4])
        )

    def _in_panel(self, negative: bool, panel: int, places: Array) -> Array:
        """Panel −1 is the end itself."""
        if panel < 0:
            return self._end(negative)[:, None]
        low = self._edges[panel]
        found = self._panel(negative, panel)(places.clip(low)).T
        power = min(float(self._dual.activation.roughness) + 0.5, 1.0)
        found[-2:] += np.outer(self._vanishing(negative), power * (places - low).clip(max=0))
        return found

    def _vanishing(self, negative: bool) -> Array:
        """Which of 1 + c′ and 1 − c′ are 0 at this end."""
        parity = self._dual.activation.structure.parity
        return np.array([negative and parity < 0 and not self._bias, not negative or parity > 0])

    def _fitted(self, negative: bool, panel: int) -> Interpolant:
        def responses(places: Array) -> Array:
            distances = tracked("Averaging one finite layer", np.exp(places).tolist())
            return np.array([self._at(distance, negative) for distance in distances])

        return fit(responses, self._edges[panel : panel + 2], terms=self._resolution.nodes, tolerance=math.inf)

    def _at(self, distance: float, negative: bool) -> Array:
        """The columns of a response, at c = ±(1 − distance)."""
        scored, fourth, cross = self._averages(distance, negative)
        images = scored[:, 0] + [stack.biased_rise(self._bias, 1 - self._bias, 0), 0]  # The gain holds C_W.
        if not distance:
            images[self._vanishing(negative)] = 0
        elif not (images > 0).all():
            raise UndecidedError("resolution", "σ is too nearly constant for the finite-width correction in doubles")
        units = np.divide(1, images, out=np.zeros(2), where=images > 0)
        scored, fourth = scored * units[:, None], fourth * np.outer(units, units)
        noise = (fourth - np.outer(scored[:, 0], scored[:, 0]))[np.triu_indices(2)]
        with np.errstate(divide="ignore"):
            rest = [cross * math.sqrt(units.prod()), *noise, fourth[0, 1], *np.log(images)]
        return np.concatenate([scored[:, 1:3].ravel(), scored[:, 3:].ravel(), rest])

    def _averages(self, distance: float, negative: bool) -> tuple[Array, Array, float]:
        """With A, B = √(C_W/2) (σ(X) ± σ(Y)): A² and B² against each score, their products, and E ABab."""
        variances = np.array([[distance], [2 - distance]] if negative else [[2 - distance], [distance]])
        alive, (_, _, margin, finest) = variances > 0, self._resolution
        scored, fourth, cross = np.zeros((2, 6)), np.zeros((2, 2)), 0.0
        for x, y, weights in self._dual.fourth_power_rule(distance, negative, margin, finest * math.sqrt(distance)):
            inputs = np.array([x + y, x - y]) / np.sqrt(2 * np.where(alive, variances, 1))
            left, right = (self._dual.profile.values(part) * (self._gain / math.sqrt(2)) for part in (x, y))
            outputs = np.array([left + right, left - right])
            second = alive * (inputs**2 - 1) / 2
            scores = np.vstack(
                [np.ones_like(x), second, alive * (second * (second - 2) / 2 - 0.25), second.prod(axis=0)]
            )
            weighted = outputs**2 * weights
            scored += weighted @ scores.T
            fourth += weighted @ (outputs**2).T
            cross += float((outputs * inputs).prod(axis=0) @ weights)
        return scored, fourth, cross


whitened_layer = lru_cache(maxsize=32)(WhitenedLayer)
