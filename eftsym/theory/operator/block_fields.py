"""Blocks at infinite width, by sampling the fields of single channels.

A gate hands a channel its own past, so the field is not Gaussian from block to block. The method is that of
`theory/signal/channels/`: a random rotation of the sampled fields stands for each matrix. Random phases do the same for
R, which keeps only the spectrum.

Fields have the shape (2, inputs, channels, grid…): the values, and then a small perturbation of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.blocks import Block, Pointwise
from eftsym.theory.signal.channels.fresh import rotated
from eftsym.theory.signal.grid import Grid

_CHANNELS = 2


class Passage:
    """The fields on their way through one block. Every scale sees the same draws, so the outcome is smooth in it."""

    def __init__(self, block: Block, fields: Array, rng: np.random.Generator) -> None:
        self._block, self._fields = block, fields
        column = (fields.shape[_CHANNELS], *[1] * len(block.grid.shape))
        self._signs = rng.choice([-1.0, 1.0], (4, *column))
        biases = rng.standard_normal((3, *column))
        self._biases = biases / np.sqrt(np.mean(biases**2, axis=1, keepdims=True))
        spectral = _spectral_image(block, fields, rng)
        self._mixed = self._rotated(spectral + math.sqrt(block.beside.cw) * fields, 0)
        self._spectral_power = _varying_power(spectral[0], block.grid)

    @property
    def spectral_share(self) -> float:
        """The part of h's variation in space that comes through R; 0 if h is constant."""
        beside = self._block.beside
        others = (beside.cw + beside.gate**2) * _varying_power(self._fields[0], self._block.grid)
        return self._spectral_power and self._spectral_power / (self._spectral_power + others)

    def __call__(self, weights: float = 1.0, gate: float = 1.0) -> Array:
        """The output of `block.scaled(weights, gate)`."""
        block = self._block.scaled(weights, gate)
        fields = _activated(block.activation, self._finished(weights * self._mixed, block.beside, 0))
        if (mlp := block.mlp) is None:
            return _activated(block.activation, fields)
        hidden = self._finished(self._rotated(math.sqrt(mlp.first.cw) * fields, 1), mlp.first, 1)
        fields = self._rotated(math.sqrt(mlp.second.cw) * _activated(mlp.activation, hidden), 2)
        if mlp.skip.cw:
            fields += self._rotated(math.sqrt(mlp.skip.cw) * self._fields, 3)
        last = Pointwise(cb=mlp.second.cb, gate=mlp.skip.gate)
        return _activated(block.activation, self._finished(fields, last, 2))

    def _rotated(self, fields: Array, draw: int) -> Array:
        return rotated(fields, self._signs[draw], _CHANNELS)

    def _finished(self, product: Array, pointwise: Pointwise, draw: int) -> Array:
        """Adds the bias and the gated input, in place."""
        product[0] += math.sqrt(pointwise.cb) * self._biases[draw]
        if pointwise.gate:
            product += pointwise.gate * self._fields
        return product


def _spectral_image(block: Block, fields: Array, rng: np.random.Generator) -> Array:
    grid, kept = block.grid, block.stored > 0
    factors = np.zeros((fields.shape[_CHANNELS], *grid.half), complex)
    factors[:, kept] = np.sqrt(block.stored[kept]) * np.exp(2j * np.pi * rng.random((len(factors), kept.sum())))
    return grid.fields(np.roll(grid.modes(fields) * factors, block.shift, grid.axes))


def _varying_power(values: Array, grid: Grid) -> float:
    return float(values.var(axis=grid.axes).mean())


def _activated(activation: Activation | None, fields: Array) -> Array:
    """In place."""
    if activation is not None:
        sigma = dual_of(activation).profile
        fields[1] *= sigma.compiled(fields[0], 1)
        fields[0] = sigma.compiled(fields[0], 0)
    return fields


def power(values: Array) -> float:
    return float(np.vdot(values, values)) / values.size


def mean_spectrum(values: Array, grid: Grid) -> Array:
    """K(f), averaged over inputs and channels."""
    return np.mean(abs(grid.modes(values)) ** 2, axis=(0, 1))


def renormalized(fields: Array, layer: int) -> float:
    """Brings the perturbation's power back to 1, in place, and returns what it was."""
    growth = power(fields[1])
    if not math.isfinite(growth + power(fields[0])):
        raise UndecidedError("overflow", f"the field overflows in block {layer}")
    fields[1] /= math.sqrt(growth) or 1
    return growth


def spread(lifted: Array, count: int) -> Array:
    """`count` fields that repeat the lifted channels in turn, with a perturbation of power 1."""
    fields = np.take(lifted, np.arange(count), axis=_CHANNELS, mode="wrap")
    renormalized(fields, 0)
    return fields


@dataclass(frozen=True, eq=False)
class Run:
    """One independent sample: spectra of the layers 0…L, and the growth and spectral share of each block."""

    spectra: Array
    growth: Array
    spectral_share: Array


def sample_run(blocks: Sequence[Block], lifted: Array, count: int, rng: np.random.Generator) -> Run:
    grid, fields = blocks[0].grid, spread(lifted, count)
    spectra, growth, shares = [mean_spectrum(lifted[0], grid)], [], []
    with np.errstate(over="ignore", invalid="ignore"):
        for layer, block in enumerate(blocks):
            passage = Passage(block, fields, rng)
            shares.append(passage.spectral_share)
            fields = passage()
            growth.append(renormalized(fields, layer))
            spectra.append(mean_spectrum(fields[0], grid))
    return Run(np.array(spectra), np.array(growth), np.array(shares))
