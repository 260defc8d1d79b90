import json
import math
from dataclasses import replace

import numpy as np
import pytest

import eftsym
from eftsym.checks.design import Design
from eftsym.checks.operator import OperatorExperiment
from eftsym.theory.operator.vertex import vertices

SMALL = {"grid": 16, "kmax": 3, "depth": 2}
QUADRATIC = {"grid": 32, "kmax": 4, "depth": 1, "input": "0.01 if f <= 4 else 0"}


def test_a_quadratic_by_hand():
    # S = V² δ + K + 2 K∗K, and as published K + (6/n) K∗K, with K∗K(f) = (9 − f)/10⁴.
    layer = eftsym.fno("x + x^2", **QUADRATIC, width=32, as_published=True).layers[0]
    square, kernel = np.maximum(9 - np.arange(17), 0) / 1e4, 0.01 * (np.arange(17) <= 4)
    assert layer.reduced == pytest.approx(0.0081 * (np.arange(17) == 0) + kernel + 2 * square, rel=1e-12, abs=0)
    assert layer.reduced_as_published == pytest.approx(kernel + 6 / 32 * square, rel=1e-12, abs=0)
    assert layer.chi_parallel[1] == pytest.approx(1.32)
    assert np.isnan(layer.chi_parallel[5:]).all()


def test_the_published_skip_counts_a_cross_term():
    layer = eftsym.fno("x", **SMALL, residual=0.25, width=8, as_published=True).layers[0]
    assert (layer.chi_perp_reduced_as_published[0], float(layer.published_gain)) == (2.25, 1.25)


def test_json_has_nulls_infinities_and_the_accuracy_of_every_array():
    result = eftsym.fno("sign(x)", **SMALL)
    layer = json.loads(json.dumps(result.to_dict(), allow_nan=False))["layers"][1]
    assert layer["chi_parallel"][4:] == [None] * 5
    assert layer["chi_perp_reduced"] == ["inf"] * 9
    assert set(layer["accuracy"]) == {name for name, value in layer.items() if isinstance(value, list)}
    assert "infinite" in str(result)


def test_a_zero_field_meets_both_sides_of_a_kink():
    layer = eftsym.fno("relu", **SMALL, input=0).layers[-1]
    assert (float(layer.variance), float(layer.spectral_radius)) == (0, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("formula", "modes"), [("f^2 == 5", 8), ("f/10 <= 0.3", 29), ("floor(f) < 1", 1), ("sin(pi*f)^2 > 0", 64 - 15 - 4)]
)
def test_comparisons_are_exact(formula, modes):
    assert float(eftsym.fno("x", grid="8x8", kmax=1, depth=0, input=formula).layers[0].variance) == modes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cr": "1/f"}, "infinite at f = 0; give that value with `cr0`"),
        ({"cr": "1/(f-2)^2"}, "infinite at f = 2"),
        ({"input": "cos(pi*f/8)"}, "negative at f = 5"),
        ({"input": "2 - f", "grid": (6, 6)}, r"negative at f = 2.23607, the wavenumber \(1, 2\)"),
        ({"kmax": -1}, "`kmax`"),
        ({"grid": "4,4,4,4"}, "three dimensions"),
        ({"grid": (4096, 4096), "depth": 32}, "`depth` can be 4 at most"),
        ({"grid": (256, 256), "input_file": "never-opened.npy"}, "the limit is 16,384 points"),
        ({"input_file": np.ones((16, 3))}, "move the channels"),
        ({"input_file": np.ones((1, 16)), "vertex": True}, "stationary"),
        ({"as_published": True, "width": 8}, "analytic"),
        ({"as_published": True}, "`width`"),
    ],
)
def test_refusals_name_the_cause(options, words):
    with pytest.raises(eftsym.InputError, match=words):
        eftsym.fno("relu", **{**SMALL, **options})


@pytest.mark.parametrize(
    ("cr", "words"), [("1e100", "overflows .* at layer 3"), ("1e-100", "underflows .* at layer 3")]
)
def test_a_variance_out_of_range_names_its_layer(cr, words):
    with pytest.raises(eftsym.UndecidedError, match=words):
        eftsym.fno("x", grid=16, kmax=3, depth=5, cr=cr)


