"""Sums of real spherical harmonics on the grid of colatitudes π(i + ½)/rows and longitudes πj/rows."""

from math import isqrt

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.harmonics import DEGREES_IN_A_PASS, legendre_kernel, links_kernel
from eftsym.core.sphere_grid import grid_angles
from eftsym.core.targets import Target
from eftsym.runtime import backends
from eftsym.runtime.kernels import kernels_module
from eftsym.runtime.threads import run_chunks

_ORDERS_IN_A_CHUNK = 16
_KERNELS = links_kernel, legendre_kernel


def synthesise(coefficients: Doubles, rows: int, threads: int | None = None) -> Doubles:
    """Σ coefficients[l² + l + m] Y_{l,m}, of shape (rows, 2·rows), for degrees below `rows`.

    Y_{l,m} has mean square 1, no Condon–Shortley sign, and the factor cos mφ for m ≥ 0 or sin |m|φ for m < 0.
    """
    colatitudes = grid_angles(rows)[0][: (rows + 1) // 2]
    modes, target = np.zeros((rows, rows + 1), dtype=complex), backends.target()

    def work(chunk: slice) -> None:
        for m in range(chunk.start, chunk.stop):
            even, odd = legendre_sums(m, _of_order(coefficients, m), colatitudes, target) / (np.sqrt(2) if m else 1)
            for half, (cosine, sine) in ((modes[::-1], even - odd), (modes, even + odd)):
                half[: colatitudes.size, m] = cosine - 1j * sine

    kernels_module(target, *_KERNELS)  # Generated once here, and not by every thread.
    run_chunks(
        "Summing harmonics", isqrt(coefficients.size), _ORDERS_IN_A_CHUNK, work, 1 if target == "cupy" else threads
    )
    return np.fft.irfft(modes, norm="forward")


def _of_order(coefficients: Doubles, m: int) -> Doubles:
    degrees = np.arange(m, isqrt(coefficients.size))
    return coefficients[degrees * (degrees + 1) + np.array([[m], [-m]])]


def legendre_sums(m: int, weights: Doubles, colatitudes: Doubles, target: Target = "numba") -> Doubles:
    """Entry [p, j, i] is Σ_k weights[j, k] P_{m+k}^m(cos θ_i) over the k of parity p. Each P has mean square 1."""
    padded = np.zeros((2, weights.shape[1] + -weights.shape[1] % DEGREES_IN_A_PASS))
    padded[:, : weights.shape[1]] = weights
    links, state = np.empty(padded.shape[1] + 1), np.zeros((6, colatitudes.size))
    kernels = kernels_module(target, *_KERNELS)
    kernels.fill_links(float(m), links)
    fractions, exponents = np.modf(m * np.log2(np.sin(colatitudes)))
    state[1] = np.exp2(fractions) * np.sqrt(np.prod(1 + 0.5 / np.arange(1, m + 1)))
    kernels.add_legendre(links, padded, np.cos(colatitudes), exponents, *state)
    return np.ldexp(state[2:], exponents.astype(np.int32)).reshape(2, 2, -1)
