"""A kernel for one step of a derived recursion, at many points."""

import sympy

from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers
from eftsym.codegen.formulas import lower
from eftsym.core.targets import Target


def step_kernel(formulas: tuple[sympy.Expr, ...], symbols: tuple[sympy.Symbol, ...], _: Target) -> list[Kernel]:
    """`given` has a row for each symbol, and `found` one for each formula."""
    given, found, (point,) = Array("given", 2), Array("found", 2), integers("point")
    shared, values = sympy.cse(formulas, sympy.numbered_symbols("shared"))
    body: list[Statement] = [
        *(Assign(symbol, given[row, point]) for row, symbol in enumerate(symbols)),
        *(Assign(symbol, lower(value)) for symbol, value in shared),
        *(Assign(found[row, point], lower(value)) for row, value in enumerate(values)),
    ]
    loop = Loop(point, given.extent(1), Schedule.PARALLEL, body)
    return [Kernel("step", "Takes each point's state through one layer.", (given, found), [loop])]
