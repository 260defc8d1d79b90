"""The law of total cumulance, expanded in 1/n. Every recursion of a finite-width correction comes from here.

A layer's state X is a vector of means over its n neurons. Given X, the next layer's neurons are independent, so the
k-th cumulant of the next state is that of one neuron over n^(k−1). That is a function of X, which is expanded about
its limit. Averaging the expansion over X needs only the cumulants of X, which closes the recursion.
"""

from collections.abc import Callable, Iterable
from functools import cache
from math import factorial, prod
from typing import Any, NamedTuple

from eftsym.symbolic.width.moments import Index, cumulants_from, indices, moments_from


class Coefficient(NamedTuple):
    """That of 1/n^`power` in a joint cumulant of the state."""

    cumulant: Index
    power: int


def coefficients(variables: int, order: int) -> list[Coefficient]:
    """All that are not 0 through 1/n^order, but for the limit itself."""
    return [
        Coefficient(index, power)
        for index in indices(variables, order + 1)[1:]
        for power in range(max(sum(index) - 1, 1), order + 1)
    ]


def next_coefficients(
    variables: int, order: int, state: Callable[[Coefficient], Any], neuron: Callable[[Index, Index, int], Any]
) -> dict[Coefficient, Any]:
    """The next layer's coefficients, from this layer's `state`, in any ring.

    `neuron(index, derivative, power)` is a derivative in X of one neuron's joint cumulant: its term in 1/n^power.
    """
    wanted, origin = coefficients(variables, order), (0,) * variables

    @cache
    def given_state(index: Index) -> _Series:
        least = sum(index) - 1
        terms = (
            ((least + power, derivative), neuron(index, derivative, power) / prod(map(factorial, derivative)))
            for power in range(order - least + 1)
            for derivative in indices(variables, 2 * (order - least - power))
            if least + power + sum(derivative)  # The limit is taken off.
        )
        return _Series(order, terms)

    @cache
    def of_state(index: Index) -> _Series:
        return _Series(order, (((each.power, origin), state(each)) for each in wanted if each.cumulant == index))

    state_moment, moment_given_state = moments_from(of_state), moments_from(given_state)
    cumulant = cumulants_from(cache(lambda index: moment_given_state(index).averaged(state_moment)))
    return {each: cumulant(each.cumulant).terms.get((each.power, origin), 0) for each in wanted}


_Monomial = tuple[int, Index]


class _Series:
    """A polynomial in 1/n and in the state's distance from its limit, which is of the order 1/√n."""

    def __init__(self, order: int, terms: Iterable[tuple[_Monomial, Any]]) -> None:
        self.order = order
        self.terms: dict[_Monomial, Any] = {}
        for monomial, factor in terms:
            if factor != 0:
                self.terms[monomial] = self.terms.get(monomial, 0) + factor

    def __add__(self, other: "_Series") -> "_Series":
        return _Series(self.order, [*self.terms.items(), *other.terms.items()])

    def __mul__(self, other: "_Series | int") -> "_Series":
        if isinstance(other, int):
            return _Series(self.order, ((monomial, factor * other) for monomial, factor in self.terms.items()))
        products = (
            ((power + more, tuple(map(sum, zip(left, right, strict=True)))), first * second)
            for (power, left), first in self.terms.items()
            for (more, right), second in other.terms.items()
            if 2 * (power + more) + sum(left) + sum(right) <= 2 * self.order
        )
        return _Series(self.order, products)

    def averaged(self, moment: Callable[[Index], "_Series"]) -> "_Series":
        """With each product of distances replaced by its mean."""
        total = _Series(self.order, ())
        for (power, distances), factor in self.terms.items():
            term = _Series(self.order, [((power, (0,) * len(distances)), factor)])
            total += term * moment(distances) if any(distances) else term
        return total
