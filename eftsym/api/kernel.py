"""`kernel`: the correlation of two inputs after L layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from eftsym.activation.reading import read_numbers
from eftsym.api.finite_width import kernel_at_width, read_width
from eftsym.api.inputs import Constant, Settings, Source, read_bias, read_depth, read_digits
from eftsym.api.network_inputs import NetworkSource
from eftsym.api.sphere_inputs import read_subject
from eftsym.certify.balls import exact_scalar
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import with_plot
from eftsym.render.results.kernel import LISTED_ROWS, Kernel, KernelAccuracy, label
from eftsym.runtime import backends
from eftsym.runtime.threads import thread_count
from eftsym.theory.signal.kernel_values import at_exact_points, of_model, on_array
from eftsym.theory.sphere.graph_network import GraphNetwork

_LONGEST_EXACT_LIST = 1_000


@backends.with_backend
@with_plot
def kernel(
    activation: Source,
    *,
    depth: int | None = None,
    at: ArrayLike | Sequence[Constant] = "-1,-0.5,0,0.5,0.9,0.99,1",
    set: Settings = None,
    bias: Constant = 0,
    network: NetworkSource | None = None,
    cw: Constant | None = None,
    cb: Constant | None = None,
    ntk: bool = False,
    width: int | None = None,
    digits: int = 17,
    plot: PathLike | None = None,
    threads: int | None = None,
    backend: str = "auto",
) -> Kernel:
    """The kernel κ_L of the unit-variance network, and 1 − κ_L accurate relative to itself.

    >>> kernel("relu", depth=1, at=[0]).kappa.round(12)  # 1/π
    array([0.31830989])

    Text and short lists are read as exact decimals. A NumPy array is read as the doubles that it holds and gives
    doubles, so 1 − κ keeps its digits down to 1e-290 only; a large one runs on a compiled table. A CuPy array
    gives CuPy arrays. `width` adds `finite_width`: the mean kernel of such networks, to first order in 1/width,
    and with `ntk` their mean NTK.

    `network` replaces the calibrated stack by any network without positions, with its weights as written and `cw` and
    `cb` where they are not. The inputs have the mean square 1, and the output is normalised to the variance 1.

    >>> kernel("relu", network="resnet", cw=2, depth=1, at=[0]).kappa.round(12)  # 1/2π
    array([0.15915494])
    """
    depth, digits, exact_bias = None if depth is None else read_depth(depth), read_digits(digits), read_bias(bias)
    if isinstance(at, list | tuple) and at and isinstance(at[0], list | tuple):
        at = np.array(at, dtype=object)
    points, width, threads = _read_correlations(at, digits), read_width(width), thread_count(threads)
    subject = read_subject(activation, set, exact_bias, network, cw, cb, width)
    chosen, analysed = subject.at_depth(depth), subject.activation
    depth = chosen.depth
    if isinstance(chosen, GraphNetwork):
        values = of_model(chosen.finite_model, points, ntk, digits, threads)
    elif isinstance(points, list):
        values = at_exact_points(analysed, exact_bias, depth, points, ntk, digits)
    else:
        values = on_array(analysed, exact_bias, depth, points, ntk, threads)
    shape, xp = np.shape(at) if isinstance(at, np.ndarray) else np.shape(points), backends.arrays_like(at)
    listed = points if isinstance(points, list) else backends.on_host(points.reshape(-1)[:LISTED_ROWS])
    kappa = values.kappa.reshape(shape)
    return Kernel(
        **subject.echo,
        depth=depth,
        at=_echo(points, digits).reshape(shape),
        kappa=xp.asarray(kappa),
        one_minus_kappa=xp.asarray(values.gap).reshape(shape),
        ntk=None if values.ntk is None else xp.asarray(values.ntk).reshape(shape),
        method=values.method,
        accuracy=KernelAccuracy(values.kind, *values.errors),
        finite_width=kernel_at_width(analysed, exact_bias, depth, width, points, kappa, values.ntk) if width else None,
        _network=chosen,
        _labels=[label(u) for u in listed[:LISTED_ROWS]],
    )


def _echo(points: list[sympy.Expr] | Array, digits: int) -> Array:
    if digits <= limits.DOUBLE_DIGITS:
        return backends.arrays_like(points).asarray(points, dtype=float)
    return np.array([exact_scalar(u, digits).text for u in points], dtype=object)


def _read_correlations(at: Any, digits: int) -> list[sympy.Expr] | Array:
    if backends.is_on_card(at):
        if at.dtype.kind not in "fiu" or digits > limits.DOUBLE_DIGITS:
            raise InputError("usage", "a CuPy array must hold real numbers, and gives doubles only; pass at.get()")
        return backends.arrays_like(at).asarray(at, dtype=float)
    if isinstance(at, list | tuple) and len(at) > _LONGEST_EXACT_LIST and all(isinstance(u, float) for u in at):
        at = np.array(at)
    if isinstance(at, np.ndarray) and at.dtype.kind in "fiu":
        doubles = np.asarray(at, dtype=float)
        if digits <= limits.DOUBLE_DIGITS:
            return doubles
        return [sympy.Rational(limits.correlation(u)) for u in doubles.flat]
    return [limits.correlation(u) for u in read_numbers(at.ravel() if isinstance(at, np.ndarray) else at, "--at")]
