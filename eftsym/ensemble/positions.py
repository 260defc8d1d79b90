"""Linear maps of the positions of signals, which have the shape (networks, inputs, positions…, channels).

Each gives its image, and the function that takes a gradient back. They use neither `network.windows` nor the theory's
grid, since they are the check on those.
"""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy

from eftsym.activation.reading import read_formula
from eftsym.codegen.binade_fit import Doubles
from eftsym.core.vocabulary import x
from eftsym.network.layers import avg_pool, conv, fourier
from eftsym.network.sampled_layers import conv_transpose, max_pool

Back = Callable[[Doubles], Doubles]
Passed = tuple[Doubles, Back]


def chained(steps: Iterable[Callable[[Doubles], Passed]], z: Doubles) -> Passed:
    backs = []
    for step in steps:
        z, back = step(z)
        backs.append(back)

    def through_all(gradient: Doubles) -> Doubles:
        while backs:
            gradient = backs.pop()(gradient)
        return gradient

    return z, through_all


def lined_up(z: Doubles) -> Doubles:
    """With one axis of positions."""
    return z.reshape(*z.shape[:2], -1, z.shape[-1])


def _by_axis(z: Doubles, *given: Any) -> Iterable[tuple[Any, ...]]:
    return zip(*(each if isinstance(each, tuple) else (each,) * (z.ndim - 3) for each in given), strict=True)


def windows(layer: conv | avg_pool | max_pool, z: Doubles) -> Passed:
    """The taps side by side among the channels, or an average pool's mean of them."""
    by_axis = _by_axis(z, layer.size, layer.stride or layer.size, layer.padding, getattr(layer, "dilation", 1))
    return chained((partial(_along, type(layer), axis, *each) for axis, each in enumerate(by_axis, 2)), z)


def _along(kind: type, axis: int, size: int, stride: int, padding: str | int, dilation: int, z: Doubles) -> Passed:
    length, shape, leading, is_pool = z.shape[axis], z.shape, (slice(None),) * axis, kind is avg_pool
    reach = dilation * (size - 1)
    if padding in ("same", "circular"):
        missing = max((math.ceil(length / stride) - 1) * stride + reach + 1 - length, 0)
        margins = missing // 2, missing - missing // 2
    else:
        margins = (0, 0) if padding == "valid" else (int(padding), int(padding))
    widths, filling = (
        [margins if each == axis else (0, 0) for each in range(z.ndim)],
        -np.inf if kind is max_pool else 0,
    )
    padded = np.pad(z, widths, "wrap") if padding == "circular" else np.pad(z, widths, constant_values=filling)
    padded_shape = padded.shape
    taps = [(*leading, slice(tap, padded_shape[axis] - reach + tap, stride)) for tap in range(0, reach + 1, dilation)]

    def back(gradient: Doubles) -> Doubles:
        total = np.zeros(padded_shape)
        for tap, part in zip(taps, [gradient / size] * size if is_pool else np.split(gradient, size, -1), strict=True):
            total[tap] += part
        if padding != "circular":
            return total[(*leading, slice(margins[0], margins[0] + length))]
        folded = np.zeros(shape)
        for place in range(padded_shape[axis]):
            folded.swapaxes(0, axis)[(place - margins[0]) % length] += total.swapaxes(0, axis)[place]
        return folded

    parts = [padded[tap] for tap in taps]
    return sum(parts[1:], parts[0]) / size if is_pool else np.concatenate(parts, -1), back


def spread(layer: conv_transpose, gain: float, z: Doubles) -> Passed:
    """The positions a stride apart, among so many zeros that an unpadded window gives the layer's outputs."""
    lengths, written, kept = [], [], []
    by_axis = _by_axis(z, z.shape[2:-1], layer.size, layer.stride, layer.padding, layer.output_padding, layer.dilation)
    for length, size, stride, padding, extra, dilation in by_axis:
        reach, extent = dilation * (size - 1), stride * (length - 1) + 1
        lengths.append(extent + 2 * reach + extra)
        written.append(slice(reach, reach + extent, stride))
        kept.append(slice(padding, lengths[-1] - padding))
    whole = np.zeros(shape := (*z.shape[:2], *lengths, z.shape[-1]))
    whole[:, :, *written] = gain * z

    def back(gradient: Doubles) -> Doubles:
        total = np.zeros(shape)
        total[:, :, *kept] = gradient
        return gain * total[:, :, *written]

    return whole[:, :, *kept], back


def modes(layer: fourier, z: Doubles) -> Passed:
    """Each kept mode of each channel, as a channel of its own. Dense weights on them make the Fourier layer.

    A mode is the real plus the imaginary part of its wave. The real matrices of f and −f then act as the sum and the
    difference of the parts of one complex matrix, which has the same law.
    """
    shape, (waves, gains) = z.shape, _waves(layer, z.shape[2:-1])
    # With parts (cos, sin) of each mode: from positions to coefficients, and from those back to positions.
    analysis = np.stack([waves.real, waves.imag], axis=1).reshape(-1, waves.shape[1]) / waves.shape[1]
    synthesis = gains[:, None, None] * np.stack([waves.real + waves.imag, waves.imag - waves.real], axis=-1)
    coefficients = (analysis @ z.reshape(*shape[:2], -1, shape[-1])).reshape(*shape[:2], -1, 2, shape[-1])

    def back(gradient: Doubles) -> Doubles:
        by_mode = gradient.reshape(*shape[:2], -1, len(waves), shape[-1]).swapaxes(2, 3)
        return (analysis.T @ (synthesis.mT @ by_mode).reshape(*shape[:2], -1, shape[-1])).reshape(shape)

    return (synthesis @ coefficients).swapaxes(2, 3).reshape(*shape[:-1], -1), back


@lru_cache(maxsize=64)
def _waves(layer: fourier, shape: tuple[int, ...]) -> tuple[np.ndarray, Doubles]:
    """A row of exp(2πi f·p/n) for each kept f, and the gains that turn a mean over the modes into the sum of C_R."""
    places, sizes = np.indices(shape).reshape(len(shape), -1).T, np.array(shape)
    signed = np.where(2 * places > sizes, places - sizes, places)
    kept = signed[abs(signed).max(axis=1) <= layer.kmax]
    formula = read_formula(layer.cr if isinstance(layer.cr, sympy.Expr) else str(layer.cr), variable="f").expression
    variances = np.array([float(formula.xreplace({x: sympy.sqrt(int(f @ f))})) for f in kept])
    return np.exp(2j * np.pi * (kept / sizes) @ places.T), np.sqrt(len(kept) * variances.clip(0))
