"""Sums over the Gegenbauer polynomials G_{l,d} of the sphere S^d, d ≥ 1, each equal to 1 at u = 1."""

import numpy as np
from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.gegenbauer import POINTS_IN_A_BLOCK, gegenbauer_module
from eftsym.runtime import backends, gpu
from eftsym.runtime.kernels import generated_module
from eftsym.runtime.threads import run_chunks

_CHUNK = 1 << 13
_NANOSECONDS = 0.5  # For a point and degree.
_BYTES_OF_A_POINT = 100


def project(
    lmax: int, dim: int, t: ArrayLike, weights: ArrayLike, mirrored: ArrayLike = 0.0, threads: int | None = None
) -> Doubles:
    """Σ_i weights_i G_l(1 − t_i) + mirrored_i G_l(t_i − 1) for l = 0…lmax, with t = 1 − |u| in [0, 1].

    No table is held. The error is absolute: about √lmax · 1e-16 of the sum of the weights' sizes.
    """
    columns = [column.ravel() for column in np.broadcast_arrays(t, weights, mirrored)]
    parts: dict[int, Doubles] = {}
    target = backends.target(_NANOSECONDS * lmax * columns[0].size)
    module = generated_module(gegenbauer_module, target)

    def work(chunk: slice) -> None:
        parts[chunk.start] = module.project(lmax, dim, *(column[chunk] for column in columns))

    if target == "cupy":
        size, threads = gpu.tile_size(_BYTES_OF_A_POINT + 8 * lmax / POINTS_IN_A_BLOCK), 1
    else:
        size = _CHUNK
    run_chunks("Projecting on the harmonics", columns[0].size, size, work, threads)
    return sum((parts[start] for start in sorted(parts)), np.zeros(lmax + 1))


def from_powers(lmax: int, dim: int, coefficients: ArrayLike) -> Doubles:
    """The coefficients of G_0, …, G_lmax in Σ_k coefficients_k u^k, in time quadratic in the number of powers.

    If no coefficient is negative, each result above 1e-280 is accurate relative to itself, in any dimension.

    >>> from_powers(2, 1, [0, 0, 1]).tolist()
    [0.5, 0.0, 0.5]
    """
    return generated_module(gegenbauer_module, backends.target()).from_powers(lmax, dim, coefficients)
