"""`field`: a draw of a network's random field on the sphere S²."""

import dataclasses
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.api.excursions import Geometry, Levels, excursion_geometry, geometry_blocks, read_levels
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_depth
from eftsym.certify.balls import ball_scalar, exact_scalar
from eftsym.codegen.patches import patches_for
from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.scalar import Scalar
from eftsym.core.sphere_grid import SphereField
from eftsym.ensemble.sphere import network_field, random_network
from eftsym.files.outputs import PathLike, destination, writing
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import PICTURE_SUFFIXES, saved
from eftsym.render.mollweide import mollweide_figure
from eftsym.render.phrases import network_title
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import OPTIONAL, Computed
from eftsym.runtime.activations import compiled
from eftsym.runtime.backends import with_backend
from eftsym.runtime.threads import thread_count
from eftsym.theory.signal import regime
from eftsym.theory.sphere.fields import gaussian_field
from eftsym.theory.sphere.network import CalibratedStack

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LIMIT_ROWS, _NETWORK_ROWS = 512, 128
_NOTABLE_SHARE = 0.01
_FEWEST_STEPS = 1e4  # Of a double, across the field's range.
_BITS = 64


@dataclass(frozen=True, eq=False)
class Field(Computed):
    """`values` has the shape (rows, 2·rows), at the colatitudes π(i + ½)/rows and the longitudes πj/rows.

    It is `level` + `variation`, and the variation keeps its digits however small it is. `width` is None for the
    Gaussian limit. `variance_unresolved` is the variance that the draw leaves out, of a total of 1.
    """

    activation: str
    bias: str
    depth: int
    width: int | None
    rows: int
    seed: int
    variance_unresolved: Scalar
    level: float
    minimum: float
    maximum: float
    spread: float
    notes: tuple[str, ...]
    geometry: Geometry | None = dataclasses.field(metadata=OPTIONAL)
    output: str | None = dataclasses.field(metadata=OPTIONAL)
    _variation: Array = dataclasses.field(repr=False)

    @property
    def variation(self) -> Array:
        return self._variation

    @property
    def values(self) -> Array:
        return self.level + self._variation

    def plot(self, output: PathLike | None = None) -> "Figure":
        """The field in Mollweide's projection."""
        title = network_title(self.activation, self.bias)
        return saved(mollweide_figure(title, self._caption(), SphereField(self.level, self._variation)), output)

    def _caption(self) -> str:
        share = float(self.variance_unresolved)
        left_out = f", {share:.1%} of the variance left out" if share > _NOTABLE_SHARE else ""
        return f"depth {self.depth}, {f'width {self.width:,}' if self.width else 'infinite width'}{left_out}"

    def _report(self) -> list[Block]:
        share = self.variance_unresolved
        size = f"{Decimal(share.text):.3g}" if Decimal(share.text) else f"at most {Decimal(share.error):.1g}"
        left_out = f"{size}, in degrees above {self.rows - 1} ({share.kind})"
        facts = [
            ("Grid", f"{self.rows} × {2 * self.rows}, seed {self.seed}"),
            ("Values", f"from {self.minimum:.6g} to {self.maximum:.6g}, a spread of {self.spread:.3g}"),
            ("Variance left out", "none: the network is run at every grid point" if self.width else left_out),
        ]
        written = [f"Wrote {self.output}."] if self.output else []
        title = f"{network_title(self.activation, self.bias)}: {self._caption()}"
        geometry = geometry_blocks(self.geometry) if self.geometry else []
        return [Heading(title), Table(facts), *self.notes, *geometry, *written]


@with_backend
def field(
    activation: Source,
    *,
    depth: int,
    width: int | None = None,
    rows: int | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    geometry: bool = False,
    levels: Levels = None,
    set: Settings = None,
    bias: Constant = 0,
    threads: int | None = None,
    backend: str = "auto",
) -> Field:
    """Draw the field on S²: the Gaussian limit, or a real network of the given `width`.

    `rows` is 512 for the limit and 128 for a network, unless given. `output` is a picture or a `.npy`.
    `geometry` adds the area, boundary length and Euler characteristic of the sets where the field exceeds `levels`.

    >>> drawn = field("tanh", depth=20, rows=16)
    >>> drawn.values.shape, round(float(drawn.variance_unresolved), 2)
    ((16, 32), 0.04)
    """
    depth, exact_bias, threads = read_depth(depth), read_bias(bias), thread_count(threads)
    seed = limits.checked_seed(seed)
    usual_rows = _LIMIT_ROWS if width is None else _NETWORK_ROWS
    rows = usual_rows if rows is None else limits.whole_number("--rows", rows, 2, limits.FIELD_ROWS)
    width = None if width is None else _affordable_width(width, depth, rows)
    path = None if output is None else destination(output, (*PICTURE_SUFFIXES, ".npy"))
    heights = read_levels(geometry, levels)
    text, analysed = read_activation(activation, set)
    limit = CalibratedStack(analysed, exact_bias, depth)
    if width is None:
        drawn, tail = gaussian_field(limit, rows, seed, threads)
        unresolved, notes = ball_scalar(tail, limits.DOUBLE_DIGITS, "estimated"), []
    else:
        cw, chi = _calibration(analysed, exact_bias)
        sigma = compiled(analysed.expression, patches_for(analysed))
        network = random_network(sigma, cw=cw, bias=float(exact_bias), width=width, depth=depth, seed=seed)
        drawn, unresolved = network_field(network, rows, threads), exact_scalar(sympy.S.Zero, 1)
        drift = f"χ∥ = {chi:.3g} exceeds 1, so a deep finite network drifts away from variance 1, and from its limit."
        notes = [drift] if round(chi, 9) > 1 and depth > 1 else []
    low, high = float(drawn.variation.min()), float(drawn.variation.max())
    result = Field(
        activation=text,
        bias=str(exact_bias),
        depth=depth,
        width=width,
        rows=rows,
        seed=seed,
        variance_unresolved=unresolved,
        level=drawn.level,
        minimum=drawn.level + low,
        maximum=drawn.level + high,
        spread=high - low,
        notes=(*notes, *_resolution_notes(float(unresolved), drawn.level, high - low)),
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
        raise InputError("out-of-range", f"{message}; lower --width or --depth, or leave out --width for the limit")
    if (products := 2 * rows**2 * weights) > limits.FIELD_PRODUCTS:
        message = f"this grid and network need {products:.3g} products, and the limit is {limits.FIELD_PRODUCTS:.3g}"
        raise InputError("out-of-range", f"{message}; lower --rows, --width or --depth")
    return width


def _calibration(activation: Activation, bias: sympy.Expr) -> tuple[float, float]:
    """C_W and χ∥."""
    averages = dual_of(activation).certified
    cw, chi = (float(averages.enclosure(part(bias), _BITS)) for part in (regime.weight_variance, regime.variance_slope))
    if bias != 1 and not 1e-200 < cw < 1e200:
        raise UndecidedError("range", "E σ² is too far from 1 for a network to be run in doubles")
    return cw, chi


def _resolution_notes(unresolved: float, level: float, spread: float) -> list[str]:
    notes = []
    if unresolved > _NOTABLE_SHARE:
        notes.append("The field has detail finer than this grid, which the draw leaves out. More --rows show more.")
    if not spread:
        notes.append("The draw is constant, or varies by less than the smallest double.")
    elif spread < _FEWEST_STEPS * np.spacing(abs(level)):
        notes.append(
            "The field varies so little that an array of its values is mostly rounding. The picture shows the "
            "variation apart from the level, and so does `.variation` in Python."
        )
    return notes
