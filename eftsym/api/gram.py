"""`gram`: the NNGP and NTK matrices between the rows of two arrays."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from eftsym.activation.activation import Activation
from eftsym.api.image_inputs import ShapeSource, read_examples
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_depth
from eftsym.api.layer_inputs import PerLayer, read_layer_variances
from eftsym.api.network_inputs import NetworkSource, model_at_depth, read_model, required_depth
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.machine import physical_memory
from eftsym.core.naming import arg
from eftsym.core.progress import notice
from eftsym.files.columns import Choices, Drop
from eftsym.files.fingerprints import gram_fingerprints, network_fingerprints
from eftsym.files.matrices import read_matrix, read_pair
from eftsym.files.outputs import PathLike
from eftsym.files.tiled_output import check_output, tile_side, write_matrices
from eftsym.files.tiles import assembled
from eftsym.network.description import stack_by_layer
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.render.results.gram import Gram, collapse_in_words, forecast_in_words
from eftsym.runtime.backends import arrays_like, on_host, with_backend
from eftsym.runtime.cluster.connection import Scheduler
from eftsym.runtime.cluster.jobs import has_cluster, with_scheduler
from eftsym.runtime.threads import thread_count
from eftsym.theory.gram.collapse import collapsed
from eftsym.theory.gram.networks import accuracy
from eftsym.theory.gram.networks.forecast import seconds_for
from eftsym.theory.gram.networks.plan import NetworkPlan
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
    depth: int | None = None,
    network: NetworkSource | None = None,
    set: Settings = None,
    cw: PerLayer | None = None,
    cb: PerLayer | None = None,
    ntk: bool = False,
    calibrate: bool = False,
    bias: Constant | None = None,
    channels: str | None = None,
    shape: ShapeSource = None,
    drop: Drop = None,
    header: bool | None = None,
    dtype: DTypeLike = "float64",
    output: PathLike | None = None,
    threads: int | None = None,
    backend: str = "auto",
    scheduler: Scheduler = None,
) -> Gram:
    """The kernels of an infinitely wide network, between the rows of `x` and those of `y` (by default, `x`).

    Without a `network` it is the plain stack of `depth` layers. With one, inputs have the shape (examples, positions…,
    channels), unless `channels` is "first" or "none"; `shape` folds the rows of a table. Where P positions remain at
    the output, each entry is a P × P matrix.

    `cw` and `cb` default to 1 and 0. `calibrate` replaces them by the unit-variance network with the bias `bias`.
    `drop` leaves columns out, by name or by number from 1. `header` says whether a text file's first row names them.
    Two tables with named columns are paired by name. CuPy arrays give CuPy arrays.

    >>> result = gram("relu", [[1, 1], [1, -1], [0, 0]], depth=1, cw=2, ntk=True)
    >>> result.nngp.round(6).tolist()
    [[2.0, 0.63662, 0.0], [0.63662, 2.0, 0.0], [0.0, 0.0, 0.0]]
    >>> result.ntk.diagonal().round(6).tolist()
    [4.0, 4.0, 0.0]
    >>> images = np.random.default_rng(0).standard_normal((3, 8, 8, 1))
    >>> gram("relu", images, network="myrtle5", cw=2, ntk=True).ntk.shape
    (3, 3)
    """
    text, analysed = read_activation(activation, set)
    request = _Request(text, bool(ntk), _read_dtype(dtype), thread_count(threads), output, arrays_like(x, y))
    choices = Choices.read(drop, header)
    if network is None:
        if channels is not None or shape is not None:
            raise InputError("usage", f"{arg.channels} and {arg.shape} belong to {arg.network}")
        stack = read_stack(analysed, read_depth(required_depth(depth)), cw, cb, ntk, calibrate, bias)
        request.check_output(x, y)
        return _of_stack(
            request, stack, *((read_matrix(x, "X", choices), None) if y is None else read_pair(x, y, choices))
        )
    if calibrate or bias is not None:
        cure = f"the weights are as written, or as {arg.cw} and {arg.cb} say"
        raise InputError("conflict", f"{arg.calibrate} and {arg.bias} have no meaning with {arg.network}: {cure}")
    model = model_at_depth(read_model(network, analysed, cw, cb), depth)
    request.check_output(x, y)
    first, *others = read_examples({"X": x} if y is None else {"X": x, "Y": y}, model.network, channels, shape, choices)
    second, plain = next(iter(others), None), model.graph(first.shape[1:-1])[0].shape == () and model.network.as_stack()
    found = (
        _of_stack(request, Stack(analysed, plain, request.ntk), first, second)
        if plain
        else _of_network(request, model, first, second)
    )
    return replace(found, network=str(model.written), depth=found.depth if depth is None else depth)


@dataclass(frozen=True)
class _Request:
    activation: str
    ntk: bool
    dtype: np.dtype[Any]
    threads: int
    output: PathLike | None
    xp: Any

    @property
    def names(self) -> tuple[str, ...]:
        return ("nngp", "ntk")[: 1 + self.ntk]

    def check_output(self, *inputs: object) -> None:
        if self.output is not None:
            check_output(self.output, self.names, inputs=inputs)

    def matrices(self, plan: Plan | NetworkPlan, job: Iterable[str], **tiling: Any) -> tuple[Array, ...] | None:
        """None if they are written to the output. `job` is read only then."""
        compute = partial(plan.tile, dtype=self.dtype, threads=self.threads)
        if self.output is not None:
            write_matrices(self.output, self.names, plan.shape, self.dtype, job, compute, plan.symmetric, **tiling)
            return None
        needed = math.prod((*plan.shape, *tiling.get("entry", ()))) * self.dtype.itemsize * len(self.names)
        with suppress(MemoryError):
            if needed <= physical_memory():
                if has_cluster():
                    found = assembled(len(self.names), plan.shape, self.dtype, compute, plan.symmetric, **tiling)
                else:
                    found = compute(slice(None), slice(None), xp=self.xp if plan.target == "cupy" else np)
                return tuple(map(self.xp.asarray, found))
        raise InputError(
            "too-large", f"the result needs {needed / 1e9:,.1f} GB of memory; write it to a file with {arg.output}"
        )

    def result(
        self, depth: int, shape: tuple[int, ...], method: str, matrices: tuple[Array, ...] | None, **check: Any
    ) -> Gram:
        (nngp, ntk), written = (*(matrices or ()), None, None)[:2], None if self.output is None else str(self.output)
        return Gram(self.activation, depth, shape, self.dtype.name, method, nngp, ntk, written, **check)


def _of_stack(request: _Request, stack: Stack, first: Array, second: Array | None) -> Gram:
    plan, dtype = Plan(stack, first, second, tile_side(request.output)), request.dtype
    if plan.largest > float(np.finfo(dtype).max):
        raise InputError("overflow", f"the matrix reaches {plan.largest:.3g}, too large for {dtype.name}; use float64")
    job = gram_fingerprints(stack.activation.expression, stack.cw, stack.cb, stack.calibrated, first, second)
    matrices = request.matrices(plan, job)
    sample = spots(plan, matrices if dtype == np.float64 else None)
    for name, with_diagonal in collapsed(plan, sample, partial(_entries, plan, matrices, request.threads)).items():
        warn(collapse_in_words(name, with_diagonal))
    return request.result(stack.depth, plan.shape, plan.method_name, matrices, _stack=stack, _spots=sample)


def _of_network(request: _Request, model: Model, first: Array, second: Array | None) -> Gram:
    if seconds := seconds_for(model, request.ntk, first, second, request.threads):
        notice(forecast_in_words(seconds, request.threads, request.output is not None, has_cluster()))
    plan = NetworkPlan(model, request.ntk, first, second, request.threads)
    job = network_fingerprints(str(model.network), [each.expression for _, each in model.activations], first, second)
    matrices = request.matrices(plan, job, side=plan.tile_side, entry=plan.entry)
    sample = accuracy.spots(plan)
    known = {"_spots": sample, "_errors": accuracy.errors(plan, sample)}
    return request.result(model.network.depth, (*plan.shape, *plan.entry), plan.method_name, matrices, **known)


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


def _entries(plan: Plan, matrices: tuple[Array, ...] | None, threads: int, rows: slice, columns: slice) -> list[Array]:
    if matrices is None:
        return list(plan.tile(rows, columns, threads=threads))
    return [on_host(matrix[rows, columns]) for matrix in matrices]
