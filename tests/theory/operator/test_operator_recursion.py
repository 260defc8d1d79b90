import math
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.api.operator_inputs import read_input_spectrum, read_operator
from eftsym.theory.operator import path_vertex, transfer
from eftsym.theory.operator.linearisation import Linearisation
from eftsym.theory.operator.real_inputs import Functions
from eftsym.theory.operator.recursion import layers_of
from eftsym.theory.operator.response import Spectrum, pair_response, respond
from eftsym.theory.operator.vertex import vertices
from eftsym.theory.signal.grid import Grid

shapes = st.lists(st.integers(1, 7), min_size=1, max_size=3).map(tuple)


def operator_of(formula, shape, kmax, **weights):
    return read_operator(read_activation(formula)[1], Grid(shape), kmax, **weights)


def layers(operator, start, depth):
    start = read_input_spectrum(start, operator) if isinstance(start, str) else start
    return list(islice(layers_of(operator, start), depth + 1))


def random_spectrum(grid, seed):
    return abs(grid.modes(np.random.default_rng(seed).normal(size=grid.shape))) ** 2


@given(shapes, st.integers(0, 99))
def test_half_layout_matches_the_whole_transform(shape, seed):
    grid, field = Grid(shape), np.random.default_rng(seed).normal(size=shape)
    power = abs(np.fft.fftn(field, norm="forward")) ** 2
    half = power[..., : grid.half[-1]]
    assert grid.whole(half) == pytest.approx(power)
    assert grid.total(half) == pytest.approx(power.sum())
    assert grid.whole(grid.covariance(half)) == pytest.approx(np.fft.ifftn(power, norm="forward").real)


@given(shapes, st.integers(0, 99))
@settings(max_examples=20)
def test_multinomial_series_agrees_with_pair_kernels(shape, seed):
    grid, activation = Grid(shape), read_activation("1 + x - x^2/2 + x^3/3")[1]
    kernel = Spectrum(random_spectrum(grid, seed), 0.0)
    series, pairs = respond(activation, grid, kernel), pair_response(activation, grid, kernel)
    for name in ("reduced", "parallel", "perpendicular"):
        assert getattr(series, name).values == pytest.approx(getattr(pairs, name).values, rel=1e-11, abs=1e-12)


def test_relu_follows_the_arc_cosine_kernel():
    (layer,) = layers(operator_of("relu", (9, 6), 2), "0.1/(1+f)", 0)
    grid = layer.operator.grid
    covariance = np.fft.ifftn(grid.whole(layer.kernel.values), norm="forward").real
    angle = np.arccos(covariance / covariance[0, 0])
    value = layer.variance * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi)
    for spectrum, lags in ((layer.response.reduced, value), (layer.response.perpendicular, 0.5 - angle / (2 * np.pi))):
        assert abs(grid.whole(spectrum.values) - np.fft.fftn(lags, norm="forward").real).max() <= spectrum.error < 1e-12


def test_a_kink_keeps_the_zeros_of_a_sublattice():
    last = layers(operator_of("relu", (24,), 12, cr=2), "1 if f == 4 else 0", 3)[-1]
    assert np.flatnonzero(last.kernel.values).tolist() == [0, 4, 8, 12]
    assert np.flatnonzero(~np.isnan(last.chi_parallel(last.response.parallel)[0])).tolist() == [0, 4, 8, 12]


@pytest.mark.parametrize(
    ("shape", "kmax", "cw"), [((15,), 4, 0), ((20, 22), 3, 0), ((16, 17), 3, 0.3), ((6, 5, 8), 2, 1)]
)
def test_spectral_radius_is_that_of_the_explicit_matrix(shape, kmax, cw):
    (layer,) = layers(operator_of("relu", shape, kmax, cr="3/(1+f)", cr0=0, cw=cw, residual=0.25), "1/(1+f^2)", 0)
    grid, modes = layer.operator.grid, np.indices(shape).reshape(len(shape), -1)
    differences = tuple((axis[:, None] - axis) % n for axis, n in zip(modes, shape, strict=True))
    matrix = grid.whole(layer.response.perpendicular.values)[differences] * grid.whole(layer.operator.weights).ravel()
    assert layer.spectral_radius[0] == pytest.approx(0.25 + np.linalg.eigvals(matrix).real.max(), rel=1e-11)
    step = transfer.carried(layer.operator, layer.response.perpendicular.values, grid.at_origin(1))
    assert layer.published_gain[0] == pytest.approx(grid.total(step))


