"""Two kinds of number behind one interface: doubles in NumPy arrays, and wide floats in object arrays."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy
from flint import acb, arb
from numpy.typing import NDArray

from eftsym.certify.balls import GUARD_BITS, AnalyticBalls, ball, precision
from eftsym.certify.program import Operation, translate

Array = NDArray[Any]
Number = Any
"""A float or an Arb ball, whichever the arithmetic uses."""


@dataclass(frozen=True)
class Arithmetic:
    """Wide floats are Arb midpoints, so call them under `precision(arithmetic.working_bits)`."""

    bits: int

    @property
    def is_double(self) -> bool:
        return self.bits == 53

    @property
    def working_bits(self) -> int:
        return self.bits + GUARD_BITS

    @property
    def epsilon(self) -> float:
        return 2.0**-self.bits

    @property
    def nodes(self) -> int:
        """Points in one panel of a quadrature or an interpolant."""
        return math.ceil(0.375 * self.bits)

    def number(self, value: Number) -> Number:
        return float(value) if self.is_double else arb(value).mid()

    def array(self, values: Iterable[Number]) -> Array:
        return np.array([self.number(value) for value in values], dtype=float if self.is_double else object)

    def midpoints(self, values: Array) -> Array:
        """Radii grow far faster than true errors in a recurrence, and would end by spoiling the midpoints."""
        return values if self.is_double else _midpoints(values)

    def evaluator(self, expression: sympy.Expr) -> Callable[[Array], Array]:
        """Where doubles meet ∞/∞ or 0·∞ on the way to a modest value, wide floats take over."""
        return partial(_rescued, expression) if self.is_double else _on_balls(expression, self.working_bits)

    def gauss(self, edges: Array, count: int | None = None) -> tuple[Array, Array]:
        """Gauss–Legendre nodes and weights on each panel between consecutive edges."""
        (nodes, weights), widths = unit_gauss_rule(count or self.nodes, self), np.diff(edges)[:, None]
        return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


DOUBLES = Arithmetic(53)

_RESCUE_BITS, _PROBES = 288, 8
_FEW_POINTS = 512
_midpoints = np.frompyfunc(lambda value: arb(value).mid(), 1, 1)


@lru_cache(maxsize=64)
def unit_gauss_rule(count: int, arithmetic: Arithmetic = DOUBLES) -> Array:
    """The nodes and the weights on (0, 1), as two rows."""
    with precision(arithmetic.working_bits):
        rule = (arb.legendre_p_root(count, index, weight=True) for index in range(count))
        return np.array([arithmetic.array([(1 - node) / 2, weight / 2]) for node, weight in rule]).T.copy()


@lru_cache(maxsize=4096)
def _on_balls(expression: sympy.Expr, bits: int) -> Callable[[Array], Array]:
    with precision(bits):
        run = translate(AnalyticBalls(), [expression])
    return np.frompyfunc(lambda point: run(acb(point))[0].real.mid(), 1, 1)


@lru_cache(maxsize=8192)
def _on_doubles(expression: sympy.Expr) -> Callable[[Array], Array]:
    run = translate(DoubleArrays(), [expression])
    return lambda points: run(points)[0] + np.zeros_like(points)


def _rescued(expression: sympy.Expr, points: Array) -> Array:
    with np.errstate(all="ignore"):
        values = _on_doubles(expression)(points)
        if (lost := np.isnan(values)).sum() > 2 * _PROBES:
            values[lost] = sum(_unless_vanished(term, points[lost]) for term in sympy.Add.make_args(expression))
            lost = np.isnan(values)
    if lost.any():
        values[lost] = _in_wide_floats(expression, points[lost])
    return values


def _unless_vanished(term: sympy.Expr, points: Array) -> Array:
    """Wide floats are slow. A term that they find to be 0 at probes across its lost points is 0 between them too."""
    values = _on_doubles(term)(points)
    if (lost := np.isnan(values)).any():
        probes = np.quantile(points[lost], np.linspace(0, 1, _PROBES), method="nearest")
        if not _in_wide_floats(term, probes).any():
            values[lost] = 0
    return values


def _in_wide_floats(expression: sympy.Expr, points: Array) -> Array:
    with precision(_RESCUE_BITS):
        return _on_balls(expression, _RESCUE_BITS)(points).astype(float)


def _sigmoid(values: Array) -> Array:
    small = np.exp(-np.abs(values))
    return np.where(values > 0, 1.0, small) / (1 + small)


def special(name: str) -> Operation:
    """A function that both `math` and `scipy.special` have, on arrays."""
    one_by_one = np.frompyfunc(getattr(math, name), 1, 1)

    def apply(values: Array) -> Array:
        if np.size(values) <= _FEW_POINTS:
            return np.asarray(one_by_one(values), dtype=float)
        import scipy.special  # Slower to load than a whole classification is to run.

        return getattr(scipy.special, name)(values)

    return apply


class DoubleArrays:
    functions: dict[str, Operation] = {  # noqa: RUF012
        **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "sinh", "cosh", "tanh")},
        **{name: getattr(np, name) for name in ("tan", "asin", "acos", "atan", "asinh", "acosh", "atanh")},
        "erf": special("erf"),
        "erfc": special("erfc"),
        "sigmoid": _sigmoid,
        "softplus": lambda values: np.logaddexp(0.0, values),
    }

    def constant(self, number: sympy.Expr) -> float:
        with precision(128):
            return float(ball(number))

    def power(self, exponent: sympy.Expr) -> Operation:
        fraction = int(exponent) if exponent.is_Integer else self.constant(exponent)
        return lambda values: values**fraction
