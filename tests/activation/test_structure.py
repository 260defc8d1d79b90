"""Nothing is taken for zero because it is small."""

import mpmath
import pytest
import sympy

from eftsym import InputError, UndecidedError, classify, derive, fno, propagate
from eftsym.api.inputs import read_activation
from eftsym.core.errors import InputWarning
from eftsym.core.vocabulary import x

MACHIN = "(4/pi)*(4*atan(1/5) - atan(1/239))"
"""It is 1, by an identity that no rule here knows."""


def analysed(formula):
    return read_activation(formula)[1]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("relu", (1, 0, 1)),
        ("x", (1, -1, 1)),
        ("relu(x)^2", (2, 0, 1)),
        ("2x^3", (3, -2, 2)),
        ("sign(x)", (0, -1, 1)),
        ("sqrt(abs(x))", (sympy.S.Half, 1, 1)),
        ("softplus(x) - softplus(-x)", (1, -1, 1)),
        ("(x^2 - x)/(x - 1)", (1, -1, 1)),
        ("x if x > 0 else x*(sin(x)^2 + cos(x)^2)", (1, -1, 1)),
        ("elu", None),
        ("tanh", None),
        ("x*Phi(20(x + 2))", None),
        ("x*sigmoid(1e6*x)", None),
        ("x + exp(-1e8(x - 0.37)^2)", None),
        ("relu(x - 1e-400)", None),
        ("x + floor(x/100 + 1/2)", None),
    ],
)
def test_homogeneity(formula, expected):
    assert analysed(formula).structure.homogeneous == expected


@pytest.mark.parametrize(
    ("formula", "parity"),
    [
        ("tanh", -1),
        ("sigmoid(x) - 1/2", -1),
        ("hardtanh", -1),
        ("clip(2*tanh(x), -1, 1)", -1),
        ("relu(x^2 - 2)", 1),
        ("abs(sin(x))", 1),
        ("round(x)", -1),
        ("ceil(x) - 1/2", -1),
        ("floor(x)", 0),
        ("gelu", 0),
        ("tanh(x) + 1e-90", 0),
        ("clip(2*tanh(x), -1, 1 + 1e-40)", 0),
        ("x + floor(x/100 + 1/4)", 0),
    ],
)
def test_parity(formula, parity):
    assert analysed(formula).structure.parity == parity


@pytest.mark.parametrize(
    ("formula", "is_constant"),
    [("sin(x)^2 + cos(x)^2", True), ("tanh(1e6(x + 3))", False), ("1 + floor(x/100 + 1/2)", False)],
)
def test_constants(formula, is_constant):
    assert analysed(formula).structure.is_constant == is_constant


@pytest.mark.parametrize(
    ("formula", "roughness"),
    [
        ("x if x < 1 else x + exp(-1000)", 0),
        ("erf(30x) if x < 1 else 1", 0),
        ("tanh(1e6x) if x < 1 else 1", 0),
        ("tanh(x) if x < 1 else tanh(1) + (x - 1)/cosh(1)^2", 2),
        ("max(x, x*Phi(20(x + 2)))", 1),
        ("elu(tanh(x) - x/2)", 2),
        ("relu(x^3 - x - 1)^2", 2),
        ("relu(x - 1/3)^40", 40),
        ("abs(sin(x)) + abs(sin(2x))", 1),
        ("sqrt(1 + sin(x))", 1),
        ("atan(1/x)", 0),
        ("sin(x)/x + relu(x)^20", 20),
        ("(tanh(x) - tanh(1))/(x - 1)", sympy.oo),
        ("1/tanh(x) - 1/x", sympy.oo),
        ("log(cosh(x)) if abs(x) < 5 else abs(x) + softplus(-2abs(x)) - log(2)", sympy.oo),
        ("atan(x) if x < 1 else pi/2 - atan(1/x)", sympy.oo),
    ],
)
def test_how_pieces_meet_is_proven(formula, roughness):
    activation = analysed(formula)
    assert activation.roughness == roughness
    assert not activation.assumptions
    assert all(point.is_proven for point in activation.breakpoints)


@pytest.mark.parametrize(
    ("constant", "value"),
    [
        ("floor(erf(30))", 0),
        ("ceil(1/tanh(1000))", 2),
        ("step(1 - tanh(1000))", 1),
        ("floor(sin(1)^2 + cos(1)^2)", 1),
        ("floor(-pi)", -4),
    ],
)
def test_a_step_of_a_constant_near_its_edge(constant, value):
    assert analysed(f"x + {constant}").expression == x + value


def test_a_slope_too_near_1_for_doubles_is_still_below_it():
    result = propagate("x*erf(30)", depth=1)
    assert (result.signals, result.phase, result.accuracy.kind) == ("die", "ordered", "exact")


def test_a_faint_pole_is_a_pole():
    with pytest.raises(InputError, match="unbounded"):
        analysed("(exp(x) - 1 + exp(-1000))/x")


@pytest.mark.parametrize("formula", ["sign((x - 1)^2 - exp(-1000))", "floor(tanh(1e4(x + 3)))"])
def test_what_cannot_be_told_is_undecided(formula):
    with pytest.raises(UndecidedError):
        analysed(formula)


@pytest.mark.filterwarnings("ignore::eftsym.core.errors.InputWarning")
def test_an_unproven_equality_is_named_and_nothing_is_exact():
    line, square = f"x if x < 1 else {MACHIN}*x", f"x^2 if x < 1 else {MACHIN}*x"
    with pytest.warns(InputWarning, match="does not jump at x = 1"):
        assert propagate(line, depth=1).accuracy.kind == "estimated"
    with pytest.raises(UndecidedError):
        classify(line)
    result = classify(square)
    assert (result.second_moment.kind, result.decided_by) == ("estimated", "enclosure")
    assert "on an assumption" in str(result)
    assert "no closed form" in str(derive("kernel", f"x + 1 if x < 0 else x + {MACHIN}"))


def test_a_gate_away_from_zero_is_no_straight_line():
    gated, second_moment = "x*Phi(20(x + 2))", 0.8629096123081222
    result = propagate(gated, depth=1)
    assert (result.variance[1], result.accuracy.kind) == (pytest.approx(second_moment, rel=1e-13), "estimated")
    assert not any("linear" in note for note in classify(gated).notes)
    operator = fno(gated, grid=4, kmax=2, depth=1, input="1 if f < 1 else 0")
    assert float(operator.layers[1].variance) == pytest.approx(second_moment, rel=1e-12)


@pytest.mark.parametrize("formula", ["x/(1 - x*exp(-(x + exp(x))))", "x*exp(x - exp(x))", "x + exp(-cosh(x))"])
def test_a_double_exponential_tail_is_bounded(formula):
    sigma = sympy.lambdify(x, analysed(formula).expression, "mpmath")
    expected = float(mpmath.quad(lambda z: sigma(z) ** 2 * mpmath.npdf(z), [-12, -4, -2, 0, 2, 4, 12]))
    assert float(classify(formula).second_moment) == pytest.approx(expected, rel=1e-12)
