"""SymPy's constructors, behind the limits. SymPy evaluates as it builds, so each check comes first."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import sympy
from sympy.logic.boolalg import Boolean

from eftsym.certify.signs import sign_of_constant
from eftsym.core import limits
from eftsym.core.budget import within
from eftsym.core.errors import InputError, UndecidedError

Value = TypeVar("Value")

_SECONDS = 2.0
_DEEPEST = 2 * limits.FORMULA_NESTING + 4  # A level of brackets is a function and a sum or product.
_LARGEST = sympy.Integer(10) ** limits.NUMBER_DIGITS
_LARGEST_LOGARITHM = limits.NUMBER_DIGITS * math.log(10)
_LARGEST_RATE = 10**6
_LARGEST_ROOT = 10**4
_SIMPLE_RADICAND = 11
_COMPARED_CANDIDATES = 6
_INFINITIES = (sympy.oo, -sympy.oo)
_STEPS = (sympy.floor, sympy.ceiling, sympy.sign, sympy.Heaviside)
_COMPLEX_PARTS = (sympy.re, sympy.im, sympy.arg, sympy.conjugate, sympy.atan2, sympy.I)


def bounded(work: Callable[[], Value]) -> Value:
    """Run `work` within the time budget, and turn SymPy's own refusals into ours."""
    try:
        outcome: list[Value] = within(_SECONDS, lambda: [work()], [])
    except (InputError, UndecidedError):
        raise
    except RecursionError:
        raise too_deep() from None
    except (TypeError, ValueError, ArithmeticError, NotImplementedError) as error:
        raise InputError("not-real", "A part of the formula is not real, or cannot be evaluated.") from error
    if not outcome:
        raise InputError("too-large", f"The formula is too intricate to read within the limit of {_SECONDS:g} s.")
    return outcome[0]


def too_deep() -> InputError:
    return InputError("too-deep", f"The formula is nested too deeply: the limit is {limits.FORMULA_NESTING} levels.")


def too_many_digits() -> InputError:
    return InputError("too-large", f"A number is too large or too small: the limit is {limits.NUMBER_DIGITS:,} digits.")


def parts(expression: sympy.Basic) -> list[sympy.Basic]:
    """Every node. Shared parts count each time, because later stages visit them each time."""
    nodes, level = [], [expression]
    for _ in range(_DEEPEST):
        nodes += level
        if len(nodes) > limits.FORMULA_NODES:
            raise InputError("too-large", f"The formula is too large: the limit is {limits.FORMULA_NODES:,} parts.")
        level = [child for node in level for child in node.args]
        if not level:
            return nodes
    raise too_deep()


def checked(expression: sympy.Expr) -> sympy.Expr:
    """`expression`, if it is within the limits. A bare infinity passes, since it may be a bound."""
    if expression in _INFINITIES:
        return expression
    for node in parts(expression):
        if node.is_Rational and max(abs(node.p), node.q) > _LARGEST.p:
            raise too_many_digits()
        if node.is_Pow and node.exp.is_Rational:
            _check_exponent(node.exp)
        if node is sympy.I:
            raise _not_real()
        if node in (sympy.nan, sympy.zoo, *_INFINITIES) or isinstance(node, sympy.AccumBounds):
            raise not_finite()
    if expression.is_number and not expression.is_Rational and _size(expression) > _LARGEST:
        raise too_many_digits()
    return expression


def not_finite() -> InputError:
    return InputError("not-finite", "A constant is infinite or undefined, as after a division by zero.")


def _not_real() -> InputError:
    return InputError("not-real", "A constant is complex; only real numbers are allowed.")


def _size(constant: sympy.Expr) -> sympy.Expr:
    value = constant.evalf(15)
    if not value.is_Number:
        raise _not_real()
    return abs(value)


def _check_exponent(exponent: sympy.Expr) -> None:
    if _size(exponent) > limits.EXPONENT:
        raise InputError("too-large", f"The exponent of a power is too large: the limit is {limits.EXPONENT:,}.")


