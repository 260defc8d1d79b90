import json
import math
from decimal import Decimal

import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import S

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.theory.signal.propagation import flow


def erf_map(q, cw, cb):
    return cb + cw * 2 / math.pi * math.asin(2 * q / (1 + 2 * q))


def test_cosine_follows_its_closed_form():
    result = eftsym.propagate("cos(x)", cw=[1, 2, 0.5], cb="0.1,0,0.3", variance=0.2, depth=3)
    q, vertex = 0.2, 0.0
    for layer, (cw, cb) in enumerate([(1, 0.1), (2, 0), (0.5, 0.3), (0.5, 0.3)]):
        wave = math.exp(-2 * q)
        found = [part[layer] for part in (result.variance, result.chi_parallel, result.chi_perp, result.vertex)]
        assert found == pytest.approx([q, -cw * wave, cw * (1 - wave) / 2, vertex], rel=1e-12)
        q, vertex = cb + cw * (1 + wave) / 2, cw**2 * (1 - wave**2) ** 2 / 8 + (cw * wave) ** 2 * vertex
    assert "alternate sides" in result.summary


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0.1, 9), st.floats(0.01, 3), st.floats(0, 1e4).filter(lambda q: q == 0 or q > 1e-9))
def test_the_fixed_point_is_where_iteration_ends(cw, cb, start):
    q = start
    for _ in range(2000):
        q = erf_map(q, cw, cb)
    found = eftsym.propagate("erf(x)", cw=cw, cb=cb, variance=start, depth=0).fixed_point.variance
    assert abs(float(found) - q) <= found.error < 1e-11 * q


@pytest.mark.parametrize(
    ("formula", "flags", "limit", "signals"),
    [
        ("relu", {"cw": 2, "variance": 7}, 7, "survive"),
        ("relu", {"cw": 2, "cb": 1e-30}, None, "explode"),
        ("relu", {"cw": "2 - 1e-20"}, 0, "die"),
        ("abs(x)", {"cw": 0.5, "cb": 1}, 2, "survive"),
        ("tanh", {"cw": 1}, 0, "survive"),
        ("tanh", {"cw": 1, "variance": 1e-30}, 0, "survive"),
        ("tanh", {"cw": 0.9}, 0, "die"),
        ("tanh", {"cw": 0, "cb": 3}, 3, "survive"),
        ("x^2", {"variance": 0.333}, 0, "die"),
        ("x^2", {"variance": "1/3"}, 1 / 3, "survive"),
        ("x^2", {"variance": 0.334}, None, "explode"),
        ("x^2", {"cb": "1/12", "variance": 0.1}, 1 / 6, "survive"),
        ("x^2", {"cb": "1/12", "variance": 0.17}, None, "explode"),
        ("x^2", {"cb": "1/12 - 3e-8", "variance": 0.1}, 1 / 6 - 1e-4, "survive"),
        ("x^2", {"cb": "1/12 + 1e-9", "variance": 0.1}, None, "explode"),
        ("gelu", {"cw": 2, "cb": 0.3}, None, "explode"),
        ("sign(x)", {"cw": 2}, 2, "survive"),
        ("floor(x)", {}, None, "explode"),
        ("floor(x)", {"cw": 0.9}, 3, "survive"),  # E ⌊X⌋² is K + 1/3, up to exp(−2π²K).
        ("round(2x)/2", {}, None, "explode"),
        ("round(x)", {"variance": 0.01}, 0, "die"),
        ("x + sin(x)", {"cw": 0.999}, 499.5, "survive"),
    ],
)
def test_where_the_variance_ends_up(formula, flags, limit, signals):
    result = eftsym.propagate(formula, depth=2, **flags)
    assert result.signals == signals
    if limit is None:
        assert result.fixed_point is None
    else:
        assert abs(float(result.fixed_point.variance) - limit) <= result.fixed_point.variance.error < 1e-6


