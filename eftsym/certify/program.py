"""One walk over an expression, for every kind of number: balls, series, bounds on growth and arrays."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, Protocol

import sympy

from eftsym.core.errors import UndecidedError
from eftsym.core.vocabulary import x

Operation = Callable[..., Any]


class Algebra(Protocol):
    """Its values add and multiply with `+` and `*`. Functions that it lacks are reduced by `_DEFINITIONS`."""

    @property
    def functions(self) -> Mapping[str, Operation]: ...

    def constant(self, number: sympy.Expr) -> Any: ...

    def power(self, exponent: sympy.Expr) -> Operation: ...


def _exp(y: sympy.Expr) -> sympy.Expr:
    return sympy.exp(y, evaluate=False)


_DEFINITIONS: dict[str, Callable[[sympy.Expr], sympy.Expr]] = {
    "tan": lambda y: sympy.sin(y) / sympy.cos(y),
    "sinh": lambda y: (_exp(y) - _exp(-y)) / 2,
    "cosh": lambda y: (_exp(y) + _exp(-y)) / 2,
    "asin": lambda y: 2 * sympy.atan(y / (1 + sympy.sqrt(1 - y**2))),
    "acos": lambda y: sympy.pi / 2 - sympy.asin(y),
    "acosh": lambda y: sympy.log(y + sympy.sqrt(y**2 - 1)),
    "atanh": lambda y: (sympy.log(1 + y) - sympy.log(1 - y)) / 2,
    "expm1": lambda y: _exp(y) - 1,
    "log1p": lambda y: sympy.log(1 + y),
}


def translate(
    algebra: Algebra, expressions: Sequence[sympy.Expr], *variables: sympy.Symbol
) -> Callable[..., list[Any]]:
    """A function from the values of the variables, by default x, to those of the expressions. Shared parts run once."""
    variables = variables or (x,)
    initial: list[Any] = [None] * len(variables)
    slots = {variable: index for index, variable in enumerate(variables)}
    steps: list[tuple[int, Operation, int, int | None]] = []

    def emit(operation: Operation, first: int, second: int | None = None) -> int:
        initial.append(None)
        steps.append((len(initial) - 1, operation, first, second))
        return len(initial) - 1

    def slot(node: sympy.Expr) -> int:
        if node not in slots:
            slots[node] = place(node)
        return slots[node]

    def place(node: sympy.Expr) -> int:
        name = type(node).__name__
        if not node.has(*variables):
            initial.append(algebra.constant(node))
            return len(initial) - 1
        if node.is_Add or node.is_Mul:
            combine = operator.add if node.is_Add else operator.mul
            return reduce(lambda first, second: emit(combine, first, second), [slot(part) for part in node.args])
        if node.is_Pow and node.exp.has(*variables):
            return emit(algebra.functions["exp"], slot(node.exp * sympy.log(node.base)))
        if node.is_Pow:
            if isinstance(node.base, sympy.cosh) and node.exp in (-1, -2, -3) and "sech" in algebra.functions:
                return emit(algebra.power(-node.exp), emit(algebra.functions["sech"], slot(node.base.args[0])))
            return emit(algebra.power(node.exp), slot(node.base))
        if name in algebra.functions and len(node.args) == 3:
            first, second, third = map(slot, node.args)
            return emit(lambda both, last: algebra.functions[name](*both, last), emit(_both, first, second), third)
        if name in algebra.functions:
            return emit(algebra.functions[name], *map(slot, node.args))
        if name in _DEFINITIONS:
            return slot(_DEFINITIONS[name](node.args[0]))
        raise UndecidedError("unsupported", f"cannot evaluate {name} here")

    outputs = [slot(sympy.sympify(expression, strict=True)) for expression in expressions]

    def run(*arguments: Any) -> list[Any]:
        values = initial.copy()
        values[: len(variables)] = arguments
        for target, operation, first, second in steps:
            values[target] = operation(values[first]) if second is None else operation(values[first], values[second])
        return [values[output] for output in outputs]

    return run


def _both(first: Any, second: Any) -> tuple[Any, Any]:
    return first, second


def whole_power(value: Any, exponent: int) -> Any:
    """A positive whole power, by squaring."""
    if exponent == 1:
        return value
    root = whole_power(value, exponent // 2)
    return root * root * value if exponent % 2 else root * root