def _check_exponential(argument: sympy.Expr) -> None:
    if argument.is_number and _size(argument) > _LARGEST_LOGARITHM:
        raise too_many_digits()
    for logarithm in argument.atoms(sympy.log):
        for term in sympy.Add.make_args(argument):
            if logarithm in sympy.Mul.make_args(term):  # SymPy turns exp(n·log b) into b**n.
                _check_power(logarithm.args[0], term.as_coeff_Mul()[0])


def _check_power(base: sympy.Expr, exponent: sympy.Expr) -> None:
    """A power of a product or of a power is taken apart by SymPy, so check each factor as it will end up."""
    for factor in sympy.Mul.make_args(base):
        root, inner = (factor, 1) if factor.is_Rational else factor.as_base_exp()
        total = inner * exponent
        if root is sympy.E:
            _check_exponential(total)
        elif root.is_Rational and total.is_Rational:
            _check_rational_power(root, total)
        elif total.is_number:
            _check_exponent(total)
        elif root.is_number and any(abs(number) > _LARGEST_RATE for number in total.atoms(sympy.Rational)):
            raise InputError("too-large", f"A number in an exponent is too large: the limit is {_LARGEST_RATE:,}.")


def _check_rational_power(base: sympy.Rational, exponent: sympy.Rational) -> None:
    if abs(exponent) * math.log10(max(abs(base.p), base.q)) > limits.NUMBER_DIGITS:
        raise InputError("too-large", f"A power is too large: the limit is {limits.NUMBER_DIGITS:,} digits.")
    # To simplify a root, SymPy raises the base's prime factors to powers as high as the root's order.
    if exponent.q > _LARGEST_ROOT and abs(base.p) * base.q > _SIMPLE_RADICAND:
        raise InputError("too-large", "The exponent of this number has too many digits: the limit is four decimals.")


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if exponent in _INFINITIES or base in _INFINITIES:
        raise not_finite()
    _check_power(base, exponent)
    if base.is_number and base.is_negative and not exponent.is_integer and exponent.is_number:
        raise _not_real()
    return checked(_evaluated(sympy.Pow, base, exponent))


def reciprocal(value: sympy.Expr) -> sympy.Expr:
    return power(value, sympy.S.NegativeOne)


def add(*terms: sympy.Expr) -> sympy.Expr:
    return checked(sympy.Add(*terms))


def multiply(*factors: sympy.Expr) -> sympy.Expr:
    return checked(sympy.Mul(*factors))


def apply(function: type[sympy.Function], *arguments: sympy.Expr) -> sympy.Expr:
    """A function of the vocabulary at `arguments`."""
    if function in (sympy.Max, sympy.Min):
        return _extreme(function, [argument for argument in arguments if argument != function.identity])
    if any(argument in _INFINITIES for argument in arguments):
        raise not_finite()
    first, *others = arguments
    if function is sympy.exp or (function in (sympy.sinh, sympy.cosh) and first.is_number):
        _check_exponential(first)
    if function in _STEPS and first.is_number and not (first.is_Rational or first.has(sympy.Float)):
        first = _on_the_same_step(checked(first))
    return checked(_evaluated(function, first, *others))


def _on_the_same_step(constant: sympy.Expr) -> sympy.Expr:
    """A rational number between the same two whole ones. SymPy would take the floor of erf(30) for 1."""
    nearest = sympy.Integer(sympy.floor(constant.evalf(20 + int(sympy.log(1 + _size(constant), 10))) + 0.5))
    return nearest + sympy.Rational(sign_of_constant(constant - nearest), 2)


def _extreme(function: type[sympy.Function], candidates: list[sympy.Expr]) -> sympy.Expr:
    """SymPy would compare every pair of candidates, which is slow and rarely removes one."""
    is_long = sum(not candidate.is_number for candidate in candidates) > _COMPARED_CANDIDATES
    return checked(function(*candidates, evaluate=not is_long))


def _evaluated(function: type[sympy.Expr], *arguments: sympy.Expr) -> sympy.Expr:
    """SymPy's own simplification, unless it leaves the vocabulary: |exp(1/x)| would gain a real part."""
    result = function(*arguments)
    if not result.is_number and result.has(sympy.cot, sympy.coth, *_COMPLEX_PARTS):
        return function(*arguments, evaluate=False)
    if result.has(sympy.cot):
        return result.replace(sympy.cot, lambda angle: sympy.cos(angle) / sympy.sin(angle))
    return result


