"""The four-point vertex of any activation, as an average over independent single-channel paths."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.runtime.activations import compiled_activation
from eftsym.runtime.blas import one_blas_thread
from eftsym.runtime.cluster.jobs import gathered
from eftsym.runtime.threads import run_chunks
from eftsym.theory.operator.linearisation import Linearisation
from eftsym.theory.operator.recursion import Layer
from eftsym.theory.operator.response import Spectrum

_TASK = "Sampling paths"
_GROUPS = 8
_POINTS_IN_A_BATCH = 1 << 16
_POINTS = 3e7
_FEWEST_PATHS, _MOST_PATHS = 256, 200_000


def default_paths(layers: Sequence[Layer]) -> int:
    return int(np.clip(_POINTS / (len(layers) * layers[0].operator.grid.size), _FEWEST_PATHS, _MOST_PATHS))


def excess_vertices(layers: Sequence[Layer], paths: int, seed: int, threads: int | None) -> list[Spectrum]:
    """U(f,f) less its Gaussian part, with one standard error, for each layer."""
    steps, in_group = [Linearisation(layer) for layer in layers[:-1]], math.ceil(paths / _GROUPS)
    sums = gathered(_TASK, partial(_group_sums, layers, steps, in_group, seed, threads), paths, in_group)
    return [
        Spectrum(layer.variance**2 * mean, layer.variance**2 * np.sqrt(np.maximum(square - mean**2, 0) / (paths - 1)))
        for layer, (mean, square) in zip(layers, sums.sum(axis=0) / paths, strict=True)
    ]


@one_blas_thread()
def _group_sums(
    layers: Sequence[Layer], steps: Sequence[Linearisation], in_group: int, seed: int, threads: int | None, span: slice
) -> Array:
    """For each group of the paths in `span` and each layer, the sums of the terms and of their squares."""
    grid, paths = layers[0].operator.grid, span.stop - span.start
    batch = max(1, _POINTS_IN_A_BATCH // grid.size)
    sums = np.zeros((math.ceil(paths / in_group), len(layers), 2, *grid.half))

    def work(chunk: slice) -> Iterator[None]:
        generator = np.random.default_rng([seed, (span.start + chunk.start) // in_group])
        for first in range(chunk.start, chunk.stop, batch):
            with np.errstate(all="ignore"):
                for index, terms in enumerate(_terms(layers, steps, generator, min(batch, chunk.stop - first)), 1):
                    sums[chunk.start // in_group, index] += terms.sum(axis=0), (terms**2).sum(axis=0)
            yield

    run_chunks(_TASK, paths, in_group, work, threads)
    return sums


def _terms(
    layers: Sequence[Layer], steps: Sequence[Linearisation], generator: np.random.Generator, paths: int
) -> Iterator[Array]:
    """For layers 1, 2, …: one term of Var φ + 2 Cov(|ẑ|², φ) for each path, in units of the squared variance."""
    operator, grid = layers[0].operator, layers[0].operator.grid
    activation = compiled_activation(operator.activation)

    def draw(spectrum: Array) -> Array:
        return np.sqrt(grid.size * spectrum) * grid.modes(generator.standard_normal((paths, *grid.shape)))

    modes, change = draw(layers[0].kernel.values), np.zeros((paths, *grid.half))
    for layer, step, following in zip(layers, steps, layers[1:], strict=False):
        reduced, unit = layer.response.reduced.values, following.variance or 1
        power = abs(grid.modes(activation.activation(grid.fields(modes), threads=1))) ** 2
        change = step(change) + operator.weights * (power - reduced)
        modes = math.sqrt(operator.residual) * modes + draw(operator.fresh_spectrum(reduced))
        remembered = (abs(modes) ** 2 - following.kernel.values) / unit if operator.residual else 0
        yield change / unit * (change / unit + 2 * remembered)
