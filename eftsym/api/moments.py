"""`moments`: how the derivatives of the kernel and of the field, and the moments of X_L, grow with depth."""

from typing import TypedDict, Unpack, overload

from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_digits
from eftsym.api.sphere_inputs import Depths, read_depths, read_dim
from eftsym.core import limits
from eftsym.core.progress import tracked
from eftsym.files.outputs import PathLike
from eftsym.numerics.ball_arrays import number_array, relative_error
from eftsym.render.figures import with_plot
from eftsym.render.results.moments import Moments, MomentsAccuracy, MomentsByDepth, why_infinite
from eftsym.runtime.backends import with_backend
from eftsym.theory.sphere.moments import moment_values
from eftsym.theory.sphere.network import CalibratedStack


class _Options(TypedDict, total=False):
    """What the overloads share."""

    dim: int
    order: int
    set: Settings
    bias: Constant
    digits: int
    plot: PathLike | None
    backend: str


@overload
def moments(activation: Source, *, depth: int, **options: Unpack[_Options]) -> Moments: ...
@overload
def moments(activation: Source, *, depth: Depths, **options: Unpack[_Options]) -> Moments | MomentsByDepth: ...
@with_backend
@with_plot
def moments(
    activation: Source,
    *,
    depth: Depths,
    dim: int = 2,
    order: int = 2,
    set: Settings = None,
    bias: Constant = 0,
    digits: int = 17,
    plot: PathLike | None = None,
    backend: str = "auto",
) -> Moments | MomentsByDepth:
    """The moments of the spectral law on S^dim, each accurate relative to itself.

    >>> moments("relu", depth=1).moments.round(10).tolist()  # 4/π − 1/2, 5/2 − 4/π, and a kink's heavy tail
    [0.7732395447, 1.2267604553, inf, inf]

    A list of depths gives a table, with one such result for each in `results`.
    """
    depths, dim, digits, exact_bias = read_depths(depth), read_dim(dim), read_digits(digits), read_bias(bias)
    order = limits.whole_number("--order", order, 1, limits.MOMENT_ORDER)
    text, analysed = read_activation(activation, set)

    def at_depth(layers: int) -> Moments:
        network = CalibratedStack(analysed, exact_bias, layers)
        values = moment_values(network, dim, order, digits)
        return Moments(
            activation=text,
            bias=str(network.bias),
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
        return MomentsByDepth(text, tuple(map(at_depth, tracked("Depths", depths))))
    return at_depth(depths)
