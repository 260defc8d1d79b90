"""Recursions in depth near a critical point, solved for large L by an ansatz that is matched term by term.

A solution is an `Expansion` in t = 1/L, whose coefficients are polynomials in LOG, which stands for log L. Near the
solution, each recursion reads X(L + 1) − X(L) = −γX/L + …. So a term in L^(−q) of the ansatz first shows in the
residual at L^(−q−1), where it is matched. At q = γ that takes one more logarithm, and leaves a constant free.
"""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import count
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from eftsym.certify.balls import simple_rational
from eftsym.certify.signs import sign_of_constant
from eftsym.symbolic.expansions import Expander, Expansion, NoLawError, monomial
from eftsym.symbolic.origin import cleaned, derivative_of, shortest

LOG = sympy.Dummy("log")


class Term(NamedTuple):
    """factor · L^power · (log L)^logs"""

    factor: Expr
    power: Expr
    logs: int

    def at(self, depth: Expr) -> Expr:
        return sympy.Mul(*sympy.Mul.make_args(self.factor), depth**self.power, sympy.log(depth) ** self.logs)


def first_terms(solution: Expansion, wanted: int) -> list[Term]:
    """The largest first. There are fewer if the expansion is too short, and zeros where it ends."""
    terms: list[Term] = []
    for power, polynomial in solution.terms.items():
        parts = _by_logs(polynomial)
        for logs in sorted({logs for _, logs in parts}, reverse=True):
            factor = sympy.Add(*(term / LOG**logs for term, own in parts if own == logs))
            if kept := cleaned(monomial(0, factor)).terms:
                terms.append(Term(kept[S.Zero], -power, logs))
            if len(terms) == wanted:
                return terms
    return terms + [Term(S.Zero, S.Zero, 0)] * (wanted - len(terms)) * (solution.order == sympy.oo)


