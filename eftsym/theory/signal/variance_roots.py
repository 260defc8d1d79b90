"""The roots of a function of the variance, over the whole range of doubles, where rounding blurs its sign."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from eftsym.core.errors import UndecidedError
from eftsym.core.scalar import Scalar, estimated
from eftsym.gaussian.dual import Dual
from eftsym.numerics.arithmetic import Array

_GRID = 2.0 ** np.concatenate([np.arange(-1000, -48, 8), np.arange(-48, 48, 1 / 8), np.arange(48, 1001, 8)])
_BATCH = 8
_STEP, _BESIDE = 1e-3, 1e-12


class Root(NamedTuple):
    """`error` is relative, and `noise` is that of the averages. At a `tangent` root the residual keeps its sign."""

    variance: float
    error: float
    noise: float
    tangent: bool = False

    def measure(self, function: Callable[[float], float], floor: float = 0.0) -> Scalar:
        """A function of the root, with the error that the root passes on; `floor` is the size of its terms."""
        value = float(function(self.variance))
        if not math.isfinite(value):
            return Scalar(value, str(value), "estimated", 0.0)
        moved = max(abs(float(function(self.variance * (1 + self.error) ** side)) - value) for side in (-1, 1))
        return estimated(value, moved + self.noise * max(abs(value), floor))


class Scan:
    """Walks from `start` in `direction`. If the averages give out, it stops and leaves the reason in `stopped`."""

    def __init__(self, averages: Dual, residual: Callable[[Array], Array], start: float, direction: int) -> None:
        self._averages, self._residual, self.reached = averages, residual, start
        ahead = _GRID[direction * (_GRID - start) > _STEP * start][::direction]
        self._variances = np.concatenate([[start], ahead]) if start else ahead
        self.stopped: UndecidedError | None = None

    def _at(self, variance: float) -> float:
        with np.errstate(all="ignore"):
            return float(np.clip(self._residual(np.array([variance]))[0], -1e300, 1e300))

    def signed(self) -> Iterator[tuple[float, float]]:
        """The variances at which the residual has a sign, with its values."""
        for first in range(0, len(self._variances), _BATCH):
            batch = self._variances[first : first + _BATCH]
            try:
                with np.errstate(all="ignore"):
                    values = self._residual(batch)
            except UndecidedError as error:
                self.stopped = error
                return
            self.reached = float(batch[-1])
            noise = self._averages.noise
            yield from ((float(q), float(h)) for q, h in zip(batch, values, strict=True) if abs(h) > noise)

    def first_sign(self) -> int:
        return next((1 if value > 0 else -1 for _, value in self.signed()), 0)

    def roots(self) -> Iterator[Root]:
        recent: list[tuple[float, float]] = []
        for variance, value in self.signed():
            if recent and (value > 0) != (recent[-1][1] > 0):
                root = self._crossing(recent[-1][0], variance)
                if self._jumps_at(root.variance):
                    self.reached = root.variance
                    self.stopped = UndecidedError("range", "an average leaves the range of doubles there")
                    return
                yield root
                recent.clear()
            elif len(recent) == 2 and _dips(recent[0][1], recent[1][1], value):
                yield from self._in_dip(recent[0][0], variance, math.copysign(1, value))
            recent = [*recent[-1:], (variance, value)]

    def _crossing(self, first: float, second: float) -> Root:
        low = min(first, second)
        ratio = brentq(lambda each: self._at(low * each), 1, max(first, second) / low, xtol=1e-300, disp=False)
        root = low * ratio
        slope = abs(self._at(root * (1 + _STEP)) - self._at(root * (1 - _STEP))) / (2 * _STEP)
        noise = self._averages.noise
        error, widest = noise / max(slope, noise), max(root / low, max(first, second) / root) - 1
        # Where the residual is flat, that slope is rounding. The error must reach to a visible sign on each side.
        while error < widest and min(abs(self._at(root * (1 + error) ** side)) for side in (-1, 1)) < noise / 2:
            error = min(2 * error, widest)
        return Root(root, error, noise)

    def _jumps_at(self, variance: float) -> bool:
        """The averages are smooth in the variance, so a sign that flips without passing 0 marks an overflow."""
        near = max(abs(self._at(variance * (1 + side * _BESIDE))) for side in (-1, 1))
        far = max(abs(self._at(variance * (1 + side * _STEP))) for side in (-1, 1))
        return not near <= far / 1000 + 4 * self._averages.noise

    def _in_dip(self, first: float, second: float, sign: float) -> Iterator[Root]:
        """Two roots that are too close for the grid, or one that touches."""
        bounds = sorted((0.0, math.log(second / first)))
        lowest = minimize_scalar(lambda t: sign * self._at(first * math.exp(t)), bounds=bounds, options={"xatol": 1e-9})
        middle, noise = first * math.exp(lowest.x), self._averages.noise
        if lowest.fun < -noise:
            yield from (self._crossing(first, middle), self._crossing(middle, second))
        elif lowest.fun <= noise:
            bend = abs(self._at(middle * 1.01) - sign * lowest.fun) * 1e4
            yield Root(middle, math.sqrt(2 * noise / max(bend, 2 * noise)), noise, tangent=True)


def _dips(before: float, middle: float, after: float) -> bool:
    return abs(middle) < min(abs(before), abs(after)) and 2 * abs(middle) < max(abs(before), abs(after))
