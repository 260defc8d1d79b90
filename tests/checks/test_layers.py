import pytest
import sympy

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.checks.design import Design
from eftsym.checks.layers import LayerExperiment
from eftsym.checks.statistics import z_limit
from eftsym.theory.signal.propagation import flow

SMALL = {"width": 128, "samples": 200, "depth": 3, "threads": 1}


@pytest.mark.parametrize(
    ("formula", "flags"),
    [("tanh", {"cw": "2,1,3", "cb": 0.1, "variance": 4}), ("relu", {"cw": 1.5, "cb": 0.2})],
)
def test_the_theory_passes(formula, flags):
    result = eftsym.verify(formula, **flags, **SMALL)
    assert result.passed
    assert sum("vertex" in check.name for check in result.checks) == 3


def failures(change):
    activation = read_activation("tanh")[1]
    states = flow(activation, [sympy.S(2)] * 3, [sympy.S.Zero] * 3, sympy.S.One).states
    wrong = [change(layer, state) for layer, state in enumerate(states)]
    checks = LayerExperiment(activation, [2.0] * 3, [0.0] * 3, wrong, Design(128, 1000, 3, 0, 1)).run().checks
    return {check.name for check in checks if abs(check.z) > z_limit(len(checks), 1000)}


@pytest.mark.parametrize("factor", ["0.8", "1.2"])
def test_a_vertex_off_by_a_fifth_fails(factor):
    found = failures(lambda layer, state: state._replace(vertex=state.vertex * float(factor)))
    assert found == {"one step: vertex", "depth: vertex at layer 2", "depth: vertex at layer 3"}


def test_a_variance_off_by_a_hundredth_fails():
    found = failures(lambda layer, state: state._replace(variance=state.variance * float("1.01" if layer == 3 else 1)))
    assert found == {"depth: variance at layer 3"}


def test_heavy_tails_are_admitted():
    result = eftsym.verify("exp(x)", cw=0.1, **SMALL)
    assert result.passed
    assert all(check.name.startswith(("one step: variance", "one step: NTK")) for check in result.checks)
    assert "vertex is not checked" in str(result)


def test_a_claim_needs_unit_variance():
    with pytest.raises(eftsym.InputError, match="unit variance"):
        eftsym.verify("tanh", cw=2, claim="sparse")


def test_a_slope_too_narrow_to_be_sampled_raises_no_false_alarm():
    result = eftsym.verify("tanh", variance=1e12, depth=1, samples=100)
    assert result.passed
    assert any("too narrow" in note for note in result.notes)
