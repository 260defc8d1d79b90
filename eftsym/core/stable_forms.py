"""Rewrites a formula into an equal one that neither overflows nor cancels.

Every rule is an identity between analytic functions, so a formula gains no switch.
"""

from functools import lru_cache

import sympy
from sympy.codegen.cfunctions import expm1, log1p

from eftsym.core.vocabulary import SWITCHES, sigmoid, softplus

_LONGEST_SUM = 40


def stabilise(expression: sympy.Expr) -> sympy.Expr:
    """The same function on the real line, in the vocabulary and its `STABLE` functions."""
    return expression.replace(lambda node: isinstance(node, sympy.Expr) and not node.is_number, _rewritten)


@lru_cache(maxsize=1024)
def analytic_form(expression: sympy.Expr) -> sympy.Expr:
    """The overflow-safe form, unless that needs a switch."""
    stable = stabilise(expression)
    return expression if stable.has(*SWITCHES) else stable


def _rewritten(node: sympy.Expr) -> sympy.Expr:
    if node.is_Add:
        return _sum(node)
    if node.is_Mul:
        return _product(node)
    if isinstance(node, sympy.log):
        return _logarithm(node)
    if node.is_Pow and node.exp.is_negative and (logistic := _logistic(node.base)):
        constant, argument = logistic
        return constant**node.exp * sigmoid(-argument) ** -node.exp
    return node


def _logistic(node: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr] | None:
    """(c, y) where the node is c·(1 + exp(y)) with c > 0."""
    constant, rest = node.as_independent(*node.free_symbols, as_Add=True)
    weight, exponential = rest.as_independent(*node.free_symbols, as_Add=False)
    if isinstance(exponential, sympy.exp) and constant.is_positive and weight.is_positive:
        return constant, exponential.args[0] + sympy.log(weight / constant)
    return None


def _logarithm(node: sympy.Expr) -> sympy.Expr:
    (argument,) = node.args
    if logistic := _logistic(argument):
        return sympy.log(logistic[0]) + softplus(logistic[1])
    if isinstance(argument, sigmoid):
        return -softplus(-argument.args[0])
    return log1p(argument - 1) if argument.is_Add and sympy.S.One in argument.args else node


def _sum(node: sympy.Expr) -> sympy.Expr:
    """Joins two terms c·f and ±c·g wherever f ± g is one function."""
    if len(node.args) > _LONGEST_SUM:
        return node
    for term in node.args:
        for factor in sympy.Mul.make_args(term):
            for partner, joined in _partners(factor):
                cofactor = term / factor
                if (other := cofactor * partner) in node.args:
                    rest = sympy.Add(*(each for each in node.args if each not in (term, other)))
                    return (_sum(rest) if rest.is_Add else rest) + cofactor * joined
    return node


def _partners(factor: sympy.Expr) -> list[tuple[sympy.Expr | int, sympy.Expr]]:
    """Pairs (g, factor + g)."""
    if factor.is_Pow and (logistic := _logistic(factor.base)) and logistic[0] == 1:
        return [(-1, expm1(factor.exp * softplus(logistic[1])))]
    if not isinstance(factor, sympy.Function) or factor.is_number:
        return []
    y = factor.args[0]
    match factor:
        case sympy.exp():
            return [(-1, expm1(y)), (1 / factor, 2 * sympy.cosh(y)), (-1 / factor, 2 * sympy.sinh(y))]
        case sympy.erf():
            return [(1, sympy.erfc(-y, evaluate=False)), (-1, -sympy.erfc(y, evaluate=False))]
        case sympy.erfc():
            return [(-2, -sympy.erfc(-y, evaluate=False))]
        case sympy.tanh():
            return [(1, 2 * sigmoid(2 * y)), (-1, -2 * sigmoid(-2 * y))]
        case sigmoid():
            return [(-1, -sigmoid(-y)), (-sympy.S.Half, sympy.tanh(y / 2) / 2)]
        case sympy.cos():
            return [(-1, -2 * sympy.sin(y / 2) ** 2)]
        case sympy.cosh():
            return [(-1, 2 * sympy.sinh(y / 2) ** 2)]
    return []


def _product(node: sympy.Expr) -> sympy.Expr:
    """Joins a growing factor with the one that holds it back."""
    for factor in node.args:
        if isinstance(factor, sympy.exp | expm1 | sympy.sinh):
            y = factor.args[0]
            if isinstance(factor, sympy.sinh):
                brake, joined = 1 / sympy.cosh(y), sympy.tanh(y)
            else:
                brake, joined = sigmoid(-y), sigmoid(y) if isinstance(factor, sympy.exp) else sympy.tanh(y / 2)
            if brake in node.args:
                return sympy.Mul(joined, *(each for each in node.args if each not in (factor, brake)))
    return node
