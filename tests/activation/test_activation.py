import math

import pytest
import sympy

from eftsym import InputError, UndecidedError
from eftsym.api.inputs import read_activation


def analysed(formula):
    return read_activation(formula)[1]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("tanh", []),
        ("sin(x)/x", []),
        ("relu", [(0, 1)]),
        ("elu", [(0, 2)]),
        ("max(x, tanh(x))", [(0, 3)]),
        ("relu(x)**40", [(0, 40)]),
        ("hardshrink", [(-0.5, 0), (0.5, 0)]),
        ("min(x, 1000)", [(1000, 1)]),
        ("x + 1e-500*Heaviside(x)", [(0, 0)]),
        ("x**1.5 * (x > 0)", [(0, 1.5)]),
        ("x*log(abs(x))", [(0, 1)]),
        ("sqrt(abs(x^2 - 2))", [(-math.sqrt(2), 0.5), (math.sqrt(2), 0.5)]),
        ("x if x > cos(x) else cos(x)", [(0.7390851332151607, 1)]),
        ("round(clamp(x, 0, 2))", [(0.5, 0), (1.5, 0)]),
    ],
)
def test_kinks_and_their_orders(formula, expected):
    rough = [point for point in analysed(formula).breakpoints if point.roughness != sympy.oo]
    assert [(float(point.point), float(point.roughness)) for point in rough] == [
        pytest.approx(pair) for pair in expected
    ]


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("log(x)", "not-real"),
        ("sqrt(x + 30)", "not-real"),
        ("asin(x)", "not-real"),
        ("1/x", "pole"),
        ("1/(x^2 - 2)", "pole"),
        ("1/(x - 500)", "pole"),
        ("tan(x)", "pole"),
        ("exp(x^2/4)", "not-integrable"),
        ("exp(exp(x))", "not-integrable"),
        ("sin(x)^2 + cos(x)^2 - 1", "zero"),
        ("relu(x)*relu(-x)", "zero"),
        ("abs(sin(1000x))", "too-large"),
    ],
)
def test_refusals(formula, cause):
    with pytest.raises(InputError) as refusal:
        analysed(formula)
    assert refusal.value.cause == cause


def test_an_essential_singularity_is_not_guessed_at():
    with pytest.raises(UndecidedError, match="singular at x = 0"):
        analysed("x*sin(1/x)")
