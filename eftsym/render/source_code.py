"""Expressions as text that `sympy.sympify` reads back, and as Python."""

import builtins
import keyword
from typing import Any

import sympy
from flint import arb
from sympy import Expr
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pycode import PythonCodePrinter
from sympy.printing.str import StrPrinter

from eftsym.render.latex import name_text
from eftsym.render.markup import Marked, Typeset, math_text
from eftsym.render.ordering import is_negative, is_root, ordered_terms, quotient_of

_LONGEST_SUM = 200
_PYTHON_NAMES = ("math", "abs", "min", "max", "float", "arb", "Phi2", "whole_power")
_METHODS = {"sign": "sgn", "ceiling": "ceil", "factorial": "fac", "binomial": "bin", "loggamma": "lgamma"}


class _Sums(StrPrinter):
    """Prints each repeated part once, and brackets very long sums in groups, which Python could not compile flat."""

    def __init__(self, settings: dict[str, Any] | None = None) -> None:
        super().__init__(settings)
        self._known: dict[Expr, str] = {}

    def _print_Add(self, total: Expr, order: str | None = None) -> str:
        if total not in self._known:
            terms = list(map(self._term, ordered_terms(total)))
            groups = [_sum(terms[start : start + _LONGEST_SUM]) for start in range(0, len(terms), _LONGEST_SUM)]
            self._known[total] = groups[0] if len(groups) == 1 else " + ".join(f"({group})" for group in groups)
        return self._known[total]

    def _term(self, term: Expr) -> str:
        return self._print(term)


def _sum(terms: list[str]) -> str:
    return terms[0] + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])


class _Plain(_Sums):
    def __init__(self) -> None:
        super().__init__({"full_prec": False, "min": -5})

    def _print_Exp1(self, constant: Expr) -> str:
        return "exp(1)"


class TextPrinter(_Plain):
    """For people to read."""

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return math_text(symbol.name) if isinstance(symbol, Marked) else name_text(symbol.name)

    def _term(self, term: Expr) -> str:
        sign, lone = term.as_coeff_Mul()
        return (
            "-" * (sign == -1) + math_text(lone.as_term)
            if isinstance(lone, Marked) and abs(sign) == 1
            else self._print(term)
        )

    def _print_Pow(self, power: Expr, rational: bool = False) -> str:
        if isinstance(power.base, Marked) and power.exp.is_Integer and power.exp > 0:
            return f"{math_text(power.base.as_base)}**{power.exp}"
        return super()._print_Pow(power)

    def _print_Mul(self, product: Expr) -> str:
        above, below = map(self._factors, quotient_of(product))
        bar = "" if not below else f"/{below[0]}" if len(below) == 1 else f"/({'*'.join(below)})"
        return "-" * is_negative(product) + ("*".join(above) or "1") + bar

    def _factors(self, factors: list[Expr]) -> list[str]:
        """With one root for all."""
        roots, texts = list(filter(is_root, factors)), []
        for factor in factors:
            if len(roots) < 2 or factor not in roots:
                texts.append(self.parenthesize(factor, PRECEDENCE["Mul"]))
            elif factor is roots[-1]:
                texts.append(f"sqrt({'*'.join(self.parenthesize(root.base, PRECEDENCE['Mul']) for root in roots)})")
        return texts

    def _print_Pi(self, constant: Expr) -> str:
        return "π"

    def _print_Relational(self, relation: Expr) -> str:
        sign = {"!=": "≠", "<=": "≤", ">=": "≥", "==": "="}.get(relation.rel_op, relation.rel_op)
        return f"{self._print(relation.lhs)} {sign} {self._print(relation.rhs)}"

    def _print_Typeset(self, node: Typeset) -> str:
        return node.text

    def _print_Infinity(self, node: Expr) -> str:
        return "∞"

    def _print_Phi(self, node: Expr) -> str:
        return f"Φ({self._print(node.args[0])})"

    def _print_phi(self, node: Expr) -> str:
        return f"φ({self._print(node.args[0])})"

    def _print_Phi2(self, node: Expr) -> str:
        return "Φ₂({}, {}; {})".format(*map(self._print, node.args))


class ExprPrinter(_Plain):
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
        return f"{name}_" if keyword.iskeyword(name) or name in _PYTHON_NAMES else name


class BallPrinter(PythonPrinter):
    """For symbols that hold Arb's balls. No constant is rounded to a float.

    >>> print(BallPrinter().doprint(sympy.erfc(sympy.sqrt(sympy.Symbol("K"))) / 3))
    (arb(1)/3)*K.sqrt().erfc()
    """

    def _ball(self, node: Expr) -> str:
        text = self._print(node)
        is_call = node.is_Symbol or node is sympy.pi or is_root(node) or isinstance(node, sympy.exp)
        return text if is_call else f"arb({text})" if node.is_Integer else f"({text})"

    def _print(self, node: Any, **settings: Any) -> str:
        name = type(node).__name__
        if isinstance(node, sympy.Function) and hasattr(arb, method := _METHODS.get(name, name)):
            first, *others = node.args
            return f"{self._ball(first)}.{method}({', '.join(map(self._print, others))})"
        if isinstance(node, sympy.Max | sympy.Min):
            first, *others = map(self._ball, node.args)
            return first + "".join(f".{name.lower()}({each})" for each in others)
        return super()._print(node, **settings)

    def _print_Pow(self, power: Expr, rational: bool = False) -> str:
        if abs(power.exp) is sympy.S.Half:
            return f"{self._ball(power.base)}.{'sqrt' if power.exp > 0 else 'rsqrt'}()"
        if power.exp.is_Integer and power.exp > 0 and not power.base.is_Symbol:  # ** fails on a ball around 0.
            return f"whole_power({self._print(power.base)}, {power.exp})"
        return f"{self._ball(power.base)}**{self.parenthesize(power.exp, PRECEDENCE['Pow'])}"

    def _print_Rational(self, number: Expr) -> str:
        return f"{'-' * (number.p < 0)}arb({abs(number.p)})/{number.q}"

    _print_Half = _print_Rational

    def _print_Float(self, number: Expr) -> str:
        return f'{"-" * bool(number < 0)}arb("{abs(number)}")'

    def _print_Pi(self, constant: Expr) -> str:
        return "arb.pi()"

    def _print_Exp1(self, constant: Expr) -> str:
        return "arb(1).exp()"

    def _print_Phi2(self, node: Expr) -> str:
        return f"Phi2({', '.join(self._ball(each) if each.is_Integer else self._print(each) for each in node.args)})"
