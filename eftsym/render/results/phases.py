"""What `phases` returns."""

from dataclasses import dataclass, field

import numpy as np

from eftsym.core.scalar import Scalar
from eftsym.files.outputs import PathLike
from eftsym.render.dense_plots import phases_figure
from eftsym.render.figures import Figure, saved
from eftsym.render.report import Block, Code, Heading, Table
from eftsym.render.results.result import OPTIONAL, Result
from eftsym.theory.signal.phases import Sample
from eftsym.theory.signal.regime import Regime


@dataclass(frozen=True, eq=False)
class Phases(Result):
    """`regimes` has one entry more than `boundaries`. `scanned` values of the parameter were classified."""

    activation: str
    parameter: str
    range: tuple[float, float]
    boundaries: tuple[Scalar, ...]
    regimes: tuple[Regime, ...]
    scanned: int
    _samples: tuple[Sample, ...]
    network: str | None = field(default=None, metadata=OPTIONAL)
    notes: tuple[str, ...] | None = field(default=None, metadata=OPTIONAL)
    _is_proven: bool = field(default=True, repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """κ′(1), or the growth of a network's μ, over the range, with the regimes shaded."""
        curve = np.array([(float(sample.at), sample.slope) for sample in self._samples])
        edges = [self.range[0], *map(float, self.boundaries), self.range[1]]
        figure = phases_figure(f"σ(x) = {self.activation}", self.parameter, curve, edges, self.regimes)
        if self.network is not None:
            figure.axes[0].set_ylabel(r"slope, or $e^\mathrm{exponent}$ where the slope is 1")
        return saved(figure, output)

    def _report(self) -> list[Block]:
        edges = [f"{self.range[0]:g}", *(boundary.text for boundary in self.boundaries), f"{self.range[1]:g}"]
        rows = [(edges[index], edges[index + 1], regime) for index, regime in enumerate(self.regimes)]
        found = "proven" if self._is_proven else "estimated"
        return [
            Heading(f"σ(x) = {self.activation}, as {self.parameter} moves"),
            *([] if self.network is None else [Code(self.network)]),
            Table(rows, ("from", "to", "regime")),
            f"The boundaries are {found}, and so are the regimes at {self.scanned} values. That no narrow phase hides "
            f"between those values is an estimate, from how {'the growth of μ' if self.network else 'κ′(1)'} bends.",
            *(self.notes or ()),
        ]
