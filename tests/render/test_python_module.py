import inspect
import math
import subprocess
import sys
from functools import cache

import mpmath
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.render.derivation import Equation, Page, Section
from eftsym.render.python_module import as_python
from eftsym.symbolic.normal_tails import with_erfc

CELU = "x if x>0 else a*(exp(x/a)-1)"
derived = cache(eftsym.derive)


@cache
def exported(topic, activation):
    exec(derived(topic, activation).python(), module := {})
    return module


def mean(function, variance, kinks=(0,)):
    deviation = mpmath.sqrt(variance)
    ends = sorted({-mpmath.inf, -deviation, deviation, mpmath.inf, *kinks})
    return float(mpmath.quad(lambda z: function(z) * mpmath.npdf(z, 0, deviation), ends))


def elu(z):
    return z if z > 0 else mpmath.expm1(z)


@pytest.mark.parametrize(
    ("topic", "activation", "name", "at", "expected"),
    [
        ("vertex", "elu", "vertex", {"C_W": 1, "K": 5, "V": 0}, 29.99637),
        ("vertex", "elu", "vertex", {"C_W": 1, "K": 8, "V": 0}, 77.6468),
        ("vertex", "elu", "vertex", {"C_W": 1, "K": 10, "V": 0}, 121.86870),
        ("vertex", "elu", "vertex", {"C_W": 1, "K": 100, "V": 0}, 12456.135),
        ("vertex", "selu", "vertex", {"C_W": 1, "K": 5, "V": 0}, 34.59967),
        ("cumulants", "elu", "c_3_0", {"K": 3}, 141.99746),
        ("kernel", CELU, "slope", {"a": 0.2}, 1.04672),
        ("kernel", CELU, "slope", {"a": 0.1}, 1.03071),
        ("kernel", "relu(x-a)", "slope", {"a": 7}, 26.8957),
        ("kernel", "relu(x-a)", "kappa", {"a": 9, "u": 0.5}, 1.66486e-7),
    ],
)
def test_tails_keep_their_digits(topic, activation, name, at, expected):
    value = exported(topic, activation)[name](**at)
    assert type(value) is float and value == pytest.approx(expected, rel=5e-6)
    in_floats = derived(topic, activation)[name].subs({key: float(each) for key, each in at.items()})
    assert float(in_floats) == pytest.approx(expected, rel=5e-6)


@pytest.mark.parametrize(
    ("topic", "activation", "name", "at"),
    [("vertex", "elu", "fourth_moment", {"K": 25}), ("kernel", CELU, "slope", {"a": sympy.Rational(1, 10)})],
)
def test_the_json_survives_a_reader_that_drops_tiny_values(topic, activation, name, at):
    text = next(each.expr for each in derived(topic, activation).formulas if each.name == name)
    value = sympy.sympify(text).subs(at).n(40, chop=1e-60)
    assert float(value) == pytest.approx(exported(topic, activation)[name](**at), rel=1e-14)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.floats(-12, 6))
def test_a_moment_at_any_variance(exponent):
    variance = 10**exponent
    with mpmath.workdps(40):
        expected = mean(lambda z: elu(z) ** 4 / variance**2, variance, (-30, -1, 0)) * variance**2
    assert exported("vertex", "elu")["fourth_moment"](variance) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(("q", "u"), [(30, 0.5), (100, -0.9)])
def test_a_huge_exponential_times_a_tiny_orthant(q, u):
    spread = math.sqrt(q * (1 - u * u))

    def given_the_first(z):
        centre = u * z
        score = centre / spread
        below = mpmath.exp(centre + spread**2 / 2) * mpmath.ncdf(-score - spread) - mpmath.ncdf(-score)
        return elu(z) * (centre * mpmath.ncdf(score) + spread * mpmath.npdf(score) + below)

    assert exported("kernel", "elu")["pair"](q, q, u) == pytest.approx(mean(given_the_first, q), rel=1e-12)


@pytest.mark.parametrize(("q1", "q2", "u"), [(1, 1, 1), (2, 2, 1), (2, 2, -1), (0.5, 3, 1), (3, 0.5, -1)])
def test_the_ends_of_the_correlation_are_limits(q1, q2, u):
    def clip(z):
        return min(max(z, -1), 2)

    gain = u * math.sqrt(q2 / q1)
    expected = mean(lambda z: clip(z) * clip(gain * z), q1, (-1, 2, -1 / gain, 2 / gain))
    module = exported("kernel", "clip(x, a, b)")
    assert module["pair"](a=-1, b=2, q1=q1, q2=q2, u=u) == pytest.approx(expected, rel=1e-13)
    assert module["kappa"](-1, 2, u) == pytest.approx(module["pair"](-1, 2, 1, 1, u) / module["pair"](-1, 2, 1, 1, 1))


def test_a_limit_may_be_zero_or_infinite():
    module = exported("kernel", "x > 1")
    assert [module["derivative_pair"](1, 1, u) for u in (1, -1)] == [math.inf, 0]
    assert module["pair"](1, 1, -1) == 0


def test_bad_arguments_are_refused():
    module = exported("kernel", CELU)
    assert list(inspect.signature(module["pair"]).parameters) == ["a", "q1", "q2", "u"]
    for u in (1.001, -2, math.nan):
        with pytest.raises(ValueError, match="u is a correlation"):
            module["kappa"](1, u)
    with pytest.raises(ValueError, match="pair is undefined"):
        module["pair"](1, -1, 1, 0.5)


def test_other_functions_and_a_square_of_zero():
    a, b = sympy.symbols("a b", real=True)
    others = sympy.Max(a, 1) + abs(b) * sympy.sign(a) + sympy.gamma(a) + 2**a + sympy.Heaviside(b) - sympy.Float("0.1")
    formula = sympy.erf(a) * others + (sympy.sqrt(a) - sympy.sqrt(b)) ** 2
    exec(as_python(Page("A page", [Section("So", [Equation("f", "f", formula)])], [])), module := {})
    assert module["f"](2, 2) == pytest.approx(math.erf(2) * 9.9, rel=1e-15)


def test_what_a_module_imports():
    assert [line for line in derived("kernel", "relu").python().splitlines() if "import" in line] == ["import math"]
    script = (
        f"import sys\n{derived('kernel', 'elu').python()}\nprint(kappa(1), {{'eftsym', 'sympy'}} & {{*sys.modules}})"
    )
    run = subprocess.run([sys.executable, "-X", "utf8", "-"], input=script, capture_output=True, encoding="utf-8")
    assert run.stdout == "1.0 set()\n"


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(-2, 2), min_size=4, max_size=4))
def test_erfc_changes_no_value(weights):
    z = sympy.Symbol("z")
    first, second = sympy.erf(z), sympy.erf(2 * z)
    parts = (1 - first) ** 2, (1 - first) * (1 - second) * sympy.exp(z), second, 1 / (1 - second)
    formula = sympy.expand(sum(weight * part for weight, part in zip(weights, parts, strict=True)))
    assert float(with_erfc(formula).subs(z, 0.4)) == pytest.approx(float(formula.subs(z, 0.4)), abs=1e-13)
