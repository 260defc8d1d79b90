"""Spells the expressions of a description in CUDA C++. Names that the printer adds end in an underscore."""

from collections.abc import Mapping
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE

from eftsym.codegen import description as described
from eftsym.codegen.infix import INFIX, InfixPrinter

_OF_DOUBLES = {"absolute": "fabs", "nearest": "rint"} | {name: name for name in ("fma", "copysign", "sqrt", "floor")}
_OF_PACKS = {
    "spread": "({})",
    "pack_fma": "fma({}, {}, {})",
    "pack_product": "({}*{})",
    "pack_difference": "({} - {})",
    "pack_largest": "({})",
    "pack_if_less": "({} < {} ? {} : {})",
}
_GIVE_DOUBLES = {*_OF_DOUBLES, *_OF_PACKS, "from_bits", "select"}
_KEYWORDS = {"auto", "case", "const", "default", "double", "float", "long", "new", "short", "signed", "switch", "union"}


def spelt(name: str) -> str:
    return f"{name}_" if name in _KEYWORDS else name


def is_double(node: sympy.Basic) -> bool:
    if isinstance(node, described.Operation):
        return node.name in _GIVE_DOUBLES
    if isinstance(node, described.Named):
        return not isinstance(node, described.Extent)
    if node.is_Float or (node.is_Pow and node.exp < 0):
        return True
    return any(map(is_double, node.args)) if node.args else not node.is_integer


def type_of(value: Any) -> str:
    return "double" if is_double(sympy.S(value)) else "Word"


def extents(array: described.Array) -> list[str]:
    return [f"{array.name}_{axis}_" for axis in range(array.rank)]


class CudaExpressions(InfixPrinter):
    """`places` are elements that stand somewhere nearer than their array: in a register, or in shared memory."""

    infix = {name: sign for name, sign in INFIX.items() if "shift" not in name} | {"both": "&&", "either": "||"}
    infinity, not_a_number = "infinity_()", "not_a_number_()"

    def __init__(self, functions: Mapping[str, described.Function], places: Mapping[sympy.Expr, str]) -> None:
        super().__init__()
        self.functions, self.places = functions, places

    def __call__(self, value: Any) -> str:
        return self.doprint(sympy.S(value))

    def _double(self, node: sympy.Expr) -> str:
        if node.is_Integer:
            return self._print_Float(node)
        return self._print(node) if is_double(node) else f"double({self._print(node)})"

    def _factor(self, node: sympy.Expr) -> str:
        return f"({self._double(node)})" if node.is_Add or node.is_Mul else self._double(node)

    def _print_Symbol(self, node: sympy.Symbol) -> str:
        return spelt(node.name)

    def _print_Integer(self, node: sympy.Expr) -> str:
        text = super()._print_Integer(node)
        return text if "x" not in text else f"Word({node.p % 2**64:#x}ULL)" if node.p < 0 else f"{text}LL"

    def _print_Mul(self, node: sympy.Expr) -> str:
        coefficient, rest = node.as_coeff_Mul()
        factors = [abs(coefficient)] * (abs(coefficient) is not sympy.S.One) + rest.as_ordered_factors()
        below, above = sympy.sift(factors, lambda each: bool(each.is_Pow and each.exp < 0), binary=True)
        product = "*".join(self.parenthesize(each, PRECEDENCE["Mul"]) for each in above) or "1.0"
        divisor = "*".join(self._power(each.base, -each.exp) for each in below)
        quotient = product + ("" if not below else f"/{divisor}" if len(below) == 1 else f"/({divisor})")
        return f"-{quotient}" if coefficient.is_negative else quotient

    def _power(self, base: sympy.Expr, count: sympy.Integer) -> str:
        if count != 1:
            return f"whole_power_<{count}>({self._print(base)})"
        return (
            f"({self._print(base)})"
            if isinstance(base, described.Operation) and is_double(base)
            else self._factor(base)
        )

    def _print_Pow(self, node: sympy.Expr, rational: bool = False) -> str:
        power = self._power(node.base, abs(node.exp))
        return power if node.exp > 0 else f"1.0/{power}"

    def _print_Operation(self, node: described.Operation) -> str:
        if node.name in self.infix:
            return self._infix(node)
        if node.name == "select":
            return f"({self._print(node.operands[0])} ? {' : '.join(map(self._double, node.operands[1:]))})"
        if node.name in _OF_PACKS:
            return _OF_PACKS[node.name].format(*map(self._factor, node.operands))
        if node.name in _OF_DOUBLES:
            return f"{_OF_DOUBLES[node.name]}({', '.join(map(self._double, node.operands))})"
        return f"{node.name}({', '.join(map(self._print, node.operands))})"

    def arguments(self, call: described.Call) -> list[str]:
        pairs = zip(self.functions[call.name].parameters, call.operands, strict=True)
        return [
            ", ".join([spelt(given.name), *extents(described.Array(given.name, wanted.rank))])
            if isinstance(wanted, described.Array)
            else self._print(given)
            for wanted, given in pairs
        ]

    def _print_Call(self, node: described.Call) -> str:
        return f"{spelt(node.name)}({', '.join(self.arguments(node))})"

    def _print_Element(self, node: described.Named) -> str:
        if node in self.places:
            return self.places[node]
        offset = (self._operand if len(node.operands) > 1 else self._print)(node.operands[0])
        for axis, index in enumerate(node.operands[1:], 1):
            rows = offset if axis == 1 else f"({offset})"
            offset = f"{rows}*{node.name}_{axis}_ + {self._operand(index)}"
        return f"{spelt(node.name)}[{offset}{' + pack_lane_' * isinstance(node, described.Pack)}]"

    _print_Pack = _print_Element

    def _print_Extent(self, node: described.Extent) -> str:
        return f"{node.name}_{node.operands[0]}_"
