"""Where the regime changes as one parameter moves."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, groupby, pairwise

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import (
    GUARD_BITS,
    ball,
    ball_scalar,
    bits_for,
    exact_scalar,
    precision,
    rational,
    simple_rational,
)
from eftsym.core.errors import EftsymError, InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.progress import report
from eftsym.core.scalar import Scalar
from eftsym.gaussian.dual import dual_of
from eftsym.network.model import Model
from eftsym.numerics.roots import Probe, narrowed
from eftsym.theory.signal.regime import Regime, decide, slope, slope_is_infinite
from eftsym.theory.signal.slope_growth.depth_law import Doubt
from eftsym.theory.signal.slope_growth.network_regime import growth_of

_FIRST_INTERVALS = 32
_MOST_SAMPLES = 600
_HALVINGS = 24
_FINEST = 2.0**-24
_SCAN_BITS = bits_for(8)
_FAINTEST_LEVELS = {"low-disorder": -1e-300, "high-disorder": 1e-300}


@dataclass(frozen=True)
class Stacks:
    """Plain stacks at unit variance. `member` is from the parameter's value to the activation and the bias."""

    member: Callable[[sympy.Expr], tuple[Activation, sympy.Expr]]

    def level(self, at: sympy.Expr, bits: int) -> arb:
        activation, bias = self.member(at)
        if slope_is_infinite(activation, bias):
            return arb(1)
        return dual_of(activation).certified.quick_enclosure(1 - 2 / (slope(bias) + 1), bits)

    def regime(self, at: sympy.Expr) -> Regime:
        return decide(*self.member(at)).regime


class Networks:
    """`doubts` gathers what was only estimated at any value so far."""

    def __init__(self, member: Callable[[sympy.Expr], Model]) -> None:
        self.doubts: dict[Doubt, None] = {}
        self.growth = cache(lambda at: growth_of(member(at), proves=False))

    def level(self, at: sympy.Expr, bits: int) -> arb:
        self.doubts |= dict.fromkeys(self.growth(at).doubts)
        return self.growth(at).level(bits)

    def regime(self, at: sympy.Expr) -> Regime:
        return self.growth(at).regime


@dataclass(frozen=True)
class Sample:
    """`level` is (κ′(1) − 1)/(κ′(1) + 1), or a network's like, which is bounded and has the sign of the regime."""

    at: sympy.Expr
    regime: Regime
    level: float

    @property
    def slope(self) -> float:
        return (1 + self.level) / (1 - self.level) if self.level < 1 else math.inf


@dataclass(frozen=True)
class PhaseDiagram:
    boundaries: list[Scalar]
    regimes: list[Regime]
    samples: list[Sample]


