"""Refuse, or warn of, the ways of writing that people read differently."""

from itertools import pairwise

from eftsym.activation.notation.faults import Fault
from eftsym.activation.notation.parsing import Node, first_token, last_token, subtrees, tokens_of
from eftsym.core.caution import warn


def check_neighbours(product: Node) -> None:
    for left, right in pairwise(subtrees(product)):
        end, start = last_token(left), first_token(right)
        if end.type == "NUMBER" and start.type == "NUMBER" and left.data != "function":
            raise Fault("syntax", "Two numbers follow each other with no operator between them.", start)
        is_exponential = left.data == "power" and first_token(left).type in ("CONSTANT", "NUMBER")
        if is_exponential and touch(left, right) and end.type != "CLOSE" and start.type in ("NAME", "CONSTANT"):
            raise Fault("ambiguous", "It is unclear where the exponent ends; write e^(2x) or e^2*x.", start)


def touch(left: Node, right: Node) -> bool:
    return (last_token(left).end_pos or 0) >= (first_token(right).start_pos or 0)


def check_divisor(divisor: Node) -> None:
    while divisor.data == "signed":
        divisor = subtrees(divisor)[0]
    if divisor.data == "product" and subtrees(divisor)[0].data != "function":
        message = "It is unclear where the denominator ends; write 1/(2x) or (1/2)x."
        raise Fault("ambiguous", message, first_token(subtrees(divisor)[1]))


def check_suffix(total: Node) -> None:
    """`Swish-1` is more likely a name than a difference."""
    first, second, *_ = subtrees(total)
    if first.data == "function" and second.data == "number" and first_token(second).isdigit():
        sign = tokens_of(total)[0]
        if sign == "-" and sign.start_pos == last_token(first).end_pos:
            raise Fault("ambiguous", "This may be a name or a difference; write swish(x, 1) or swish(x) - 1.", sign)


def check_equation_number(tree: Node) -> None:
    """A bracketed number is a rare last factor, and a common label."""
    while tree.data != "product":
        if tree.data in ("group", "call", "fenced", "cases") or not subtrees(tree):
            return
        tree = subtrees(tree)[-1]
    if len(subtrees(tree)) > 1:
        *_, before, last = subtrees(tree)
        is_label = first_token(last) in ("(", "[") and [each.data for each in subtrees(last)] == ["number"]
        if is_label and last.data == "group" and before.data != "function":
            number = first_token(subtrees(last)[0])
            warn(f"The last bracket is read as the factor {number}; delete it if it numbers the equation.")


def check_decimal_comma(function: Node, group: Node) -> None:
    """`max(0,1x, x)` has three arguments, but may be meant to have two."""
    items = subtrees(group)
    if len(items) > 2 and first_token(function).lower() in ("max", "min"):
        for left, right in pairwise(items):
            end, start = last_token(left), first_token(right)
            if end.isdigit() and start.isdigit() and start.start_pos == (end.end_pos or 0) + 1:
                warn(f"The comma in {end},{start} is read as parting two arguments. Decimals take a point.")


def unclear_argument(factor: Node) -> Fault:
    return Fault("ambiguous", "It is unclear where the function's argument ends; add brackets.", first_token(factor))
