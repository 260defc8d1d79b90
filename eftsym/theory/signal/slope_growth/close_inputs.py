"""Two inputs of one mean square, at a correlation u near 1, through a network. Each is the same at all positions."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import sympy
from flint import arb
from sympy import Expr

from eftsym.activation.reading import read_formula
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, SQUARED_SLOPE, dual_of
from eftsym.network import layers
from eftsym.network.arguments import exact
from eftsym.network.layers import Layer
from eftsym.network.model import Model
from eftsym.symbolic import rules
from eftsym.symbolic.expansions import NoLawError
from eftsym.symbolic.rules import A, B, State
from eftsym.theory.signal.slope_growth.average_terms import average

AVERAGES = MEAN, SECOND_MOMENT, SQUARED_SLOPE
_LARGEST_FORMULA = 1_500
_MOST_LAYERS = 400


class Signal(NamedTuple):
    """The mean square and the mean over the channels, and `tangent`, which is dK/du at u = 1."""

    variance: Any
    mean: Any
    tangent: Any


Averages = Callable[[layers.act, sympy.Symbol, Expr], Expr]
"""From an activation's layer, one of AVERAGES and the variance."""
_State = TypeVar("_State")


def through(layer: Layer, signal: _State, step: Callable[[Layer, Sequence[_State]], _State]) -> _State:
    """`step` takes a single layer, or the joining of branches."""
    if isinstance(layer, layers.residual):
        return through(_as_sum(layer), signal, step)
    if isinstance(layer, layers.Join):
        return step(layer, [through(branch, signal, step) for branch in layer.steps])
    if not isinstance(layer, layers.Compound):
        return step(layer, [signal])
    for _ in range(layer.times if isinstance(layer, layers.repeat) and layer.steps else 1):
        for each in layer.steps:
            signal = through(each, signal, step)
    return signal


@lru_cache(maxsize=256)
def _as_sum(layer: layers.residual) -> layers.add:
    return layer.as_sum


def has_dropout(network: Layer) -> bool:
    """It parts even equal inputs, so there is no slope at 1."""
    return any(isinstance(layer, layers.dropout) and layer.p != 0 for layer in network.parts())


def _inputs(count: int) -> list[Signal]:
    return [Signal(*sympy.symbols(f"q{number} m{number} d{number}", real=True)) for number in range(count)]


@lru_cache(maxsize=1024)
def local_rule(layer: Layer, count: int) -> Signal:
    """The layer's rule and its derivative in u, in the symbols of `_inputs` and AVERAGES."""
    inputs, covariances = _inputs(count), sympy.symbols(f"K0:{count}")

    def state(signal: Signal, covariance: Expr) -> State:
        return State(lambda a, b: signal.variance if a == b else covariance, lambda a, b: 0, lambda a: signal.mean)

    after = rules.rule(layer, *map(state, inputs, covariances))
    variance, mean, covariance = (
        sympy.S(entry).replace(rules.mixed, lambda _, mixed: _gain(layer) * mixed)
        for entry in (after.covariance(A, A), after.mean(A), after.covariance(A, B))
    )
    tangent = sum(covariance.diff(each) * signal.tangent for each, signal in zip(covariances, inputs, strict=True))
    tangent += covariance.diff(rules.product(A, B)) * SQUARED_SLOPE * inputs[0].tangent  # Price's theorem
    at_one = {each: signal.variance for each, signal in zip(covariances, inputs, strict=True)}
    at_one |= {rules.product(A, A): SECOND_MOMENT, rules.average(A): MEAN}
    return Signal(*(entry.xreplace(at_one) for entry in (variance, mean, tangent)))


def _gain(layer: Layer) -> Expr:
    """What a map of the positions does to a constant. All but the Fourier layer take means."""
    if not isinstance(layer, layers.fourier):
        return sympy.S.One
    formula = read_formula(layer.cr, variable="f").expression if isinstance(layer.cr, str) else exact(layer.cr)
    value = formula.xreplace(dict.fromkeys(formula.free_symbols, sympy.S.Zero))
    if not (value.is_finite and value.is_nonnegative):
        raise InputError("bad-layer", "cr of fourier() must be finite and at least 0 at f = 0, the mode of a constant")
    return value


def _no_variance() -> InputError:
    return InputError("zero", "the signal is 0 before a norm or at the output, so it has no correlation")


def averages_in(model: Model) -> Averages:
    return lambda layer, kind, variance: average(model.activation_of(layer), kind, variance)


def in_formulas(averages: Averages, steps: Sequence[Layer], signal: Signal) -> Signal:
    budget = iter(range(_MOST_LAYERS))

    def step(layer: Layer, inputs: Sequence[Signal]) -> Signal:
        values = dict(zip(sympy.flatten(_inputs(len(inputs))), sympy.flatten(inputs), strict=True))
        if isinstance(layer, layers.act):
            if (variance := sympy.cancel(inputs[0].variance)) == 0:
                raise NoLawError("an activation has the input 0")
            values |= {kind: averages(layer, kind, variance) for kind in AVERAGES}
        found = Signal(*(entry.xreplace(values) for entry in local_rule(layer, len(inputs))))
        if next(budget, None) is None or size_of(found.variance) > _LARGEST_FORMULA:
            raise NoLawError("the formula of its variance is too long")
        return found

    found = through(layers.serial(*steps), signal, step)
    if found.variance == 0 or any(entry.has(sympy.nan, sympy.zoo) for entry in found):
        raise _no_variance()
    return found


def size_of(formula: Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(formula))


def log_slope(model: Model, nudge: float = 0.0) -> float:
    """ln μ of a finite network, in doubles. It raises OverflowError. `nudge` is a relative change of each E σ²."""
    if model.network.count(Layer) > limits.NETWORK_LAYERS:
        raise InputError("too-large", f"with its repeats unrolled, a network may have {limits.NETWORK_LAYERS:,} layers")
    compiled: dict[int, tuple[Layer, Callable[..., Any]]] = {}  # A hash of a layer would walk through all of it.

    def step(layer: Layer, inputs: Sequence[Signal]) -> Signal:
        if id(layer) not in compiled:
            compiled[id(layer)] = layer, _in_doubles(layer, len(inputs))
        mean = second = slope = 0.0
        if isinstance(layer, layers.act):
            mean, second, _, slope, _ = dual_of(model.activation_of(layer)).means(inputs[0].variance).tolist()
            if inputs[0].variance and not second:
                raise OverflowError
        found = Signal(*compiled[id(layer)][1](inputs, mean, second * (1 + nudge), slope))
        if isinstance(found.variance, complex):
            raise _no_variance()
        if not (found.variance == 0 or 1e-290 < found.variance < 1e290):
            raise OverflowError
        return found

    try:
        # The tangent is a ball only because a ball's exponent has no limit.
        variance, _, tangent = through(model.network, Signal(1.0, 0.0, arb(1)), step)
    except ZeroDivisionError:
        raise _no_variance() from None
    if not variance:
        raise _no_variance()
    slope = arb(tangent) / variance
    return -math.inf if slope.is_zero() else float(slope.mid().log()) if slope.is_finite() else math.inf


@lru_cache(maxsize=1024)
def _in_doubles(layer: Layer, count: int) -> Callable[..., Any]:
    arguments = [[list(each) for each in _inputs(count)], *AVERAGES]
    return sympy.lambdify(arguments, list(local_rule(layer, count)), "math", docstring_limit=0)
