"""A rule as a Python function, for any kind of number."""

from collections.abc import Callable
from functools import cache
from typing import Any

import sympy
from sympy.printing.str import StrPrinter


class _Printer(StrPrinter):
    def _print_Pow(self, power: sympy.Pow) -> str:
        # With **, the square of a ball around zero is NaN, and that of a large float raises an error.
        return f"((_ := {self._print(power.base)}) * _)" if power.exp == 2 else super()._print_Pow(power)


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
