"""One adaptive quadrature rule for the Gaussian averages of an activation over a range of variances."""

import math

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.core.errors import EftsymError, UndecidedError
from eftsym.gaussian.averages import FAR, SECOND_MOMENT, SQUARED_SLOPE, UNDERFLOW, has_finite_slope
from eftsym.gaussian.features import features_of
from eftsym.gaussian.formulas import formulas_of
from eftsym.gaussian.mesh_checks import ACCEPTABLE, held_error, quickly_enclosed
from eftsym.gaussian.profile import Profile, profile_of
from eftsym.gaussian.quadrature import Panels, nodes_on, panels_between
from eftsym.numerics.arithmetic import DOUBLES, Array, special

MEAN, SECOND, FOURTH, SLOPE, RATE, _HEAT = range(6)
"""Columns. RATE is E[xσσ′]/q and _HEAT is E[σ′² + σσ″]: both are d/dq E σ², but they cancel at opposite ends."""

_EPSILON = 2.0**-52
_REACH, _REACH_OF_ENDLESS_KINKS = 48, 10
_MOST_PANELS, _MOST_NOISY_PANELS, _MOST_ROUNDS = 40_000, 600, 50
_BLEND_WIDTH, _BLEND_CENTRE, _FAST_WAVE = 13.0, 7.0, 20.0
_NEAR_STEPS, _FAR_STEP = np.append(np.arange(1.0, 9.0), 4.0 ** np.arange(2, 8)), 256.0
_CHUNK = 1_000_000
_HELD_OCTAVES, _FEW_PIECES, _MOST_PHASES = 6, 12, 4096


