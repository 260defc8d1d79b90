"""The cumulants of the sample variance K̂ of one input, to any order in 1/n."""

from functools import cache
from typing import NamedTuple

import sympy
from flint import fmpq_mpoly, fmpq_mpoly_ctx
from sympy import Expr, Symbol

from eftsym.core.vocabulary import x
from eftsym.symbolic import rules
from eftsym.symbolic.fractions import expression_of
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.total_cumulance import coefficients, next_coefficients


class Average(NamedTuple):
    """The joint cumulant of `squares` copies of σ² and `slopes` copies of σ′², differentiated in the variance K.

    So (1, 0, 0) is E σ², (2, 0, 0) is Var σ², (1, 1, 0) is Cov(σ², σ′²), and (0, 1, 2) is (d/dK)² E σ′².
    """

    squares: int
    slopes: int = 0
    derivatives: int = 0

    @property
    def symbol(self) -> Symbol:
        letter, count = ("c", self.squares) if not self.slopes else ("t" if self.squares else "s", self.slopes)
        return Symbol(f"{letter}_{count}_{self.derivatives}")


class Recursion(NamedTuple):
    """`formulas` take each symbol of the state to its next value. `averages` are what else they hold, but for the
    layer's own constants."""

    formulas: dict[Symbol, Expr]
    averages: list[Average]


def variance_score(order: int, variance: Expr) -> Expr:
    """What turns E f(√K x) into its derivative in K, as a factor of f. It comes from the density, so f may be rough."""
    return sympy.hermite_prob_poly(2 * order, x) / (2 * variance) ** order


def coefficient(cumulant: int, power: int) -> Symbol:
    """That of 1/n^power in a cumulant of K̂."""
    return Symbol(f"K_{cumulant}_{power}")


SHIFT, VERTEX = coefficient(1, 1), coefficient(2, 1)


@cache
def cumulant_recursion(order: int) -> Recursion:
    """
    >>> cumulant_recursion(1).formulas
    {K_1_1: C_W*K_1_1*c_1_1 + C_W*K_2_1*c_1_2/2, K_2_1: C_W**2*K_2_1*c_1_1**2 + C_W**2*c_2_0}
    """
    state = {each: coefficient(each.cumulant[0], each.power) for each in coefficients(1, order)}
    averages = [Average(k, 0, j) for k in range(1, order + 2) for j in range(k == 1, 2 * (order + 1 - k) + 1)]
    symbols = [C_W, *state.values(), *(average.symbol for average in averages)]
    # FLINT's polynomials are a hundred times quicker here than SymPy's expressions.
    ring = dict(zip(symbols, fmpq_mpoly_ctx.get(("x", len(symbols))).gens(), strict=True))
    weight = ring[rules.NEXT_VARIANCE.diff(rules.SECOND)]

    def neuron(index: tuple[int, ...], derivative: tuple[int, ...], power: int) -> fmpq_mpoly:
        """A neuron is exactly Gaussian given K̂, so its cumulants have no terms in 1/n of their own."""
        return 0 * weight if power else weight ** index[0] * ring[Average(index[0], 0, derivative[0]).symbol]

    derived = next_coefficients(1, order, lambda each: ring[state[each]], neuron)
    return Recursion({state[each]: expression_of(formula, symbols) for each, formula in derived.items()}, averages)
