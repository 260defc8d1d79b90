"""A periodic grid, and the transforms of real, even functions on it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from eftsym.numerics.arithmetic import Array
from eftsym.runtime import backends
from eftsym.runtime.fourier import transform


@dataclass(frozen=True)
class Grid:
    """Spectra and functions of the lag are real and even, so both are kept in the layout of `numpy.fft.rfftn`.

    Methods act on the trailing axes of an array.
    """

    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def half(self) -> tuple[int, ...]:
        return (*self.shape[:-1], self.shape[-1] // 2 + 1)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.shape), 0))

    @property
    def origin(self) -> tuple[int, ...]:
        return (0,) * len(self.shape)

    @cached_property
    def wavenumbers(self) -> tuple[Array, ...]:
        """One open-mesh array of signed integers for each axis."""
        steps = (np.arange(count) for count in self.half)
        return np.ix_(*(np.where(2 * step > n, step - n, step) for step, n in zip(steps, self.shape, strict=True)))

    @cached_property
    def squared_lengths(self) -> Array:
        return np.sum(np.broadcast_arrays(*(component**2 for component in self.wavenumbers)), axis=0)

    @cached_property
    def largest_components(self) -> Array:
        return np.max(np.broadcast_arrays(*map(np.abs, self.wavenumbers)), axis=0)

    @cached_property
    def multiplicity(self) -> Array:
        """How many points of the whole grid each entry stands for."""
        return np.broadcast_to(np.where(2 * self.wavenumbers[-1] % self.shape[-1] == 0, 1.0, 2.0), self.half)

    @cached_property
    def is_own_mirror(self) -> Array:
        """Where f ≡ −f."""
        tests = (2 * component % n == 0 for component, n in zip(self.wavenumbers, self.shape, strict=True))
        return np.all(np.broadcast_arrays(*tests), axis=0)

    def at_origin(self, value: float) -> Array:
        """value·δ_{f,0}."""
        spectrum = np.zeros(self.half)
        spectrum[self.origin] = value
        return spectrum

    def total(self, spectrum: Array) -> float:
        """The sum over the whole grid."""
        return float(np.sum(self.multiplicity * spectrum))

    def covariance(self, spectrum: Array) -> Array:
        """c(r) = Σ_f K(f) exp(2πi f·r/N)."""
        if len(self.shape) == 1 or np.iscomplexobj(spectrum) or backends.target() == "cupy":
            return self.fields(spectrum)[..., : self.half[-1]]
        # A real spectrum has an even covariance, so both transforms can be real ones, of half the size.
        partial = fft.ihfftn(spectrum, axes=range(-len(self.shape), -1), norm="forward")
        values = fft.irfft(partial, self.shape[-1], norm="forward")
        return values.reshape(*spectrum.shape[: -len(self.shape)], -1).take(self._places_of_lags, axis=-1)

    @cached_property
    def _places_of_lags(self) -> NDArray[np.intp]:
        """Where each lag r, or else −r, stands in an array that is halved along the last axis but one."""
        *leading, halved, last = self.shape
        lags = np.ix_(*map(np.arange, self.half))
        sign = np.where(lags[-2] > halved // 2, -1, 1)
        kept = tuple(sign * lag % n for lag, n in zip(lags, self.shape, strict=True))
        return np.asarray(np.ravel_multi_index(kept, (*leading, halved // 2 + 1, last)))

    def spectrum(self, covariance: Array) -> Array:
        """The inverse of `covariance`."""
        return self.covariance(covariance / self.size)

    def modes(self, fields: Array) -> Array:
        """ẑ of real fields on the whole grid."""
        return transform("rfftn", fields, self.shape)

    def fields(self, modes: Array) -> Array:
        """The inverse of `modes`."""
        return transform("irfftn", modes, self.shape)

    def whole(self, even: Array) -> Array:
        """An even function on the whole grid, in the layout of `numpy.fft.fftn`."""
        *leading, last = self.shape
        mirrored = np.ix_(*(-np.arange(n) % n for n in leading), last - np.arange(self.half[-1], last))
        return np.concatenate([even, even[mirrored]], axis=-1)

    def mirrored(self, spectrum: Array) -> Array:
        """The values at −f."""
        return np.roll(np.flip(self.whole(spectrum)), 1, self.axes)[..., : self.half[-1]]

    def as_seen(self, stored: Array, shift: tuple[int, ...]) -> Array:
        """C_R(f) of weights that have no symmetry between f and −f, and whose images land `shift` modes higher.

        Where the half layout holds both f and −f, the inverse transform keeps the mean of the two images.
        """
        landed = np.roll(stored, shift, self.axes)
        return np.where(self.multiplicity == 1, (landed + self.mirrored(landed)) / 4, landed)

    def shifted(self, whole: Array, lags: Array) -> Array:
        """whole(x + r) for each lag r, given by its flat index in the half layout, along a new first axis."""
        offsets = np.unravel_index(lags, self.half)
        places = np.ix_(*map(np.arange, self.shape))
        ones = (1,) * len(self.shape)
        moved = zip(offsets, places, self.shape, strict=True)
        return whole[tuple((offset.reshape(-1, *ones) + place) % n for offset, place, n in moved)]

    def name(self, flat: int) -> str:
        """The mode with this flat index, for a person."""
        index = np.unravel_index(flat, self.half)
        parts = [int(component.ravel()[at]) for component, at in zip(self.wavenumbers, index, strict=True)]
        length = f"f = {math.hypot(*parts):.6g}"
        return length if len(parts) == 1 or not any(parts) else f"{length}, the wavenumber {tuple(parts)}"

    def lowest(self, chosen: Array) -> int:
        """The flat index of the shortest wavenumber among those chosen."""
        return int(np.argmin(np.where(chosen, self.squared_lengths, np.inf)))
