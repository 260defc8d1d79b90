"""The NTK of finite dense networks and its fluctuations, against sampled networks."""

import numpy as np

from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import model_at_depth, read_model
from eftsym.api.propagate import propagate
from eftsym.checks.statistics import vertex_terms
from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.networks import sample_kernels
from eftsym.ensemble.one_input import Stack
from eftsym.ensemble.width_statistics import sample_statistics
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.problems.evidence import (
    Curve,
    Plot,
    against_samples,
    at_infinite_width,
    extrapolation_in_words,
    given,
    widths,
)
from eftsym.runtime.activations import compiled_activation

_ACTIVATION, _CW, _DEPTHS, _WIDTH = "relu", 2, (1, 2, 4, 8), 128
_STATISTICS = "A", "B", "D", "F"
_NARROW_WIDTH, _NETWORKS_IN_A_BATCH = 32, 64


def _backpropagated(depth: int, width: int, networks: int, run: Run) -> Doubles:
    """Terms whose means over the networks are Θ, A + 2B and D.

    The sampler's output is the last layer's sum with random signs, over √n. Its NTK is the mean of H_ii, which varies
    by A/n, plus a sum of the H_ij that varies by 2B/n. Only the first part is correlated with K̂.
    """
    model = model_at_depth(
        read_model("dense(1, 0), repeat(depth, act(), dense())", read_activation(_ACTIVATION)[1], _CW, 0), depth
    )
    found = sample_kernels(
        model, np.ones((1, 1)), width=width, networks=networks, seed=run.seed, stream=width + depth, threads=run.threads
    )
    kernel, ntk = found.covariance[:, 0, 0], found.ntk[:, 0, 0]
    covariance = (vertex_terms(ntk + kernel, width) - vertex_terms(ntk - kernel, width)) / 4
    return np.array([ntk, vertex_terms(ntk, width), covariance])


def _separately(depth: int, width: int, batches: int, run: Run) -> dict[str, Doubles]:
    stack = Stack(compiled_activation(read_activation(_ACTIVATION)[1]), 1.0, (float(_CW),) * depth, (0.0,) * depth)
    return sample_statistics(
        stack,
        width=width,
        batches=batches,
        networks=_NETWORKS_IN_A_BATCH,
        seed=run.seed,
        stream=width + depth,
        threads=run.threads,
    )


def _exhibit(run: Run) -> Exhibit:
    networks, batches = (2000, 200) if run.quick else (20000, 2000)
    found, layers = propagate(_ACTIVATION, cw=_CW, depth=_DEPTHS[-1], ntk=True), np.arange(1, _DEPTHS[-1] + 1)
    theory = {name: getattr(found.ntk_statistics, name) for name in _STATISTICS} | {"Θ": given(found.ntk)}
    theory["A + 2B"] = theory["A"] + 2 * theory["B"]

    terms = [np.stack([_backpropagated(L, width, networks, run) for L in _DEPTHS], axis=2) for width in widths(_WIDTH)]
    ntk, *deep = (
        Curve(name, _DEPTHS, theory[name][[*_DEPTHS]], at_infinite_width(*pair), (layers, theory[name][layers]))
        for name, *pair in zip(("Θ", "A + 2B", "D"), *terms, strict=True)
    )
    first_two = [[_separately(L, width, batches, run) for L in (1, 2)] for width in widths(_NARROW_WIDTH)]
    shallow = []
    for name in _STATISTICS:
        sampled = at_infinite_width(*(np.column_stack([layer[name] for layer in each]) for each in first_two))
        shallow.append(Curve(name, (1, 2), theory[name][1:3], sampled, (layers[:4], theory[name][layers[:4]])))
    plots = [
        Plot("The mean", ("depth $L$", "NTK"), [ntk]),
        Plot("Each fluctuation", ("depth $L$", "term in $1/n$"), shallow, "y"),
        Plot("Fluctuations at depth", ("depth $L$", "term in $1/n$"), deep, "y"),
    ]
    return against_samples(
        plots,
        batches,
        f"At depth {_DEPTHS[-1]}, a ReLU network's NTK is {ntk.theory[-1]:.4g}, with the variance "
        f"{deep[0].theory[-1]:.4g}/n.",
        "Dense ReLU networks at the critical point, at initialization, on one input. Lines are the derived recursions, "
        "and markers are sampled means ± s.e. In the outer panels, the NTK of one output is backpropagated in "
        f"{extrapolation_in_words(networks, _WIDTH)}. Its variance is (A + 2B)/n, and its covariance with the last "
        "layer's variance is D/n. The middle panel measures each statistic at the first two layers, in "
        f"{extrapolation_in_words(batches * _NETWORKS_IN_A_BATCH, _NARROW_WIDTH)}.",
    )


PROBLEM = Problem(
    "training",
    "open problem: training",
    _exhibit,
    question="How does the ensemble of networks change as it is trained?",
    answer="A small step of gradient descent moves the outputs by the NTK H times the errors, so the joint "
    "law of H and the outputs z at initialization fixes the first steps. For dense networks, propagate gives the "
    "mean Θ and, for neurons i ≠ j, A/n = Cov(H_ii, H_jj), B/n = E H_ij², D/n = Cov(z_i², H_jj) and F/n = E z_i z_j "
    "H_ij.",
    command=("propagate", "relu", "--cw", "2", "--depth", "8", "--ntk"),
    remains="this is for dense networks, and at initialization. The NTK itself moves during training, at order 1/n, "
    "and that is not followed. For an operator, gram gives the NTK at infinite width only.",
)
