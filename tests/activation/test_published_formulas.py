import math
from pathlib import Path

import pytest

from eftsym.activation.notation.statements import defined_name
from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x


def softplus(t):
    return math.log1p(math.exp(t))


def elu(t, alpha=1):
    return t if t > 0 else alpha * math.expm1(t)


FLOATS = vars(math) | {
    "relu": lambda t: max(t, 0),
    "clip": lambda t, low, high: sorted([low, t, high])[1],
    "sigmoid": lambda t: (1 + math.tanh(t / 2)) / 2,
    "softplus": softplus,
    "elu": elu,
    "selu": lambda t: 1.0507009873554805 * elu(t, 1.6732632423543772),
    "gelu": lambda t: t * math.erfc(-t / math.sqrt(2)) / 2,
    "gelu_tanh": lambda t: t / (1 + math.exp(-math.sqrt(8 / math.pi) * (t + 0.044715 * t**3))),
    "mish": lambda t: t * math.tanh(softplus(t)),
    "hardswish": lambda t: t * (t + 3) / 6 if abs(t) < 3 else max(t, 0),
}
LINES = Path(__file__).with_name("published_formulas.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("number", [number for number, line in enumerate(LINES, 1) if line and line[0] != "#"])
def test_the_formula_on_line(number):
    source, meaning = LINES[number - 1].split(" ==> ")
    text, _, settings = source.partition(" --set ")
    expression = read_formula(text, dict(setting.split("=") for setting in settings.split())).expression
    for point in (-4.3, -1.6, -0.7, -0.2, 0.3, 0.8, 2.4, 6.5):
        expected = float(eval(meaning, FLOATS | {"x": point}))
        assert float(expression.subs(x, point)) == pytest.approx(expected, rel=1e-11, abs=1e-13)


REFUSALS = {
    "differ at x": [
        r"f(x) = \tanh(x) = \frac{2}{1+e^{2x}}-1",
        r"\text{GELU}(x) = x\Phi(x) \approx x\sigma(1.702x)",
        "f(x) = relu(x) = min(relu(x), 20)",
        "x σ(x) = x^2",
    ],
    "not understood": [
        "x σ(x) where σ is the softplus",
        "x Φ(x) where Φ is the Cauchy CDF",
        "x g(x) where g is the sigmoid",
        "max(x, ax) where a is a slope (default 0.01)",
        "log(1 + e^x) where log is base 2",
        "x^2 where x is positive",
    ],
    "is the variable": ["tanh(x), x = 2"],
    "some x undefined": ["x^2, x > 0", "x for x > 0"],
    "do not meet": ["ax with a = 2, 0 < a < 1"],
    "given twice": ["ax with a = 1 and a = 2"],
    "through itself": ["ax with a = 2b, b = 2a"],
    "not used": [r"\begin{aligned} f(x) &= x \\ g(x) &= x^2 \end{aligned}", "f(x) = x, f(x) = x^2"],
    "Expected a call": ["g(x) where g(x) = g(2x)", "σ^2(x) where σ(x) = tanh(x)"],
    "equation's number": ["f(x) = max(0, x)    (3)"],
    "Unknown LaTeX command": [r"f(x) = \int_0^x t dt", r"\int_0^x t dt = x^2"],
}


@pytest.mark.parametrize(("text", "words"), [(text, words) for words, texts in REFUSALS.items() for text in texts])
def test_nothing_that_matters_is_dropped(text, words):
    with pytest.raises(InputError, match=words):
        read_formula(text, free=True)


def test_the_callers_value_wins_over_a_remark():
    assert read_formula("elu(x, a) with a = 2", {"a": 3}) == read_formula("ELU(3)")


def test_the_defined_name_is_found_through_its_typesetting():
    assert defined_name(r"{\displaystyle \operatorname {smht} (x)\doteq x}") == "smht"
