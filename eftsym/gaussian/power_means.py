"""Joint moments and cumulants of σ² and σ′² over one Gaussian, with their derivatives in its variance.

The derivatives fall on the density: (d/dq)^j E f = E[f He_2j(Z)]/(2q)^j. So kinks and jumps need no special case.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb, arb_poly
from numpy.polynomial.hermite_e import hermevander

from eftsym.certify.balls import ball
from eftsym.core.vocabulary import x
from eftsym.gaussian.adaptive_rule import EPSILON, AdaptiveRule
from eftsym.gaussian.dual import FAR, SECOND_MOMENT, SQUARED_SLOPE, UNDERFLOW, Dual
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.wide import INFINITY, UNDEFINED, ZERO
from eftsym.symbolic.expectations import expectation
from eftsym.symbolic.width.moments import Index, cumulants_from, moments_from, within

Table = dict[Index, list[arb]]
"""At (a, b), for a copies of σ² and b of σ′²: a value and its derivatives, as balls whose radii are estimates."""

_LEAST, _LARGEST = 2.0**-1000, 2.0**1000
_STEEPEST, _CEILING = 1e6, 1e200


class _Centred(NamedTuple):
    """The moments of (σ² − `centres[0]`)/`units[0]` and the same for σ′², as Taylor series in the relative change of
    the variance. One that is left out diverges or overflows."""

    series: dict[Index, arb_poly]
    centres: tuple[arb, arb]
    units: tuple[arb, arb]


class PowerMeans:
    """`wanted` has the highest derivative at each (a, b). Work at the precision of the wide numbers that are given.

    A value that diverges is infinite, and one that is out of reach of doubles is NaN. `drift` is the variance's own
    relative error. At the variance 0 each value is its limit, and the derivatives are given as 0.
    """

    def __init__(self, dual: Dual, wanted: Mapping[Index, int]) -> None:
        self._dual, self._wanted = dual, dict(wanted)
        self._needed: dict[Index, int] = {}
        for index, order in wanted.items():  # One more derivative shows what the variance's own error does.
            self._needed |= {part: max(order + 1, self._needed.get(part, 0)) for part in within(index)[1:]}
        self._finite = {index: order for index, order in self._needed.items() if not dual.diverges(index, ZERO)}
        self._rule = cache(self._rule_up_to)

    def cumulants(self, variance: arb, drift: float = 0.0) -> Table:
        centred = self._centred(variance)
        return self._table(variance, drift, centred, _shifted_cumulants(centred))

    def moments(self, variance: arb, drift: float = 0.0) -> Table:
        centred = self._centred(variance)
        return self._table(variance, drift, centred, moments_from(_shifted_cumulants(centred)))

    def _table(self, variance: arb, drift: float, centred: _Centred, series: Callable[[Index], arb_poly]) -> Table:
        table, inverse = {}, 1 / variance if variance > 0 else ZERO
        for index, order in self._wanted.items():
            if all(part in centred.series for part in within(index)[1:]):
                found, factor = series(index), centred.units[0] ** index[0] * centred.units[1] ** index[1]
                blurred = (found[j] + found[j + 1] * arb(0, drift * (j + 1)) for j in range(order + 1))
                table[index] = [each * (factor * math.factorial(j) * inverse**j) for j, each in enumerate(blurred)]
            else:
                table[index] = [INFINITY if self._dual.diverges(index, variance) else UNDEFINED] * (order + 1)
        return table

    def _centred(self, variance: arb) -> _Centred:
        structure = self._dual.activation.structure
        if not (variance.is_finite() and self._finite):
            return _Centred({}, (ZERO, ZERO), (ZERO, ZERO))
        if variance == 0:
            return self._at_zero()
        if shape := structure.homogeneous:
            degree = ball(shape.degree)
            return _Centred(self._of_power, (ZERO, ZERO), (variance**degree, variance ** (degree - 1)))
        side = 1 if variance > 1 else -1
        if not 1 / FAR <= variance <= FAR and (growth := self._growth(side)):
            near = self._in_doubles(FAR**side)
            factors = [(variance / FAR**side) ** power for power in growth]
            return _Centred(near.series, *((pair[0] * factors[0], pair[1] * factors[1]) for pair in near[1:]))
        if not _LEAST < variance < _LARGEST:
            return _Centred({}, (ZERO, ZERO), (ZERO, ZERO))
        return self._in_doubles(float(variance))

    def _growth(self, side: int) -> list[arb] | None:
        """The powers of the variance in σ² and σ′², if σ has become a pure power so far out."""
        law = self._dual.power_law(side)
        if law is None:
            return None
        _, second, fourth, slope, _ = law.powers.tolist()
        is_power = second and math.isclose(fourth, 2 * second) and math.isclose(slope + 1, second)
        return [arb(second), arb(second) - 1] if is_power else None

    @cached_property
    def _of_power(self) -> dict[Index, arb_poly]:
        """Exact: each moment is a power of the variance."""
        shape = self._dual.activation.structure.homogeneous
        assert shape is not None
        series: dict[Index, arb_poly] = {}
        for (a, b), order in self._finite.items():
            power = a * shape.degree + b * (shape.degree - 1)
            sides = (shape.left ** (2 * (a + b)) + shape.right ** (2 * (a + b))) * shape.degree ** (2 * b)
            mean = ball(sides * expectation([(x ** (2 * power), sympy.S.Zero, sympy.oo)])) if sides else ZERO
            series[a, b] = arb_poly([mean * ball(sympy.binomial(power, j)) for j in range(order + 1)])
        return series

    def _at_zero(self) -> _Centred:
        """The two sides of 0 are equally likely."""
        profile = self._dual.profile
        sides = [profile.beside(np.flatnonzero(profile.bases == 0), np.zeros(2), order) for order in (0, 1)]
        squares = [[arb(each) ** 2 if each else ZERO for each in side.tolist()] for side in sides]
        series: dict[Index, arb_poly] = {}
        for a, b in self._finite:
            if (mean := sum((v**a * s**b for v, s in zip(*squares, strict=True)), ZERO) / 2).is_finite():
                series[a, b] = arb_poly([mean * arb(1, 4 * EPSILON * (a + b))])
        return _Centred(series, (ZERO, ZERO), (arb(1), arb(1)))

    def _in_doubles(self, variance: float) -> _Centred:
        rule = self._rule(4.0 ** ((math.frexp(variance)[1] + 1) // 2))
        return (rule or _PowerRule(self._dual, variance, variance, self._finite)).centred(variance)

    def _rule_up_to(self, top: float) -> "_PowerRule | None":
        """None if the top of the range is where an average diverges or overflows, or where it dwarfs the others."""
        low, high = self._dual.mean(SECOND_MOMENT, [top / 4, top]).tolist()
        rule = _PowerRule(self._dual, top / 4, top, self._finite) if high / _STEEPEST <= low < math.inf else None
        return rule if rule and not rule.infinite.any() else None


def _shifted_cumulants(centred: _Centred) -> Callable[[Index], arb_poly]:
    """A shift moves the first cumulant alone."""
    cumulant = cumulants_from(centred.series.__getitem__)

    def shifted(index: Index) -> arb_poly:
        which = index[1]
        is_moved = sum(index) == 1 and centred.centres[which] != 0
        return cumulant(index) + centred.centres[which] / centred.units[which] if is_moved else cumulant(index)

    return shifted


class _PowerRule(AdaptiveRule):
    """Its columns are the powers of σ² and σ′² about their means, so that a nearly constant σ keeps its digits.

    Each comes again times a high power of Z, which makes the panels fine enough for the Hermite polynomials.
    """

    def __init__(self, dual: Dual, low: float, top: float, needed: Mapping[Index, int]) -> None:
        activation = dual.activation
        super().__init__(activation, top, 2 * max(sum(index) + order for index, order in needed.items()))
        means = np.array([dual.mean(average, [low, top]) for average in (SECOND_MOMENT, SQUARED_SLOPE)])
        means = np.where(np.isfinite(means) & (means > 0), means, np.nan)
        self._needed, self._ceiling = needed, _CEILING
        self._centres, self._units = np.nan_to_num(means.min(axis=1)), np.nan_to_num(means.max(axis=1), nan=1.0)
        if activation.roughness < 1:  # Beside a cusp, each integrand has to be one power of the distance.
            self._centres[1] = 0
        self._build(np.ones(2 * len(needed), dtype=bool), [])
        self._is_lost = self.infinite[::2] | self.infinite[1::2]
        self._values, self._sizes = self._terms.reshape(-1, 2, len(needed), 2)[..., 0].swapaxes(0, 1).copy()

    def _columns(self, points: Array, value: Array, slope: Array, drift: Array, bend: Array | float) -> Array:
        """Each factor takes its share of the Gaussian first, so that only a product that is too large overflows."""
        squares, columns = (points / self._deviation) ** 2, []
        roots, centres = np.sqrt(self._units), self._centres / self._units
        for index, order in self._needed.items():
            share, column, size, cancelled = np.exp(-squares / (4 * sum(index))), 1.0, 1.0, 1.0
            for factor, power, root, centre in zip((value, slope), index, roots, centres, strict=True):
                if power:
                    offset = centre * share * share
                    distance = np.square(factor / root * share) - offset
                    reach = np.abs(distance) + EPSILON * offset
                    column, size = column * distance**power, size * reach**power
                    cancelled = cancelled + power * offset / np.maximum(reach, UNDERFLOW)
            both = np.array([column, size * cancelled]) / math.sqrt(2 * math.pi)
            columns += [both, both * squares**order]
        return np.moveaxis(np.array(columns), (0, 1), (-1, -2))

    def centred(self, variance: float) -> _Centred:
        highest = max(self._needed.values())
        with np.errstate(under="ignore"):
            weights = self._reweighting(np.array([variance]))[0]
            scores = hermevander(np.sqrt(self._squares * (self.top / variance)), 2 * highest).T[::2] * weights
            scores /= np.cumprod([1.0, *range(2, 2 * highest + 1, 2)])[:, None]
            values, errors = scores @ self._values, (self.error + 4 * EPSILON) * abs(scores) @ self._sizes + UNDERFLOW
        rows = zip(self._needed.items(), values.T.tolist(), errors.T.tolist(), self._is_lost, strict=True)
        series = {
            index: arb_poly(list(map(arb, own[: order + 1], error)))
            for (index, order), own, error, is_lost in rows
            if not is_lost
        }
        centres, units = (tuple(map(arb, each.tolist())) for each in (self._centres, self._units))
        return _Centred(series, centres, units)
