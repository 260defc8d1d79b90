"""The pair averages of a field whose variance differs from point to point, by the quickest route that applies."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from eftsym.activation.activation import Activation
from eftsym.core import progress
from eftsym.theory.dense.pairs.expectations import pair_expectations
from eftsym.theory.numerics.arithmetic import Array
from eftsym.theory.operator import mehler
from eftsym.theory.operator.moments import (
    QUADRATURE_ERROR,
    Moments,
    at_one_variance,
    is_scale_invariant,
    smooth_coefficients,
)

PairMoments = Callable[[Array, Array], Moments]
"""From each point's partners and its correlations with them, both of the shape (lags, points)."""

_MOST_POINTS_FOR_QUADRATURE = 90
_SCALE_NODES, _ANGLE_NODES = 14, 20
_CHECKED_PAIRS = 24


def pair_moments(activation: Activation, variances: Array) -> PairMoments:
    if is_scale_invariant(activation):
        return partial(_rescaled, activation, np.sqrt(variances))
    if (coefficients := smooth_coefficients(activation, variances)) is not None:
        return partial(_summed, coefficients)
    if len(variances) <= _MOST_POINTS_FOR_QUADRATURE:
        return lambda partners, correlations: _integrated(activation, variances, variances[partners], correlations)
    return _Table(activation, variances)


def _rescaled(activation: Activation, scales: Array, partners: Array, correlations: Array) -> Moments:
    unit = at_one_variance(activation, 1.0, correlations)
    values = scales * scales[partners] * unit.values
    return Moments(values, values, unit.slopes, unit.error)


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
    return Moments(forth.values, (forth.mixed + back.mixed) / 2, forth.slopes, QUADRATURE_ERROR)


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
        values, slopes, scalings = found
        lags = np.linspace(0, len(partners) - 1, _CHECKED_PAIRS).astype(int)
        chosen = lags, np.random.default_rng(0).integers(len(self._weights), size=_CHECKED_PAIRS)
        first, second = self._variances[chosen[1]], self._variances[partners[chosen]]
        right = _integrated(self._activation, first, second, correlations[chosen])
        pairs = (values, right.values), (scalings, right.scalings), (slopes, right.slopes)
        errors = [abs(ours[chosen] - exact).max() / abs(exact).max() for ours, exact in pairs if _is_usable(exact)]
        return Moments(values, scalings, slopes, max([QUADRATURE_ERROR, *errors]))


def _is_usable(exact: Array) -> bool:
    return bool(0 < abs(exact).max() < np.inf)


def _from_nodes(nodes: Array) -> Array:
    """The matrix from values at the nodes to Chebyshev coefficients."""
    return np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))
