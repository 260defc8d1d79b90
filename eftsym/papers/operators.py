"""A one-dimensional Fourier neural operator, given alike to `fno` and to the sampler."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eftsym.api.fno import fno
from eftsym.api.inputs import read_activation
from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.operator import Ensemble, Quantity
from eftsym.ensemble.operator_layers import Architecture
from eftsym.papers.exhibit import Run
from eftsym.render.results.fno import OperatorLayer, OperatorTheory
from eftsym.runtime.activations import compiled_activation
from eftsym.theory.signal.grid import Grid


@dataclass(frozen=True, eq=False)
class FourierStack:
    """`cr` is C_R and `start` is K⁰, for f = 0…N/2; `residual` is γ, and `cb` is C_b."""

    activation: str
    cr: Doubles
    start: Doubles
    residual: float = 0.0
    cb: float = 0.0

    @property
    def grid(self) -> Grid:
        return Grid((2 * (len(self.cr) - 1),))

    def total(self, spectra: Doubles) -> Doubles:
        """Sums over all f, negative ones too, along the last axis."""
        return spectra @ self.grid.multiplicity

    def theory(self, depth: int, width: int | None = None) -> tuple[OperatorLayer, ...]:
        """With a `width`, the layers have the published series too."""
        return self.analysed(depth, as_published=width is not None, width=width).layers

    def analysed(self, depth: int, **options: Any) -> OperatorTheory:
        """With further `options` of `fno`."""
        return fno(
            self.activation,
            grid=self.grid.shape,
            kmax=int(np.flatnonzero(self.cr).max(initial=0)),
            depth=depth,
            cr=self.cr,
            residual=self.residual,
            input=self.start,
            cb=self.cb,
            **options,
        )

    def sample(
        self, depth: int, width: int, networks: int, run: Run, *, tangents: bool = False, stream: int = 0
    ) -> dict[Quantity, Doubles]:
        """Arrays of shape (networks, depth + 1, modes)."""
        activation = read_activation(self.activation)[1]
        ensemble = Ensemble(
            compiled_activation(activation),
            Architecture(self.grid.shape, self.cr, cb=self.cb, residual=self.residual),
            self.start,
        )
        return ensemble.sample(
            np.eye(len(self.cr)),
            width=width,
            depth=depth,
            networks=networks,
            seed=run.seed,
            stream=stream,
            tangents=tangents,
            threads=run.threads,
        )


def step(points: int, kmax: int) -> Doubles:
    """1 up to the cut-off, and 0 past it."""
    return (np.arange(points // 2 + 1) <= kmax).astype(float)


def of_variance(variance: float, shape: Doubles) -> Doubles:
    return shape * (variance / Grid((2 * (len(shape) - 1),)).total(shape))


def published(values: Doubles | None) -> Doubles:
    """A field of a layer that was computed with a width."""
    assert values is not None
    return values
