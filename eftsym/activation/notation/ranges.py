"""Tell a statement of the range, as in `f(x) = tanh(x) ∈ (-1, 1)`, from an indicator, as in `f(x) = |x| < 1`."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import sympy

from eftsym.activation.notation import algebra, chains
from eftsym.activation.notation.functions import as_number
from eftsym.activation.notation.parsing import Node, first_token, subtrees, tokens_of
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x

_FAR = [sign * sympy.Integer(10) ** power for sign in (1, -1) for power in (2, 4, 8)]
_CURE = "Delete the bounds for the function, or put the whole in brackets for the indicator."


def without_range(tree: Node, build: Callable[[Node], sympy.Basic], is_defined: bool) -> sympy.Basic:
    """The value of one side of an equation. `is_defined` says that a header such as `f(x) =` comes before it."""
    whole, nodes = build(tree), _ascending(tree)
    names = {first_token(name).value for name in tree.find_data("name")}
    if not nodes or (len(names) > 1 and not is_defined):  # A parameter may well make an indicator constant.
        return whole
    sides = [as_number(build(node)) for node in nodes]
    leftmost = subtrees(tree)[0]
    subject = sides[1] if len(sides) > 2 else as_number(build(leftmost))
    subject = next((side for side in (subject, *sides) if side.has(x)), None)
    if subject is None:
        return whole
    if _always_holds(whole, sides):
        warn(f"The bounds seem to hold for every x, so they are taken for the range, and passed over. {_CURE}")
        return subject
    if is_defined and not subject.replace(sympy.Abs, sympy.Id).is_polynomial(x):
        warn(f"The right side is read as an indicator: 1 where it holds, and 0 elsewhere. {_CURE}")
    return whole


def _ascending(tree: Node) -> list[Node]:
    """The terms that `tree` puts in order, from the least to the greatest."""
    signs, terms = {token.value[0] for token in tokens_of(tree)}, subtrees(tree)
    if tree.data == "membership" and tokens_of(tree)[0] == "in":
        low, high = subtrees(terms[1])
        return [low, terms[0], high]
    if tree.data == "comparison" and signs in ({"<"}, {">"}):
        return terms if signs == {"<"} else terms[::-1]
    return []


def _always_holds(whole: sympy.Basic, sides: Sequence[sympy.Expr]) -> bool:
    """A search for an exception at sample points, so its answer is only ever used with a warning."""
    margins = [high - low for low, high in pairwise(sides) if low != -sympy.oo and high != sympy.oo]
    constants = {sign * number for margin in margins for number in margin.atoms(sympy.Rational) for sign in (1, -1)}
    samples = chains.samples(sympy.Tuple(*margins), sympy.S.Zero, *_FAR, *constants)
    ties = set()
    for sample, margin in product(samples, margins):
        value = chains.value_at(margin, sample)
        if value is not None and value < -chains.TOLERANCE:
            return False
        if value is not None and value.is_zero and _fails_at(whole, sample):
            ties.add(sample[x])
    return len(ties) < 2  # `x^2 > 0` is a careless range, and `relu(x) > 0` is a step.


def _fails_at(condition: sympy.Basic, sample: dict[sympy.Basic, sympy.Expr]) -> bool:
    """In exact numbers, since tanh(100) rounds to 1."""
    try:
        return algebra.rebuild(condition, sample.get) is sympy.false
    except (InputError, TypeError):
        return False
