"""The operator series: what multiplies K^{*k} in the reduced kernel and in the susceptibilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import factorial

import sympy
from sympy import Expr, S

from eftsym.symbolic.wick import covariance, wick_moment

V = sympy.Symbol("V", positive=True)
n = sympy.Symbol("n", positive=True)


@dataclass(frozen=True)
class Series:
    """Entry k of each list multiplies K^{*k}: in S; in A, where χ∥ = γ + C A / K; and in χ̃."""

    reduced: list[Expr]
    parallel: list[Expr]
    perpendicular: list[Expr]


def mean_derivatives(taylor: Sequence[Expr], count: int) -> list[Expr]:
    """h_k = E σ^(k)(√V Z) for k < count, where σ is the polynomial with the derivatives `taylor` at 0."""
    weights = [wick_moment([j]).xreplace({covariance(1, 1): V}) / factorial(j) for j in range(len(taylor))]
    return [sympy.Add(*(s * weight for s, weight in zip(taylor[k:], weights, strict=False))) for k in range(count)]


def corrected_series(h: Sequence[Expr], variance: Expr = V) -> Series:
    """Mehler's expansion, to order len(h) − 3, from the mean derivatives h_0, h_1, ….

    >>> corrected_series(mean_derivatives([0, 1, 2], 5)).reduced
    [V**2, 1, 2]
    """
    orders = range(len(h) - 2)
    return Series(
        [h[k] ** 2 / factorial(k) for k in orders],
        [h[k] * (k * h[k] + variance * h[k + 2]) / factorial(k) for k in orders],
        [h[k + 1] ** 2 / factorial(k) for k in orders],
    )


def composition_weights(order: int) -> list[Expr]:
    """c_k = Σ Π n_i! / k! over the ordered compositions of k, for k = 0…order, by the size of the first part."""
    sums = [1]
    for k in range(1, order + 1):
        sums.append(sum(factorial(first) * sums[k - first] for first in range(1, k + 1)))
    return [sympy.Rational(total, factorial(k)) for k, total in enumerate(sums)]


def published_series(taylor: Sequence[Expr]) -> Series:
    """Theorem 1 as printed, to order len(taylor) − 2, from σ(0), σ′(0), …, at width n."""
    orders = range(len(taylor) - 1)
    c = composition_weights(len(taylor))
    reduced = [taylor[k] ** 2 * c[k] * n ** (1 - k) if k else S.Zero for k in orders]
    return Series(reduced, [k * reduced[k] for k in orders], [taylor[k + 1] ** 2 * c[k] * n**-k for k in orders])
