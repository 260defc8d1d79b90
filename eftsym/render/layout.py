"""Build and measure expressions that are only shown, so that SymPy does not undo their layout."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import sympy
from sympy import Expr

from eftsym.render.ordering import InOrder
from eftsym.symbolic.bivariate import Phi2

_CHARACTERS_OF_A_SYMBOL = 4


class Named(sympy.Function):
    """A function that is shown by a name, or whose arguments are once they pass the size `longest_argument`."""

    longest_argument = 2


def product(factors: Iterable[Expr]) -> Expr:
    """SymPy would multiply a number into a lone sum."""
    parts = [part for factor in factors for part in sympy.Mul.make_args(factor)]
    number = sympy.Mul(*(part for part in parts if part.is_Number))
    rest = sympy.Mul(*(part for part in parts if not part.is_Number))
    return sympy.Mul(number, rest, evaluate=False) if rest.is_Add and number not in (0, 1, -1) else number * rest


def rebuilt(node: Expr, arguments: Sequence[Expr]) -> Expr:
    """`node` with other arguments."""
    if tuple(arguments) == node.args:
        return node
    if isinstance(node, InOrder):
        return InOrder(*arguments, evaluate=False)
    if node.is_Mul:
        return product(arguments)
    return node.func(*arguments, evaluate=False) if isinstance(node, sympy.Function) else node.func(*arguments)


def rewritten(expression: Expr, rule: Callable[[Expr], Expr | None]) -> Expr:
    """From the top down, with what `rule` gives for a part, where it gives anything."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            found = rule(node)
            done[node] = rebuilt(node, [visit(each) for each in node.args]) if found is None else found
        return done[node]

    return visit(expression)


@lru_cache(maxsize=1 << 14)
def size(node: Expr) -> int:
    """About how many symbols, numbers and signs a reader has to take in."""
    if node.is_Rational:
        return max((abs(node.p) != 1) + (node.q != 1), node.p == 1) + (node.p * node.q).bit_length() * 3 // (
            10 * _CHARACTERS_OF_A_SYMBOL
        )
    if isinstance(node, Named | Phi2):
        longest = (node if isinstance(node, Named) else Named).longest_argument
        return 1 + sum(min(size(each), longest) for each in node.args)
    if node.is_Pow and node.exp.is_Rational:
        return size(node.base) + (node.exp != -1)
    inner = sum(map(size, node.args))
    return inner if node.is_Mul else inner + len(node.args) - 1 if node.is_Add else inner + 1


@lru_cache(maxsize=1 << 14)
def kinds(node: Expr) -> frozenset[type]:
    """The classes of all its parts. Unlike `has`, it visits a repeated part once."""
    return frozenset({type(node)}.union(*map(kinds, node.args)))
