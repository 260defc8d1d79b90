"""An expression as one line that the reader reads back."""

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from eftsym.core import limits

_PLAIN_DENOMINATOR = 20
_NAMES = {"Max": "max", "Min": "min", "Abs": "abs", "ceiling": "ceil"}


def formula_text(expression: sympy.Expr) -> str:
    """Python's notation, with exact constants.

    >>> from eftsym.core.vocabulary import x
    >>> formula_text(sympy.Piecewise((x, x > 0), (abs(x) / 10, True)))
    'x if x > 0 else abs(x)/10'
    """
    printer = _Printer()
    return printer.branches(expression) if isinstance(expression, sympy.Piecewise) else printer.doprint(expression)


def _decimal(number: sympy.Rational) -> str | None:
    """The exact decimal of a number that was surely typed as one: 0.044715 rather than 8943/200000."""
    if number.q <= _PLAIN_DENOMINATOR or abs(number.p) == 1:
        return None
    places = max(sympy.multiplicity(2, number.q), sympy.multiplicity(5, number.q))
    scaled = abs(number) * 10**places
    if not scaled.is_Integer or places > limits.NUMBER_DIGITS:
        return None
    digits = str(scaled).zfill(places + 1)
    return f"{'-' * (number.p < 0)}{digits[:-places]}.{digits[-places:]}"


class _Printer(StrPrinter):
    def branches(self, expression: sympy.Piecewise) -> str:
        *others, last = expression.args
        tests = [f"{self._print(value)} if {self._print(condition)} else " for value, condition in others]
        return "".join(tests) + self._print(last.expr)

    def _print_Piecewise(self, expression: sympy.Piecewise) -> str:
        return f"({self.branches(expression)})"

    def _print_Function(self, expression: sympy.Expr) -> str:
        name = expression.func.__name__
        return f"{_NAMES.get(name, name)}({self.stringify(expression.args, ', ')})"

    _print_LatticeOp = _print_Function

    def _print_And(self, condition: sympy.And) -> str:
        return self.stringify(condition.args, " and ", PRECEDENCE["And"])

    def _print_Or(self, condition: sympy.Or) -> str:
        return self.stringify(condition.args, " or ", PRECEDENCE["Or"])

    def _print_Not(self, condition: sympy.Not) -> str:
        return f"not ({self._print(condition.args[0])})"

    def _print_Rational(self, number: sympy.Rational) -> str:
        return _decimal(number) or super()._print_Rational(number)

    def _print_Mul(self, product: sympy.Mul) -> str:
        coefficient, rest = product.as_coeff_Mul()
        decimal = _decimal(coefficient)
        if decimal is None:
            return super()._print_Mul(product)
        factors = self.parenthesize(rest, PRECEDENCE["Mul"], strict=True)
        return decimal + (factors[1:] if factors.startswith("1/") else f"*{factors}")

    def _print_Exp1(self, constant: sympy.Expr) -> str:
        return "exp(1)"
