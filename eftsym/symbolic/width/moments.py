"""Joint moments from joint cumulants and back, by the recursion of the Bell polynomials, for any kind of number."""

from collections.abc import Callable
from functools import cache
from itertools import product
from math import comb, prod
from typing import Any

Index = tuple[int, ...]
"""How often each variable stands in a moment or a cumulant, or is differentiated."""


def moments_from(cumulant: Callable[[Index], Any]) -> Callable[[Index], Any]:
    """
    >>> moments_from(lambda index: int(index == (2,)))((6,))  # Of a standard Gaussian
    15
    """

    @cache
    def moment(index: Index) -> Any:
        return sum((cumulant(block) * moment(rest) * ways for block, rest, ways in _splits(index)), cumulant(index))

    return moment


def cumulants_from(moment: Callable[[Index], Any]) -> Callable[[Index], Any]:
    """
    >>> cumulants_from(lambda index: [1, 1, 3, 15][index[0]])((3,))  # Of its square
    8
    """

    @cache
    def cumulant(index: Index) -> Any:
        return sum((cumulant(block) * moment(rest) * -ways for block, rest, ways in _splits(index)), moment(index))

    return cumulant


@cache
def indices(variables: int, highest: int) -> list[Index]:
    """All whose sum is at most `highest`, by their sum."""
    every = product(range(highest, -1, -1), repeat=variables)
    return sorted((index for index in every if sum(index) <= highest), key=sum)


def within(index: Index) -> list[Index]:
    """All that are nowhere above it, from 0 to itself."""
    return list(product(*(range(count + 1) for count in index)))


@cache
def _splits(index: Index) -> list[tuple[Index, Index, int]]:
    """Each proper block that holds the first factor, what is left, and in how many ways that block is chosen."""
    first = next(place for place, count in enumerate(index) if count)
    others = tuple(count - (place == first) for place, count in enumerate(index))
    return [
        (tuple(count - left for count, left in zip(index, rest, strict=True)), rest, prod(map(comb, others, rest)))
        for rest in within(others)[1:]
    ]
