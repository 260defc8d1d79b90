"""Derivatives of κ_L at 1, variances of the field's derivatives, and moments of X_L, as balls."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import sympy
from flint import arb, arb_poly

from eftsym.activation.activation import Activation
from eftsym.certify.balls import ball, bits_for, precision
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import Means, kernel_derivatives
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic import sphere
from eftsym.theory.sphere.graph_derivatives import graph_derivatives, graph_excess_means
from eftsym.theory.sphere.graph_network import GraphNetwork
from eftsym.theory.sphere.law import with_drift
from eftsym.theory.sphere.network import CalibratedStack, SphereNetwork
from eftsym.theory.sphere.odd_moments import excess_means
from eftsym.theory.sphere.powers import COMPOSED_POWERS, composed_law

_SPARE_DIGITS = 7
_RESCUED_DIGITS = 13
_GOOD_BITS, _FAIR_BITS, _FEWEST_BITS = 33, 27, 24
_COMPOSED_FACTORS = (1, 4, 8, 16)
_GRAPH_DEPTHS = 16

_Excesses = Callable[[int, int | None], list[arb]]
"""`excess_means` up to an order, in doubles or in so many digits."""


@dataclass(frozen=True)
class MomentValues:
    """The first two are enclosures for the calibrated stack. The radii of the `moments` are estimates."""

    derivatives: list[arb]
    field_variances: list[arb]
    moments: list[arb]


def moment_values(network: SphereNetwork, dim: int, order: int, digits: int = limits.DOUBLE_DIGITS) -> MomentValues:
    # The powers of X are sums of the means that are known, with terms up to dim^order times as large.
    exact_digits = digits + _SPARE_DIGITS + math.ceil(order * math.log10(dim + order))
    with precision(bits_for(exact_digits)):
        derivatives, excesses = _derivatives(network, dim, order, digits, exact_digits)
        variances = _variances(derivatives, dim, order)
        if network.is_affine:
            moments = [derivatives[0]] * (2 * order)
        else:
            moments = _moments(network, dim, order, excesses, derivatives, digits)
    lists = ((derivatives, order), (variances, order), (moments, 2 * order))
    return MomentValues(*([*values, *[arb.pos_inf()] * (length - len(values))] for values, length in lists))


def derivatives_at_one(network: SphereNetwork, order: int) -> list[arb]:
    """Those of κ_L′(1), κ_L″(1), … that are finite."""
    digits = limits.DOUBLE_DIGITS + _SPARE_DIGITS
    with precision(bits_for(digits)):
        return _derivatives(network, 2, order, limits.DOUBLE_DIGITS, digits)[0]


def _derivatives(
    network: SphereNetwork, dim: int, order: int, digits: int, exact_digits: int
) -> tuple[list[arb], _Excesses]:
    """The κ_L^(s)(1) that are finite, and the way to the odd moments."""
    if isinstance(network, GraphNetwork):
        found = graph_derivatives(network, order, digits if digits <= limits.DOUBLE_DIGITS else exact_digits)
        return found, partial(graph_excess_means, network, dim)
    assert isinstance(network, CalibratedStack)
    one_layer = one_layer_derivatives(network, order, exact_digits)
    return _depth_derivatives(network, one_layer), lambda m, wide: excess_means(network, dim, one_layer[:m], wide)


def _variances(derivatives: Sequence[arb], dim: int, order: int) -> list[arb]:
    rows = _variance_weights(order, dim)[: len(derivatives)]
    return [sum((weight * value for weight, value in zip(row, derivatives, strict=False)), arb(0)) for row in rows]


def variances_by_depth(network: SphereNetwork, dim: int, order: int, depths: Array) -> tuple[Array, Array]:
    """Some or all of these depths, and the variances there in doubles, with a column for each order."""
    from eftsym.runtime.moments import depth_moments  # Loads the code generator.

    if isinstance(network, GraphNetwork):
        # Its numbers may depend on the depth, so each depth is a network of its own.
        others = network.at_depths(
            np.unique(np.geomspace(depths[0], depths[-1], _GRAPH_DEPTHS).round()).astype(int).tolist()
        )
        rows = [_variances(graph_derivatives(each, order, limits.DOUBLE_DIGITS), dim, order) for each in others]
        padded = [[*map(float, row), *[math.inf] * (order - len(row))] for row in rows]
        return np.array([each.depth for each in others]), np.array(padded)
    assert isinstance(network, CalibratedStack)
    finite = [float(value) for value in one_layer_derivatives(replace(network, depth=1), order, limits.DOUBLE_DIGITS)]
    input_slope = float(replace(network, depth=0).dense_slope)
    return depths, depth_moments(finite + [math.inf] * (order - len(finite)), depths, dim, input_slope)[1]


def one_layer_derivatives(network: CalibratedStack, order: int, digits: int) -> list[arb]:
    """Those of κ′(1), κ″(1), … that are finite, or what stands for them where no layer bends the kernel."""
    if network.is_affine:
        with precision(bits_for(digits)):
            return [ball(network.dense_slope), *[arb(0)] * (order - 1)]
    return _enclosed_derivatives(network.activation, network.bias, order, digits)


@lru_cache(maxsize=32)
def _enclosed_derivatives(activation: Activation, bias: sympy.Expr, order: int, digits: int) -> list[arb]:
    means = Means(activation, digits)
    return [means.enclosure(value) for value in kernel_derivatives(means, bias, order)]


def _depth_derivatives(network: CalibratedStack, one_layer: Sequence[arb]) -> list[arb]:
    """By repeated squaring of the Taylor series. No term is negative, so κ′(1) near 1 cancels nothing."""
    length = len(one_layer) + 1

    def composed(outer: arb_poly, inner: arb_poly) -> arb_poly:
        return arb_poly(outer(inner).coeffs()[:length])

    layers = arb_poly([0, *(value / math.factorial(n) for n, value in enumerate(one_layer, 1))])
    series, remaining = arb_poly([0, ball(network.dense_slope)]), network.depth
    while remaining:
        series = composed(layers, series) if remaining % 2 else series
        layers, remaining = composed(layers, layers), remaining // 2
    return [series[n] * math.factorial(n) for n in range(1, length)]


@lru_cache(maxsize=16)
def _variance_weights(order: int, dim: int) -> list[list[int]]:
    return [[_whole(weight, dim) for weight in row] for row in sphere.variance_weights(order)]


def _whole(formula: sympy.Expr, dim: int) -> int:
    return int(formula.xreplace({sphere.d: sympy.Integer(dim)}))


def _moments(
    network: SphereNetwork, dim: int, order: int, excesses: _Excesses, derivatives: Sequence[arb], digits: int
) -> list[arb]:
    """The finite ones: in doubles where they are accurate enough, and otherwise in more digits."""
    count = sum(1 for power in range(1, 2 * order + 1) if power < network.finite_below)
    if not count:
        return []

    def attempt(wide_digits: int | None) -> list[arb]:
        return _powers(dim, count, [arb(1), *derivatives], excesses((count - 1) // 2, wide_digits))

    def accuracy(values: Sequence[arb]) -> int:
        return min(value.rel_accuracy_bits() for value in values)

    spare = 2 + _cancelled_digits(dim, count, derivatives)
    if digits > limits.DOUBLE_DIGITS:
        return attempt(digits + spare)
    moments = attempt(None)
    for factor in _COMPOSED_FACTORS:
        powers, enough = factor * COMPOSED_POWERS, _GOOD_BITS if factor <= 4 else _FAIR_BITS
        if accuracy(moments) < enough and (summed := _summed_over_the_law(network, dim, count, powers)):
            moments = [min(pair, key=arb.rad) for pair in zip(moments, summed, strict=True)]
    if accuracy(moments) < _FEWEST_BITS:
        moments = attempt(_RESCUED_DIGITS + spare)
    if accuracy(moments) < _FEWEST_BITS // 2:
        raise UndecidedError(
            "resolution", "the law's tail is so close to making a moment infinite that it is not known"
        )
    return moments


def _cancelled_digits(dim: int, count: int, derivatives: Sequence[arb]) -> int:
    """`_powers` cancels by (dim/X)^(count − 1). Where that is large, a typical X is 1 + κ_L″(1)/κ_L′(1)."""
    typical = 1 + derivatives[1] / derivatives[0] if len(derivatives) > 1 else arb(1)
    return math.ceil((count - 1) * math.log10(1 + float(dim / typical)))


def _powers(dim: int, count: int, derivatives: Sequence[arb], excesses: Sequence[arb]) -> list[arb]:
    """E X, …, E X^count, from the means of Newton's polynomials on the nodes 0, 1 − d, 1, −d, 2, …"""
    nodes = [k // 2 if k % 2 == 0 else 1 - dim - k // 2 for k in range(count + 1)]
    means = [
        (excesses if k % 2 else derivatives)[k // 2] * _whole(sphere.derivative_weight(k // 2), dim)
        for k in range(count + 1)
    ]
    row, moments = [1], []
    for _ in range(count):
        row = [before + node * same for before, same, node in zip([0, *row], [*row, 0], nodes, strict=False)]
        moments.append(sum((weight * mean for weight, mean in zip(row, means, strict=False)), arb(0)))
    return moments


def _summed_over_the_law(network: SphereNetwork, dim: int, count: int, powers: int) -> list[arb] | None:
    law = composed_law(network, dim, powers + 1, powers)
    if law is None:
        return None
    law = with_drift(network, law)
    masses = [arb(mass, error) for mass, error in zip(law.masses.tolist(), law.mass_errors.tolist(), strict=True)]
    return [network.scale * sum(mass * n**power for n, mass in enumerate(masses)) for power in range(1, count + 1)]
