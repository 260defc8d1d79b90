"""Gaussian averages of an activation as functions of the variance q, from interpolants that are built on demand."""

import math
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.gaussian.averages import FAR
from eftsym.gaussian.half_lines import half_lines
from eftsym.gaussian.variance_rule import RATE, SLOPE, VarianceRule
from eftsym.numerics.arithmetic import Array

_TERMS = 28
_NODES = chebyshev.chebpts1(_TERMS)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS - 1))
_TOLERANCE = 4e-15
_HALVINGS = 12
_FAR_BITS, _LAW_STEP = round(math.log2(FAR)), 16
_MODEST = 2.0**30
_TINIEST, _LARGEST = 2.0**-1022, 2.0**1022


def _block_index(variances: Any) -> Any:
    return (np.frexp(np.minimum(np.maximum(variances, _TINIEST), _LARGEST / 2))[1] + 1) // 2


class _Block:
    """The variances from `low` to `high`: an interpolant in log q where one fits, and else the rule itself."""

    def __init__(self, activation: Activation, low: float, high: float, halvings: int = _HALVINGS) -> None:
        self._activation, self._low, self._high, self._halvings = activation, low, high, halvings
        self.rule = VarianceRule(activation, high)
        self._middle, self._half_width = math.sqrt(low) * math.sqrt(high), math.log(high / low) / 2
        values, sizes = self.rule(self._middle * np.exp(self._half_width * _NODES))
        self._infinite = ~np.isfinite(sizes).all(axis=0)
        values[:, self._infinite] = 0
        centre = values[_TERMS // 2]
        self._coefficients = _TO_COEFFICIENTS @ (values - centre)
        self._level = np.where(self._infinite, np.inf, centre + self._coefficients[0])
        self._rate_sizes = sizes[:, RATE]
        tails, least = np.abs(self._coefficients[-2:]).max(axis=0), sizes.min(axis=0)
        self._fits = bool(((tails <= _TOLERANCE * least) & (sizes.max(axis=0) <= 300 * least) | self._infinite).all())

    @cached_property
    def _halves(self) -> tuple["_Block", "_Block"] | None:
        """Where an average turns infinite inside the block, smaller ones find the place."""
        infinite = self._infinite
        if not self._halvings or infinite.sum() <= (not self.rule.has_slope):
            return None
        _, sizes = VarianceRule(self._activation, self._low)(np.array([self._low]))
        if not np.isfinite(sizes[0, infinite]).any():
            return None
        left = _Block(self._activation, self._low, self._middle, self._halvings - 1)
        return left, _Block(self._activation, self._middle, self._high, self._halvings - 1)

    def rate_size(self, variance: float) -> float:
        if self._halves:
            return self._halves[variance > self._middle].rate_size(variance)
        if not self._fits:
            return float(self.rule(np.array([variance]))[1][0, RATE])
        return float(np.interp(math.log(variance / self._middle) / self._half_width, _NODES, self._rate_sizes))

    def __call__(self, variances: Array) -> Array:
        if self._halves:
            values, lower = np.empty((len(variances), 5)), variances <= self._middle
            for half, chosen in zip(self._halves, (lower, ~lower), strict=True):
                if chosen.any():
                    values[chosen] = half(variances[chosen])
            return values
        if not self._fits:
            return self.rule(variances)[0]
        # T_k(cos θ) is the real part of the k-th power of e^(iθ), and a product is far quicker than a cosine.
        angles = np.arccos(np.minimum(np.maximum(np.log(variances / self._middle) / self._half_width, -1), 1))
        powers = np.exp(1j * angles).repeat(_TERMS - 1).reshape(-1, _TERMS - 1).cumprod(axis=1)
        return self._level + powers.real.copy() @ self._coefficients[1:]


class PowerLaw:
    """Each average is `values`·(q/`start`)^`powers` beyond `start`."""

    def __init__(self, start: float, values: Array, powers: Array) -> None:
        self.start, self.values, self.powers = start, values, powers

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
        if not q or (2 * abs(index) > _FAR_BITS and self.power_law(1 if index > 0 else -1)):
            return abs(float(self.averages(q)[RATE]))
        return self._block(index).rate_size(min(max(q, _TINIEST), _LARGEST))

    @property
    def error(self) -> float:
        return max([1e-14, *(block.rule.error for block in self._blocks.values())])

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
        with np.errstate(all="ignore"):
            values, slopes, _ = np.array([line.limits for line in half_lines(self.activation) if line.base == 0]).T
            limits = np.array([*(np.mean(values**power) for power in (1, 2, 4)), *nearby[SLOPE:]])
        if np.isinf(slopes).any():
            limits[SLOPE] = np.inf
            if not values.any():
                limits[RATE] = np.inf
        return limits

    def _block(self, index: int) -> _Block:
        if index not in self._blocks:
            block = _Block(self.activation, 4.0 ** (index - 1), 4.0**index)
            block.rule.hold()
            self._blocks[index] = block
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
        expected = np.array([self._directly(q) for q in ends])
        # A pure power is anchored at 1, so that its high moments are known where they overflow at `start`.
        for law in (self._measured_law(1.0, side), self._measured_law(start, side)):
            if np.allclose(law(ends), expected, rtol=3e-14, atol=_TINIEST):
                return law
        return None

    def _directly(self, variance: float) -> Array:
        return VarianceRule(self.activation, variance)(np.array([variance]))[0][0]

    def _measured_law(self, start: float, side: int) -> PowerLaw:
        first, second = self._directly(start), self._directly(start * 2.0 ** (side * _LAW_STEP))
        with np.errstate(all="ignore"):
            measured = np.nan_to_num(np.log2(second / first) / (side * _LAW_STEP), nan=0, posinf=0, neginf=0)
        return PowerLaw(start, first, np.array([float(Fraction(each).limit_denominator(10_000)) for each in measured]))


@lru_cache(maxsize=64)
def variance_map(activation: Activation) -> VarianceMap:
    return VarianceMap(activation)
