import json
import math
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import mpmath
import pytest
import sympy
from sympy import Rational

import eftsym
from eftsym.core.vocabulary import x
from eftsym.gaussian.closed_form_checks import check_kernel
from eftsym.symbolic.bivariate import Phi2
from eftsym.symbolic.pair_kernels import pair_kernel, q1, q2, u

EVERY_TOPIC = [
    ("faa-di-bruno", None, {}),
    ("depth", None, {}),
    ("depth", None, {"sparse": True}),
    ("depth", "gelu", {"bias": 0.1}),
    ("field-variance", None, {}),
    ("field-variance", "elu", {}),
    ("moment-coefficients", None, {}),
    ("gegenbauer", None, {}),
    ("kernel", "gelu", {}),
    ("kernel", "max(x, my_slope*x) + sin(beta*x)", {}),
    ("kernel", "elu", {}),
    ("fno-series", None, {}),
    ("fno-series", None, {"as_published": True}),
    ("fno-series", "hardtanh", {}),
    ("wick", None, {"powers": "4,2,2,2"}),
    ("vertex", None, {}),
    ("vertex", "gelu", {}),
]


@pytest.fixture(scope="module", params=EVERY_TOPIC, ids=str)
def derivation(request):
    topic, activation, options = request.param
    return eftsym.derive(topic, activation, steps=True, **options)


def value(derivation, name, **at):
    """As a script would get it: from the JSON."""
    text = next(formula["expr"] for formula in derivation.to_dict()["formulas"] if formula["name"] == name)
    return float(sympy.sympify(text).subs(at))


def mean(function):
    return float(mpmath.quad(lambda z: function(z) * mpmath.npdf(z), [-14, -1, 0, 1, 14]))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_standalone_compiles_with_no_overfull_line(derivation, tmp_path):
    (tmp_path / "page.tex").write_text(derivation.latex(standalone=True), encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "page.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1000:]
    assert "Overfull" not in run.stdout


def test_json_and_python_give_the_value_of_the_expression(derivation):
    module = {}
    exec(derivation.python(), module)
    for formula in json.loads(json.dumps(derivation.to_dict(), allow_nan=False))["formulas"]:
        expression = derivation[formula["name"]]
        symbols = sorted(expression.free_symbols, key=str)
        at = {symbol: Rational(2 + index, 7 + 2 * index) for index, symbol in enumerate(symbols)}
        expected = float(expression.xreplace(at))
        assert float(sympy.sympify(formula["expr"], {"Phi2": Phi2}).xreplace(at)) == pytest.approx(expected, rel=1e-12)
        arguments = {symbol.name: float(number) for symbol, number in at.items()}
        assert module[formula["name"]](**arguments) == pytest.approx(expected, rel=1e-9)


def test_text_and_notebook_show_each_step(derivation):
    assert derivation.steps
    assert all(step in str(derivation) for step in derivation.steps)
    assert len(re.findall(r"^1\. ", derivation._repr_markdown_(), re.MULTILINE)) == len(derivation.steps)


def test_depth_with_certified_constants_and_a_bias():
    second = mean(lambda z: mpmath.tanh(z) ** 2)
    c1, c2 = (0.9 * mean(lambda z, n=n: mpmath.diff(mpmath.tanh, z, n) ** 2) / second for n in (1, 2))
    first_derivative, second_derivative = 0.9, 0.0
    for _ in range(7):
        first_derivative, second_derivative = c1 * first_derivative, c1 * second_derivative + c2 * first_derivative**2
    result = eftsym.derive("depth", "tanh", order=2, bias=0.1)
    assert {formula.kind for formula in result.formulas} == {"certified"}
    assert value(result, "derivative_2", L=7) == pytest.approx(second_derivative, rel=1e-12)
    assert value(result, "leading_high_2", L=900) == pytest.approx(value(result, "derivative_2", L=900), rel=1e-12)


def test_depth_is_exact_where_it_can_be_and_says_what_is_infinite():
    depth, d = sympy.symbols("L d")
    assert eftsym.derive("depth", "exp(x)")["derivative_3"].equals(depth * (3 * depth - 1) / 2)
    squared = eftsym.derive("field-variance", "relu(x)**2")
    assert [squared[f"c{n}"] for n in (1, 2, 3)] == [Rational(4, 3), Rational(4, 3), sympy.oo]
    assert squared["variance_1"] == d * Rational(4, 3) ** depth
    assert squared["variance_3"] is sympy.oo


def test_a_kernel_with_no_closed_form_gets_a_series_within_its_bound():
    result = eftsym.derive("kernel", "tanh", order=5, bias=0.25)
    assert any("no closed form" in note for note in result.notes)
    rule = [(node * 2**0.5, weight) for node, weight in zip(*mpmath.gauss_quadrature(60, "hermite"), strict=True)]
    pair = sum(v * w * math.tanh(a) * math.tanh(0.6 * a + 0.8 * b) for a, v in rule for b, w in rule) / math.pi
    excess = 0.25 + 0.75 * pair / mean(lambda z: mpmath.tanh(z) ** 2) - value(result, "kappa_series", u=0.6)
    assert 0 < excess < value(result, "remainder") * 0.6**6


@pytest.mark.parametrize(
    ("part", "fault"),
    [("pair", q1 * q2 * (q1 - q2) ** 2), ("derivative_pair", u), ("kappa", u**2), ("slope", 1), ("second_moment", 1)],
)
def test_the_check_refuses_a_closed_form_that_is_slightly_wrong(part, fault):
    formula = sympy.Max(x, sympy.Symbol("a", real=True) * x)
    kernel = pair_kernel(formula)
    with pytest.raises(eftsym.UndecidedError, match="disagrees with quadrature"):
        check_kernel(formula, replace(kernel, **{part: getattr(kernel, part) + fault * Rational(1, 10**4)}))


@pytest.mark.parametrize(
    ("activation", "function", "options"),
    [("relu", lambda z: max(z, 0), {}), ("sin(x)", mpmath.sin, {}), ("tanh", mpmath.tanh, {"variance": 2})],
)
def test_series_and_vertex_of_an_activation_match_quadrature(activation, function, options):
    def power(p, variance=2):
        return mean(lambda z: function(variance**0.5 * z) ** p)

    h1, h3 = (mean(lambda z, k=k: function(2**0.5 * z) * mpmath.hermite(k, z / 2**0.5)) / 2**k for k in (1, 3))
    series = eftsym.derive("fno-series", activation, **options)
    assert value(series, "coefficient_3", V=2) == pytest.approx(h3**2 / 6, abs=1e-13)
    assert value(series, "parallel_1", V=2) == pytest.approx(h1 * (h1 + 2 * h3))
    assert value(series, "perpendicular_0", V=2) == pytest.approx(h1**2)
    chi = 3 * (power(2, 2.0001) - power(2, 1.9999)) / 0.0002
    expected = 9 * (power(4) - power(2) ** 2) + 5 * chi**2
    assert value(eftsym.derive("vertex", activation, **options), "vertex", K=2, C_W=3, V=5) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["beta", "gamma", "S", "N", "my_slope"])
