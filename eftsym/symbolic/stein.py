"""The one Gaussian rule: E Π_i shape_i(z_i) for a centred Gaussian vector z, in closed form.

1. An exponential of a quadratic tilts the law into another Gaussian.
2. Stein's lemma, E[z_i F] = m_i E F + Σ_j C_ij E ∂_j F, removes the powers one by one. The derivative of a gate is a
   Gaussian density, which conditions the law and leaves it Gaussian.
3. What remains is a product of gates: Φ for one, and Φ₂ for two, which is Sheppard's arcsine if they are centred.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations

import sympy
from sympy import Expr, I, S

from eftsym.symbolic.bivariate import Phi, Phi2, normal_cdf
from eftsym.symbolic.fractions import Field, Ratio, factored
from eftsym.symbolic.terms import NoRule, Shape
from eftsym.symbolic.tidying import square_root, tidy

Closed = frozenset[int]
"""The gates that have been differentiated."""
Product = tuple[Expr, Sequence[Shape]]
"""A constant factor, and a shape for each coordinate of z."""
Monomial = tuple[Expr, tuple[int, ...]]
"""A constant factor, and a power of each coordinate."""

LARGEST_SIZE = 2_000
"""About two seconds of work at worst."""
_PART_SIZE = 6
_SLOPE_OF_SIGN = sympy.sqrt(2 / sympy.pi)

_root = lru_cache(maxsize=256)(square_root)
_tidied = lru_cache(maxsize=1 << 12)(tidy)


def gaussian_mean(
    products: Sequence[Product], covariance: Sequence[Sequence[Expr]], largest: int, bivariate: bool = False
) -> Expr:
    """The mean of a real sum of products, made tidy. Raises NoRule unless all that is complex in it cancels.

    If it may be `bivariate` it is written in `Phi` and `Phi2`, and otherwise in erf.

    The reduction is quick, and writing its result as an expression is slow. So a result whose size, in monomials, would
    be above `largest` is refused before that starts, and alike on every machine.
    """
    if len(products) * _PART_SIZE > largest or not all(each.is_monomial for _, shapes in products for each in shapes):
        raise NoRule
    polynomials: dict[tuple[Shape, ...], list[Monomial]] = {}
    for factor, shapes in products:
        law = tuple(shape._replace(power=S.Zero) for shape in shapes)
        polynomials.setdefault(law, []).append((factor, tuple(int(shape.power) for shape in shapes)))
    parts, room = [], largest
    for law, polynomial in polynomials.items():
        reduction = _Reduction(law, polynomial, covariance, room, bivariate)
        parts += [(reduction, closed, weight) for closed, weight in reduction.weights().items() if weight]
        room = reduction.room
    result = tidy(sympy.Add(*(reduction.remainder(closed, weight) for reduction, closed, weight in parts)))
    if result.has(I, sympy.erfi):
        raise NoRule
    return result


def _add(sums: dict[Closed, Ratio], weight: Ratio, weights: dict[Closed, Ratio]) -> None:
    for key, value in weights.items():
        sums[key] = sums[key] + weight * value if key in sums else weight * value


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
        gains = [gain * link for link in column]
        lower = [[self.covariance[i][j] - left * column[j] for j in range(i + 1)] for i, left in enumerate(gains)]
        return _Law(
            [own - left * mean for own, left in zip(self.means, gains, strict=True)],
            [[lower[max(i, j)][min(i, j)] for j in range(len(lower))] for i in range(len(lower))],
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

    def __init__(
        self,
        shapes: Sequence[Shape],
        polynomial: Sequence[Monomial],
        covariance: Sequence[Sequence[Expr]],
        room: int,
        bivariate: bool,
    ) -> None:
        self.shapes, self.polynomial, self.covariance = shapes, polynomial, covariance
        self.room, self.bivariate = room, bivariate
        self.gates = [(axis, gate) for axis, shape in enumerate(shapes) for gate in shape.gates]
        self.gate_axes = range(len(shapes), len(shapes) + len(self.gates))
        self.kinds = {axis: gate.kind for axis, (_, gate) in zip(self.gate_axes, self.gates, strict=True)}
        self.field = Field(
            [
                *(factor for factor, _ in polynomial),
                *(entry for row in covariance for entry in row),
                *(number for shape in shapes for number in shape.numbers),
                *(number for _, gate in self.gates for number in (gate.slope, gate.offset)),
            ]
        )
        self.half = self.field(S.Half)
        self._laws: dict[Closed, _Law] = {}
        self._known: dict[tuple[tuple[int, ...], Closed], dict[Closed, Ratio]] = {}

    def weights(self) -> dict[Closed, Ratio]:
        """The mean as a combination of means with no powers. Their size is taken from the `room`."""
        sums: dict[Closed, Ratio] = {}
        masses = frozenset(axis for axis, kind in self.kinds.items() if kind == "mass")
        for factor, powers in self.polynomial:
            weights = self._reduce(powers, masses)
            self.room -= _size(weights)
            _add(sums, self.field(factor), weights)
        return sums

    @cached_property
    def _tilted(self) -> _Law:
        field, zero = self.field, self.field(0)
        rows = [(axis, field(1), zero, zero) for axis in range(len(self.shapes))]
        rows += [(axis, field(gate.slope), field(gate.offset), field(gate.blur)) for axis, gate in self.gates]
        given = [list(map(field, row)) for row in self.covariance]
        covariance = [[a * b * given[i][j] for j, b, _, _ in rows] for i, a, _, _ in rows]
        for index, (_, _, _, blur) in enumerate(rows):
            covariance[index][index] += blur
        constant = sum((field(shape.constant) for shape in self.shapes), zero)
        law = _Law([offset for _, _, offset, _ in rows], covariance, constant, ())
        for axis, shape in enumerate(self.shapes):
            if precision := field(shape.quadratic) * -2:
                divisor = field(1) + precision * law.covariance[axis][axis]
                law = law.narrowed(axis, precision / divisor, divisor, self.half)
        for axis, shape in enumerate(self.shapes):
            law = law.shifted(axis, field(shape.linear), self.half) if shape.linear != 0 else law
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
                _add(sums, weight, self._reduce(lower, shut) if weight else {})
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
        divisor = _root(sympy.Mul(*map(show, law.divisors)))
        slopes = _SLOPE_OF_SIGN ** len(closed) / 2 ** sum(self.kinds[axis] != "sign" for axis in closed)
        return show(weight) * gates * slopes * _exponential(show(law.exponent)) / divisor

    def _gates(self, law: _Law, axes: list[int]) -> Expr:
        show, kinds = self.field.factored, [self.kinds[axis] for axis in axes]
        centred = not any(law.means[axis] for axis in axes)
        if centred and len(axes) % 2 and "step" not in kinds:
            return S.Zero
        deviations = [_root(show(law.covariance[axis][axis])) for axis in axes]
        scores = [_tidied(show(law.means[axis]) / deviation) for axis, deviation in zip(axes, deviations, strict=True)]
        steps = list(map(self._step, scores))
        # A sign is twice a step, less 1.
        gains = [2 if kind == "sign" else 1 for kind in kinds]
        if not any(law.covariance[one][other] for one, other in combinations(axes, 2)):
            return sympy.Mul(*(gain * step + 1 - gain for gain, step in zip(gains, steps, strict=True)))
        if len(axes) > 2 or not (centred or self.bivariate) or any(score.has(I) for score in scores):
            raise NoRule
        correlation = _tidied(show(law.covariance[axes[0]][axes[1]]) / sympy.Mul(*deviations))
        both = Phi2(*sorted(scores, key=sympy.default_sort_key), correlation)
        (a, b), (first, second) = gains, steps
        return a * b * both + a * (1 - b) * first + b * (1 - a) * second + (1 - a) * (1 - b)

    def _step(self, score: Expr) -> Expr:
        """Φ is the shorter beside Φ₂. In erf, which is odd, all that can cancel does."""
        return Phi(score) if self.bivariate and not score.has(I) else normal_cdf(score)


def _lowered(powers: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return (*powers[:axis], powers[axis] - 1, *powers[axis + 1 :])


def _exponential(exponent: Expr) -> Expr:
    if not exponent.has(I):
        return sympy.exp(exponent)
    top, bottom = sympy.fraction(exponent)
    real, imaginary = sympy.expand(top, power_exp=False, log=False).as_independent(I, as_Add=True)
    angle = factored(imaginary.xreplace({I: S.One}) / bottom)
    return sympy.exp(real / bottom) * (sympy.cos(angle) + I * sympy.sin(angle))
