"""The functions that a formula may hold. Every later stage handles all of them, and no others.

A formula is a SymPy expression in `x`, with exact constants, built from sums, products, powers, `SMOOTH` and
`SWITCHES`. Conditions of a Piecewise are inequalities, joined by And, Or and Not.
"""

import sympy
from sympy.codegen.cfunctions import expm1, log1p

x = sympy.Symbol("x", real=True)

SMOOTH = (
    sympy.exp,
    sympy.log,
    sympy.sin,
    sympy.cos,
    sympy.tan,
    sympy.sinh,
    sympy.cosh,
    sympy.tanh,
    sympy.asin,
    sympy.acos,
    sympy.atan,
    sympy.asinh,
    sympy.acosh,
    sympy.atanh,
    sympy.erf,
    sympy.erfc,
)
SWITCHES = (sympy.Piecewise, sympy.Max, sympy.Min, sympy.Abs, sympy.sign, sympy.Heaviside, sympy.floor, sympy.ceiling)


class _Positive(sympy.Function):
    """A function that is positive on the real line, and has its values from its form in exponentials."""

    def _eval_is_real(self) -> bool | None:
        return self.args[0].is_real

    _eval_is_positive = _eval_is_real

    def _eval_evalf(self, precision: int) -> sympy.Expr:
        return self._eval_rewrite_as_exp(self.args[0])._eval_evalf(precision)


class sigmoid(_Positive):
    """1/(1 + exp(−y)), kept whole so that it can be evaluated without overflow."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self * sigmoid(-self.args[0])

    def _eval_rewrite_as_exp(self, argument: sympy.Expr, **hints: object) -> sympy.Expr:
        return 1 / (1 + sympy.exp(-argument))


class softplus(_Positive):
    """log(1 + exp(y)), kept whole for the same reason."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sigmoid(self.args[0])

    def _eval_rewrite_as_exp(self, argument: sympy.Expr, **hints: object) -> sympy.Expr:
        return sympy.log(1 + sympy.exp(argument))


STABLE = (sigmoid, softplus, expm1, log1p)
"""Never in a formula as it is read; `stable_forms.stabilise` brings them in for evaluation."""
