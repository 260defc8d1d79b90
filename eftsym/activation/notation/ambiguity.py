"""Refuse the ways of writing a product that people read differently."""

from itertools import pairwise

from eftsym.activation.notation.faults import Fault
from eftsym.activation.notation.parsing import Node, first_token, last_token, subtrees


def check_neighbours(product: Node) -> None:
    for left, right in pairwise(subtrees(product)):
        end, start = last_token(left), first_token(right)
        if end.type == "NUMBER" and start.type == "NUMBER" and left.data != "function":
            raise Fault("syntax", "Two numbers follow each other with no operator between them.", start)
        touches = (end.end_pos or 0) >= (start.start_pos or 0)
        if left.data == "power" and touches and end.type != "CLOSE" and start.type in ("NAME", "CONSTANT"):
            if first_token(left).type in ("CONSTANT", "NUMBER"):
                raise Fault("ambiguous", "It is unclear where the exponent ends; write e^(2x) or e^2*x.", start)


def check_divisor(divisor: Node) -> None:
    while divisor.data == "signed":
        divisor = subtrees(divisor)[0]
    if divisor.data == "product" and subtrees(divisor)[0].data != "function":
        message = "It is unclear where the denominator ends; write 1/(2x) or (1/2)x."
        raise Fault("ambiguous", message, first_token(subtrees(divisor)[1]))


def unclear_argument(factor: Node) -> Fault:
    return Fault("ambiguous", "It is unclear where the function's argument ends; add brackets.", first_token(factor))
