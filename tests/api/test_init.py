import math

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.core.naming import naming_flags


def parameters(shape):
    return [float(each) for each in (shape.input_scale, shape.input_shift, shape.output_shift, shape.output_scale)]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(-2, 4))
def test_the_edge_of_erf_has_a_closed_form(exponent):
    with mpmath.workdps(30):
        q = mpmath.mpf(10) ** exponent
        cw = mpmath.pi / 4 * mpmath.sqrt(1 + 4 * q)
        cb = q - cw * 2 / mpmath.pi * mpmath.asin(2 * q / (1 + 2 * q))
        edge = eftsym.init("erf(x)", cb=str(cb))
    assert abs(float(edge.cw) - cw) <= edge.cw.error < 1e-9
    assert abs(float(edge.variance) - q) <= edge.variance.error
    assert edge.stability == "stable"


def test_gelu_has_two_points():
    origin, point = eftsym.init("gelu", method="point").points
    assert (float(origin.cw), origin.stability, origin.universality) == (pytest.approx(4), "unstable", "K*=0")
    assert abs(float(point.variance) - (3 + math.sqrt(17)) / 2) <= point.variance.error < 1e-10
    assert (point.stability, point.universality) == ("stable from above", "half-stable")
    above, below = (
        eftsym.propagate("gelu", cw=point.cw.value, cb=point.cb.value, variance=q, depth=1).variance[1]
        for q in (4, 3.4)
    )
    assert above < 4
    assert below < 3.4


def test_a_scale_invariant_point_is_exact():
    (point,) = eftsym.init("leaky_relu", method="point").points
    assert (point.cw.exact, point.universality) == ("20000/10001", "scale-invariant")


def test_a_shifted_rectifier_has_a_line_of_points():
    (point,) = eftsym.init("max(x - 1, 0)", method="point").points
    assert (point.universality, float(point.cw)) == ("line", pytest.approx(1 / float(mpmath.ncdf(-1))))


@pytest.mark.parametrize(("formula", "why"), [("softplus", "differ"), ("x^2", "differ"), ("sign(x)", "jumps")])
def test_no_point_says_why(formula, why):
    result = eftsym.init(formula, method="point")
    assert not result.points
    assert why in str(result)


@pytest.mark.parametrize(("activation", "cb"), [("telu", 0.05), ("snake", 0.05), ("sigmoid", 0.05), ("gelu", 0.2)])
def test_without_a_stable_point_a_stable_edge_is_named(activation, cb):
    with naming_flags():
        result = eftsym.init(activation, method="point")
    edge = result.stable_edge
    assert f"--method edge --cb {cb}: there C_W = {float(edge.cw):.6g}" in result.notes[-1]
    assert result.to_dict()["stable_edge"]["torch"] == eftsym.init(activation, cb=cb).torch
    for start in (0.98, 1.02):
        flow = eftsym.propagate(activation, cw=edge.cw.value, cb=cb, variance=start * edge.variance.value, depth=1)
        assert float(flow.fixed_point.variance) == pytest.approx(float(edge.variance))
        assert float(flow.fixed_point.chi_perp) == pytest.approx(1)


@pytest.mark.parametrize(
    ("activation", "is_sought"), [("tanh", False), ("relu", False), ("x^2", True), ("softplus", True)]
)
def test_a_stable_edge_is_absent_where_it_is_not_needed_or_not_found(activation, is_sought):
    result = eftsym.init(activation, method="point")
    assert result.stable_edge is None and "stable_edge" not in result.to_dict()
    assert any("No stable edge" in note for note in result.notes) == is_sought


def test_an_unstable_edge_names_a_stable_one():
    assert "`cb=0.05`: there C_W = 1.77521" in eftsym.init("telu").notes[0]


def test_an_unstable_edge_is_flagged():
    edge = eftsym.init("exp(x)")
    assert (float(edge.cw), float(edge.variance)) == pytest.approx((math.exp(-2), 1), rel=1e-13)
    assert "unstable" in edge.notes[0]


