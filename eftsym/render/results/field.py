"""What `field` returns."""

from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from eftsym.core.naming import arg
from eftsym.core.scalar import Scalar
from eftsym.core.sphere_grid import SphereField
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import Figure, new_figure, saved
from eftsym.render.mollweide import draw_mollweide
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.excursions import Geometry, geometry_blocks
from eftsym.render.results.on_sphere import OfNetwork, title_of
from eftsym.render.results.result import OPTIONAL

_NOTABLE_SHARE = 0.01
_FEWEST_STEPS = 1e4  # Of a double, across the field's range.


@dataclass(frozen=True, eq=False)
class Field(OfNetwork):
    """`values` has the shape (rows, 2·rows), at the colatitudes π(i + ½)/rows and the longitudes πj/rows.

    It is `level` + `variation`, and the variation keeps its digits however small it is. `width` is None for the
    Gaussian limit. `variance_unresolved` is the variance that the draw leaves out, of a total of 1.
    """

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
    geometry: Geometry | None = field(metadata=OPTIONAL)
    output: str | None = field(metadata=OPTIONAL)
    _variation: Array = field(repr=False)

    @property
    def variation(self) -> Array:
        return self._variation

    @property
    def values(self) -> Array:
        return self.level + self._variation

    def plot(self, output: PathLike | None = None) -> Figure:
        """The field in Mollweide's projection."""
        figure, (panel,) = new_figure(title_of(self))
        draw_mollweide(panel, self._caption(), SphereField(self.level, self._variation))
        return saved(figure, output)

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
        title = f"{title_of(self)}: {self._caption()}"
        geometry = geometry_blocks(self.geometry) if self.geometry else []
        return [Heading(title), Table(facts), *self.notes, *geometry, *written]


def drift_notes(chi: float, depth: int) -> list[str]:
    drift = f"χ∥ = {chi:.3g} exceeds 1, so a deep finite network drifts away from variance 1, and from its limit."
    return [drift] if round(chi, 9) > 1 and depth > 1 else []


def resolution_notes(unresolved: float, level: float, spread: float) -> list[str]:
    notes = []
    if unresolved > _NOTABLE_SHARE:
        notes.append(
            f"The field has detail finer than this grid, which the draw leaves out. More {arg.rows} show more."
        )
    if not spread:
        notes.append("The draw is constant, or varies by less than the smallest double.")
    elif spread < _FEWEST_STEPS * np.spacing(abs(level)):
        notes.append(
            "The field varies so little that an array of its values is mostly rounding. The picture shows the "
            "variation apart from the level, and so does `.variation` in Python."
        )
    return notes
