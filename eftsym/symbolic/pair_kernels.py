"""The kernel of one layer in closed form, for activations that the Gaussian rules cover."""

import math
from dataclasses import dataclass

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.certify.balls import ball, sharpened
from eftsym.certify.equality import is_zero
from eftsym.core.vocabulary import x
from eftsym.symbolic.fractions import coefficients, factored
from eftsym.symbolic.sides import sides
from eftsym.symbolic.stein import LARGEST_SIZE, gaussian_mean
from eftsym.symbolic.terms import NoRule, Terms, terms_of, times, total, window
from eftsym.symbolic.tidying import tidy

q1, q2 = sympy.symbols("q1 q2", positive=True)
u = sympy.Symbol("u", real=True)
_first, _second = sympy.Dummy("first", positive=True), sympy.Dummy("second", positive=True)
_STANDARD = {_first: S.One, _second: S.One}
_VARIANCES = {_first: sympy.sqrt(q1), _second: sympy.sqrt(q2)}


@dataclass(frozen=True)
class PairKernel:
    """For centred Gaussians X, Y of variances `q1`, `q2` and correlation `u`, where `assumptions` hold.

    `pair` is E σ(X)σ(Y). `derivative_pair` is the same for σ′, in which a jump of σ counts as a Dirac mass.
    `kappa` and `slope` are κ(u) and κ′(1) without bias. `terms` is σ in the normal form.
    """

    pair: Expr
    derivative_pair: Expr
    kappa: Expr
    slope: Expr
    second_moment: Expr
    assumptions: tuple[Boolean, ...]
    terms: Terms


def pair_kernel(expression: Expr, largest: int = LARGEST_SIZE, is_continuous: bool | None = None) -> PairKernel | None:
    """The kernel of a formula in x, or None where no rule applies or a parameter is named u, q1 or q2.

    It is None too if the result would have more than about `largest` monomials. Unless the caller knows whether
    the formula `is_continuous`, a proof is sought within a time limit.

    >>> pair_kernel(sympy.sign(x)).kappa
    2*asin(u)/pi
    """
    if {symbol.name for symbol in expression.free_symbols} & {u.name, q1.name, q2.name}:
        return None
    try:
        return _derived(expression, largest, is_continuous)
    except NoRule:
        return None


def _derived(expression: Expr, largest: int, is_continuous: bool | None) -> PairKernel:
    left, right, assumptions = sides(expression)
    terms = _joined(left, right)
    assumptions += _convergence(terms)
    pair = _pair(terms, largest)
    unit_pair = _at_unit_variance(pair)
    second_moment = factored(tidy(unit_pair.xreplace({u: S.One})))
    if second_moment == 0:
        raise NoRule
    jump = (right - left).xreplace({x: S.Zero})
    if is_zero(jump) if is_continuous is None else is_continuous:
        derivative_pair = _pair(_joined(left.diff(x), right.diff(x)), largest)
        slope = factored(tidy(_at_unit_variance(derivative_pair).xreplace({u: S.One})) / second_moment)
    elif jump.is_number and sharpened(lambda: ball(jump), 1).contains(0):
        raise NoRule  # It is neither proven to jump, nor proven not to.
    else:
        derivative_pair, slope = tidy(pair.diff(u) / (_first * _second)), sympy.oo  # Price's theorem
        assumptions += [sympy.Ne(jump, 0)] if jump.is_zero is None and jump.free_symbols else []
    return PairKernel(
        pair=_gathered(pair),
        derivative_pair=_gathered(derivative_pair),
        kappa=_gathered(unit_pair, second_moment),
        slope=slope,
        second_moment=second_moment,
        assumptions=tuple(assumptions),
        terms=terms,
    )


