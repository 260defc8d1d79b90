"""The rules for two inputs of equal variance that are the same at every position, in any kind of number."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import sympy
from flint import arb

from eftsym.gaussian.dual import Dual, dual_of
from eftsym.network import layers
from eftsym.network.arguments import exact
from eftsym.network.graph import Graph
from eftsym.network.layers import Layer
from eftsym.network.model import Model
from eftsym.symbolic.nodes import AVERAGE, PRODUCT, SLOPES, NodeRule, inverse_roots, numbered, rule_at
from eftsym.symbolic.rules import SAME
from eftsym.theory.signal.mixing import kept_modes

_SQUARE = sympy.Symbol("square")
_ROUNDING = 2.0**-49


class Signal(NamedTuple):
    """`gains` are the derivatives of an input's own NTK in that of each of the node's inputs."""

    variance: Any
    covariance: Any
    mean: Any
    gains: Sequence[Any] = ()


class Operation(NamedTuple):
    layer: Layer
    inputs: tuple[int, ...]
    constants: list[Any]
    dual: Dual | None
    function: Callable[..., Any]

    def __call__(self, signals: Sequence[Signal], averages: Sequence[Any] = (0, 0, 0, 0)) -> Signal:
        """From the signals of all earlier nodes. An activation needs E σ², E σσ, E σ and E σ′²."""
        return Signal(*self.function(self.constants, [signals[each] for each in self.inputs], *averages))


def operations(model: Model, graph: Graph, number: Callable[[sympy.Expr], Any]) -> list[Operation]:
    """For each node after the input, of a graph without positions. `number` converts the layers' constants."""

    @cache
    def made(layer: Layer, rule: NodeRule) -> tuple[list[Any], Dual | None, Callable[..., Any]]:
        dual = dual_of(model.activation_of(layer)) if isinstance(layer, layers.act) else None
        return [number(exact(getattr(layer, each.name))) for each in rule.constants], dual, _at_equal_variances(rule)

    nodes = enumerate(graph[1:], 1)
    return [Operation(node.layer, node.inputs, *made(node.layer, rule_at(graph, index))) for index, node in nodes]


def gains_of(rule: NodeRule) -> list[sympy.Expr]:
    """The NTK's rule is linear in the inputs' NTKs, and these factors carry a squared gradient backwards."""
    return [rule.ntk.diff(each) for each in numbered("T", rule.arity)]


@cache
def _at_equal_variances(rule: NodeRule) -> Callable[..., Any]:
    sides = (numbered(name, len(rule.features)) for name in ("first", "second"))
    features = {symbol: feature for side in sides for symbol, feature in zip(side, rule.features, strict=True)}
    variances, covariances, means, unused = (numbered(name, rule.arity) for name in "qKmT")
    own = features | dict(zip(covariances, variances, strict=True)) | {SAME: sympy.S.One, PRODUCT: _SQUARE}
    gains = [gain.xreplace(own) for gain in gains_of(rule)]
    formulas = [rule.covariance.xreplace(own), rule.covariance.xreplace(features | {SAME: 0}), rule.mean, gains]
    inputs = list(zip(variances, covariances, means, unused, strict=True))
    symbols = [rule.constants, inputs, _SQUARE, PRODUCT, AVERAGE, SLOPES]
    return sympy.lambdify(symbols, formulas, [{"inverse_root": _inverse_root}], use_imps=False, docstring_limit=0)


def _inverse_root(value: Any, size: Any) -> Any:
    if not isinstance(value, arb):
        return inverse_roots(value, size)
    return arb(0) if value <= _ROUNDING * size else value.rsqrt()


def at_one_position(layer: Layer) -> Layer:
    """What the layer does to a signal that is the same at every position, away from the borders."""
    if isinstance(layer, layers.fourier):
        return layers.dense(float(kept_modes(layer, (1,))[1][0]), 0)
    if isinstance(layer, layers.Mixing):
        return layer.weights or layers.scale(1)
    if not isinstance(layer, layers.Compound):
        return layer
    steps = map(at_one_position, layer.steps)
    if isinstance(layer, layers.residual):
        return layers.residual(*steps, skip=layer.skip, branch=layer.branch)
    return layers.repeat(layer.times, *steps) if isinstance(layer, layers.repeat) else type(layer)(*steps)


def named_steps(network: Layer, graph: Graph) -> dict[int, str]:
    """The nodes that the whole signal passes through: the input, each layer outside branches, and each join."""
    ends, earliest = [], len(graph)
    for index in range(len(graph) - 1, -1, -1):
        layer = graph[index].layer
        if earliest >= index and not (isinstance(layer, layers.Mixing) and layer.weights):
            ends.append(index)
        earliest = min((earliest, *graph[index].inputs))
    return dict(zip(reversed(ends), ["input", *_names(network, ())], strict=True))


def _names(layer: Layer, repetitions: tuple[int, ...]) -> Iterator[str]:
    if isinstance(layer, layers.serial):
        for step in layer.steps:
            yield from _names(step, repetitions)
    elif isinstance(layer, layers.repeat):
        for number in range(1, 1 + layer.times * bool(layer.steps)):
            for step in layer.steps:
                yield from _names(step, (*repetitions, number))
    elif not isinstance(layer, layers.identity):
        name = type(layer).__name__
        yield f"{name} #{'.'.join(map(str, repetitions))}" if repetitions else name
