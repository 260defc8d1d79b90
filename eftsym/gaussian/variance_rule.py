"""One adaptive quadrature rule for the Gaussian averages of an activation over a range of variances."""

import math
from dataclasses import dataclass

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.core.errors import EftsymError, UndecidedError
from eftsym.gaussian.averages import SECOND_MOMENT, SQUARED_SLOPE, UNDERFLOW, has_finite_slope
from eftsym.gaussian.features import features_of
from eftsym.gaussian.half_lines import HalfLine, half_lines
from eftsym.gaussian.mesh_checks import ACCEPTABLE, held_error, quickly_enclosed
from eftsym.numerics.arithmetic import DOUBLES, Array, special

MEAN, SECOND, FOURTH, SLOPE, RATE, _HEAT = range(6)
"""Columns. RATE is E[xσσ′]/q and _HEAT is E[σ′² + σσ″]: both are d/dq E σ², but they cancel at opposite ends."""

_NODES, _WEIGHTS = DOUBLES.gauss(np.array([0.0, 1.0]))
_EPSILON = 2.0**-52
_REACH, _REACH_OF_ENDLESS_KINKS = 48, 10
_GRADINGS = 30
_MOST_PANELS, _MOST_ROUNDS = 40_000, 50
_BLEND_WIDTH, _BLEND_CENTRE, _FAST_WAVE = 13.0, 7.0, 20.0
_CHUNK = 1_000_000
_HELD_OCTAVES, _MOST_PHASES = 6, 4096


@dataclass(frozen=True)
class _Panels:
    """`terms` has the shape (panels, nodes, columns), and holds the weights."""

    points: Array
    terms: Array


