"""A SymPy expression from Python, brought into the vocabulary and within the limits."""

import sympy
from mpmath.libmp import prec_to_dps, to_str
from sympy.core.function import AppliedUndef

from eftsym.activation.notation import algebra, building, calls, decimals
from eftsym.activation.notation.faults import quoted
from eftsym.activation.notation.scope import Scope, parameter
from eftsym.activation.notation.spellings import parameter_name
from eftsym.core import vocabulary
from eftsym.core.errors import InputError

_DOUBLE_BITS = 53
_STRUCTURE = (sympy.Add, sympy.Mul, sympy.Pow, sympy.Rel, sympy.And, sympy.Or, sympy.Not)
_CONSTANTS = (sympy.pi, sympy.E, sympy.true, sympy.false, sympy.oo, -sympy.oo, sympy.nan, sympy.zoo, sympy.I)


def imported(expression: sympy.Basic, scope: Scope) -> sympy.Basic:
    def swap(node: sympy.Basic) -> sympy.Basic | None:
        if isinstance(node, sympy.Symbol):
            name = symbol_name(node)
            return scope.bound.get(name, scope.values.get(name, parameter(name)))
        if node.is_Float:
            return decimals.exact(_shortest_decimal(node))
        if node.is_Rational or node in _CONSTANTS:
            return algebra.checked(node) if isinstance(node, sympy.Expr) else node
        if isinstance(node, (*_STRUCTURE, *vocabulary.SMOOTH, *vocabulary.SWITCHES)):
            return None
        if node is sympy.GoldenRatio:
            return node.rewrite(sympy.sqrt)
        if isinstance(node, sympy.ITE):
            return algebra.rebuild(node.to_nnf(simplify=False), swap)
        name = type(node).__name__
        if isinstance(node, AppliedUndef) or not node.is_Function or calls.resolve(name) is None:
            raise InputError("unknown-name", f"SymPy's {quoted(name)} is not among the functions that eftsym knows.")
        arguments = calls.Arguments([algebra.rebuild(argument, swap) for argument in node.args])
        return calls.call(name, arguments, Scope(), building.build)

    return algebra.rebuild(expression, swap)


def symbol_name(symbol: sympy.Symbol) -> str:
    name = parameter_name(symbol.name)
    if not (name.isascii() and name.isidentifier()):
        raise InputError("unknown-name", f"A symbol's name must be letters and digits; got {quoted(symbol.name)}.")
    return name


def _shortest_decimal(number: sympy.Float) -> str:
    double = float(number)
    if number._prec <= _DOUBLE_BITS and sympy.Float(double) == number:
        return repr(double)
    return to_str(number._mpf_, prec_to_dps(number._prec))