def test_any_parameter_name_reads_back(name):
    slope = eftsym.derive("kernel", f"x + {name}").formulas[-1]
    assert sympy.sympify(slope.expr) == 1 / (1 + sympy.Symbol(name) ** 2)


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (["dept"], {}, "did you mean depth"),
        (["depth"], {"order": 11}, "from 1 to 10"),
        (["depth", "gelu"], {"sparse": True}, "high-disorder"),
        (["depth", "cos(a*x)"], {}, "`set`"),
        (["depth", "3"], {}, "constant"),
        (["depth"], {"bias": 1}, "below 1"),
        (["depth"], {"set": "a=1"}, "none was given"),
        (["depth"], {"format": "word"}, "text, latex or python"),
        (["depth"], {"format": "python", "standalone": True}, "`standalone`"),
        (["gegenbauer", "relu"], {}, "takes no `activation`"),
        (["kernel"], {}, "needs the activation"),
        (["kernel", "sin(u*x)"], {}, "rename"),
        (["kernel", "exp(x**2)"], {}, "grows too fast"),
        (["fno-series", "relu"], {"as_published": True}, "analytic"),
        (["fno-series"], {"as_published": True, "variance": 2}, "leave out `variance`"),
        (["vertex", "relu"], {"variance": 0}, "above 0"),
        (["wick"], {"powers": "2,-1"}, "whole number"),
        (["wick"], {"powers": "1.5"}, "whole number"),
        (["wick"], {"powers": [1] * 17}, "at most 16"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, words):
    with pytest.raises(eftsym.InputError, match=words):
        eftsym.derive(*arguments, **options)


def test_the_command_writes_the_format_that_the_name_asks_for(tmp_path):
    command = ["derive", "kernel", "--activation", "cos(a*x)", "--set", "a=2", "-o", tmp_path / "kernel.py"]
    subprocess.run([sys.executable, "-m", "eftsym", *command], check=True)
    module = {}
    exec((tmp_path / "kernel.py").read_text(encoding="utf-8"), module)
    assert module["kappa"](0.5) == pytest.approx(math.cosh(2) / math.cosh(4))


@pytest.mark.parametrize(
    ("activation", "assumptions"),
    [
        ("a*x**2 if x>0 else b*tanh(x)+c", ["Ne(c, 0)"]),
        ("a*tanh(x) + b*sign(x) + c*sign(x)*cos(x)", ["Ne(b + c, 0)"]),
        ("a*abs(x)**0.5 + tanh(x)", ["Ne(a, 0)"]),
        ("a*tanh(x) + sign(x)", []),
    ],
)
def test_an_infinite_slope_says_what_it_assumes(activation, assumptions):
    result = eftsym.derive("kernel", activation, order=0, digits=5)
    assert result["slope"] is sympy.oo and result.assumptions == assumptions


def test_only_the_parameters_that_need_values_are_asked_for():
    with pytest.raises(eftsym.InputError, match="give a value to b with"):
        eftsym.derive("kernel", "a*tanh(x) + relu(x - b)")
    assert eftsym.derive("kernel", "a*tanh(x) + relu(x - b)", set={"b": 1}, order=0)["slope"].free_symbols
