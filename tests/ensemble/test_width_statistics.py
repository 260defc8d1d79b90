import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.ensemble import one_input
from eftsym.ensemble.one_input import Stack
from eftsym.ensemble.width_statistics import sample_statistics
from eftsym.runtime.activations import compiled_activation

FUNCTIONS = {"relu": lambda z: np.where(z.real > 0, z, 0), "sin(x) + x/2 + 1/3": lambda z: np.sin(z) + z / 2 + 1 / 3}
VARIANCE, STEP = 1.3, 1e-30


def stack_of(formula, cw, cb):
    return Stack(compiled_activation(read_activation(formula)[1]), VARIANCE, cw, cb)


def explicit_batch(function, cw, cb, width, networks, generator):
    """The definitions, on networks with all their weights. A complex step in each parameter gives its gradient."""

    def outputs(parameters):
        z, rest = np.sqrt(VARIANCE) * parameters[0], parameters[1:].reshape(len(cw), width + 1, width, networks)
        for weight, bias, rows in zip(cw, cb, rest, strict=True):
            kernel = bias + weight * np.mean(function(z).real ** 2, axis=0)
            z = np.sqrt(bias) * rows[0] + np.sqrt(weight / width) * (rows[1:] * function(z)[:, None]).sum(axis=0)
        return z, kernel

    parameters = generator.standard_normal((1 + len(cw) * (width + 1), width, networks))
    (z, kernel), ntk = outputs(parameters), 0
    for index in np.ndindex(parameters.shape[:2]):
        moved = parameters.astype(complex)
        moved[index] += STEP * 1j
        gradient = outputs(moved)[0].imag / STEP
        ntk = ntk + gradient[:, None] * gradient
    i, j = np.nonzero(1 - np.eye(width))
    diagonal = ntk[j, j] - ntk[j, j].mean()
    return {
        "third cumulant": width**2 * np.mean((kernel - kernel.mean()) ** 3),
        "A": width * np.mean((ntk[i, i] - ntk[i, i].mean()) * diagonal),
        "B": width * np.mean(ntk[i, j] ** 2),
        "D": width * np.mean((z[i] ** 2 - np.mean(z**2)) * diagonal),
        "F": width * np.mean(z[i] * z[j] * ntk[i, j]),
    }


def mean_and_error(values):
    return np.mean(values), np.std(values) / np.sqrt(len(values))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(("formula", "cb"), [("relu", (0.0, 0.0)), ("sin(x) + x/2 + 1/3", (0.4, 0.1))])
def test_the_statistics_are_those_of_explicit_weights_and_gradients(formula, cb, depth):
    cw, cb, generator = (1.7, 0.9)[:depth], cb[:depth], np.random.default_rng(depth)
    explicit = [explicit_batch(FUNCTIONS[formula], cw, cb, 3, 2000, generator) for _ in range(60)]
    found = sample_statistics(stack_of(formula, cw, cb), width=3, batches=4000, networks=200, seed=1, stream=0)
    for name in explicit[0]:
        (expected, error), (mean, own_error) = map(mean_and_error, ([each[name] for each in explicit], found[name]))
        assert abs(mean - expected) < 4 * np.hypot(error, own_error), name
        assert error < (0.15 if formula == "relu" else 0.06) * abs(expected), name


def test_one_network_has_the_mean_over_its_unseen_weights():
    generator, stack, width = np.random.default_rng(0), stack_of("sin(2x) + 1/3", (1.7, 0.9), (0.4, 0.1)), 3
    start, seen, biases = generator.standard_normal((3, 1, width, 1))
    first = one_input.evaluated(stack, start)
    sums = one_input.first_sums(*map(np.square, first))
    second = one_input.evaluated(stack, one_input.second_points(stack, sums, seen, biases))
    found = np.ravel(one_input.after_two_layers(stack, sums, seen, *second))

    (values, slopes), (next_values, next_slopes) = np.squeeze([first, second])
    unit, (weights, last) = values / np.linalg.norm(values), generator.standard_normal((2, 400_000, width, width))
    weights += (seen[0] - weights @ unit[:, None]) * unit
    pulled = np.sqrt(1.7 / width) * weights * slopes
    ntk = (0.4 + 1.7 * np.mean(values**2)) * np.eye(width) + VARIANCE * pulled @ pulled.mT
    pulled, kernel = np.sqrt(0.9 / width) * last * next_slopes, 0.1 + 0.9 * np.mean(next_values**2)
    ntk, z = kernel * np.eye(width) + pulled @ ntk @ pulled.mT, np.sqrt(0.9 / width) * last @ next_values
    one, other, crossed = ntk[:, 0, 0], ntk[:, 1, 1], ntk[:, 0, 1]
    explicit = one, (one - found[1]) * (other - found[1]), crossed**2, z[:, 0] * z[:, 1] * crossed
    assert found[0] == pytest.approx(kernel)
    for value, (mean, error) in zip(found[1:], map(mean_and_error, explicit), strict=True):
        assert value == pytest.approx(mean, abs=4 * error)
        assert error < 0.02 * abs(mean)


@pytest.mark.parametrize("width", [1, 2, 16])
def test_the_third_cumulant_of_critical_relu_is_exact_at_every_width_and_in_small_batches(width):
    second, third = (1 + 5 / width) ** 2, (1 + 15 / width + 44 / width**2) ** 2
    stack = stack_of("relu", (2.0, 2.0), (0.0, 0.0))
    found = sample_statistics(stack, width=width, batches=100_000, networks=4 if width > 2 else 32, seed=2, stream=0)
    mean, error = mean_and_error(found["third cumulant"] / VARIANCE**3)
    assert mean == pytest.approx(width**2 * (third - 3 * second + 2), abs=4 * error)
    assert error < 0.1 * mean


def test_the_shift_of_the_square_is_exact():
    """For σ = x², K̂ is mean z⁴ after one layer, and the NTK's mean after two is linear in 1/n."""
    stack = Stack(compiled_activation(read_activation("x^2")[1]), 1.0, (1.0, 1.0), (0.0, 0.0))
    # E H_ii = 3 E K̂² + 4 E K̂ (K̂ + 4 mean z²) + 32 mean z⁶/n, where Var z⁴ = 96, Cov(z⁴, z²) = 12 and E z⁶ = 15.
    expected = 7 * 96 + 16 * 12 + 32 * 15
    mean, error = mean_and_error(
        sample_statistics(stack, width=16, batches=20_000, networks=8, seed=3, stream=0)["shift"]
    )
    assert mean == pytest.approx(expected, abs=4 * error)
    assert error < 0.02 * expected


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(3, 300), st.integers(0, 2**32))
def test_a_batch_does_not_depend_on_the_threads_or_the_other_batches(width, networks, seed):
    stack, shared = stack_of("relu", (2.0, 1.0), (0.1, 0.2)), {"width": width, "networks": networks, "seed": seed}
    few = sample_statistics(stack, batches=5, stream=0, threads=1, **shared)
    many = sample_statistics(stack, batches=40, stream=0, threads=3, **shared)
    assert all(np.array_equal(few[name], many[name][:5]) for name in few)
