"""κ_L on large arrays of correlations, from one table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles, fit_table
from eftsym.codegen.lookup import lookup_kernel
from eftsym.codegen.numba_printer import numba_source
from eftsym.core.errors import InputError, UndecidedError
from eftsym.runtime.cache import load
from eftsym.runtime.threads import run_chunks

_CHUNK = 1 << 18


@cache
def _kernels() -> ModuleType:
    return load(numba_source("Reads a table of kappa.", lookup_kernel(with_gaps=False), lookup_kernel(with_gaps=True)))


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

        rows, piece_bits, error = fit_table(checked)
        return cls(rows.ravel(), piece_bits, error)

    @overload
    def __call__(
        self, u: ArrayLike, threads: int | None = None, *, one_minus: Literal[True] = True
    ) -> tuple[Doubles, Doubles]: ...

    @overload
    def __call__(
        self, u: ArrayLike, threads: int | None = None, *, one_minus: Literal[False]
    ) -> tuple[Doubles, None]: ...

    def __call__(
        self, u: ArrayLike, threads: int | None = None, *, one_minus: bool = True
    ) -> tuple[Doubles, Doubles | None]:
        """κ and, unless `one_minus` is false, 1 − κ, in the shape of `u`."""
        given = np.asarray(u, dtype=np.float64)
        flat, outputs = given.ravel(), [np.empty(given.size) for _ in range(1 + one_minus)]
        kernel = _kernels().look_up_with_gaps if one_minus else _kernels().look_up

        def work(chunk: slice) -> None:
            if kernel(self.rows, self.piece_bits, flat[chunk], *(output[chunk] for output in outputs)):
                wrong = flat[np.argmin(np.abs(flat) <= 1)]
                raise InputError("out-of-range", f"--at takes correlations from -1 to 1; got the correlation {wrong}")

        run_chunks("Reading the kernel", flat.size, _CHUNK, work, threads)
        return outputs[0].reshape(given.shape), outputs[1].reshape(given.shape) if one_minus else None
