"""One layer, with its neurons drawn from a wider Gaussian and reweighted.

For exp(x) and its like, the neurons that carry the mean are too rare for a plain layer to show them.
"""

import math

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.runtime.activations import CompiledActivation
from eftsym.runtime.cluster.jobs import gathered
from eftsym.runtime.threads import run_chunks

_TASK = "Sampling reweighted layers"
_NEURONS_IN_A_CHUNK = 1 << 16


def reweighted_layers(
    activation: CompiledActivation,
    *,
    gap: float,
    spread: float,
    width: int,
    layers: int,
    seed: int,
    stream: int,
    threads: int | None,
    of_derivative: bool = False,
) -> tuple[Doubles, Doubles]:
    """For each of `layers` independent layers, unbiased estimates of E σ(X)² and E (σ(X) − σ(Y))²/2.

    X and Y have unit variance and correlation 1 − gap; the draws have the standard deviation `spread`.
    `of_derivative` puts σ′ in the place of σ.
    """
    size = max(1, _NEURONS_IN_A_CHUNK // width)
    function = activation.derivative if of_derivative else activation.activation

    def estimates(first: int, count: int) -> tuple[Doubles, Doubles]:
        generator = np.random.Generator(np.random.Philox(np.random.SeedSequence([seed, stream, first])))
        normals = generator.standard_normal((2, count, width))
        roots = spread * np.exp((1 - spread**2) / 4 * (normals**2).sum(axis=0))
        mean, half = spread * math.sqrt(1 - gap / 2) * normals[0], spread * math.sqrt(gap / 2) * normals[1]
        with np.errstate(all="ignore"):
            one, other = (function(mean + side * half, 1) for side in (1, -1))
            return np.mean((roots * one) ** 2, axis=1), np.mean((roots * (one - other)) ** 2, axis=1) / 2

    def sample(span: slice) -> Doubles:
        found = np.empty((2, span.stop - span.start))

        def work(chunk: slice) -> None:
            found[:, chunk] = estimates(span.start + chunk.start, chunk.stop - chunk.start)

        function(0.0)  # Compiled once here, and not by every thread.
        run_chunks(_TASK, found.shape[1], size, work, threads)
        return found

    squares, distances = gathered(_TASK, sample, layers, size, 1)
    return squares, distances