def test_the_report_answers_in_words(tmp_path):
    result = eftsym.fno("relu", grid=(16, 4), kmax=3, depth=3, cr="1e-5", cw=2, plot=tmp_path / "spectra.png")
    text = " ".join(str(result).split())
    assert "past the Nyquist limit: an axis of 4 points" in text
    assert "Spectral branch: it does almost nothing" in text
    assert (tmp_path / "spectra.png").read_bytes().startswith(b"\x89PNG")


def test_modes_past_the_cutoff_die():
    diagnosis = eftsym.fno("x", **SMALL, input=1).diagnosis
    assert (diagnosis.dying_modes, diagnosis.dying_lengths, diagnosis.past_cutoff[0]) == (9, (4, 8), 9 / 16)


@pytest.mark.parametrize(
    ("activation", "options"),
    [
        ("relu", {"cr": "6/(1+f)", "cr0": 0.3, "residual": 0.25}),
        ("relu", {"cr0": 0}),
        ("relu", {"cr0": 0.5, "cb": 0.1}),
        ("tanh", {"cb": 0.05, "cw": 0.2}),
    ],
)
def test_the_critical_scale_holds_the_radius_at_one(activation, options):
    scale = float(eftsym.fno(activation, **SMALL, **options, critical=True).critical.scale)
    scaled = {"cr": f"{scale} * ({options.get('cr', 1)})", "cr0": scale * options.get("cr0", 1)}
    deep = eftsym.fno(activation, grid=16, kmax=3, depth=200, **{**options, **scaled})
    halfway, last = (abs(float(deep.layers[at].spectral_radius) - 1) for at in (100, 200))
    # Towards a constant field the approach is as slow as 1/depth. A wrong scale would level off instead.
    assert last < max(1e-9, min(0.56 * halfway, 0.02))


@pytest.mark.parametrize(
    ("activation", "options", "words"),
    [("relu", {"cw": 3}, "alone"), ("gelu", {}, "moves away"), ("relu", {"residual": 1}, "skip")],
)
def test_no_critical_scale_has_a_reason(activation, options, words):
    critical = eftsym.fno(activation, **SMALL, **options, critical=True).critical
    assert critical.scale is None
    assert words in critical.reason


def test_the_preserving_weights_keep_the_spectrum():
    options = {"grid": (8, 6), "kmax": 1, "depth": 3, "residual": 0.25, "input": "0.1/(1+f) if f < 2 else 0"}
    cr = eftsym.fno("tanh", **options, critical=True).preserving.cr
    layers = eftsym.fno("tanh", **options, cr=cr).layers
    assert layers[3].kernel == pytest.approx(layers[0].kernel, rel=1e-11)
    assert "past the cut-off" in eftsym.fno("tanh", **SMALL, critical=True).preserving.reason


def test_verify_passes_the_theory_and_fails_the_published_series():
    result = eftsym.fno("x + x^2", **QUADRATIC, width=32, samples=100, verify=True, as_published=True)
    failed = {check.name for check in result.checks if abs(check.z) > result.z_limit}
    assert not result.passed
    assert {name.split(",")[0] for name in failed} == {"S", "χ∥", "χ̃"}
    assert all("as published" in name for name in failed)


@pytest.mark.parametrize("floor", [0, 0.1])
def test_verify_passes_on_real_inputs(floor):
    bump = np.exp(-((np.arange(12) - 4.0) ** 2))[None] - floor
    result = eftsym.fno("relu", kmax=2, depth=2, cw=1, input_file=bump, verify=True, width=128, samples=100)
    assert result.passed
    assert any(check.name.startswith("χ") for check in result.checks) == bool(floor)


def test_the_report_gives_the_critical_scale_for_real_inputs_too():
    result = eftsym.fno("relu", kmax=2, depth=1, input_file=np.arange(8.0), critical=True)
    assert "multiply C_R by 2.000000" in str(result)


@pytest.mark.parametrize("factor", [0.8, 1, 1.2])
def test_verify_tells_a_vertex_that_is_off_by_a_fifth(factor):
    theory = eftsym.fno("x + x^2", grid=16, kmax=4, depth=1, residual=0.25, input=0.003)._theory
    claimed = [replace(each, values=factor * each.values) for each in vertices(theory).spectra]
    checks = OperatorExperiment(theory, theory[0].kernel.values, Design(32, 400, 1, 0)).run(claimed).checks
    worst = max(abs(check.z) for check in checks if check.name.startswith("vertex"))
    assert math.isfinite(worst)
    assert (worst > 4.3) == (factor != 1)