@pytest.mark.parametrize(
    ("formula", "drift"),
    [
        ("ceil(3x)/3", (1, S(1) / 3)),
        ("x % 2", (0, 2)),
        ("round(pi x)", (S.Pi, 1 / S.Pi)),
        ("floor(x/2) + floor(-x/3)", (S(1) / 6, 6)),
        ("2x + abs(sin(x))", (2, S.Pi)),
        ("trunc(x)", None),
        ("floor(x) + sin(x)", None),
        ("floor(x)^2", None),
        ("x + sin(x) + tanh(x)", None),
        ("round(clip(x, -3, 3))", None),
    ],
)
def test_a_drift_is_reported_only_where_the_rest_repeats(formula, drift):
    assert read_activation(formula)[1].structure.drift == drift


def test_values_past_a_double_keep_their_earned_digits():
    assert Decimal(eftsym.propagate("relu", cw=4, depth=2000).variance[-1]) == Decimal(f"{Decimal(2**2000):.15g}")
    cube = eftsym.propagate("x^3", depth=9)
    assert float(Decimal(cube.variance[-1]) / 15 ** ((3**9 - 1) // 2)) == pytest.approx(
        1, rel=cube.accuracy.variance * 10
    )
    dying = eftsym.propagate("tanh", cw=0.25, depth=700).variance
    assert float(Decimal(dying[-1]) / Decimal(dying[-2])) == pytest.approx(0.25, rel=1e-9)


@pytest.mark.parametrize("power", [-100, 100])
def test_the_vertex_outlives_the_range_of_a_double(power):
    # For σ = a sin x at the variance 1, V = a⁴ Var(sin² Z) = a⁴ (1 − e⁻⁴)²/8.
    vertex = flow(read_activation(f"1e{power}*sin(x)")[1], [S.One], [S.Zero], S.One).states[1].vertex
    assert float(vertex * arb(10) ** (-4 * power)) == pytest.approx(math.expm1(-4) ** 2 / 8, rel=1e-12)


@pytest.mark.parametrize("formula", ["exp(x)", "x^3", "sign(x)", "exp(x^2/8)"])
def test_nothing_is_nan(formula, tmp_path):
    result = eftsym.propagate(formula, cw=3, depth=60, plot=tmp_path / "flow.png" if formula == "x^3" else None)
    text = json.dumps(result.to_dict(), allow_nan=False)
    assert '"inf"' in text
    assert "nan" not in (text + str(result)).lower()


@pytest.mark.parametrize(("step", "variance"), [(1, 0.0039), (1, 0.002), (1, 2e-4), (20, 1)])
def test_a_staircase_is_seen_beyond_a_first_step_that_lies_far_out(step, variance):
    result = eftsym.propagate(f"round(x/{step})", variance=variance, depth=1)
    expected = math.erfc(step / 2 / math.sqrt(2 * variance))
    assert result.variance[1] == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_variance_of_zero_stays_a_proven_zero():
    result = eftsym.propagate("abs(x)^0.7", variance=0, depth=2)
    assert not result.variance.any()
    assert result.accuracy.variance < 1e-15


def test_rounding_the_variance_is_not_taken_for_a_tiny_susceptibility():
    # E (x² − 0.3)² = 3q² − 0.6q + 0.09 is level at q = 0.1, which no binary number is.
    assert eftsym.propagate("x^2 - 0.3", variance=0.1, depth=0).chi_parallel[0] == 0


def test_a_list_may_include_the_input_layer():
    short, long = (eftsym.propagate("relu", cw=cw, depth=2).variance for cw in ("4,6", "9,4,6"))
    np.testing.assert_array_equal([short, long], [[1, 2, 6]] * 2)


@pytest.mark.parametrize(
    ("flags", "words"), [({"cw": -1}, "negative"), ({"cb": "1,2"}, "each of the 5"), ({"variance": "1e400"}, "1e300")]
)
def test_bad_flags_name_their_cause(flags, words):
    with pytest.raises(eftsym.InputError, match=words):
        eftsym.propagate("tanh", depth=5, **flags)
