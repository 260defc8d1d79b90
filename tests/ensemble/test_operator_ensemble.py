import math

import numpy as np
import pytest
import sympy
from scipy import stats

from eftsym.core.vocabulary import x
from eftsym.ensemble.operator import Ensemble
from eftsym.ensemble.operator_draws import Draws
from eftsym.ensemble.operator_layers import Architecture
from eftsym.runtime.activations import compiled

NETWORKS = 3000


def ensemble_of(shape):
    half = (*shape[:-1], shape[-1] // 2 + 1)
    cr = np.full(half, 1.5)
    cr[..., 1] = 0
    return Ensemble(compiled(sympy.tanh(x)), Architecture(shape, cr, 0.5, 0.1, 0.25), np.full(half, 0.2))


def explicit_networks(ensemble, width, depth, generator):
    """With every weight matrix drawn; R is the transform of a real, white convolution kernel."""
    layer, shape = ensemble.architecture, ensemble.architecture.shape
    axes, size = tuple(range(-len(shape), 0)), math.prod(shape)
    field, perturbation = generator.normal(size=(2, NETWORKS, width, *shape))
    field *= math.sqrt(0.2 * size)
    for _ in range(depth):
        white = generator.normal(size=(NETWORKS, width, width, *shape))
        spectral = np.fft.rfftn(white, axes=axes, norm="ortho") * np.sqrt(layer.cr / width)
        pointwise = generator.normal(size=(NETWORKS, width, width)) * math.sqrt(layer.cw / width)
        before = np.stack([field, field, perturbation])
        activated = np.concatenate([np.tanh(before[:1]), before[1:] / np.cosh(field) ** 2])
        mixed = np.einsum("nij...,vnj...->vni...", spectral, np.fft.rfftn(activated, axes=axes))
        after = np.fft.irfftn(mixed, shape, axes) + np.einsum("nij,vnj...->vni...", pointwise, activated)
        field, scaled, perturbation = after + math.sqrt(layer.residual) * before
        field += math.sqrt(layer.cb) * generator.normal(size=(NETWORKS, width, *[1] * len(shape)))
    z, t, p = (np.fft.rfftn(each, axes=axes, norm="forward") for each in (field, scaled, perturbation))
    spectra = {"kernel": abs(z) ** 2, "overlap": (z * t.conj()).real, "perturbation": abs(p) ** 2}
    return {name: values.mean(axis=1).reshape(NETWORKS, -1) for name, values in spectra.items()}


@pytest.mark.parametrize(("shape", "width", "tangents"), [((6,), 2, True), ((4, 4), 4, True), ((2,), 18, False)])
def test_the_law_is_that_of_explicit_weights(shape, width, tangents):
    ensemble = ensemble_of(shape)
    ours = ensemble.sample(
        np.eye(ensemble.start.size), width=width, depth=2, networks=NETWORKS, seed=1, tangents=tangents
    )
    theirs = explicit_networks(ensemble, width, 2, np.random.default_rng(2))
    for name in ours.keys() & theirs.keys():
        first, second = (np.column_stack([each, each.sum(axis=1)]) for each in (ours[name][:, 2], theirs[name]))
        assert stats.ks_2samp(first, second).pvalue.min() > 1e-4, name


def test_a_network_depends_on_neither_threads_nor_the_others():
    ensemble = ensemble_of((64,))
    few, many = (
        ensemble.sample(np.ones((33, 1)), width=64, depth=2, networks=networks, seed=3, threads=threads)["kernel"]
        for networks, threads in ((20, 1), (50, 2))
    )
    assert (few == many[:20]).all()


def test_draws_are_standard_normal_and_new_each_time():
    draws = Draws(0, 0, slice(0, 4))
    first, second = draws.normal(5001), draws.normal(5001)
    assert stats.kstest(first.ravel(), "norm").pvalue > 1e-3
    assert abs(np.corrcoef(np.concatenate([first, second])) - np.eye(8)).max() < 0.06
