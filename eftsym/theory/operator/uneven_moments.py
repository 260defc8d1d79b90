"""The pair averages of a field whose variance differs from point to point, by the quickest route that applies."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from eftsym.activation.activation import Activation
from eftsym.core import progress
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.pairs import mehler
from eftsym.gaussian.pairs.expectations import pair_expectations
from eftsym.gaussian.pairs.ramps import Knot, knots_of, ramp_averages
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.moments import (
    Moments,
    at_one_variance,
    smooth_coefficients,
)

PairMoments = Callable[[Array, Array], Moments]
"""From each point's partners and its correlations with them, both of the shape (lags, points)."""

_MOST_POINTS_FOR_QUADRATURE = 90
_SCALE_NODES, _ANGLE_NODES = 14, 20
_CHECKED_PAIRS = 24


def pair_moments(activation: Activation, variances: Array) -> PairMoments:
    if (
        not variances.all()
        and dual_of(activation).has_finite_slope
        and dual_of(activation).profile.slope_at_zero == np.inf
    ):
        raise UndecidedError("slope", "σ′(0) is infinite and the field is zero at some point, so χ̃ has no value")
    if (power := activation.structure.homogeneous) and (power.degree != 0 or variances.all()):
        return partial(_rescaled, activation, float(power.degree), np.sqrt(variances))
    if (coefficients := smooth_coefficients(activation, variances)) is not None:
        return partial(_summed, coefficients)
    if knots := knots_of(activation):
        return partial(_in_closed_form, activation, knots, variances)
    if any(point.roughness.is_finite and not point.roughness.is_Integer for point in activation.breakpoints):
        raise UndecidedError("work", f"with {arg.input_file}, a fractional power is too slow unless σ is homogeneous")
    if len(variances) <= _MOST_POINTS_FOR_QUADRATURE:
        return lambda partners, correlations: _integrated(activation, variances, variances[partners], correlations)
    return _Table(activation, variances)


def _rescaled(activation: Activation, degree: float, scales: Array, partners: Array, correlations: Array) -> Moments:
    unit, sizes = (
        at_one_variance(activation, 1.0, correlations, dual_of(activation).has_finite_slope),
        scales * scales[partners],
    )
    values = sizes**degree * unit.values
    slopes = sizes ** (degree - 1) * unit.slopes if dual_of(activation).has_finite_slope else unit.slopes
    return Moments(values, degree * values, slopes, unit.error)


def _in_closed_form(
    activation: Activation, knots: tuple[Knot, ...], variances: Array, partners: Array, correlations: Array
) -> Moments:
    """Ramps cancel at a large variance, so the error is measured here too."""
    scales = np.sqrt(variances)
    found = ramp_averages(knots, scales, scales[partners], correlations)
    return _spot_checked(activation, variances, partners, correlations, found)


def _summed(coefficients: Array, partners: Array, correlations: Array) -> Moments:
    sums = np.zeros((3, *partners.shape))
    for plain, scaled, slope in coefficients.swapaxes(0, 1)[::-1]:
        facing = plain[partners]
        sums *= correlations
        sums[0] += plain * facing
        sums[1] += scaled * facing + plain * scaled[partners]
        sums[2] += slope * slope[partners]
    return Moments(sums[0], sums[1] / 2, sums[2], mehler.ERROR)


def _integrated(activation: Activation, first: Array, second: Array, correlations: Array) -> Moments:
    forth, back = (pair_expectations(activation, *pair, correlations) for pair in ((first, second), (second, first)))
    return Moments(forth.values, (forth.mixed + back.mixed) / 2, forth.slopes, dual_of(activation).profile.error)


class _Table:
    """A Chebyshev interpolant in the two deviations and the angle arccos u. Spot checks give its error."""

    def __init__(self, activation: Activation, variances: Array) -> None:
        self._activation, self._variances = activation, variances
        scales = np.sqrt(variances)
        low, span = scales.min(), np.ptp(scales)
        nodes, angles = chebyshev.chebpts1(_SCALE_NODES), chebyshev.chebpts1(_ANGLE_NODES)
        squares = (low + span * (nodes + 1) / 2) ** 2
        correlations = progress.tracked("Tabulating pairs", np.cos(np.pi * (angles + 1) / 2))
        table = np.array([pair_expectations(activation, squares[:, None], squares, u) for u in correlations])
        table[:, 2] = (table[:, 2] + table[:, 2].swapaxes(1, 2)) / 2
        self._by_angle = np.tensordot(_from_nodes(angles), table, 1)
        places = 2 * (scales - low) / (span or 1) - 1
        self._weights = chebyshev.chebvander(places, _SCALE_NODES - 1) @ _from_nodes(nodes)

    def __call__(self, partners: Array, correlations: Array) -> Moments:
        found = np.empty((3, *partners.shape))
        for point, weights in enumerate(self._weights):
            angles = chebyshev.chebvander(2 * np.arccos(correlations[:, point]) / np.pi - 1, _ANGLE_NODES - 1)
            by_partner = np.tensordot(angles, weights @ self._by_angle, 1)
            found[:, :, point] = np.einsum("lqb,lb->ql", by_partner, self._weights[partners[:, point]])
        return _spot_checked(self._activation, self._variances, partners, correlations, found[[0, 2, 1]])


def _spot_checked(
    activation: Activation, variances: Array, partners: Array, correlations: Array, found: Array
) -> Moments:
    """`found` holds the arrays of the moments. Their error is the worst miss of a few pairs against quadrature."""
    lags = np.linspace(0, len(partners) - 1, _CHECKED_PAIRS).astype(int)
    points = np.random.default_rng(0).integers(len(variances), size=_CHECKED_PAIRS)
    right = _integrated(activation, variances[points], variances[partners[lags, points]], correlations[lags, points])
    wanted = [right.values, right.scalings, right.slopes][: 2 + dual_of(activation).has_finite_slope]
    pairs = zip(found[:, lags, points], wanted, strict=False)
    errors = [abs(ours - exact).max() / abs(exact).max() for ours, exact in pairs if 0 < abs(exact).max() < np.inf]
    return Moments(found[0], found[1], found[2], max([dual_of(activation).profile.error, *errors]))


def _from_nodes(nodes: Array) -> Array:
    """The matrix from values at the nodes to Chebyshev coefficients."""
    return np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))
