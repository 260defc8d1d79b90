import re

import pytest
import sympy
from hypothesis import example, given, settings
from hypothesis import strategies as st

from eftsym.render.latex import Printer, name_latex
from eftsym.render.latex_lines import broken
from eftsym.render.latex_width import width
from eftsym.render.source_code import ExprPrinter, PythonPrinter, TextPrinter
from eftsym.render.text_lines import formula_lines

a, b, u = sympy.symbols("a b u")


@pytest.mark.parametrize(
    ("expression", "latex"),
    [
        (sympy.sqrt(1 - u**2), r"\sqrt{1 - u^{2}}"),
        (-sympy.sqrt(a) * sympy.sqrt(b) / 2, r"- \frac{\sqrt{a b}}{2}"),
        (3 * 2**a, r"3 \cdot 2^{a}"),
        (sympy.exp(-(a**2) / 2), "e^{- a^{2}/2}"),
        (sympy.Symbol("K_1_12") * sympy.Symbol("beta"), r"\beta K_{1,12}"),
    ],
)
def test_layout(expression, latex):
    assert Printer().flat(expression) == latex


@settings(max_examples=100, derandomize=True)
@given(st.text(min_size=1))
def test_names_stay_text(name):
    plain = re.sub(r"\\mathit|\\_", "", name_latex(name + "_!"))
    assert re.fullmatch("[A-Za-z0-9{}]+", plain)
    assert sympy.sympify(ExprPrinter().doprint(sympy.Symbol(name))) == sympy.Symbol(name)


LEAVES = st.sampled_from([a, b, u, sympy.Rational(-3, 7), sympy.Integer(5)])
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda parts: st.one_of(
        st.lists(parts, min_size=2, max_size=4).map(lambda terms: sympy.Add(*terms)),
        st.lists(parts, min_size=2, max_size=3).map(lambda factors: sympy.Mul(*factors)),
        parts.map(lambda part: 1 / sympy.sqrt(2 + part**2)),
        parts.map(sympy.erf),
    ),
    max_leaves=30,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(EXPRESSIONS)
@example(1 / sympy.sqrt(2 + 1 / (sympy.erf(1 / sympy.sqrt((a + b - sympy.Rational(3, 7)) ** 2 + 2)) ** 2 + 2)))
def test_broken_lines_fit_and_lose_no_symbol(expression):
    lines = broken(Printer(), expression, 20)
    assert all(width(line) <= 20 and line.count("{") == line.count("}") for line in lines)
    letters = [
        sorted(re.findall(r"(?<![a-z\\])[abu](?![a-z])", t)) for t in (" ".join(lines), Printer().flat(expression))
    ]
    assert letters[0] == letters[1]
    assert " ".join(lines).count("(") == " ".join(lines).count(")")


def test_a_very_long_sum_still_compiles():
    total = sympy.Add(*((-a) ** k for k in range(3500)))
    assert eval(PythonPrinter().doprint(total), {"a": 0.5}) == pytest.approx(2 / 3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(EXPRESSIONS)
def test_text_is_broken_only_at_spaces(expression):
    text = f"f = {TextPrinter().doprint(expression)} + {TextPrinter().doprint(expression**3 + a)}"
    lines = formula_lines(text).splitlines()
    assert " ".join(map(str.strip, lines)) == text
    assert all(len(line) <= 100 or " " not in line.strip()[2:] for line in lines)
