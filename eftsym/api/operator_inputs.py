"""The arguments that describe a Fourier neural operator and its input, read and checked."""

import math
import re
from collections.abc import Iterable
from numbers import Number
from typing import TypeAlias

import numpy as np
import sympy
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_numbers
from eftsym.api.inputs import Constant
from eftsym.api.layer_inputs import read_variance
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.files.columns import Choices
from eftsym.files.matrices import read_array
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.real_inputs import Functions
from eftsym.theory.signal.formula_spectra import CURE_AT_ZERO, checked_spectrum, default_spectrum, formula_spectrum
from eftsym.theory.signal.grid import Grid

GridSource: TypeAlias = int | str | Iterable[int]
"""The number of points on each axis: 64, (64, 64) or "64,64"."""

SpectrumSource: TypeAlias = Constant | ArrayLike
"""A formula in f, a number, or an array in the layout of `numpy.fft.rfftn`."""


def read_grid(source: GridSource) -> Grid:
    if isinstance(source, str):
        source = re.sub(r"(?<=\d)\s*[x×]\s*(?=\d)", ",", source)
    counts = [int(count) if count.is_Integer else count for count in read_numbers(source, "--grid")]
    if len(counts) > 3:
        raise InputError("grid", f"{arg.grid} has one to three dimensions, as in 64,64; got {len(counts)}")
    grid = Grid(tuple(limits.whole_number("--grid", count, 1, limits.GRID_POINTS) for count in counts))
    if grid.size > limits.GRID_POINTS:
        raise InputError("too-large", f"{arg.grid} has {grid.size:,} points, and the limit is {limits.GRID_POINTS:,}")
    return grid


def check_room(grid: Grid, depth: int) -> None:
    """Every layer's spectra are kept."""
    modes = math.prod(grid.half)
    if modes * (depth + 1) > limits.SPECTRUM_VALUES:
        raise InputError(
            "too-large",
            f"{depth + 1:,} layers of {modes:,} modes pass the limit of {limits.SPECTRUM_VALUES:,} values for each "
            f"spectrum; on this {arg.grid}, {arg.depth} can be {limits.SPECTRUM_VALUES // modes - 1:,} at most",
        )


def read_operator(
    activation: Activation,
    grid: Grid,
    kmax: int,
    *,
    cr: SpectrumSource = 1,
    cr0: Constant | None = None,
    cw: Constant = 0,
    cb: Constant = 0,
    residual: Constant = 0,
) -> Operator:
    kmax = limits.whole_number("--kmax", kmax, 0, limits.GRID_POINTS)
    scalars = [float(read_variance(*given)) for given in ((cw, "--cw"), (cb, "--cb"), (residual, "--residual"))]
    used = grid.largest_components <= kmax
    if cr0 is not None:
        used[grid.origin] = False
    weights = _read_spectrum(cr, "--cr", grid, used)
    if cr0 is not None:
        weights[grid.origin] = float(read_variance(cr0, "--cr0"))
    return Operator(activation, grid, kmax, weights, *scalars)


def read_input_spectrum(source: SpectrumSource | None, operator: Operator) -> Array:
    if source is None:
        return default_spectrum(operator.grid, operator.kmax)
    return _read_spectrum(source, "--input", operator.grid, np.full(operator.grid.half, True))


def read_functions(source: PathLike | ArrayLike, grid: Grid | None, choices: Choices) -> tuple[Functions, Grid]:
    """Without a grid, the array's shape gives it."""
    if grid is not None:
        _check_covariance(grid)
    values = read_array(source, named("--input-file"), choices)
    if grid is None:
        if not 1 <= values.ndim <= 4:
            raise InputError("shape", f"{arg.input_file} must have the shape (channels, grid…); got {values.shape}")
        grid = Grid(values.shape[1:] or values.shape)
        _check_covariance(grid)
    if values.shape == grid.shape or values.shape == (*grid.shape, 1):
        values = values.reshape(1, *grid.shape)
    if values.shape[1:] != grid.shape:
        wanted = ", ".join(map(str, grid.shape))
        cure = "; move the channels to the front" if values.shape[:-1] == grid.shape else ""
        raise InputError("shape", f"{arg.input_file} has the shape {values.shape}, not (channels, {wanted}){cure}")
    return Functions(values), grid


def _check_covariance(grid: Grid) -> None:
    if grid.size > limits.COVARIANCE_POINTS:
        raise InputError(
            "too-large",
            f"{arg.input_file} is not stationary, so it needs the covariance of every pair of its {grid.size:,} points "
            f"({8 * grid.size * math.prod(grid.half) / 1e9:,.1f} GB); the limit is {limits.COVARIANCE_POINTS:,} "
            f"points. Use a coarser grid, or give a spectrum with {arg.input}",
        )


def _read_spectrum(source: SpectrumSource, flag: str, grid: Grid, used: Array) -> Array:
    cure = f"give that value with {named('--cr0')}" if flag == "--cr" else CURE_AT_ZERO
    if isinstance(source, str | Number | sympy.Expr):
        return formula_spectrum(source, named(flag), grid, used, cure)
    return checked_spectrum(np.where(used, _even_array(source, flag, grid), 0.0), named(flag), grid, cure)


def _even_array(source: ArrayLike, flag: str, grid: Grid) -> Array:
    values = read_array(source, named(flag))
    if values.shape != grid.half:
        raise InputError("shape", f"{named(flag)} needs the layout of numpy.fft.rfftn, {grid.half}; got {values.shape}")
    mirrored = grid.mirrored(values)
    if (uneven := ~np.isclose(values, mirrored, rtol=1e-6, atol=0)).any():
        raise InputError("bad-spectrum", f"{named(flag)} differs between f and −f at {grid.name(grid.lowest(uneven))}")
    return values / 2 + mirrored / 2