class VarianceRule:
    """For variances from `top`/4 to `top`. `error` is an estimate, relative to the average of |integrand|.

    Its terms hold the weights, and have two rows at each node: the six integrands, and their sizes.
    """

    def __init__(self, activation: Activation, top: float) -> None:
        self.top, self._deviation = top, math.sqrt(top)
        self._reach = self._deviation * _reach(activation, self._deviation)
        self._profile = profile = _known_out_to(activation, self._reach)
        self._features = features_of(profile.activation)
        ends = np.flatnonzero(np.isinf(profile.lengths) & np.isfinite(profile.bases))
        waves = {side: formulas_of(profile.pieces[side // 2].stable) for side in ends.tolist()}
        self._waves = {side: each for side, each in waves.items() if each.frequency * self._deviation > _FAST_WAVE}
        self._phases: dict[int, int] = {}
        self._rough = np.flatnonzero((profile.roughness <= 1) & (np.abs(profile.cuts) < self._reach))
        self._used = np.ones(6, dtype=bool)
        self._used[[SLOPE, _HEAT]] = has_finite_slope(activation), not profile.is_singular[2 * self._rough].any()
        self._used[_HEAT] &= not self._waves and top < FAR  # So far out, the terms of σ″ underflow into noise.
        self.error = _EPSILON
        with np.errstate(all="ignore"):
            panels = self._first_panels()
            points, terms = self._resolve(panels)
            self.infinite = self._diverges(points, terms) | ~self._used
            places, rows = self._cut_terms(panels)
            squares, terms = (np.append(points, places) / self._deviation) ** 2, np.concatenate([terms, _sized(rows)])
            terms[:, :, self.infinite] = 0
            if activation.structure.parity < 0:  # Its halves would cancel only to the processor's own rounding.
                terms[:, :, MEAN] = 0
            # Nodes that no variance can tell from 0 become one.
            central, terms = squares < _EPSILON / 16, terms.reshape(-1, 12)
            kept = ~central & terms.any(axis=1)
            self._squares = np.append(squares[kept], 0.0)
            self._terms = np.vstack([terms[kept], terms[central].T.copy().sum(axis=1)])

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
        """Compare with certified averages at `top`, a power of 4, wherever those are quick to find.

        That shows a feature which the panels missed. Straight pieces have none.
        """
        activation = self._profile.activation
        octaves = _HELD_OCTAVES if len(activation.resolved) <= _FEW_PIECES or not activation.is_complete else 0
        if abs(math.log2(self._deviation)) <= octaves and self._profile.is_curved.any():
            squares = [SECOND_MOMENT, SQUARED_SLOPE][: 1 + self._used[SLOPE]]
            known = quickly_enclosed(activation, squares, sympy.Rational(self.top)) or []
            found = self(np.array([self.top]))[0][0, [SECOND, SLOPE]]
            self.error = max(self.error, held_error(found.tolist(), known, self.top))

    def _sums(self, variances: Array) -> tuple[Array, Array]:
        ratios = (self.top / variances)[:, None]
        sums = ((np.exp((1 - ratios) / 2 * self._squares) * np.sqrt(ratios)) @ self._terms).reshape(-1, 2, 6)
        sums[:, :, RATE] *= ratios
        sums[:, :, self.infinite] = np.inf
        return sums[:, 0], sums[:, 1]

    def _first_panels(self) -> Panels:
        """They grow from 0 and from every cut, faster far out, and are no wider than the Gaussian allows."""
        profile, reach = self._profile, self._reach
        central = np.flatnonzero((profile.bases == 0) & profile.is_curved).tolist()
        nearest = min([1.0, self._deviation, *(profile.plain_reach(side) or 1e-18 for side in central)])
        graded = nearest * 4.0 ** np.arange(math.log(1 / nearest, 4))
        even = np.arange(-_REACH, _REACH + 1, 3) * self._deviation
        edges = np.concatenate([-graded, graded, even, self._features.edges]).clip(-reach, reach)
        longest = min(profile.lengths[profile.is_curved].max(initial=1), 2 * reach)
        steps = np.append(_NEAR_STEPS, _FAR_STEP ** np.arange(2, math.log(longest, _FAR_STEP)))
        panels = panels_between(profile, edges, self._deviation, 1.0, steps)
        return panels._replace(steep=panels.steep | (panels.lows >= _FAR_STEP**2) & (panels.highs > 4 * panels.lows))

    def _resolve(self, panels: Panels) -> tuple[Array, Array]:
        """Halve each panel until its halves agree with it, at both ends of the range of variances."""
        done, settled, whole, left = [], np.zeros((2, 6)), None, math.inf
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            points, terms, sums = self._trial(panels)
            sizes = np.nan_to_num(sums[:, :, 1], nan=0, posinf=0)
            totals = settled + sizes.sum(axis=0) + UNDERFLOW
            if whole is None:  # At a huge variance, most panels are far too light to need a second look.
                again = (sizes > _EPSILON**2 * totals)[:, :, self._used].any(axis=(1, 2))
            else:
                gaps = np.abs(sums[: len(whole), :, 0] + sums[len(whole) :, :, 0] - whole)
                errors = np.nan_to_num(gaps / totals, nan=0, posinf=0)[:, :, self._used].max(axis=(1, 2))
                is_last = sum(len(each) for each, _ in done) + len(points) > _MOST_PANELS or not rounds_left
                # Where the formula's own rounding is left, twice the panels gain only a factor of √2.
                before, left = left, math.sqrt((errors**2).sum())
                is_noise = len(points) > _MOST_NOISY_PANELS and before / 4 < left < ACCEPTABLE / 2
                again = (errors > 4 * _EPSILON) & (not is_last and not is_noise)
                self.error = math.hypot(self.error, math.sqrt((errors[~again] ** 2).sum()))
                again = np.tile(again, 2)
            done.append((points[~again], terms[~again]))
            settled += sizes[~again].sum(axis=0)
            if not again.any():
                break
            panels, whole = panels.chosen(again).halved(), sums[again, :, 0]
        if self.error > ACCEPTABLE:
            raise UndecidedError("resolution", f"the formula varies too fast to be averaged at variance {self.top:.3g}")
        points, terms = map(np.concatenate, zip(*done, strict=True))
        return points.ravel(), terms.reshape(-1, 2, 6)

    def _trial(self, panels: Panels) -> tuple[Array, Array, Array]:
        """For each panel its points, its terms, and their sums in the shape (ends of the range, 2, 6)."""
        nodes = nodes_on(panels, DOUBLES)
        points = nodes.points(self._profile).reshape(len(panels.sides), -1)
        terms = self._integrands(nodes.sides, nodes.distances) * (nodes.weights / self._deviation)[:, None, None]
        terms = terms.reshape(*points.shape, 12)
        ends = np.stack([np.ones_like(points), np.exp(-1.5 * (points / self._deviation) ** 2)], axis=1)
        return points, terms, (ends @ terms).reshape(-1, 2, 2, 6)

    def _integrands(self, sides: Array, distances: Array) -> Array:
        profile = self._profile
        points = profile.bases[sides] + profile.directions[sides] * distances
        value, slope = (profile.beside(sides, distances, order) for order in (0, 1))
        bend = profile.beside(sides, distances, 2) if self._used[_HEAT] else 0 * points
        terms = _sized(self._columns(points, value, slope, slope, bend))
        for side, formulas in self._waves.items():
            # Beyond every lone feature a wave gives way to its average, so gradually that the integral cannot tell.
            features = profile.directions[side] * (self._features.lone - profile.bases[side])
            beyond = (distances - features.max(initial=0)) * formulas.frequency
            own, count = np.flatnonzero(sides == side), self._phases_needed(side)
            for part in np.array_split(own, 1 + 20 * len(own) * count // _CHUNK):
                phased = formulas.at_all_phases(points[part], count)
                if (np.isnan(phased[:2]).any(axis=1) & np.isfinite([value[part], slope[part]])).any():
                    message = f"a wave's formula overflows on the way, at variance {self.top:.3g}"
                    raise UndecidedError("resolution", message)  # It would pass for a divergence.
                averaged = self._over_phases(points[part], phased)
                share = special("erfc")(beyond[part] / _BLEND_WIDTH - _BLEND_CENTRE)[:, None, None] / 2
                terms[part] = np.where(share > 0, share * terms[part], 0) + (1 - share) * averaged
        return terms

    def _over_phases(self, points: Array, phased: Array) -> Array:
        """What the waves themselves add to σσ′ is a derivative in the phase, whose average would be rounding alone."""
        columns = self._columns(points, phased[0], phased[1], phased[2], 0.0)
        return np.stack([columns.mean(axis=0), np.abs(columns).mean(axis=0)], axis=1)

    def _phases_needed(self, side: int) -> int:
        """Enough to see every narrow feature of a period, and doubled until the averages over it stand still."""
        if side not in self._phases:
            formulas, narrowest = self._waves[side], np.diff(self._features.repeating).min(initial=math.inf)
            count = max(formulas.fewest_phases, math.ceil(math.tau / formulas.frequency / narrowest))
            points = self._profile.bases[side] + self._profile.directions[side] * self._deviation * np.array(
                [0.1, 1, 3]
            )
            while count <= _MOST_PHASES:
                coarse, fine = (self._over_phases(points, formulas.at_all_phases(points, k * count)) for k in (1, 3))
                if not (np.abs(coarse - fine)[:, 0] > 32 * _EPSILON * fine[:, 1] + UNDERFLOW)[:, :_HEAT].any():
                    break
                count *= 2
            else:
                raise UndecidedError("resolution", f"a wave is too sharp to be averaged at variance {self.top:.3g}")
            self._phases[side] = count
        return self._phases[side]

    def _columns(self, points: Array, value: Array, slope: Array, drift: Array, bend: Array | float) -> Array:
        """Each factor takes its share of the Gaussian first, so that only a product that is too large overflows."""
        root = np.exp(-((points / self._deviation) ** 2) / 8)
        fourth = np.square(np.square(value * root))
        value, slope, drift, bend = (factor * root * root for factor in (value, slope, drift, bend))
        steepness, rate = slope * slope, points / self.top * value * drift
        columns = value * root * root, value * value, fourth, steepness, rate, steepness + value * bend
        return np.moveaxis(np.array(columns), 0, -1) / math.sqrt(2 * math.pi)

    def _diverges(self, points: Array, terms: Array) -> Array:
        """Whether a column still matters where the nodes, or the range of doubles, end. Clears what lies beyond."""
        sizes = terms[:, 1]
        known = np.isfinite(sizes)
        terms[~np.isfinite(terms)] = 0
        totals = sizes.sum(axis=0)
        verdicts = ~np.isfinite(totals) | ~known[np.abs(points) < 3 * self._deviation].all(axis=0)
        for side in (-1, 1):
            places = side * points[:, None]
            # A peak may overflow while the tail beyond it does not.
            for end in (np.inf, np.where(known | (places < 0), np.inf, places).min(axis=0)):
                outermost = np.where(known & (places < end), places, -np.inf).argmax(axis=0)
                verdicts |= sizes[outermost, np.arange(6)] > _EPSILON * totals
        return verdicts

    def _cut_terms(self, panels: Panels) -> tuple[Array, Array]:
        """What jumps and kinks add to d/dq, and the innermost stretch of a slope that is unbounded."""
        profile, cuts = self._profile, self._rough
        sides, places = np.append(2 * cuts - 1, 2 * cuts), profile.cuts[cuts]
        values, slopes = (profile.beside(sides, 0.0 * sides, order).reshape(2, -1) for order in (0, 1))
        density = np.exp(-((places / self._deviation) ** 2) / 2) / math.sqrt(2 * math.pi) / self._deviation
        rows, is_jump = np.zeros((len(cuts), 6)), profile.roughness[cuts] == 0
        rows[:, RATE] = np.where(is_jump, np.diff(density * values * values, axis=0)[0] * places / self.top / 2, 0)
        rows[:, _HEAT] = np.diff(density * values * slopes, axis=0)[0]
        self.infinite[_HEAT] |= rows[:, RATE].any()
        # From the cut to the first edge, each integrand is a power of the distance.
        steep = sides[np.isinf(slopes.ravel())]
        firsts = np.array([panels.lows[panels.sides == side].min(initial=math.inf) for side in steep])
        outer, inner = (self._integrands(steep, firsts / k)[:, 0] if len(steep) else rows[:0] for k in (1, 2))
        slivers = outer * firsts[:, None] / self._deviation / (1 + np.log2(outer / inner))
        return np.append(places, profile.bases[steep]), np.vstack([rows, np.nan_to_num(slivers, posinf=0, neginf=0)])


def _sized(columns: Array) -> Array:
    return np.stack([columns, np.abs(columns)], axis=1)


def _reach(activation: Activation, deviation: float) -> float:
    """In deviations. σ may be 0 up to its first kink, as round x is, so the Gaussian must fall off beyond that."""
    if activation.is_complete:
        return _REACH
    first = min((abs(place) for each in activation.breakpoints if (place := float(each.point))), default=0.0)
    return min(_REACH, max(_REACH_OF_ENDLESS_KINKS, math.hypot(_REACH_OF_ENDLESS_KINKS - 1, first / deviation)))


def _known_out_to(activation: Activation, reach: float) -> Profile:
    try:
        return profile_of(activation).out_to(reach)
    except EftsymError as error:
        raise UndecidedError(
            "resolution", f"the formula has too many kinks to be averaged out to |x| = {reach:.3g}: {error}"
        ) from None
