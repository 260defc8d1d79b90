"""The rules applied one by one to every pair of positions of a few inputs. It is slow, and plain enough to trust."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eftsym.gaussian.dual import MEAN, Dual, dual_of
from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.network.model import Model
from eftsym.network.windows import PADDED, Shape, Windowed, taps
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.nodes import constants_of, rule_at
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


def of_inputs(inputs: Array) -> Tensors:
    """From the shape (inputs, positions…, channels)."""
    flat = inputs.reshape(len(inputs), -1, inputs.shape[-1])
    covariance = np.einsum("ipc,jqc->ijpq", flat, flat) / flat.shape[-1]
    return Tensors(covariance, np.zeros_like(covariance), flat.mean(axis=-1))


def states(model: Model, graph: Graph, start: Tensors, ntk: bool = True) -> Iterator[Tensors]:
    """After each node of the graph, the input first. Without `ntk`, Θ means nothing."""
    last_use = {each: index for index, node in enumerate(graph) for each in node.inputs}
    held = {0: start}
    yield start
    for index, node in enumerate(graph[1:], 1):
        inputs = [held[each] for each in node.inputs]
        if isinstance(node.layer, layers.Mixing):
            held[index] = _mixed(node.layer, graph[node.inputs[0]].shape, inputs[0])
        else:
            dual = dual_of(model.activation_of(node.layer)) if isinstance(node.layer, layers.act) else None
            held[index] = _pointwise(graph, index, inputs, dual, ntk)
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


def _pointwise(graph: Graph, index: int, inputs: list[Tensors], dual: Dual | None, ntk: bool) -> Tensors:
    rule, constants = rule_at(graph, index), list(constants_of(graph[index].layer).values())
    (covariances, ntks, means), variances = zip(*inputs, strict=True), [each.variance for each in inputs]
    average = dual.mean(MEAN, variances[0].clip(0)) if dual else 0
    features, _, mean = rule.of_points(constants, variances, means, 0, average)
    count, positions = variances[0].shape
    same = np.eye(count)[:, :, None, None] * np.eye(positions)
    averages = _pair_averages(dual, inputs[0], ntk) if dual else (0, 0)
    found = rule.of_pairs(
        constants, covariances, ntks, [*map(_first, features)], [*map(_second, features)], same, *averages
    )
    return Tensors(found[0], found[1], mean + np.zeros((count, positions)))


def _pair_averages(dual: Dual, state: Tensors, ntk: bool) -> tuple[Array, Array]:
    variances = state.variance.clip(0)
    sizes = _first(np.sqrt(variances)) * _second(np.sqrt(variances))
    correlations = np.divide(state.covariance, sizes, out=np.zeros(sizes.shape), where=sizes > 0)
    # A kink would turn the rounding of two equal inputs into an error of 1e-8.
    correlations = np.where(abs(correlations) > 1 - _ROUNDING, np.sign(correlations), correlations)
    every = np.broadcast_arrays(_first(variances), _second(variances), 1 - correlations)
    laws, places = np.unique(np.reshape([*np.sort(every[:2], axis=0), every[2]], (3, -1)), axis=1, return_inverse=True)
    pair = dual.pair(laws[0], laws[1], laws[2], ntk)
    roots = np.sqrt(pair.squares[0]) * np.sqrt(pair.squares[1])
    product, slopes = (
        each[places.ravel()].reshape(sizes.shape) for each in (roots * (1 - pair.gap), roots * pair.slope)
    )
    if not ntk:
        return product, np.zeros(sizes.shape)
    slopes = np.divide(slopes, sizes, out=np.zeros(sizes.shape), where=sizes > 0)
    if state.ntk[sizes == 0].any():  # A constant is independent of everything.
        rates = dual.mean_slope(variances)
        slopes = np.where(sizes > 0, slopes, _first(rates) * _second(rates))
    return product, slopes


def _mixed(layer: layers.Mixing, shape: Shape, state: Tensors) -> Tensors:
    if isinstance(layer, layers.attention):
        weights = attention_weights(layer, np.einsum("iipq->ipq", state.covariance))
        covariance, ntk = (weights[:, None] @ each @ weights.swapaxes(1, 2) for each in state[:2])
        return Tensors(covariance, ntk, state.mean)
    if isinstance(layer, layers.fourier):
        return Tensors(
            through_modes(layer, shape, state.covariance), through_modes(layer, shape, state.ntk), state.mean
        )
    assert isinstance(layer, Windowed)
    covariance, ntk = (_pair_means(layer, shape, each) for each in state[:2])
    return Tensors(covariance, ntk, window_means(layer, shape, state.mean))


def _pair_means(layer: Windowed, shape: Shape, pairs: Array) -> Array:
    if not layer.moves_together:
        return window_means(layer, shape, window_means(layer, shape, pairs).swapaxes(2, 3)).swapaxes(2, 3)
    found = pairs.reshape(*pairs.shape[:2], *shape, *shape)
    for axis, places in enumerate(taps(layer, shape), 2):
        both = axis, axis + len(shape)
        along = np.moveaxis(found, both, (-2, -1))
        total = sum(along[..., tap[:, None], tap] * np.outer(tap != PADDED, tap != PADDED) for tap in places.T)
        found = np.moveaxis(total / places.shape[1], (-2, -1), both)
    return found.reshape(*pairs.shape[:2], math.prod(found.shape[2 : 2 + len(shape)]), -1)
