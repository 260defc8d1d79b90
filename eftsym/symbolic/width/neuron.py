"""One neuron with several Gaussian inputs z^0, z^1, …, and how it answers their covariance, by Price's theorem."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import prod

import sympy
from sympy import Expr, S, Symbol

from eftsym.symbolic.width.moments import Index, cumulants_from
from eftsym.symbolic.width.total_cumulance import Coefficient, next_coefficients

Pair = tuple[int, int]
"""Two inputs c ≤ d, for an entry of their covariance."""


class Mean(Expr):
    """Mean(f, j_0, j_1, …) is the Gaussian average of a monomial f, differentiated j_c times in the input z^c."""

    is_commutative = True

    def __new__(cls, monomial: Expr, *orders: int) -> "Mean":
        return super().__new__(cls, monomial, *map(sympy.Integer, orders))

    @property
    def monomial(self) -> Expr:
        return self.args[0]

    @property
    def orders(self) -> Index:
        return tuple(map(int, self.args[1:]))

    def differentiated(self, inputs: Sequence[int]) -> "Mean":
        return Mean(self.monomial, *(order + inputs.count(c) for c, order in enumerate(self.orders)))


def price(formula: Expr, pair: Pair) -> Expr:
    """The derivative of a polynomial of averages in one covariance: the product rule, and Price's theorem for each.

    >>> price(Mean(Symbol("f"), 0, 0), (1, 1))
    Mean(f, 0, 2)/2
    """
    parts = (
        term * power * base.differentiated(pair) / base
        for term in sympy.Add.make_args(formula)
        for base, power in term.as_powers_dict().items()
        if isinstance(base, Mean)
    )
    return sympy.Add(*parts) / (2 if pair[0] == pair[1] else 1)


class Neuron:
    """The state has an entry for each pair of inputs in `kernel_terms`, which is the mean of that term over a layer.

    The terms are polynomials of `functions`, which are symbols for functions of the inputs.
    """

    def __init__(self, inputs: int, functions: Sequence[Symbol], kernel_terms: Mapping[Pair, Expr]) -> None:
        self._inputs, self._functions = inputs, functions
        self._pairs, self._terms = list(kernel_terms), list(kernel_terms.values())
        self._cumulant = cumulants_from(cache(self._moment))

    def next_coefficients(self, state: Mapping[Coefficient, Expr]) -> dict[Coefficient, Expr]:
        """Those of the state's means and covariances, not expanded. One that is left out of `state` is 0."""
        derived = next_coefficients(len(self._terms), 1, lambda each: state.get(each, 0), self._response)
        return {each: S(formula) for each, formula in derived.items()}

    def _response(self, index: Index, derivative: Index, power: int) -> Expr:
        formula = self._own_cumulant(index, derivative, power)
        for pair, count in zip(self._pairs, derivative, strict=False):
            for _ in range(count):
                formula = price(formula, pair)
        return formula

    def _own_cumulant(self, index: Index, derivative: Index, power: int) -> Expr:
        """Before the derivatives in the kernel. A neuron is exactly Gaussian, so it has no term in 1/n."""
        return S.Zero if power else self._cumulant(index)

    def _moment(self, index: Index) -> Expr:
        return self._mean(prod(map(pow, self._terms, index)))

    def _mean(self, polynomial: Expr, inputs: Sequence[int] = ()) -> Expr:
        """Of its derivative in those inputs."""
        total, origin = S.Zero, [0] * self._inputs
        for term in sympy.Add.make_args(sympy.expand(polynomial)):
            constant, monomial = term.as_independent(*self._functions, as_Add=False)
            is_constant = not monomial.free_symbols
            total += constant * (int(not inputs) if is_constant else Mean(monomial, *origin).differentiated(inputs))
        return total
