"""What Python and C++ spell alike."""

import math

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from eftsym.codegen.description import Operation

INFIX = {
    "less": "<",
    "at_most": "<=",
    "equal": "==",
    "both": "&",
    "either": "|",
    "bit_and": "&",
    "bit_or": "|",
    "bit_xor": "^",
    "shift_left": "<<",
    "shift_right": ">>",
}
_MIRRORED = {"less": ">", "at_most": ">=", "equal": "=="}
_LARGEST_DECIMAL = 4096


class InfixPrinter(StrPrinter):
    infix = INFIX
    infinity: str
    not_a_number: str

    def parenthesize(self, item: sympy.Expr, level: int, strict: bool = False) -> str:
        if isinstance(item, Operation) and item.name in self.infix:
            return f"({self._print(item)})"
        return super().parenthesize(item, level, strict)

    def _print_Add(self, node: sympy.Expr, order: str | None = None) -> str:
        terms = [self.parenthesize(term, PRECEDENCE["Add"], strict=True) for term in self._as_ordered_terms(node)]
        return terms[0] + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])

    def _print_Float(self, node: sympy.Expr) -> str:
        value = float(node)
        return repr(value) if math.isfinite(value) else "-" * (value < 0) + self.infinity

    _print_Infinity = _print_NegativeInfinity = _print_Rational = _print_Float

    def _print_NaN(self, node: sympy.Expr) -> str:
        return self.not_a_number

    def _print_Integer(self, node: sympy.Expr) -> str:
        return str(node.p) if abs(node.p) <= _LARGEST_DECIMAL else f"{node.p:#x}"

    def _operand(self, node: sympy.Expr) -> str:
        return self._print(node) if node.is_Atom else self.parenthesize(node, PRECEDENCE["Add"])

    def _infix(self, node: Operation) -> str:
        operands = [self._operand(each) for each in node.operands]
        if node.name in _MIRRORED and node.operands[0].is_number:
            return f" {_MIRRORED[node.name]} ".join(reversed(operands))
        return f" {self.infix[node.name]} ".join(operands)
