"""`field`: a draw of a network's random field on the sphere S²."""

import numpy as np
import sympy

from eftsym.api.excursions import Levels, excursion_geometry, read_levels
from eftsym.api.inputs import Constant, Settings, Source, read_bias, read_depth
from eftsym.api.network_inputs import NetworkSource, required_depth
from eftsym.api.sphere_inputs import read_subject
from eftsym.certify.balls import ball_scalar, exact_scalar
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.ensemble.sphere import network_field, random_network
from eftsym.files.outputs import PathLike, destination, writing
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.render.figures import PICTURE_SUFFIXES
from eftsym.render.results.field import Field, drift_notes, resolution_notes
from eftsym.runtime.activations import compiled_activation
from eftsym.runtime.backends import with_backend
from eftsym.runtime.threads import thread_count
from eftsym.theory.signal.classification import calibration
from eftsym.theory.sphere.fields import gaussian_field

_LIMIT_ROWS, _NETWORK_ROWS = 512, 128


@with_backend
def field(
    activation: Source,
    *,
    depth: int | None = None,
    width: int | None = None,
    rows: int | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    geometry: bool = False,
    levels: Levels = None,
    set: Settings = None,
    bias: Constant = 0,
    network: NetworkSource | None = None,
    cw: Constant | None = None,
    cb: Constant | None = None,
    threads: int | None = None,
    backend: str = "auto",
) -> Field:
    """Draw the field on S²: the Gaussian limit, or a real network of the given `width`.

    `rows` is 512 for the limit and 128 for a network, unless given. `output` is a picture or a `.npy`.
    `geometry` adds the area, boundary length and Euler characteristic of the sets where the field exceeds `levels`.

    >>> drawn = field("tanh", depth=20, rows=16)
    >>> drawn.values.shape, round(float(drawn.variance_unresolved), 2)
    ((16, 32), 0.04)

    `network`, `cw` and `cb` are as in `kernel`. The draw is then the Gaussian field that a last dense layer reads out.

    >>> field("relu", network="pre_norm", depth=4, rows=16).values.shape
    (16, 32)
    """
    depth, exact_bias, threads = None if depth is None else read_depth(depth), read_bias(bias), thread_count(threads)
    seed = limits.checked_seed(seed)
    usual_rows = _LIMIT_ROWS if width is None else _NETWORK_ROWS
    rows = usual_rows if rows is None else limits.whole_number("--rows", rows, 2, limits.FIELD_ROWS)
    if width is not None and network is None:
        width = _affordable_width(width, required_depth(depth), rows)
    path = None if output is None else destination(output, (*PICTURE_SUFFIXES, ".npy"))
    heights = read_levels(geometry, levels)
    subject = read_subject(activation, set, exact_bias, network, cw, cb, width)
    limit, analysed = subject.at_depth(depth), subject.activation
    depth = limit.depth
    if width is None:
        drawn, tail = gaussian_field(limit, rows, seed, threads)
        unresolved, notes = ball_scalar(tail, limits.DOUBLE_DIGITS, "estimated"), []
    else:
        weight, chi = calibration(analysed, exact_bias)
        sigma = compiled_activation(analysed)
        stack = plain_stack(depth, dense(weight, exact_bias), first=dense(1 - exact_bias, exact_bias))
        draw = random_network(sigma, stack, width=width, seed=seed)
        drawn, unresolved = network_field(draw, rows, threads), exact_scalar(sympy.S.Zero, 1)
        notes = drift_notes(chi, depth)
    low, high = float(drawn.variation.min()), float(drawn.variation.max())
    result = Field(
        **subject.echo,
        depth=depth,
        width=width,
        rows=rows,
        seed=seed,
        variance_unresolved=unresolved,
        level=drawn.level,
        minimum=drawn.level + low,
        maximum=drawn.level + high,
        spread=high - low,
        notes=(*notes, *resolution_notes(float(unresolved), drawn.level, high - low)),
        geometry=None if heights is None else excursion_geometry(limit, heights, drawn, width is None),
        output=None if path is None else str(path),
        _variation=drawn.variation,
    )
    if path is not None and path.suffix.lower() == ".npy":
        with writing(path) as stream:
            np.save(stream, result.values)
    elif path is not None:
        result.plot(path)
    return result


def _affordable_width(given: int, depth: int, rows: int) -> int:
    width = limits.whole_number("--width", given, 1, limits.WIDTH)
    weights = width * (4 + width * max(depth - 1, 0))
    if weights > limits.FIELD_WEIGHTS:
        message = f"this network has {weights:.3g} weights, and the limit is {limits.FIELD_WEIGHTS:.3g}"
        raise InputError(
            "out-of-range", f"{message}; lower {arg.width} or {arg.depth}, or leave out {arg.width} for the limit"
        )
    if (products := 2 * rows**2 * weights) > limits.FIELD_PRODUCTS:
        message = f"this grid and network need {products:.3g} products, and the limit is {limits.FIELD_PRODUCTS:.3g}"
        raise InputError("out-of-range", f"{message}; lower {arg.rows}, {arg.width} or {arg.depth}")
    return width
