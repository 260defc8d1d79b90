"""What each layer does to a wide network's state. Every formula of a recursion in depth comes from here.

A point is one position of one input. The state is a function of points, so a variance is the covariance of a point
with itself and needs no rule of its own, and a layer that mixes positions reads its input at other points. A layer
that joins branches takes a state for each.

>>> BLOCK.covariance(A, B), BLOCK.ntk(A, B)
(C_W*product_1_2 + C_b, C_W*Theta_1_2*slopes_1_2 + C_W*product_1_2 + C_b)
"""

from collections.abc import Callable
from functools import partial, reduce, singledispatch
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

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
    vertex: Callable[[Point], Expr]
    """n times the variance of K(a, a) between networks of width n"""


def named(name: str, *points: Point) -> Symbol:
    return Symbol("_".join([name, *("p".join(map(str, point)) for point in sorted(points))]))


def unknown(suffix: str = "") -> State:
    """A state whose entries are symbols. The suffix tells branches apart."""
    return State(*(partial(named, name + suffix) for name in ("K", "Theta", "m", "V")))


INPUT = unknown()

# The Gaussian averages that the `Dual` supplies, at the covariance of the activation's input. A formula holds those of
# one activation, so a network is taken through one activation at a time.
product = partial(named, "product")
"""E σ(a) σ(b)"""
slopes = partial(named, "slopes")
"""E σ′(a) σ′(b)"""
average = partial(named, "average")
"""E σ(a)"""
square_spread = partial(named, "square_spread")
"""Var σ(a)²"""
square_rate = partial(named, "square_rate")
"""d E σ(a)² / dK(a, a)"""


@singledispatch
def rule(layer: Layer, *inputs: State) -> State:
    """The state after a layer."""
    raise NotImplementedError(f"{layer} has no rule")


@rule.register
def _dense(layer: dense, z: State) -> State:
    cw, cb = _given(layer.cw, C_W), _given(layer.cb, C_B)
    weight_rate, bias_rate = _given(layer.weight_rate, cw), _given(layer.bias_rate, cb)
    return State(
        covariance=lambda a, b: cb + cw * z.covariance(a, b),
        ntk=lambda a, b: bias_rate + weight_rate * z.covariance(a, b) + cw * z.ntk(a, b),
        mean=lambda a: S.Zero,
        vertex=lambda a: cw**2 * z.vertex(a),
    )


@rule.register
def _act(layer: act, z: State) -> State:
    return State(
        covariance=product,
        ntk=lambda a, b: slopes(a, b) * z.ntk(a, b),
        mean=average,
        # The law of total variance: the noise of this layer's own neurons, and that of K carried forward.
        vertex=lambda a: square_spread(a) + square_rate(a) ** 2 * z.vertex(a),
    )


@rule.register
def _serial(layer: serial, z: State) -> State:
    return reduce(lambda state, step: rule(step, state), layer.walk(), z)


def _given(value: object, default: Expr) -> Expr:
    return default if value is None else sympy.sympify(value, strict=True)


BLOCK = rule(serial(act(), dense()), INPUT)
"""What the plain stack repeats."""

# One input through that block.
SECOND, SLOPE, RATE, SPREAD, VERTEX = product(A, A), slopes(A, A), square_rate(A), square_spread(A), INPUT.vertex(A)
NEXT_VARIANCE, NEXT_NTK, NEXT_VERTEX = BLOCK.covariance(A, A), BLOCK.ntk(A, A), BLOCK.vertex(A)
CHI_PARALLEL = NEXT_VARIANCE.diff(SECOND) * RATE
CHI_PERP = NEXT_NTK.diff(INPUT.ntk(A, A))
