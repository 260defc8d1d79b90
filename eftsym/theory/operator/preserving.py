"""The inverse problem: the C_R(f) that hands a given spectrum on unchanged."""

from dataclasses import dataclass, replace

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.recursion import Layer
from eftsym.theory.operator.transfer import spectral_radius

_FEWEST_DIGITS = 1e-3


@dataclass(frozen=True, eq=False)
class Preserving:
    """C_R with its worst relative `error` and the `spectral_radius` that it gives, or the `reason` why none exists."""

    cr: Array | None = None
    error: float | None = None
    spectral_radius: float | None = None
    reason: str | None = None


def preserving_weights(layer: Layer) -> Preserving:
    """Solves K = (C_R + C_W) S + γK + C_b δ_{f,0} for C_R, at this layer's K."""
    operator, grid = layer.operator, layer.operator.grid
    kernel, reduced = layer.kernel.values, layer.response.reduced
    missing = kernel - operator.scaled(0).next_kernel(kernel, reduced.values)
    doubt = operator.cw * reduced.error + 1e-13 * kernel
    needed = missing > doubt
    obstacles = {
        "the pointwise branch, the bias and the skip already put more power than the input has": missing < -doubt,
        "the input has power past the cut-off, where no other branch keeps it": needed & ~operator.band,
        "the activation leaves no power, or too little to resolve, for a weight to scale": (
            needed & (_FEWEST_DIGITS * reduced.values <= reduced.error)
        ),
    }
    for reason, where in obstacles.items():
        if where.any():
            return Preserving(reason=f"at {grid.name(grid.lowest(where))}, {reason}")
    divisor = np.where(needed, reduced.values, np.inf)
    cr = np.where(needed, missing, 0) / divisor
    error = float(np.max(reduced.error / divisor + doubt / np.where(needed, missing, np.inf)))
    return Preserving(cr, error, spectral_radius(replace(operator, cr=cr), layer.response.perpendicular.values)[0])
