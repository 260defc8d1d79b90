"""One layer, with its neurons drawn from a wider Gaussian and reweighted.

For exp(x) and its like, the neurons that carry the mean are too rare for a plain layer to show them.
"""

import math

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.runtime.activations import CompiledActivation
from eftsym.runtime.threads import run_chunks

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
) -> tuple[Doubles, Doubles]:
    """For each of `layers` independent layers, unbiased estimates of E σ(X)² and E (σ(X) − σ(Y))²/2.

    X and Y have unit variance and correlation 1 − gap; the draws have the standard deviation `spread`.
    """
    squares, distances = np.empty((2, layers))

    def work(chunk: slice) -> None:
        generator = np.random.Generator(np.random.Philox(np.random.SeedSequence([seed, stream, chunk.start])))
        normals = generator.standard_normal((2, chunk.stop - chunk.start, width))
        roots = spread * np.exp((1 - spread**2) / 4 * (normals**2).sum(axis=0))
        mean, half = spread * math.sqrt(1 - gap / 2) * normals[0], spread * math.sqrt(gap / 2) * normals[1]
        with np.errstate(all="ignore"):
            first, second = (activation.activation(mean + side * half, 1) for side in (1, -1))
            squares[chunk] = np.mean((roots * first) ** 2, axis=1)
            distances[chunk] = np.mean((roots * (first - second)) ** 2, axis=1) / 2

    activation.activation(0.0)  # Compiled once here, and not by every thread.
    run_chunks("Sampling reweighted layers", layers, max(1, _NEURONS_IN_A_CHUNK // width), work, threads)
    return squares, distances
