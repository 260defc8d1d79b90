"""The one Gaussian rule: E Π_i shape_i(z_i) for a centred Gaussian vector z, in closed form.

1. An exponential of a quadratic tilts the law into another Gaussian.
2. Stein's lemma, E[z_i F] = m_i E F + Σ_j C_ij E ∂_j F, removes the powers one by one. The derivative of a gate is a
   Gaussian density, which conditions the law and leaves it Gaussian.
3. What remains is a product of gates: an erf for one, Sheppard's arcsine for two.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy
from sympy import Expr, I, S

from eftsym.symbolic.fractions import Field, Ratio, factored
from eftsym.symbolic.terms import NoRule, Shape
from eftsym.symbolic.tidying import square_root, tidy

Closed = frozenset[int]
"""The gates that have been differentiated."""
Product = tuple[Expr, Sequence[Shape]]
"""A constant factor, and a shape for each coordinate of z."""

LARGEST_SIZE = 2_000
"""About two seconds of work at worst."""
_PART_SIZE = 6


def gaussian_mean(products: Sequence[Product], covariance: Sequence[Sequence[Expr]], largest: int) -> Expr:
    """The mean of a real sum of products, made tidy. Raises NoRule unless all that is complex in it cancels.

    The reduction is quick, and writing its result as an expression is slow. So a result whose size, in monomials, would
    be above `largest` is refused before that starts, and alike on every machine.
    """
    if len(products) * _PART_SIZE > largest or not all(each.is_monomial for _, shapes in products for each in shapes):
        raise NoRule
    parts, room = [], largest
    for factor, shapes in products:
        reduction = _Reduction(shapes, covariance, room)
        weights = reduction.weights()
        parts += [(factor, reduction, closed, weight) for closed, weight in weights.items() if weight]
        room -= _size(weights)
    result = tidy(sympy.Add(*(factor * each.remainder(closed, weight) for factor, each, closed, weight in parts)))
    if result.has(I, sympy.erfi):
        raise NoRule
    return result


def _size(weights: dict[Closed, Ratio]) -> int:
    return sum(_PART_SIZE + len(weight.top) + len(weight.bottom) for weight in weights.values() if weight)


@dataclass(frozen=True)
class _Law:
    """A Gaussian law, of mass exp(exponent) / √(Π divisors)."""

    means: list[Ratio]
    covariance: list[list[Ratio]]
    exponent: Ratio
    divisors: tuple[Ratio, ...]

    def narrowed(self, axis: int, gain: Ratio, divisor: Ratio, half: Ratio) -> _Law:
        """After one observation of `axis`, with the gain of a Kalman update."""
        column, mean = self.covariance[axis], self.means[axis]
        return _Law(
            [own - gain * link * mean for own, link in zip(self.means, column, strict=True)],
            [
                [own - gain * left * right for own, right in zip(row, column, strict=True)]
                for row, left in zip(self.covariance, column, strict=True)
            ],
            self.exponent - half * gain * mean * mean,
            (*self.divisors, divisor),
        )

    def shifted(self, axis: int, rate: Ratio, half: Ratio) -> _Law:
        """Times exp(rate · z_axis)."""
        column = self.covariance[axis]
        exponent = self.exponent + rate * (self.means[axis] + half * rate * column[axis])
        means = [own + rate * link for own, link in zip(self.means, column, strict=True)]
        return _Law(means, self.covariance, exponent, self.divisors)


class _Reduction:
    """Works on the vector z followed by the arguments of all gates, blur included."""

    def __init__(self, shapes: Sequence[Shape], covariance: Sequence[Sequence[Expr]], room: int) -> None:
        self.shapes, self.covariance, self.room = shapes, covariance, room
        self.gates = [(axis, gate) for axis, shape in enumerate(shapes) for gate in shape.gates]
        self.gate_axes = range(len(shapes), len(shapes) + len(self.gates))
        self.field = Field(
            [
                *(entry for row in covariance for entry in row),
                *(number for shape in shapes for number in shape.numbers),
                *(number for _, gate in self.gates for number in gate),
            ]
        )
        self.half = self.field(S.Half)
        self._laws: dict[Closed, _Law] = {}
        self._known: dict[tuple[tuple[int, ...], Closed], dict[Closed, Ratio]] = {}

    def weights(self) -> dict[Closed, Ratio]:
        return self._reduce(tuple(int(shape.power) for shape in self.shapes), frozenset())

    @cached_property
    def _tilted(self) -> _Law:
        field, zero = self.field, self.field(0)
        rows = [(axis, field(1), zero, zero) for axis in range(len(self.shapes))]
        rows += [(axis, field(gate.slope), field(gate.offset), field(gate.blur)) for axis, gate in self.gates]
        covariance = [[a * b * field(self.covariance[i][j]) for j, b, _, _ in rows] for i, a, _, _ in rows]
        for index, (_, _, _, blur) in enumerate(rows):
            covariance[index][index] += blur
        constant = sum((field(shape.constant) for shape in self.shapes), zero)
        law = _Law([offset for _, _, offset, _ in rows], covariance, constant, ())
        for axis, shape in enumerate(self.shapes):
            if precision := field(shape.quadratic) * -2:
                divisor = field(1) + precision * law.covariance[axis][axis]
                law = law.narrowed(axis, precision / divisor, divisor, self.half)
        for axis, shape in enumerate(self.shapes):
            law = law.shifted(axis, field(shape.linear), self.half)
        return law

    def _law(self, closed: Closed) -> _Law:
        if not closed:
            return self._tilted
        if closed not in self._laws:
            axis = max(closed)
            law = self._law(closed - {axis})
            variance = law.covariance[axis][axis]
            self._laws[closed] = law.narrowed(axis, variance**-1, variance, self.half)
        return self._laws[closed]

    def _reduce(self, powers: tuple[int, ...], closed: Closed) -> dict[Closed, Ratio]:
        """The mean with these powers, as a combination of means with none."""
        if not any(powers):
            return {closed: self.field(1)}
        if (powers, closed) not in self._known:
            sums: dict[Closed, Ratio] = {}
            for weight, lower, shut in self._stein(powers, closed):
                for key, value in self._reduce(lower, shut).items() if weight else ():
                    sums[key] = sums[key] + weight * value if key in sums else weight * value
            if _size(sums) > self.room:
                raise NoRule
            self._known[powers, closed] = sums
        return self._known[powers, closed]

    def _stein(self, powers: tuple[int, ...], closed: Closed) -> list[tuple[Ratio, tuple[int, ...], Closed]]:
        law, axis = self._law(closed), powers.index(max(powers))
        rest, links = _lowered(powers, axis), law.covariance[axis]
        return [
            (law.means[axis], rest, closed),
            *((links[other] * power, _lowered(rest, other), closed) for other, power in enumerate(rest) if power),
            *((links[gate], rest, closed | {gate}) for gate in self.gate_axes if gate not in closed),
        ]

    def remainder(self, closed: Closed, weight: Ratio) -> Expr:
        law, show = self._law(closed), self.field.factored
        gates = self._gates(law, [axis for axis in self.gate_axes if axis not in closed])
        if gates == 0:
            return S.Zero
        divisor = square_root(sympy.Mul(*map(show, law.divisors)))
        slopes = sympy.sqrt(2 / sympy.pi) ** len(closed)
        return show(weight) * gates * slopes * _exponential(show(law.exponent)) / divisor

    def _gates(self, law: _Law, axes: list[int]) -> Expr:
        show = self.field.factored
        centred = not any(law.means[axis] for axis in axes)
        if centred and len(axes) % 2:
            return S.Zero
        deviations = [square_root(show(law.covariance[axis][axis])) for axis in axes]
        if centred and len(axes) == 2:
            correlation = show(law.covariance[axes[0]][axes[1]]) / sympy.Mul(*deviations)
            return 2 * sympy.asin(tidy(correlation)) / sympy.pi
        if any(law.covariance[one][other] for one in axes for other in axes if one < other):
            raise NoRule  # Owen's T, or an orthant of higher dimension
        scores = (show(law.means[axis]) / deviation for axis, deviation in zip(axes, deviations, strict=True))
        return sympy.Mul(*(sympy.erf(score / sympy.sqrt(2)) for score in scores))


def _lowered(powers: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return (*powers[:axis], powers[axis] - 1, *powers[axis + 1 :])


def _exponential(exponent: Expr) -> Expr:
    if not exponent.has(I):
        return sympy.exp(exponent)
    top, bottom = sympy.fraction(exponent)
    real, imaginary = sympy.expand(top, power_exp=False, log=False).as_independent(I, as_Add=True)
    angle = factored(imaginary.xreplace({I: S.One}) / bottom)
    return sympy.exp(real / bottom) * (sympy.cos(angle) + I * sympy.sin(angle))
