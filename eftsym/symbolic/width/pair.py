"""The terms in 1/n for two inputs of the calibrated stack, in coordinates that stay regular up to u = ±1.

With variances 1 and correlation c, a = (X + Y)/√(2(1 + c)) and b = (X − Y)/√(2(1 − c)) are independent standard
Gaussians. A sample kernel changes their covariance to [[1 + e₁, e₃], [e₃, 1 + e₂]]. The mean of e is m/n, and its
covariance S/n. A neuron's outputs σ(X) and σ(Y) are whitened in the same way, with C_W taken into σ. Swapping the two
inputs changes the sign of b and of e₃, so whatever is odd in those is 0.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from eftsym.symbolic.rules import C_B, C_W
from eftsym.symbolic.width.moments import Index
from eftsym.symbolic.width.neuron import Mean, Neuron
from eftsym.symbolic.width.tangent import (
    BIAS_RATE,
    NTK_SHIFT,
    THETA,
    TRANSPOSED,
    WEIGHT_RATE,
    A,
    B,
    FiniteLayer,
    neuron_terms,
)
from eftsym.symbolic.width.total_cumulance import Coefficient, next_coefficients

SUM, DIFFERENCE, LEFT, RIGHT = FUNCTIONS = sympy.symbols("sum difference left right")
"""The two whitened outputs, and the slopes σ′(X) and σ′(Y)."""
E1, E2, E3 = sympy.symbols("e_1:4")
RISE, GAP = sympy.symbols("rise gap")
"""(1 + c)/2 and (1 − c)/2, after the layer."""

M1, M2, S11, S12, S22, S33 = KERNEL_STATE = sympy.symbols("m_1 m_2 S_11 S_12 S_22 S_33")
D1, D2, F_AA, F_AB, F_BB = sympy.symbols("D_1 D_2 F_aa F_ab F_bb")

_KERNEL: dict[Index, Symbol] = {
    (1, 0, 0): M1,
    (0, 1, 0): M2,
    (2, 0, 0): S11,
    (1, 1, 0): S12,
    (0, 2, 0): S22,
    (0, 0, 2): S33,
}
_TANGENT: dict[Index, Symbol] = {(0, 0, 0, 1): NTK_SHIFT, (1, 0, 0, 1): D1, (0, 1, 0, 1): D2, (0, 0, 0, 2): A}
_CROSSED = {(0, 0): F_AA, (0, 1): F_AB, (1, 1): F_BB}
_KERNEL_TERMS = {(0, 0): SUM**2, (1, 1): DIFFERENCE**2, (0, 1): SUM * DIFFERENCE}
"""Without the bias, which is a constant and moves no cumulant but the limit."""


class PairRecursion(NamedTuple):
    """`formulas` take each symbol of the state to its next value. They also hold the `averages`, RISE, GAP and C_b."""

    formulas: dict[Symbol, Expr]
    averages: dict[Symbol, Mean]


@cache
def pair_recursion(ntk: bool) -> PairRecursion:
    """That of m and S, and with `ntk` also of Θ, its term in 1/n, A, B, D and F.

    >>> formulas, averages = pair_recursion(False)
    >>> formulas[S33].xreplace(averages).coeff(S33)
    Mean(difference*sum, 1, 1)**2
    """
    formulas = _with_tangent() if ntk else _stepped(Neuron(2, FUNCTIONS, _KERNEL_TERMS), _KERNEL)
    swapped = {mean: _by_symmetry(mean) for formula in formulas.values() for mean in formula.atoms(Mean)}
    means = sorted({each for value in swapped.values() for each in value.atoms(Mean)}, key=_name)
    symbols = {mean: Symbol(_name(mean)) for mean in means}
    named = {mean: value.xreplace(symbols) for mean, value in swapped.items()}
    return PairRecursion(
        {symbol: formula.xreplace(named) for symbol, formula in formulas.items()},
        {symbol: mean for mean, symbol in symbols.items()},
    )


def statistics(function: Expr) -> tuple[Expr, Expr]:
    """n times the shift of its mean, and n times its variance, for a function of E1, E2 and E3.

    >>> statistics(sympy.log(1 + E2))
    (-S_22/2 + m_2, S_22)
    """

    def response(index: Index, derivative: Index, power: int) -> Expr:
        if index != (1, 0, 0) or power:
            return S.Zero
        return function.diff(*zip((E1, E2, E3), derivative, strict=True)).xreplace({E1: 0, E2: 0, E3: 0})

    derived = next_coefficients(3, 1, lambda each: _KERNEL.get(each.cumulant, 0), response)
    return derived[Coefficient((1, 0, 0), 1)], derived[Coefficient((2, 0, 0), 1)]


def ntk_variance() -> Expr:
    """n Var H_ii."""
    return A + _tangent_layer().own_variance()


def _stepped(neuron: Neuron, names: Mapping[Index, Symbol]) -> dict[Symbol, Expr]:
    derived = neuron.next_coefficients({Coefficient(index, 1): symbol for index, symbol in names.items()})
    return {symbol: derived[Coefficient(index, 1)] for index, symbol in names.items()}


def _tangent_layer() -> FiniteLayer:
    _, term = neuron_terms(RISE * SUM**2 - GAP * DIFFERENCE**2, LEFT * RIGHT)
    term = term.xreplace({C_W: 1, WEIGHT_RATE: 1, BIAS_RATE: C_B})
    return FiniteLayer([SUM, DIFFERENCE], (LEFT, RIGHT), _KERNEL_TERMS, term, _CROSSED | {(1, 0): -F_AB}, TRANSPOSED)


def _with_tangent() -> dict[Symbol, Expr]:
    layer = _tangent_layer()
    formulas = _stepped(layer, {(*index, 0): symbol for index, symbol in _KERNEL.items()} | _TANGENT)
    formulas |= {THETA: layer.next_ntk(), B: layer.next_off_diagonal(), TRANSPOSED: layer.next_transposed()}
    formulas |= {symbol: layer.next_crossed(*pair) for pair, symbol in _CROSSED.items()}
    return {symbol: formula.xreplace({C_W: 1}) for symbol, formula in formulas.items()}


def powers(mean: Mean) -> Index:
    """Of the four FUNCTIONS in its monomial."""
    found = mean.monomial.as_powers_dict()
    return tuple(int(found[each]) for each in FUNCTIONS)


def _by_symmetry(mean: Mean) -> Expr:
    """An average equals its image under the swap. Of the two, the one with more of the left slope is kept."""
    _, differences, left, right = powers(mean)
    sign = (-1) ** (differences + mean.orders[1])
    image = sign * Mean(mean.monomial.xreplace({LEFT: RIGHT, RIGHT: LEFT}), *mean.orders)
    return mean if left > right else image if left < right else (mean + image) / 2


def _name(mean: Mean) -> str:
    return "mean_{}{}{}{}_{}{}".format(*powers(mean), *mean.orders)
