"""Moments over the wedge a > h, b < k of two standard Gaussians, for h ≥ k. It closes as their angle θ goes to 0.

V(i, j) = E (a − h)₊ⁱ (k − b)₊ʲ / i! j!, where the order −1 is a point mass. Stein's lemma reduces each of them to
the wedge's probability and its derivatives in h and k.
"""

from functools import cache

import sympy
from sympy import Expr, Symbol

H, K, APART, GAP = sympy.symbols("h k apart gap")
"""`apart` is h − k, which has a name so that it is subtracted before anything small is added."""
PROBABILITY = Symbol("probability")
ALONG, ACROSS = sympy.symbols("along across")
"""How fast the probability falls as h and k rise together, and as they part. Only the second is not small with θ."""
DENSITY = Symbol("density")
"""sin²θ times the pair's density at (h, k)"""


def moment(i: int, j: int) -> Symbol:
    return Symbol(f"wedge_{i}_{j}".replace("-1", "mass"))


@cache
def moments(degree: int) -> dict[Symbol, Expr]:
    """Every V(i, j) up to the degree, each in terms of earlier ones. Every term vanishes with θ, so none cancels."""
    found = {
        moment(0, 0): PROBABILITY,
        moment(-1, 0): (ACROSS + ALONG) / 2,
        moment(0, -1): (ACROSS - ALONG) / 2,
    }
    orders = range(1, degree + 1)
    for n in orders:
        for name, offset in ((lambda n: moment(-1, n), GAP * H - APART), (lambda n: moment(n, -1), -GAP * K - APART)):
            lower = DENSITY if n == 1 else GAP * (2 - GAP) * name(n - 2)
            found[name(n)] = (offset * name(n - 1) + lower) / n
    for i, j in sorted(((i, j) for i in range(degree + 1) for j in range(degree + 1) if i + j), key=sum):
        if i:
            step = (moment(i - 2, j) + (GAP - 1) * moment(i - 1, j - 1) - H * moment(i - 1, j)) / i
        else:
            step = (moment(0, j - 2) + (GAP - 1) * moment(-1, j - 1) + K * moment(0, j - 1)) / j
        found[moment(i, j)] = sympy.expand(step.xreplace(found)) if i + j == 1 else step
    return found
