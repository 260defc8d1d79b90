"""The sphere S^d: normalised Gegenbauer polynomials, and the moments of the spectral law that they fix."""

from collections.abc import Sequence

import sympy
from sympy import Expr

from eftsym.symbolic.depth import Growth
from eftsym.symbolic.fractions import Field, Ratio, factored
from eftsym.symbolic.pair_kernels import u

d = sympy.Symbol("d")


def eigenvalue(degree: Expr | int) -> Expr:
    """Of minus the Laplacian, on the harmonics of this degree."""
    return degree * (degree + d - 1)


def multiplication_step(degree: Expr | int) -> tuple[Expr, Expr]:
    """(up, down) in u G_l = up G_{l+1} + down G_{l−1}.

    A symbolic degree stands for l ≥ 1: at l = 0 on the circle the quotient is 0/0, and its limit is (1, 0).
    """
    down = degree / (2 * degree + d - 1)
    return factored(1 - down, monic=True), factored(down, monic=True)


def recursion_step(degree: Expr | int) -> tuple[Expr, Expr]:
    """(a, b) in G_{l+1} = a u G_l − b G_{l−1}."""
    up, down = multiplication_step(degree)
    return factored(1 / up, monic=True), factored(down / up, monic=True)


def gegenbauer_polynomials(order: int) -> list[Expr]:
    """G_{0,d}(u), …, G_{order,d}(u), each equal to 1 at u = 1.

    >>> gegenbauer_polynomials(2)
    [1, u, (u**2*(d + 1) - 1)/d]
    """
    field = Field([d, u])
    values = [field(0), field(1)]
    for degree in range(order):
        a, b = recursion_step(degree)
        values.append(field(a * u) * values[-1] - field(b) * values[-2])
    return [field.collected(value, d) for value in values[1:]]


def power_coefficients(order: int) -> list[list[Expr]]:
    """Entry [k][l] is the coefficient of G_{l,d} in u^k, for k, l = 0…order."""
    field = Field([d])
    steps = [[field(weight) for weight in multiplication_step(degree)] for degree in range(order)]
    rows = [[field(1)] + [field(0)] * order]
    for _ in range(order):
        row = [field(0)] * (order + 1)
        for degree, (up, down) in enumerate(steps):
            row[degree + 1] += up * rows[-1][degree]
            row[max(degree - 1, 0)] += down * rows[-1][degree]
        rows.append(row)
    return [[field.factored(entry, monic=True) for entry in row] for row in rows]


def moment_coefficients(order: int) -> list[list[Expr]]:
    """Row s − 1 holds a_{1;s}, …, a_{2s;s}: the coefficients of X^i in Π_{j<s} (λ(X) − λ(j))."""
    field, degree = Field([d]), sympy.Dummy("X")
    row: list[Ratio] = [field(1)]
    rows = []
    for j in range(order):
        factor = [field(c) for c in reversed(sympy.Poly(eigenvalue(degree) - eigenvalue(j), degree).all_coeffs())]
        padded = [field(0), field(0), *row, field(0), field(0)]
        row = [sum((c * padded[i + 2 - k] for k, c in enumerate(factor)), field(0)) for i in range(len(row) + 2)]
        rows.append([field.factored(entry, monic=True) for entry in row[1:]])
    return rows


def derivative_weight(order: int) -> Expr:
    """d(d+2)…(d+2s−2), which turns κ^(s)(1) into the mean of Π_{j<s} (λ(X) − λ(j))."""
    return sympy.Mul(*(d + 2 * j for j in range(order)))


def variance_weights(order: int) -> list[list[Expr]]:
    """Row r − 1 holds w_1, …, w_r in E λ(X)^r = Σ_s w_s κ^(s)(1). They expand λ^r in Newton's basis."""
    field = Field([d])
    row, rows = [field(1)], []
    for _ in range(order):
        padded = [field(0), *row, field(0)]
        row = [padded[s] + field(eigenvalue(s)) * padded[s + 1] for s in range(len(row) + 1)]
        rows.append([field.factored(row[s] * field(derivative_weight(s)), monic=True) for s in range(1, len(row))])
    return rows


def field_variances(derivatives: Sequence[Expr]) -> list[Expr]:
    """The variances of the field's derivatives of orders 1, 2, …, from the kernel's derivatives at 1.

    >>> field_variances(sympy.symbols("k1 k2"))
    [d*k1, d**2*k1 + d*k2*(d + 2)]
    """
    rows = variance_weights(len(derivatives))
    return [sympy.Add(*(weight * value for weight, value in zip(row, derivatives, strict=False))) for row in rows]


def variance_growth(growths: Sequence[Growth]) -> list[Growth]:
    """The leading terms of the `field_variances`, from those of the kernel's derivatives.

    Rates never fall with the order, so the derivatives that count are those with the rate of the last.
    """
    leading = []
    for row, last in zip(variance_weights(len(growths)), growths, strict=True):
        parts = (w * growth.constant for w, growth in zip(row, growths, strict=False) if growth.rate == last.rate)
        leading.append(Growth(sympy.Add(*parts), last.rate))
    return leading
