"""Gaussian averages of an activation as functions of the variance q, from interpolants that are built on demand."""

import math
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.core.remembering import remembered
from eftsym.gaussian.averages import FAR, has_finite_slope
from eftsym.gaussian.profile import profile_of
from eftsym.gaussian.variance_rule import RATE, SLOPE, VarianceRule
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.chebyshev import chebyshev_grid, polynomials, to_series

_TERMS = 28
_NODES = chebyshev_grid(_TERMS)[0]
_TOLERANCE = 4e-15
_HALVINGS = 12
_MANY = 300  # From so many variances on, a recurrence over the terms is the quicker.
_FAR_BITS, _LAW_STEP = round(math.log2(FAR)), 16
_MODEST = 2.0**30
_KEPT = 2.0**64  # Blocks beyond it are seldom asked for twice, so they are not written to disk.
_TINIEST, _LARGEST = 2.0**-1022, 2.0**1022


def _block_index(variances: Any) -> Any:
    return (np.frexp(np.minimum(np.maximum(variances, _TINIEST), _LARGEST / 2))[1] + 1) // 2


class _Fit(NamedTuple):
    """`series` is in log q, and None where none fits. A block `splits` if an average is steep, or turns infinite."""

    series: Array | None
    rate_sizes: Array
    splits: bool
    error: float


class _Block:
    """The variances from `low` to `high`: a series where one fits, and else the rule itself."""

    def __init__(self, activation: Activation, low: float, high: float, halvings: int = _HALVINGS) -> None:
        self._activation, self._low, self._high, self._halvings = activation, low, high, halvings
        self._middle, self._half_width = math.sqrt(low) * math.sqrt(high), math.log(high / low) / 2
        is_kept = 1 / _KEPT < high < _KEPT
        self.fit = remembered("variances", (_name(activation), low, high), self._fitted) if is_kept else self._fitted()

    @cached_property
    def _rule(self) -> VarianceRule:
        return VarianceRule(self._activation, self._high)

    def _fitted(self) -> _Fit:
        rule = VarianceRule(self._activation, self._high)
        if self._halvings == _HALVINGS:
            rule.hold()
        values, sizes = rule(self._middle * np.exp(self._half_width * _NODES))
        infinite = ~np.isfinite(sizes).all(axis=0)
        series = to_series(np.where(infinite, 0, values))
        tails, least = np.abs(series[-2:]).max(axis=0), sizes.min(axis=0)
        fits = ((tails <= _TOLERANCE * least) & (sizes.max(axis=0) <= 300 * least) | infinite).all()
        series[0, infinite] = np.inf
        splits = bool(self._halvings and infinite.sum() > (not has_finite_slope(self._activation)))
        if splits:
            lowest = VarianceRule(self._activation, self._low)(np.array([self._low]))[1][0]
            splits = bool(np.isfinite(lowest[infinite]).any())
        is_steep = (sizes.max(axis=0) > 300 * least) & ~infinite
        splits |= bool(self._halvings and is_steep.any() and (sizes.max(axis=0) < 300**2 * least)[is_steep].all())
        if not (fits or splits):
            self._rule = rule
        return _Fit(series if fits else None, sizes[:, RATE], splits, rule.error)

    @cached_property
    def _halves(self) -> list["_Block"]:
        ends = (self._low, self._middle), (self._middle, self._high)
        return [_Block(self._activation, low, high, self._halvings - 1) for low, high in ends]

    def rate_size(self, variance: float) -> float:
        if self.fit.splits:
            return self._halves[variance > self._middle].rate_size(variance)
        if self.fit.series is None:
            return float(self._rule(np.array([variance]))[1][0, RATE])
        return float(np.interp(math.log(variance / self._middle) / self._half_width, _NODES, self.fit.rate_sizes))

    def __call__(self, variances: Array) -> Array:
        if self.fit.splits:
            values, lower = np.empty((len(variances), 5)), variances <= self._middle
            for half, chosen in zip(self._halves, (lower, ~lower), strict=True):
                if chosen.any():
                    values[chosen] = half(variances[chosen])
            return values
        if (series := self.fit.series) is None:
            return self._rule(variances)[0]
        positions = np.log(variances / self._middle) / self._half_width
        basis = chebvander(positions, _TERMS - 1) if len(positions) > _MANY else polynomials(positions, _TERMS)
        return series[0] + basis[:, 1:] @ series[1:]


@lru_cache(maxsize=64)
def _name(activation: Activation) -> tuple[str, float]:
    return sympy.srepr(activation.expression), activation.window


class PowerLaw(NamedTuple):
    """Each average is `values`·(q/`start`)^`powers` beyond `start`. Its error is relative to `sizes`, likewise."""

    start: float
    values: Array
    sizes: Array
    powers: Array

    def __call__(self, variances: Array) -> Array:
        with np.errstate(all="ignore"):
            root = (np.sqrt(variances) / math.sqrt(self.start))[:, None] ** self.powers
            return np.where(self.powers == 0, self.values, self.values * root * root)


