"""A few real inputs through a network, with every pair of their positions, and a white-noise gradient back."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import sympy
from flint import arb

from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.progress import muted, report
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE, Dual
from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.equal_variances import gains_of
from eftsym.symbolic.nodes import SLOPES, NodeRule, constants_of, numbered, rule_at
from eftsym.symbolic.rules import SAME
from eftsym.theory.signal.passage.readings import Passage, Reading, errors_between, named_steps, pooling_of
from eftsym.theory.signal.whole_tensor import (
    Tensors,
    mixed_backwards,
    of_inputs,
    pair_averages,
    sizes_and_correlations,
    states,
)

_MOST_EXAMPLES = 32
_FEW_POINTS = 32  # Up to so many, each pair is averaged by itself.
_QUICK_PAIRS, _QUICK_PAIRS_OF_FEW = 300_000, 2_000
_SMALLEST, _LARGEST = 1e-280, 1e280
_ROUNDING = 2.0**-50


def passage_of_examples(model: Model, inputs: Array) -> Passage:
    """Of as many evenly spaced examples as are quick, and two at least, from (examples, positions…, channels)."""
    graph = model.graph(inputs.shape[1:-1])
    sizes, steps = [math.prod(node.shape) for node in graph], named_steps(model.network, graph)
    _require_small(sizes)
    work = sum(size**2 for node, size in zip(graph, sizes, strict=True) if isinstance(node.layer, layers.act))
    affordable = math.isqrt(2 * (_QUICK_PAIRS if max(sizes) > 1 else _QUICK_PAIRS_OF_FEW) // max(work, max(sizes) ** 2))
    count = min(len(inputs), _MOST_EXAMPLES, max(affordable, 2))
    chosen = inputs[np.linspace(0, len(inputs) - 1, count).round().astype(int)]
    with np.errstate(all="ignore"):
        run = _Run(model, graph, chosen, steps, 0)
        # Many points cross few layers, where errors only add up. Otherwise a disturbed run shows how they grow.
        moved = run if count * max(sizes) > _FEW_POINTS else _Run(model, graph, chosen, steps, 1)
    errors = [
        Reading(*(min(each + run.error, 1.0) for each in errors_between(*readings)))
        for readings in zip(run.readings, moved.readings, strict=True)
    ]
    return Passage(
        list(steps.values()), run.readings, errors, pooling_of(graph, steps), count, run.position_correlations
    )


def _require_small(sizes: list[int]) -> None:
    pairs = sum(size**2 for size in sizes)
    if max(sizes) > limits.PROPAGATED_POSITIONS:
        fault = f"{max(sizes):,} positions are too many: the limit is {limits.PROPAGATED_POSITIONS:,}"
    elif pairs > limits.PROPAGATED_PAIRS:
        fault = f"the layers hold {pairs:,} pairs of positions in all, and the limit is {limits.PROPAGATED_PAIRS:,}"
    else:
        return
    raise InputError("too-large", f"{fault}; crop the inputs, or leave {arg.input_file} out to follow one position")


class _Run:
    """A `shift` of 1 moves the averages by their errors."""

    def __init__(self, model: Model, graph: Graph, inputs: Array, steps: dict[int, str], shift: int) -> None:
        self._graph, self._shift, self._slopes, self._is_steep = graph, shift, np.zeros(()), False
        self.error, self.position_correlations = _ROUNDING * len(graph), list[float]()
        last_use = {each: index for index, node in enumerate(graph) for each in node.inputs}
        held: dict[int, tuple[Array, Array]] = {}
        forward, transposes = [], []
        for index, state in enumerate(states(model, graph, of_inputs(inputs), False, self._averages)):
            report("Propagating", index, len(graph))
            _require_in_range(state.variance.max())
            transposes.append(self._transposes(index, [held[each] for each in graph[index].inputs]))
            held = {each: kept for each, kept in held.items() if last_use[each] > index}
            held[index] = _own(state.covariance), state.mean
            if index in steps:
                forward.append((arb(state.variance.mean()), arb(_between_examples(state))))
                self.position_correlations.append(_between_positions(held[index][0]))
        gradients = self._gradients(transposes, len(inputs))
        self.readings = [Reading(*each, arb(gradients[index])) for each, index in zip(forward, steps, strict=True)]

    def _averages(self, dual: Dual, state: Tensors, _: bool) -> tuple[Array, Array]:
        variances, is_finite = state.variance.clip(0), dual.has_finite_slope
        squares = dual.mean(SECOND_MOMENT, variances)
        _require_in_range(squares.max())
        with muted():
            if variances.size <= _FEW_POINTS:
                # With an NTK that is not 0, a blank position gets its slopes too.
                values, slopes = pair_averages(dual, state._replace(ntk=1 + 0 * state.ntk), is_finite)
                error = 2 * dual.error
            else:
                values, slopes, error = _among_many(dual, state)
        np.einsum("iipp->ip", values)[:] = squares
        self._slopes, self._is_steep = _own(slopes), self._is_steep or not is_finite
        np.einsum("ipp->ip", self._slopes)[:] = dual.mean(SQUARED_SLOPE, variances)
        self.error += error
        if self._shift:  # Moving the variances alone disturbs the correlations too. Equal points stay equal.
            values = values * (1 + error * (abs(sizes_and_correlations(state)[1]) == 1))
        return values, np.zeros(())

    def _transposes(self, index: int, inputs: list[tuple[Array, Array]]) -> list[Callable[[Array], Array]]:
        """For each of a node's inputs, from its own covariance and mean: the map that takes the gradient's there."""
        node = self._graph[index]
        if isinstance(node.layer, layers.Mixing):
            own = inputs[0][0] if isinstance(node.layer, layers.attention) else np.zeros(())
            return [partial(mixed_backwards, node.layer, self._graph[node.inputs[0]].shape, own)]
        if not inputs:
            return []
        rule, constants = rule_at(self._graph, index), list(constants_of(node.layer).values())
        covariances, means = zip(*inputs, strict=True)
        features = rule.of_points(constants, [np.einsum("ipp->ip", each) for each in covariances], means)[0]
        sides = [each[:, :, None] for each in features], [each[:, None, :] for each in features]
        gains = _gains(rule)(constants, covariances, *sides, np.eye(covariances[0].shape[1]), self._slopes)
        return [partial(np.multiply, gain) for gain in gains]

    def _gradients(self, transposes: list[list[Callable[[Array], Array]]], count: int) -> list[float]:
        """Each node holds the covariance of its gradient between positions, whose trace is the squared norm."""
        positions, found = math.prod(self._graph[-1].shape), []
        held = {len(self._graph) - 1: np.tile(np.eye(positions) / positions, (count, 1, 1))}
        for index in range(len(self._graph) - 1, -1, -1):
            gradient = held.pop(index)
            found.append(float(np.einsum("ipp->", gradient)) / count)
            if self._is_steep and not math.isfinite(found[-1]):
                found[-1] = math.inf
            else:
                _require_in_range(found[-1])
            for source, transpose in zip(self._graph[index].inputs, transposes.pop(), strict=True):
                held[source] = held.get(source, 0) + transpose(gradient)
        return found[::-1]


@cache
def _gains(rule: NodeRule) -> Any:
    sides = (numbered(name, len(rule.features)) for name in ("first", "second"))
    symbols = [rule.constants, numbered("K", rule.arity), *sides, SAME, SLOPES]
    return sympy.lambdify(symbols, gains_of(rule), "math", use_imps=False, docstring_limit=0)


def _among_many(dual: Dual, state: Tensors) -> tuple[Array, Array, float]:
    """Each pair is taken once: every point with the half of the others that follow it, around a circle."""
    (count, positions), total = state.variance.shape, state.variance.size
    points = np.arange(total)
    partners = (points + np.arange(total // 2 + 1)[:, None]) % total
    correlations = sizes_and_correlations(state)[1].swapaxes(1, 2).reshape(total, total)
    try:
        found = dual.field(state.variance.clip(0).ravel())(partners, correlations[points, partners])
    except UndecidedError as error:
        raise UndecidedError(error.cause, f"{error}; leave {arg.input_file} out to follow one position") from None
    whole = np.empty((2, total, total))
    for matrix, half in zip(whole, (found.values, found.slopes), strict=True):
        matrix[points, partners] = matrix[partners, points] = half
    values, slopes = whole.reshape(2, count, positions, count, positions).swapaxes(2, 3)
    return values, slopes, found.error


def _own(pairs: Array) -> Array:
    return np.einsum("iipq->ipq", pairs).copy()


def _between_examples(state: Tensors) -> float:
    """The mean cosine of two whole examples. A blank one has none."""
    products = np.einsum("ijpp->ij", state.covariance)
    lengths = np.sqrt(products.diagonal())
    first, second = np.nonzero(np.triu(np.outer(lengths > 0, lengths > 0), 1))
    return float(np.mean(products[first, second] / lengths[first] / lengths[second])) if len(first) else math.nan


def _between_positions(own: Array) -> float:
    squares, others = np.einsum("ipp->", own), own.shape[1] - 1
    return float((own.sum() - squares) / others / squares) if others and squares > 0 else math.nan


def _require_in_range(size: float) -> None:
    if not (size == 0 or _SMALLEST < abs(size) < _LARGEST):
        raise UndecidedError(
            "range",
            f"a variance or a gradient leaves the range of doubles, in which real inputs are followed; "
            f"give {arg.variance} and {arg.correlation} in place of {arg.input_file}, which have no such limit",
        )
