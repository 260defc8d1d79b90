import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.checks import expansion
from eftsym.checks.design import Design
from eftsym.checks.statistics import Findings, twice_extrapolated, z_limit
from eftsym.gaussian.dual import SECOND_MOMENT, dual_of

FIVE = "third cumulant", "A", "B", "D", "F"
LIMIT = z_limit(40, 700)
SMALL = {"width": 128, "samples": 60, "depth": 2}


def findings_of(formula, samples=700, seed=0, width=512, cw=None):
    activation, findings = read_activation(formula)[1], Findings()
    cw = sympy.Rational(cw or 1 / float(dual_of(activation).mean(SECOND_MOMENT, 1.0)))
    design = Design(width, samples, 2, seed, 1)
    expansion.ExpansionExperiment(activation, [cw] * 2, [sympy.S.Zero] * 2, sympy.S.One, design).check(findings)
    return findings


def row(name):
    return name if name == "third cumulant" else f"NTK's {name}"


def plant(patch, name, factor):
    """Into what the theory returns, at every layer."""
    cumulants, tangents = expansion.cumulants, expansion.tangents

    def wrong_cumulants(*arguments):
        found = cumulants(*arguments)
        return found._replace(columns=found.columns | {(3, 2): [factor * each for each in found.columns[3, 2]]})

    def wrong_tangents(*arguments):
        found = tangents(*arguments)
        return found._replace(**{name: [factor * each for each in getattr(found, name)]})

    if name == "third cumulant":
        patch.setattr(expansion, "cumulants", wrong_cumulants)
    else:
        patch.setattr(expansion, "tangents", wrong_tangents)


@pytest.mark.parametrize("formula", ["relu", "tanh", "gelu", "erf(x)", "elu", "silu", "sin(x)"])
def test_at_the_defaults_the_theory_passes_and_would_fail_at_layer_2_if_off_by_a_fifth(formula):
    checks = {check.name: check for check in findings_of(formula).checks}
    assert len(checks) == 11
    assert all(abs(check.z) < LIMIT for check in checks.values())
    for name in FIVE:
        check = checks[f"depth: {row(name)} at layer 2"]
        assert all(abs(check.sampled - factor * check.theory) > LIMIT * check.error for factor in (0.8, 1.2)), name


@pytest.mark.parametrize("factor", [0.8, 1.2])
@pytest.mark.parametrize("name", [*FIVE, "shift"])
def test_a_planted_fault_fails_its_own_rows_and_no_other(monkeypatch, name, factor):
    plant(monkeypatch, name, factor)
    result = eftsym.verify("tanh", **SMALL | {"samples": 120})
    failed = {check.name for check in result.checks if abs(check.z) > result.z_limit}
    assert not result.passed
    assert failed == {f"depth: {row(name)} at layer 2"} | ({f"one step: {row(name)}"} if name in FIVE else set())


def test_any_initialization_is_checked(monkeypatch):
    flags = {"cw": "2,1", "cb": "0.1,0.3", "variance": 3, **SMALL}
    assert eftsym.verify("gelu", **flags).passed
    plant(monkeypatch, "D", 1.2)
    assert not eftsym.verify("gelu", **flags).passed


def test_one_layer_has_only_the_rows_of_one_step():
    result = eftsym.verify("tanh", bias=0.3, **SMALL | {"depth": 1})
    assert result.passed
    assert [check.name for check in result.checks[-5:]] == [f"one step: {row(name)}" for name in FIVE]


def test_z_scores_are_no_wider_than_standard_over_seeds():
    scores = [
        check.z for name in ("relu", "tanh") for seed in range(12) for check in findings_of(name, 40, seed).checks
    ]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.2


@pytest.mark.parametrize("formula", ["step(x - 1)", "exp(-6x^2)", "exp(-4(x - 1)^2)"])
def test_a_series_that_narrow_networks_leave_raises_no_alarm(formula):
    checks = findings_of(formula).checks
    assert checks[-1].name.startswith("depth")
    assert all(abs(check.z) < LIMIT for check in checks)


@pytest.mark.parametrize(
    ("formula", "flags", "rows", "words"),
    [
        ("sign(x)", {}, 0, "the third cumulant, because σ² hardly varies"),
        ("floor(x)", {}, 2, "A, B, D, F and shift, because the NTK is infinite"),
        ("abs(x)^0.7", {}, 2, "a mean of σ′⁴ diverges"),
        ("sqrt(relu(x))", {}, 2, "the NTK is infinite"),
        ("exp(x)", {}, 0, "neurons too rare"),
        ("exp(x^2/10)", {}, 0, "the moments diverge"),
        ("exp(x/4)", {}, 5, "diverge at a finite width"),
        ("relu", {"width": 32}, 5, "too large for the width 32"),
        ("relu", {"cw": 1e-40}, 0, "must be from 1e-30"),
        ("relu", {}, 11, "“depth: NTK's shift at layer 2”: the value is near 0"),
        ("sin(x)", {}, 11, "“one step: NTK's A”, “one step: NTK's D”, “depth: third cumulant"),
    ],
)
def test_what_is_left_out_or_blunt_is_admitted(formula, flags, rows, words):
    findings = findings_of(formula, 20, **flags)
    assert len(findings.checks) == rows
    assert words in " ".join(findings.notes)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(2, 50), st.lists(st.floats(-50, 50), min_size=3, max_size=3))
def test_a_parabola_is_extrapolated_exactly_and_a_cubic_within_its_error(narrowest, terms):
    def found(coefficients):
        widths = [narrowest * factor for factor in (1, 2, 4, 16)]
        return twice_extrapolated({width: np.full(5, np.polyval(coefficients, 1 / width)) for width in widths})

    assert found([*terms[1:], 1]).mean == pytest.approx(1)
    cubic = found([*terms, 1])
    assert abs(cubic.mean - 1) < 2 * cubic.error


def test_a_mild_cusp_beside_a_flat_piece_has_every_row():
    result = eftsym.verify("relu(x)^0.95", **SMALL)
    assert result.passed
    assert sum("NTK" in check.name for check in result.checks) == 4 + 9