class VarianceRule:
    """For variances from `top`/4 to `top`. `error` is an estimate, relative to the average of |integrand|."""

    def __init__(self, activation: Activation, top: float) -> None:
        self.top, self._deviation = top, math.sqrt(top)
        self._reach = self._deviation * (_REACH if activation.is_complete else _REACH_OF_ENDLESS_KINKS)
        self._activation = _known_out_to(activation, self._reach)
        self._features = features_of(self._activation)
        self._phases: dict[HalfLine, int] = {}
        self._lines = [line for line in half_lines(self._activation) if abs(line.base) - line.length < self._reach]
        self._rough = {float(each.point): each for each in self._activation.breakpoints if each.roughness <= 1}
        has_heat = not any(each.singular and abs(place) < self._reach for place, each in self._rough.items())
        has_heat &= not any(map(self._has_fast_waves, self._lines))
        self._used = np.ones(6, dtype=bool)
        self.has_slope = has_finite_slope(activation)
        self._used[[SLOPE, _HEAT]] = self.has_slope, has_heat
        self.error = _EPSILON
        with np.errstate(all="ignore"):
            points, terms = self._resolve()
            self.infinite = self._diverges(points, terms) | ~self._used
            points, terms = (np.concatenate(pair) for pair in zip((points, terms), self._cut_terms(), strict=True))
            terms[:, self.infinite] = 0
            if activation.structure.parity < 0:  # Its halves would cancel only to the processor's own rounding.
                terms[:, MEAN] = 0
            kept = terms.any(axis=1)
            self._squares, self._terms = (points[kept] / self._deviation) ** 2, terms[kept]
            self._sizes = np.abs(self._terms)

    def __call__(self, variances: Array) -> tuple[Array, Array]:
        """The five averages, and those of the integrands' absolute values; each of shape (variances, 5)."""
        chunks = np.array_split(variances, 1 + len(variances) * len(self._squares) // _CHUNK)
        with np.errstate(all="ignore"):
            values, sizes = (np.concatenate(part) for part in zip(*map(self._sums, chunks), strict=True))
        heat = sizes[:, _HEAT] < sizes[:, RATE] / 4
        for table in (values, sizes):
            table[heat, RATE] = table[heat, _HEAT]
        values[np.abs(values) < 4 * _EPSILON * sizes] = 0
        return values[:, :_HEAT], sizes[:, :_HEAT]

    def hold(self) -> None:
        """Compare with certified averages at `top`, a power of 4, wherever those are quick to find."""
        if abs(math.log2(self._deviation)) <= _HELD_OCTAVES:
            squares = [SECOND_MOMENT, SQUARED_SLOPE][: 1 + self.has_slope]
            known = quickly_enclosed(self._activation, squares, sympy.Rational(self.top)) or []
            found = self(np.array([self.top]))[0][0, [SECOND, SLOPE]]
            self.error = max(self.error, held_error(found.tolist(), known, self.top))

    def _sums(self, variances: Array) -> tuple[Array, Array]:
        ratios = (self.top / variances)[:, None]
        weights = np.exp((1 - ratios) / 2 * self._squares) * np.sqrt(ratios)
        values, sizes = weights @ self._terms, weights @ self._sizes
        for table in (values, sizes):
            table[:, RATE] *= ratios[:, 0]
            table[:, self.infinite] = np.inf
        return values, sizes

    def _resolve(self) -> tuple[Array, Array]:
        """Halve each panel until its halves agree with it."""
        pending = [(line, self._edges(line)) for line in self._lines]
        work = [(line, edges[:-1], np.diff(edges)) for line, edges in pending if len(edges) > 1]
        done: list[_Panels] = []
        settled = np.zeros((2, 6))
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            trials = [self._trial(*item) for item in work]
            totals = settled + sum(sizes.sum(axis=0) for _, _, sizes in trials)
            count = sum(len(each.points) for each in done) + 2 * sum(len(lows) for _, lows, _ in work)
            last = count > _MOST_PANELS or not rounds_left
            following, squared_error = [], 0.0
            for (line, lows, widths), (panels, gaps, sizes) in zip(work, trials, strict=True):
                errors = np.nan_to_num(gaps / (totals + UNDERFLOW), nan=0, posinf=0)[:, :, self._used].max(axis=(1, 2))
                again = (errors > 4 * _EPSILON) & (not last)
                done.append(_Panels(panels.points[~again], panels.terms[~again]))
                settled += sizes[~again].sum(axis=0)
                squared_error += float((errors[~again] ** 2).sum())
                if again.any():
                    halves = widths[again] / 2
                    following.append((line, np.concatenate([lows[again], lows[again] + halves]), np.tile(halves, 2)))
            self.error = math.hypot(self.error, math.sqrt(squared_error))
            if not (work := following):
                break
        if self.error > ACCEPTABLE:
            raise UndecidedError("resolution", f"the formula varies too fast to be averaged at variance {self.top:.3g}")
        return (
            np.concatenate([each.points.ravel() for each in done]),
            np.concatenate([each.terms.reshape(-1, 6) for each in done]),
        )

    def _trial(self, line: HalfLine, lows: Array, widths: Array) -> tuple[_Panels, Array, Array]:
        """The halved panels; their gap to the whole ones and their sizes, at both ends of the range of variances."""
        count = len(_NODES)
        distances = lows[:, None] + widths[:, None] * np.concatenate([_NODES / 2, (1 + _NODES) / 2, _NODES])
        weights = widths[:, None] / self._deviation * np.concatenate([_WEIGHTS / 2, _WEIGHTS / 2, _WEIGHTS])
        points = line.base + line.direction * distances
        terms = self._integrands(line, distances.ravel()).reshape(*points.shape, 6) * weights[:, :, None]
        ends = np.stack([np.ones_like(points), np.exp(-1.5 * (points / self._deviation) ** 2)], axis=1)
        finite = np.nan_to_num(terms, nan=0, posinf=0, neginf=0)
        fine, coarse = (ends[:, :, part] @ finite[:, part] for part in (slice(2 * count), slice(2 * count, None)))
        gaps = np.where(np.isfinite(terms).all(axis=1)[:, None], np.abs(fine - coarse), 0)
        sizes = ends[:, :, : 2 * count] @ np.abs(finite[:, : 2 * count])
        return _Panels(points[:, : 2 * count], terms[:, : 2 * count]), gaps, sizes

    def _edges(self, line: HalfLine) -> Array:
        """Distances from the base: graded towards it, and no farther apart than the Gaussian allows."""
        length = min(line.length, self._reach - line.direction * line.base)
        if length <= 0:
            return np.zeros(1)
        deep = line.singular or line.base == 0
        nearest = min(length, self._deviation, line.reach or 1.0) * 4.0 ** (-_GRADINGS if deep else 0)
        graded = nearest * 4.0 ** np.arange(math.log(length, 4) - math.log(nearest, 4))
        even = line.direction * (np.arange(-_REACH, _REACH + 1, 3) * self._deviation - line.base)
        features = line.direction * (self._features.edges - line.base)
        edges = np.concatenate([graded, even, np.arange(1.0, 9.0), features, [length]])
        inside = edges[(edges >= nearest) & (edges <= length)]
        return np.unique(inside if line.singular else np.append(inside, 0.0))

    def _has_fast_waves(self, line: HalfLine) -> bool:
        return math.isinf(line.length) and line.formulas.frequency * self._deviation > _FAST_WAVE

    def _integrands(self, line: HalfLine, distances: Array) -> Array:
        points = line.base + line.direction * distances
        values = line.values(distances)
        columns = self._columns(points, values)
        if not self._has_fast_waves(line):
            return columns
        # Beyond every lone feature a wave gives way to its average, so gradually that the integral cannot tell.
        beyond = distances - (line.direction * (self._features.lone - line.base)).max(initial=0)
        share = special("erfc")(beyond * line.formulas.frequency / _BLEND_WIDTH - _BLEND_CENTRE)[:, None] / 2
        phased = line.formulas.at_all_phases(points, self._phases_needed(line))
        if (np.isnan(phased).any(axis=1) & np.isfinite(values))[:2].any():  # It would pass for a divergence.
            raise UndecidedError("resolution", f"a wave's formula overflows on the way, at variance {self.top:.3g}")
        by_phase = self._columns(points, phased)
        averaged = by_phase.mean(axis=0)
        averaged[np.abs(averaged) < 16 * _EPSILON * np.abs(by_phase).mean(axis=0)] = 0
        return np.where(share > 0, share * columns, 0) + (1 - share) * averaged

    def _phases_needed(self, line: HalfLine) -> int:
        """Enough to see every narrow feature of a period, and doubled until the averages over it stand still."""
        if line not in self._phases:
            narrowest = np.diff(self._features.repeating).min(initial=math.inf)
            count = max(line.formulas.fewest_phases, math.ceil(math.tau / line.formulas.frequency / narrowest))
            points = line.base + line.direction * self._deviation * np.array([0.1, 1.0, 3.0])
            while count <= _MOST_PHASES:
                coarse, fine = (self._columns(points, line.formulas.at_all_phases(points, k * count)) for k in (1, 3))
                change = np.abs(coarse.mean(axis=0) - fine.mean(axis=0))[:, :_HEAT]
                if not (change > 32 * _EPSILON * np.abs(fine).mean(axis=0)[:, :_HEAT] + UNDERFLOW).any():
                    break
                count *= 2
            else:
                raise UndecidedError("resolution", f"a wave is too sharp to be averaged at variance {self.top:.3g}")
            self._phases[line] = count
        return self._phases[line]

    def _columns(self, points: Array, values: Array) -> Array:
        """Each factor takes its share of the Gaussian first, so that only a product that is too large overflows."""
        root = np.exp(-((points / self._deviation) ** 2) / 8)
        value, slope, bend = values * root * root
        columns = (
            value * root * root,
            value * value,
            np.square(np.square(values[0] * root)),
            slope * slope,
            points / self.top * value * slope,
            slope * slope + value * bend,
        )
        return np.stack(columns, axis=-1) / math.sqrt(2 * math.pi)

    def _diverges(self, points: Array, terms: Array) -> Array:
        """Whether a column still matters where the nodes, or the range of doubles, end. Clears what lies beyond."""
        known = np.isfinite(terms)
        terms[~known] = 0
        sizes = np.abs(terms)
        totals = sizes.sum(axis=0)
        verdicts = ~np.isfinite(totals)
        for side in (-1, 1):
            outermost = np.where(known, side * points[:, None], -np.inf).argmax(axis=0)
            verdicts |= sizes[outermost, np.arange(6)] > _EPSILON * totals
            verdicts |= (~known & (np.abs(points) < 3 * self._deviation)[:, None]).any(axis=0)
        return verdicts

    def _cut_terms(self) -> tuple[Array, Array]:
        """What jumps and kinks add to d/dq, and the innermost stretch of a slope that is unbounded."""
        jumps: dict[float, Array] = {}
        slivers = []
        for line in self._lines:
            if line.base not in self._rough or abs(line.base) >= self._reach:
                continue
            value, slope, _ = line.limits
            density = math.exp(-((line.base / self._deviation) ** 2) / 2) / math.sqrt(2 * math.pi) / self._deviation
            row = jumps.setdefault(line.base, np.zeros(6))
            if self._rough[line.base].roughness == 0:
                row[RATE] += line.direction * density * value**2 * line.base / self.top / 2
            row[_HEAT] += line.direction * density * value * slope
            if math.isinf(slope):
                slivers.append((line.base, self._sliver(line)))
        if any(row[RATE] for row in jumps.values()):
            self.infinite[_HEAT] = True
        rows = [*jumps.items(), *slivers]
        return np.array([place for place, _ in rows]), np.array([row for _, row in rows]).reshape(-1, 6)

    def _sliver(self, line: HalfLine) -> Array:
        """∫ from the base to the first edge, where each integrand is a power of the distance."""
        first = self._edges(line)[0]
        outer, inner = self._integrands(line, np.array([first, first / 2]))
        return np.nan_to_num(outer * first / self._deviation / (1 + np.log2(outer / inner)), nan=0, posinf=0, neginf=0)


def _known_out_to(activation: Activation, reach: float) -> Activation:
    try:
        return activation.widened(2.0 ** math.ceil(math.log2(reach)))
    except EftsymError as error:
        raise UndecidedError(
            "resolution", f"the formula has too many kinks to be averaged out to |x| = {reach:.3g}: {error}"
        ) from None
