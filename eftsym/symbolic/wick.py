"""Moments of centred Gaussians, by Wick's theorem."""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import factorial, prod

import sympy
from sympy import Expr

from eftsym.core.errors import InputError
from eftsym.core.naming import arg

MOST_TERMS = 12_000

Pairing = tuple[tuple[int, int, int], ...]
"""Triples (i, j, count) with i ≤ j: how many pairs join z_i to z_j."""


def covariance(i: int, j: int) -> sympy.Symbol:
    """E z_i z_j, counting from 1."""
    return sympy.Symbol(f"K_{min(i, j)}_{max(i, j)}")


def wick_moment(powers: Sequence[int]) -> Expr:
    """E Π z_i^(powers[i]). Pairings that differ only in which copy of a z_i they use are counted, not listed.

    >>> wick_moment([2, 2])
    K_1_1*K_2_2 + 2*K_1_2**2
    """
    pairings = [] if sum(powers) % 2 else list(islice(_pairings(tuple(powers), 0, 0), MOST_TERMS + 1))
    if len(pairings) > MOST_TERMS:
        raise InputError("out-of-range", f"{arg.powers} gives a moment of more than {MOST_TERMS:,} terms, the limit")
    orderings = prod(map(factorial, powers))
    return sympy.Add(
        *(
            sympy.Mul(
                orderings // prod(factorial(count) * (2**count if i == j else 1) for i, j, count in pairing),
                *(covariance(i + 1, j + 1) ** count for i, j, count in pairing),
            )
            for pairing in pairings
        )
    )


def _pairings(left: tuple[int, ...], i: int, j: int) -> Iterator[Pairing]:
    """The ways to pair the factors that are left, once z_i has all its partners before z_j."""
    if i == len(left):
        yield ()
    elif left[i] == 0:
        yield from _pairings(left, i + 1, i + 1)
    elif j < len(left):
        for count in range((left[i] // 2 if i == j else min(left[i], left[j])) + 1):
            rest = list(left)
            rest[i] -= count
            rest[j] -= count
            if rest[i] <= sum(rest[j + 1 :]):
                head = ((i, j, count),) if count else ()
                yield from (head + tail for tail in _pairings(tuple(rest), i, j + 1))
