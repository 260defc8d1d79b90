"""Keeps exponentials from overflowing on the way to a result that is in range.

Where exponentials meet in a sum, product, power or logarithm, each is carried as mantissa·exp(scale). The scales
combine as symbols and cancel, and only the last one is exponentiated.
"""

from functools import reduce
from typing import NamedTuple

import sympy
from sympy.codegen.cfunctions import expm1, log1p

from eftsym.codegen import operations as op
from eftsym.codegen.description import Operation
from eftsym.codegen.elementary.logarithms import log_cosh
from eftsym.core.vocabulary import sigmoid, softplus, x

_EXPONENTIALS = (sympy.exp, expm1, sympy.sinh, sympy.cosh)
_NEVER_ZERO = (sympy.exp, sigmoid, softplus, sympy.erfc)


class _Scaled(NamedTuple):
    mantissa: sympy.Expr
    scale: sympy.Expr = sympy.S.Zero

    def value(self) -> sympy.Expr:
        return _product([*sympy.Mul.make_args(self.mantissa), _exp(self.scale)])


def without_overflow(node: sympy.Expr) -> sympy.Expr:
    if not node.args or not node.has(x):
        return node
    if isinstance(node, sympy.log | log1p) and _explodes(node.args[0]):
        return _logarithm(node)
    if isinstance(node, sympy.asinh) and _explodes(node.args[0]):
        mantissa, scale = scaled = _scaled(node.args[0])
        far = op.copysign(sympy.log(2 * op.absolute(mantissa)) + scale, mantissa)
        return op.select(op.less(scale, 700), sympy.asinh(scaled.value()), far)
    if _is_hazard(node):
        return _scaled(node).value()
    parts = [without_overflow(each) for each in node.args]
    return _product(parts) if node.is_Mul else node.func(*parts)


def _explodes(node: sympy.Expr) -> bool:
    """Whether an exponential reaches this node through arithmetic alone."""
    if not node.has(x):
        return False
    if node.is_Pow:
        return node.base.is_positive is True if node.exp.has(x) else _explodes(node.base)
    if _is_operation(node, "absolute") or _is_operation(node, "select"):
        return any(map(_explodes, node.operands))
    return any(map(_explodes, node.args)) if node.is_Add or node.is_Mul else isinstance(node, _EXPONENTIALS)


def _is_operation(node: sympy.Expr, name: str) -> bool:
    return isinstance(node, Operation) and node.name == name


def _is_hazard(node: sympy.Expr) -> bool:
    if node.is_Pow:
        return not node.exp.has(x) and _explodes(node.base)
    count = sum(map(_explodes, node.args)) if node.is_Add or node.is_Mul else 0
    return count > 1 or (count == 1 and node.is_Mul and node.has(sigmoid))


def _logarithm(node: sympy.Expr) -> sympy.Expr:
    (argument,) = node.args
    if isinstance(node, log1p):
        mantissa, scale = _scaled(1 + argument)
        return op.select(op.less(scale, 40), log1p(without_overflow(argument)), sympy.log(mantissa) + scale)
    constant, rest = argument.as_independent(x, as_Add=False)
    if isinstance(rest, sympy.cosh):
        return log_cosh(without_overflow(rest.args[0])) + sympy.log(constant)
    mantissa, scale = _scaled(argument)
    return sympy.log(mantissa) + scale


def _scaled(node: sympy.Expr) -> _Scaled:
    if not node.has(x):
        return _Scaled(node)
    if isinstance(node, (*_EXPONENTIALS, sigmoid)):
        return _scaled_function(node.func, without_overflow(node.args[0]))
    if node.is_Mul:
        mantissas, scales = zip(*map(_scaled, node.args), strict=True)
        return _Scaled(sympy.Mul(*mantissas), sympy.Add(*scales))
    if node.is_Pow and not node.exp.has(x):
        mantissa, scale = _scaled(node.base)
        return _Scaled(mantissa**node.exp, scale * node.exp)
    if not _explodes(node):
        return _Scaled(without_overflow(node))
    if node.is_Pow:
        return _Scaled(sympy.S.One, without_overflow(node.exp * sympy.log(node.base)))
    if node.is_Add:
        return _scaled_sum([_scaled(term) for term in node.args])
    if _is_operation(node, "absolute"):
        mantissa, scale = _scaled(node.operands[0])
        return _Scaled(op.absolute(mantissa), scale)
    condition, first, second = node.operands
    pairs = zip(_scaled(first), _scaled(second), strict=True)
    return _Scaled(*(op.select(without_overflow(condition), *pair) for pair in pairs))


def _scaled_function(function: type, argument: sympy.Expr) -> _Scaled:
    size = op.absolute(argument)
    if function is sympy.exp:
        return _Scaled(sympy.S.One, argument)
    if function is sigmoid:
        return _Scaled(sigmoid(size), op.no_more_than(argument, 0))
    if function is expm1:
        return _Scaled(op.copysign(expm1(-size), argument), op.no_less_than(argument, 0))
    if function is sympy.sinh:
        return _Scaled(op.copysign(expm1(-2 * size), argument) / 2, size)
    return _Scaled((1 + _exp(-2 * size)) / 2, size)


def _scaled_sum(terms: list[_Scaled]) -> _Scaled:
    scales = list(dict.fromkeys(term.scale for term in terms))
    if len(scales) == 1:
        return _Scaled(sympy.Add(*(term.mantissa for term in terms)), scales[0])
    top = reduce(op.no_less_than, scales)
    # The selection keeps ∞ − ∞ out.
    lowered = [_Scaled(mantissa, op.select(op.less(scale, top), scale - top, 0)) for mantissa, scale in terms]
    return _Scaled(sympy.Add(*(term.value() for term in lowered)), top)


def _exp(argument: sympy.Expr) -> sympy.Expr:
    return sympy.exp(argument, evaluate=not argument.has(x))


def _only_underflows(node: sympy.Expr) -> bool:
    if isinstance(node, sympy.tanh) or (node.is_Pow and node.exp.is_positive):
        return _only_underflows(node.args[0])
    return isinstance(node, _NEVER_ZERO) and node.has(x)


def _product(factors: list[sympy.Expr]) -> sympy.Expr:
    """A factor that has underflowed beats one that has overflowed: x·sigmoid(x) is 0 at −∞."""
    fading, others = sympy.sift(factors, _only_underflows, binary=True)
    if not fading or not any(each.has(x) for each in others):
        return sympy.Mul(*factors)
    weight = sympy.Mul(*fading)
    return op.select(op.equal(weight, 0), 0, sympy.Mul(*others, weight))
