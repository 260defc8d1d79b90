"""Two inputs of one mean square, at a correlation u near 1, through a network. Each is the same at all positions."""

import math
from collections.abc import Callable, Sequence

import sympy
from flint import arb
from sympy import Expr

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, SQUARED_SLOPE
from eftsym.network import layers
from eftsym.network.layers import Layer
from eftsym.network.model import Model
from eftsym.symbolic.equal_variances import MEANS, Means, Signal, formulas_of, input_symbols
from eftsym.symbolic.expansions import NoLawError
from eftsym.symbolic.nodes import node_rule
from eftsym.theory.signal.one_position import Operation, at_one_position, operation_of
from eftsym.theory.signal.slope_growth.average_terms import average
from eftsym.theory.signal.written_layers import through

_LARGEST_FORMULA = 1_500
_MOST_LAYERS = 400


Averages = Callable[[layers.act, sympy.Symbol, Expr], Expr]
"""From an activation's layer, the kind of average and the variance."""


def _no_variance() -> InputError:
    return InputError("zero", "the signal is 0 before a norm or at the output, so it has no correlation")


def averages_in(model: Model) -> Averages:
    return lambda layer, kind, variance: average(model.activation_of(layer), kind, variance)


def in_formulas(averages: Averages, steps: Sequence[Layer], variance: Expr, mean: Expr) -> Signal:
    """From inputs with this variance and mean. Only the tangent stands for the covariance."""
    budget = iter(range(_MOST_LAYERS))

    def step(layer: Layer, inputs: Sequence[Signal]) -> Signal:
        layer = at_one_position(layer) if isinstance(layer, layers.Mixing) else layer
        symbols = sympy.flatten(input_symbols(len(inputs)))
        values = dict(zip(symbols, (entry for each in inputs for entry in each[:4]), strict=True))
        if isinstance(layer, layers.act):
            if (variance := sympy.cancel(inputs[0].variance)) == 0:
                raise NoLawError("an activation has the input 0")
            kinds = {MEANS.average: MEAN, MEANS.square: SECOND_MOMENT, MEANS.slope: SQUARED_SLOPE}
            values |= {symbol: averages(layer, kind, variance) for symbol, kind in kinds.items()}
        rule = formulas_of(layer, len(inputs))._replace(covariance=sympy.S.Zero)
        found = Signal(*(sympy.S(entry.xreplace(values)) for entry in rule[:4]))
        if next(budget, None) is None or size_of(found.variance) > _LARGEST_FORMULA:
            raise NoLawError("the formula of its variance is too long")
        return found

    found = through(layers.serial(*steps), Signal(variance, 0, mean, variance), step)
    if found.variance == 0 or sympy.Tuple(*found[:4]).has(sympy.nan, sympy.zoo):
        raise _no_variance()
    return found


def size_of(formula: Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(formula))


def log_slope(model: Model, nudge: float = 0.0) -> float:
    """ln μ of a finite network, in doubles. It raises OverflowError. `nudge` is a relative change of each E σ²."""
    if model.network.count(Layer) > limits.NETWORK_LAYERS:
        raise InputError("too-large", f"with its repeats unrolled, a network may have {limits.NETWORK_LAYERS:,} layers")
    made: dict[int, Operation] = {}  # A hash of a layer would walk through all of it.

    def step(layer: Layer, inputs: Sequence[Signal]) -> Signal:
        if id(layer) not in made:
            made[id(layer)] = operation_of(model, layer, node_rule(layer, (False,) * len(inputs)), float)
        operation, means = made[id(layer)], Means()
        if operation.dual:
            mean, second, _, slope, _ = operation.dual.means(inputs[0].variance).tolist()
            if inputs[0].variance and not second:
                raise OverflowError
            means = Means(second * (1 + nudge), 0, mean, slope)
        found = operation(inputs, means)
        if isinstance(layer, layers.layer_norm | layers.rms_norm) and not found.gains[0]:
            raise _no_variance()
        if not (found.variance == 0 or 1e-290 < found.variance < 1e290):
            raise OverflowError
        if arb(found.tangent).is_finite():
            return found
        # 0·∞ is 0: a jump does not part equal inputs, and a layer without weights makes them equal.
        parts = zip(found.gains, (each.tangent for each in inputs), strict=True)
        return found._replace(tangent=sum(gain * each for gain, each in parts if not (gain == 0 or each == 0)))

    # The tangent is a ball only because a ball's exponent has no limit.
    output = through(at_one_position(model.network), Signal(1.0, tangent=arb(1)), step)
    if not output.variance:
        raise _no_variance()
    slope = arb(output.tangent) / output.variance
    return -math.inf if slope.is_zero() else float(slope.mid().log()) if slope.is_finite() else math.inf
