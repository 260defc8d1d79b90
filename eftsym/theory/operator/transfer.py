"""T(f,g) = C(f) χ̃(f−g) + γ δ_{f,g}, which carries the spectrum of a small perturbation through a layer."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import fft
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.blas import one_blas_thread
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.response import ROUNDING
from eftsym.theory.signal.grid import Grid

_LARGEST_DENSE = 100
_TOLERANCES = (1e-11, 1e-7, 1e-4)
_BASIS, _RESTARTS = 12, 120


def carried(operator: Operator, perpendicular: Array, perturbation: Array) -> Array:
    """T applied to a spectrum."""
    grid = operator.grid
    mixed = grid.spectrum(grid.covariance(perpendicular) * grid.covariance(perturbation))
    return operator.weights * np.maximum(mixed, 0) + operator.residual * perturbation


def published_gain(operator: Operator, perpendicular: Array) -> float:
    """γ + Σ_f C(f) χ̃(f): one step from a perturbation at f = 0."""
    return operator.residual + operator.grid.total(operator.weights * np.where(operator.weights > 0, perpendicular, 0))


def spectral_radius(operator: Operator, perpendicular: Array) -> tuple[float, float]:
    """The largest eigenvalue of T and its error, from the symmetric √C χ̃ √C, whose matrix is never formed."""
    weights, top = operator.weights, float(operator.weights.max())
    total = operator.grid.total(perpendicular)
    if not top or not total:
        return operator.residual, 0.0
    if math.isinf(total):
        return math.inf, 0.0
    if weights.min() == top or perpendicular[operator.grid.origin] == total:
        share, error = 1.0, 0.0  # T is diagonal, in space or in frequency.
    else:
        share, error = _largest_eigenvalue(*_cropped(operator.grid, weights / top, perpendicular / total))
    return operator.residual + top * total * share, top * total * (error + ROUNDING)


def _cropped(grid: Grid, weights: Array, perpendicular: Array) -> tuple[Grid, Array, Array]:
    """The same problem on a grid just large enough for the differences of modes that have a weight."""
    reach = int(grid.largest_components[weights > 0].max())
    small = Grid(tuple(min(n, fft.next_fast_len(4 * reach + 1, real=True)) for n in grid.shape))
    return small, weights[small.wavenumbers], perpendicular[small.wavenumbers]


def _largest_eigenvalue(grid: Grid, weights: Array, perpendicular: Array) -> tuple[float, float]:
    """The leading eigenvector is even, so half the modes suffice, each weighted by the root of its multiplicity."""
    support = np.flatnonzero(weights)
    slopes = grid.covariance(perpendicular) / grid.size
    roots, counts = np.sqrt(weights.ravel()[support]), grid.multiplicity.ravel()[support]
    inward, outward = roots / np.sqrt(counts), roots * np.sqrt(counts)
    places = slice(None) if len(support) == weights.size else support

    def apply(vectors: Array) -> Array:
        spectra = np.zeros((*vectors.shape[:-1], weights.size))
        spectra[..., places] = inward * vectors
        mixed = grid.covariance(slopes * grid.covariance(spectra.reshape(-1, *grid.half)))
        return outward * mixed.reshape(spectra.shape)[..., places]

    if len(roots) <= _LARGEST_DENSE:
        return float(np.linalg.eigvalsh(apply(np.eye(len(roots))))[-1]), ROUNDING * math.sqrt(len(roots))
    return _lanczos(apply, outward)


@one_blas_thread()  # More would only spin between the transforms.
def _lanczos(apply: Callable[[Array], Array], start: Array) -> tuple[float, float]:
    """Crowded eigenvalues get a looser tolerance; the residual is the error either way."""
    matrix = LinearOperator((len(start), len(start)), lambda vector: apply(vector.ravel()), dtype=float)
    for tolerance in _TOLERANCES:
        with suppress(ArpackNoConvergence):
            (value,), vectors = eigsh(matrix, 1, which="LA", v0=start, ncv=_BASIS, tol=tolerance, maxiter=_RESTARTS)
            return float(value), float(np.linalg.norm(apply(vectors[:, 0]) - value * vectors[:, 0]))
    raise UndecidedError("eigenvalue", "the largest eigenvalue of the layer's transfer map did not settle")
