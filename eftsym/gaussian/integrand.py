"""An activation as the quadrature sees it: compiled values, and for each scale a range and a mesh."""

import math
from functools import cached_property, lru_cache

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.breakpoints import one_sided_limit
from eftsym.codegen.patches import patches_for
from eftsym.core.errors import InputError
from eftsym.gaussian.features import features_of
from eftsym.gaussian.mesh import mesh
from eftsym.gaussian.mesh_checks import held_error
from eftsym.gaussian.pairs.rule import Axis, line_rule
from eftsym.gaussian.variance_map import variance_map
from eftsym.gaussian.variance_rule import SECOND, SLOPE
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.activations import Fill, compiled

_LEAST_RADIUS = 8.8
_PROBES = np.arange(-38.25, 38.5, 0.5)
_NEGLIGIBLE_LOG = -36.0


class Integrand:
    def __init__(self, activation: Activation) -> None:
        self.activation = activation
        self._compiled = compiled(activation.expression, patches_for(activation))
        self._has_singular_points = any(corner.singular for corner in activation.breakpoints)
        self._meshes: dict[float, Array] = {}
        self._mismatch = 0.0

    @property
    def error(self) -> float:
        """The largest relative error of a quadrature that has shown so far."""
        return max(self._mismatch, variance_map(self.activation).error)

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
        is_new = reach not in self._meshes
        edges = mesh(self.activation, self._values_and_slopes, reach) if is_new else self._meshes[reach]
        corners = np.array([float(corner.point) for corner in self.activation.widened(reach).breakpoints])
        axis = Axis(radius, *(part[np.abs(part) < radius * scale] / scale for part in (edges, corners)))
        if is_new:
            self._hold(axis, scale)
            self._meshes[reach] = edges
        return axis

    def _values_and_slopes(self, points: Array) -> Array:
        return np.array([self.values(points), self.slopes(points)])

    def _hold(self, axis: Axis, scale: float) -> None:
        """Against the variance map, which is itself held against certified averages."""
        points, weights = line_rule(axis.edges, axis.radius)
        with np.errstate(all="ignore"):
            found = np.square(self._values_and_slopes(scale * points) * np.sqrt(weights)).sum(axis=1)
        # At a cusp the mesh stops short of the point itself, where only E σ′² has weight.
        columns = [SECOND, SLOPE][: 1 + bool(self.activation.roughness >= 1)]
        known = variance_map(self.activation).averages(scale**2)[columns]
        self._mismatch = max(self._mismatch, held_error(found.tolist(), known.tolist(), scale**2))

    def _radius(self, scale: float) -> float:
        """Beyond it σ² has no weight."""
        probes = np.append(_PROBES, features_of(self.activation).between(*(scale * _PROBES[[0, -1]])) / scale)
        with np.errstate(all="ignore"):
            logs = 2 * np.log(np.abs(self.values(scale * probes))) - probes**2 / 2
        finite = logs < math.inf
        peak = logs[finite].max(initial=-math.inf)
        radius = np.abs(probes[finite & (logs > peak + _NEGLIGIBLE_LOG)]).max(initial=0) + 0.5
        if not finite[np.abs(probes) <= radius].all() or (radius > _PROBES[-1] and peak > -600):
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
