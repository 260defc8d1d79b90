"""An activation and its derivative, compiled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy
from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.description import Function
from eftsym.codegen.formulas import Patch, activation_functions, derivative_functions
from eftsym.codegen.numba_printer import numba_source
from eftsym.runtime.cache import load
from eftsym.runtime.threads import run_chunks

Fill = Callable[[Doubles, Doubles], None]

_CHUNK = 1 << 17


@dataclass(frozen=True)
class CompiledActivation:
    """Each of the two is generated and compiled on its first use. The `fill_` kernels take flat arrays."""

    expression: sympy.Expr
    patches: tuple[Patch, ...]

    @cached_property
    def fill_activation(self) -> Fill:
        return _kernel(activation_functions(self.expression, self.patches))

    @cached_property
    def fill_derivative(self) -> Fill:
        return _kernel(derivative_functions(self.expression, self.patches))

    def activation(self, x: ArrayLike, threads: int | None = None) -> Doubles:
        return _apply(self.fill_activation, x, threads)

    def derivative(self, x: ArrayLike, threads: int | None = None) -> Doubles:
        return _apply(self.fill_derivative, x, threads)


def compiled(expression: sympy.Expr, patches: Sequence[Patch] = ()) -> CompiledActivation:
    return _remembered(expression, tuple(patches))


_remembered = lru_cache(maxsize=256)(CompiledActivation)


def _kernel(functions: list[Function]) -> Fill:
    kernel = functions[-1]
    return getattr(load(numba_source(kernel.summary, *functions)), kernel.name)


def _apply(fill: Fill, x: ArrayLike, threads: int | None) -> Doubles:
    points = np.asarray(x, dtype=np.float64)
    flat, values = points.ravel(), np.empty(points.size)
    run_chunks("Evaluating", flat.size, _CHUNK, lambda chunk: fill(flat[chunk], values[chunk]), threads)
    return values.reshape(points.shape)
