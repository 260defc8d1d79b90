"""Gaussian averages as functions of the variance inside formulas, and the values and signs of such formulas."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from itertools import count
from typing import ClassVar

import sympy
from flint import arb
from sympy import Expr, S

from eftsym.activation.activation import Activation
from eftsym.certify.balls import GUARD_BITS, ball, ball_scalar, bits_for, exact_scalar, precision, rational
from eftsym.certify.equality import is_zero
from eftsym.certify.points import sign_of
from eftsym.certify.signs import sign_of_constant
from eftsym.core.errors import UndecidedError
from eftsym.core.scalar import Scalar
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, SQUARED_SLOPE, VARIANCE_RATE, closed_means, dual_of, scaled
from eftsym.symbolic.expansions import Expander, Expansion, NoLawError, monomial
from eftsym.symbolic.limit_laws import Integrand, mean_law

Q = sympy.Symbol("q", positive=True)
"""The variance at the start of a block."""

FIRST_BITS = bits_for(12)
_SIGN_BITS = (bits_for(40), bits_for(120))
_MEAN_RATE = sympy.Symbol("mean_rate")
_RATES = {SECOND_MOMENT: VARIANCE_RATE, MEAN: _MEAN_RATE}
_INTEGRANDS: dict[sympy.Symbol, Integrand] = {
    MEAN: lambda value, slope: value,
    SECOND_MOMENT: lambda value, slope: value**2,
    SQUARED_SLOPE: lambda value, slope: slope**2,
}
_LARGE_DEVIATIONS = (2.0**7, 2.0**8)
_WIDEST_SCALED = 16
_numbers = count()


class Average(sympy.Function):
    """One `kind` of average of one activation, at the variance that is its argument."""

    activation: ClassVar[Activation]
    kind: ClassVar[sympy.Symbol]

    def _eval_is_real(self) -> bool:
        return True

    def _eval_is_positive(self) -> bool | None:
        return self.kind in (SECOND_MOMENT, SQUARED_SLOPE) or None

    def fdiff(self, argindex: int = 1) -> Expr:
        return _function(self.activation, _RATES[self.kind])(*self.args)


class Located(sympy.Dummy):
    """A constant that has no closed form. `enclose` gives a ball from the bits wanted, which may be an estimate."""

    enclose: Callable[[int], arb]


class Measured(Located):
    """One whose ball is an estimate."""


def located(enclose: Callable[[int], arb], kind: type[Located] = Located, **assumptions: bool | None) -> Located:
    symbol = kind("constant", real=True, **assumptions)
    symbol.enclose = lru_cache(maxsize=None)(enclose)
    return symbol


@lru_cache(maxsize=1024)
def _function(activation: Activation, kind: sympy.Symbol) -> type[Average]:
    in_doubles = staticmethod(partial(dual_of(activation).mean, kind))  # What `lambdify` calls.
    return type(f"{kind}_{next(_numbers)}", (Average,), {"activation": activation, "kind": kind, "_imp_": in_doubles})


def average(activation: Activation, kind: sympy.Symbol, variance: Expr) -> Expr:
    """MEAN, SECOND_MOMENT or SQUARED_SLOPE. It is written out where it is a sum of powers of the variance."""
    return _at_any_variance(activation, kind).xreplace({Q: variance})


@lru_cache(maxsize=1024)
def _at_any_variance(activation: Activation, kind: sympy.Symbol) -> Expr:
    structure, dual = activation.structure, dual_of(activation)
    if (kind == MEAN and structure.parity < 0) or (kind == SQUARED_SLOPE and structure.is_constant):
        return S.Zero
    if structure.homogeneous and (kind != SQUARED_SLOPE or dual.has_finite_slope):
        degree, unit = structure.homogeneous.degree, dual.certified.exact(kind)
        power = {MEAN: degree / 2, SECOND_MOMENT: degree, SQUARED_SLOPE: degree - 1}[kind]
        return (_function(activation, kind)(1) if unit is None else unit) * Q**power
    form = closed_average(activation.expression, kind) if activation.expression.is_polynomial(x) else None
    return _function(activation, kind)(Q) if form is None else form


@lru_cache(maxsize=1024)
def closed_average(formula: Expr, kind: sympy.Symbol) -> Expr | None:
    """At the variance Q, if the rules find it. The formula may have parameters. A jump adds nothing to the slope."""
    found = closed_means(formula, Q, [lambda value: _INTEGRANDS[kind](value, value.diff(x))])
    # The integrand sees σ(√q x), whose slope is √q times that of σ.
    divisor = Q if kind == SQUARED_SLOPE else 1
    return found and sympy.Add(*(term / divisor for term in sympy.Add.make_args(found[0])))


def enclosure(formula: Expr, bits: int, values: Mapping[sympy.Symbol, arb] | None = None) -> arb:
    """From averages that have about `bits` bits each. `values` are balls of any width for the free symbols."""
    balls = {**(values or {}), **{each: each.enclose(bits) for each in formula.atoms(Located)}}

    @cache
    def named(term: Average) -> sympy.Symbol:
        symbol, (variance,) = sympy.Dummy(), term.args
        if variance.free_symbols:
            balls[symbol] = _over_ball(term.activation, term.kind, ball(variance, balls), bits)
        else:
            balls[symbol] = _at_point(term.activation, term.kind, variance, bits)
        return symbol

    with precision(bits + GUARD_BITS):
        return ball(formula.replace(lambda node: isinstance(node, Average), named), balls)


@lru_cache(maxsize=4096)
def _at_point(activation: Activation, kind: sympy.Symbol, variance: Expr, bits: int) -> arb:
    dual = dual_of(activation)
    if variance == 1:
        return dual.certified.quick_enclosure(kind, bits)
    if found := dual.enclosed([kind], variance, bits):
        return found[0]
    if found is None and variance <= _WIDEST_SCALED:
        stretched = dual_of(scaled(activation.expression, variance)).certified.quick_enclosure(kind, bits)
        return stretched / (ball(variance) if kind in (SQUARED_SLOPE, VARIANCE_RATE) else 1)
    raise NoLawError(f"an average cannot be enclosed at the variance {float(variance):.3g}")


def _over_ball(activation: Activation, kind: sympy.Symbol, variance: arb, bits: int) -> arb:
    if not variance > 0:
        return arb("nan")
    low, high = variance.lower(), variance.upper()

    def at(kind: sympy.Symbol, end: arb) -> arb:
        return _at_point(activation, kind, rational(end), bits)

    def between(value: Callable[[arb], arb]) -> arb:
        """√v E f never falls as v rises, if f ≥ 0."""
        return (value(low) * (low / high).sqrt()).union(value(high) * (high / low).sqrt())

    if kind in (SECOND_MOMENT, SQUARED_SLOPE):
        return between(partial(at, kind))
    second = between(partial(at, SECOND_MOMENT))
    if kind == VARIANCE_RATE:
        weighted = between(lambda v: v * (2 * v * at(VARIANCE_RATE, v) + at(SECOND_MOMENT, v)))  # E x²σ²
        return (weighted / variance - second) / (2 * variance)
    rate = arb(0, 1) * (second.upper() / 2).sqrt() / low  # Of the mean, by Cauchy and Schwarz.
    return rate if kind == _MEAN_RATE else at(MEAN, low) + rate * (high - low)


def closed(formula: Expr) -> Expr:
    """With the closed forms of the averages at constant variances, as far as the rules find them."""
    return formula.replace(lambda node: isinstance(node, Average), _closed_form)


@lru_cache(maxsize=1024)
def _closed_form(term: Average) -> Expr:
    (variance,) = term.args
    if variance.free_symbols or variance.has(sympy.Function):
        return term
    activation = term.activation if variance == 1 else scaled(term.activation.expression, variance)
    found = dual_of(activation).certified.exact(term.kind)
    return term if found is None else found / (variance if term.kind == SQUARED_SLOPE else 1)


def sign(constant: Expr) -> int:
    """By an enclosure; 0 only by proof."""
    if not constant.has(Average, Located):
        return sign_of_constant(constant)
    if found := sign_of(enclosure(constant, FIRST_BITS)):
        return found
    exact = closed(constant)
    if is_zero(exact.xreplace({term: sympy.Dummy(positive=term.is_positive) for term in exact.atoms(Average)})):
        return 0
    for bits in _SIGN_BITS:
        if found := sign_of(value := enclosure(exact, bits)):
            return found
    size = value.abs_upper().str(2, radius=False)
    raise UndecidedError("regime", f"a number that decides the regime is within {size} of 0, and no rule proves it 0")


def scalar_of(constant: Expr, digits: int, is_proven: bool = True) -> Scalar:
    if constant.is_infinite:
        text = str(float(constant))
        return Scalar(float(constant), text, *(("exact", 0.0, str(constant)) if is_proven else ("estimated", 0.0)))
    is_proven = is_proven and not constant.has(Measured)
    if is_proven and not (exact := closed(constant)).has(Average, Located):
        return exact_scalar(sympy.factor_terms(exact), digits)
    for extra in (0, 64):
        value = enclosure(constant, bits_for(digits) + extra)
        if constant.has(Measured) or value.rel_accuracy_bits() >= bits_for(digits) - GUARD_BITS // 2:
            break
    if not value.is_finite():
        raise UndecidedError("precision", "a divisor of the result cannot be told from 0")
    return ball_scalar(value, digits, "certified" if is_proven else "estimated")


class AverageExpander(Expander):
    """Also expands the averages, whose variance may tend to 0, to ∞ or to a constant."""

    def applied(self, function: type[sympy.Function], series: Expansion) -> Expansion:
        if not issubclass(function, Average):
            return super().applied(function, series)
        power, limit, rest = self.split(series)
        if power == 0:
            return Expansion({S.Zero: function(limit)}, rest.lowest)
        side = 1 if power < 0 else -1
        law = law_of(function.activation, function.kind, side, self.span)
        total = Expansion({}, law.order * abs(power) / 2)
        for p, factor in law.terms.items():
            total = self.plus(total, self.times(monomial(0, factor), self.power(series, -side * p / 2)))
        return total


@lru_cache(maxsize=1024)
def law_of(activation: Activation, kind: sympy.Symbol, side: int, span: int) -> Expansion:
    def area(before: Expansion) -> Expr:
        def measure(bits: int) -> arb:
            dual, found = dual_of(activation), []
            for deviation in _LARGE_DEVIATIONS:
                value = float(dual.mean(kind, deviation**2))
                known = sum(float(factor) * deviation ** -float(p) for p, factor in before.terms.items())
                found.append((value - known) * deviation)
            noise = dual.noise * abs(value) * deviation
            return arb(found[1], abs(found[1] - found[0]) / (2 ** float(before.order - 1) - 1) + noise)

        return located(measure, Measured, positive=(not before.terms and kind != MEAN) or None)

    return mean_law(activation, _INTEGRANDS[kind], side, span, area)
