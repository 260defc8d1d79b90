"""Stand-alone modules, which need NumPy, and Numba or CuPy, but not eftsym."""

import inspect
from collections.abc import Sequence

import sympy

from eftsym.codegen import binade_fit, layer_map
from eftsym.codegen.formulas import Patch, activation_functions, derivative_functions
from eftsym.codegen.lookup import lookup_kernel
from eftsym.codegen.targets import module_source
from eftsym.codegen.templates import inert, wrapped
from eftsym.core.targets import Target
from eftsym.numerics import chebyshev


def activation_module(
    expression: sympy.Expr,
    text: str,
    pieces_of_kappa: layer_map.LayerMapData,
    patches: Sequence[Patch] = (),
    target: Target = "numba",
) -> str:
    """Source that defines `activation(x)`, `derivative(x)` and `kappa(u, depth)`. `text` goes in its docstring."""
    functions = activation_functions(expression, patches, target) + derivative_functions(expression, patches, target)
    kernels = layer_map.iteration_kernel(), lookup_kernel(with_gaps=False)
    return module_source(
        "activation.py.jinja",
        target,
        [*functions, *kernels],
        text=inert(text),
        fitting=_fitting_source(),
        constants=pieces_of_kappa.constants().tolist(),
        pieces=["\n".join(wrapped(", ".join(map(repr, row)))) for row in pieces_of_kappa.pieces().tolist()],
        block=layer_map.BLOCK,
        scratch_rows=layer_map.SCRATCH_ROWS,
    )


def _fitting_source() -> str:
    series, table = inspect.getsource(chebyshev), inspect.getsource(binade_fit)
    return series[series.index("Array = ") : series.index("def polynomials")] + table[table.index("Doubles = ") : -1]
