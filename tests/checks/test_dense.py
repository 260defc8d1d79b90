import numpy as np
import pytest
import scipy.stats
import sympy

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.checks.dense import DenseExperiment
from eftsym.checks.design import Design
from eftsym.checks.statistics import all_hold, estimate, z_limit
from eftsym.numerics.wide import Correlation
from eftsym.theory.signal.depth_kernel import DepthKernel

SMALL = {"width": 128, "samples": 100, "depth": 4}


class KernelOffBy(DepthKernel):
    def __init__(self, activation, factor, in_gap):
        super().__init__(activation, sympy.S.Zero)
        self.factor, self.in_gap = factor, in_gap

    def step(self, u):
        image, slope, error = super().step(u)
        gap = self.factor * image.gap if self.in_gap else 1 - self.factor * image.value
        return Correlation.from_gap(gap), slope, error


@pytest.mark.parametrize("formula", ["relu", "tanh", "exp(x)"])
@pytest.mark.parametrize(("factor", "in_gap", "holds"), [(1, False, True), (0.99, False, False), (0.99, True, False)])
def test_a_kernel_that_is_off_by_one_percent_fails(formula, factor, in_gap, holds):
    activation = read_activation(formula)[1]
    design = Design(width=256, networks=500, depth=1, seed=1)
    findings, _ = DenseExperiment(activation, sympy.S.Zero, KernelOffBy(activation, factor, in_gap), design).run()
    assert all_hold(findings.checks, z_limit(len(findings.checks), design.networks)) == holds


@pytest.mark.parametrize("formula", ["relu", "gelu", "x**3", "exp(x)", "sign(x)"])
def test_z_scores_are_standard_over_seeds(formula):
    runs = [eftsym.verify(formula, seed=seed, **SMALL) for seed in range(12)]
    scores = np.array([check.z for run in runs for check in run.checks])
    assert all(run.passed for run in runs)
    assert 0.7 < np.sqrt(np.mean(scores**2)) < 1.2


@pytest.mark.parametrize(
    ("formula", "claim", "passed", "seen"),
    [
        ("gelu", "low-disorder", False, "high-disorder"),
        ("gelu", "high-disorder", True, "high-disorder"),
        ("Phi(x)", "high-disorder", False, "low-disorder"),
        ("relu", "sparse", True, "unresolved"),
        ("relu6", "sparse", False, "unresolved"),
    ],
)
def test_claims(formula, claim, passed, seen):
    result = eftsym.verify(formula, claim=claim, **SMALL)
    assert (result.passed, result.regime_sampled) == (passed, seen)


@pytest.mark.parametrize("formula", ["2", "x", "sin(x)/x", "sqrt(abs(x))", "exp(3x)"])
def test_awkward_formulas_pass(formula):
    assert eftsym.verify(formula, bias=0.2, **SMALL).passed


def test_drift_and_heavy_tails_are_explained():
    assert "drifts" in " ".join(eftsym.verify("gelu", samples=20).notes)
    assert "Heavy tails" in " ".join(eftsym.verify("exp(x)", **SMALL).notes)


@pytest.mark.parametrize("formula", ["gelu", "exp(x)"])
def test_threads_do_not_change_a_bit(formula):
    one, three = (eftsym.verify(formula, threads=threads, width=256, samples=150, depth=2) for threads in (1, 3))
    assert one.to_dict() == three.to_dict()


@pytest.mark.parametrize(("checks", "networks"), [(1, 10), (20, 100), (14, 1000)])
def test_the_limit_is_students(checks, networks):
    assert z_limit(checks, networks) == pytest.approx(scipy.stats.t.isf(0.0005 / checks, networks - 1), rel=1e-8)


def test_the_error_falls_with_the_root_of_the_sample():
    values = np.random.default_rng(0).exponential(size=160_000)
    assert estimate(values[:10_000]).error / estimate(values).error == pytest.approx(4, rel=0.06)


def test_the_plot_is_written(tmp_path):
    eftsym.verify("tanh", plot=tmp_path / "checks.pdf", **SMALL)
    assert (tmp_path / "checks.pdf").read_bytes().startswith(b"%PDF")
