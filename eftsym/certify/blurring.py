"""Formulas whose switches are in unknown states. They can be differentiated and bounded, but not evaluated."""

from functools import reduce

import sympy

from eftsym.core.vocabulary import x


class either(sympy.Function):
    """Some value between its two arguments: a switch whose state is unknown."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return _between(*(branch.diff(symbol) for branch in self.args))


class varying(sympy.Function):
    """1, as a function of x, so that `either` of two constants does not pass for a constant."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero


def _between(first: sympy.Expr, second: sympy.Expr) -> sympy.Expr:
    return first if first == second else either(first * varying(x), second * varying(x))


class magnitude(sympy.Function):
    """|y|, with a derivative that needs no sign."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        slope = self.args[0].diff(symbol)
        return _between(slope, -slope)


def without_switches(expression: sympy.Expr) -> sympy.Expr:
    """Replace every switch by the range of its branches. The result can be differentiated and bounded."""

    def blurred(node: sympy.Expr) -> sympy.Expr:
        if isinstance(node, sympy.Piecewise):
            return reduce(_between, [blurred(branch) for branch, _ in node.args])
        if not node.has(x) or node == x:
            return node
        parts = [blurred(part) for part in node.args]
        if isinstance(node, sympy.Max) and any(part.is_nonnegative for part in node.args):
            return magnitude(reduce(_between, parts))
        if isinstance(node, sympy.Max | sympy.Min):
            return reduce(_between, parts)
        if isinstance(node, sympy.Abs):
            return magnitude(*parts)
        if isinstance(node, sympy.sign | sympy.Heaviside):
            return _between(-1 if isinstance(node, sympy.sign) else 0, 1)
        if isinstance(node, sympy.floor | sympy.ceiling):
            return _between(parts[0] - 1, parts[0] + 1)
        return node.func(*parts)

    return blurred(expression)
