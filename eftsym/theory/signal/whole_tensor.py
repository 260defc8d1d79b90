"""The rules applied one by one to every pair of positions of a few inputs. It is slow, and plain enough to trust."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from eftsym.gaussian.dual import MEAN, Dual, dual_of
from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.network.model import Model
from eftsym.network.windows import Shape, Windowed, runs, taps
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.nodes import constants_of, rule_at
from eftsym.symbolic.rules import SAME
from eftsym.theory.signal.mixing import attention_weights, through_modes, window_means

_ROUNDING = 2.0**-47


class Tensors(NamedTuple):
    """K and Θ have the shape (inputs, inputs, positions, positions), and the means (inputs, positions)."""

    covariance: Array
    ntk: Array
    mean: Array

    @property
    def variance(self) -> Array:
        return np.einsum("iipp->ip", self.covariance)


Averages = Callable[[Dual, Tensors, bool], tuple[Array, Array]]
"""E σσ and, if the flag is set, E σ′σ′, between all points of a state."""


def of_inputs(inputs: Array) -> Tensors:
    """From the shape (inputs, positions…, channels)."""
    flat = inputs.reshape(len(inputs), -1, inputs.shape[-1])
    covariance = np.einsum("ipc,jqc->ijpq", flat, flat) / flat.shape[-1]
    return Tensors(covariance, np.zeros_like(covariance), flat.mean(axis=-1))


def states(
    model: Model, graph: Graph, start: Tensors, ntk: bool = True, averages: Averages | None = None
) -> Iterator[Tensors]:
    """After each node of the graph, the input first. Without `ntk`, Θ means nothing."""
    last_use = {each: index for index, node in enumerate(graph) for each in node.inputs}
    held = {0: start}
    yield start
    for index, node in enumerate(graph[1:], 1):
        inputs = [held[each] for each in node.inputs]
        if isinstance(node.layer, layers.Mixing):
            held[index] = _mixed(node.layer, graph[node.inputs[0]].shape, inputs[0], ntk)
        else:
            dual = dual_of(model.activation_of(node.layer)) if isinstance(node.layer, layers.act) else None
            held[index] = _pointwise(graph, index, inputs, dual, ntk, averages or pair_averages)
        yield held[index]
        for each in set(node.inputs):
            if last_use[each] == index:
                del held[each]


def output(model: Model, inputs: Array, ntk: bool = True) -> Tensors:
    *_, last = states(model, model.graph(inputs.shape[1:-1]), of_inputs(inputs), ntk)
    return last


def _first(values: Array) -> Array:
    return values[:, None, :, None]


def _second(values: Array) -> Array:
    return values[None, :, None, :]


def _pointwise(
    graph: Graph, index: int, inputs: list[Tensors], dual: Dual | None, ntk: bool, averaged: Averages
) -> Tensors:
    rule, constants = rule_at(graph, index), list(constants_of(graph[index].layer).values())
    (covariances, ntks, means), variances = zip(*inputs, strict=True), [each.variance for each in inputs]
    average = dual.mean(MEAN, variances[0].clip(0)) if dual else 0
    features, _, mean = rule.of_points(constants, variances, means, 0, average)
    count, positions = variances[0].shape
    same = np.eye(count)[:, :, None, None] * np.eye(positions) if rule.covariance.has(SAME) else 0
    averages = averaged(dual, inputs[0], ntk) if dual else (0, 0)
    found = rule.of_pairs(
        constants, covariances, ntks, [*map(_first, features)], [*map(_second, features)], same, *averages
    )
    return Tensors(found[0], found[1], mean + np.zeros((count, positions)))


def sizes_and_correlations(state: Tensors) -> tuple[Array, Array]:
    """√(qq′) and K over it, which is 0 at a blank position."""
    variances = state.variance.clip(0)
    sizes = _first(np.sqrt(variances)) * _second(np.sqrt(variances))
    correlations = np.divide(state.covariance, sizes, out=np.zeros(sizes.shape), where=sizes > 0)
    # A kink would turn the rounding of two equal inputs into an error of 1e-8.
    return sizes, np.where(abs(correlations) > 1 - _ROUNDING, np.sign(correlations), correlations)


def pair_averages(dual: Dual, state: Tensors, ntk: bool) -> tuple[Array, Array]:
    variances, (sizes, correlations) = state.variance.clip(0), sizes_and_correlations(state)
    every = np.broadcast_arrays(_first(variances), _second(variances), 1 - correlations)
    laws, places = np.unique(np.reshape([*np.sort(every[:2], axis=0), every[2]], (3, -1)), axis=1, return_inverse=True)
    pair = dual.pair(laws[0], laws[1], laws[2], ntk)
    roots = np.sqrt(pair.squares[0]) * np.sqrt(pair.squares[1])
    values, slopes = (
        each[places.ravel()].reshape(sizes.shape) for each in (roots * (1 - pair.gap), roots * pair.slope)
    )
    if not ntk:
        return values, np.zeros(sizes.shape)
    slopes = np.divide(slopes, sizes, out=np.zeros(sizes.shape), where=sizes > 0)
    if state.ntk[sizes == 0].any():  # A constant is independent of everything.
        rates = dual.mean_slope(variances)
        slopes = np.where(sizes > 0, slopes, _first(rates) * _second(rates))
    return values, slopes


def _mixed(layer: layers.Mixing, shape: Shape, state: Tensors, ntk: bool) -> Tensors:
    if isinstance(layer, layers.attention):
        weights = attention_weights(layer, np.einsum("iipq->ipq", state.covariance))
        found = [weights[:, None] @ each @ weights.swapaxes(1, 2) for each in state[: 1 + ntk]]
    elif isinstance(layer, layers.fourier):
        found = [through_modes(layer, shape, each) for each in state[: 1 + ntk]]
    else:
        assert isinstance(layer, Windowed)
        found = [_pair_means(layer, shape, each) for each in state[: 1 + ntk]]
        return Tensors(found[0], found[-1], window_means(layer, shape, state.mean))
    return Tensors(found[0], found[-1], state.mean)


def mixed_backwards(layer: layers.Mixing, shape: Shape, own: Array, gradients: Array) -> Array:
    """The transpose of a layer's map of the positions, on arrays of the shape (inputs, positions, positions).

    `shape` and `own` are the positions and each input's covariance with itself, before the layer.
    """
    if isinstance(layer, layers.attention):
        weights = attention_weights(layer, own)
        return weights.swapaxes(1, 2) @ gradients @ weights
    if isinstance(layer, layers.fourier):
        return through_modes(layer, shape, gradients)
    assert isinstance(layer, Windowed)
    if layer.moves_together:
        return _along_taps(layer, shape, gradients, backwards=True)
    weights = window_means(layer, shape, np.eye(math.prod(shape)))
    return weights @ gradients @ weights.T


def _pair_means(layer: Windowed, shape: Shape, pairs: Array) -> Array:
    if layer.moves_together:
        return _along_taps(layer, shape, pairs)
    return window_means(layer, shape, window_means(layer, shape, pairs).swapaxes(2, 3)).swapaxes(2, 3)


def _along_taps(layer: Windowed, shape: Shape, pairs: Array, backwards: bool = False) -> Array:
    """The mean over the taps, which move both positions of a pair."""
    windows, leading = taps(layer, shape), pairs.shape[:-2]
    start, end = (shape, tuple(map(len, windows)))[:: -1 if backwards else 1]
    found = pairs.reshape(*leading, *start, *start)
    for axis, places in enumerate(windows):
        total = np.zeros(leading + 2 * (end[: axis + 1] + start[axis + 1 :]))
        both = len(leading) + axis, len(leading) + axis + len(shape)
        source, target = (np.moveaxis(each, both, (-2, -1)) for each in (found, total))
        for tap in places.T:
            stretches = [run[::-1] if backwards else run for run in runs(tap)]
            for (rows, from_rows), (columns, from_columns) in product(stretches, stretches):
                target[..., rows, columns] += source[..., from_rows, from_columns]
        found = np.divide(total, places.shape[1], out=total)
    return found.reshape(*leading, math.prod(end), -1)
