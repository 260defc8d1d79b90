"""The CUDA kernels, launched by the real host code, against Numba's."""

import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from eftsym.activation.activation import analyse
from eftsym.activation.reading import read_formula
from eftsym.codegen.gegenbauer import gegenbauer_module
from eftsym.core.errors import InputError, UndecidedError
from eftsym.ensemble.dense import _KERNELS, sample_pairs
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.runtime import backends, gegenbauer, harmonics
from eftsym.runtime.activations import compiled
from eftsym.runtime.kernels import generated_module, kernels_module
from eftsym.runtime.layer_maps import iterate
from eftsym.runtime.moments import depth_moments
from eftsym.runtime.operator_series import operator_series
from eftsym.runtime.tables import CorrelationTable
from eftsym.theory.signal.kernel_table import layer_map_data

RANDOM = np.random.default_rng(7).uniform(-1, 1, 1500)
NEW_FORMULA = "x*tanh(x) + sin(x)/3"


def gegenbauer_table(lmax, dim, u):
    return generated_module(gegenbauer_module, backends.target()).gegenbauer(lmax, dim, u)


def expression(formula):
    return read_formula(formula).expression


def on(backend, work):
    with backends.chosen(backend):
        result = work()
        assert backends.used() == backend
        return result


def networks(formula=NEW_FORMULA, gap=0.3, width=150, cw=1.2):
    shape = {"width": width, "networks": 9, "seed": 2**40 + 3, "stream": 5}
    samples = sample_pairs(
        expression(formula), plain_stack(5, dense(cw, 0.1), dense(1, 0)), variance=1.5, gap=gap, **shape
    )
    return np.array([samples.variance_a, samples.variance_b, samples.gap])


def kappa_gaps():
    data = layer_map_data(analyse(expression("relu")), expression("1/10"))
    return iterate(data, np.abs(RANDOM) ** 9, RANDOM < 0, 12)


def table():
    return CorrelationTable.fit(lambda t, negative: np.sqrt(2 - t if negative else t))


@pytest.mark.parametrize(
    "formula",
    [
        NEW_FORMULA,
        "erf(x)*softplus(x) + abs(x)^1.3*sigmoid(x) + atan(x) + asinh(x)/(1 + x^2)^3",
        "sin(x)/x if x < 1/2 else floor(x)*exp(-x) - 1/x^3",
    ],
)
def test_activations_and_slopes(cupy, formula):
    sigma = compiled(expression(formula))
    points = np.append(20 * RANDOM, [0, -0.0, 5e-324, 1e-200, 3e9, -1e22, 1e100, np.inf, -np.inf, np.nan]).reshape(
        2, -1
    )
    for function in (sigma.activation, sigma.derivative):
        found = function(cupy.asarray(points).T)
        assert isinstance(found, cupy.ndarray)
        assert_allclose(found.get(), function(points.T), rtol=1e-14, atol=1e-15)


STEPS = {
    "layers": (kappa_gaps, 1e-13, 0),
    "table": (lambda: table()(np.append(RANDOM, [-1, 1])), 1e-15, 1e-15),
    "gegenbauer": (lambda: gegenbauer_table(300, 3, RANDOM[:130]), 0, 1e-14),
    "degree zero": (lambda: gegenbauer_table(0, 3, RANDOM[:3]), 0, 0),
    "projection": (lambda: gegenbauer.project(21, 2, np.abs(RANDOM), RANDOM / 1500, 1e-3), 0, 1e-14),
    "powers": (lambda: gegenbauer.from_powers(140, 5, np.abs(RANDOM[:301])), 1e-13, 0),
    "moments": (lambda: depth_moments([1.01, 0.3, 2, 5], np.arange(140), 3, 0.9), 1e-13, 0),
    "one moment": (lambda: depth_moments([1.01], [0, 7], 3), 1e-15, 0),
    "series": (lambda: operator_series([0.1, 1, -2, 0.5], 0.1 * np.outer([3, 1, 0, 1], [2, 1, 1])), 0, 1e-13),
    "harmonics": (lambda: harmonics.synthesise(RANDOM[:144], 13), 0, 1e-12),
    "sampler": (networks, 1e-12, 0),
    "close inputs": (lambda: networks(gap=1e-40), 1e-11, 0),
    "one neuron": (lambda: networks(width=1), 1e-9, 0),
    "overflow": (lambda: networks(cw=1e100), 1e-11, 0),
}


@pytest.mark.parametrize("name", STEPS)
def test_each_step_matches_numba(cupy, name):
    work, relative, absolute = STEPS[name]
    assert_allclose(on("cupy", work), on("numba", work), rtol=relative, atol=absolute, equal_nan=False)


@pytest.mark.parametrize("name", ["gegenbauer", "projection", "powers", "harmonics", "close inputs"])
def test_the_order_of_threads_changes_no_bit(stand_in, name):
    forwards = on("cupy", STEPS[name][0])
    stand_in.card.backwards = True
    assert_array_equal(on("cupy", STEPS[name][0]), forwards)


@pytest.mark.parametrize(
    ("name", "kernel", "memory"), [("layers", "iterate_layers", 60_000), ("sampler", "draw", 90_000)]
)
def test_a_job_larger_than_the_card_is_tiled_over_two_streams(stand_in, name, kernel, memory):
    whole = on("cupy", STEPS[name][0])
    launches = stand_in.card.launches[kernel]
    stand_in.card.reset()
    stand_in.card.memory = stand_in.card.in_use + memory
    assert_array_equal(on("cupy", STEPS[name][0]), whole)
    assert stand_in.card.launches[kernel] >= 4 * launches > 0
    assert len(stand_in.card.streams) == 2


@settings(max_examples=15)
@given(width=st.integers(4, 400), gap=st.floats(0, 1.9))
def test_the_sampler_at_any_width_and_gap(cupy, width, gap):
    work = partial(networks, gap=gap, width=width)
    assert_allclose(on("cupy", work), on("numba", work), rtol=1e-9, atol=1e-280, equal_nan=False)


def test_an_activation_that_has_run_can_be_sent_to_a_worker():
    sigma = compiled(expression(NEW_FORMULA))
    expected = sigma.activation(RANDOM)
    assert_array_equal(pickle.loads(pickle.dumps(sigma)).activation(RANDOM), expected)


def test_a_card_too_small_for_one_network_says_so(stand_in):
    stand_in.card.memory = stand_in.card.in_use + 2000
    with pytest.raises(UndecidedError, match="too little free memory"):
        on("cupy", networks)


def test_more_rows_than_a_grid_holds(stand_in, monkeypatch):
    whole = on("cupy", networks)
    monkeypatch.setattr(kernels_module("cupy", *_KERNELS), "MOST_ROWS", 2)
    assert_array_equal(on("cupy", networks), whole)


@pytest.mark.parametrize("wrong", [1.5, np.nan])
def test_a_wrong_correlation_is_named(cupy, wrong):
    with pytest.raises(InputError, match=f"got the correlation {wrong}"):
        on("cupy", lambda: table()(cupy.asarray(np.append(RANDOM, wrong))))
