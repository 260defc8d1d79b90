"""A network without positions as a program on correlations, for inputs of mean square 1 and mean 0.

One input is taken through the graph first. That fixes every variance, and leaves of each node a weighted mean of
products of earlier correlations, and perhaps an activation's map. `walk` runs this on any form of the correlation.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from flint import arb, ctx

from eftsym.certify.balls import ball, precision
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import Dual, dual_of
from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Arithmetic
from eftsym.symbolic.equal_variances import equal_rule, exact_constants, working_rounding
from eftsym.symbolic.nodes import rule_at

if TYPE_CHECKING:
    from eftsym.gaussian.dual import AtVariance

Value = TypeVar("Value")
Term = tuple[arb, tuple[int, ...]]
"""A weight, and the nodes whose correlations it multiplies."""

_SPARE_BITS = 256  # A norm takes the mean away, which may be nearly all there is.
_ENCLOSED_VARIANCES = 16
_WORST_ERROR = 1e-6
_WIDEST_LOG_VARIANCE = 1e7
_CONSTANT: tuple[Term, ...] = ((arb(1), ()),)


class Step(NamedTuple):
    """The weights of the `terms` sum to 1. No term holds a flat node, one whose correlation is 1 for all inputs."""

    terms: tuple[Term, ...]
    variance: arb
    layer: "AtVariance | None" = None
    error: float = 0.0
    """What the errors of the variances do to the weights, or to the activation's map, relative to them."""
    own: Sequence[arb] = ()
    """The numbers of its rule for the NTK."""

    @property
    def reads(self) -> list[int]:
        return [node for _, factors in self.terms for node in factors]


class _Signal(NamedTuple):
    """One input at a node; and a shadow, which has met every average at the edge of its error."""

    variance: arb
    mean: arb
    shadow_variance: arb
    shadow_mean: arb


class _Builder:
    def __init__(self, model: Model, graph: Graph, arithmetic: Arithmetic) -> None:
        self._model, self._graph, self._arithmetic = model, graph, arithmetic
        self.steps, self._signals = [Step((), arb(1))], [_Signal(arb(1), arb(0), arb(1), arb(0))]
        self._enclosed: set[AtVariance] = set()

    def append(self, index: int) -> None:
        layer, inputs = self._graph[index].layer, self._graph[index].inputs
        try:
            step, signal = self._activated(layer, *inputs) if isinstance(layer, layers.act) else self._mixed(index)
        except (OverflowError, FloatingPointError) as error:
            raise self._out_of_range(index, isinstance(error, OverflowError)) from None
        if not (signal.variance.is_zero() or abs(signal.variance.log()) < _WIDEST_LOG_VARIANCE):
            raise self._out_of_range(index, signal.variance > 1)
        if not step.error < _WORST_ERROR:
            fault = f"the variance is unstable: by {self._place(index)}, its rounding has grown to {step.error:.0e}"
            raise UndecidedError("resolution", f"{fault}; lower {arg.depth}, or add a norm")
        self.steps.append(step)
        self._signals.append(signal)

    def _mixed(self, index: int) -> tuple[Step, _Signal]:
        node, rule = self._graph[index], equal_rule(rule_at(self._graph, index))
        inputs = [*zip(*(self._signals[each] for each in node.inputs), strict=True)]
        constants = _constants(node.layer, ctx.prec)
        point, shadow = rule.at(constants, *inputs[:2]), rule.at(constants, *inputs[2:])
        if not point.variance > sum(map(abs, point.parts)) * working_rounding():
            return Step(_CONSTANT, arb(0), own=point.own), _Signal(*[arb(0)] * 4)
        terms, error = [], 0.0
        for numbers, part, other in zip(rule.terms, point.parts, shadow.parts, strict=True):
            if not part.is_zero():
                weight = (part / point.variance).mid()
                miss = 2 * abs(other / shadow.variance - weight).mid()
                factors = tuple(node.inputs[each] for each in numbers if not self._is_flat(node.inputs[each]))
                terms.append((weight + arb(0, miss), factors))
                error = max(float(miss / weight) if factors else 0.0, error)
        step = Step(tuple(terms), point.variance, None, error, point.own)
        return step, _Signal(point.variance, point.mean, shadow.variance, shadow.mean)

    def _activated(self, written: layers.act, source: int) -> tuple[Step, _Signal]:
        dual, before = dual_of(self._model.activation_of(written)), self._signals[source]
        if before.variance.is_zero():
            mean, second = (arb(each) for each in dual.means(0.0).tolist()[:2])
            return Step(_CONSTANT, second, error=dual.error), _Signal(second, mean, second * (1 + dual.error), mean)
        layer = self._at_variance(dual, before.variance)
        (mean, second), (other_mean, other_second) = map(layer.means, (before.variance, before.shadow_variance))
        lesser_mean = other_mean.mid() - other_mean.rad() * mean.mid().sgn()
        signal = _Signal(second.mid(), mean.mid(), (other_second * (1 + working_rounding())).upper(), lesser_mean.mid())
        if dual.activation.structure.is_constant:
            return Step(_CONSTANT, signal.variance), signal
        # The map is that of a rounded variance, and is normalised by means that have an error.
        moved = abs(before.shadow_variance / before.variance - 1) + self._arithmetic.epsilon
        error = second.rad() / (second - mean * mean).mid()
        error += 0 if dual.activation.structure.homogeneous else 2 * moved
        terms = _CONSTANT if self._is_flat(source) else ((arb(1), (source,)),)
        return Step(terms, signal.variance, layer, abs(float(error))), signal

    def _at_variance(self, dual: Dual, variance: arb) -> "AtVariance":
        """The first variances have their means enclosed. Later ones take them in doubles, which is far quicker."""
        layer = dual.at_variance(variance, self._arithmetic, True)
        if layer in self._enclosed or len(self._enclosed) < _ENCLOSED_VARIANCES:
            self._enclosed.add(layer)
            return layer
        if not self._arithmetic.is_double:
            fault = "this needs the kernel in more digits than a double has, and then activations may meet"
            raise UndecidedError("digits", f"{fault} {_ENCLOSED_VARIANCES} variances at most; lower {arg.depth}")
        return dual.at_variance(variance, self._arithmetic, False)

    def _is_flat(self, index: int) -> bool:
        return bool(index) and not self.steps[index].reads

    def _place(self, index: int) -> str:
        count = sum(isinstance(node.layer, layers.act) for node in self._graph[:index])
        return f"{self._graph[index].name}, after {count:,} activation{'s' * (count != 1)}"

    def _out_of_range(self, index: int, is_large: bool) -> UndecidedError:
        power = float(self._signals[self._graph[index].inputs[0]].variance.log_base(10))
        size = f"{10**power:.3g}" if abs(power) < 300 else f"10^{power:.0f}"
        fault, cure = ("overflows", "lower") if is_large else ("dies", "raise")
        message = f"the variance {fault} at {self._place(index)}, where it comes in as {size}"
        return UndecidedError("range", f"{message}; {cure} {arg.cw}, lower {arg.depth}, or add a norm")


