"""κ_L^(n)(1) in closed form in the depth L, from c_n = κ^(n)(1).

By Faà di Bruno, one more layer multiplies the row of derivatives by the triangular Carleman matrix B_{n,s}(c).
Depth 0 is the identity, whose row is (1, 0, 0, …).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy
from sympy import Expr, S

from eftsym.symbolic.bell import bell_table, numbered
from eftsym.symbolic.fractions import Field, Ratio, coefficients

L = sympy.Symbol("L")
c1 = sympy.Symbol("c1")


@dataclass(frozen=True)
class Growth:
    """constant · rate, where only the rate depends on L."""

    constant: Expr
    rate: Expr

    @property
    def expression(self) -> Expr:
        return self.constant * self.rate


def amplitudes(order: int) -> list[list[Expr]]:
    """Row n − 1 holds A_{1;n}, …, A_{n;n} in κ_L^(n)(1) = Σ_i A_{i;n} c1^(iL), for c1 other than 0 and 1."""
    symbols = numbered("c", order)
    field = Field(symbols)
    bell = bell_table([field(symbol) for symbol in symbols])
    vectors: dict[tuple[int, int], Ratio] = {}
    weights = {1: field(1)}
    for n in range(1, order + 1):
        vectors[n, n] = field(1)
        for i in range(1, n):
            inflow = sum((vectors[i, s] * bell[n, s] for s in range(i, n)), field(0))
            vectors[i, n] = inflow / (bell[i, i] - bell[n, n])
        if n > 1:
            weights[n] = sum((weights[i] * vectors[i, n] for i in range(1, n)), field(0)) * -1
    # Each amplitude stays the product of a weight and an eigenvector's entry: multiplied out it is far longer.
    shown = {i: field.collected(weight, c1) for i, weight in weights.items()}
    return [[shown[i] * field.collected(vectors[i, n], c1) for i in range(1, n + 1)] for n in range(1, order + 1)]


def general_derivatives(rows: Sequence[Sequence[Expr]]) -> list[Expr]:
    """κ_L^(n)(1) for n = 1, 2, … from the rows of `amplitudes`.

    >>> general_derivatives(amplitudes(2))[1]
    c1**(2*L)*c2/(c1*(c1 - 1)) - c1**L*c2/(c1*(c1 - 1))
    """
    return [sympy.Add(*(value * c1 ** (i * L) for i, value in enumerate(row, 1))) for row in rows]


def sparse_derivatives(order: int) -> list[Expr]:
    """κ_L^(n)(1) for c1 = 1, where M − I is nilpotent, so that M^L = Σ_m binom(L, m) (M − I)^m ends.

    >>> sparse_derivatives(3)
    [1, L*c2, L*(3*c2**2*(L - 1) + 2*c3)/2]
    """
    symbols = [S.One, *numbered("c", order, first=2)]
    field = Field([L, *symbols])
    bell = bell_table([field(symbol) for symbol in symbols])
    zero = field(0)
    term = totals = [field(1)] + [zero] * (order - 1)
    for m in range(1, order):
        step = field((L - m + 1) / m)
        term = [sum((term[s - 1] * bell[n, s] for s in range(1, n)), zero) * step for n in range(1, order + 1)]
        totals = [total + part for total, part in zip(totals, term, strict=True)]
    return [field.collected(total, L) for total in totals]


def low_disorder_growth(rows: Sequence[Sequence[Expr]]) -> list[Growth]:
    """The leading term of each κ_L^(n)(1) for c1 < 1: the lowest power of c1^L."""
    return [Growth(row[0], c1**L) for row in rows]


def high_disorder_growth(rows: Sequence[Sequence[Expr]]) -> list[Growth]:
    """The same for c1 > 1: the highest power."""
    return [Growth(row[-1], c1 ** (len(row) * L)) for row in rows]


def sparse_growth(derivatives: Sequence[Expr]) -> list[Growth]:
    """The same for c1 = 1: the term in L^(n−1) of each of the `sparse_derivatives`."""
    highest = (coefficients(polynomial, L, monic=True)[-1] for polynomial in derivatives)
    return [Growth(constant, L**degree) for degree, constant in enumerate(highest)]
