"""Formulas in doubles. Where they meet ∞/∞ or 0·∞ on the way to a modest value, wide floats take over."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy

from eftsym.certify.balls import precision
from eftsym.certify.program import translate
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array, DoubleArrays

_WIDE = Arithmetic(256)
_PROBES = 8


def rescued_evaluator(expressions: list[sympy.Expr]) -> Callable[[Array], Array]:
    """From points to one row for each expression."""
    on_doubles = translate(DoubleArrays(), expressions)

    def evaluate(points: Array) -> Array:
        values = np.array([row + np.zeros_like(points) for row in on_doubles(points)])
        for row, expression in zip(values, expressions, strict=True):
            if (lost := np.isnan(row)).sum() > 2 * _PROBES:
                row[lost] = sum(_unless_vanished(term, points[lost]) for term in sympy.Add.make_args(expression))
            if (lost := np.isnan(row)).any():
                row[lost] = _in_wide_floats(expression, points[lost])
        return values

    return evaluate


def _unless_vanished(term: sympy.Expr, points: Array) -> Array:
    """Wide floats are slow. A term that they find to be 0 at probes across its lost points is 0 between them too."""
    values = _translated(DOUBLES, term)(points)
    if (lost := np.isnan(values)).any():
        probes = np.quantile(points[lost], np.linspace(0, 1, _PROBES), method="nearest")
        if not _in_wide_floats(term, probes).any():
            values[lost] = 0
    return values


def _in_wide_floats(expression: sympy.Expr, points: Array) -> Array:
    with precision(_WIDE.working_bits):
        return _translated(_WIDE, expression)(points).astype(float)


_translated = lru_cache(maxsize=256)(Arithmetic.evaluator)
