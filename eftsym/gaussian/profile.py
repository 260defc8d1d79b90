"""An activation as numbers: σ, σ′ and σ″ at any points, in doubles or wide floats, and its jumps."""

import math
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.activation.breakpoints import Breakpoint, local_series, one_sided_limit
from eftsym.certify.balls import ball, precision
from eftsym.certify.points import Point, telling_bits
from eftsym.core.errors import UndecidedError
from eftsym.core.vocabulary import x
from eftsym.gaussian.formulas import Series, formulas_of
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array, Number

if TYPE_CHECKING:
    from eftsym.gaussian.mesh import Axes
    from eftsym.gaussian.pairs.rule import Axis

_ORIGIN = Breakpoint(Point(sympy.S.Zero), sympy.oo, singular=False, is_proven=True)
_SPARE_BITS = 7
_MANY_POINTS = 1 << 22


class Profile:
    """The line is cut at 0 and at every breakpoint, and each piece has two *sides*: the halves next to its two cuts.

    Side 2i runs up from cut i, and side 2i + 1 down from cut i + 1. A position is a side and a distance from its cut,
    so that 1e-40 from a kink at √2 is not rounded away. Wide floats need `precision(arithmetic.working_bits)`.
    """

    def __init__(self, activation: Activation, arithmetic: Arithmetic = DOUBLES) -> None:
        self.activation, self.arithmetic = activation, arithmetic
        self.pieces, self.corners = list(activation.resolved), list(activation.breakpoints)
        for index, piece in enumerate(activation.resolved):
            if float(piece.low) < 0 < float(piece.high):
                self.pieces[index : index + 1] = replace(piece, high=_ORIGIN.point), replace(piece, low=_ORIGIN.point)
                self.corners.insert(index, _ORIGIN)
        self._ends = [self.pieces[0].low, *(piece.high for piece in self.pieces)]
        with precision(max(telling_bits(activation.expression), arithmetic.working_bits)):
            cuts = np.array([arb(float(end)) if end.is_infinite else end.ball() for end in self._ends])
            self.cuts, self.lengths = arithmetic.array(cuts), arithmetic.array(np.diff(cuts) / 2).repeat(2)
            self._marks = arithmetic.array((cuts.repeat(2)[1:-2] + cuts.repeat(2)[2:-1]) / 2)
        self.bases, self.directions = self.cuts.repeat(2)[1:-1], np.tile([1, -1], len(self.pieces))
        self.is_singular = np.repeat([False, *(corner.singular for corner in self.corners), False], 2)[1:-1]
        self.roughness = np.array([math.inf, *(float(corner.roughness) for corner in self.corners), math.inf])
        curved = {piece.stable: None for piece in self.pieces if piece.derivative.has(x)}
        self._formulas, kinds = list(map(formulas_of, curved)), {stable: kind for kind, stable in enumerate(curved)}
        self._kinds = np.repeat([kinds.get(piece.stable, -1) for piece in self.pieces], 2)
        self.is_curved, self.is_flat = self._kinds >= 0, np.repeat([piece.derivative == 0 for piece in self.pieces], 2)
        self._series, self._reaches = cache(self._find_series), cache(self._find_reaches)

    def out_to(self, reach: float) -> "Profile":
        """The same, with endless kinks known at least that far."""
        widened = self.activation.widened(rounded_up(reach))
        return self if widened is self.activation else profile_of(widened, self.arithmetic)

    def values(self, points: Array) -> Array:
        values = self._anywhere(points, 0)
        if self._origin.roughness == 0 and not self._origin.singular:  # Whole inputs are 0, so this point has weight.
            values[points == 0] = self._value_at_zero
        return values

    @cached_property
    def _value_at_zero(self) -> float:
        return float(self.activation.expression.xreplace({x: sympy.S.Zero}))

    def slopes(self, points: Array) -> Array:
        """σ′ almost everywhere."""
        return self._anywhere(points, 1)

    def _anywhere(self, points: Array, order: int) -> Array:
        flat = points.ravel()
        is_known = self.activation.is_complete or np.abs(flat).max(initial=0) < self.activation.window
        if len(flat) >= _MANY_POINTS or not is_known:
            return self.compiled(points, order)
        return self._off_cusps(self.at(flat, order), order).reshape(points.shape)

    def compiled(self, points: Array, order: int) -> Array:
        """σ or σ′ from a generated kernel, which only a large job repays."""
        from eftsym.runtime.activations import compiled_activation

        kernels, values = compiled_activation(self.activation), np.empty(points.shape)
        (kernels.fill_derivative if order else kernels.fill_activation)(points.ravel(), values.ravel())
        return self._off_cusps(values, order)

    def _off_cusps(self, values: Array, order: int) -> Array:
        """A point that rounds onto a cusp has no weight."""
        return np.nan_to_num(values, copy=False, posinf=0, neginf=0) if order and self.is_singular.any() else values

    def sides(self, offsets: Array, base: Number = 0) -> Array:
        return np.searchsorted((self._marks - base).astype(float), offsets.astype(float, copy=False), "right")

    def at(self, offsets: Array, order: int, base: Number = 0) -> Array:
        """The derivative of that order at base + offsets."""
        if len(self._formulas) == 1 and self.is_curved.all() and not self._reaches(order).any():
            return self._formulas[0](offsets + base, order, self.arithmetic)
        sides = self.sides(offsets, base)
        return self.beside(sides, np.abs(offsets - (self.bases[sides] - base)), order, offsets + base)

    def beside(self, sides: Array, distances: Array, order: int, points: Array | None = None) -> Array:
        """The same at distances from cuts. At the distance 0 it is the limit."""
        values = self._lines[order][sides]
        with np.errstate(all="ignore"):
            if not order:
                values += (self._lines[1] * self.directions)[sides] * distances
            if not self._formulas:
                return values
            points = self.bases[sides] + self.directions[sides] * distances if points is None else points
            kinds, reaches = self._kinds[sides], self._reaches(order)
            for side in np.flatnonzero(reaches):
                near = np.flatnonzero((sides == side) & (distances < reaches[side]))
                values[near], kinds[near] = self._series(side, order)(distances[near]), -1
            for kind, formulas in enumerate(self._formulas):
                if len(chosen := np.flatnonzero(kinds == kind)):
                    values[chosen] = formulas(points[chosen], order, self.arithmetic)
        return values

    @cached_property
    def _lines(self) -> Array:
        """σ, σ′ and σ″ at the cut of each straight side, so that any number of those are evaluated together."""
        table = self.arithmetic.array([0] * 3 * len(self.bases)).reshape(3, -1)
        with precision(2 * self.arithmetic.working_bits):
            for side in np.flatnonzero(~self.is_curved & np.isfinite(self.bases.astype(float))).tolist():
                table[:2, side] = self.arithmetic.array([self._limit(side), ball(self.pieces[side // 2].derivative)])
        return table

    def _limit(self, side: int) -> arb:
        piece = self.pieces[side // 2]
        if not piece.stable.has(x):
            return ball(piece.stable)
        limit = one_sided_limit(piece, self._ends[(side + 1) // 2], int(self.directions[side]))
        return arb(0) if limit.contains(0) else limit

    def _find_series(self, side: int, order: int) -> Series:
        expression, end = self._formulas[self._kinds[side]].derivative(order), -int(self.directions[side])
        germ = local_series(expression, self.pieces[side // 2], end, self.arithmetic.bits + _SPARE_BITS)
        return Series(germ, self.arithmetic)

    def _find_reaches(self, order: int) -> Array:
        """For each side, how far a series stands in for a formula that fails at its cut, or cancels at 0."""
        reaches = np.zeros(len(self.bases))
        for side in np.flatnonzero(self.is_curved & (self.is_singular | (self.bases.astype(float) == 0))).tolist():
            formulas, direction = self._formulas[self._kinds[side]], self.directions[side]
            if self.is_singular[side] or (self.arithmetic.is_double and formulas.cancels(order, direction)):
                reaches[side] = self.plain_reach(side, order)
        return reaches

    def plain_reach(self, side: int, order: int = 1) -> float:
        """The distance from the cut within which a series holds, so that there is no feature; 0 if none is found."""
        try:
            return self._series(side, order).reach
        except UndecidedError:
            if self.is_singular[side]:
                raise
            return 0.0

    @cached_property
    def powers(self) -> dict[int, float]:
        """For each side where σ′ has no Taylor series, its leading fractional power. Rules are graded towards those."""
        found = {}
        for side in np.flatnonzero(self.is_curved & self.is_singular).tolist():
            terms = self._series(side, 1).germ.terms
            if (rough := [power for power, logs in terms if logs or not power.is_Integer]) or not terms:
                found[side] = float(min(rough, default=math.inf))
        return found

    @property
    def decay(self) -> float:
        """∫ σ′ from a cut falls at least like this power of the distance."""
        return 1 + min([0.0, *self.powers.values()])

    @cached_property
    def _jumps(self) -> list[tuple[Number, Number]]:
        cuts = [cut for cut, corner in enumerate(self.corners, 1) if corner.roughness == 0]
        with precision(max(telling_bits(self.activation.expression), self.arithmetic.working_bits)):
            heights = self.arithmetic.array(self._limit(2 * cut) - self._limit(2 * cut - 1) for cut in cuts)
        return list(zip(self.cuts[cuts].tolist(), heights.tolist(), strict=True))

    def jumps(self, reach: float) -> list[tuple[Number, Number]]:
        """The place and the height of each jump, at least out to `reach`."""
        return self.out_to(reach)._jumps if self.activation.roughness == sympy.S.Zero else []

    @cached_property
    def slope_at_zero(self) -> float:
        """At a kink, the mean of the two sides."""
        return math.inf if self._origin.roughness < 1 else float(self.slopes(np.array([-1e-300, 1e-300])).mean())

    @cached_property
    def _origin(self) -> Breakpoint:
        return self.corners[int(np.abs(self.cuts[1:-1].astype(float)).argmin())]

    def axis(self, scale: float) -> "Axis":
        """The mesh of z ↦ σ(scale·z) for a plain Gauss rule."""
        return self._axes.at(scale)

    @property
    def error(self) -> float:
        """The largest relative error of a quadrature that has shown so far."""
        return self._axes.error

    @cached_property
    def _axes(self) -> "Axes":
        from eftsym.gaussian.mesh import Axes  # It stands on this module.

        return Axes(self)


def profile_of(activation: Activation, arithmetic: Arithmetic = DOUBLES) -> Profile:
    return _profiles(activation, arithmetic)


_profiles = lru_cache(maxsize=128)(Profile)


def rounded_up(reach: float) -> float:
    """To a power of two, so that nearby variances share their work."""
    return 2.0 ** math.ceil(math.log2(max(reach, 1e-300)))
