"""Prints a description as Numba source."""

import math
from collections.abc import Iterator
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from eftsym.codegen import description as described
from eftsym.codegen.templates import render

_INFIX = {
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
_RENAMED = {"absolute": "abs", "negation": "np.logical_not", "truncate": "np.int64"}
_LARGEST_DECIMAL = 4096
_INDENT = "    "


def numba_source(summary: str, *functions: described.Function) -> str:
    """A whole module that defines the functions."""
    return render("kernels.py.jinja", summary=summary, definitions=numba_definitions(*functions))


def numba_definitions(*functions: described.Function) -> str:
    """The functions and all that they call, for a module that imports `templates/imports.py.jinja`."""
    linked = described.link(*functions)
    used = {
        operation.name
        for function in linked
        for expression in function.expressions
        for operation in expression.atoms(described.Operation)
    }
    tables = {table.name: table for function in linked for table in function.tables}
    blocks = [render("primitives.py.jinja", used=used).strip(), *map(_table, tables.values()), *map(_function, linked)]
    if "spread" in used:
        blocks.insert(1, render("packs.py.jinja", width=described.PACK).strip())
    return "\n\n\n".join(blocks)


class _Expressions(StrPrinter):
    def parenthesize(self, item: sympy.Expr, level: int, strict: bool = False) -> str:
        if isinstance(item, described.Operation) and item.name in _INFIX:
            return f"({self._print(item)})"
        return super().parenthesize(item, level, strict)

    def _print_Add(self, node: sympy.Expr, order: str | None = None) -> str:
        terms = [self.parenthesize(term, PRECEDENCE["Add"], strict=True) for term in self._as_ordered_terms(node)]
        return terms[0] + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])

    def _print_Float(self, node: sympy.Expr) -> str:
        value = float(node)
        return repr(value) if math.isfinite(value) else f"{'-' * (value < 0)}np.inf"

    _print_Infinity = _print_NegativeInfinity = _print_Rational = _print_Float

    def _print_NaN(self, node: sympy.Expr) -> str:
        return "np.nan"

    def _print_Integer(self, node: sympy.Expr) -> str:
        return str(node.p) if abs(node.p) <= _LARGEST_DECIMAL else f"{node.p:#x}"

    def _print_Pow(self, node: sympy.Expr, rational: bool = False) -> str:
        base, count = self.parenthesize(node.base, PRECEDENCE["Pow"]), abs(int(node.exp))
        power = base if count == 1 else f"{base}**{count}"
        return power if node.exp > 0 else f"1/{power}"

    def _operand(self, node: sympy.Expr) -> str:
        return self._print(node) if node.is_Atom else self.parenthesize(node, PRECEDENCE["Add"])

    def _print_Operation(self, node: described.Operation) -> str:
        if node.name in _INFIX:
            operands = [self._operand(each) for each in node.operands]
            if node.name in _MIRRORED and node.operands[0].is_number:
                return f" {_MIRRORED[node.name]} ".join(reversed(operands))
            return f" {_INFIX[node.name]} ".join(operands)
        return f"{_RENAMED.get(node.name, node.name)}({', '.join(map(self._print, node.operands))})"

    def _print_Call(self, node: described.Call) -> str:
        return f"{node.name}({', '.join(map(self._print, node.operands))})"

    def _print_Element(self, node: described.Element) -> str:
        # Numba tests a signed index for being negative, unless LLVM can see that it is not, as with a loop's.
        indices = [self._print(each) if each.is_Atom else f"np.uint64({self._print(each)})" for each in node.operands]
        return f"{node.name}[{', '.join(indices)}]"

    def _print_Pack(self, node: described.Pack) -> str:
        return f"load_pack({_place(node)})"

    def _print_Extent(self, node: described.Extent) -> str:
        return f"{node.name}.shape[{node.operands[0]}]"


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    return _Expressions().doprint(sympy.S(value))


def _place(pack: described.Pack) -> str:
    return f"{pack.name}, ({_text(pack.operands)},)"


def _table(table: described.Table) -> str:
    rows = "".join(f"{_INDENT * 2}{list(row) if table.rank > 1 else row!r},\n" for row in table.values)
    return f"{table.name} = np.array(\n{_INDENT}[\n{rows}{_INDENT}]\n)"


def _function(function: described.Function) -> str:
    decorator = "kernel" if isinstance(function, described.Kernel) else "inline"
    parameters = ", ".join(parameter.name for parameter in function.parameters)
    body = [f'"""{function.summary}"""', *_lines(function.body)]
    return "\n".join([f"@{decorator}", f"def {function.name}({parameters}):", *(_INDENT + line for line in body)])


def _lines(body: list[described.Statement]) -> Iterator[str]:
    for statement in body:
        match statement:
            case described.Assign(described.Pack() as target, value):
                yield f"store_pack({_place(target)}, {_text(value)})"
            case described.Assign(target, value, note):
                if note:
                    yield f"# {note}"
                yield f"{_text(target)} = {_text(value)}"
            case described.Accumulate(total, term):
                yield f"{total} = add_in_any_order({total}, {_text(term)})"
            case described.Loop(index, count, schedule, inner):
                yield f"for {index} in range({_text(count)}):  # {schedule.value}"
                yield from (_INDENT + line for line in _lines(inner))
                if schedule is described.Schedule.LANES:
                    yield f"{_INDENT}interleave()"
            case described.Return(value):
                yield f"return {_text(value)}"