@pytest.mark.parametrize(
    ("shaping", "published"),
    [("tat", [0.0816552, 0.525849, -0.483189, 15.9416]), ("dks", [0.128440, 0.570780, -0.509807, 10.6044])],
)
def test_tanh_is_shaped_as_the_dks_package_does(shaping, published):
    assert parameters(eftsym.init("tanh", method="shape", depth=50, shaping=shaping)) == pytest.approx(published, 5e-6)


@pytest.mark.parametrize("formula", ["selu", "hardswish", "sin(5x)", "relu"])
def test_dks_meets_its_conditions_by_certified_quadrature(formula):
    shape = eftsym.init(formula, method="shape", depth=20, shaping="dks", zeta=2)
    found = eftsym.classify(shape.shaped)
    values = [float(each) for each in (found.mean, found.second_moment, found.slope, found.variance_slope)]
    assert values == pytest.approx([0, 1, 2 ** (1 / 20), float(shape.variance_slope)], abs=1e-10)
    assert (float(shape.variance_slope) == pytest.approx(1, abs=1e-10)) == (formula != "relu")


def test_tat_meets_its_conditions_across_a_soft_kink():
    scale, shift, offset, gain = parameters(eftsym.init("elu", method="shape", depth=10, tau=0.5))

    def derivative(z, order):
        t = scale * z + shift
        value = (t + offset, 1, 0)[order] if t > 0 else mpmath.exp(t) + (offset - 1) * (order == 0)
        return gain * scale**order * value

    terms = [
        *(lambda z, k=k: derivative(z, k) ** 2 for k in range(3)),
        lambda z: z * derivative(z, 0) * derivative(z, 1),
    ]
    means = [mpmath.quad(lambda z, f=f: f(z) * mpmath.npdf(z), [-12, -shift / scale, 12]) for f in terms]
    assert means == pytest.approx([1, 1, 0.05, 1], rel=1e-10)


@pytest.mark.parametrize(
    ("formula", "flags", "why"),
    [
        ("relu", {"cb": 0.1}, "scale-invariant"),
        ("sign(x)", {}, "jumps"),
        ("softplus", {"cb": 0.1}, "no fixed point"),
        ("x^3", {}, "had to stop.*Try another `cb`"),
        ("relu", {"method": "shape", "depth": 9}, "kink at x = 0"),
        ("2x + 1", {"method": "shape", "depth": 9}, "straight line"),
        ("exp(x)", {"method": "shape", "depth": 9, "shaping": "dks"}, "were found"),
    ],
)
def test_no_solution_says_why(formula, flags, why):
    with pytest.raises(eftsym.UndecidedError, match=why):
        eftsym.init(formula, **flags)


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ({"method": "he"}, "`method` takes"),
        ({"method": "point", "cb": 1}, "`cb` belongs"),
        ({"method": "shape"}, "needs `depth`"),
        ({"method": "shape", "depth": 3, "zeta": 2}, "`zeta` to"),
        ({"method": "shape", "depth": 3, "shaping": "dks", "zeta": 1}, "above 1"),
    ],
)
def test_bad_flags_are_refused(flags, why):
    with pytest.raises(eftsym.InputError, match=why):
        eftsym.init("tanh", **flags)


def test_the_phase_diagram_marks_the_solution_on_the_edge():
    edge = eftsym.init("tanh", cb=0.09)
    curve, mark = edge.plot().axes[0].lines
    assert mark.get_xydata().tolist() == [[0.09, float(edge.cw)]]
    assert min(math.dist(point, (0.09, float(edge.cw))) for point in curve.get_xydata()[1:]) < 0.02


def test_the_report_of_an_unstable_edge_warns_of_it():
    result = eftsym.init("gelu", cb=0.05)
    assert result.stability == "unstable"
    assert str(result).startswith("The edge of chaos")
    assert result.notes
    assert all(note in " ".join(str(result).split()) for note in result.notes)


def test_a_search_that_had_to_stop_does_not_deny_the_edge():
    with pytest.raises(eftsym.UndecidedError, match="had to stop: the formula varies too fast"):
        eftsym.init("x/sqrt(x^2 + 1e-40)", cb=0.1)
