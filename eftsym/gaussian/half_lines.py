"""The real line cut at 0 and at every breakpoint, with σ, σ′ and σ″ as doubles at any distance from a cut."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.activation.breakpoints import local_series
from eftsym.activation.pieces import Piece
from eftsym.certify.balls import ball, precision
from eftsym.certify.germs import Germ
from eftsym.certify.points import Point
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.far_values import formulas_of
from eftsym.numerics.arithmetic import Array

_SERIES_BITS, _SCALING_BITS = 60, 256


class HalfLine:
    """The half of a piece next to its end `base`, which runs in `direction` for `length`."""

    def __init__(self, piece: Piece, direction: int, singular: bool) -> None:
        self.piece, self.direction, self.singular = piece, direction, singular
        self.base = float(piece.low if direction > 0 else piece.high)
        self.length = piece.width / 2
        self.formulas = formulas_of(piece.stable)

    @cached_property
    def series(self) -> list[Germ]:
        """Of σ, σ′ and σ″ in the distance from the base, where the formula itself may fail or cancel."""
        if not (self.singular or self.base == 0):
            return []
        try:
            return [local_series(part, self.piece, -self.direction, _SERIES_BITS) for part in self.formulas.expressions]
        except UndecidedError:
            if self.singular:
                raise
            return []

    @cached_property
    def reach(self) -> float:
        """The distance within which the series hold, and so the formula has no feature; 0 without series."""
        return min((float(germ.reach) for germ in self.series), default=0.0)

    @cached_property
    def _terms(self) -> list[list[tuple[float, int, float]]]:
        """In powers of distance/reach, so that the coefficients fit in doubles."""
        with precision(_SCALING_BITS):
            return [
                [
                    (float(p), logs, float(c * arb(self.reach) ** ball(p)))
                    for (p, logs), c in germ.terms.items()
                    if c != 0
                ]
                for germ in self.series
            ]

    def values(self, distances: Array) -> Array:
        """σ, σ′ and σ″, of shape (3, distances)."""
        near = distances < self.reach
        values = np.zeros((3, len(distances)))
        values[:, ~near] = self.formulas(self.base + self.direction * distances[~near])
        if near.any():
            values[:, near] = [_summed(terms, distances[near], self.reach) for terms in self._terms]
        return values

    @cached_property
    def limits(self) -> Array:
        """σ, σ′ and σ″ as x tends to the base."""
        if not self.series:
            return self.formulas(np.array([self.base]))[:, 0]
        return np.array([_limit(terms) for terms in self._terms])


def _summed(terms: list[tuple[float, int, float]], distances: Array, reach: float) -> Array:
    total, ratios = np.zeros_like(distances), distances / reach
    for power, logs, coefficient in reversed(terms):
        total += coefficient * ratios**power * ((-np.log(distances)) ** logs if logs else 1.0)
    return total


def _limit(terms: list[tuple[float, int, float]]) -> float:
    power, logs, coefficient = terms[0] if terms else (1.0, 0, 0.0)
    if power > 0:
        return 0.0
    return coefficient if (power, logs) == (0, 0) else math.copysign(math.inf, coefficient)


@lru_cache(maxsize=64)
def half_lines(activation: Activation) -> tuple[HalfLine, ...]:
    """From left to right. They cover the resolved pieces."""
    singular = {float(each.point) for each in activation.breakpoints if each.singular}
    origin = Point(sympy.S.Zero)
    pieces = [
        part
        for piece in activation.resolved
        for part in (
            (replace(piece, high=origin), replace(piece, low=origin))
            if float(piece.low) < 0 < float(piece.high)
            else (piece,)
        )
    ]
    return tuple(
        HalfLine(piece, direction, float(end) in singular)
        for piece in pieces
        for direction, end in ((1, piece.low), (-1, piece.high))
        if not end.is_infinite
    )


def values_at(activation: Activation, points: Array) -> Array:
    """σ at any points; NaN beyond the resolved pieces."""
    values = np.full(len(points), np.nan)
    with np.errstate(all="ignore"):
        for line in half_lines(activation):
            distances = line.direction * (points - line.base)
            inside = (distances >= 0) & (distances <= line.length)
            values[inside] = line.values(distances[inside])[0]
    return values
