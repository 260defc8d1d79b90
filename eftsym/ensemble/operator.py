"""Finite Fourier neural operators, sampled: the power of their channels, layer by layer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.operator_draws import Draws
from eftsym.ensemble.operator_layers import Architecture, Modes
from eftsym.runtime import backends, gpu
from eftsym.runtime.activations import CompiledActivation
from eftsym.runtime.blas import one_blas_thread
from eftsym.runtime.cluster.jobs import gathered
from eftsym.runtime.fourier import transform
from eftsym.runtime.scheduling import run_on

_TASK = "Sampling operators"
_VALUES_IN_A_CHUNK = 1 << 16
_NANOSECONDS = 30  # For a value and layer.
_BYTES_OF_A_VALUE = 128

Quantity = Literal["kernel", "reduced", "slopes", "overlap", "perturbation"]
"""Means over the channels at each mode. The last three need tangents.

`kernel` is |ẑ|², `reduced` |FT σ(z)|² and `slopes` |FT σ′(z)|². `overlap` is Re ẑ t̂*, where t is the change of z
as the layer before it is scaled up. `perturbation` is the power of a tangent that began as white noise of variance 1.
"""


@dataclass(frozen=True)
class _Run:
    """`values` counts those of one network's layer."""

    names: list[Quantity]
    width: int
    depth: int
    seed: int
    stream: int
    values: int

    @property
    def chunk(self) -> int:
        return max(1, _VALUES_IN_A_CHUNK // self.values)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Layer 0 is Gaussian with the spectrum `start`; if `lifted`, a random mix of the functions `start` instead."""

    activation: CompiledActivation
    architecture: Architecture
    start: Doubles
    lifted: bool = False

    def sample(
        self,
        probes: Doubles,
        *,
        width: int,
        depth: int,
        networks: int,
        seed: int,
        stream: int = 0,
        tangents: bool = False,
        threads: int | None = None,
    ) -> dict[Quantity, Doubles]:
        """Each quantity times `probes`, which has a row for each mode: arrays of shape (networks, depth + 1, columns).

        A network depends on `seed`, `stream` and its number, and not on `networks` or `threads`. One that overflows
        gives values that are not finite.
        """
        names: list[Quantity] = ["kernel", "reduced"]
        names += ["slopes", "overlap", "perturbation"] if tangents else []
        run = _Run(names, width, depth, seed, stream, width * math.prod(self.architecture.shape) * (1 + 2 * tangents))
        readings = gathered(_TASK, partial(self._readings, probes, run, threads), networks, run.chunk, 1)
        return dict(zip(names, readings, strict=True))

    def _readings(self, probes: Doubles, run: _Run, threads: int | None, span: slice) -> Doubles:
        """For each quantity, those of the networks in `span`."""
        networks, depth, values = span.stop - span.start, run.depth, run.values
        stacked = np.empty((len(run.names), networks, depth + 1, probes.shape[1]))
        readings = dict(zip(run.names, stacked, strict=True))
        target = backends.target(_NANOSECONDS * values * networks * (depth + 1))
        xp = backends.arrays(target)
        probes = xp.asarray(probes)

        def work(chunk: slice, transfers: gpu.Transfers | None = None) -> Iterator[None]:
            draws = Draws(run.seed, run.stream, slice(span.start + chunk.start, span.start + chunk.stop), xp)
            layers = self._spectra(draws, run.width, "slopes" in readings)
            for layer in range(depth + 1):
                with np.errstate(all="ignore"):
                    for name, spectra in next(layers).items():
                        gpu.store(readings[name][chunk, layer], np.einsum("nf,fp->np", spectra, probes), transfers)
                yield

        with one_blas_thread():
            run_on(target, _TASK, networks, work, threads, chunk=run.chunk, bytes_per_item=_BYTES_OF_A_VALUE * values)
        return stacked

    def _spectra(self, draws: Draws, width: int, tangents: bool) -> Iterator[dict[Quantity, Doubles]]:
        """The vectors are z and, with tangents, the change under scaling and the perturbation."""
        modes = self._first_layer(draws, width)
        if tangents:
            modes = np.concatenate([modes, modes, self._modes(draws.normal(width, 1, *self.architecture.shape))], 2)
        while True:
            spectra: dict[Quantity, Doubles] = {"kernel": _overlap(modes, 0, 0)}
            if tangents:
                spectra["overlap"], spectra["perturbation"] = _overlap(modes, 0, 1), _overlap(modes, 2, 2)
                modes[:, :, 1] = modes[:, :, 0]
            fields = self._fields(modes)
            values = self.activation.activation(fields[:, :, :1], threads=1)
            if tangents:
                slopes = self.activation.derivative(fields[:, :, :1], threads=1)
                spectra["slopes"] = _overlap(self._modes(slopes), 0, 0)
                values = np.concatenate([values, slopes * fields[:, :, 1:]], axis=2)
            activated = self._modes(values)
            yield spectra | {"reduced": _overlap(activated, 0, 0)}
            modes = self.architecture.apply(draws, modes, activated)

    def _first_layer(self, draws: Draws, width: int) -> Modes:
        shape, start = self.architecture.shape, draws.xp.asarray(self.start)
        if self.lifted:
            mixing = draws.normal(width, 1, len(self.start)) / math.sqrt(len(self.start))
            return self._modes(np.tensordot(mixing, start, 1))
        return self._modes(draws.normal(width, 1, *shape)) * np.sqrt(math.prod(shape) * start.ravel())

    def _modes(self, fields: Doubles) -> Modes:
        return transform("rfftn", fields, self.architecture.shape).reshape(*fields.shape[:3], -1)

    def _fields(self, modes: Modes) -> Doubles:
        shape, half = self.architecture.shape, self.architecture.cr.shape
        return transform("irfftn", modes.reshape(*modes.shape[:3], *half), shape)


def _overlap(modes: Modes, first: int, second: int) -> Doubles:
    parts = modes.view(float)
    sums = np.einsum("ncf,ncf->nf", parts[:, :, first], parts[:, :, second])
    return (sums[:, ::2] + sums[:, 1::2]) / modes.shape[1]
