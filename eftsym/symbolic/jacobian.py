"""The moments of the eigenvalues of JJᵀ, where J is a product of free factors.

Every law here is scaled to the mean 1, and known by the coefficients c_j in −log S(z) = Σ c_j z^j. The S-transforms
of free factors multiply, so these add.
"""

from collections.abc import Sequence
from functools import cache
from math import factorial

import sympy
from sympy import Expr, S

from eftsym.symbolic.bell import composition_derivatives, numbered
from eftsym.symbolic.depth import L
from eftsym.symbolic.fractions import Field

_Z = sympy.Dummy("z")
_S_TRANSFORMS = {"gaussian": 1 / (1 + _Z), "orthogonal": S.One}
"""Of WWᵀ/C_W, for a square matrix."""


def _logarithm(function: Expr, count: int) -> list[Expr]:
    return [sympy.log(function).diff(_Z, j).xreplace({_Z: S.Zero}) / factorial(j) for j in range(1, count + 1)]


def weight_coefficients(weights: str, count: int) -> list[Expr]:
    return _logarithm(1 / _S_TRANSFORMS[weights], count)


def moments_of(coefficients: Sequence[Expr]) -> list[Expr]:
    """Moments 1, 2, …, one more than there are coefficients.

    Σ m_k w^k is the inverse function of z S(z)/(1 + z), so by Lagrange k m_k = [z^(k−1)] ((1 + z)/S(z))^k.

    >>> moments_of(weight_coefficients("gaussian", 4))
    [1, 2, 5, 14, 42]
    """
    exponent = map(sympy.Add, coefficients, _logarithm(1 + _Z, len(coefficients)))
    inner = [factorial(j) * each for j, each in enumerate(exponent, 1)]
    k = sympy.Dummy("k")
    derivatives = composition_derivatives([k**j for j in range(1, len(inner) + 1)], inner)
    return [S.One, *(sympy.expand(each.xreplace({k: S(n)}) / factorial(n)) for n, each in enumerate(derivatives, 2))]


@cache
def coefficients_of(order: int) -> tuple[Expr, ...]:
    """The inverse, in the moments r2, r3, …: each moment is one new coefficient, plus a polynomial in the others.

    >>> coefficients_of(2)
    (r2 - 1,)
    """
    unknowns = numbered("c", order - 1)
    solved: dict[Expr, Expr] = {}
    for unknown, given, moment in zip(unknowns, numbered("r", order, 2), moments_of(unknowns)[1:], strict=True):
        solved[unknown] = sympy.expand(given - (moment - unknown).xreplace(solved))
    return tuple(solved.values())


def identical_layers(ratios: Sequence[Expr], weights: str) -> list[Expr]:
    """The moments of JJᵀ over the powers of its mean, from those of σ′² (the second, third, …), as polynomials in L.

    >>> identical_layers([2, 4], "gaussian")
    [1, 2*L + 1, 6*L**2 + 4*L + 1]
    """
    order = len(ratios) + 1
    unknowns, given = numbered("c", order - 1), dict(zip(numbered("r", order, 2), map(S, ratios), strict=True))
    parts = zip(coefficients_of(order), weight_coefficients(weights, order - 1), strict=True)
    layers = {c: L * (slopes.xreplace(given) + matrix) for c, (slopes, matrix) in zip(unknowns, parts, strict=True)}
    moments = [moment.xreplace(layers) for moment in moments_of(unknowns)]
    field = Field(moments)
    return [field.expanded(ratio.top) / field.expanded(ratio.bottom) for ratio in map(field, moments)]