def test_real_inputs_follow_the_explicit_covariance():
    operator = operator_of("x + x^2", (3, 4), 1, cr="1/(1+f)", cw=0.5, cb=0.1, residual=0.25)
    values = 0.4 * np.random.default_rng(1).normal(size=(2, 3, 4))
    fourier = np.kron(np.fft.fft(np.eye(3)), np.fft.fft(np.eye(4)))
    covariance, cr = values.reshape(2, -1).T @ values.reshape(2, -1) / 2, operator.grid.whole(operator.cr).ravel()

    def power(matrix):
        return np.diag(fourier @ matrix @ fourier.conj().T).real / 144

    for layer in layers(operator, Functions(values), 3):
        assert operator.grid.whole(layer.kernel.values).ravel() == pytest.approx(power(covariance), rel=1e-11)
        pairs = covariance + 2 * covariance**2 + np.outer(np.diag(covariance), np.diag(covariance))
        spectral = ((fourier.conj().T * cr * power(pairs)) @ fourier).real
        covariance = spectral + 0.5 * pairs + 0.1 + 0.25 * covariance


def test_vertex_of_a_linear_network_grows_by_one_for_each_layer():
    found = vertices(layers(operator_of("x", (4, 5), 2), "1/(1+f)", 3))
    assert found.paths is None
    for depth, spectrum in enumerate(found.spectra):
        assert spectrum.values == pytest.approx((depth + 1) * found.spectra[0].values, rel=1e-12)


def test_vertex_of_a_constant_field_is_the_dense_one():
    # For x² at variance 1: K′ = 3, E σ⁴ − (E σ²)² = 96, and 2 K′² from the Gaussian part.
    assert vertices(layers(operator_of("x^2", (6,), 2), "f == 0", 1)).spectra[1].values[0] == pytest.approx(96 + 18)


@pytest.mark.parametrize("residual", [0, 0.3])
def test_wick_and_sampled_paths_agree(residual):
    theory = layers(operator_of("x + x^2/2 + x^3/3", (4, 3), 1, cr=0.6, cw=0.2, residual=residual), "0.02/(1+f)", 3)
    gaussian = theory[3].kernel.values ** 2 * (1 + theory[3].operator.grid.is_own_mirror)
    exact, sampled = vertices(theory).spectra[3].values - gaussian, path_vertex.excess_vertices(theory, 60_000, 0, 1)[3]
    assert (abs(exact - sampled.values) < 4 * sampled.error).all()
    assert (sampled.error < 0.06 * exact).all()


def test_a_jump_has_an_infinite_radius_and_a_finite_kernel():
    (layer,) = layers(operator_of("sign(x)", (8,), 2), "1/(1+f)", 0)
    grid = layer.operator.grid
    covariance = grid.covariance(layer.kernel.values)
    expected = grid.spectrum(2 / np.pi * np.arcsin(covariance / covariance[0]))
    assert layer.response.reduced.values == pytest.approx(expected)
    assert layer.spectral_radius[0] == math.inf


@pytest.mark.parametrize("formula", ["sign(x)", "heaviside(x - 1/2)"])
def test_the_linearisation_at_a_jump_is_the_derivative_of_the_kernel(formula):
    operator = operator_of(formula, (8,), 3)
    kernel, change = 1 / np.arange(1, 6), np.array([0.3, -1, 0.5, 0.2, 0])
    above, below = (layers(operator, kernel + step * change, 1)[1].kernel.values for step in (1e-5, -1e-5))
    assert Linearisation(layers(operator, kernel, 0)[0])(change) == pytest.approx((above - below) / 2e-5, abs=1e-8)
