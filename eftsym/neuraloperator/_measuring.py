"""A perturbation carried forwards through a recorded pass, and a gradient backwards.

Either may change by far more than a float holds, so each layer keeps its own at power 1 beside the logarithm of its
true power. Where a skip joins layers, they are weighed by those logarithms.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from eftsym.core.errors import UndecidedError
from eftsym.neuraloperator._inputs import check_lifted, perturbation
from eftsym.neuraloperator._recording import Recording, recorded
from eftsym.neuraloperator._results import Measurement, deep_mean
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.block_fields import mean_spectrum, power
from eftsym.theory.signal.grid import Grid


class _Signal(NamedTuple):
    """`shape` times exp(`level`/2)."""

    shape: Tensor
    level: float

    def at(self, level: float) -> Tensor:
        """In units of a `level` that is no lower."""
        return self.shape * (math.exp((self.level - level) / 2) if self.level < level else 1.0)


def measured(model: nn.Module, blocks: list[nn.Module], values: NDArray[Any], seed: int) -> Measurement:
    rng = np.random.default_rng(seed)
    noise = perturbation(model, values, rng)
    with recorded(model, blocks, values, seed) as recording:
        growth = _ratios(_forward_levels(recording, noise))
        gradient_growth = _ratios(_backward_levels(recording, rng)[::-1])[::-1]
    grids = tuple(tuple(layer.shape[2:]) for layer in recording.layers)
    grid = Grid(tuple(map(max, zip(*grids, strict=True))))
    spectra = np.array([_spectrum(layer, grid) for layer in recording.layers])
    variance = np.array([grid.total(spectrum) for spectrum in spectra])
    return Measurement(grid.shape, spectra, variance, growth, gradient_growth, float(deep_mean(growth)), grids=grids)


def _forward_levels(recording: Recording, noise: NDArray[Any]) -> Array:
    first, *layers = recording.layers
    sources, signals = [recording.inputs], [_Signal(torch.tensor(noise).to(recording.inputs), 0.0)]
    lifted = _pushed(first, sources, signals).shape
    check_lifted(math.isfinite(_power(first) + _power(lifted)), _power(lifted) > 0)
    # The first block is to receive power 1, like every other.
    signals[0] = _Signal(signals[0].shape / math.sqrt(_power(lifted)), 0.0)
    for index, (layer, handle) in enumerate(zip(layers, recording.handles[1:], strict=True)):
        if not layer.isfinite().all():
            raise UndecidedError("overflow", f"the field overflows in block {index}, or is NaN")
        signals.append(_normalized(_pushed(layer, sources, signals), index))
        sources.append(handle)
    return np.array([signal.level for signal in signals])


def _pushed(layer: Tensor, sources: Sequence[Tensor], signals: Sequence[_Signal]) -> _Signal:
    """Σ J t over the sources, as the derivative of the linear map u → Jᵀu: so the same dropout serves both ways."""
    dummy = torch.zeros_like(layer, requires_grad=True)
    pairs = zip(_pulled(layer, sources, dummy), signals, strict=True)
    links = [(pulled, signal) for pulled, signal in pairs if pulled is not None and pulled.requires_grad]
    level = max((signal.level for _, signal in links), default=-math.inf)
    ends, weights = [pulled for pulled, _ in links], [signal.at(level) for _, signal in links]
    pushed = torch.autograd.grad(ends, dummy, weights, retain_graph=True, materialize_grads=True) if links else [dummy]
    return _Signal(pushed[0].detach(), level)


def _pulled(layer: Tensor, sources: Sequence[Tensor], gradient: Tensor) -> Sequence[Tensor | None]:
    """None for a source that the layer does not use."""
    if not layer.requires_grad:
        return [None] * len(sources)
    return torch.autograd.grad(
        layer, sources, gradient, retain_graph=True, create_graph=gradient.requires_grad, allow_unused=True
    )


def _backward_levels(recording: Recording, rng: np.random.Generator) -> Array:
    last = recording.layers[-1]
    noise = rng.standard_normal(last.shape) + (1j * rng.standard_normal(last.shape) if last.is_complex() else 0)
    sums = {len(recording.layers) - 1: _Signal(torch.tensor(noise).to(last), 0.0)}
    levels = np.full(len(recording.layers), -math.inf)
    for index in reversed(range(len(levels))):
        if index not in sums:
            continue
        gradient, levels[index] = _normalized(sums.pop(index), min(index, len(levels) - 2))
        pulled = _pulled(recording.layers[index], recording.handles[:index], gradient) if index else []
        for earlier, part in enumerate(pulled):
            if part is not None:
                terms = [_Signal(part, levels[index]), *([sums[earlier]] if earlier in sums else [])]
                level = max(term.level for term in terms)
                sums[earlier] = _Signal(torch.stack([term.at(level) for term in terms]).sum(dim=0), level)
    return levels


def _normalized(signal: _Signal, block: int) -> _Signal:
    size = _power(signal.shape)
    if not math.isfinite(size):
        raise UndecidedError("overflow", f"a derivative overflows in block {block}, or is NaN")
    if not size:
        return _Signal(signal.shape, -math.inf)
    return _Signal(signal.shape / math.sqrt(size), signal.level + math.log(size))


def _ratios(levels: Array) -> Array:
    """Of each power to the one before. It is 0 once nothing is left."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(np.isneginf(levels[1:]), 0.0, np.exp(np.diff(levels)))


def _real_parts(values: Tensor) -> list[Array]:
    values = values.detach().cpu()
    return [
        part.double().numpy(force=True) for part in ((values.real, values.imag) if values.is_complex() else [values])
    ]


def _power(values: Tensor) -> float:
    return sum(map(power, _real_parts(values)))


def _spectrum(layer: Tensor, finest: Grid) -> Array:
    """On the `finest` grid, with 0 in the modes that the layer's own lacks. A complex field gives the mean at ±f."""
    own = Grid(tuple(layer.shape[2:]))
    spectrum = own.whole(np.sum([mean_spectrum(part, own) for part in _real_parts(layer)], axis=0))
    for axis, (points, most) in enumerate(zip(own.shape, finest.shape, strict=True)):
        steps, placed = np.arange(points), np.zeros((most, *np.delete(spectrum.shape, axis)))
        # The Nyquist mode is +n/2 and −n/2 at once, which a finer grid tells apart; each gets half.
        for is_negative in (2 * steps > points, 2 * steps >= points):
            placed[steps - points * is_negative] += np.moveaxis(spectrum, axis, 0) / 2
        spectrum = np.moveaxis(placed, 0, axis)
    return spectrum[..., : finest.half[-1]]
