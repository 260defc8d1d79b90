"""Turns a formula's switches into selections, and differentiates the result almost everywhere."""

from collections.abc import Callable
from functools import reduce

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Operation
from eftsym.core.vocabulary import sigmoid, x


class erfc(sympy.erfc):
    """SymPy would turn erfc(−y) into 2 − erfc(y), which has no digits left in the tail."""

    @classmethod
    def eval(cls, argument: sympy.Expr) -> None:
        return None


def _by_sign(value: sympy.Expr, below: object, at: object, above: object) -> sympy.Expr:
    return op.select(op.less(0, value), above, op.select(op.less(value, 0), below, at))


_LOWERED: dict[type, Callable[..., sympy.Expr]] = {
    sympy.erfc: erfc,
    sympy.Max: lambda *values: reduce(lambda first, second: op.select(op.less(first, second), second, first), values),
    sympy.Min: lambda *values: reduce(lambda first, second: op.select(op.less(second, first), second, first), values),
    sympy.Abs: op.absolute,
    sympy.sign: lambda value: _by_sign(value, -1, 0, 1),
    sympy.Heaviside: lambda value, at=sympy.S.Half: _by_sign(value, 0, at, 1),
    sympy.floor: op.floor,
    sympy.ceiling: lambda value: -op.floor(-value),
    sympy.StrictLessThan: op.less,
    sympy.LessThan: op.at_most,
    sympy.StrictGreaterThan: lambda left, right: op.less(right, left),
    sympy.GreaterThan: lambda left, right: op.at_most(right, left),
    sympy.Equality: op.equal,
    sympy.Unequality: lambda left, right: op.negation(op.equal(left, right)),
    sympy.And: lambda *tests: reduce(op.both, tests),
    sympy.Or: lambda *tests: reduce(op.either, tests),
    sympy.Not: op.negation,
}


def without_switches(node: sympy.Basic) -> sympy.Expr:
    if not node.has(x):
        return node
    if isinstance(node, sympy.ITE):
        return without_switches(node.to_nnf())
    if isinstance(node, sympy.Piecewise):
        otherwise = sympy.nan
        for piece, condition in reversed(node.args):
            value = without_switches(piece)
            otherwise = value if condition is sympy.true else op.select(without_switches(condition), value, otherwise)
        return otherwise
    return _LOWERED.get(node.func, node.func)(*map(without_switches, node.args)) if node.args else node


def differentiate(node: sympy.Expr) -> sympy.Expr:
    """The derivative of an expression from `without_switches`. A jump adds nothing."""
    if node == x or not node.has(x):
        return sympy.Integer(node == x)
    if isinstance(node, Operation):
        return _operation_slope(node)
    if node.is_Add:
        return sympy.Add(*map(differentiate, node.args))
    if node.is_Mul:
        factors = node.args
        return sympy.Add(
            *(sympy.Mul(differentiate(each), *factors[:at], *factors[at + 1 :]) for at, each in enumerate(factors))
        )
    if node.is_Pow:
        base, exponent = node.args
        inner = differentiate(base)
        through_base = sympy.Mul(exponent, base ** (exponent - 1), inner)
        if exponent.is_positive and (exponent - 1).is_negative and inner.has(Operation):
            through_base = op.select(op.equal(inner, 0), 0, through_base)  # Where the base rests at 0, this is ∞ · 0.
        return through_base + node * sympy.log(base) * differentiate(exponent) if exponent.has(x) else through_base
    (argument,) = node.args
    # SymPy's 1 − tanh² has no digits left in the tails.
    outer = 4 * sigmoid(2 * argument) * sigmoid(-2 * argument) if isinstance(node, sympy.tanh) else node.fdiff()
    return outer * differentiate(argument)


def _operation_slope(node: Operation) -> sympy.Expr:
    if node.name == "select":
        condition, *branches = node.operands
        first, second = map(differentiate, branches)
        return first if first == second else op.select(condition, first, second)
    if node.name == "absolute":
        slope = differentiate(node.operands[0])
        return _by_sign(node.operands[0], -slope, 0, slope)
    return sympy.S.Zero
