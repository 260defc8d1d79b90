"""σ, σ′ and σ″ as doubles, however far from 0: past overflows on the way, and with waves taken at every phase."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
import sympy

from eftsym.certify.program import translate
from eftsym.core.budget import within
from eftsym.core.vocabulary import x
from eftsym.gaussian.features import lone_reach
from eftsym.numerics.arithmetic import Array, DoubleArrays
from eftsym.numerics.rescue import rescued_evaluator

_FACTORING_SECONDS = 0.5
_PHASES_PER_HARMONIC = 32
_MOST_HARMONICS = 32

_phase = sympy.Function("phase")
"""Stands for x inside a sine or cosine that is averaged over its period."""


class Formulas:
    """σ, σ′ and σ″ of one analytic expression."""

    def __init__(self, stable: sympy.Expr) -> None:
        plain_slope = stable.diff(x)
        slope = _uncancelled(plain_slope)
        self.expressions = [stable, slope, _uncancelled(slope.diff(x))]
        self._values = rescued_evaluator(self.expressions)
        # One denominator multiplies out the powers of x − a, which then cancel beside a feature at a.
        plain = [stable, plain_slope, plain_slope.diff(x)] if _is_algebraic(plain_slope) else self.expressions
        self._plain_reach = 2 * lone_reach(stable) if plain != self.expressions else 0.0
        self._plain_values = rescued_evaluator(plain) if self._plain_reach else self._values

    def __call__(self, points: Array) -> Array:
        values = self._values(points)
        if (near := np.abs(points) < self._plain_reach).any():
            values[:, near] = self._plain_values(points[near])
        return values

    @cached_property
    def _waves(self) -> dict[sympy.Expr, sympy.Expr]:
        slopes = {wave: wave.args[0].diff(x) for part in self.expressions for wave in part.atoms(sympy.sin, sympy.cos)}
        return {wave: abs(slope) for wave, slope in slopes.items() if slope.is_number and slope != 0}

    @cached_property
    def frequency(self) -> float:
        """The fundamental of the sines and cosines of multiples of x; 0 if they have none."""
        rates = list(self._waves.values())
        if not rates or not all((rate / rates[0]).is_Rational for rate in rates):
            return 0.0
        fundamental = rates[0] * sympy.gcd_list([rate / rates[0] for rate in rates])
        return float(fundamental) if max(rates) / fundamental <= _MOST_HARMONICS else 0.0

    @cached_property
    def fewest_phases(self) -> int:
        return _PHASES_PER_HARMONIC * round(float(max(self._waves.values())) / self.frequency)

    def at_all_phases(self, points: Array, count: int) -> Array:
        """Of shape (3, phases, points): the waves run through a period while the rest of the formula stands still."""
        phases = (np.arange(count)[:, None] + 0.5) * (2 * math.pi / self.frequency / count)
        outlines, names, steady = self._apart_from_waves
        known = dict(zip((_phase.name, *names), (phases, *steady(points)), strict=True))
        algebra = DoubleArrays()
        algebra.functions = algebra.functions | {name: _always(values) for name, values in known.items()}
        return np.array([np.broadcast_to(row, (count, len(points))) for row in translate(algebra, outlines)(points)])

    @cached_property
    def _apart_from_waves(self) -> tuple[list[sympy.Expr], list[str], Callable[[Array], Array]]:
        """The formulas with a name for each largest part that has no wave; those names; and those parts' values."""
        names: dict[sympy.Expr, str] = {}

        def outline(node: sympy.Expr) -> sympy.Expr:
            if node in self._waves:
                return node.xreplace({x: _phase(x)})
            if not node.has(x):
                return node
            if not node.has(*self._waves):
                return sympy.Function(names.setdefault(node, f"steady{len(names)}"))(x)
            parts = node.as_independent(*self._waves, as_Add=node.is_Add) if node.is_Add or node.is_Mul else ()
            if parts:
                return node.func(outline(parts[0]), *map(outline, node.func.make_args(parts[1])))
            return node.func(*map(outline, node.args))

        outlines = list(map(outline, self.expressions))
        return outlines, list(names.values()), rescued_evaluator(list(names))


formulas_of = lru_cache(maxsize=4096)(Formulas)


def _always(values: Array) -> Callable[[Array], Array]:
    return lambda _: values


def _is_algebraic(expression: sympy.Expr) -> bool:
    """Whether it is built from quotients and roots, and is no polynomial."""
    return not (expression.atoms(sympy.Function) or expression.is_polynomial(x))


def _uncancelled(derivative: sympy.Expr) -> sympy.Expr:
    """Over one denominator, as the terms of a quotient's derivative cancel far from 0."""
    if not _is_algebraic(derivative):
        return derivative
    return within(_FACTORING_SECONDS, lambda: sympy.factor(derivative), derivative)
