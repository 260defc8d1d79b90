"""Expressions as text that `sympy.sympify` reads back, and as Python."""

import builtins
import keyword
from typing import Any

import sympy
from sympy import Expr
from sympy.printing.pycode import PythonCodePrinter
from sympy.printing.str import StrPrinter

from eftsym.render.markup import Marked, math_text
from eftsym.render.ordering import ordered_terms

_LONGEST_SUM = 200


class _Sums(StrPrinter):
    """Prints each repeated part once, and brackets very long sums in groups, which Python could not compile flat."""

    def __init__(self, settings: dict[str, Any] | None = None) -> None:
        super().__init__(settings)
        self._known: dict[Expr, str] = {}

    def _print_Add(self, total: Expr, order: str | None = None) -> str:
        if total not in self._known:
            terms = [self._print(term) for term in ordered_terms(total)]
            groups = [_sum(terms[start : start + _LONGEST_SUM]) for start in range(0, len(terms), _LONGEST_SUM)]
            self._known[total] = groups[0] if len(groups) == 1 else " + ".join(f"({group})" for group in groups)
        return self._known[total]


def _sum(terms: list[str]) -> str:
    return terms[0] + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])


class TextPrinter(_Sums):
    """For people to read."""

    def __init__(self) -> None:
        super().__init__({"full_prec": False, "min": -5})

    def _print_Exp1(self, constant: Expr) -> str:
        return "exp(1)"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return math_text(symbol.name) if isinstance(symbol, Marked) else symbol.name


class ExprPrinter(TextPrinter):
    """For `sympy.sympify`, which would take a parameter called beta or E for its own.

    >>> ExprPrinter().doprint(sympy.Symbol("beta") * sympy.Symbol("u"))
    "Symbol('beta')*u"
    """

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        taken = name in sympy.__all__ or hasattr(builtins, name) or keyword.iskeyword(name)
        return f"Symbol({name!a})" if taken or not (name.isascii() and name.isidentifier()) else name


class PythonPrinter(_Sums, PythonCodePrinter):
    """For a module that imports only `math`."""

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = "".join(c if c.isascii() and (c.isalnum() or c == "_") else f"u{ord(c):04x}" for c in symbol.name)
        return f"{name}_" if keyword.iskeyword(name) or name in ("math", "abs", "min", "max", "float") else name
