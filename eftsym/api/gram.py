"""`gram`: the NNGP and NTK matrices between the rows of two arrays."""

import math
import os
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from eftsym.activation.activation import Activation
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_depth
from eftsym.api.layer_inputs import PerLayer, read_layer_variances
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.files.columns import Choices, Drop
from eftsym.files.fingerprints import gram_fingerprints
from eftsym.files.matrices import read_matrix, read_pair
from eftsym.files.outputs import PathLike
from eftsym.files.tiled_output import check_output, tile_side, write_matrices
from eftsym.files.tiles import assembled
from eftsym.network.description import stack_by_layer
from eftsym.numerics.arithmetic import Array
from eftsym.render.results.gram import Gram, collapse_in_words
from eftsym.runtime.backends import arrays_like, on_host, with_backend
from eftsym.runtime.cluster.connection import Scheduler
from eftsym.runtime.cluster.jobs import has_cluster, with_scheduler
from eftsym.runtime.threads import thread_count
from eftsym.theory.gram.collapse import collapsed
from eftsym.theory.gram.plan import Plan
from eftsym.theory.gram.spot_check import spots
from eftsym.theory.gram.stack import Stack


@with_backend
@with_scheduler
def gram(
    activation: Source,
    x: ArrayLike | PathLike,
    y: ArrayLike | PathLike | None = None,
    *,
    depth: int,
    set: Settings = None,
    cw: PerLayer | None = None,
    cb: PerLayer | None = None,
    ntk: bool = False,
    calibrate: bool = False,
    bias: Constant | None = None,
    drop: Drop = None,
    header: bool | None = None,
    dtype: DTypeLike = "float64",
    output: PathLike | None = None,
    threads: int | None = None,
    backend: str = "auto",
    scheduler: Scheduler = None,
) -> Gram:
    """The kernels of an infinitely wide dense network, between the rows of `x` and those of `y` (by default, `x`).

    `cw` and `cb` default to 1 and 0. `calibrate` replaces them by the unit-variance network with the bias `bias`.
    `drop` leaves columns out, by name or by number from 1. `header` says whether a text file's first row names them.
    Two tables with named columns are paired by name. CuPy arrays give CuPy arrays.

    >>> result = gram("relu", [[1, 1], [1, -1], [0, 0]], depth=1, cw=2, ntk=True)
    >>> result.nngp.round(6).tolist()
    [[2.0, 0.63662, 0.0], [0.63662, 2.0, 0.0], [0.0, 0.0, 0.0]]
    >>> result.ntk.diagonal().round(6).tolist()
    [4.0, 4.0, 0.0]
    """
    text, analysed = read_activation(activation, set)
    stack = read_stack(analysed, read_depth(depth), cw, cb, ntk, calibrate, bias)
    stored, workers = _read_dtype(dtype), thread_count(threads)
    if output is not None:
        check_output(output, stack.names, inputs=(x, y))
    choices = Choices.read(drop, header)
    first, second = (read_matrix(x, "X", choices), None) if y is None else read_pair(x, y, choices)
    plan = Plan(stack, first, second, tile_side(output))
    if plan.largest > float(np.finfo(stored).max):
        raise InputError("overflow", f"the matrix reaches {plan.largest:.3g}, too large for {stored.name}; use float64")
    matrices = _in_memory(plan, stored, workers, arrays_like(x, y)) if output is None else None
    if output is not None:
        job = gram_fingerprints(analysed.expression, stack.cw, stack.cb, calibrate, first, second)
        compute = partial(plan.tile, dtype=stored, threads=workers)
        write_matrices(output, stack.names, plan.shape, stored, job, compute, plan.symmetric)
    nngp, tangent = (*(matrices or ()), None, None)[:2]
    written = None if output is None else str(output)
    sample = spots(plan, matrices if stored == np.float64 else None)
    for name, with_diagonal in collapsed(plan, sample, partial(_entries, plan, matrices, workers)).items():
        warn(collapse_in_words(name, with_diagonal))
    return Gram(text, stack.depth, plan.shape, stored.name, plan.method_name, nngp, tangent, written, stack, sample)


def read_stack(
    activation: Activation,
    depth: int,
    cw: PerLayer | None,
    cb: PerLayer | None,
    ntk: bool,
    calibrate: bool,
    bias: Constant | None,
) -> Stack:
    if calibrate:
        if cw is not None or cb is not None:
            raise InputError(
                "conflict", f"{arg.calibrate} chooses C_W and C_b itself; give it {arg.bias}, not {arg.cw} or {arg.cb}"
            )
        return Stack.at_unit_variance(activation, float(read_bias(0 if bias is None else bias)), depth, bool(ntk))
    if bias is not None:
        raise InputError(
            "conflict", f"{arg.bias} belongs to {arg.calibrate}; without it, give the bias's variance with {arg.cb}"
        )
    weights, biases = read_layer_variances(1 if cw is None else cw, 0 if cb is None else cb, depth + 1).floats()
    return Stack(activation, stack_by_layer(weights, biases), bool(ntk))


def _read_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    with suppress(TypeError, ValueError, SyntaxError):
        if (found := np.dtype(dtype)) in (np.float64, np.float32):
            return found
    raise InputError("bad-choice", f"{arg.dtype} must be float64 or float32; got {str(dtype)[:40]}")


def _in_memory(plan: Plan, dtype: np.dtype[Any], threads: int, xp: Any) -> tuple[Array, ...]:
    needed = plan.shape[0] * plan.shape[1] * dtype.itemsize * len(plan.stack.names)
    with suppress(MemoryError):
        if needed <= _physical_memory():
            compute = partial(plan.tile, dtype=dtype, threads=threads)
            if has_cluster():
                matrices = assembled(len(plan.stack.names), plan.shape, dtype, compute, plan.symmetric)
            else:
                matrices = compute(slice(None), slice(None), xp=xp if plan.target == "cupy" else np)
            return tuple(map(xp.asarray, matrices))
    raise InputError(
        "too-large", f"the result needs {needed / 1e9:,.1f} GB of memory; write it to a file with {arg.output}"
    )


def _entries(plan: Plan, matrices: tuple[Array, ...] | None, threads: int, rows: slice, columns: slice) -> list[Array]:
    if matrices is None:
        return list(plan.tile(rows, columns, threads=threads))
    return [on_host(matrix[rows, columns]) for matrix in matrices]


def _physical_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
