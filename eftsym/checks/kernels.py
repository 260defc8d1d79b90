"""K and the NTK between a few inputs: the theory's values, and those of finite networks at two widths."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.checks.design import Design
from eftsym.checks.statistics import Estimate, estimate, extrapolated
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.ensemble.networks import KernelSamples, sample_kernels
from eftsym.gaussian.dual import dual_of
from eftsym.network.graph import Graph
from eftsym.network.input_shapes import unpadded
from eftsym.network.layers import act
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal import whole_tensor
from eftsym.theory.signal.channels.runs import Following
from eftsym.theory.signal.channels.starts import RealInputs

_ROUNDING = 1e-9
_POINTS_WORTH_COMPILING, _MOST_POINTS = 256, 2**11
_MOST_AVERAGES = 3e8


def predicted(model: Model, inputs: Array, ntk: bool) -> tuple[Array, Array]:
    """The theory under test: K and Θ, in the shape (inputs, inputs, positions, positions)."""
    if inputs[..., 0].size <= _POINTS_WORTH_COMPILING:
        return whole_tensor.output(model, inputs, ntk)[:2]
    from eftsym.theory.gram.networks.plan import NetworkPlan

    plan = NetworkPlan(model, ntk, inputs, None)
    found = [each.reshape(*plan.shape, *(plan.entry or (1, 1))) for each in plan.tile(slice(None), slice(None))]
    return found[0], found[1] if ntk else np.zeros_like(found[0])


def followed(model: Model, inputs: Array, readout: Array, design: Design, ntk: bool) -> tuple[Array, Array]:
    """The theory under test where there is no Gaussian rule: K and Θ in the shape (runs, inputs, inputs)."""
    graph, start = model.graph(inputs.shape[1:-1], may_sample=True), RealInputs(inputs, unpadded(model.network, inputs))
    following = Following(graph, model.activation_of, start, design.seed, design.threads)
    return following.kernels(np.broadcast_to(readout, (len(inputs), readout.shape[-1])), ntk)


def require_predictable(graph: Graph, inputs: int) -> None:
    """Refuses what would take `predicted` more than a minute or two."""
    points = [inputs * math.prod(node.shape) for node in graph]
    averages = sum(count**2 for count, node in zip(points, graph, strict=True) if isinstance(node.layer, act))
    if max(points) > _MOST_POINTS or averages > _MOST_AVERAGES:
        raise InputError(
            "too-large",
            f"{max(points) // inputs:,} positions have too many pairs to be checked through this network; crop or "
            f"shrink the inputs, lower {arg.depth}, or leave {arg.input_file} out to have small ones drawn",
        )


def ntk_obstacle(activation: Activation) -> str | None:
    """A note on why backpropagation cannot check the NTK, if it cannot."""
    if not dual_of(activation).has_finite_slope:
        return "The NTK is infinite, since E σ′² is, and so it is not checked."
    if not activation.has_integrable_slope(6):
        return "The NTK is not checked: σ′ is too singular for a mean of its squares to have a reliable error."
    return None


def sampled(
    model: Model, inputs: Array, design: Design, width: int, stream: int, readout: Array | None = None, ntk: bool = True
) -> KernelSamples:
    settings = {"networks": design.networks, "seed": design.seed, "stream": stream}
    return sample_kernels(model, inputs, readout, width=width, ntk=ntk, threads=design.threads, **settings)


def relative_noise(matrices: Array) -> float:
    """The size of 1/width effects: the largest variance of an entry between networks, over its two diagonal entries."""
    if not np.isfinite(matrices).all():
        return math.inf
    roots = np.sqrt(matrices.mean(axis=0).diagonal().clip(0))
    sizes = np.outer(roots, roots)
    return float(np.divide(matrices, sizes, out=np.zeros_like(matrices), where=sizes > 0).var(axis=0).max())


def entries(narrow: Array, wide: Array) -> Iterator[tuple[int, int, Estimate]]:
    """Those on and above the diagonal, at infinite width."""
    expansion, roots = relative_noise(narrow), np.sqrt(wide.mean(axis=0).diagonal().clip(0))
    for i, j in combinations_with_replacement(range(len(roots)), 2):
        limit = extrapolated(estimate(narrow[:, i, j]), estimate(wide[:, i, j]), expansion)
        yield i, j, Estimate(limit.mean, math.hypot(limit.error, _ROUNDING * roots[i] * roots[j]))
