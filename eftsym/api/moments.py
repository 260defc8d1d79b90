"""`moments`: how the derivatives of the kernel and of the field, and the moments of X_L, grow with depth."""

from typing import TypedDict, Unpack, overload

from eftsym.api.inputs import Constant, Settings, Source, read_bias, read_digits
from eftsym.api.network_inputs import NetworkSource
from eftsym.api.sphere_inputs import Depths, read_depths, read_dim, read_subject
from eftsym.core import limits
from eftsym.core.progress import tracked
from eftsym.files.outputs import PathLike
from eftsym.numerics.ball_arrays import number_array, relative_error
from eftsym.render.figures import with_plot
from eftsym.render.results.moments import Moments, MomentsAccuracy, MomentsByDepth, why_infinite
from eftsym.runtime.backends import with_backend
from eftsym.theory.sphere.moments import moment_values


class _Options(TypedDict, total=False):
    """What the overloads share."""

    dim: int
    order: int
    set: Settings
    bias: Constant
    network: NetworkSource | None
    cw: Constant | None
    cb: Constant | None
    digits: int
    plot: PathLike | None
    backend: str


@overload
def moments(activation: Source, *, depth: int | None = None, **options: Unpack[_Options]) -> Moments: ...
@overload
def moments(activation: Source, *, depth: Depths, **options: Unpack[_Options]) -> Moments | MomentsByDepth: ...
@with_backend
@with_plot
def moments(
    activation: Source,
    *,
    depth: Depths | None = None,
    dim: int = 2,
    order: int = 2,
    set: Settings = None,
    bias: Constant = 0,
    network: NetworkSource | None = None,
    cw: Constant | None = None,
    cb: Constant | None = None,
    digits: int = 17,
    plot: PathLike | None = None,
    backend: str = "auto",
) -> Moments | MomentsByDepth:
    """The moments of the spectral law on S^dim, each accurate relative to itself.

    >>> moments("relu", depth=1).moments.round(10).tolist()  # 4/π − 1/2, 5/2 − 4/π, and a kink's heavy tail
    [0.7732395447, 1.2267604553, inf, inf]

    A list of depths gives a table, with one such result for each in `results`.
    `network`, `cw` and `cb` are as in `kernel`:

    >>> moments("relu", network="glu", depth=3, order=1).derivatives.round(10).tolist()  # Each gate doubles the slope.
    [8.0]
    """
    depths, dim, digits, exact_bias = read_depths(depth), read_dim(dim), read_digits(digits), read_bias(bias)
    order = limits.whole_number("--order", order, 1, limits.MOMENT_ORDER)
    subject = read_subject(activation, set, exact_bias, network, cw, cb)

    def at_depth(layers: int | None) -> Moments:
        network = subject.at_depth(layers)
        values = moment_values(network, dim, order, digits)
        return Moments(
            **subject.echo,
            depth=network.depth,
            dim=dim,
            order=order,
            derivatives=number_array(values.derivatives, digits),
            field_variances=number_array(values.field_variances, digits),
            moments=number_array(values.moments, digits),
            moments_finite_below=float(network.finite_below),
            infinite_because=why_infinite(network) if network.finite_below <= 2 * order else None,
            accuracy=MomentsAccuracy(*(relative_error(part, digits) for part in vars(values).values())),
            _network=network,
            _values=values,
            _digits=digits,
        )

    if isinstance(depths, list):
        results = tuple(map(at_depth, tracked("Depths", depths)))
        return MomentsByDepth(results[0].activation, results, network=results[0].network)
    return at_depth(depths)
