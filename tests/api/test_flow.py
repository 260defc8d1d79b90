"""`derive flow` and `derive jacobian`, against the recursions that `propagate` runs layer by layer."""

import math

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym import derive, init, propagate
from eftsym.core.errors import InputError, UndecidedError

L, XI = sympy.symbols("L xi")
NAMES = "variance", "vertex", "ntk", "A", "B", "D", "F"


def columns(activation, depth, **options):
    found = propagate(activation, depth=depth, ntk=True, **options)
    statistics = found.to_dict()["ntk_statistics"]
    return {"variance": found.variance, "vertex": found.vertex, "ntk": found.ntk, **statistics}


def at(formula, depth, **constants):
    return float(formula.subs({L: depth, **{sympy.Symbol(name): value for name, value in constants.items()}}))


def test_tanh_has_the_known_terms():
    found = derive("flow", "tanh")
    assert [found[f"{name}_leading"] for name in ("variance", "vertex")] == [1 / (2 * L), 1 / (6 * L)]
    assert found["variance_next"] == 5 * sympy.log(L) / (24 * L**2)
    cumulants = [found["ratio_mean"], *(found[f"ratio_cumulant_{k}"] for k in (2, 3, 4))]
    assert cumulants == [1 - XI / 3, 2 * XI / 3, 16 * XI**2 / 15, 96 * XI**3 / 35]


@settings(max_examples=3)
@given(st.fractions(-2, 1, max_denominator=5).filter(lambda a: a < 1), *[st.integers(1, 4)] * 3)
def test_two_slopes_agree_with_the_layers_exactly(slope, variance, weight_rate, bias_rate):
    """Each quantity is a cubic at most, so four layers give it whole."""
    options = {"variance": variance, "weight_rate": weight_rate, "bias_rate": bias_rate}
    found, values = derive("flow", "max(a*x, x)", **options), {sympy.Symbol("a"): sympy.Rational(slope)}
    layers = columns(f"max({slope}*x, x)", 3, cw=str(found["cw"].subs(values)), **options)
    for name in NAMES:
        exact = sympy.Poly(sympy.interpolate([(k, sympy.Rational(v)) for k, v in enumerate(layers[name])], L), L)
        terms = [float(c) * 10**power for (power,), c in exact.terms() if abs(c) > 1e-8] + [0]
        derived = [at(found[f"{name}_{rank}"].subs(values), 10) for rank in ("leading", "next")]
        assert derived == pytest.approx(terms[:2], rel=1e-9)


@pytest.mark.parametrize(
    ("activation", "options", "names"),
    [
        ("tanh", {}, ["variance", "vertex", "ntk", "B", "F"]),
        ("erf(x)", {"weight_rate": 2, "bias_rate": 1}, NAMES),
        ("selu", {}, NAMES),
        ("tanh(x + 1/5) - tanh(1/5)", {"bias_rate": 1}, ["variance", "vertex"]),
        ("star_relu", {"variance": "1/4"}, NAMES),
    ],
)
def test_a_logarithm_in_the_next_term_grows_as_derived(activation, options, names):
    """The constant beside it depends on the start, and drops out of the difference between two depths."""
    found, depths = derive("flow", activation, **options), (800, 1600)
    point = init(activation, method="point").points[-1 if found["cb"] else 0]
    layers = columns(activation, depths[1], cw=point.cw.text, cb=point.cb.text, **options)
    checked = 0
    for name in names:
        leading, following = found[f"{name}_leading"], found[f"{name}_next"]
        rests = [(layers[name][depth] - at(leading, depth)) / at(following, depth) for depth in depths]
        if following.has(sympy.log):
            assert rests[1] * math.log(depths[1]) - rests[0] * math.log(depths[0]) == pytest.approx(
                math.log(2), rel=0.1
            ), name
            checked += 1
        else:
            assert rests[1] == pytest.approx(1, rel=0.02), name
    assert checked >= 2


def test_one_constant_of_the_start_serves_every_quantity():
    found, layers = derive("flow", "sin(x)"), columns("sin(x)", 1000)
    constant = (layers["ntk"][-1] - at(found["ntk_leading"], 1000)) / at(found["ntk_next"], 1000, c_ntk=1)
    for name in "AD":
        assert layers[name][-1] == pytest.approx(at(found[f"{name}_leading"], 1000, c_ntk=constant), rel=0.03)
    assert "depends on the first layers" in " ".join(found.notes)


def test_the_power_changes_where_the_first_coefficient_vanishes():
    text = "x - x^5*exp(-x^2)/3"
    found, layers = derive("flow", text), columns(text, 1000, variance="0.05")
    assert found["variance_leading"] == 1 / sympy.sqrt(20 * L)
    for name in ("variance", "vertex", "ntk", "B", "F"):
        leading, following = (at(found[f"{name}_{rank}"], 1000) for rank in ("leading", "next"))
        assert abs(layers[name][-1] - leading - following) < 0.5 * abs(following), name


def test_a_free_parameter_agrees_with_its_values():
    free, fixed = derive("flow", "tanh(a*x)"), derive("flow", "tanh(3*x)")
    assert all(sympy.expand(free[name].subs("a", 3) - fixed[name]) == 0 for name in fixed)


def test_half_stable_points_say_their_side():
    gelu, silu = derive("flow", "gelu"), derive("flow", "silu")
    assert "from above" in " ".join(gelu.notes) and "from below" in " ".join(silu.notes)
    assert float(gelu["variance_leading"]) == pytest.approx((3 + math.sqrt(17)) / 2, rel=2e-9)
    assert at(gelu["variance_next"], 1) > 0 > at(silu["variance_next"], 1)
    assert {each.kind for each in gelu.formulas} == {"estimated"}


