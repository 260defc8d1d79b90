"""The last touches to a kernel's formula: common factors in front, and polynomials collected in the correlation."""

import math

import sympy
from sympy import Expr, S

from eftsym.symbolic.bivariate import Phi2
from eftsym.symbolic.fractions import coefficients, factored
from eftsym.symbolic.tidying import tidy

q1, q2 = sympy.symbols("q1 q2", positive=True)
u = sympy.Symbol("u", real=True)
DEVIATIONS = sympy.Dummy("first", positive=True), sympy.Dummy("second", positive=True)
"""They stand for √q1 and √q2 until a formula is gathered."""
_MOST_EXPONENTIALS = 32
_LONG = 10**30
_VARIANCES = dict(zip(DEVIATIONS, (sympy.sqrt(q1), sympy.sqrt(q2)), strict=True))


def gathered(kernel: Expr, divisor: Expr = S.One) -> Expr:
    """The quotient with common factors in front, and with cosh and sinh where that is shorter."""
    forms = [kernel]
    has_orthants = kernel.has(Phi2)
    if not has_orthants and 0 < sum(power.has(u) for power in kernel.atoms(sympy.exp)) <= _MOST_EXPONENTIALS:
        forms.append(tidy(kernel.replace(sympy.exp, _hyperbolic)))
    shortest = min(forms, key=sympy.count_ops) if len(forms) > 1 else kernel
    shortest = shortest.xreplace(_VARIANCES).replace(_is_polynomial_sum, _by_powers)
    if has_orthants:
        shortest = shortest.xreplace({each: _with_sine(each) for each in shortest.atoms(sympy.exp)})
    terms = sympy.Add.make_args(shortest)
    common = _common_factor(terms) if len(terms) > 1 else shortest
    rest = sympy.Add(*(term / common for term in terms)) if len(terms) > 1 else S.One
    factors = sympy.Mul.make_args(sympy.Mul(common, *(1 / factor for factor in sympy.Mul.make_args(divisor))))
    exponentials, others = sympy.sift(factors, lambda factor: factor.as_base_exp()[0] is S.Exp1, binary=True)
    exponent = factored(sympy.Add(*(factor.as_base_exp()[1] for factor in exponentials)))
    return sympy.Mul(*others, sympy.exp(exponent), rest)


def balanced(formula: Expr) -> Expr:
    """Without a tiny number times a sum of huge ones, which programs that drop tiny values would take for 0.

    Factoring makes those from long decimals, such as SELU's. So does reading p*(a + b)/q, if p and q are long.
    """
    if all(max(abs(number.p), number.q) < _LONG for number in formula.atoms(sympy.Rational)):
        return formula
    return _scaled(S.One, formula)


def _scaled(number: Expr, node: Expr) -> Expr:
    """Their product, with every number in front of a sum moved into it."""
    if node.is_Add:
        return sympy.Add(*(_scaled(number, term) for term in node.args))
    sums, others = [], []
    for factor in sympy.Mul.make_args(node):
        base, power = factor.args if factor.is_Pow else (factor, S.One)
        if base.is_Add and (2 * power).is_Integer:
            unit = _unit(base)
            number *= unit**power
            sums.append((_scaled(1 / unit, base), power))
        elif factor.is_Rational:
            number *= factor
        else:
            others.append(factor.func(*map(balanced, factor.args)) if factor.args else factor)
    sums.sort(key=lambda each: (each[1] != 1, each[1] != -1))
    if sums and abs(sums[0][1]) == 1:
        number, sums[0] = S.One, (_scaled(number ** sums[0][1], sums[0][0]), sums[0][1])
    return sympy.Mul(number, *others, *(base**power for base, power in sums))


def _unit(total: Expr) -> Expr:
    """The size of a sum's largest number: an even power of ten, so that its root is rational."""
    numbers = (term.as_coeff_Mul()[0] for term in total.args)
    half = max(round((math.log10(abs(number.p)) - math.log10(number.q)) / 2) for number in numbers)
    return sympy.Integer(100) ** half if abs(half) > 2 else S.One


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
