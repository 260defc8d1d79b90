"""The one root search: in doubles, whole numbers or wide floats, and over all positive doubles where signs blur."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.core.scalar import Scalar, estimated
from eftsym.numerics.arithmetic import Array, Number

_GRID = 2.0 ** np.concatenate([np.arange(-1000, -48, 8), np.arange(-48, 48, 1 / 8), np.arange(48, 1001, 8)])
_BATCH = 8
_STEP, _BESIDE = 1e-3, 1e-12


class Probe(NamedTuple):
    place: Number
    value: Number


def narrowed(
    probe: Callable[[Number], Probe], ends: tuple[Probe, Probe], relative: Number = 2.0**-53, absolute: Number = 0.0
) -> tuple[Probe, Probe]:
    """Closes in on a change of sign until the ends, which keep their order, are within twice the tolerance.

    `probe` may move a place by less than the tolerance, to a whole number or to where its sign is sure.
    """
    newest, opposite, dropped = *ends, None
    while newest.value and opposite.value:
        low, high = sorted((newest.place, opposite.place))
        above, below = (absolute + relative * abs(end) for end in (low, high))
        if not high - low > above + below:
            break
        found = probe(min(max(_guess(newest, opposite, dropped), low + above), high - below))
        dropped, opposite = (newest, opposite) if (found.value > 0) == (newest.value > 0) else (opposite, newest)
        newest = found
    else:
        return (opposite, opposite) if newest.value else (newest, newest)
    return (newest, opposite) if (newest.value > 0) == (ends[0].value > 0) else (opposite, newest)


def _guess(newest: Probe, opposite: Probe, dropped: Probe | None) -> Number:
    """Chandrupatla's choice: the inverse parabola through three probes where it is monotone, and else the middle."""
    (start, near), (end, far), (past, behind) = newest, opposite, dropped or newest
    is_logarithmic = 0 < 2 * min(end, past) < max(end, past)
    ahead, back = (math.log(place / start) if is_logarithmic else place - start for place in (end, past))
    share, rise = ahead / (ahead - back), (near - far) / (behind - far)
    if dropped is None and 0 < (secant := near / (near - far)) < 1:
        step = ahead * secant
    elif rise * rise < share and (1 - rise) * (1 - rise) < 1 - share:
        step = (ahead * (behind / (far - near)) - back * (far / (behind - near))) * (near / (far - behind))
    else:
        step = ahead / 2
    return start * math.exp(step) if is_logarithmic else start + step


class Crossing(NamedTuple):
    """The places on each side of a root, in the order of the walk, and the one at which the function is smaller."""

    before: float
    after: float
    best: float


def crossings(
    function: Callable[[float], float], places: Iterable[float], relative: float = 2.0**-53, absolute: float = 0.0
) -> Iterator[Crossing]:
    """Walks along `places`, only as far as it is asked to, and narrows each change between positive and not."""

    def probe(place: float) -> Probe:
        return Probe(float(place), float(function(place)))

    for first, second in pairwise(map(probe, places)):
        if (first.value > 0) != (second.value > 0):
            ends = narrowed(probe, (first, second), relative, absolute)
            yield Crossing(ends[0].place, ends[1].place, min(ends, key=lambda end: abs(end.value)).place)


class Noisy(Protocol):
    @property
    def noise(self) -> float:
        """A residual has no sign below this, which may grow as more of it is evaluated."""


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
    """Walks over variances from `start` in `direction`. If the averages give out, it leaves the reason in `stopped`."""

    def __init__(
        self, averages: Noisy, residual: Callable[[Array], Array], start: float, direction: int, most: float = math.inf
    ) -> None:
        self._averages, self._residual, self.reached = averages, residual, start
        ahead = _GRID[(direction * (_GRID - start) > _STEP * start) & (most >= _GRID)][::direction]
        self._variances = np.concatenate([[start], ahead]) if start else ahead
        self.stopped: UndecidedError | None = None

    def _at(self, variance: float) -> float:
        with np.errstate(all="ignore"):
            return float(np.clip(self._residual(np.array([variance]))[0], -1e300, 1e300))

    def signed(self) -> Iterator[tuple[float, float]]:
        """The variances at which the residual has a sign, with its values."""
        return ((variance, value) for variance, value in self._visible() if not math.isnan(value))

    def _visible(self) -> Iterator[tuple[float, float]]:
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
            yield from ((float(q), float(h)) for q, h in zip(batch, values, strict=True) if not abs(h) <= noise)

    def first_sign(self) -> int:
        return next((1 if value > 0 else -1 for _, value in self.signed()), 0)

    def roots(self) -> Iterator[Root]:
        recent: list[tuple[float, float]] = []
        for variance, value in self._visible():
            if math.isnan(value):
                recent.clear()
                continue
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
        root = next(crossings(self._at, (first, second))).best
        slope = abs(self._at(root * (1 + _STEP)) - self._at(root * (1 - _STEP))) / (2 * _STEP)
        noise = self._averages.noise
        error, widest = noise / max(slope, noise), max(root / min(first, second), max(first, second) / root) - 1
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
        from scipy.optimize import minimize_scalar  # Slow to load, and seldom needed.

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
