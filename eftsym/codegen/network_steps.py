"""The kinds of step in a network's program, each a module of its own, and the loop that runs them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy

from eftsym.codegen.description import Assign, Kernel, Loop, Statement
from eftsym.codegen.network_frame import GEOMETRY, RUN, columns, lanes, length, margin, slide
from eftsym.codegen.network_layers import Fused, fused_kernel
from eftsym.codegen.network_planes import clear_kernel, map_kernel, sum_kernel
from eftsym.codegen.network_series import products_kernel, series_kernel
from eftsym.codegen.targets import kernels_source
from eftsym.codegen.templates import render
from eftsym.core.targets import Target

_IN_STRIPS = {"products": products_kernel, "series": series_kernel}
FIXED: dict[str, Callable[[bool], Kernel]] = {**_IN_STRIPS, "sum": sum_kernel, "clear": clear_kernel, "map": map_kernel}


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
    if isinstance(kind.kind, Fused):
        kernel = fused_kernel(replace(kind.kind, clears_edges=kind.kind.clears_edges and has_edges), ntk)
    else:  # Twice the sums keep the multipliers busy, where they fit the run.
        kernel = _IN_STRIPS[kind.kind](ntk, RUN if kind.lanes % (2 * RUN) else 2 * RUN)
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
