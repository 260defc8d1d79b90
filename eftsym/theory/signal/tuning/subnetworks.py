"""How the activations of a shaped network combine: the largest slope, curvature or κ(0) among it and its branches.

Shaping keeps the variance at 1. Every other layer then leaves the correlation alone, and a sum averages its branches'
correlations, each weighted by its share of the variance. This is the `subnet_max_func` of the dks package.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg, named
from eftsym.network import layers
from eftsym.network.dominators import dominators_of
from eftsym.network.graph import Graph
from eftsym.network.model import Model
from eftsym.symbolic.equal_variances import Means, Signal
from eftsym.theory.signal.one_position import Operation, one_position_graph, operations

Chain: TypeAlias = "tuple[tuple[tuple[float, Chain], ...] | None, ...]"
"""In order: None for an activation, and for a join each branch's share of the variance with its own chain."""

_UNIT = 1e-3  # A norm's eps, or factors typed to four digits, leave a variance this near 1.


@dataclass(frozen=True)
class Wiring:
    """`rescaled_sum` is the variance of the first sum that is not normalised, if the sums had to be scaled to 1."""

    chain: Chain
    rescaled_sum: float | None = None

    @staticmethod
    def plain(depth: int) -> "Wiring":
        return Wiring((None,) * depth)

    @property
    def is_plain(self) -> bool:
        return not any(self.chain)

    def largest(self, step: Callable[[float], float]) -> float:
        """Of a quantity that starts at 0, that an activation raises by `step`, and that a join averages.

        A stretch of a chain never exceeds the whole chain, so only the network and its branches compete.
        """
        return max(_along(chain, 0.0, step) for chain in self._subnetworks)

    @cached_property
    def _subnetworks(self) -> set[Chain]:
        return set(_with_branches(self.chain))


def _with_branches(chain: Chain) -> Iterator[Chain]:
    yield chain
    for join in set(chain):
        for _, branch in join or ():
            yield from _with_branches(branch)


def _along(chain: Chain, value: float, step: Callable[[float], float]) -> float:
    for join in chain:
        value = step(value) if join is None else sum(share * _along(branch, value, step) for share, branch in join)
    return value


def wiring(model: Model, is_centred: bool) -> Wiring:
    """`is_centred` says whether the shaped activation has the mean 0. Dropout counts as switched off."""
    network = model.network.changed(lambda layer: {"p": 0} if isinstance(layer, layers.dropout) else {})
    graph = one_position_graph(network)
    _require_shapeable(graph, is_centred)
    program = operations(model, graph, float)
    for rescales in (False, True):
        variances, shares, first_sum = _variances(program, rescales)
        entering = (variances[each.inputs[0]] for each in program if each.dual)
        if (wrong := next((each for each in entering if not abs(each - 1) < _UNIT), None)) is None:
            return Wiring(chain_of(graph, shares), first_sum if rescales else None)
    raise _refusal(
        f"an activation gets the variance {wrong:.6g}, where shaping needs 1",
        "take out the cw, cr, cvo or scale() that changes it, or put rms_norm() before the activation",
    )


def _require_shapeable(graph: Graph, is_centred: bool) -> None:
    if not any(isinstance(node.layer, layers.act) for node in graph):
        raise _refusal("it has no activation", f"put act() in it, with a {arg.depth} of 1 or more")
    has_mean = [False]
    for node in graph[1:]:
        layer, means = node.layer, sum(has_mean[each] for each in node.inputs)
        has_mean.append(not is_centred if isinstance(layer, layers.act) else bool(means) and not node.is_centred)
        if isinstance(layer, layers.multiply):
            raise _refusal(
                "a gate adds the slopes of its two factors, so κ′(1) at least doubles there however σ is shaped",
                "leave σ as it is, with the gate in a residual branch after a norm, and check that with propagate",
            )
        if isinstance(layer, layers.dense) and layer.cb != 0:
            raise _refusal("shaping sets every bias to 0, and a layer has a cb of its own", "take that out")
        if (isinstance(layer, layers.layer_norm) and means) or (isinstance(layer, layers.add) and means > 1):
            raise _refusal(
                f"TAT leaves the activation a mean, through which {node.name} changes κ′(1) from 1",
                f"put dense() between them, or use {named('--shaping', 'dks')}, whose mean is 0",
            )


def _variances(program: list[Operation], rescales: bool) -> tuple[list[float], list[list[float]], float | None]:
    """Each node's variance and its inputs' shares in it, and the first sum that is not 1."""
    signals, shares, first_sum = [Signal(1.0)], [list[float]()], None
    for operation in program:
        found = operation(signals, Means(square=1.0, slope=1.0))
        variance, inputs = float(found.variance), zip(found.gains, operation.inputs, strict=True)
        shares.append([gain * signals[each].variance / variance if variance else 0.0 for gain, each in inputs])
        if isinstance(operation.layer, layers.add) and abs(variance - 1) > _UNIT:
            first_sum, variance = first_sum or variance, 1.0 if rescales and 0 < variance < math.inf else variance
        signals.append(Signal(min(variance, 1e150)))
    return [signal.variance for signal in signals], shares, first_sum


def chain_of(graph: Graph, shares: list[list[float]]) -> Chain:
    """`shares` has, for each node, the shares of its inputs in its variance."""
    dominators = dominators_of({index: node.inputs for index, node in enumerate(graph)})
    before = [each or 0 for each in dominators.values()]  # For a join, the node at which its branches part.

    def between(start: int, end: int) -> Chain:
        found: list[tuple[tuple[float, Chain], ...] | None] = []
        while end > start:
            if isinstance(graph[end].layer, layers.act):
                found.append(None)
            elif len(ends := graph[end].inputs) > 1:
                found.append(tuple(zip(shares[end], (between(before[end], each) for each in ends), strict=True)))
            end = before[end]
        return tuple(reversed(found))

    return between(0, len(graph) - 1)


def _refusal(fault: str, cure: str) -> UndecidedError:
    return UndecidedError("no-solution", f"this network cannot be shaped: {fault}; {cure}")