class VarianceMap:
    """Every method takes variances q ≥ 0 in any shape, and averages over X of variance q.

    The error is about 1e-14 of the average of the integrand's absolute value, and `error` estimates the worst so far.
    An average that diverges or overflows is inf. At q = 0 each is its limit.
    """

    def __init__(self, activation: Activation) -> None:
        self.activation = activation
        self._blocks: dict[int, _Block] = {}
        self._laws: dict[int, PowerLaw | None] = {}

    def rate_size(self, q: float) -> float:
        """The size of the terms that cancel in d/dq E σ², to which its error is relative."""
        index = int(_block_index(q))
        if not q:
            return abs(float(self.averages(q)[RATE]))
        if 2 * abs(index) > _FAR_BITS and (law := self.power_law(1 if index > 0 else -1)):
            return float(law._replace(values=law.sizes)(np.array([q]))[0, RATE])
        return self._block(index).rate_size(min(max(q, _TINIEST), _LARGEST))

    @property
    def error(self) -> float:
        return max([1e-14, *(block.fit.error for block in self._blocks.values())])

    def averages(self, q: ArrayLike) -> Array:
        """All five along a last axis: E σ, E σ², E σ⁴, E σ′² and d/dq E σ²."""
        variances = np.asarray(q, dtype=float)
        flat = variances.ravel()
        least, largest = float(flat.min(initial=math.inf)), float(flat.max(initial=0))
        if not least >= 0:
            raise ValueError("a variance is negative or NaN")
        if (index := _block_index(least)) == _block_index(largest):
            return self._in_block(int(index), flat).reshape(*variances.shape, 5)
        indices, values = _block_index(flat), np.empty((len(flat), 5))
        for index in np.unique(indices):
            chosen = indices == index
            values[chosen] = self._in_block(int(index), flat[chosen])
        return values.reshape(*variances.shape, 5)

    def _in_block(self, index: int, variances: Array) -> Array:
        if 2 * abs(index) <= _FAR_BITS:
            return self._block(index)(variances)
        if law := self.power_law(1 if index > 0 else -1):
            values = law(variances)
        else:
            values = self._block(index)(np.clip(variances, _TINIEST, _LARGEST))
        if (zero := variances == 0).any():
            values[zero] = self._at_zero(values[zero][0])
        return values

    def _at_zero(self, nearby: Array) -> Array:
        """The limits, from the values at the least variance that a double holds."""
        profile = profile_of(self.activation)
        values, slopes = (profile.beside(np.flatnonzero(profile.bases == 0), np.zeros(2), order) for order in (0, 1))
        with np.errstate(all="ignore"):
            limits = np.array([*(np.mean(values**power) for power in (1, 2, 4)), *nearby[SLOPE:]])
        if np.isinf(slopes).any():
            limits[SLOPE] = np.inf
            if not values.any():
                limits[RATE] = np.inf
        return limits

    def _block(self, index: int) -> _Block:
        if index not in self._blocks:
            self._blocks[index] = _Block(self.activation, 4.0 ** (index - 1), 4.0**index)
        return self._blocks[index]

    def power_law(self, side: int) -> PowerLaw | None:
        """The law that all averages follow as q tends to ∞ (1) or to 0 (−1), if they follow one."""
        if side not in self._laws:
            self._laws[side] = self._find_law(side)
        return self._laws[side]

    def _find_law(self, side: int) -> PowerLaw | None:
        # A very large or small constant may hide a change of law beyond the variances that are tried.
        parts = sympy.preorder_traversal(self.activation.expression)
        numbers = {part for part in parts if isinstance(part, sympy.Expr) and part.is_number}
        if not all(1 / _MODEST < abs(number) < _MODEST for number in numbers if number != 0):
            return None
        start, end = 2.0 ** (side * _FAR_BITS), 2.0 ** (side * (_FAR_BITS + _LAW_STEP))
        ends = np.array([start, end])
        expected, sizes = np.stack([self._directly(q) for q in ends], axis=1)
        # A pure power is anchored at 1, so that its high moments are known where they overflow at `start`.
        for law in (self._measured_law(1.0, side), self._measured_law(start, side)):
            if np.allclose(law(ends), expected, rtol=0, atol=3e-14 * np.nan_to_num(sizes, posinf=0) + _TINIEST):
                return law
        return None

    def _directly(self, variance: float) -> Array:
        """The averages, and their sizes."""
        return np.vstack(VarianceRule(self.activation, variance)(np.array([variance])))

    def _measured_law(self, start: float, side: int) -> PowerLaw:
        """The powers come from the sizes, which do not cancel."""
        (values, sizes), (_, later) = self._directly(start), self._directly(start * 2.0 ** (side * _LAW_STEP))
        with np.errstate(all="ignore"):
            measured = np.nan_to_num(np.log2(later / sizes) / (side * _LAW_STEP), nan=0, posinf=0, neginf=0)
        powers = np.array([float(Fraction(each).limit_denominator(10_000)) for each in measured])
        return PowerLaw(start, values, sizes, powers)


@lru_cache(maxsize=64)
def variance_map(activation: Activation) -> VarianceMap:
    return VarianceMap(activation)
