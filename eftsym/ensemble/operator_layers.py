"""One random layer of a Fourier neural operator, exact in law and without its spectral weights.

Vectors that share a Gaussian matrix, stacked as the columns of QF, have an image with the law of ΞF, where Ξ is
Gaussian too and only as wide as F. Arrays of modes have the shape (networks, channels, vectors, modes), with the
modes in the flattened layout of `numpy.fft.rfftn`.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.operator_draws import Draws
from eftsym.runtime.factoring import triangular_factors

Modes = NDArray[np.complex128]

_FACTORING_COST = 4  # A QR beats an explicit W once the width exceeds the number of columns this many times.


@dataclass(frozen=True, eq=False)
class Architecture:
    """`cr` is C_R in the layout of `numpy.fft.rfftn` on a grid of `shape`; `residual` is γ."""

    shape: tuple[int, ...]
    cr: Doubles
    cw: float = 0.0
    cb: float = 0.0
    residual: float = 0.0

    @cached_property
    def _mirrors(self) -> NDArray[np.intp]:
        """For each mode the index of −f, or one past the end where the layout leaves −f out."""
        negated = [-index.ravel() % n for index, n in zip(np.indices(self.cr.shape), self.shape, strict=True)]
        places = np.ravel_multi_index(negated, self.cr.shape, mode="clip")
        return np.where(negated[-1] < self.cr.shape[-1], places, self.cr.size)

    @cached_property
    def _weighted(self) -> NDArray[np.intp]:
        """The modes with a matrix of their own: one of each pair ±f."""
        return np.flatnonzero((self.cr.ravel() > 0) & (np.arange(self.cr.size) <= self._mirrors))

    def apply(self, draws: Draws, before: Modes, activated: Modes) -> Modes:
        """R·activated + W·activated + √γ·before, and the bias on the first vector; the others are tangents."""
        width = before.shape[1]
        after = self._pointwise(draws, activated) if self.cw else np.zeros_like(activated)
        if self.residual:
            after += math.sqrt(self.residual) * before
        if self.cb:
            after[:, :, 0, 0] += math.sqrt(self.cb) * draws.normal(width)
        if len(self._weighted):
            self._add_spectral(draws, activated, after)
        return after

    def _add_spectral(self, draws: Draws, activated: Modes, after: Modes) -> None:
        own, mirrors = self._weighted, self._mirrors[self._weighted]
        width, is_real = activated.shape[1], own == mirrors
        places = slice(len(own)) if own[-1] == len(own) - 1 else own  # A slice, as in one dimension, copies nothing.
        factors = triangular_factors(activated[..., places].transpose(0, 3, 1, 2))
        deviations = np.sqrt(self.cr.ravel()[own] / np.where(is_real, width, 2 * width))
        factors *= draws.xp.asarray(deviations[:, None, None])
        noise = draws.normal(len(own), width, 2 * factors.shape[2]).view(complex)
        noise.imag[:, np.flatnonzero(is_real)] = 0
        images = (noise * factors if factors.shape[3] == 1 else noise @ factors).transpose(0, 2, 3, 1)
        after[..., places] += images
        stored = np.flatnonzero(~is_real & (mirrors < self.cr.size))
        after[..., mirrors[stored]] += images[..., stored].conj()

    def _pointwise(self, draws: Draws, activated: Modes) -> Modes:
        """W is real and serves every mode, so each real or imaginary part is one more column."""
        networks, width = activated.shape[:2]
        columns = activated.reshape(networks, width, -1).view(float)
        if _FACTORING_COST * columns.shape[2] < width:
            columns = triangular_factors(columns)
        image = draws.normal(width, columns.shape[1]) @ columns
        image *= math.sqrt(self.cw / width)
        return image.view(complex).reshape(activated.shape)
