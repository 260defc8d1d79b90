import numpy as np
import pytest
import sympy

from eftsym.api.inputs import read_activation
from eftsym.checks import sphere
from eftsym.checks.design import Design
from eftsym.checks.statistics import all_hold, z_limit
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.sphere.network import CalibratedStack


def findings(formula, bias=0, seed=0, width=512, networks=1000):
    activation, bias = read_activation(formula)[1], sympy.Rational(bias)
    design = Design(width=width, networks=networks, depth=8, seed=seed)
    return sphere.SphereExperiment(activation, bias, DepthKernel(activation, bias), design).check_sphere()


def holds(checks):
    return all_hold(checks, z_limit(20, 1000))


def test_the_masses_are_those_of_the_square():
    # κ_1 = (1 + 2u²)/3 = 5/9 + (4/9) P_2.
    masses = sphere.exact_masses(CalibratedStack(read_activation("x^2")[1], sympy.S.Zero, 1))
    assert masses == pytest.approx([4 / 9, 0, 4 / 9, 0], abs=1e-5)


@pytest.mark.parametrize("formula", ["relu", "tanh", "sigmoid"])
@pytest.mark.parametrize(("factor", "expected"), [(1, True), (0.98, False)])
def test_a_mass_that_is_off_by_two_percent_fails(monkeypatch, formula, factor, expected):
    right = sphere.exact_masses
    monkeypatch.setattr(sphere, "exact_masses", lambda network: np.multiply(right(network), [1, factor, 1, 1]))
    assert holds(findings(formula).checks) == expected


def test_a_gradient_that_is_off_by_five_percent_fails(monkeypatch):
    monkeypatch.setattr(sphere, "gradient_variance", lambda slope: 2.1 * slope)
    *spectrum, gradient = findings("tanh").checks
    assert holds(spectrum)
    assert not holds([gradient])


@pytest.mark.parametrize(("formula", "bias"), [("relu", 0), ("gelu", "1/5"), ("x", "1/5")])
def test_z_scores_are_standard_over_seeds(formula, bias):
    scores = np.array([[check.z for check in findings(formula, bias, seed, 128, 100).checks] for seed in range(20)])
    assert scores.shape == (20, 5)
    assert 0.7 < np.sqrt(np.mean(scores**2)) < 1.2


def test_a_kernel_too_sharp_for_the_nodes_raises_no_alarm():
    assert holds(findings("sin(5x)").checks)


@pytest.mark.parametrize(
    ("formula", "count", "reason"), [("sign(x)", 4, "infinite"), ("exp(3x)", 0, "too noisy"), ("2", 0, "constant")]
)
def test_what_cannot_be_sampled_is_left_out_with_a_note(formula, count, reason):
    found = findings(formula, networks=100)
    assert len(found.checks) == count
    assert reason in found.notes[0]
