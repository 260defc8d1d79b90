"""Fourier neural operators: the theory's budgets, and the sampler beside neuraloperator."""

import math
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

import eftsym
from benchmarks.harness import Row, at_most, best_seconds, command_cost, speedup
from eftsym.api.inputs import read_activation
from eftsym.ensemble.operator import Ensemble
from eftsym.ensemble.operator_layers import Architecture
from eftsym.runtime.activations import compiled

_BRANCHES = ["--kmax", "16", "--depth", "32", "--cw", "0.3", "--cb", "0.05"]
_KINKED = ["--kmax", "16", "--depth", "32", "--cr", "6/(1+f)", "--cr0", "0.3", "--residual", "0.25"]
_WIDTH, _POINTS, _LAYERS, _KMAX, _NETWORKS = 256, 128, 4, 32, 40


def rows() -> Iterator[Row]:
    yield from _budgets()
    yield _growth()
    yield _ensemble()


def _budgets() -> Iterator[Row]:
    for activation, options in (("gelu", _BRANCHES), ("relu", _KINKED)):
        command_cost(["fno", activation, "--grid", "40", *options, "--critical"])  # Fills the cache of kernels.
        square = ["fno", activation, "--grid", "256,256", *options]
        yield at_most(f"`fno {activation}`, 256 × 256, depth 32", command_cost(square)[0], 5, "s")
        yield at_most("The same with `--critical`", command_cost([*square, "--critical"])[0], 30, "s")
    yield at_most(
        "`fno gelu`, 64³, depth 32", command_cost(["fno", "gelu", "--grid", "64,64,64", *_BRANCHES])[1], 2, "GB"
    )


def _growth() -> Row:
    small, large = (200, 200), (640, 625)
    times = [
        best_seconds(lambda g=grid: eftsym.fno("gelu", grid=g, kmax=16, depth=4, cw=0.3), 2) for grid in (small, large)
    ]
    expected = 10 * math.log(math.prod(large)) / math.log(math.prod(small))
    beside = f"N log N gives {expected:.1f}×"
    return at_most("`fno` at ten times 40,000 points", times[1] / times[0], round(1.5 * expected), "×", beside)


def _ensemble() -> Row:
    """The same layers on both sides: GELU, a spectral and a pointwise branch and a bias, on one thread."""
    work = f"Operator ensemble, width {_WIDTH}, grid {_POINTS}, kmax {_KMAX}, {_LAYERS} layers"
    if find_spec("neuralop") is None:
        return Row(work, "not run", "install eftsym[neuraloperator]", "20×", False)
    import torch
    from neuralop.models import FNO

    torch.set_num_threads(1)

    def theirs() -> None:
        model = FNO((2 * _KMAX,), 1, 1, _WIDTH, _LAYERS, use_channel_mlp=False)
        with torch.no_grad():
            model(torch.randn(1, 1, _POINTS))

    cr = 1.0 * (np.arange(_POINTS // 2 + 1) <= _KMAX)
    layer = Architecture((_POINTS,), cr, cw=1 / 3, cb=1 / _WIDTH)
    ensemble = Ensemble(compiled(read_activation("gelu")[1].expression), layer, cr / (2 * _KMAX))

    def ours() -> None:
        ensemble.sample(np.eye(len(cr)), width=_WIDTH, depth=_LAYERS, networks=_NETWORKS, seed=0, threads=1)

    costs = 1e3 * best_seconds(ours) / _NETWORKS, 1e3 * best_seconds(theirs)
    return speedup(work, *costs, "neuraloperator, initialization and forward pass", 20, "ms a network")
