"""The kinds of step in a network's program, each a module of its own, and the loop that runs them."""

from eftsym.codegen.description import Kernel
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
Kind = Fused | str
"""What an instruction does: fused layers, or one of the `FIXED` kernels."""


def step_kernel(kind: Kind, ntk: bool) -> Kernel:
    return fused_kernel(kind, ntk) if isinstance(kind, Fused) else FIXED[kind](ntk)


def step_module(target: Target, kind: Kind, ntk: bool) -> str:
    kernel = step_kernel(kind, ntk)
    return kernels_source(target, kernel.summary, kernel)


def program_module() -> str:
    """The loop over instructions, for the processor."""
    return render("network_program.py.jinja", cupy=False, used=())
