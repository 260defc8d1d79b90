"""A formula in; inline functions and array kernels for it and for its derivative out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import (
    Accumulate,
    Array,
    Assign,
    Function,
    Inline,
    Kernel,
    Loop,
    Named,
    Return,
    Schedule,
    Statement,
    integers,
    reals,
)
from eftsym.codegen.elementary import circular, exponentials, logarithms
from eftsym.codegen.overflow import without_overflow
from eftsym.codegen.switches import differentiate, without_switches
from eftsym.core.stable_forms import stabilise
from eftsym.core.targets import Target
from eftsym.core.vocabulary import softplus, x

_ROUTINES = {
    name: getattr(module, name)
    for module, names in (
        (exponentials, "exp expm1 tanh sigmoid sinh cosh erf erfc"),
        (logarithms, "log log1p softplus asinh acosh atanh"),
        (circular, "sin cos tan asin acos atan"),
    )
    for name in names.split()
}
_LONGEST_PRODUCT = 8  # Higher powers lose digits by repeated multiplication.
_NODES_IN_A_LINE = 9
_CONSTANT_DIGITS = 40


@dataclass(frozen=True)
class Patch:
    """`expression` replaces the formula on [low, high], as a series does around a removable singularity."""

    low: float
    high: float
    expression: sympy.Expr


def activation_functions(
    expression: sympy.Expr, patches: Sequence[Patch] = (), target: Target = "numba"
) -> list[Function]:
    return elementwise("activation", lower(without_overflow(_patched(expression, patches))), target)


def derivative_functions(
    expression: sympy.Expr, patches: Sequence[Patch] = (), target: Target = "numba"
) -> list[Function]:
    return elementwise("derivative", lower(without_overflow(differentiate(_patched(expression, patches)))), target)


def elementwise(name: str, lowered: sympy.Expr, target: Target = "numba") -> list[Function]:
    """The inline function `NAME_at(x)` and, last, the kernel `fill_NAME(points, values)`."""
    points, values, (i,), (missed,) = Array("points"), Array("values"), integers("i"), reals("missed")
    functions = [_inline(f"{name}_at", f"The {name} at one point.", circular.for_any_angle(lowered))]
    value = functions[0](points[i])
    body: list[Statement] = [Loop(i, points.extent(), Schedule.LANES, [Assign(values[i], value)])]
    if conditions := circular.moderate_angles(lowered):
        guarded = op.select(reduce(op.both, conditions), lowered, sympy.nan)
        functions.append(_inline(f"quick_{name}_at", "The same, but NaN where an angle is huge.", guarded))
        missing = op.is_nan(values[i])
        quick: list[Statement] = [
            Assign(values[i], functions[1](points[i])),
            Accumulate(missed, op.select(missing, 1.0, 0.0)),
        ]
        repair: list[Statement] = [Assign(values[i], op.select(missing, value, values[i]))]
        body = [
            Assign(missed, 0.0, "The second loop runs only if the first one missed a point."),
            Loop(i, points.extent(), Schedule.LANES, quick),
            Loop(i, op.truncate(op.no_more_than(missed, 1.0)) * points.extent(), Schedule.SEQUENTIAL, repair),
        ]
        if target == "cupy":  # A thread can branch, so it mends its own point.
            body = [Loop(i, points.extent(), Schedule.LANES, [quick[0], *repair])]
    return [*functions, Kernel(f"fill_{name}", f"The {name} at every point.", (points, values), body)]


def _patched(expression: sympy.Expr, patches: Sequence[Patch]) -> sympy.Expr:
    formula = without_switches(stabilise(expression))
    for patch in patches:
        inside = op.both(op.at_most(patch.low, x), op.at_most(x, patch.high))
        formula = op.select(inside, without_switches(patch.expression), formula)
    return formula


def _inline(name: str, summary: str, lowered: sympy.Expr) -> Inline:
    steps, value = straight_line(lowered)
    return Inline(name, summary, (x,), [*steps, Return(op.select(op.is_nan(x), x, value))])


def lower(expression: sympy.Expr) -> sympy.Expr:
    """The expression in doubles: constants are rounded once, and functions and real powers call the library."""

    @cache
    def visit(node: sympy.Expr) -> sympy.Expr:
        if node.is_number:
            return _double(node)
        if not node.args:
            return node
        if isinstance(node, Named):
            return node.func(node.args[0], *map(visit, node.operands))
        if node.is_Pow:
            return _power(visit(node.base), node.exp if node.exp.is_number else visit(node.exp))
        if node.is_Add or node.is_Mul:
            constants, rest = sympy.sift(node.args, lambda each: bool(each.is_number), binary=True)
            return _combine(node.func, node.func(*constants), [visit(each) for each in rest])
        if isinstance(node, sympy.tanh) and isinstance(node.args[0], softplus):
            return exponentials.tanh_softplus(visit(node.args[0].args[0]))
        return _ROUTINES[node.func.__name__](visit(node.args[0]))

    return visit(expression)


def _double(constant: sympy.Expr) -> sympy.Expr:
    value = constant.evalf(_CONSTANT_DIGITS)
    return sympy.Float(float(value)) if value.is_extended_real else sympy.nan


def _combine(kind: type, constant: sympy.Expr, parts: list[sympy.Expr]) -> sympy.Expr:
    if constant == kind():
        return kind(*parts)
    return kind(constant if constant == -1 else _double(constant), *parts)


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if not exponent.is_number:
        return logarithms.power(base, exponent, 0.0)
    if exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) <= _LONGEST_PRODUCT:
        return (base if exponent.q == 1 else op.sqrt(base)) ** exponent.p
    high = float(exponent)
    low = _double(exponent - sympy.Rational(high))
    if not exponent.is_Integer:
        return logarithms.power(base, high, low)
    size = logarithms.power(op.absolute(base), high, low)
    return op.copysign(size, base) if exponent.is_odd else size


def straight_line(expression: sympy.Expr) -> tuple[list[Statement], sympy.Expr]:
    """Short assignments that compute each common part once, and the expression, or the tuple of them, that is left."""
    shared, (result,) = sympy.cse([expression], symbols=sympy.numbered_symbols("shared"), order="none")
    steps: list[Statement] = []

    def named(value: sympy.Expr) -> sympy.Expr:
        (name,) = reals(f"part{len(steps)}")
        steps.append(Assign(name, value))
        return name

    def shortened(node: sympy.Expr) -> sympy.Expr:
        parts = [shortened(each) if each.args else each for each in node.args]
        while sum(map(_size, parts)) > _NODES_IN_A_LINE:
            longest = max(range(len(parts)), key=lambda at: _size(parts[at]))
            if parts[longest].args:
                parts[longest] = named(parts[longest])
            else:
                parts[:_NODES_IN_A_LINE] = [named(node.func(*parts[:_NODES_IN_A_LINE]))]
        return node.func(*parts) if parts else node

    for name, value in shared:
        steps.append(Assign(name, shortened(value)))
    return steps, shortened(result)


def _size(node: sympy.Basic) -> int:
    return sum(map(_size, node.args)) if node.args else 1 + bool(node.is_Float)