class Solver:
    """`steps` has the next value of each quantity. It is linear in that quantity, and a polynomial in others.

    Their coefficients hold `averages`, which are series in the distance δ of the variance from its limit. `motion` is
    the change of δ in one layer. Each solution has its terms within the power `span` of its first.
    """

    def __init__(
        self,
        steps: Mapping[Symbol, Expr],
        averages: Callable[[Symbol], Expansion | None],
        motion: Expansion,
        constant: Callable[[Symbol | None], Expr],
        span: Expr,
    ) -> None:
        self._steps, self._averages, self._motion, self._constant = steps, averages, motion, constant
        self._in_depth, self._in_distance = Expander(span), Expander(sympy.oo)
        self.solution = cache(self._solution)
        if motion.terms:
            # With δ = scale·u, the first term of u is a plain power of L.
            self._power = motion.lowest - 1
            self._reach = shortest(-1 / (self._power * motion.terms[motion.lowest]))
            self._unit = self._unit_distance()
            self._unit_power = cache(lambda exponent: self._in_depth.power(self._unit, exponent))

    def distance(self) -> Expansion:
        return self._composed(monomial(1), self._unit_power)

    def _unit_distance(self) -> Expansion:
        motion = Expansion({p - 1: c for p, c in self._motion.terms.items()}, self._motion.order - 1)

        def change(unit: Expansion) -> Expansion:
            return self._in_depth.times(unit, self._composed(motion, lambda p: self._in_depth.power(unit, p)))

        first = 1 / self._power
        return self._matched(change, first + 1, self._constant(None), {first: S.One})

    def _composed(self, series: Expansion, unit_power: Callable[[Expr], Expansion]) -> Expansion:
        """A series in δ, as one in 1/L."""
        if not self._motion.terms:
            return series
        order = min(series.order, series.lowest + self._in_depth.span * self._power)
        total = Expansion({}, order / self._power)
        for power, factor in series.terms.items():
            if power < order:
                scaled = monomial(0, shortest(factor * self._reach ** (power / self._power)))
                total = self._in_depth.plus(total, self._in_depth.times(scaled, unit_power(power)) if power else scaled)
        return total

    def _solution(self, quantity: Symbol) -> Expansion:
        change = self._steps[quantity] - quantity
        rate, source = self._expanded(change.diff(quantity)), self._expanded(change.xreplace({quantity: S.Zero}))
        if rate.lowest < 1:
            raise NoLawError("the factor of one layer tends to 1 too slowly")
        exponent = -rate.terms.get(S.One, S.Zero)
        if exponent.free_symbols:
            raise NoLawError("the power of the depth depends on the parameters")
        if not exponent.is_Rational and not sign_of_constant(exponent - (guess := simple_rational(float(exponent)))):
            exponent = guess
        times, plus = self._in_depth.times, self._in_depth.plus
        return self._matched(lambda value: plus(source, times(rate, value)), exponent, self._constant(quantity), {})

    def _expanded(self, polynomial: Expr) -> Expansion:
        """What cancels among the averages does so in δ, before any term is cut off."""
        groups: dict[Expr, Expr] = {}
        for term in sympy.Add.make_args(sympy.expand(polynomial)):
            factor, quantities = term.as_independent(*self._steps, as_Add=False)
            groups[quantities] = groups.get(quantities, S.Zero) + factor
        total = monomial(0, 0)
        for quantities, factor in groups.items():
            leaves = {each: series for each in factor.free_symbols if (series := self._averages(each)) is not None}
            series = cleaned(self._in_distance.of(factor, leaves) if leaves else monomial(0, factor))
            term = self._composed(series, lambda power: self._unit_power(power))
            if term.lowest < sympy.oo:
                for quantity, times in quantities.as_powers_dict().items():
                    if quantity != 1:
                        term = self._in_depth.times(term, self._in_depth.power(self.solution(quantity), S(times)))
                total = self._in_depth.plus(total, term)
        return total

    def _matched(
        self, change: Callable[[Expansion], Expansion], exponent: Expr, constant: Expr, terms: dict[Expr, Expr]
    ) -> Expansion:
        """From the first `terms` on. `change` gives X(L + 1) − X(L), and `exponent` is γ."""
        last = max(terms, default=-sympy.oo)
        while True:
            ansatz = Expansion({power: factor for power, factor in terms.items() if factor != 0})
            residual = self._in_depth.plus(change(ansatz), self._in_depth.times(monomial(0, -1), self._step(ansatz)))
            unmatched = (power for power in (exponent, *(each - 1 for each in residual.terms)) if power > last)
            last, order = min(unmatched, default=sympy.oo), min(residual.order - 1, ansatz.lowest + self._in_depth.span)
            if last >= order:
                is_whole = last == residual.order == sympy.oo
                return Expansion(ansatz.terms, sympy.oo if is_whole else order)
            terms[last] = _coefficient(residual.terms.get(last + 1, S.Zero), shortest(exponent - last), constant)

    def _step(self, ansatz: Expansion) -> Expansion:
        """X(L + 1) − X(L), by Taylor's series in L."""
        total, derivative = monomial(0, 0), ansatz
        for order in count(1):
            terms = ((p + 1, (_in_log(c) - p * c) / order) for p, c in derivative.terms.items())
            derivative = self._in_depth.gathered(terms, derivative.order + 1)
            if not derivative.terms or order > self._in_depth.span + 1:
                break
            total = self._in_depth.plus(total, derivative)
        return self._in_depth.plus(total, Expansion({}, derivative.lowest))


def _by_logs(polynomial: Expr) -> list[tuple[Expr, int]]:
    """Each term of one that is multiplied out, with its power of LOG."""
    return [(term, int(term.as_powers_dict()[LOG])) for term in sympy.Add.make_args(polynomial)]


def _in_log(polynomial: Expr) -> Expr:
    """The derivative. SymPy's own is several times slower."""
    return sympy.Add(*(term * logs / LOG for term, logs in _by_logs(polynomial) if logs))


def _coefficient(residual: Expr, gap: Expr, constant: Expr) -> Expr:
    """The polynomial c in LOG with gap·c + c′ = residual."""
    if gap == 0:
        return sympy.Add(constant, *(term * LOG / (logs + 1) for term, logs in _by_logs(residual)))
    return sympy.expand_mul((residual - _coefficient(_in_log(residual), gap, constant)) / gap) if residual else S.Zero


def differentiated(series: Expansion, times: int) -> Expansion:
    return differentiated(derivative_of(series), times - 1) if times else series
