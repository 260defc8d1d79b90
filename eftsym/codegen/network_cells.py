"""An activation as statements for one pair of points. From their covariance, they set PRODUCT and SLOPES.

A point's first feature is the inverse of its deviation, or 0 if it has none, and its second is the root of E σ².
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Return, Statement, reals, routine
from eftsym.codegen.formulas import lower, straight_line
from eftsym.codegen.gram_closed_form import OWN_FEATURES, Separated, feature_symbol
from eftsym.codegen.gram_tiles import t
from eftsym.codegen.gram_two_slopes import bend, value_and_slope
from eftsym.symbolic.nodes import PRODUCT, SLOPES
from eftsym.symbolic.normalised import PAIR_SLOPE, VALUE

Symbols = Sequence[sympy.Symbol]

u, size, rounding, mean_square = reals("u size rounding mean_square")
"""A correlation within `rounding` of ±1 is taken as that: a kink would turn 1e-16 there into 1e-8."""


@routine(size)
def reciprocal() -> list[Statement]:
    """1 over the number."""
    return [Return(1.0 / size)]


def rounding_after(joins: int) -> float:
    """How far rounding may move the correlation of two equal points from 1. Joins carry it past an activation."""
    return 2.0**-50 * (8 + 2 * math.sqrt(joins))


@dataclass(frozen=True)
class TwoSlopeCode:
    constants = (bend, mean_square)
    sizes = (OWN_FEATURES, OWN_FEATURES)

    def steps(self, covariance: sympy.Expr, first: Symbols, second: Symbols, ntk: bool) -> list[Statement]:
        return [
            Assign(size, first[0] * second[0]),
            Assign(u, covariance * size),
            Assign(t, 1.0 - op.absolute(u)),
            Assign(t, op.select(op.less(t, rounding), 0.0, t)),
            *value_and_slope(u),
            Assign(PRODUCT, first[1] * second[1] * VALUE),
            Assign(SLOPES, mean_square * PAIR_SLOPE),
        ]


@dataclass(frozen=True)
class ClosedCode:
    form: Separated
    constants = ()

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(OWN_FEATURES + len(own) for own in self.form.features)

    def steps(self, covariance: sympy.Expr, first: Symbols, second: Symbols, ntk: bool) -> list[Statement]:
        given = {
            feature_symbol(side, at): each for side, own in enumerate((first, second)) for at, each in enumerate(own)
        }
        lines, values = straight_line(
            sympy.Tuple(*(_one_division(lower(part)).xreplace(given) for part in self.form.parts))
        )
        is_whole = op.either(
            op.equal(first[1] * second[1], 0.0), op.less(apart(u, first[0], second[0]), rounding * first[0])
        )
        return [
            Assign(u, op.no_more_than(op.no_less_than(covariance * first[0] * second[0], -1.0), 1.0)),
            *lines,
            Assign(PRODUCT, op.select(is_whole, first[1] * second[1], values.args[0]), "Equal points stay equal."),
            *([Assign(SLOPES, values.args[1])] if ntk else []),
        ]


def _one_division(formula: sympy.Expr) -> sympy.Expr:
    """Every negative power of a value as a power of its one reciprocal, which is then computed once."""
    return formula.replace(lambda part: part.is_Pow and part.exp < 0, lambda part: reciprocal(part.base) ** -part.exp)


def apart(correlation: sympy.Expr, first: sympy.Expr, second: sympy.Expr) -> sympy.Expr:
    """From two inverse deviations. Beside the first, it is at the level of rounding only for two equal points."""
    return (1.0 - correlation) * first + op.absolute(first - second)


@dataclass(frozen=True)
class SeriesCode:
    """Mehler's series, which has a loop of its own and so is a step by itself: see `network_series.series_kernel`."""

    constants = ()


CellCode = TwoSlopeCode | ClosedCode | SeriesCode