@lru_cache(maxsize=4096)
def _constants(layer: layers.Layer, bits: int) -> list[arb]:
    with precision(bits):
        return [ball(each).mid() for each in exact_constants(layer)]


def graph_without_positions(model: Model) -> Graph:
    for layer in model.written.parts():
        if isinstance(layer, layers.Mixing):
            raise InputError("positions", f"{layer} needs positions, which these inputs do not have; gram takes it")
        if isinstance(layer, layers.dropout):
            fault = f"{layer} makes the kernel jump at the correlation 1, where the field has no values"
            raise InputError("dropout", f"{fault}; leave it out, or use gram")
    return model.graph()


def steps_of(model: Model, graph: Graph, arithmetic: Arithmetic) -> tuple[Step, ...]:
    """One for each node."""
    builder = _Builder(model, graph, arithmetic)
    with precision(arithmetic.working_bits + _SPARE_BITS):
        for index in tracked("Following the variance", range(1, len(graph))):
            builder.append(index)
    if builder.steps[-1].variance.is_zero():
        first = next(node for node, step in zip(graph, builder.steps, strict=True) if step.variance.is_zero())
        fault = f"the output has the variance 0, so it cannot be normalised; the first layer to give 0 is {first.name}"
        raise InputError("zero", fault)
    return tuple(builder.steps)


def live_nodes(steps: Sequence[Step]) -> dict[int, int]:
    """Those on which the output's correlation depends, ascending, each with the last one that reads it."""
    last_reader = {len(steps) - 1: len(steps)}
    for index in range(len(steps) - 1, 0, -1):
        for node in steps[index].reads if index in last_reader else ():
            last_reader.setdefault(node, index)
    return dict(sorted(last_reader.items()))


def _mean_in_doubles(terms: list[tuple[arb, Any]]) -> Any:
    return sum(float(weight) * each for weight, each in terms)


class Algebra(NamedTuple):
    """A form of the correlation: 1 in it, the product, an activation's map, and a weighted mean."""

    one: Any
    times: Callable[[Any, Any], Any]
    activated: Callable[[Step, Any], Any]
    mean: Callable[[list[tuple[arb, Any]]], Any] = _mean_in_doubles

    def before_activation(self, step: Step, known: Any) -> Any:
        products = [
            (w, reduce(self.times, (known[each] for each in nodes)) if nodes else self.one) for w, nodes in step.terms
        ]
        return products[0][1] if len(products) == 1 else self.mean(products)


def walk(steps: Sequence[Step], start: Value, algebra: Algebra) -> Iterator[Value]:
    """The correlation at each live node, from the input's. The last is the output's."""
    live, known = live_nodes(steps), {0: start}
    for index in live:
        if index:
            step = steps[index]
            value = algebra.before_activation(step, known)
            known[index] = algebra.activated(step, value) if step.layer and step.reads else value
            for node in {each for each in step.reads if live[each] == index}:
                del known[node]
        yield known[index]


def at_output(steps: Sequence[Step], start: Value, algebra: Algebra) -> Value:
    return reduce(lambda _, value: value, walk(steps, start, algebra))
