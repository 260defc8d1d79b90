"""An activation and its derivative, compiled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import sympy
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.formulas import Patch, activation_functions, derivative_functions
from eftsym.codegen.patches import patches_for
from eftsym.runtime import backends
from eftsym.runtime.kernels import kernel_for_either
from eftsym.runtime.threads import run_chunks

Fill = Callable[[Doubles, Doubles], None]

_CHUNK = 1 << 17


@dataclass(frozen=True)
class CompiledActivation:
    """Each of the two is generated and compiled on its first use. The `fill_` kernels take flat arrays.

    They run where their arrays are: on the processor, or on the card.
    """

    expression: sympy.Expr
    patches: tuple[Patch, ...]

    def __reduce__(self) -> tuple[object, ...]:
        return compiled, (self.expression, self.patches)

    @cached_property
    def fill_activation(self) -> Fill:
        return kernel_for_either(partial(activation_functions, self.expression, self.patches))

    @cached_property
    def fill_derivative(self) -> Fill:
        return kernel_for_either(partial(derivative_functions, self.expression, self.patches))

    def activation(self, x: ArrayLike, threads: int | None = None) -> Doubles:
        return _apply(self.fill_activation, x, threads)

    def derivative(self, x: ArrayLike, threads: int | None = None) -> Doubles:
        return _apply(self.fill_derivative, x, threads)


def compiled_activation(activation: Activation) -> CompiledActivation:
    """With stand-ins where its formula is 0/0."""
    return compiled(activation.expression, patches_for(activation))


def compiled(expression: sympy.Expr, patches: Sequence[Patch] = ()) -> CompiledActivation:
    return _remembered(expression, tuple(patches))


_remembered = lru_cache(maxsize=256)(CompiledActivation)


def _apply(fill: Fill, x: ArrayLike, threads: int | None) -> Doubles:
    xp = backends.arrays_like(x)
    points = xp.asarray(x, dtype=np.float64)
    flat, values = points.ravel(), xp.empty(points.size)
    if xp is not np:
        fill(flat, values)
    else:
        run_chunks("Evaluating", flat.size, _CHUNK, lambda chunk: fill(flat[chunk], values[chunk]), threads)
    return values.reshape(points.shape)
