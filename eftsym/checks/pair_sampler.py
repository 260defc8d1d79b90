"""The dense networks of one experiment. Every call draws from a stream of its own."""

import math
from collections.abc import Sequence
from itertools import count, cycle, islice

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.checks.design import Design
from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.patches import patches_for
from eftsym.core.errors import UndecidedError
from eftsym.ensemble.dense import PairSamples, sample_pairs
from eftsym.ensemble.reweighted import reweighted_layers
from eftsym.network.description import stack_by_layer
from eftsym.runtime.activations import compiled_activation


class PairSampler:
    """`cw` and `cb` hold one value, or one for each layer. `variance` is that of layer 0."""

    def __init__(
        self, activation: Activation, cw: Sequence[float], cb: Sequence[float], variance: float, design: Design
    ) -> None:
        self._expression, self._patches = activation.expression, patches_for(activation)
        self._cw, self._cb, self._variance, self._design = cw, cb, variance, design
        self._streams = count()

    def __call__(self, gap: float, width: int, depth: int, networks: int, normalise: bool = False) -> PairSamples:
        return sample_pairs(
            self._expression,
            stack_by_layer([1, *islice(cycle(self._cw), depth)], [0, *islice(cycle(self._cb), depth)]),
            variance=self._variance,
            gap=gap,
            width=width,
            networks=networks,
            seed=self._design.seed,
            stream=next(self._streams),
            normalise=normalise,
            patches=self._patches,
            threads=self._design.threads,
        )

    def one_layer(self, gap: float, width: int, networks: int) -> tuple[Doubles, Doubles]:
        """Each network's next variance, and half its squared distance. Their means are the same at every width."""
        samples = self(gap, width, 1, networks)
        return samples.variance_a[:, 1], half_squared_distances(samples)[:, 1]

    def reweighted(self, standard: Activation, growth: float, gap: float, width: int) -> tuple[Doubles, Doubles]:
        """As `one_layer`, from a wider Gaussian.

        `standard` is the activation of a unit variance, and `growth` the logarithmic slope of E σ² in the variance.
        """
        squares, distances = self._reweighted(standard, growth, gap, width, False)
        return self._cb[0] + squares, distances

    def reweighted_ntk(self, standard: Activation, growth: float, gap: float) -> Doubles:
        """After one step. The gradient in the second weights is σ, and that in the first is σ′ times the input."""
        width = self._design.widths[1]
        values, slopes = (np.subtract(*self._reweighted(standard, growth, gap, width, each)) for each in (False, True))
        return self._cb[0] + values + (1 - gap) * slopes

    def _reweighted(
        self, standard: Activation, growth: float, gap: float, width: int, of_derivative: bool
    ) -> tuple[Doubles, Doubles]:
        squares, distances = reweighted_layers(
            compiled_activation(standard),
            gap=gap,
            spread=1.2 * math.sqrt(max(2.0, 1 + 2 * growth)),
            width=width,
            layers=self._design.networks,
            seed=self._design.seed,
            stream=next(self._streams),
            threads=self._design.threads,
            of_derivative=of_derivative,
        )
        if not np.isfinite(squares).all():
            raise UndecidedError("range", "the activation overflows a double on the neurons that matter")
        return self._cw[0] * squares, self._cw[0] * distances


def half_squared_distances(samples: PairSamples) -> Doubles:
    first, second = np.sqrt(samples.variance_a), np.sqrt(samples.variance_b)
    return (first - second) ** 2 / 2 + first * second * samples.gap
