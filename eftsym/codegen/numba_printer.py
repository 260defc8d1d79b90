"""Prints a description as Numba source."""

from collections.abc import Iterable, Iterator
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE

from eftsym.codegen import description as described
from eftsym.codegen.infix import InfixPrinter
from eftsym.codegen.templates import render

_RENAMED = {"absolute": "abs", "negation": "np.logical_not", "truncate": "np.int64"}
_INDENT = "    "


def numba_definitions(*functions: described.Function) -> str:
    """The functions and all that they call, for a module that imports `templates/imports.py.jinja`."""
    linked = described.link(*functions)
    used = {
        "gather" if isinstance(operation, described.Gather) else operation.name
        for function in linked
        for expression in function.expressions
        for operation in expression.atoms(described.Operation, described.Gather)
    }
    tables = {table.name: table for function in linked for table in function.tables}
    blocks = [render("primitives.py.jinja", used=used).strip(), *map(_table, tables.values())]
    roots = {"sqrt"}  # And the functions that take one, each of which is linked before its callers.
    for function in linked:
        blocks.append(_function(function, roots))
        roots |= {function.name} if _mentions(function.expressions, roots) else set()
    if used & {"spread", "gather"}:
        blocks.insert(1, render("packs.py.jinja", width=described.PACK, used=used).strip())
    return "\n\n\n".join(blocks)


class _Expressions(InfixPrinter):
    infinity, not_a_number = "np.inf", "np.nan"

    def _print_Pow(self, node: sympy.Expr, rational: bool = False) -> str:
        base, count = self.parenthesize(node.base, PRECEDENCE["Pow"]), abs(int(node.exp))
        power = base if count == 1 else f"{base}**{count}"
        return power if node.exp > 0 else f"1/{power}"

    def _print_Operation(self, node: described.Operation) -> str:
        if node.name in self.infix:
            return self._infix(node)
        return f"{_RENAMED.get(node.name, node.name)}({', '.join(map(self._print, node.operands))})"

    def _print_Call(self, node: described.Call) -> str:
        return f"{node.name}({', '.join(map(self._print, node.operands))})"

    def _print_Element(self, node: described.Element) -> str:
        # Numba tests a signed index for being negative, unless LLVM can see that it is not, as with a loop's.
        indices = [self._print(each) if each.is_Atom else f"np.uint64({self._print(each)})" for each in node.operands]
        return f"{node.name}[{', '.join(indices)}]"

    def _print_Pack(self, node: described.Pack) -> str:
        return f"load_pack({_place(node)})"

    def _print_Gather(self, node: described.Gather) -> str:
        return f"gather_pack({node.name}, {python_text(node.operands)})"

    def _print_Min(self, node: sympy.Expr) -> str:
        return f"min({python_text(node.args)})"

    def _print_Extent(self, node: described.Extent) -> str:
        return f"{node.name}.shape[{node.operands[0]}]"


def python_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(python_text, value))
    return _Expressions().doprint(sympy.S(value))


def _place(pack: described.Pack) -> str:
    return f"{pack.name}, ({python_text(pack.operands)},)"


def _table(table: described.Table) -> str:
    rows = "".join(f"{_INDENT * 2}{list(row) if table.rank > 1 else row!r},\n" for row in table.values)
    return f"{table.name} = np.array(\n{_INDENT}[\n{rows}{_INDENT}]\n)"


def _mentions(expressions: Iterable[sympy.Basic], names: set[str]) -> bool:
    nodes = (node for each in expressions for node in each.atoms(described.Operation, described.Call))
    return any(node.name in names for node in nodes)


def _function(function: described.Function, roots: set[str]) -> str:
    decorator = "kernel" if isinstance(function, described.Kernel) else "inline"
    parameters = ", ".join(parameter.name for parameter in function.parameters)
    body = [f'"""{function.summary}"""', *_lines(function.body, roots)]
    return "\n".join([f"@{decorator}", f"def {function.name}({parameters}):", *(_INDENT + line for line in body)])


def _lines(body: list[described.Statement], roots: set[str]) -> Iterator[str]:
    for statement in body:
        match statement:
            case described.Assign(described.Pack() as target, value):
                yield f"store_pack({_place(target)}, {python_text(value)})"
            case described.Assign(target, value, note):
                if note:
                    yield f"# {note}"
                yield f"{python_text(target)} = {python_text(value)}"
            case described.Accumulate(total, term):
                yield f"{total} = add_in_any_order({total}, {python_text(term)})"
            case described.Loop(index, count, schedule, inner):
                yield f"for {index} in range({python_text(count)}):  # {schedule.value}"
                yield from (_INDENT + line for line in _lines(inner, roots))
                if schedule is described.Schedule.LANES:
                    is_heavy = _mentions(map(described.operand, described.statements(inner)), roots) or any(
                        isinstance(each, described.Loop) for each in inner
                    )
                    yield f"{_INDENT}interleave{'_fewer' * is_heavy}()"
            case described.Return(value):
                yield f"return {python_text(value)}"
