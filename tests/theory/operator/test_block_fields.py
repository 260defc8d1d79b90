import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.theory.operator.block_fields import sample_run
from eftsym.theory.operator.block_scales import critical_factors
from eftsym.theory.operator.blocks import Block, Pointwise
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.recursion import layers_of
from eftsym.theory.signal.grid import Grid

GRID = Grid((12,))
STORED = np.array([2.0, 3, 2, 1, 0, 0, 0])


def gaussian_fields(count, rng, spectrum=1 / 12):
    white = GRID.modes(rng.standard_normal((2, 1, count, 12)))
    return GRID.fields(white * np.sqrt(12 * spectrum))


@settings(max_examples=15)
@given(st.floats(0, 2), st.floats(0, 1), st.floats(0, 1.5))
def test_a_linear_block_adds_the_powers_of_its_branches(cw, cb, gate):
    rng = np.random.default_rng(0)
    block = Block(GRID, STORED, (0,), Pointwise(cw, cb, gate), None, None)
    before, after = sample_run([block], gaussian_fields(16384, rng), 16384, rng).spectra
    expected = (np.array([1.0, 3, 2, 1, 0, 0, 0]) + cw + gate**2) * before + GRID.at_origin(cb)
    np.testing.assert_allclose(after, expected, rtol=0.05, atol=1e-12)


def test_without_a_gate_the_samples_follow_the_gaussian_recursion():
    rng, (_, activation) = np.random.default_rng(1), read_activation("tanh")
    block = Block(GRID, STORED, (0,), Pointwise(0.5, 0.1), activation, None)
    run = sample_run([block] * 4, gaussian_fields(32768, rng), 32768, rng)
    operator = Operator(read_activation("tanh(tanh(x))")[1], GRID, 3, block.cr, 0.5, 0.1)
    layers = layers_of(operator, operator.fresh_spectrum(run.spectra[0]))
    for spectrum, layer in zip(run.spectra[1:], layers, strict=False):
        np.testing.assert_allclose(spectrum, layer.response.reduced.values, rtol=0.04)


def test_a_pointwise_relu_block_is_critical_at_hes_scale():
    rng = np.random.default_rng(2)
    block = Block(GRID, 0 * STORED, (0,), Pointwise(1 / 3), read_activation("relu")[1], None)
    factors = critical_factors([block] * 3, gaussian_fields(8192, rng), 8192, rng)
    assert factors[:, 0] == pytest.approx(6**0.5, rel=0.02)
