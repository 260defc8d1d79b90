"""κ_L on large arrays of correlations, from one table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles, fit_table
from eftsym.codegen.lookup import STAGE, lookup_kernel, staged_lookup_kernel
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.runtime import backends, gpu
from eftsym.runtime.kernels import kernels_module
from eftsym.runtime.threads import run_chunks

_TASK = "Reading the kernel"
_CHUNK = 1 << 18


@dataclass(frozen=True, eq=False)
class CorrelationTable:
    """`rows` and `piece_bits` are the arguments of `codegen.lookup.tabulated_gap`.

    `error` estimates the fit's error in 1 − κ, relative to 1 − κ, wherever that exceeds 1e-290.
    """

    rows: Doubles
    piece_bits: int
    error: float

    @classmethod
    def fit(cls, function: Callable[[Doubles, bool], Doubles]) -> "CorrelationTable":
        """`function(t, negative)` is 1 − κ at u = 1 − t, or at u = t − 1 if `negative`, for t in [0, 1]."""

        def checked(t: Doubles, negative: bool) -> Doubles:
            gaps = np.asarray(function(t, negative), dtype=np.float64)
            if not np.isfinite(gaps).all():
                raise UndecidedError("not-finite", "the kernel is not finite at every correlation, so it has no table")
            return gaps

        with backends.chosen("numba"):  # Tables are kept, and must not depend on which command made them.
            rows, piece_bits, error = fit_table(checked)
        return cls(rows.ravel(), piece_bits, error)

    def __call__(self, u: ArrayLike, threads: int | None = None) -> tuple[Doubles, Doubles]:
        """κ and 1 − κ, in the shape of `u`."""
        target = backends.target()  # Reading an entry is quicker than copying it, so `auto` moves no array.
        u = u if target == "cupy" else backends.on_host(u)
        xp = backends.arrays_like(u)
        given = xp.asarray(u, dtype=np.float64)
        flat, kappas, gaps = given.ravel(), xp.empty(given.size), xp.empty(given.size)
        kernel = kernels_module(target, lookup_kernel if target == "cupy" else staged_lookup_kernel).look_up_with_gaps
        rows, invalid = backends.arrays(target).asarray(self.rows), []

        def read(*parts: Doubles) -> None:
            scratch = () if target == "cupy" else np.zeros((2, STAGE))
            invalid.append(kernel(rows, self.piece_bits, *parts, *scratch))

        if target == "cupy":
            gpu.map_tiles(_TASK, read, [flat], [kappas, gaps])
        else:
            run_chunks(_TASK, flat.size, _CHUNK, lambda at: read(flat[at], kappas[at], gaps[at]), threads)
        if any(invalid):
            wrong = float(flat[np.argmin(np.abs(flat) <= 1)])
            raise InputError("out-of-range", f"{arg.at} takes correlations from -1 to 1; got the correlation {wrong}")
        return kappas.reshape(given.shape), gaps.reshape(given.shape)
