"""A derived recursion, run through the layers on balls, whose radii carry the averages' estimated errors along."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from flint import arb
from sympy import Expr, Symbol

from eftsym.activation.activation import Activation
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.wide import UNDEFINED, ZERO
from eftsym.symbolic.evaluation import evaluator, nested
from eftsym.symbolic.width.kernel import Average, Recursion
from eftsym.theory.signal.propagation import Flow


class Failure(NamedTuple):
    """The first layer at whose variance an average `diverges`, or else is out of the reach of doubles."""

    average: Average
    layer: int
    diverges: bool


class Walk(NamedTuple):
    """`columns` have a ball for each layer from 0. It is NaN where it rests on an average that failed."""

    columns: dict[Symbol, list[arb]]
    failures: list[Failure]


def walk(
    activation: Activation,
    recursion: Recursion,
    found: Flow,
    constants: Mapping[Symbol, Sequence[arb]],
    start: Mapping[Symbol, arb],
) -> Walk:
    """`constants` have a value for each step. What `start` leaves out is 0 at layer 0."""
    averages, state = recursion.averages, [start.get(symbol, ZERO) for symbol in recursion.formulas]
    arguments = *recursion.formulas, *constants, *(average.symbol for average in averages)
    step = _compiled(tuple(recursion.formulas.values()), arguments)
    means = dual_of(activation).power_means({each[:2]: each.derivatives for each in sorted(averages)})
    rows = [state]
    failures: dict[tuple[int, int], Failure] = {}

    @lru_cache(maxsize=4)  # A variance may settle, or go round a short cycle.
    def at(mantissa: int, exponent: int, drift: float) -> list[arb]:
        table = means.cumulants(arb((mantissa, exponent)), drift)
        return [table[each[:2]][each.derivatives] for each in averages]

    for layer in tracked("Expanding in 1/n", range(len(found.states) - 1)):
        variance, drift = found.states[layer].variance, 0.0 if found.is_exact else found.errors[layer].variance
        values = at(*variance.man_exp(), drift) if variance.is_finite() else [UNDEFINED] * len(averages)
        for average, value in zip(averages, values, strict=True):
            if not value.is_finite():
                failures.setdefault(average[:2], Failure(Average(*average[:2]), layer, not value.is_nan()))
        given = [*state, *(each[layer] for each in constants.values()), *values]
        state = step(*(value if value.is_finite() else _MISSING for value in given))
        state = [UNDEFINED if value is _MISSING else value for value in state]
        rows.append(state)
    columns = dict(zip(recursion.formulas, map(list, zip(*rows, strict=True)), strict=True))
    felt = failures.values() if any(value.is_nan() for row in rows for value in row) else ()
    return Walk(columns, sorted(felt, key=lambda each: (sum(each.average), each.layer)))


@cache
def _compiled(formulas: tuple[Expr, ...], arguments: tuple[Symbol, ...]) -> Callable[..., Any]:
    return evaluator(tuple(map(nested, formulas)), *arguments)


class _Missing:
    """It spoils every term that it stands in, unless another factor is exactly 0: such a term is not there at all."""

    def __add__(self, other: object = None) -> "_Missing":
        return self

    def __mul__(self, other: object) -> "_Missing | arb":
        return ZERO if other == 0 else self

    __radd__ = __sub__ = __rsub__ = __truediv__ = __neg__ = __add__
    __rmul__ = __mul__


_MISSING = _Missing()
