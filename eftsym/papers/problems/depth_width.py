"""The law of the last layer's variance at a fixed ratio of depth to width, against sampled networks."""

import math

import numpy as np

from eftsym.api.inputs import read_activation
from eftsym.api.propagate import propagate
from eftsym.checks.statistics import Estimate
from eftsym.ensemble.dense import sample_pairs
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.problems.evidence import Curve, Plot, against_samples, given

_CLASSES = {"Scale-invariant: ReLU": ("relu", 2), "Stable at K* = 0: tanh": ("tanh", 1)}
"""An activation of each class, and its critical C_W."""


def _curve(activation: str, cw: int, depth: int, width: int, networks: int, run: Run) -> tuple[Curve, float]:
    """The share of networks below each quantile of the law, and its median."""
    found = propagate(activation, cw=cw, depth=depth, width=width)
    law = given(found.depth_width)
    levels, quantiles = given(law.levels), given(law.quantiles)
    samples = sample_pairs(
        read_activation(activation)[1].expression,
        plain_stack(depth, dense(cw, 0), first=dense(1, 0)),
        variance=1,
        gap=1,
        width=width,
        networks=networks,
        seed=run.seed,
        stream=cw + width + 2 * depth,
        threads=run.threads,
    )
    ratios = samples.variance_a[:, -1] / float(found.variance[-1])
    shares = [
        Estimate(float(np.mean(ratios < quantile)), math.sqrt(level * (1 - level) / networks))
        for level, quantile in zip(levels, quantiles, strict=True)
    ]
    return Curve(f"L = {depth}, n = {width}", quantiles, levels, shares), quantiles[levels.index(0.5)]


def _exhibit(run: Run) -> Exhibit:
    size, networks = (128, 1000) if run.quick else (384, 2000)
    shapes = (size, 4 * size), (size, size), (2 * size, size)
    plots, medians = [], []
    for title, (activation, cw) in _CLASSES.items():
        pairs = [_curve(activation, cw, depth, width, networks, run) for depth, width in shapes]
        curves = [curve for curve, _ in pairs]
        plots.append(Plot(title, (r"$\hat K/K$ at the last layer", "share of networks below"), curves, "x"))
        medians.append(f"{pairs[1][1]:.2g} for {activation}")
    return against_samples(
        plots,
        networks,
        f"At L = n, the median variance over its value at infinite width is {' and '.join(medians)}.",
        f"Critical networks. Lines join the quantiles of the limit law. Markers "
        f"are the shares ± s.e. of {networks:,} networks that lie below those quantiles. The errors leave out the "
        "distance from the limit.",
    )


PROBLEM = Problem(
    "depth-width",
    "open problem: depth and width together",
    _exhibit,
    question="What becomes of the kernel when the depth L and the width n grow together, and does L/n decide it?",
    answer="It stays random. A critical network's variance K̂, over its value K at infinite width, has a limit law "
    "that depends on L/n and on the activation's class. It is log-normal where σ is scale-invariant, and an "
    "exponential functional of Brownian motion where K* = 0 is stable.",
    command=("propagate", "tanh", "--depth", "200", "--width", "200"),
    remains="this is the kernel at one input. Between two inputs, and so for the spectrum and the regimes, only the "
    "first order in 1/n is known. The laws are derived as in physics, without a "
    "proof of convergence.",
)
