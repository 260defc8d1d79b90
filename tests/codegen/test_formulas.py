import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy import Abs, Max, Min, Piecewise, Rational, atan, cos, cosh, erf, exp, log, sin, sinh, sqrt, tanh

from eftsym.codegen.formulas import Patch
from eftsym.core.vocabulary import x
from eftsym.runtime.activations import compiled

POINTS = [-3000.0, -800.0, -300.0, -30.0, -2.7, -0.4, 0.3, 1.9, 30.0, 300.0, 800.0, 3000.0]
MISH = x * tanh(log(1 + exp(x)))
GELU = x * (1 + erf(x / sqrt(2))) / 2
AS_TYPED = [
    log(1 + exp(x)),
    exp(x) / (1 + exp(x)),
    (exp(x) - exp(-x)) / (exp(x) + exp(-x)),
    log(cosh(x)),
    log(exp(x) + exp(-x)),
    MISH,
    GELU,
    sympy.erfc(-x),
    x * ((1 + exp(x)) ** 2 - 1) / ((1 + exp(x)) ** 2 + 1),
    log(1 + exp(x) + exp(2 * x)),
    (exp(x) - exp(-2 * x)) / (exp(3 * x) + exp(-x / 2) + 1),
    sinh(x) / (2 + cosh(x)),
    atan(exp(x)),
    sympy.asinh(exp(x)),
    log(1 + 2**x),
    sqrt(1 + exp(2 * x)) / (1 + exp(x)),
    x * (1 + tanh(sqrt(2 / sympy.pi) * (x + Rational(44715, 10**6) * x**3))) / 2,
    x * tanh(x) + sin(x) / 3 + cos(2 * x) ** 2,
    (1 + x**2) ** Rational(1, 3) - x**11 / 10**30 + (2 + x**2) ** (1 / (2 + x**2)),
]


def precisely(expression, points):
    function = sympy.lambdify(x, expression, "mpmath")
    with mpmath.workdps(700):
        return [float(function(mpmath.mpf(point))) for point in points]


@pytest.mark.parametrize("formula", AS_TYPED, ids=str)
def test_value_and_derivative_hold_in_the_tails(formula):
    kernel = compiled(formula)
    np.testing.assert_allclose(kernel.activation(POINTS), precisely(formula, POINTS), rtol=1e-12, atol=1e-300)
    # A slope that tends to 0 by cancellation, beside a value near 1, is accurate absolutely.
    floor = 1e-15 if formula.is_Mul and formula not in (MISH, GELU) else 1e-300
    np.testing.assert_allclose(kernel.derivative(POINTS), precisely(formula.diff(x), POINTS), rtol=1e-12, atol=floor)


@pytest.mark.parametrize("formula", [x * exp(-exp(-x)), x * tanh(exp(x)), MISH, GELU, x / (1 + exp(-x))], ids=str)
def test_gates_are_shut_or_open_far_out(formula):
    kernel, far = compiled(formula), np.array([800, 1e5, 1e100, 1e300])
    for points in (far, np.append(far, np.inf)):
        np.testing.assert_array_equal(kernel.activation(points), points)
        np.testing.assert_array_equal(kernel.activation(-points), 0)
    np.testing.assert_allclose(kernel.derivative(far), 1, rtol=1e-15)
    np.testing.assert_array_equal(kernel.derivative(-far), 0)
    near = [-3.0, 0.5, 2.0]
    np.testing.assert_allclose(kernel.derivative(near), precisely(formula.diff(x), near), rtol=1e-13)


@pytest.mark.parametrize("formula", [exp(x) - 1, log(cosh(x)), 1 - cos(x), log(1 + x**2), 2 / (1 + exp(-x)) - 1])
def test_no_cancellation_near_zero(formula):
    points = [-1e-9, 1e-100, 1e-5]
    np.testing.assert_allclose(compiled(formula).activation(points), precisely(formula, points), rtol=2e-15)


@pytest.mark.parametrize(
    ("formula", "values", "slopes"),
    [
        (Max(0, x), [0, 0, 0.25, 4], [0, 0, 1, 1]),
        (Min(1, Max(-1, x), 2 * x), [-3, 0, 0.25, 1], [2, 1, 1, 0]),
        (
            Piecewise((sqrt(x), x > 0), (log(1 - 2 * x) / log(4), True)),
            [1, 0, 0.5, 2],
            [-0.5 / np.log(4), None, 1, 0.25],
        ),
        (Piecewise((x, (x > 0) & (x <= 1)), (5, (x < -1) | (x > 3)), (2, True)), [5, 2, 0.25, 5], [0, 0, 1, 0]),
        (sympy.sign(x) * sqrt(Abs(x)), [-(1.5**0.5), 0, 0.5, 2], [0.5 / 1.5**0.5, None, 1, 0.25]),
        (sympy.Heaviside(x) + sympy.floor(x) + 2 * sympy.ceiling(x), [-4, 0.5, 3, 13], [0, 0, 0, 0]),
        (Piecewise((x, x > 0), (exp(x) - 1, True)), [np.expm1(-1.5), 0, 0.25, 4], [np.exp(-1.5), 1, 1, 1]),
        (sympy.Integer(10) ** 30, [1e30] * 4, [0] * 4),
    ],
    ids=str,
)
def test_switches(formula, values, slopes):
    kernel, points = compiled(formula), np.array([-1.5, 0, 0.25, 4, np.nan])
    np.testing.assert_allclose(kernel.activation(points), [*values, np.nan], rtol=1e-15)
    asked = [
        slope is not None and (point != 0 or formula == Max(0, x))
        for point, slope in zip(points, [*slopes, 0], strict=True)
    ]
    expected = np.array([*slopes, np.nan], dtype=float)
    np.testing.assert_allclose(kernel.derivative(points)[asked], expected[asked], rtol=1e-15)


def test_a_patch_removes_a_singularity():
    kernel = compiled(sin(x) / x, [Patch(-1e-2, 1e-2, 1 - x**2 / 6 + x**4 / 120 - x**6 / 5040)])
    points = [1e-200, 5e-3, 2.0, 1e40]
    np.testing.assert_allclose(kernel.activation([0, *points]), [1, *precisely(sin(x) / x, points)], rtol=1e-15)
    np.testing.assert_allclose(kernel.derivative([0, *points]), [0, *precisely((sin(x) / x).diff(x), points)], 1e-14)


def test_a_long_formula():
    formula = sum(Rational(1, k) * Max(0, x - k) for k in range(1, 40))
    assert compiled(formula).activation(20.5) == pytest.approx(float(formula.subs(x, 20.5)), rel=1e-14)


@given(st.lists(st.integers(0, 3), max_size=3), st.sampled_from([np.int8, np.float32, np.float64]))
def test_any_shape_and_type(shape, kind):
    points = np.arange(int(np.prod(shape))).reshape(shape).astype(kind).T
    values = compiled(tanh(x)).activation(points)
    assert values.shape == points.shape
    np.testing.assert_allclose(values, np.tanh(points.astype(float)), rtol=1e-15)