def test_an_ntk_without_a_power_law_is_left_out():
    found = derive("flow", "x + x^2 - x^3/2 - x^5")
    assert "vertex_next" in list(found) and "ntk_leading" not in list(found)
    assert "No power law is given for Θ, A, B, D and F" in " ".join(found.notes)
    assert "vanish" in " ".join(derive("flow", "relu", weight_rate=0).notes)


@pytest.mark.parametrize(
    ("activation", "variance", "reason"),
    [
        ("sigmoid", None, "no critical point"),
        ("sign(x)", None, "jumps"),
        ("hardtanh", None, "1/log L"),
        ("x + x^3", None, "unstable"),
        ("x - x^3", 5, "not 5"),
        ("gelu", 1, "from above"),
    ],
)
def test_no_flow_says_why(activation, variance, reason):
    with pytest.raises(UndecidedError, match=reason):
        derive("flow", activation, variance=variance)


@pytest.mark.parametrize("weights", ["gaussian", "orthogonal"])
@pytest.mark.parametrize(("activation", "cw"), [("leaky_relu", 3), ("tanh", 2), ("tanh", "1/2")])
def test_the_jacobian_in_l_is_that_of_the_layers(activation, cw, weights):
    found = derive("jacobian", activation, cw=cw, weights=weights)
    start = float(propagate(activation, cw=cw, depth=0).fixed_point.variance) if activation == "tanh" else 1
    layers = propagate(activation, cw=cw, depth=6, variance=start, jacobian=True, weights=weights)
    assert [at(found[f"moment_{k}"], 6) for k in range(1, 5)] == pytest.approx(layers.jacobian_moments, rel=1e-7)


def test_the_general_jacobian_holds_each_activation():
    general, erf = derive("jacobian", order=5), derive("jacobian", "erf(x)", order=5, cw=3, variance=2)
    moments = {f"mu{k}": (12 / sympy.pi) ** k / sympy.sqrt(1 + 8 * k) for k in range(1, 6)}
    assert at(general["moment_5"].subs(moments), 3) == pytest.approx(at(erf["moment_5"], 3), rel=1e-12)
    assert derive("jacobian", "max(a*x, x)")["moment_2"].subs("a", 0) == 2 * L + 1


def test_a_diverging_jacobian_names_its_order():
    found = derive("jacobian", "abs(x)^0.8")
    assert [found[f"moment_{k}"] is sympy.oo for k in range(1, 5)] == [False, False, True, True]
    assert "diverge from order 3" in " ".join(found.notes)
    assert derive("jacobian", "sign(x)")["moment_1"] is sympy.oo
    with pytest.raises(InputError, match="only with an activation"):
        derive("jacobian", cw=2)


def assumptions(topic, activation):
    return {str(sympy.sympify(each)) for each in derive(topic, activation).assumptions}


@pytest.mark.parametrize(("activation", "is_possible"), [("sigmoid", False), ("softplus", False), ("erf(x)", True)])
def test_the_jacobian_names_the_bias_that_keeps_its_variance(activation, is_possible):
    found = derive("jacobian", activation, order=1)
    unbiased = propagate(activation, cw=float(found["cw"]), cb=0, depth=1, variance=1).variance[-1]
    assert float(found["cb"]) == pytest.approx(1 - unbiased, rel=1e-10)
    notes = " ".join(found.notes)
    assert (unbiased < 1) == is_possible == ("no network keeps" not in notes) and "critical" not in notes


def test_the_bias_of_a_free_parameter_agrees_with_its_values():
    free, fixed = (derive("jacobian", text, order=1, variance=2)["cb"] for text in ("erf(a*x)", "erf(3*x)"))
    assert float(free.subs("a", 3)) == pytest.approx(float(fixed), rel=1e-12)


@pytest.mark.parametrize(("cw", "words"), [(1, "m_1 falls as 1/L"), ("1/2", "by constant factors")])
def test_the_jacobian_at_a_vanishing_variance_says_what_another_input_does(cw, words):
    found = derive("jacobian", "tanh", cw=cw, order=1)
    notes = " ".join(found.notes)
    assert "only for a vanishing input" in notes and words in notes
    near, far = (
        propagate("tanh", cw=cw, depth=depth, jacobian=True).jacobian_moments[0] / at(found["moment_1"], depth)
        for depth in (100, 200)
    )
    assert far / near == pytest.approx(0.5 if cw == 1 else 1, rel=0.03)


@pytest.mark.parametrize(
    ("topic", "activation", "expected"),
    [
        ("flow", "x if x>0 else a*(exp(x)-1)", {"Ne(a, 0)", "Ne(a, 1)", "Ne(a, -1)"}),
        ("flow", "x/(1 + a*abs(x))", {"a > 0"}),
        ("flow", "a*x if x<0 else b*x", {"Ne(a**2 + b**2, 0)"}),
        ("jacobian", "max(a*x, x)", {"a < 1"}),
        ("jacobian", "erf(a*x)", {"Ne(a, 0)"}),
    ],
)
def test_assumptions_are_labelled_plain_and_whole(topic, activation, expected):
    assert assumptions(topic, activation) == expected
    assert "Assume that" in str(derive(topic, activation))


def test_the_page_says_when_the_leading_terms_are_a_poor_guide():
    assert "For A and D the next term is smaller only by" in " ".join(derive("flow", "tanh").notes)
    assert "smaller only by" not in " ".join(derive("flow", "relu").notes)
    assert "L = 10⁹" in " ".join(derive("flow", "gelu").notes)
