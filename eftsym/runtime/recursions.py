"""One step of a derived recursion at many points: by a generated kernel, where the job repays compiling it."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import sympy

from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.evaluation import evaluator

Step = Callable[[Array], Array]
"""From a row for each symbol to a row for each formula. The columns are points."""

STEPS_WORTH_A_KERNEL = 3_000_000


def stepper(formulas: tuple[sympy.Expr, ...], symbols: tuple[sympy.Symbol, ...], steps: int) -> Step:
    """`steps` counts points times layers. Each formula must hold a symbol.

    >>> a, b = sympy.symbols("a b")
    >>> stepper((a + b, a * b), (a, b), 1)(np.array([[2.0], [3.0]])).tolist()
    [[5.0], [6.0]]
    """
    if steps >= STEPS_WORTH_A_KERNEL:
        return _compiled(formulas, symbols)
    evaluate = evaluator(formulas, *symbols)
    return lambda given: np.array(evaluate(*given))


@cache
def _compiled(formulas: tuple[sympy.Expr, ...], symbols: tuple[sympy.Symbol, ...]) -> Step:
    from eftsym.codegen.recursions import step_kernel  # A small job should not wait for the code generator.
    from eftsym.runtime.kernels import kernel_for_either

    kernel = kernel_for_either(partial(step_kernel, formulas, symbols))

    def step(given: Array) -> Array:
        found = np.empty((len(formulas), given.shape[1]))
        kernel(np.ascontiguousarray(given), found)
        return found

    return step
