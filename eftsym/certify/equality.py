"""Proofs that a closed form is zero, whatever values its symbols take."""

from collections import defaultdict

import sympy
from sympy import Expr, S
from sympy.codegen.cfunctions import log1p

from eftsym.core.budget import within
from eftsym.core.vocabulary import STABLE

SECONDS = 1.0
_TRIGONOMETRIC = (sympy.sin, sympy.cos, sympy.tan, sympy.sinh, sympy.cosh, sympy.tanh)


def is_zero(expression: Expr, seconds: float = SECONDS) -> bool:
    """True only by proof, for all values of the parameters. False says that none was found in time.

    >>> is_zero(sympy.sqrt(3 + 2 * sympy.sqrt(2)) - 1 - sympy.sqrt(2))
    True
    >>> is_zero(sympy.erf(30) - 1)
    False
    """
    if expression.is_Number:
        return bool(expression == 0)
    return within(seconds, lambda: not _looks_nonzero(expression) and _proved(expression), False)


def _looks_nonzero(expression: Expr) -> bool:
    """Spares the search for a proof; it is never a reason to say True."""
    symbols = sorted(expression.free_symbols, key=str)
    sample = expression.xreplace({symbol: sympy.Rational(3, 7 + 4 * index) for index, symbol in enumerate(symbols)})
    try:
        return bool(sample.evalf(15, maxn=60, strict=True).is_zero is False and abs(sample.evalf(50)) > 1e-40)
    except (ArithmeticError, TypeError, ValueError):
        return False


def in_exponentials(expression: Expr) -> Expr:
    """With the hyperbolic and the `STABLE` functions spelt out."""

    def spelt_out(node: Expr) -> Expr:
        return sympy.log(1 + node.args[0]) if isinstance(node, log1p) else node.rewrite(sympy.exp, deep=False)

    return expression.replace(lambda node: isinstance(node, (sympy.sinh, sympy.cosh, sympy.tanh, *STABLE)), spelt_out)


def _proved(expression: Expr) -> bool:
    expression = in_exponentials(expression) if expression.has(*STABLE) else expression
    if _is_sum_with_real_logarithms(expression):
        exponential = sympy.Mul(*map(sympy.exp, sympy.Add.make_args(expression)))
        if not exponential.has(sympy.log) and _proved(exponential - 1):
            return True
    uniform = expression.replace(sympy.erfc, lambda y: 1 - sympy.erf(y)).replace(sympy.gamma, _reduced_gamma)
    uniform = uniform.replace(sympy.acos, lambda y: sympy.pi / 2 - sympy.asin(y)).rewrite(_TRIGONOMETRIC, sympy.exp)
    numerator = sympy.expand(sympy.expand(uniform).as_numer_denom()[0])
    return _vanishes_termwise(numerator) or sympy.simplify(expression) == 0


def _is_sum_with_real_logarithms(expression: Expr) -> bool:
    return expression.is_Add and expression.has(sympy.log) and all(term.is_real for term in expression.args)


def _reduced_gamma(argument: Expr) -> Expr:
    """Γ at the argument less its whole part, by the functional equation."""
    argument = sympy.expand(argument)
    shift = argument.as_coeff_Add()[0] // 1
    if argument.is_Integer or abs(shift) > 1000:
        return sympy.gamma(argument)
    return sympy.gamma(argument - shift) * sympy.rf(argument - shift, shift)


def _vanishes_termwise(expanded: Expr) -> bool:
    """Whether the algebraic number in front of each product of other factors is zero."""
    groups: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
    for term in sympy.Add.make_args(expanded):
        algebraic, other = sympy.sift(sympy.Mul.make_args(term), _is_radical, binary=True)
        groups[sympy.Mul(*other)] += sympy.Mul(*algebraic)
    return all(number == 0 or sympy.minimal_polynomial(number).is_Symbol for number in groups.values())


def _is_radical(number: Expr) -> bool:
    if number.is_Pow:
        return bool(number.exp.is_Rational) and _is_radical(number.base)
    if number.is_Add or number.is_Mul:
        return all(map(_is_radical, number.args))
    return bool(number.is_Rational or number is sympy.I)
