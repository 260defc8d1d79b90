"""One adaptive quadrature rule for Gaussian averages of an activation over a range of variances."""

import math

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.core.errors import EftsymError, UndecidedError
from eftsym.gaussian.averages import UNDERFLOW
from eftsym.gaussian.features import features_of
from eftsym.gaussian.formulas import formulas_of
from eftsym.gaussian.mesh_checks import ACCEPTABLE
from eftsym.gaussian.profile import Profile, profile_of
from eftsym.gaussian.quadrature import Panels, nodes_on, panels_between
from eftsym.numerics.arithmetic import DOUBLES, Array, special

EPSILON = 2.0**-52
_REACH, _REACH_OF_ENDLESS_KINKS = 48, 10
_MOST_PANELS, _MOST_NOISY_PANELS, _MOST_ROUNDS = 40_000, 600, 50
_BLEND_WIDTH, _BLEND_CENTRE, _FAST_WAVE = 13.0, 7.0, 20.0
_NEAR_STEPS, _FAR_STEP = np.append(np.arange(1.0, 9.0), 4.0 ** np.arange(2, 8)), 256.0
CHUNK = 1_000_000
_MOST_PHASES = 4096


class AdaptiveRule:
    """For variances from `top`/4 to `top`. `error` is an estimate, relative to the average of |integrand|.

    A subclass says what is integrated in `_columns`, and calls `_build`. The terms hold the weights, and have two rows
    at each node: the integrands, and their sizes.
    """

    def __init__(self, activation: Activation, top: float, degree: int = 0) -> None:
        """`degree` is that of a power of x in the integrands, which moves their weight outwards."""
        self.top, self._deviation = top, math.sqrt(top)
        self._reach = self._deviation * _reach(activation, self._deviation, degree)
        self._profile = profile = _known_out_to(activation, self._reach)
        self._features = features_of(profile.activation)
        ends = np.flatnonzero(np.isinf(profile.lengths) & np.isfinite(profile.bases))
        waves = {side: formulas_of(profile.pieces[side // 2].stable) for side in ends.tolist()}
        self._waves = {side: each for side, each in waves.items() if each.frequency * self._deviation > _FAST_WAVE}
        self._phases: dict[int, int] = {}
        self._rough = np.flatnonzero((profile.roughness <= 1) & (np.abs(profile.cuts) < self._reach))
        self._needs_bend, self.error = False, EPSILON
        self._ceiling = math.inf
        """A column that outgrows it is given up."""

    def _columns(self, points: Array, value: Array, slope: Array, drift: Array, bend: Array | float) -> Array:
        """The integrands with the density at `top`, and their sizes, along two last axes.

        `drift` is σ′ less the waves' own share.
        """
        raise NotImplementedError

    def _build(self, used: Array, vanishing: list[int]) -> None:
        """Columns that are not `used` are infinite, and the `vanishing` ones are known to average to 0."""
        self._used, self._count = used.copy(), len(used)
        with np.errstate(all="ignore"):
            panels = self._first_panels()
            points, terms = self._resolve(panels)
            self.infinite = self._diverges(points, terms) | ~self._used
            places, rows = self._cut_terms(panels)
            squares, terms = (np.append(points, places) / self._deviation) ** 2, np.concatenate([terms, sized(rows)])
            terms[:, :, self.infinite] = 0
            terms[:, :, vanishing] = 0
            # Nodes that no variance can tell from 0 become one.
            central, terms = squares < EPSILON / 16, terms.reshape(-1, 2 * self._count)
            kept = ~central & terms.any(axis=1)
            self._squares = np.append(squares[kept], 0.0)
            self._terms = np.vstack([terms[kept], terms[central].T.copy().sum(axis=1)])

    def _reweighting(self, variances: Array) -> Array:
        """For each variance and node, the density over that at `top`."""
        ratios = (self.top / variances)[:, None]
        return np.exp((1 - ratios) / 2 * self._squares) * np.sqrt(ratios)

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
        done, settled, whole, left = [], np.zeros((2, self._count)), None, math.inf
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            points, terms, sums = self._trial(panels)
            sizes = np.nan_to_num(sums[:, :, 1], nan=0, posinf=0)
            totals = settled + sizes.sum(axis=0) + UNDERFLOW
            self._used &= ~(totals > self._ceiling).any(axis=0)
            if whole is None:  # At a huge variance, most panels are far too light to need a second look.
                again = (sizes > EPSILON**2 * totals)[:, :, self._used].any(axis=(1, 2))
            else:
                gaps = np.abs(sums[: len(whole), :, 0] + sums[len(whole) :, :, 0] - whole)
                errors = np.nan_to_num(gaps / totals, nan=0, posinf=0)[:, :, self._used].max(axis=(1, 2), initial=0)
                is_last = sum(len(each) for each, _ in done) + len(points) > _MOST_PANELS or not rounds_left
                # Where the formula's own rounding is left, twice the panels gain only a factor of √2.
                before, left = left, math.sqrt((errors**2).sum())
                is_noise = len(points) > _MOST_NOISY_PANELS and before / 4 < left < ACCEPTABLE / 2
                again = (errors > 4 * EPSILON) & (not is_last and not is_noise)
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
        return points.ravel(), terms.reshape(-1, 2, self._count)

    def _trial(self, panels: Panels) -> tuple[Array, Array, Array]:
        """For each panel its points, its terms, and their sums in the shape (ends of the range, 2, columns)."""
        nodes = nodes_on(panels, DOUBLES)
        points = nodes.points(self._profile).reshape(len(panels.sides), -1)
        terms = self._integrands(nodes.sides, nodes.distances) * (nodes.weights / self._deviation)[:, None, None]
        terms = terms.reshape(*points.shape, 2 * self._count)
        ends = np.stack([np.ones_like(points), np.exp(-1.5 * (points / self._deviation) ** 2)], axis=1)
        return points, terms, (ends @ terms).reshape(-1, 2, 2, self._count)

    def _integrands(self, sides: Array, distances: Array) -> Array:
        profile = self._profile
        points = profile.bases[sides] + profile.directions[sides] * distances
        value, slope = (profile.beside(sides, distances, order) for order in (0, 1))
        bend = profile.beside(sides, distances, 2) if self._needs_bend else 0 * points
        terms = self._columns(points, value, slope, slope, bend)
        for side, formulas in self._waves.items():
            # Beyond every lone feature a wave gives way to its average, so gradually that the integral cannot tell.
            features = profile.directions[side] * (self._features.lone - profile.bases[side])
            beyond = (distances - features.max(initial=0)) * formulas.frequency
            own, count = np.flatnonzero(sides == side), self._phases_needed(side)
            for part in np.array_split(own, 1 + 20 * len(own) * count // CHUNK):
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
        return self._columns(points, phased[0], phased[1], phased[2], 0.0).mean(axis=0)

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
                if not (np.abs(coarse - fine)[:, 0] > 32 * EPSILON * fine[:, 1] + UNDERFLOW)[:, self._used].any():
                    break
                count *= 2
            else:
                raise UndecidedError("resolution", f"a wave is too sharp to be averaged at variance {self.top:.3g}")
            self._phases[side] = count
        return self._phases[side]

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
                verdicts |= sizes[outermost, np.arange(self._count)] > EPSILON * totals
        return verdicts

    def _cut_terms(self, panels: Panels) -> tuple[Array, Array]:
        """The innermost stretch of a slope that is unbounded. There each integrand is a power of the distance."""
        profile, sides = self._profile, np.append(2 * self._rough - 1, 2 * self._rough)
        steep = sides[np.isinf(profile.beside(sides, 0.0 * sides, 1))]
        if not len(steep):
            return np.zeros(0), np.zeros((0, self._count))
        firsts = np.array([panels.lows[panels.sides == side].min(initial=math.inf) for side in steep])
        outer, inner = (self._integrands(steep, firsts / k)[:, 0] for k in (1, 2))
        slivers = outer * firsts[:, None] / self._deviation / (1 + np.log2(outer / inner))
        return profile.bases[steep], np.nan_to_num(slivers, posinf=0, neginf=0)


def sized(columns: Array) -> Array:
    return np.stack([columns, np.abs(columns)], axis=-2)


def _reach(activation: Activation, deviation: float, degree: int) -> float:
    """In deviations. σ may be 0 up to its first kink, as round x is, so the Gaussian must fall off beyond that."""
    if activation.is_complete:
        return _REACH
    first = min((abs(place) for each in activation.breakpoints if (place := float(each.point))), default=0.0)
    least = _REACH_OF_ENDLESS_KINKS + math.sqrt(degree)
    return min(_REACH, max(least, math.hypot(least - 1, first / deviation)))


def _known_out_to(activation: Activation, reach: float) -> Profile:
    try:
        return profile_of(activation).out_to(reach)
    except EftsymError as error:
        raise UndecidedError(
            "resolution", f"the formula has too many kinks to be averaged out to |x| = {reach:.3g}: {error}"
        ) from None
