"""A network for signals that are the same at every position, and its nodes as operations on two inputs."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import sympy

from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import Dual, dual_of
from eftsym.network import layers
from eftsym.network.arguments import Number, variance
from eftsym.network.graph import Graph, unrolled
from eftsym.network.layers import Layer
from eftsym.network.model import Model
from eftsym.symbolic.equal_variances import Means, Signal, equal_rule, exact_constants
from eftsym.symbolic.nodes import NodeRule, rule_at

_NO_MEANS = Means()


def at_one_position(layer: Layer) -> Layer:
    """What the layer does to such a signal, away from the borders. Only a Fourier layer does not take means."""
    if isinstance(layer, layers.fourier):
        return layers.dense(_at_zero(layer.cr) if isinstance(layer.cr, str) else layer.cr, 0)
    if isinstance(layer, layers.Mixing):
        return layer.weights or layers.scale(1)
    if not isinstance(layer, layers.Compound):
        return layer
    steps = map(at_one_position, layer.steps)
    if isinstance(layer, layers.residual):
        return layers.residual(*steps, skip=layer.skip, branch=layer.branch)
    return layers.repeat(layer.times, *steps) if isinstance(layer, layers.repeat) else type(layer)(*steps)


@lru_cache(maxsize=64)
def _at_zero(cr: str) -> Number:
    """Exactly, and without the compiler that a whole spectrum takes."""
    try:
        value = read_formula(cr, variable="f").expression.xreplace({x: sympy.S.Zero})
    except InputError as error:
        detail = "It can hold no other name." if error.cause == "missing-value" else error.message
        raise InputError(error.cause, f"cr of fourier() is a formula in f. {detail}") from None
    except (TypeError, ValueError):  # SymPy's answer to a comparison with a value that is not real.
        value = sympy.nan
    if not (value.is_number and value.is_finite and value.is_nonnegative):
        fault = "cr of fourier() must be finite and at least 0 at f = 0, the mode of a constant"
        raise InputError("bad-spectrum", f'{fault}; write "… if f > 0 else 0"')
    return variance("cr of fourier() at f = 0", value)


def one_position_graph(network: Layer) -> Graph:
    return unrolled(at_one_position(network), ())


class Operation(NamedTuple):
    layer: Layer
    inputs: tuple[int, ...]
    constants: list[Any]
    dual: Dual | None
    function: Callable[..., Any]

    def __call__(self, signals: Sequence[Signal], means: Means = _NO_MEANS) -> Signal:
        """From the signals of all earlier nodes. Only an activation needs `means`."""
        return Signal(*self.function(self.constants, [signals[each][:4] for each in self.inputs], means))


def operation_of(model: Model, layer: Layer, rule: NodeRule, number: Callable[[sympy.Expr], Any]) -> Operation:
    """`number` converts the layer's constants. It reads the first signals that it is given."""
    dual = dual_of(model.activation_of(layer)) if isinstance(layer, layers.act) else None
    constants = list(map(number, exact_constants(layer)))
    return Operation(layer, tuple(range(rule.arity)), constants, dual, equal_rule(rule).in_numbers)


def operations(model: Model, graph: Graph, number: Callable[[sympy.Expr], Any]) -> list[Operation]:
    """For each node after the input, of a graph without positions."""
    made, nodes = cache(partial(operation_of, model, number=number)), enumerate(graph[1:], 1)
    return [made(node.layer, rule_at(graph, index))._replace(inputs=node.inputs) for index, node in nodes]
