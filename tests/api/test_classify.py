import json
import math

import mpmath
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym


@pytest.mark.parametrize(
    ("formula", "bias", "regime", "slope", "chi", "limit", "finite_below"),
    [
        ("gelu", 0, "high-disorder", 1.0720315984363, 1.1440631968726, 0.76040190489591, math.inf),
        ("relu", 0, "sparse", 1, 1, 1, 3),
        ("tanh", 0, "high-disorder", 1.1778072323042, 0.46107083047763, 0, math.inf),
        ("tanh", 0.1, "high-disorder", 1.0600265090738, 0.41496374742987, 0.78256434101246, math.inf),
        ("Phi(x)", 0, "low-disorder", 0.2756644477109, 0.13783222385545, 1, math.inf),
        ("exp(x)", 0, "sparse", 1, 2, 1, math.inf),
        ("exp(-(1+sqrt(2))*x**2/2)", 0, "sparse", 1, -0.4142135623731, 1, math.inf),
        ("x**2", 0.25, "sparse", 1, 1.5, 1, math.inf),
        ("cos(1.1x)", 0, "high-disorder", 1.0123821817829, -0.19761781821706, 0.98298854745265, math.inf),
        ("elu", 0, "high-disorder", 1.0359047186043, 0.89096797185558, 0.5975684466666, 5),
        ("relu6", 0, "high-disorder", 1.0000000018763, 0.99999992896569, 1, 3),
        ("Heaviside(x)", 0, "high-disorder", math.inf, 0, 0.78983262837344, 1),
        ("abs(x)**1.5", 0, "high-disorder", 1.125, 1.5, 0.82001097889593, 4),
        ("max(x**2-2,min(x,cos(x)))", 0, "high-disorder", 3.0963612352543, 2.502573923998, 0.051430624549464, 3),
    ],
)
def test_known_activations(formula, bias, regime, slope, chi, limit, finite_below):
    result = eftsym.classify(formula, bias=bias)
    found = [float(value) for value in (result.slope, result.variance_slope, result.limit_correlation)]
    assert found == pytest.approx([slope, chi, limit], rel=1e-11, abs=1e-13)
    assert (result.regime, result.moments_finite_below) == (regime, finite_below)
    assert result.decided_by == "exact" or regime != "sparse"
    json.dumps(result.to_dict(), allow_nan=False)


def test_margins_far_below_a_double_are_decided():
    assert eftsym.classify("min(relu(x), 20)").regime == "high-disorder"
    assert eftsym.classify("exp(a*x)", set={"a": "1 - 1e-60"}).regime == "low-disorder"
    assert eftsym.classify("tanh", bias="0.150964629380").regime == "low-disorder"


def test_an_unproven_equality_is_not_called_sparse():
    with pytest.raises(eftsym.UndecidedError, match="within"):
        eftsym.classify("atan(x) + atan(1/(1+x^2)) + atan(1+x^2) - atan(x) - pi/2 + abs(x)")


def test_digits_agree_with_mpmath():
    with mpmath.workdps(70):
        edges = [0, 1, 2, 4, 8, 12, 20]
        reference = 2 * mpmath.quad(lambda x: mpmath.tanh(x) ** 2 * mpmath.npdf(x), edges)
        result = eftsym.classify("tanh", digits=60).second_moment
        assert result.kind == "certified"
        assert abs(mpmath.mpf(result.text) - reference) <= result.error < 1e-60


def test_a_thousand_digits_of_a_closed_form():
    with mpmath.workdps(1010):
        root = mpmath.sqrt(3) * mpmath.pi
        reference = (1 + 2 / root) / (1 + 3 / (2 * root))
        result = eftsym.classify("gelu", digits=1000).slope
        assert result.text == mpmath.nstr(reference, 1000, strip_zeros=False)
    assert float(sympy.sympify(result.exact)) == pytest.approx(result.value)


@settings(max_examples=8)
@given(st.fractions("1/1000", 1000), st.sampled_from(["softplus(x)", "max(tanh(x), x/2)", "x*sin(x)"]))
def test_scaling_the_output_changes_only_the_gain(factor, formula):
    plain, scaled = eftsym.classify(formula), eftsym.classify(f"({factor})*({formula})")
    assert scaled.slope.text == plain.slope.text
    assert float(scaled.gain) * factor == pytest.approx(float(plain.gain), rel=1e-14)


def test_the_special_cases_are_explained():
    linear = eftsym.classify(2 * sympy.Symbol("x"))
    assert (linear.regime, linear.limit_correlation) == ("sparse", None)
    assert "linear" in linear.notes[0]
    assert "infinite" in str(eftsym.classify("sign(x)"))
    assert eftsym.classify("sign(x)", bias=1).slope.value == 0


def test_a_list_keeps_bad_rows_in_place_and_names_as_text(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("name,formula\n<b>one</b>,exp(a*x)\nbad,log(x)\nlast,relu\n")
    result = eftsym.classify(from_=path, set={"a": 2})
    rows = result.to_dict()["results"]
    assert [row.get("regime") for row in rows] == ["high-disorder", None, "sparse"]
    assert rows[1]["error"]["cause"] == "not-real"
    assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize("formula", ["asin(sin(x))", "acos(-sin(x)) - pi/2"])
def test_the_triangle_wave(formula):
    squares = math.pi**2 / 12 + sum((-1) ** k * math.exp(-2 * k * k) / k**2 for k in range(1, 8))
    assert float(eftsym.classify(formula).slope) == pytest.approx(1 / squares, rel=1e-14)


def test_a_slope_next_to_one_is_not_worded_as_one():
    assert "1 + 1.9e-09" in str(eftsym.classify("relu6")).replace("\n", " ")
    assert "1 − 1.6e-07" in str(eftsym.classify("relu(x) + 1e-7")).replace("\n", " ")
