"""Closed forms of one-dimensional Gaussian integrals."""

from collections.abc import Sequence

import sympy
from sympy import Expr, S

from eftsym.core.vocabulary import x
from eftsym.symbolic.stein import LARGEST_SIZE, Product, gaussian_mean
from eftsym.symbolic.terms import NoRule, Shape, Terms, terms_of, times, total, window


def expectation(pieces: Sequence[tuple[Expr, Expr, Expr]]) -> Expr | None:
    """Σ ∫ e(x) φ(x) dx from low to high over the pieces (e, low, high), or None where no rule applies quickly.

    With free parameters, the result holds wherever the integral converges.

    >>> expectation([(x**2, S.Zero, sympy.oo), (sympy.cos(x), -sympy.oo, S.Zero)])
    exp(-1/2)/2 + 1/2
    """
    try:
        return _integral(pieces)
    except NoRule:
        return None


def variance_rate(second: Expr, weighted: Expr, variance: Expr) -> Expr:
    """d E σ²/dK, from `second` = E σ² and `weighted` = E[Z² σ²] with σ at √K Z.

    The derivative falls on the Gaussian density, so that σ needs none.
    """
    return (weighted - second) / (2 * variance)


def _integral(pieces: Sequence[tuple[Expr, Expr, Expr]]) -> Expr:
    gated: list[tuple[Shape, Expr]] = []
    parts: list[Product] = []
    for integrand, start, stop in pieces:
        low, high = S(start), S(stop)
        whole, fractional = _separated(integrand, low, high)
        gated += times(whole, window(low, high)).items()
        parts += [(weight * _half_line(shape), ()) for shape, weight in fractional.items()]
    # Terms that neighbouring pieces share merge here, so that sin(x) on both half lines needs no erfi.
    for shape, weight in total(gated).items():
        _precision(shape)
        parts.append((weight, [shape]))
    return gaussian_mean(parts, [[S.One]], LARGEST_SIZE)


def _separated(integrand: Expr, low: Expr, high: Expr) -> tuple[Terms, Terms]:
    """The terms with natural powers of x; and the others, which are allowed on a half line, as terms in |x|."""
    if all(power.exp.is_Integer and power.exp > 0 for power in integrand.atoms(sympy.Pow) if power.base.has(x)):
        return terms_of(integrand), {}
    side = -1 if high.is_nonpositive else 1
    terms = terms_of(integrand.xreplace({x: side * x}))
    fractional = {shape: weight for shape, weight in terms.items() if not shape.is_monomial}
    if not (low.is_nonnegative or high.is_nonpositive) or (fractional and {low, high} != {S.Zero, side * sympy.oo}):
        raise NoRule
    whole = (_reflected(shape, weight, side) for shape, weight in terms.items() if shape.is_monomial)
    return dict(whole), fractional


def _reflected(shape: Shape, weight: Expr, side: int) -> tuple[Shape, Expr]:
    """The term at side·x. A gate is odd, so it keeps its slope."""
    gates = tuple(gate._replace(offset=side * gate.offset) for gate in shape.gates)
    return shape._replace(linear=side * shape.linear, gates=gates), weight * side ** (shape.power + len(gates))


def _precision(shape: Shape) -> Expr:
    precision = 1 - 2 * shape.quadratic
    if precision.is_positive is False:
        raise NoRule
    return precision


def _half_line(shape: Shape) -> Expr:
    """Euler's integral, over x > 0."""
    order = (shape.power + 1) / 2
    if shape.gates or shape.linear != 0 or order.is_positive is False:
        raise NoRule
    scale = 2**order / _precision(shape) ** order
    return sympy.exp(shape.constant) * scale * sympy.gamma(order) / (2 * sympy.sqrt(2 * sympy.pi))
