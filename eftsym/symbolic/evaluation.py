"""A rule as a Python function, for any kind of number."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import sympy
from sympy.printing.str import StrPrinter


class _Printer(StrPrinter):
    def _print_Pow(self, power: sympy.Pow) -> str:
        # With **, a power of a ball around zero is NaN, and that of a large float raises an error.
        if power.exp.is_Integer and power.exp > 1:
            return f"((_ := {self._print(power.base)}){' * _' * (int(power.exp) - 1)})"
        return super()._print_Pow(power)


def _sqrt(value: Any) -> Any:
    return value.sqrt() if hasattr(value, "sqrt") else value**0.5


@cache
def evaluator(formula: sympy.Expr | tuple[sympy.Expr, ...], *symbols: sympy.Symbol) -> Callable[..., Any]:
    """A function of the symbols' values: floats, arrays, balls or decimals. It is as fast as the formula typed out.

    The formula holds arithmetic and square roots. Its constants stay whole numbers, which mix with every kind.

    >>> from decimal import Decimal
    >>> a, b = sympy.symbols("a b")
    >>> evaluator((a / 2, sympy.sqrt(a * b)), a, b)(Decimal(3), Decimal(12))
    (Decimal('1.5'), Decimal('6'))
    """
    if missing := sympy.Tuple(formula).free_symbols - set(symbols):
        raise ValueError(f"no argument for {missing}")
    return sympy.lambdify(symbols, formula, [{"sqrt": _sqrt}], printer=_Printer, use_imps=False, docstring_limit=0)


def nested(polynomial: sympy.Expr) -> sympy.Expr:
    """By Horner's rule, on the commonest factor first. A long polynomial then takes far fewer operations.

    >>> a, b, c = sympy.symbols("a b c")
    >>> nested(a * b + a * c + a)
    a*(b + c + 1)
    """

    def built(terms: list[tuple[sympy.Expr, Counter[sympy.Expr]]]) -> sympy.Expr:
        parts = []
        while counts := Counter(base for _, powers in terms for base in powers).most_common(1):
            [(base, _)] = counts
            inner = [(number, powers - Counter([base])) for number, powers in terms if base in powers]
            parts.append(base * built(inner))
            terms = [term for term in terms if base not in term[1]]
        return sympy.Add(*parts, *(number for number, _ in terms))

    split = (term.as_coeff_mul() for term in sympy.Add.make_args(polynomial))
    powers = ((number, [factor.as_base_exp() for factor in factors]) for number, factors in split)
    return built([(number, Counter({base: int(power) for base, power in each})) for number, each in powers])
