"""The dense sampler and the kernel table, beside NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import eftsym
from benchmarks.harness import Row, at_most, best_seconds, on_two_threads, speedup
from benchmarks.startup import NEW_FORMULA
from eftsym.activation.reading import read_formula
from eftsym.ensemble.dense import sample_pairs
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense

WIDTH, LAYERS, NETWORKS = 500, 20, 512
CORRELATIONS, DEPTH = 4_000_000, 80
_BATCH, _BLOCK = 32, 8192

IN_NUMPY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    NEW_FORMULA: lambda x: x * np.tanh(x) + np.sin(x) / 3,
}


def numpy_networks(activation: Callable[[np.ndarray], np.ndarray], cw: float) -> None:
    """Two inputs by the same O(n) identity, in batches that fit the cache."""
    generator = np.random.default_rng(0)
    for _ in range(NETWORKS // _BATCH):
        aa, ab, bb = np.ones(_BATCH), np.full(_BATCH, 0.5), np.ones(_BATCH)
        for _ in range(LAYERS):
            first, second = generator.standard_normal((2, _BATCH, WIDTH))
            a = activation(np.sqrt(aa)[:, None] * first)
            rest = np.sqrt(np.maximum(bb - ab**2 / aa, 0))
            b = activation((ab / np.sqrt(aa))[:, None] * first + rest[:, None] * second)
            aa, ab, bb = (cw / WIDTH * np.einsum("ij,ij->i", *pair) for pair in ((a, a), (a, b), (b, b)))


def numpy_relu_kernel(correlations: np.ndarray) -> np.ndarray:
    result = np.empty_like(correlations)
    for start in range(0, len(correlations), _BLOCK):
        u = correlations[start : start + _BLOCK]
        for _ in range(DEPTH):
            u = (np.sqrt(1 - u * u) + (np.pi - np.arccos(u)) * u) / np.pi
        result[start : start + _BLOCK] = u
    return result


def _sampled(sample: Callable[..., Any], networks: int, threads: int) -> list[np.ndarray]:
    return list(vars(sample(networks=networks, threads=threads)).values())


def _sampler_rows() -> Iterator[Row]:
    nanoseconds = 1e9 / (WIDTH * LAYERS * NETWORKS)
    for formula, in_numpy in IN_NUMPY.items():
        cw = float(eftsym.classify(formula).gain) ** 2
        network = plain_stack(LAYERS, dense(cw, 0), first=dense(1, 0))
        sample = partial(
            sample_pairs,
            read_formula(formula).expression,
            network,
            variance=1,
            gap=0.5,
            seed=0,
            width=WIDTH,
            networks=NETWORKS,
        )
        one = nanoseconds * best_seconds(partial(sample, threads=1), 9)
        theirs = nanoseconds * best_seconds(partial(numpy_networks, in_numpy, cw), 3)
        yield speedup(f"Sampler, `{formula}`, one thread", one, theirs, "batched NumPy", 7, "ns")
        yield on_two_threads(f"Sampler, `{formula}`", partial(_sampled, sample), NETWORKS)


def _kernel_rows() -> Iterator[Row]:
    correlations, nanoseconds = np.random.default_rng(0).uniform(-1, 1, CORRELATIONS), 1e9 / CORRELATIONS
    theirs = nanoseconds * best_seconds(partial(numpy_relu_kernel, correlations), 2, warm=False)
    for formula in ("relu", "tanh", NEW_FORMULA):
        run = partial(eftsym.kernel, formula, depth=DEPTH, at=correlations)
        one = nanoseconds * best_seconds(partial(run, threads=1), 15)
        yield speedup(f"κ_80 and 1 − κ_80, `{formula}`, one thread", one, theirs, "NumPy's ReLU recursion", 100, "ns")
    some = correlations[:20_000]
    table = eftsym.kernel("relu", depth=DEPTH, at=some).one_minus_kappa[:50]
    certified = eftsym.kernel("relu", depth=DEPTH, at=some[:50], digits=25).one_minus_kappa.astype(float)
    yield at_most(
        "Relative error of 1 − κ_80, `relu`", np.abs(table / certified - 1).max(), 1e-12, "", "its closed form"
    )


def rows() -> Iterator[Row]:
    yield from _sampler_rows()
    yield from _kernel_rows()
