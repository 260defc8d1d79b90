"""What `and`, `or`, `∧` and `∨` give. Between conditions they agree, and between numbers each has its own meaning."""

from collections.abc import Sequence
from functools import reduce

import sympy

from eftsym.activation.notation import algebra, regions
from eftsym.activation.notation.faults import Fault
from eftsym.activation.notation.functions import as_condition, as_number, where
from eftsym.activation.notation.parsing import Node, subtrees, tokens_of
from eftsym.core.caution import warn

_EXTREMES = {"∨": sympy.Max, "∧": sympy.Min}
_LOOSE = ("sum", "both", "negation", "comparison", "membership")


def joined(node: Node, values: Sequence[sympy.Basic], is_test: bool) -> sympy.Basic:
    """`values` are those of the operands. In a test, as after `if`, only the truth of the result matters."""
    signs, is_or = {token.value for token in tokens_of(node)}, node.data == "either"
    if any(isinstance(value, sympy.Expr) for value in values):
        if signs.intersection(_EXTREMES):
            return _extreme(node, values)
        if not is_test and signs <= {"and", "or"}:
            return _as_in_python(node, values)
        if not is_test:
            warn(f"A number beside '{min(signs)}' counts as true where it is not 0, and the result is 1 or 0.")
    conditions = list(map(as_condition, values))
    if signs <= {",", ";"}:
        return regions.listed(conditions)
    return sympy.Or(*conditions) if is_or else sympy.And(*conditions)


def _extreme(node: Node, values: Sequence[sympy.Basic]) -> sympy.Expr:
    sign, *others = tokens_of(node)
    if any(other.value != sign.value for other in others) or any(each.data in _LOOSE for each in subtrees(node)):
        message = "Between numbers, ∨ is max and ∧ is min. It is unclear how far this one reaches; add brackets."
        raise Fault("ambiguous", message, sign)
    return algebra.apply(_EXTREMES[sign.value], *map(as_number, values))


def _as_in_python(node: Node, values: Sequence[sympy.Basic]) -> sympy.Expr:
    """The operand that decides is the value, as in `x > 0 and x or 0.1*x`."""
    word = tokens_of(node)[0]
    if not any(node.find_pred(lambda part: part.data in ("comparison", "membership"))):
        if not any(node.find_data("name")) or subtrees(node)[0].data == "number":
            raise Fault("ambiguous", f"'{word}' joins several values here; give one.", word)
        warn(f"'{word}' between numbers is read as in Python, where it gives one of them.")

    def pair(first: sympy.Basic, second: sympy.Basic) -> sympy.Expr:
        return where(first, first, second) if word == "or" else where(first, second, sympy.S.Zero)

    return reduce(pair, values)
