"""The variance, the vertex, the NTK and its statistics for large L, at a critical point.

The recursions are those of the expansion in 1/n. They are written for √C_W σ, whose critical C_W is 1.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from eftsym.symbolic import stack
from eftsym.symbolic.asymptotics import Solver, Term, differentiated, first_terms
from eftsym.symbolic.expansions import Expander, Expansion, NoLawError, monomial
from eftsym.symbolic.origin import cleaned, shortest
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.kernel import VERTEX, Average, Recursion, coefficient, cumulant_recursion
from eftsym.symbolic.width.moments import cumulants_from, within
from eftsym.symbolic.width.tangent import BIAS_RATE, THETA, WEIGHT_RATE, A, B, D, F, ntk_recursion
from eftsym.theory.signal.universality import CriticalPoint

QUANTITIES = {"vertex": VERTEX, "ntk": THETA, "A": A, "B": B, "D": D, "F": F}
CONSTANTS = {name: Symbol(f"c_{name}") for name in ("variance", *QUANTITIES)}
"""Those that depend on the start."""
CUMULANTS = 4

_SPANS = sympy.Rational(9, 8), sympy.Rational(17, 8), sympy.Rational(25, 8)
"""Powers of 1/L. The first is just enough for the usual second term."""
_WHOLE_POLYNOMIALS = S(2 * CUMULANTS)
_EXACT = Expander(sympy.oo)
_MOST_DIGITS, _MARGIN, _MOST_GAP = 10, 10, 1e-3


class Laws(NamedTuple):
    """Each quantity has its two largest `terms`, or one if no other was found; or else one of the `reasons`."""

    terms: dict[str, list[Term]]
    reasons: dict[str, str]


def laws(point: CriticalPoint, weight_rate: Expr | None, bias_rate: Expr | None) -> Laws:
    """The rates are C_W and C_b unless given. Where both are 0 the NTK is, and it is left out."""
    found = _laws(point, weight_rate, bias_rate)
    if point.moved is None:
        return _without_empty(found)
    moved = _laws(point.moved, weight_rate, bias_rate).terms
    for name, own in list(found.terms.items()):
        pairs = takewhile(lambda pair: _agree(*pair), zip(own, moved[name], strict=False))
        found.terms[name] = [Term(earned(a.factor, b.factor), earned(a.power, b.power), a.logs) for a, b in pairs]
    return _without_empty(found)


def _agree(term: Term, twin: Term) -> bool:
    """A term that is 0 in truth is noise in both."""
    return term.logs == twin.logs and max(map(_gap, term[:2], twin[:2])) < _MOST_GAP


def _gap(value: Expr, moved: Expr) -> float:
    """The largest relative difference between their numbers."""
    ours, theirs = _numbers(value), _numbers(moved)
    pairs = ((ours[key], theirs[key]) for key in {*ours, *theirs})
    return max((float(abs(a - b) / max(abs(a), abs(b))) for a, b in pairs if a != b), default=0.0)


def _without_empty(found: Laws) -> Laws:
    lost = {name: "all its terms that were derived cancel" for name, terms in found.terms.items() if not terms}
    return Laws({name: terms for name, terms in found.terms.items() if terms}, found.reasons | lost)


def earned(value: Expr, moved: Expr) -> Expr:
    """With decimals, to the digits on which two runs of a point that is known in numbers agree."""
    if value == moved and (value.is_Symbol or (value.is_Rational and len(str(value)) < _MOST_DIGITS)):
        return value
    digits = math.floor(-math.log10(_MARGIN * _gap(value, moved) + 10.0**-_MOST_DIGITS))
    return sympy.Add(*(sympy.N(number, max(digits, 1)) * constants for constants, number in _numbers(value).items()))


def _numbers(value: Expr) -> dict[Expr, Expr]:
    """What multiplies each product of free constants, and 0 for any other."""
    return sympy.expand(value.evalf(3 * _MOST_DIGITS)).as_coefficients_dict()


def _laws(point: CriticalPoint, weight_rate: Expr | None, bias_rate: Expr | None) -> Laws:
    weight_rate, bias_rate = (
        point.cw if weight_rate is None else weight_rate,
        point.cb if bias_rate is None else bias_rate,
    )
    ratio = shortest(weight_rate / point.cw)
    rates = {WEIGHT_RATE: ratio, BIAS_RATE: bias_rate}
    if point.universality == "scale-invariant":
        # The solutions are polynomials, whose free constants are their values at layer 0.
        constants = {THETA: bias_rate + ratio * point.variance}
    else:
        constants = {symbol: CONSTANTS[name] for name, symbol in QUANTITIES.items()}
    solver = cache(lambda span: _solver(point, ntk_recursion(), rates, constants, span))
    found = Laws({}, {})
    for name in ("variance", *(QUANTITIES if weight_rate != 0 or bias_rate != 0 else ["vertex"])):
        try:
            for span in _SPANS:
                solution = (
                    _variance(point, solver(span)) if name == "variance" else solver(span).solution(QUANTITIES[name])
                )
                found.terms[name] = first_terms(solution, 2)
                if len(found.terms[name]) == 2:
                    break
        except NoLawError as error:
            found.reasons[name] = error.message
    return found


def limit_cumulants(point: CriticalPoint) -> list[Expr]:
    """For small ξ = L/n: the multiple of ξ in the mean of K̂/K, and then that of ξ^(k − 1) in its k-th cumulant."""
    if point.moved:
        return list(map(earned, limit_cumulants(replace(point, moved=None)), limit_cumulants(point.moved)))
    solver = _solver(point, cumulant_recursion(CUMULANTS - 1), {}, {}, sympy.Rational(1, 8))
    [variance], found = first_terms(_variance(point, solver), 1), []
    for k in range(1, CUMULANTS + 1):
        power = max(k - 1, 1)
        solution = solver.solution(coefficient(k, power))
        wanted = -power - k * variance.power
        assert solution.lowest >= wanted < solution.order
        found.append(shortest(solution.terms.get(wanted, S.Zero) / variance.factor**k))
    return found


def _variance(point: CriticalPoint, solver: Solver) -> Expansion:
    return _EXACT.plus(monomial(0, point.variance), solver.distance()) if point.side else monomial(0, point.variance)


def _solver(
    point: CriticalPoint,
    recursion: Recursion,
    rates: Mapping[Symbol, Expr],
    constants: Mapping[Symbol, Expr],
    span: Expr,
) -> Solver:
    averages = {each.symbol: each for each in (*recursion.averages, Average(1))}
    moments = cache(lambda index: sympy.Dummy("moment"))

    @cache
    def cumulant(index: tuple[int, int]) -> Expansion:
        means = {moments((a, b)): point.moment(a, b, span) for a, b in within(index) if a or b}
        return cleaned(_EXACT.of(cumulants_from(moments)(index), means))

    def average(symbol: Symbol) -> Expansion | None:
        if symbol not in averages:
            return monomial(0, rates[symbol]) if symbol in rates else None
        series = differentiated(cumulant(averages[symbol][:2]), averages[symbol].derivatives)
        return series if point.side else monomial(0, series.terms.get(S.Zero, S.Zero))

    second, distance = Average(1).symbol, sympy.Dummy("distance")
    change = stack.next_variance(1, point.cb, second) - point.variance - distance
    motion = cleaned(_EXACT.of(change, {second: cumulant((1, 0)), distance: monomial(1)}))
    steps = {symbol: formula.xreplace({C_W: S.One}) for symbol, formula in recursion.formulas.items()}
    free = {None: CONSTANTS["variance"], **constants}
    return Solver(
        steps, average, motion, lambda each: free.get(each, S.Zero), span if point.side else _WHOLE_POLYNOMIALS
    )
