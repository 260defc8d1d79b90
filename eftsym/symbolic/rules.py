"""What each layer does to a wide network's state. Every formula of a recursion in depth comes from here.

A point is one position of one input. The state is a function of points, so a variance is the covariance of a point
with itself and needs no rule of its own. A layer that joins branches takes a state for each, or their common input.

>>> BLOCK.covariance(A, B), BLOCK.ntk(A, B)
(C_W*product_1_2 + C_b, C_W*Theta_1_2*slopes_1_2 + C_W*product_1_2 + C_b)
"""

from collections.abc import Callable
from functools import partial, reduce, singledispatch
from itertools import permutations
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from eftsym.network import layers
from eftsym.network.arguments import exact
from eftsym.network.layers import Layer, act, dense, serial

Point = tuple[int, ...]
"""The number of an input, and then a position in it."""

A, B = (1,), (2,)
C_W, C_B = sympy.symbols("C_W C_b", positive=True)


class State(NamedTuple):
    """Averages over the channels of a signal z."""

    covariance: Callable[[Point, Point], Expr]
    """K, the mean of z(a) z(b)"""
    ntk: Callable[[Point, Point], Expr]
    mean: Callable[[Point], Expr]


def named(name: str, *points: Point) -> Symbol:
    return Symbol("_".join([name, *("p".join(map(str, point)) for point in sorted(points))]))


def unknown(suffix: str = "") -> State:
    """A state whose entries are symbols. The suffix tells branches apart."""
    return State(*(partial(named, name + suffix) for name in ("K", "Theta", "m")))


INPUT = unknown()

# The Gaussian averages that the `Dual` supplies, at the covariance of the activation's input. A formula holds those of
# one activation, so a network is taken through one activation at a time.
product = partial(named, "product")
"""E σ(a) σ(b)"""
slopes = partial(named, "slopes")
"""E σ′(a) σ′(b)"""
average = partial(named, "average")
"""E σ(a)"""
square_rate = partial(named, "square_rate")
"""d E σ(a)² / dK(a, a)"""

mixed = sympy.Function("mixed")
"""mixed(name, entry) is a layer's linear map of the positions, which `network.windows` and `theory.signal` give."""
SAME = Symbol("same")
"""1 where the points A and B are the same position of the same input, and else 0."""


@singledispatch
def rule(layer: Layer, *inputs: State) -> State:
    """The state after a layer."""
    raise NotImplementedError(f"{layer} has no rule")


@rule.register
def _dense(layer: dense, z: State) -> State:
    cw, cb = _given(layer.cw, C_W), _given(layer.cb, C_B)
    return weighted(z, cw, cb, _given(layer.weight_rate, cw), _given(layer.bias_rate, cb))


def weighted(z: State, cw: Expr, cb: Expr, weight_rate: Expr, bias_rate: Expr) -> State:
    """The rule of dense(), for constants that may be symbols."""
    return State(
        covariance=lambda a, b: cb + cw * z.covariance(a, b),
        ntk=lambda a, b: bias_rate + weight_rate * z.covariance(a, b) + cw * z.ntk(a, b),
        mean=lambda a: S.Zero,
    )


@rule.register
def _act(layer: act, z: State) -> State:
    return State(covariance=product, ntk=lambda a, b: slopes(a, b) * z.ntk(a, b), mean=average)


@rule.register
def _rms_norm(layer: layers.rms_norm, z: State) -> State:
    return _scaled(z, lambda a: 1 / sympy.sqrt(z.covariance(a, a) + exact(layer.eps)))


@rule.register
def _layer_norm(layer: layers.layer_norm, z: State) -> State:
    centred = State(lambda a, b: z.covariance(a, b) - z.mean(a) * z.mean(b), z.ntk, lambda a: S.Zero)
    return rule(layers.rms_norm(layer.eps), centred)


@rule.register
def _scale(layer: layers.scale, z: State) -> State:
    return _scaled(z, lambda a: exact(layer.c))


@rule.register
def _dropout(layer: layers.dropout, z: State) -> State:
    def gain(a: Point, b: Point) -> Expr:
        kept = 1 - exact(layer.p)
        return 1 / kept if a == b else 1 + SAME * (1 / kept - 1)

    return State(lambda a, b: gain(a, b) * z.covariance(a, b), lambda a, b: gain(a, b) * z.ntk(a, b), z.mean)


@rule.register
def _identity(layer: layers.identity, z: State) -> State:
    return z


@rule.register
def _mixing(layer: layers.Mixing, z: State) -> State:
    mix = partial(mixed, Symbol(type(layer).__name__))
    state = State(lambda a, b: mix(z.covariance(a, b)), lambda a, b: mix(z.ntk(a, b)), lambda a: mix(z.mean(a)))
    return rule(layer.weights, state) if layer.weights else state


@rule.register
def _add(layer: layers.add, *inputs: State) -> State:
    branches = _branches(layer, inputs)

    def covariance(a: Point, b: Point) -> Expr:
        across = (y.mean(a) * z.mean(b) for y, z in permutations(branches, 2))
        return sympy.Add(*(z.covariance(a, b) for z in branches), *across)

    return State(
        covariance, lambda a, b: sum(z.ntk(a, b) for z in branches), lambda a: sum(z.mean(a) for z in branches)
    )


@rule.register
def _concat(layer: layers.concat, *inputs: State) -> State:
    branches = _branches(layer, inputs)

    def averaged(entry: int) -> Callable[..., Expr]:
        return lambda *points: sum(z[entry](*points) for z in branches) / len(branches)

    return State(averaged(0), averaged(1), averaged(2))


@rule.register
def _multiply(layer: layers.multiply, *inputs: State) -> State:
    def times(y: State, z: State) -> State:
        return State(
            covariance=lambda a, b: y.covariance(a, b) * z.covariance(a, b),
            ntk=lambda a, b: y.ntk(a, b) * z.covariance(a, b) + y.covariance(a, b) * z.ntk(a, b),
            mean=lambda a: y.mean(a) * z.mean(a),
        )

    return reduce(times, _branches(layer, inputs))


@rule.register
def _residual(layer: layers.residual, z: State) -> State:
    return rule(layer.as_sum, z)


@rule.register
def _in_order(layer: serial | layers.repeat, z: State) -> State:
    return reduce(lambda state, step: rule(step, state), layer.walk(), z)


def _branches(layer: layers.Join, inputs: tuple[State, ...]) -> tuple[State, ...]:
    return inputs if len(inputs) > 1 else tuple(rule(branch, *inputs) for branch in layer.steps)


def _scaled(z: State, factor: Callable[[Point], Expr]) -> State:
    return State(
        covariance=lambda a, b: factor(a) * factor(b) * z.covariance(a, b),
        ntk=lambda a, b: factor(a) * factor(b) * z.ntk(a, b),
        mean=lambda a: factor(a) * z.mean(a),
    )


def _given(value: object, default: Expr) -> Expr:
    return default if value is None else exact(value)


BLOCK = rule(serial(act(), dense()), INPUT)
"""What the plain stack repeats."""

# One input through that block.
SECOND, SLOPE, RATE = product(A, A), slopes(A, A), square_rate(A)
NEXT_VARIANCE, NEXT_NTK = BLOCK.covariance(A, A), BLOCK.ntk(A, A)
CHI_PARALLEL = NEXT_VARIANCE.diff(SECOND) * RATE
CHI_PERP = NEXT_NTK.diff(INPUT.ntk(A, A))
