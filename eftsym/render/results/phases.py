"""What `phases` returns."""

from dataclasses import dataclass

import numpy as np

from eftsym.core.scalar import Scalar
from eftsym.files.outputs import PathLike
from eftsym.render.dense_plots import phases_figure
from eftsym.render.figures import Figure, saved
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import Result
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

    def plot(self, output: PathLike | None = None) -> Figure:
        """κ′(1) over the range, with the regimes shaded."""
        curve = np.array([(float(sample.at), sample.slope) for sample in self._samples])
        edges = [self.range[0], *map(float, self.boundaries), self.range[1]]
        return saved(phases_figure(f"σ(x) = {self.activation}", self.parameter, curve, edges, self.regimes), output)

    def _report(self) -> list[Block]:
        edges = [f"{self.range[0]:g}", *(boundary.text for boundary in self.boundaries), f"{self.range[1]:g}"]
        rows = [(edges[index], edges[index + 1], regime) for index, regime in enumerate(self.regimes)]
        return [
            Heading(f"σ(x) = {self.activation}, as {self.parameter} moves"),
            Table(rows, ("from", "to", "regime")),
            f"The boundaries are proven, and so are the regimes at {self.scanned} values. That no narrow phase hides "
            "between those values is an estimate, from how κ′(1) bends.",
        ]
