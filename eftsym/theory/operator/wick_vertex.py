"""The four-point vertex of a polynomial activation, by Wick's theorem.

With P^l = |FT σ(z^l)|² for one channel, φ′ = (γ + C J) φ + C (P − S) and U = Cov(|ẑ|² + φ). A skip correlates the
fields of different layers, but they stay jointly Gaussian. Matrices over pairs of modes have the shape (modes, half…).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np
import sympy

from eftsym.core import progress
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic import series
from eftsym.theory.operator.linearisation import Linearisation
from eftsym.theory.operator.recursion import Layer
from eftsym.theory.signal.grid import Grid

_MOST_MODES = 2_200
_MOST_PRODUCTS = 5e9
_ENTRIES_IN_A_BLOCK = 1 << 16


@dataclass(frozen=True, eq=False)
class PolynomialOfField:
    """`means` are h_k, the mean derivatives of the polynomial; `covariance` is c(r) of the field."""

    means: Sequence[float]
    covariance: Array

    def contracted(self, first: int, second: int) -> Array:
        """E σ^(first)(z(0)) σ^(second)(z(r)), by Mehler's formula."""
        pairs = zip(self.means[first:], self.means[second:], strict=False)
        weights = [left * right / math.factorial(k) for k, (left, right) in enumerate(pairs)]
        return np.polynomial.polynomial.polyval(self.covariance, weights)


def is_affordable(layers: Sequence[Layer], degree: int) -> bool:
    operator, depth = layers[0].operator, len(layers) - 1
    modes, covariances = math.prod(operator.grid.half), depth * (depth + 1) / 2 if operator.residual else depth
    return modes <= _MOST_MODES and covariances * math.comb(degree + 2, 2) ** 2 * (modes**2 + 3000) <= _MOST_PRODUCTS


def power_covariance(grid: Grid, first: PolynomialOfField, second: PolynomialOfField, cross: Array) -> Array:
    """Cov(|FT first(g)|², |FT second(f)|²) at [g, f], where the two fields have the covariance `cross`."""
    modes = math.prod(grid.half)
    blocks = np.array_split(np.arange(modes), min(modes, math.ceil(modes**2 / _ENTRIES_IN_A_BLOCK)))
    by_lag = np.concatenate([_connected(grid, first, second, grid.whole(cross), block) for block in blocks])
    return _transposed(grid.spectrum(_transposed(grid.spectrum(by_lag))))


def _connected(grid: Grid, first: PolynomialOfField, second: PolynomialOfField, cross: Array, lags: Array) -> Array:
    """The pairings that join the points (0, r) to the points (t, t + s), averaged over t, at [r, s].

    Point t sends i lines to 0 and j to r, and point t + s sends k and l. The average over t is a correlation, so
    a product of transforms. Swapping the two points mirrors s, which leaves the real part alone.
    """
    degree, other_degree = len(second.means) - 1, len(first.means) - 1
    moved, ones = grid.shifted(cross, lags), (1,) * len(grid.shape)
    lines = {
        (i, j): grid.modes(cross**i * moved**j) / (math.factorial(i) * math.factorial(j))
        for i in range(degree + 1)
        for j in range(degree + 1 - i)
    }
    ends = {
        counts: first.contracted(*counts).ravel()[lags].reshape(-1, *ones)
        for counts in product(range(other_degree + 1), repeat=2)
    }
    total = np.zeros((len(lags), *grid.half))
    for sent, other_sent in combinations_with_replacement(range(degree + 1), 2):
        joined = np.zeros_like(total)
        for i, k in product(range(sent + 1), range(other_sent + 1)):
            if other_sent and (arriving := (i + k, sent - i + other_sent - k)) in ends:
                joined += ends[arriving] * (lines[i, sent - i].conj() * lines[k, other_sent - k]).real
        total += (1 + (sent != other_sent)) * second.contracted(sent, other_sent) * grid.covariance(joined)
    return total


def _transposed(matrix: Array) -> Array:
    return matrix.reshape(len(matrix), -1).T.reshape(matrix.shape)


def _diagonal(matrix: Array) -> Array:
    return matrix.reshape(len(matrix), -1).diagonal().reshape(matrix.shape[1:])


def excess_vertices(layers: Sequence[Layer], taylor: Sequence[float]) -> Iterator[Array]:
    """U(f,f) less its Gaussian part, for each layer."""
    operator, grid = layers[0].operator, layers[0].operator.grid
    means = series.mean_derivatives([*map(sympy.Float, taylor)], len(taylor))
    fields = [
        PolynomialOfField(
            [float(mean.xreplace({series.V: sympy.Float(layer.variance)})) for mean in means],
            grid.covariance(layer.kernel.values),
        )
        for layer in layers
    ]
    steps = [Linearisation(layer) for layer in layers[:-1]]
    nothing = np.zeros((math.prod(grid.half), *grid.half))

    def with_the_past(index: int, present: PolynomialOfField) -> Array:
        """Cov(|FT present(g)|², φ(f)) at this layer."""
        total = nothing
        for past in range(index if operator.residual else 0):
            cross = operator.residual ** ((index - past) / 2) * fields[past].covariance
            total = steps[past](total) + operator.weights * power_covariance(grid, present, fields[past], cross)
        return total

    vertex, row_weights = nothing, operator.weights.reshape(-1, *[1] * len(grid.shape))
    yield _diagonal(vertex)
    for index, step in enumerate(progress.tracked("Vertex", steps)):
        field = fields[index]
        own = operator.weights * power_covariance(grid, field, field, field.covariance)
        mixed = row_weights * step(with_the_past(index, field))
        vertex = step(_transposed(step(vertex))) + row_weights * own + mixed + _transposed(mixed)
        identity = PolynomialOfField([0.0, 1.0], fields[index + 1].covariance)
        yield _diagonal(vertex) + 2 * _diagonal(with_the_past(index + 1, identity))
