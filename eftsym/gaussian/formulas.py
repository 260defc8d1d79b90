"""One analytic piece as numbers: its formulas however far from 0, its waves at every phase, its series at a cut."""

import math
from collections.abc import Callable
from functools import cache, cached_property, lru_cache

import numpy as np
import sympy

from eftsym.certify.balls import ball, precision
from eftsym.certify.germs import Germ
from eftsym.certify.program import translate
from eftsym.core.vocabulary import x
from eftsym.gaussian.features import lone_reach
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array, DoubleArrays

_LARGEST_TO_FACTOR = 150
_NEAR_ZERO, _EXACT = 0.7 * 8.0 ** -(3.0 ** np.arange(6)), Arithmetic(8192)
_PHASES_PER_HARMONIC = 32
_MOST_HARMONICS = 32

_phase = sympy.Function("phase")
"""Stands for x inside a sine or cosine that is averaged over its period."""


class Formulas:
    """σ, σ′ and σ″ of one analytic expression."""

    def __init__(self, stable: sympy.Expr) -> None:
        self._stable = stable
        self.derivative = cache(self._derivative)

    def _derivative(self, order: int) -> sympy.Expr:
        return _uncancelled(self.derivative(order - 1).diff(x)) if order else self._stable

    def __call__(self, points: Array, order: int, arithmetic: Arithmetic = DOUBLES) -> Array:
        values = arithmetic.evaluator(self.derivative(order))(points)
        if order and self._plain_reach and (near := np.abs(points) < self._plain_reach).any():
            values[near] = arithmetic.evaluator(self._plain[order - 1])(points[near])
        return values

    @cached_property
    def _plain(self) -> list[sympy.Expr]:
        return [self._stable.diff(x), self._stable.diff(x).diff(x)]

    @cached_property
    def _plain_reach(self) -> float:
        """One denominator multiplies out the powers of x − a, which then cancel beside a feature at a."""
        return 2 * lone_reach(self._stable) if _is_algebraic(self._stable.diff(x)) else 0.0

    def cancels(self, order: int, direction: int) -> bool:
        """Whether doubles lose digits on that side of 0, as they do in x − tanh x."""
        points = direction * _NEAR_ZERO
        with precision(_EXACT.working_bits):
            exact = _EXACT.evaluator(self.derivative(order))(points).astype(float)
        return not np.allclose(self(points, order), exact, rtol=4 * DOUBLES.epsilon, atol=0)

    @cached_property
    def _waves(self) -> dict[sympy.Expr, sympy.Expr]:
        waves = self._stable.atoms(sympy.sin, sympy.cos) | self.derivative(1).atoms(sympy.sin, sympy.cos)
        slopes = {wave: wave.args[0].diff(x) for wave in waves}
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
        """Of shape (3, phases, points): the waves run through a period while the rest of the formula stands still.

        The rows are σ, σ′, and what is left of σ′ when the waves stand still instead.
        """
        phases = (np.arange(count)[:, None] + 0.5) * (2 * math.pi / self.frequency / count)
        outlines, names, steady = self._apart_from_waves
        known = dict(
            zip((_phase.name, *names), (phases, *(DOUBLES.evaluator(part)(points) for part in steady)), strict=True)
        )
        algebra = DoubleArrays()
        algebra.functions = algebra.functions | {name: _always(values) for name, values in known.items()}
        return np.array([np.broadcast_to(row, (count, len(points))) for row in translate(algebra, outlines)(points)])

    @cached_property
    def _apart_from_waves(self) -> tuple[list[sympy.Expr], list[str], list[sympy.Expr]]:
        """The formulas with a name for each largest part that has no wave; those names; and those parts."""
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

        frozen = {wave: sympy.Dummy(real=True) for wave in self._waves}
        drift = self._stable.xreplace(frozen).diff(x).xreplace({name: wave for wave, name in frozen.items()})
        outlines = list(map(outline, (self._stable, self.derivative(1), drift)))
        return outlines, list(names.values()), list(names)


formulas_of = lru_cache(maxsize=4096)(Formulas)


class Series:
    """Stands in for a formula within `reach` of a cut."""

    def __init__(self, germ: Germ, arithmetic: Arithmetic) -> None:
        self.germ, self.reach, number = germ, float(germ.reach), arithmetic.number
        with precision(2 * arithmetic.working_bits):  # In powers of distance/reach, the coefficients fit in doubles.
            self._terms = [
                (int(power) if power.is_Integer else number(ball(power)), logs, number(c * germ.reach ** ball(power)))
                for (power, logs), c in germ.terms.items()
            ]
        power, logs, leading = self._terms[0] if self._terms else (1, 0, 0.0)
        self._limit = 0.0 if power > 0 else leading if (power, logs) == (0, 0) else math.copysign(math.inf, leading)

    def __call__(self, distances: Array) -> Array:
        total, ratios = 0 * distances, distances / self.reach
        for power, logs, coefficient in reversed(self._terms) if len(distances) else ():
            term = ratios**power * coefficient
            total += term * (-np.log(distances)) ** logs if logs else term
        total[distances == 0] = self._limit
        return total


def _always(values: Array) -> Callable[[Array], Array]:
    return lambda _: values


def _is_algebraic(expression: sympy.Expr) -> bool:
    """Whether it is built from quotients and roots, and is no polynomial."""
    return not (expression.atoms(sympy.Function) or expression.is_polynomial(x))


def _uncancelled(derivative: sympy.Expr) -> sympy.Expr:
    """Over one denominator, as the terms of a quotient's derivative cancel far from 0."""
    if not _is_algebraic(derivative):
        return derivative
    exponents = (number for power in derivative.atoms(sympy.Pow) for number in power.exp.atoms(sympy.Rational))
    size = sympy.count_ops(derivative) + sum(abs(number.p) for number in exponents)
    return sympy.factor(derivative) if size <= _LARGEST_TO_FACTOR else derivative
