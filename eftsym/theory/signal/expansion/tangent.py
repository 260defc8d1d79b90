"""The NTK of one input, its mean's term in 1/n, and its statistics A, B, D and F."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import arb
from sympy import Expr

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.numerics.wide import INFINITY
from eftsym.symbolic import rules
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.tangent import BIAS_RATE, NTK_SHIFT, THETA, WEIGHT_RATE, A, B, D, F, ntk_recursion
from eftsym.theory.signal.expansion.walk import Failure, walk
from eftsym.theory.signal.propagation import BITS, Flow, wide_constant

_DIVERGES_WITH = {(0, 1): (THETA,), (0, 2): (A, B)}
"""These have a term that is a positive multiple of E σ′², or of E σ′⁴."""


class Tangents(NamedTuple):
    """Each has a ball for every layer from 0."""

    ntk: list[arb]
    shift: list[arb]
    A: list[arb]
    B: list[arb]
    D: list[arb]
    F: list[arb]
    failures: list[Failure]


def first_ntk(variance: Expr, cw: Expr, cb: Expr, weight_rate: Expr, bias_rate: Expr) -> Expr:
    """Θ⁰, for the input that gives layer 0 this variance. It is undefined without weights that learn from it."""
    layer = rules.weighted(rules.INPUT, cw, cb, weight_rate, bias_rate)
    square, inner = rules.INPUT.covariance(rules.A, rules.A), rules.INPUT.ntk(rules.A, rules.A)
    if weight_rate == cw:
        return layer.ntk(rules.A, rules.A).subs(inner, 0) - layer.covariance(rules.A, rules.A) + variance
    return layer.ntk(rules.A, rules.A).subs({inner: 0, square: (variance - cb) / cw})


def tangents(
    activation: Activation,
    cw: Sequence[Expr],
    weight_rates: Sequence[Expr],
    bias_rates: Sequence[Expr],
    found: Flow,
    start: Expr,
) -> Tangents:
    """Along the variances of `found`, from Θ⁰ = `start`. C_W and the rates have a value for each step."""
    given = {C_W: cw, WEIGHT_RATE: weight_rates, BIAS_RATE: bias_rates}
    with precision(BITS):
        constants = {symbol: [wide_constant(each) for each in values] for symbol, values in given.items()}
        columns, failures = walk(activation, ntk_recursion(), found, constants, {THETA: wide_constant(start)})
    for failure in failures:
        for symbol in _DIVERGES_WITH.get(failure.average[:2], ()) if failure.diverges else ():
            columns[symbol] = [INFINITY if value.is_nan() else value for value in columns[symbol]]
    return Tangents(columns[THETA], columns[NTK_SHIFT], columns[A], columns[B], columns[D], columns[F], failures)
