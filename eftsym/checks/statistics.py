"""Z-scores over independent networks, and the limit that keeps a whole run's false alarms rare."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from flint import arb
from numpy.typing import NDArray

from eftsym.certify.balls import precision
from eftsym.numerics.extrapolation import weights_at_zero
from eftsym.numerics.roots import crossings

FALSE_ALARM_RATE = 0.001
WIDENING = 4
"""The ratio of the two widths that an experiment samples."""

_TYPICAL_LIMIT = 4.2
_MOST_FREEDOM = 1000
_ROUNDING = 1e-11
_BENDS, _LEAST_REMAINDER = 3, 0.005
"""Enough for thresholds and narrow bumps, whose narrowest networks are past the reach of the series in 1/n."""


@dataclass(frozen=True)
class Check:
    """`error` is one standard error of `sampled`, and z = (sampled − theory)/error."""

    name: str
    theory: float
    sampled: float
    error: float
    z: float


@dataclass(frozen=True)
class Estimate:
    mean: float
    error: float


@dataclass
class Findings:
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, theory: float, sampled: Estimate, theory_error: float = 0.0) -> Check:
        self.checks.append(compare(name, theory, sampled, theory_error))
        return self.checks[-1]


def estimate(values: NDArray[np.float64]) -> Estimate:
    """The mean of one value for each network.

    A skewed sample crosses a limit near 4 too often on one side, so the error is widened by the first term of the
    Cornish–Fisher expansion of Student's statistic there.
    """
    scale = float(np.abs(values).max())
    if not 0 < scale < math.inf:
        return Estimate(scale, 0.0)
    centred = values / scale - np.mean(values / scale)
    deviation = float(np.std(centred, ddof=1))
    skewness = abs(float(np.mean((centred / deviation) ** 3))) / math.sqrt(len(values)) if deviation else 0.0
    widening = 1 + skewness * (2 * _TYPICAL_LIMIT**2 + 1) / (6 * _TYPICAL_LIMIT)
    return Estimate(scale * float(np.mean(values / scale)), scale * widening * deviation / math.sqrt(len(values)))


def vertex_terms(values: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    """One for each network, along the first axis. Their mean is the width times the variance between networks."""
    with np.errstate(all="ignore"):
        return width * len(values) / (len(values) - 1) * (values - values.mean(axis=0)) ** 2


def extrapolated(narrow: Estimate, wide: Estimate, expansion: float) -> Estimate:
    """The value at infinite width, from the two widths.

    What remains is of order 1/n². It counts as an error: `expansion`, the size of a 1/n effect at the narrow width,
    times the bias that was removed at the wide one.
    """
    bias = (narrow.mean - wide.mean) / (WIDENING - 1)
    error = math.hypot(narrow.error / (WIDENING - 1), wide.error * WIDENING / (WIDENING - 1), 2 * expansion * bias)
    return Estimate(wide.mean - bias, error)


def twice_extrapolated(samples: Mapping[int, NDArray[np.float64]]) -> Estimate:
    """The value at infinite width, by a parabola in 1/n, from as many samples at each of four rising widths.

    The second width takes no part, but tests the parabola. What remains counts as an error: what that width would
    change, a multiple of what the term in 1/n² changed, and a small share of the value, in case both vanish by chance.
    """

    def through(*widths: int) -> NDArray[np.float64]:
        weights = weights_at_zero([1 / width for width in widths])
        return np.sum([weight * samples[width] for weight, width in zip(weights, widths, strict=True)], axis=0)

    narrowest, witness, *wide = samples
    found = estimate(through(narrowest, *wide))
    bend, misfit = (float(np.mean(each)) - found.mean for each in (through(*wide), through(witness, *wide)))
    return Estimate(found.mean, math.hypot(found.error, misfit, _BENDS * bend, _LEAST_REMAINDER * found.mean))


def compare(name: str, theory: float, sampled: Estimate, theory_error: float = 0.0) -> Check:
    error = math.hypot(sampled.error, theory_error, _ROUNDING * theory)
    difference = sampled.mean - theory
    z = difference / error if error else math.copysign(math.inf, difference) if difference else 0.0
    return Check(name, theory, sampled.mean, error, z)


def z_limit(checks: int, networks: int) -> float:
    """Bonferroni's limit on |z|, which holds however the checks are correlated."""
    # In Arb, since scipy.special is slow to load. Fewer degrees of freedom only raise the limit.
    freedom = min(networks - 1, _MOST_FREEDOM)

    def excess(z: float) -> float:
        both_tails = (freedom / (freedom + arb(z) ** 2)).beta_lower(freedom / 2, 0.5, regularized=True)
        return float(both_tails) - FALSE_ALARM_RATE / max(checks, 1)

    with precision(128):
        return next((each.after for each in crossings(excess, 2.0 ** np.arange(31), relative=5e-10)), 1e9)


def all_hold(checks: Sequence[Check], limit: float) -> bool:
    return all(abs(check.z) <= limit for check in checks)
