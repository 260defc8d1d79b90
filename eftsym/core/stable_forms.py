"""Rewrites a formula into an equal one that neither overflows nor cancels."""

import sympy

from eftsym.core.vocabulary import sigmoid, softplus


def stabilise(expression: sympy.Expr) -> sympy.Expr:
    """The same function on the real line, in the vocabulary and its `STABLE` functions."""
    return expression.replace(lambda node: isinstance(node, sympy.log | sympy.Pow), _logistic_form)


def _logistic_form(node: sympy.Expr) -> sympy.Expr:
    excess = node.args[0] - 1
    if not isinstance(excess, sympy.exp):
        return node
    if isinstance(node, sympy.log):
        return softplus(excess.args[0])
    return sigmoid(-excess.args[0]) ** -node.exp if node.exp.is_negative else node
