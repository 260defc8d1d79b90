"""Derives polynomial approximations and split constants with mpmath."""

from collections.abc import Callable
from functools import cache
from typing import Any

import mpmath
import sympy

from eftsym.codegen.description import Assign, Statement, reals

mp = mpmath.mp.clone()
mp.dps = 50

_LONGEST_SINGLE_CHAIN = 8


def polynomial(
    target: sympy.Symbol, variable: sympy.Symbol, function: Callable[[Any], Any], span: tuple[float, float], terms: int
) -> list[Statement]:
    """Sets `target` to the polynomial that interpolates `function` at the Chebyshev points of `span`."""
    coefficients = [float(each) for each in mp.chebyfit(cache(function), span, terms)]
    if terms <= _LONGEST_SINGLE_CHAIN:
        return _horner(target, variable, coefficients)
    # Two chains of half the length run side by side.
    square, even, odd = reals(f"{variable}2 even odd")
    ascending = coefficients[::-1]
    return [
        Assign(square, variable**2),
        *_horner(even, square, ascending[0::2][::-1]),
        *_horner(odd, square, ascending[1::2][::-1]),
        Assign(target, odd * variable + even),
    ]


def _horner(target: sympy.Symbol, variable: sympy.Symbol, descending: list[float]) -> list[Statement]:
    first, second, *rest = descending
    return [Assign(target, first * variable + second), *(Assign(target, target * variable + each) for each in rest)]


def as_doubles(value: Any, count: int) -> tuple[float, ...]:
    """Doubles of falling size whose sum is `value`."""
    parts = []
    for _ in range(count):
        parts.append(float(value))
        value -= parts[-1]
    return tuple(parts)
