"""The kinds of step in a network's program, each a module of its own, and the loop that runs them."""

from dataclasses import dataclass, replace

import sympy

from eftsym.codegen.description import Assign, Kernel, Loop, Statement
from eftsym.codegen.network_frame import GEOMETRY, columns, lanes, length, margin, slide
from eftsym.codegen.network_layers import Fused, fused_kernel
from eftsym.codegen.network_planes import clear_kernel, map_kernel, sum_kernel
from eftsym.codegen.network_series import products_kernel, series_kernel
from eftsym.codegen.targets import kernels_source
from eftsym.codegen.templates import render
from eftsym.core.targets import Target

FIXED = {
    "products": products_kernel,
    "series": series_kernel,
    "sum": sum_kernel,
    "clear": clear_kernel,
    "map": map_kernel,
}


@dataclass(frozen=True)
class Sized:
    """A step for one layout, whose sizes are constants. That saves a third of the time, and costs a compilation.

    A run is short, so the bookkeeping of a dozen pointers with unknown strides weighs as much as its arithmetic.
    """

    kind: Fused | str
    lanes: int
    geometry: tuple[int, ...]
    """The values of GEOMETRY, after the step's number."""


Kind = Fused | Sized | str
"""What an instruction does. Text names one of the `FIXED` kernels."""


def step_kernel(kind: Kind, ntk: bool) -> Kernel:
    if not isinstance(kind, Sized):
        return fused_kernel(kind, ntk) if isinstance(kind, Fused) else FIXED[kind](ntk)
    sizes = dict(zip((lanes, *GEOMETRY[1:]), (kind.lanes, *kind.geometry), strict=True))
    has_edges = bool(sizes[margin]) or kind.lanes != (sizes[slide] or sizes[length] * sizes[columns])
    is_bare = isinstance(kind.kind, Fused) and not has_edges
    kernel = step_kernel(replace(kind.kind, clears_edges=False) if is_bare else kind.kind, ntk)  # type: ignore[type-var]
    return replace(kernel, body=[_with_sizes(each, sizes) for each in kernel.body])


def _with_sizes(statement: Statement, sizes: dict[sympy.Symbol, int]) -> Statement:
    if isinstance(statement, Loop):
        body = [_with_sizes(each, sizes) for each in statement.body]
        return replace(statement, count=sympy.S(statement.count).xreplace({lanes: sympy.S(sizes[lanes])}), body=body)
    is_size = isinstance(statement, Assign) and statement.target in sizes
    return Assign(statement.target, sizes[statement.target]) if is_size else statement  # type: ignore[union-attr]


def step_module(target: Target, kind: Kind, ntk: bool) -> str:
    kernel = step_kernel(kind, ntk)
    return kernels_source(target, kernel.summary, kernel)


def program_module() -> str:
    """The loop over instructions, for the processor."""
    return render("network_program.py.jinja", cupy=False, used=())
