"""The one door to every Gaussian average of an activation."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.core.errors import InputError, UndecidedError
from eftsym.gaussian.averages import (
    FAR,
    FOURTH_MOMENT,
    INTEGRANDS,
    MEAN,
    SAMPLED_RADIUS,
    SECOND_MOMENT,
    SQUARED_SLOPE,
    UNDERFLOW,
    VARIANCE_RATE,
    Averages,
    PairAverages,
    averages_of,
    has_finite_slope,
)
from eftsym.gaussian.closed_form_checks import check_kernel
from eftsym.gaussian.symbolic_means import Enclosed, Hermite, Means, closed_means, kernel_derivatives, scaled

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from eftsym.codegen.pair_averages import Method
    from eftsym.gaussian.job import Cell, Job, Lowered, Points, Span
    from eftsym.gaussian.pairs.at_variance import AtVariance
    from eftsym.gaussian.pairs.choice import Pair
    from eftsym.gaussian.pairs.closed import ClosedPairs
    from eftsym.gaussian.pairs.correlation_map import CorrelationMap
    from eftsym.gaussian.pairs.disc import DiscMap
    from eftsym.gaussian.power_means import PowerMeans
    from eftsym.gaussian.profile import Profile
    from eftsym.gaussian.variance_map import PowerLaw, VarianceMap
    from eftsym.gaussian.wide_means import WideMeans
    from eftsym.numerics.arithmetic import Arithmetic, Array

__all__ = [
    "FAR",
    "FOURTH_MOMENT",
    "MEAN",
    "SAMPLED_RADIUS",
    "SECOND_MOMENT",
    "SQUARED_SLOPE",
    "UNDERFLOW",
    "VARIANCE_RATE",
    "AtVariance",
    "CorrelationMap",
    "Dual",
    "Enclosed",
    "Hermite",
    "Means",
    "PairAverages",
    "check_kernel",
    "closed_means",
    "dual_of",
    "kernel_derivatives",
    "scaled",
]

_ALL_BUT_ZERO = 2.0**-200


class Dual:
    """It chooses each method from the formula's structure and the size of the job, and never from a clock.

    Methods load on first use, because a classification is over sooner than NumPy and Numba are imported.
    """

    def __init__(self, activation: Activation) -> None:
        self.activation = activation

    @property
    def certified(self) -> Averages:
        """The referee: averages over one Gaussian in closed form, or enclosed by certified integration."""
        return averages_of(self.activation)

    @property
    def has_finite_slope(self) -> bool:
        """Whether E σ′² is finite."""
        return has_finite_slope(self.activation)

    @property
    def profile(self) -> "Profile":
        """σ as numbers: its values, slopes, jumps and mesh."""
        from eftsym.gaussian.profile import profile_of

        return profile_of(self.activation)

    def mean(self, average: sympy.Symbol, variance: "ArrayLike") -> "Array":
        """MEAN, SECOND_MOMENT, FOURTH_MOMENT, SQUARED_SLOPE or VARIANCE_RATE, which is d/dq E σ², at variances q ≥ 0.

        An average that diverges or overflows is inf. At q = 0 each is its limit.
        """
        return self.means(variance)[..., list(INTEGRANDS).index(average)]

    def means(self, variance: "ArrayLike") -> "Array":
        """All five, in that order, along a last axis."""
        return self._variance_map.averages(variance)

    @property
    def error(self) -> float:
        """The worst of any `mean` so far: estimated, and relative to the average of the integrand's absolute value."""
        return self._variance_map.error

    @property
    def noise(self) -> float:
        """A relative difference of two means has no sign below this."""
        return 2 * self.error

    def rate_size(self, variance: float) -> float:
        """The size of the terms that cancel in VARIANCE_RATE, to which its error is relative."""
        return self._variance_map.rate_size(variance)

    def power_law(self, side: int) -> "PowerLaw | None":
        """The law that all means follow above the variance FAR (1) or below 1/FAR (−1), if they follow one."""
        return self._variance_map.power_law(side)

    @property
    def straight_from(self) -> float:
        """Past this variance, the waves of a σ with a `drift` are averaged out: E σ² is a straight line in q."""
        drift = self.activation.structure.drift
        # A wave of period P is damped by exp(−2π²q/P²), which is 4e-22 here.
        return 2.5 * float(drift.period**2) if drift else math.inf

    def enclosed(self, averages: Sequence[sympy.Symbol], variance: sympy.Expr, bits: int) -> list[arb] | None:
        """Certified means at an exact variance. None if that would be slow, and empty if it fails."""
        from eftsym.gaussian.mesh_checks import quickly_enclosed

        return quickly_enclosed(self.activation, averages, variance, bits)

    def wide_means(self) -> "WideMeans":
        """For one walk through layers: a function from a variance of any size to all `means` but the first."""
        from eftsym.gaussian.wide_means import WideMeans

        return WideMeans(self)

    def power_means(self, wanted: Mapping[tuple[int, ...], int]) -> "PowerMeans":
        """For one walk through layers: moments and cumulants of σ² and σ′², and their derivatives in the variance.

        A key (a, b) stands for a copies of σ² and b of σ′². Its value is the highest derivative that is wanted.
        """
        from eftsym.gaussian.power_means import PowerMeans

        return PowerMeans(self, wanted)

    def diverges(self, powers: tuple[int, ...], variance: arb) -> bool:
        """Whether E σ^(2a) σ′^(2b) does at (a, b): by an unbounded slope, or a tail that may outgrow the Gaussian."""
        if powers[1] and not self.activation.has_integrable_slope(2 * powers[1]):
            return True
        growths = (term for tail in self.activation.tails for term in (tail.high or {}).items())
        rates = (rate for power, rate in growths if power == 2 and rate > 0)
        return any(not 4 * sum(powers) * rate * variance < 1 for rate in rates)

    def hermite(self, variances: "ArrayLike", count: int) -> "Array":
        """h_k = E σ(√q Z) He_k(Z)/√k! for k < count, in the shape (variances, count).

        From k = 1 on, the error is near 1e-15 of the size of σ′, so a constant in σ costs them no digits.
        """
        import numpy as np

        from eftsym.gaussian.hermite import higher_coefficients

        scales = np.sqrt(np.ravel(variances))
        return np.column_stack([self.mean(MEAN, np.ravel(variances)), higher_coefficients(self.profile, scales, count)])

    def mean_slope(self, variances: "Array") -> "Array":
        """E σ′. At the variance 0 it is the mean of the slopes on the two sides."""
        import numpy as np

        distinct, places = np.unique(variances.clip(_ALL_BUT_ZERO), return_inverse=True)
        return (self.hermite(distinct, 2)[:, 1] / np.sqrt(distinct))[places].reshape(variances.shape)

    def samples(self, centre: float, deviation: float, panels: int) -> "tuple[Array, Array, Array]":
        """Nodes z, Gaussian weights, and σ, σ′ and σ″ at centre + deviation·z. It has no error estimate."""
        from eftsym.gaussian.quadrature import gaussian_samples

        return gaussian_samples(self.profile, centre, deviation, panels)

    def pair(self, q1: "ArrayLike", q2: "ArrayLike", gap: "ArrayLike", slope: bool = True) -> "Pair":
        """E σσ and E σ′σ′ at the correlation 1 − gap, for arrays that are broadcast together.

        A negative gap −t stands for the correlation t − 1. Where σ jumps, `slope` must be false.
        """
        from eftsym.gaussian.pairs.choice import pairs

        return pairs(self, q1, q2, gap, slope)

    def refereed_pair(self, q1: float, q2: float, gap: float, slope: bool = True) -> "Pair":
        """The same for one pair, by plain quadrature, to hold the quick methods against."""
        from eftsym.gaussian.pairs.choice import refereed

        return refereed(self, q1, q2, gap, slope)

    def lowered(self, job: "Job") -> "Lowered":
        """The same as generated kernels, for a whole matrix of pairs that crosses many layers."""
        from eftsym.gaussian.lowering.choice import lowered

        return lowered(self, job)

    def points(self, variances: "Array") -> "Points":
        """With E σ² and E σ at each. Where σ jumps at 0, the variance 0 gives σ(0), which is no limit."""
        from eftsym.gaussian.lowering.cells import points

        return points(self, variances)

    def cell(self, span: "Span", slope: bool) -> "Cell | None":
        """The pair averages as statements inside another's kernel. None if only `lowered` serves these variances."""
        from eftsym.gaussian.lowering.cells import cell

        return cell(self, span, slope)

    def standalone(self) -> "Method":
        """The same for a module that runs without eftsym, at any variances."""
        from eftsym.gaussian.lowering.standalone import method

        return method(self)

    @cached_property
    def two_slopes(self) -> tuple[float, float] | None:
        """The slopes on the left and on the right as doubles, if σ(sx) = sσ(x) for every s > 0."""
        from eftsym.numerics.arithmetic import DoubleArrays

        slopes = self.activation.structure.slopes
        return slopes and (DoubleArrays().constant(slopes.left), DoubleArrays().constant(slopes.right))

    @cached_property
    def key(self) -> str:
        """Tells this activation from every other in the cache."""
        return sympy.srepr(self.activation.expression)

    @cached_property
    def closed(self) -> "ClosedPairs | None":
        """The pair averages in closed form, where the Gaussian rules give one of modest size."""
        from eftsym.gaussian.pairs.closed import closed_pairs

        return closed_pairs(self.activation)

    def correlation_map(self, arithmetic: "Arithmetic") -> "CorrelationMap":
        """κ and κ′ at unit variance, in any precision and however near ±1."""
        from eftsym.gaussian.pairs.correlation_map import correlation_map

        return correlation_map(self.activation, arithmetic)

    def curve(self, variance: float) -> "Callable[[Array], PairAverages]":
        """From correlations to E σσ, E Xσ′σ and E σ′σ′ at one variance, in doubles. It raises OverflowError."""
        from eftsym.gaussian.pairs.equal_variances import curve_at

        return curve_at(self, variance)

    def field(self, variances: "Array") -> "Callable[[Array, Array], PairAverages]":
        """The same among points of these variances, from each one's partners and its correlations with them."""
        from eftsym.gaussian.pairs.many_variances import Field

        return Field(self, variances)

    def disc(self, terms: int | None = None) -> "DiscMap":
        """κ in the complex unit disc, from a thousand of Mehler's terms.

        If `terms` is given, from about that many, and enough to meet the table near 1, unless fewer hold the series.
        """
        from eftsym.gaussian.pairs.correlation_map import correlation_map
        from eftsym.gaussian.pairs.disc import disc_map

        return disc_map(correlation_map(self.activation), terms)

    def at_variance(self, variance: arb, arithmetic: "Arithmetic", is_enclosed: bool) -> "AtVariance":
        """The means, `correlation_map` and `disc` at a positive variance. Means in doubles are the quicker."""
        from eftsym.gaussian.pairs.at_variance import at_variance

        return at_variance(self, variance, arithmetic, is_enclosed)

    def fourth_power_rule(
        self, gap: float, negative: bool, margin: float, finest: float
    ) -> "Iterator[tuple[Array, Array, Array]]":
        """Batches of X, Y and weights at unit variance and the correlation ±(1 − gap), for products of four values.

        `margin` trims the range. Panels shrink to `finest` towards a fractional power, where σ′² would need far more.
        """
        from eftsym.gaussian.pairs.quadrature import pair_rule
        from eftsym.gaussian.pairs.rule import Axis

        root = math.sqrt(2)  # σ(z)⁴ exp(−z²/2) is the square of σ(√2 t)² exp(−t²/2), at z = √2 t.
        try:
            axis = self.profile.axis(root)
        except InputError:
            message = "E σ⁴ is infinite or too large, so the kernel of a finite network has no expansion in 1/width"
            raise UndecidedError("fourth-moment", message) from None
        axis = Axis(root * (axis.radius - margin), root * axis.edges, root * axis.corners).thinned(finest)
        return (
            (a.repeat(b.shape[1]), b.ravel(), weights.ravel()) for a, b, weights in pair_rule(axis, axis, gap, negative)
        )

    @property
    def _variance_map(self) -> "VarianceMap":
        from eftsym.gaussian.variance_map import variance_map

        return variance_map(self.activation)


dual_of = lru_cache(maxsize=256)(Dual)
