"""The terms in 1/n that `propagate` returns, from balls to arrays with earned digits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flint import arb

from eftsym.numerics.arithmetic import Array
from eftsym.numerics.wide import ZERO, wide
from eftsym.render.earned import earned_array, earned_cell, rounded_up
from eftsym.theory.signal.expansion.cumulants import Cumulants
from eftsym.theory.signal.expansion.tangent import Tangents
from eftsym.theory.signal.propagation import Flow, relative_error

_SHOWN_DIGITS = 8


@dataclass(frozen=True, eq=False)
class NtkStatistics:
    """For a finite network's NTK H and neurons i ≠ j, at each layer.

    E H_ii = Θ + shift/n, A/n = Cov(H_ii, H_jj), B/n = E H_ij², D/n = Cov(z_i², H_jj) and F/n = E z_i z_j H_ij.
    """

    shift: Array
    A: Array
    B: Array
    D: Array
    F: Array


class Column:
    """One quantity by layer. A value below its own error is 0. `error` is relative to the value or its unit."""

    def __init__(self, balls: Sequence[arb], units: Iterable[arb], is_exact: bool) -> None:
        self._values = [ZERO if ball.is_finite() and ball.contains(0) else wide(ball) for ball in balls]
        radii = [ball.rad() if ball.is_finite() and not is_exact else ZERO for ball in balls]
        self._errors = list(map(relative_error, radii, self._values))
        sizes = (
            abs(value).max(unit) if unit.is_finite() else value for value, unit in zip(self._values, units, strict=True)
        )
        self.error = max(map(relative_error, radii, sizes))

    @property
    def array(self) -> Array:
        return earned_array(self._values, self._errors)

    def cell(self, layer: int) -> str:
        return earned_cell(self._values[layer], self._errors[layer], _SHOWN_DIGITS)


def cumulant_columns(series: Cumulants, found: Flow) -> dict[str, Column]:
    return {
        f"{k}_{j}": Column(balls, (state.variance**k for state in found.states), found.is_exact)
        for (k, j), balls in series.columns.items()
    }


def tangent_columns(tangent: Tangents, found: Flow) -> list[Column]:
    """Θ, and then the fields of `NtkStatistics`."""
    ntk = [each.mid() for each in tangent.ntk]
    squares = [each * each for each in ntk]
    products = [each * state.variance for each, state in zip(ntk, found.states, strict=True)]
    columns = tangent.ntk, tangent.shift, tangent.A, tangent.B, tangent.D, tangent.F
    units = ntk, ntk, squares, squares, products, products
    return [Column(balls, unit, found.is_exact) for balls, unit in zip(columns, units, strict=True)]


def worst_error(columns: Iterable[Column]) -> float:
    return rounded_up(max(column.error for column in columns))
