"""A formula on each side of 0, free of switches."""

from collections.abc import Iterable
from functools import reduce

import sympy
from sympy import Expr, S
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from eftsym.core.vocabulary import x
from eftsym.symbolic.terms import NoRule

_distance = sympy.Dummy("distance", positive=True)


def sample_values(parameters: Iterable[sympy.Symbol]) -> dict[sympy.Symbol, Expr]:
    """Distinct values in (0, 1), where the parameters of activations usually lie."""
    return {symbol: sympy.Rational(2, 5 + 2 * index) for index, symbol in enumerate(sorted(parameters, key=str))}


def sides(expression: Expr) -> tuple[Expr, Expr, list[Boolean]]:
    """The formula for x < 0 and for x > 0, and what that assumes of the parameters.

    Where a switch depends on the parameters, it is set as at `sample_values`. Raises NoRule if one turns away from 0.
    """
    resolver = _Resolver(sample_values(expression.free_symbols - {x}))
    left, right = (
        resolver.resolved(expression.xreplace({x: side * _distance})).xreplace({_distance: side * x})
        for side in (-1, 1)
    )
    return left, right, list(dict.fromkeys(resolver.assumptions))


class _Resolver:
    def __init__(self, sample: dict[sympy.Symbol, Expr]) -> None:
        self.sample = sample
        self.assumptions: list[Boolean] = []

    def resolved(self, node: Expr) -> Expr:
        if not node.args or not node.has(_distance):
            return node
        if isinstance(node, sympy.Piecewise):
            for value, condition in node.args:
                if self._holds(condition):
                    return self.resolved(value)
            raise NoRule
        arguments = [self.resolved(argument) for argument in node.args]
        if isinstance(node, sympy.Max | sympy.Min):
            wanted = 1 if isinstance(node, sympy.Max) else -1
            return reduce(lambda best, other: other if self._sign(other - best) == wanted else best, arguments)
        if isinstance(node, sympy.Abs):
            return arguments[0] * self._sign(arguments[0])
        if isinstance(node, sympy.sign | sympy.Heaviside):
            arguments[0] = self._sign(arguments[0])
        return node.func(*arguments)

    def _holds(self, condition: Boolean) -> bool:
        return bool(
            condition.xreplace(
                {
                    relation: relation.func(self._sign(self.resolved(relation.lhs - relation.rhs)), 0)
                    for relation in condition.atoms(Relational)
                }
            )
        )

    def _sign(self, value: Expr) -> Expr:
        constant, varying = sympy.factor_terms(value).as_independent(_distance, as_Add=False)
        if not (varying.is_positive or varying.is_negative):
            raise NoRule
        sign = sympy.sign(constant.xreplace(self.sample))
        if sign not in (S.One, S.NegativeOne) and constant != 0:
            raise NoRule
        if constant != 0 and not (sign * constant).is_nonnegative:
            self.assumptions.append(_positive(sympy.expand(sign * constant)))
        return sign if varying.is_positive else -sign


def _positive(value: Expr) -> Boolean:
    number, rest = value.as_coeff_Add()
    return sympy.Lt(-rest, number) if rest.could_extract_minus_sign() else sympy.Gt(rest, -number)