def _joined(left: Expr, right: Expr) -> Terms:
    """One normal form for the whole line: the mean of the sides, and half their difference times sign(x)."""
    if any(not power.exp.is_Integer for power in (left + right).atoms(sympy.Pow) if power.base.has(x)):
        raise NoRule
    halves = (times(terms_of(left), window(-sympy.oo, S.Zero)), times(terms_of(right), window(S.Zero, sympy.oo)))
    return total(item for half in halves for item in half.items())


def _convergence(terms: Terms) -> list[Boolean]:
    """When E σ² is finite, for terms that may grow like exp(x²)."""
    rates = dict.fromkeys(shape.quadratic for shape in terms if not shape.quadratic.is_nonpositive)
    if any((1 - 4 * rate).is_positive is False for rate in rates):
        raise NoRule
    return [sympy.Gt(1 - 4 * rate * variance, 0) for rate in rates for variance in (q1, q2)]


def _pair(terms: Terms, largest: int) -> Expr:
    link = u * _first * _second
    covariance = [[_first**2, link], [link, _second**2]]
    return gaussian_mean([(terms[a] * terms[b], (a, b)) for a in terms for b in terms], covariance, largest)


def _at_unit_variance(pair: Expr) -> Expr:
    unit = pair.xreplace(_STANDARD)
    return tidy(unit.replace(sympy.exp, lambda exponent: sympy.exp(factored(exponent))))


def _gathered(kernel: Expr, divisor: Expr = S.One) -> Expr:
    """The quotient with common factors in front, and with cosh and sinh where that is shorter."""
    forms = [kernel]
    if any(power.has(u) for power in kernel.atoms(sympy.exp)):
        forms.append(tidy(kernel.replace(sympy.exp, _hyperbolic)))
    shortest = min(forms, key=sympy.count_ops).xreplace(_VARIANCES).replace(_is_polynomial_sum, _by_powers)
    terms = sympy.Add.make_args(shortest)
    common = _common_factor(terms) if len(terms) > 1 else shortest
    rest = sympy.Add(*(term / common for term in terms)) if len(terms) > 1 else S.One
    factors = sympy.Mul.make_args(sympy.Mul(common, *(1 / factor for factor in sympy.Mul.make_args(divisor))))
    exponentials, others = sympy.sift(factors, lambda factor: factor.as_base_exp()[0] is S.Exp1, binary=True)
    exponent = factored(sympy.Add(*(factor.as_base_exp()[1] for factor in exponentials)))
    return sympy.Mul(*others, sympy.exp(exponent), rest)


def _common_factor(terms: tuple[Expr, ...]) -> Expr:
    """What all terms share; with 1/π if most have it."""
    numbers, rests = zip(*(term.as_coeff_Mul() for term in terms), strict=True)
    factors = [set(sympy.Mul.make_args(rest)) for rest in rests]
    shared = {factor for factor in set.intersection(*factors) if not factor.as_base_exp()[0].is_Symbol}
    if 2 * sum(1 / sympy.pi in each for each in factors) > len(terms):
        shared.add(1 / sympy.pi)
    powers = [rest.as_powers_dict() for rest in rests]
    lowest = [base ** min(each[base] for each in powers) for base in list(powers[0]) if base.is_Symbol]
    content = sympy.Rational(math.gcd(*(n.p for n in numbers)), math.lcm(*(n.q for n in numbers)))
    return sympy.Mul(content, *shared, *lowest)


def _is_polynomial_sum(node: Expr) -> bool:
    return bool(node.is_Add and node.has(u) and len(node.free_symbols) > 1 and node.is_polynomial())


def _by_powers(polynomial: Expr) -> Expr:
    """Collected in u, with factored coefficients."""
    return sympy.Add(*(weight * u**power for power, weight in enumerate(coefficients(polynomial, u))))


def _hyperbolic(exponent: Expr) -> Expr:
    odd = factored((exponent - exponent.xreplace({u: -u})) / 2)
    return sympy.exp(factored(exponent - odd)) * (sympy.cosh(odd) + sympy.sinh(odd))
