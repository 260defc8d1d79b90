"""E σσ, E Xσ′σ and E σ′σ′ between the points of a field whose variance differs from point to point."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from eftsym.core import progress
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg
from eftsym.gaussian.averages import MEAN, SECOND_MOMENT, SQUARED_SLOPE, VARIANCE_RATE, PairAverages
from eftsym.gaussian.pairs.corners import WIDEST_ANGLE, Spline, spline
from eftsym.gaussian.pairs.equal_variances import LEAST_ERROR
from eftsym.gaussian.pairs.expectations import pair_expectations
from eftsym.gaussian.pairs.series import LENGTHS, Expansion
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.chebyshev import chebyshev_grid, node_weights
from eftsym.numerics.interpolation import fit

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_MOST_POINTS_FOR_QUADRATURE = 90
_PAIRS_WORTH_COMPILING = 100
_SCALE_NODES, _ANGLE_NODES = 14, 20
_CHECKED_PAIRS = 24
_PAIRS_AT_ONCE = 1 << 12
_RUN = 16
_FITTED_TERMS = 32
_DECAY = 38.0  # Where exp(−this) of a term is left, the series ends.
_STEP, _STEPS = 0.04, 6  # Of a central difference in log q. The averages are analytic within π/2 of the real line.


class Field:
    """The quickest method that applies. Where it cannot tell its own error, a few pairs are held against quadrature."""

    def __init__(self, dual: "Dual", variances: Array) -> None:
        self._dual, self._variances, self._scales = dual, variances, np.sqrt(variances)
        if not variances.all() and dual.has_finite_slope and dual.profile.slope_at_zero == np.inf:
            raise UndecidedError("slope", "σ′(0) is infinite and the field is zero at some point, so χ̃ has no value")

    def __call__(self, partners: Array, correlations: Array) -> PairAverages:
        """From each point's partners and its correlations with them, both of the shape (lags, points)."""
        activation, points = self._dual.activation, np.broadcast_to(np.arange(len(self._scales)), partners.shape)
        if (power := activation.structure.homogeneous) and (power.degree != 0 or self._scales.all()):
            return self._rescaled(float(power.degree), self._scales * self._scales[partners], correlations)
        if any(point.roughness.is_finite and not point.roughness.is_Integer for point in activation.breakpoints):
            raise UndecidedError(
                "work", f"with {arg.input_file}, a fractional power is too slow unless σ is homogeneous"
            )
        laws = points.ravel(), partners.ravel(), correlations.ravel()
        if self._whole is not None:
            found, error = _summed(self._whole[0], *laws), self._whole[1]
        else:
            is_quick = spline(activation) or len(self._scales) <= _MOST_POINTS_FOR_QUADRATURE
            found = self._directly(*laws) if is_quick else self._tabulated(partners, correlations)
            is_live = (self._scales[laws[0]] > 0) & (self._scales[laws[1]] > 0)
            error = self._error(found, np.flatnonzero(is_live), *laws)
            if not is_live.all():
                found[:, ~is_live] = self._with_zero[:, np.where(self._scales[laws[0]] > 0, *laws[:2])[~is_live]]
        values, scalings, slopes = found.reshape(3, *partners.shape)
        return PairAverages(values, scalings, slopes, max(error, LEAST_ERROR))

    def _rescaled(self, degree: float, sizes: Array, correlations: Array) -> PairAverages:
        unit = self._dual.curve(1.0)(correlations)
        slopes = sizes ** (degree - 1) * unit.slopes if self._dual.has_finite_slope else unit.slopes
        return PairAverages(sizes**degree * unit.values, degree * sizes**degree * unit.values, slopes, unit.error)

    @cached_property
    def _with_zero(self) -> Array:
        """Between each point and one where the field is zero. There σ is σ(0), which is no limit if σ jumps."""
        zero = self._variances.argmin() + np.zeros(len(self._variances), int)
        found = self._integrated(zero, np.arange(len(zero)), np.zeros(len(zero)))
        found[:, self._variances == 0] = self._dual.curve(0.0)(np.ones(1))[:3]
        return found

    def _directly(self, *laws: Array) -> Array:
        """From the indices of the pairs' two points, and their correlations."""
        found, is_near = np.empty((3, len(laws[2]))), np.abs(laws[2]) > self._farthest
        if not is_near.all():
            found[:, ~is_near] = _summed(self._leading, *(each[~is_near] for each in laws))
        if (pieces := spline(self._dual.activation)) and is_near.sum() > _PAIRS_WORTH_COMPILING:
            for sign, facing in ((1, pieces), (-1, pieces.mirrored)):
                if (chosen := is_near & (sign * laws[2] > 0)).any():
                    found[:, chosen] = self._by_corners(pieces, facing, sign, *(each[chosen] for each in laws))
        else:
            found[:, is_near] = self._integrated(*(each[is_near] for each in laws))
        return found

    def _coefficients(self, length: int, farthest: float) -> tuple[Array, float]:
        """Those of σ, xσ′ and σ′, in the shape (terms, 3, points), and their error for |u| up to `farthest`.

        For many points they are fitted in the scale.
        """
        dual, scales, orders = self._dual, self._scales, np.arange(length + 2)[:, None]
        power = int(dual.has_finite_slope)  # Then the quotients have a limit at the scale 0.

        def quotients(at: Array) -> Array:
            return dual.hermite(at**2, length + 2)[:, 1:] / at[:, None] ** power

        distinct, places = np.unique(scales.clip(1e-30 * scales.max() or 1e-30), return_inverse=True)
        if len(distinct) <= _MOST_POINTS_FOR_QUADRATURE:
            higher, error = quotients(distinct)[places].T, 0.0
        else:
            damping, size = farthest ** np.arange(length + 1), np.abs(quotients(distinct[-1:])).max()
            table = fit(lambda at: quotients(at) * damping, distinct[[0, -1]], scale=size, terms=_FITTED_TERMS)
            higher, error = (table(distinct) / damping)[places].T, table.error
        plain = np.vstack([dual.mean(MEAN, self._variances), higher * scales**power])
        scaled = orders[:-2] * plain[:-2] + np.sqrt(orders[1:-1] * orders[2:]) * plain[2:]
        found = np.stack([plain[:-2], scaled, power * np.sqrt(orders[1:-1]) * higher[:-1]], axis=1)
        return found, error

    @cached_property
    def _farthest(self) -> float:
        """The largest |u| that goes to the series. The corners' kernel is quick, and quadrature is not."""
        return math.cos(WIDEST_ANGLE) if spline(self._dual.activation) else 0.99

    @cached_property
    def _leading(self) -> Array:
        return self._coefficients(math.ceil(_DECAY / -math.log(self._farthest)), self._farthest)[0]

    @cached_property
    def _whole(self) -> tuple[Array, float] | None:
        """Coefficients that serve up to ±1, and their error. They must account for E σ′² at every point."""
        if math.isinf(self._dual.activation.roughness):
            widest = Expansion(self._dual, self._variances.max(keepdims=True))
            for length in filter(widest.is_whole, LENGTHS[:-1]):
                energies = widest.coefficients(length)[0] ** 2 * np.arange(1, length)
                needed = int((np.cumsum(energies[::-1]) > 1e-17 * energies.sum()).sum())
                found, error = self._coefficients(needed + 8, 1.0)
                slopes = self._dual.mean(SQUARED_SLOPE, self._variances)
                missing = np.abs(np.square(found[:, 2]).sum(axis=0) - slopes).max() / (slopes.max() or 1)
                if missing < 4 * self._dual.noise:
                    return found, max(error, missing, self._dual.error)
        return None

    def _by_corners(self, pieces: Spline, facing: Spline, sign: int, first: Array, second: Array, u: Array) -> Array:
        """The kernel gives half of E (σ(X) − σ(Y))². E Xσ′σ is the rate of E σσ as both variances grow in step."""
        dual, variances = self._dual, self._variances.clip(1e-60 * self._variances.max() or 1e-60)
        squares, rates = dual.mean(SECOND_MOMENT, variances), variances * dual.mean(VARIANCE_RATE, variances)
        unit, runs = max(squares.max(), 1e-199), _runs(first)

        def moved(step: int) -> Array:
            sides = [each.features(variances * math.exp(step * _STEP), unit + 0 * squares) for each in (pieces, facing)]
            found = np.empty((2, len(u)))
            for part in _parts(runs, _RUN * len(pieces.places)):
                ends = zip(sides, (first[part[:, 0]], second[part].ravel()), strict=True)
                rows, columns = (f._replace(pieces=f.pieces.take(at, 2), ramps=f.ramps.take(at, 2)) for f, at in ends)
                found[:, part] = pieces.moved(rows, columns, 1 - np.abs(u[part]), dual.has_finite_slope)
            return unit * found

        (distances, slopes), n = moved(0), _STEPS
        weights = {k: -((-1) ** k) * math.comb(2 * n, n + k) / math.comb(2 * n, n) / k for k in range(1, n + 1)}
        growth = sum(weight * (moved(k)[0] - moved(-k)[0]) for k, weight in weights.items()) / _STEP
        values, scalings = ((each[first] + each[second]) / 2 for each in (squares, rates))
        scales = np.sqrt(variances)
        return np.array([values - distances, scalings - growth, sign * slopes / scales[first] / scales[second]])

    def _integrated(self, first: Array, second: Array, correlations: Array) -> Array:
        variances = self._variances[first], self._variances[second]
        return np.array(pair_expectations(self._dual.activation, *variances, correlations))[[0, 2, 1]]

    @cached_property
    def _table(self) -> Array:
        """The averages at Chebyshev nodes, in the shape (angles arccos u, 3, scales, scales)."""
        squares = (self._scales.min() + np.ptp(self._scales) * (chebyshev_grid(_SCALE_NODES)[0] + 1) / 2) ** 2
        correlations, places = np.cos(np.pi * (chebyshev_grid(_ANGLE_NODES)[0] + 1) / 2), np.arange(_SCALE_NODES)
        larger, smaller = (each.outer(places, places).ravel() for each in (np.maximum, np.minimum))
        nodes, steps = Field(self._dual, squares), progress.tracked("Tabulating pairs", correlations)
        table = np.array([nodes._directly(larger, smaller, u + 0 * larger) for u in steps])
        return table.reshape(_ANGLE_NODES, 3, _SCALE_NODES, _SCALE_NODES)

    def _tabulated(self, partners: Array, correlations: Array) -> Array:
        found, scales = np.empty((3, *partners.shape)), self._scales
        weights = node_weights(2 * (scales - scales.min()) / (np.ptp(scales) or 1) - 1, _SCALE_NODES)
        for point, own in enumerate(weights):
            angles = node_weights(2 * np.arccos(correlations[:, point]) / np.pi - 1, _ANGLE_NODES)
            by_partner = np.tensordot(angles, own @ self._table, 1)
            found[:, :, point] = np.einsum("lqb,lb->ql", by_partner, weights[partners[:, point]])
        return found.reshape(3, -1)

    def _error(self, found: Array, among: Array, first: Array, second: Array, correlations: Array) -> float:
        """The worst miss of a few pairs, from the nearest to the farthest, beside the largest of each average."""
        if not len(among):
            return self._dual.profile.error
        drawn = np.random.default_rng(0).choice(among, size=(_CHECKED_PAIRS // 2, 16))
        chosen = np.append(drawn[:, 0], np.take_along_axis(drawn, abs(correlations[drawn]).argmax(1)[:, None], 1))
        right = self._integrated(first[chosen], second[chosen], correlations[chosen])[: 2 + self._dual.has_finite_slope]
        pairs = zip(found[:, chosen], right, strict=False)
        errors = [abs(ours - exact).max() / abs(exact).max() for ours, exact in pairs if 0 < abs(exact).max() < np.inf]
        return max([self._dual.profile.error, *errors])


def _summed(coefficients: Array, first: Array, second: Array, correlations: Array) -> Array:
    """Mehler's series, by Horner's rule. Pairs of like correlation go together, with only the terms that they need."""
    found, order = np.zeros((3, len(first))), np.argsort(np.abs(correlations))
    for part in _parts(order):
        one, other, u, sums = first[part], second[part], correlations[part], np.zeros((3, len(part)))
        for terms in coefficients[: 2 + int(_DECAY / -math.log(np.clip(abs(u[-1]), 1e-9, 1 - 1e-9)))][::-1]:
            left, right = terms.take(one, 1), terms.take(other, 1)
            sums *= u
            sums[::2] += left[::2] * right[::2]
            sums[1] += left[0] * right[1] + left[1] * right[0]
        found[:, part] = sums
    return found * [[1], [0.5], [1]]


def _runs(points: Array) -> Array:
    """Rows of `_RUN` indices that share a point, so that the kernel can use vectors. A short row repeats its last."""
    order = np.argsort(points, kind="stable")
    starts, stops = (np.searchsorted(points[order], points[order], side) for side in ("left", "right"))
    heads = np.flatnonzero((np.arange(len(order)) - starts) % _RUN == 0)[:, None]
    return order[np.minimum(heads + np.arange(_RUN), stops[heads] - 1)]


def _parts(indices: Array, size: int = 1) -> list[Array]:
    """So few pairs at a time stay in the processor's cache."""
    return np.array_split(indices, min(1 + len(indices) * size // _PAIRS_AT_ONCE, len(indices)))
