"""Two kinds of number behind one interface: doubles in NumPy arrays, and wide floats in object arrays."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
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
        if self.is_double:
            on_arrays = translate(DoubleArrays(), [expression])

            def evaluate(points: Array) -> Array:
                with np.errstate(all="ignore"):
                    return on_arrays(points)[0] + np.zeros_like(points)

            return evaluate
        on_balls = translate(AnalyticBalls(), [expression])
        return np.frompyfunc(lambda point: on_balls(acb(point))[0].real.mid(), 1, 1)

    def gauss(self, edges: Array) -> tuple[Array, Array]:
        """Gauss–Legendre nodes and weights on each panel between consecutive edges."""
        nodes, weights = _legendre(self)
        centres, halves = (edges[1:] + edges[:-1]) / 2, (edges[1:] - edges[:-1]) / 2
        return (centres[:, None] + halves[:, None] * nodes).ravel(), (halves[:, None] * weights).ravel()


DOUBLES = Arithmetic(53)

_FEW_POINTS = 512
_midpoints = np.frompyfunc(lambda value: arb(value).mid(), 1, 1)


@lru_cache(maxsize=16)
def _legendre(arithmetic: Arithmetic) -> tuple[Array, Array]:
    count = arithmetic.nodes
    with precision(arithmetic.working_bits):
        rule = [arb.legendre_p_root(count, index, weight=True) for index in reversed(range(count))]
    return arithmetic.array(node for node, _ in rule), arithmetic.array(weight for _, weight in rule)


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