class PhaseScan:
    """Every regime at a sample and every boundary is proven. That none hides between samples is an estimate."""

    def __init__(self, family: Stacks | Networks, name: str, low: sympy.Expr, high: sympy.Expr) -> None:
        self.family, self.name, self.low, self.high = family, name, low, high
        self.width = float(high - low)

    def _sample(self, at: sympy.Expr) -> Sample | None:
        """None where the formula degenerates, as sin(a·x) does at a = 0."""
        try:
            level = self.family.level(at, _SCAN_BITS)
            if not level.contains(0):
                return Sample(at, "high-disorder" if level > 0 else "low-disorder", float(level))
            return Sample(at, self.family.regime(at), 0.0)
        except EftsymError as error:
            self._failure = type(error)(error.cause, f"at {self.name} = {float(at):.6g}: {error.message}")
            return None

    def _near(self, at: sympy.Expr, towards: sympy.Expr) -> Sample:
        """A sample at `at`, or failing that a little way towards `towards`."""
        for fraction in (0, sympy.Rational(1, 4096)):
            if sample := self._sample(at + (towards - at) * fraction):
                return sample
        raise self._failure

    def samples(self) -> list[Sample]:
        step = (self.high - self.low) / _FIRST_INTERVALS
        samples = []
        for index in range(_FIRST_INTERVALS + 1):
            report("Scanning", index, 0)
            at = self.low + index * step
            samples.append(self._near(at, at + step if index < _FIRST_INTERVALS else at - step))
        while doubtful := self._doubtful(samples):
            if len(samples) + len(doubtful) > _MOST_SAMPLES:
                raise UndecidedError(
                    "resolution", f"κ′(1) is not resolved by {_MOST_SAMPLES} samples; narrow {arg.over}"
                )
            report("Scanning", len(samples), 0)
            for index in sorted(doubtful, reverse=True):
                left, right = samples[index].at, samples[index + 1].at
                samples.insert(index + 1, self._near((left + right) / 2, right))
        return samples

    def _doubtful(self, samples: list[Sample]) -> set[int]:
        """Intervals beside a sample where the curve bends enough to reach zero unseen."""
        found = set()
        for index, (left, middle, right) in enumerate(zip(samples, samples[1:], samples[2:], strict=False)):
            before, after = float(middle.at - left.at), float(right.at - middle.at)
            bend = abs((right.level - middle.level) / after - (middle.level - left.level) / before) / (before + after)
            for offset, width, ends in ((0, before, (left, middle)), (1, after, (middle, right))):
                sizes = [abs(end.level) for end in ends]
                clearance = min(sizes) if ends[0].regime == ends[1].regime else sum(sizes) / 2
                if bend * width**2 > clearance > 0 and width > _FINEST * self.width:
                    found.add(index + offset)
        return found

    def diagram(self, digits: int) -> PhaseDiagram:
        samples = self.samples()
        runs = [list(run) for _, run in groupby(samples, key=lambda sample: sample.regime)]
        # One sparse sample alone is a crossing or a touch, and no phase.
        wide = [sample for run in runs if len(run) > 1 or run[0].regime != "sparse" for sample in run]
        changes = [(left, right) for left, right in pairwise(wide) if left.regime != right.regime]
        boundaries = [self._boundary(left, right, digits) for left, right in changes]
        return PhaseDiagram(boundaries, [wide[0].regime, *(right.regime for _, right in changes)], samples)

    def _boundary(self, left: Sample, right: Sample, digits: int) -> Scalar:
        bits = bits_for(digits)
        with precision(2 * bits):
            if isinstance(self.family, Networks):
                return self._between_networks(self.family, left, right, digits)
            if "sparse" in (left.regime, right.regime):
                return self._edge_of_sparse(left, right, digits)
            return self._crossing(left, right, digits)

    def _crossing(self, left: Sample, right: Sample, digits: int) -> Scalar:
        bracket = self._bracket(left, right, bits_for(digits))
        simple = simple_rational(float(bracket))
        sample = self._sample(simple) if bracket.overlaps(ball(simple)) else None
        return exact_scalar(simple, digits) if sample and sample.regime == "sparse" else ball_scalar(bracket, digits)

    def _between_networks(self, family: Networks, left: Sample, right: Sample, digits: int) -> Scalar:
        """Their level may jump, and very near a boundary their variance may move too slowly to be followed."""
        found = None
        if min(abs(left.level), abs(right.level)) > 0 and max(abs(left.level), abs(right.level)) < 1:
            with suppress(UndecidedError):
                found = self._crossing(left, right, digits)
        if found is None:
            for done in range(_HALVINGS):
                report("Locating a boundary", done, _HALVINGS)
                if (middle := self._sample((left.at + right.at) / 2)) is None:
                    break
                left, right = (middle, right) if middle.regime == left.regime else (left, middle)
            found = ball_scalar(ball(left.at).union(ball(right.at)), digits)
        return replace(found, kind="estimated", exact=None) if family.doubts else found

    def _bracket(self, left: Sample, right: Sample, bits: int) -> arb:
        """Its ends have proven, opposite signs."""
        relative = arb(2) ** (GUARD_BITS // 2 - bits)
        absolute = relative * self.width * _FINEST

        def probe(guess: arb) -> Probe:
            report("Locating a boundary", next(steps), 0)
            for shift, factor in ((0, 1), (0.5, 1), (0.5, 2), (-0.5, 4)):
                with precision(bits + GUARD_BITS):
                    at = (guess + shift * (absolute + relative * abs(guess))).mid()
                with suppress(InputError):
                    if not (level := self.family.level(rational(at), factor * bits)).contains(0):
                        return Probe(at, level.mid())
            raise UndecidedError("regime", f"κ′(1) cannot be told from 1 near {self.name} = {float(guess):.12g}")

        steps = count()
        first, second = (
            Probe(ball(end.at).mid(), arb(end.level or _FAINTEST_LEVELS[end.regime])) for end in (left, right)
        )
        low, high = narrowed(probe, (first, second), relative, absolute)
        return low.place.union(high.place)

    def _edge_of_sparse(self, left: Sample, right: Sample, digits: int) -> Scalar:
        for _ in range(bits_for(min(digits, 17))):
            middle = self._near((left.at + right.at) / 2, right.at)
            left, right = (middle, right) if middle.regime == left.regime else (left, middle)
        return ball_scalar(ball(left.at).union(ball(right.at)), digits)
