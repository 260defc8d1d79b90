"""The last touches to a kernel's formula: common factors in front, and polynomials collected in the correlation."""

import math

import sympy
from sympy import Expr, S

from eftsym.symbolic.bivariate import Phi2, with_erf
from eftsym.symbolic.fractions import coefficients, factored
from eftsym.symbolic.tidying import tidy

q1, q2 = sympy.symbols("q1 q2", positive=True)
u = sympy.Symbol("u", real=True)
DEVIATIONS = sympy.Dummy("first", positive=True), sympy.Dummy("second", positive=True)
"""They stand for √q1 and √q2 until a formula is gathered."""
_MOST_EXPONENTIALS = 32
_VARIANCES = dict(zip(DEVIATIONS, (sympy.sqrt(q1), sympy.sqrt(q2)), strict=True))


def gathered(kernel: Expr, divisor: Expr = S.One) -> Expr:
    """The quotient with common factors in front, and with cosh and sinh where that is shorter."""
    forms = [kernel]
    if 0 < sum(power.has(u) for power in kernel.atoms(sympy.exp)) <= _MOST_EXPONENTIALS and not kernel.has(Phi2):
        forms.append(tidy(kernel.replace(sympy.exp, _hyperbolic)))
    shortest = min(forms, key=sympy.count_ops).xreplace(_VARIANCES).replace(_is_polynomial_sum, _by_powers)
    if shortest.has(Phi2):
        shortest = shortest.xreplace({each: _with_sine(each) for each in shortest.atoms(sympy.exp)})
    terms = sympy.Add.make_args(shortest)
    common = _common_factor(terms) if len(terms) > 1 else shortest
    rest = sympy.Add(*(term / common for term in terms)) if len(terms) > 1 else S.One
    factors = sympy.Mul.make_args(sympy.Mul(common, *(1 / factor for factor in sympy.Mul.make_args(divisor))))
    exponentials, others = sympy.sift(factors, lambda factor: factor.as_base_exp()[0] is S.Exp1, binary=True)
    exponent = factored(sympy.Add(*(factor.as_base_exp()[1] for factor in exponentials)))
    return with_erf(sympy.Mul(*others, sympy.exp(exponent), rest))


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


def _with_sine(exponential: Expr) -> Expr:
    """With (1 − u)(1 + u) as 1 − u², which the other terms have."""
    powers = exponential.args[0].as_powers_dict()
    if not (count := powers[1 - u]) or count != powers[1 + u]:
        return exponential
    others = (base**power for base, power in powers.items() if base not in (1 - u, 1 + u))
    return sympy.exp(sympy.Mul(*others, (1 - u**2) ** count))


def _hyperbolic(exponent: Expr) -> Expr:
    odd = factored((exponent - exponent.xreplace({u: -u})) / 2)
    return sympy.exp(factored(exponent - odd)) * (sympy.cosh(odd) + sympy.sinh(odd))