def compare(relation: str, left: sympy.Expr, right: sympy.Expr) -> Boolean:
    """A condition made of inequalities alone, with no Piecewise inside it."""
    if relation == "==":
        return sympy.And(compare("<=", left, right), compare(">=", left, right))
    if relation == "!=":
        return sympy.Or(compare("<", left, right), compare(">", left, right))
    if left in _INFINITIES or right in _INFINITIES:
        return sympy.Rel(*(side if side in _INFINITIES else sympy.S.Zero for side in (left, right)), relation)
    inner = next((node for node in parts(sympy.Tuple(left, right)) if isinstance(node, sympy.Piecewise)), None)
    if inner is None:
        return sympy.Rel(left, right, relation)
    condition = sympy.false
    for value, where in reversed(inner.args):
        here = compare(relation, *(rebuild(side, {inner: value}.get) for side in (left, right)))
        condition = sympy.Or(sympy.And(where, here), sympy.And(sympy.Not(where), condition))
    parts(condition)
    return condition


def if_else(condition: Boolean, then: sympy.Expr, otherwise: sympy.Expr) -> sympy.Expr:
    return cases([(then, condition), (otherwise, sympy.true)])


def cases(branches: Sequence[tuple[sympy.Expr, Boolean]]) -> sympy.Expr:
    """The value of the first branch whose condition holds. Only single points may be left out."""
    if not cover_the_line([condition for _, condition in branches]):
        raise InputError("incomplete-cases", "The cases may leave some x undefined; end them with 'otherwise'.")
    *others, (last, _) = branches
    ending = last.args if isinstance(last, sympy.Piecewise) else [(last, True)]
    return checked(sympy.Piecewise(*others, *ending))


def cover_the_line(conditions: Sequence[Boolean]) -> bool:
    covered = sympy.Or(*conditions)
    if covered is sympy.true:
        return True
    if not sympy.satisfiable(sympy.Not(covered.replace(lambda node: node.is_Relational, _proposition))):
        return True
    # SymPy's solver tries values of x outside the limits, which in x**x would never return.
    if covered.has(sympy.exp) or any(not node.exp.is_Integer for node in covered.atoms(sympy.Pow)):
        return False
    try:
        return len(covered.free_symbols) == 1 and bool((sympy.S.Reals - covered.as_set()).is_finite_set)
    except NotImplementedError:
        return False


def _proposition(inequality: sympy.Rel) -> Boolean:
    """A truth symbol that `a < b` and `b < a` share, with opposite signs."""
    margin = inequality.gts - inequality.lts
    if margin.could_extract_minus_sign():
        return sympy.Not(sympy.Symbol(str(-margin)))
    return sympy.Symbol(str(margin))


def rebuild(expression: sympy.Basic, swap: Callable[[sympy.Basic], sympy.Basic | None]) -> sympy.Basic:
    """Build `expression` again behind the limits, with `swap(node)` in place of each node where that is not None."""
    swapped = swap(expression)
    if swapped is not None:
        return swapped
    if not expression.args:
        return expression
    if isinstance(expression, sympy.Piecewise):
        return _rebuild_cases(expression, swap)
    arguments = [rebuild(argument, swap) for argument in expression.args]
    if expression.is_Relational:
        return compare(expression.rel_op, *arguments)
    if not isinstance(expression, sympy.Expr):
        return expression.func(*arguments)
    operation = {sympy.Add: add, sympy.Mul: multiply, sympy.Pow: power}.get(expression.func)
    return operation(*arguments) if operation else apply(expression.func, *arguments)


def _rebuild_cases(expression: sympy.Piecewise, swap: Callable[[sympy.Basic], sympy.Basic | None]) -> sympy.Expr:
    """Branches that cannot be reached are left unbuilt: `x if a == 0 else sin(a*x)/a` is sound at a = 0."""
    branches = []
    for value, condition in expression.args:
        where = rebuild(condition, swap)
        if where is not sympy.false:
            branches.append((rebuild(value, swap), where))
        if where is sympy.true:
            break
    return cases(branches)
