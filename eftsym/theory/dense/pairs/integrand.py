"""An activation as the quadrature sees it: compiled values, and for each scale a range and a mesh."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.breakpoints import one_sided_limit
from eftsym.codegen.patches import patches_for
from eftsym.core.errors import InputError
from eftsym.runtime.activations import Fill, compiled
from eftsym.theory.dense.pairs.mesh import mesh
from eftsym.theory.numerics.arithmetic import Array

_LEAST_RADIUS = 8.8
_PROBES = np.arange(-38.25, 38.5, 0.5)
_NEGLIGIBLE_LOG = -36.0


@dataclass(frozen=True)
class Axis:
    """Where z ↦ σ(scale·z) matters to a standard Gaussian z, its panels' edges, and those that are breakpoints."""

    radius: float
    edges: Array
    corners: Array

    def thinned(self, finest: float) -> "Axis":
        """Without the edges that close in on a corner to within `finest`."""
        offsets = np.abs(self.edges[:, None] - self.corners).min(axis=1, initial=math.inf)
        return Axis(self.radius, self.edges[(offsets == 0) | (offsets > finest)], self.corners)

    def mirrored(self) -> "Axis":
        return Axis(self.radius, -self.edges[::-1], -self.corners[::-1])


class Integrand:
    def __init__(self, activation: Activation) -> None:
        self.activation = activation
        self._compiled = compiled(activation.expression, patches_for(activation))
        self._has_singular_points = any(corner.singular for corner in activation.breakpoints)
        self._meshes: dict[float, Array] = {}

    def values(self, points: Array) -> Array:
        return _filled(self._compiled.fill_activation, points)

    def slopes(self, points: Array) -> Array:
        """σ′ almost everywhere. It is 0 at a point that rounds onto a cusp, which has no weight."""
        slopes = _filled(self._compiled.fill_derivative, points)
        return np.nan_to_num(slopes, copy=False, posinf=0, neginf=0) if self._has_singular_points else slopes

    @cached_property
    def slope_at_zero(self) -> float:
        """At a kink, the mean of the two sides."""
        return math.inf if self._is_steep_at_zero else float(self.slopes(np.array([-1e-300, 1e-300])).mean())

    @property
    def _is_steep_at_zero(self) -> bool:
        return any(float(corner.point) == 0 and corner.roughness < 1 for corner in self.activation.breakpoints)

    @cached_property
    def scales_freely(self) -> bool:
        """Whether no breakpoint moves with the variance, so that one rule can serve many variances."""
        return self.activation.is_complete and all(float(corner.point) == 0 for corner in self.activation.breakpoints)

    def jumps(self, reach: float) -> list[tuple[float, float]]:
        """The place and the height of each jump."""
        return _jumps(self.activation.widened(_rounded_up(reach))) if self.activation.roughness == sympy.S.Zero else []

    def axis(self, scale: float) -> Axis:
        if scale == 0:
            return Axis(_LEAST_RADIUS, np.empty(0), np.empty(0))
        radius = self._radius(scale)
        reach = _rounded_up(radius * scale)
        if reach not in self._meshes:
            self._meshes[reach] = mesh(self.activation, lambda x: np.array([self.values(x), self.slopes(x)]), reach)
        corners = np.array([float(corner.point) for corner in self.activation.widened(reach).breakpoints])
        return Axis(radius, *(part[np.abs(part) < radius * scale] / scale for part in (self._meshes[reach], corners)))

    def _radius(self, scale: float) -> float:
        """Beyond it σ² has no weight."""
        with np.errstate(all="ignore"):
            logs = 2 * np.log(np.abs(self.values(scale * _PROBES))) - _PROBES**2 / 2
        finite = logs < math.inf
        peak = logs[finite].max(initial=-math.inf)
        radius = np.abs(_PROBES[finite & (logs > peak + _NEGLIGIBLE_LOG)]).max(initial=0) + 0.5
        if not finite[np.abs(_PROBES) <= radius].all() or (radius > _PROBES[-1] and peak > -600):
            raise InputError("overflow", f"at the variance {scale**2:.6g} the activation is too large to average")
        return max(float(radius), _LEAST_RADIUS)


integrand = lru_cache(maxsize=64)(Integrand)


def _rounded_up(reach: float) -> float:
    return 2.0 ** math.ceil(math.log2(max(reach, 1e-300)))


def _filled(fill: Fill, points: Array) -> Array:
    values = np.empty(points.shape)
    fill(points.ravel(), values.ravel())
    return values


@lru_cache(maxsize=64)
def _jumps(activation: Activation) -> list[tuple[float, float]]:
    sides = zip(activation.breakpoints, activation.resolved, activation.resolved[1:], strict=False)
    return [
        (float(corner.point), float(one_sided_limit(right, corner.point, 1) - one_sided_limit(left, corner.point, -1)))
        for corner, left, right in sides
        if corner.roughness == 0
    ]
