import re

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, erf, erfc, exp, pi, sqrt

import eftsym
from eftsym.activation.reading import read_formula
from eftsym.render.collecting import collected
from eftsym.render.decimals import multiplied_out
from eftsym.render.derivation import Equation, Page, Section, as_text
from eftsym.render.normal_functions import in_erf
from eftsym.render.polishing import polished
from eftsym.render.python_module import as_python
from eftsym.render.source_code import TextPrinter
from eftsym.symbolic.bivariate import Phi2

K, V, q = sympy.symbols("K V q", positive=True)
AT = {K: Rational(3, 7), V: Rational(5, 3), q: Rational(9, 4)}


def value(expression):
    return complex(in_erf(expression).xreplace(AT).n(30))


def without_names(equation):
    shown = equation.visible
    for definition in reversed(equation.where):
        shown = shown.xreplace({s: definition.visible for s in shown.free_symbols if s.name == definition.label})
    return shown


LEAVES = st.sampled_from(
    [
        *(K, V, Rational(-3, 2), 1 - erf(sqrt(K / 2)), exp(K / 2), erfc(sqrt(2 * K)) * exp(2 * K), 1 / sqrt(K)),
        *(
            erf((q - 1) / sqrt(2 * q)),
            exp(-((q - 1) ** 2) / (2 * q)) / sqrt(pi),
            exp(-K / 2) / sqrt(pi),
            erf(1 / sqrt(2)) - exp(Rational(-1, 2)) / sqrt(pi),
            sympy.S.One,
        ),
    ]
)
FORMULAS = st.recursive(
    LEAVES,
    lambda parts: st.one_of(
        st.lists(parts, min_size=2, max_size=4).map(lambda terms: sympy.Add(*terms)),
        st.lists(parts, min_size=2, max_size=3).map(lambda factors: sympy.Mul(*factors)),
        parts.map(lambda part: part**2),
        parts.map(lambda part: 1 / (1 + part**2)),
    ),
    max_leaves=12,
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(FORMULAS, min_size=1, max_size=3))
def test_a_polished_formula_keeps_its_value_and_has_no_erf(formulas):
    formulas = [*formulas, formulas[0] * V + 1]
    page = Page("", [Section("", [Equation("f", "f", each) for each in formulas])], [])
    for equation in polished(page, read_formula("elu"), 17).formulas:
        shown = without_names(equation)
        assert not shown.has(erf, erfc)
        assert value(shown) == pytest.approx(value(equation.expression), rel=1e-13, abs=1e-20)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(FORMULAS)
def test_text_reads_back_to_the_same_value(formula):
    read = sympy.sympify(TextPrinter().doprint(formula).replace("π", "pi"), {"K": K, "V": V, "q": q})
    assert value(read) == pytest.approx(value(formula), rel=1e-13, abs=1e-20)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(FORMULAS)
def test_multiplying_out_keeps_the_value(formula):
    assert value(multiplied_out(formula, [V, K], lambda c: c)) == pytest.approx(value(formula), rel=1e-13, abs=1e-20)


def test_an_exponential_that_is_nearly_a_density_stays_an_exponential():
    near = erf(sqrt(K / 2)) + exp(-K / 2 * (1 + Rational(1, 10**12))) / sqrt(pi)
    assert collected(near).has(exp)
    assert not collected(erf(sqrt(K / 2)) + exp(-K / 2) / sqrt(pi)).has(exp)


def test_a_constant_in_phi_has_its_value():
    constant = erf(1 / sqrt(2)) - 3 * exp(Rational(-1, 2)) / sqrt(pi)
    assert not collected(constant).has(exp) and abs((collected(constant) - constant).n(20)) < 1e-18


def test_decimals_are_collected_on_the_symbols_and_right_as_printed():
    short, long = (eftsym.derive("vertex", "gelu", digits=digits)["vertex"] for digits in (12, 40))
    terms, exact = short.as_coefficients_dict(), long.as_coefficients_dict()
    assert set(map(str, terms)) == {"C_W**2*V", "C_W**2"}
    assert all(sympy.Float(str(terms[key]), 40) == sympy.Float(str(exact[key].n(12)), 40) for key in terms)


@pytest.mark.parametrize(
    ("topic", "activation"),
    [
        ("vertex", "elu"),
        ("fno-series", "elu"),
        ("vertex", "x if x > 0 else 1.6732632423543772848*(exp(x) - 1)"),
        ("kernel", "hardswish"),
        ("kernel", "x if x > b else a*exp(x)"),
    ],
)
def test_a_page_shows_its_expressions(topic, activation):
    result = eftsym.derive(topic, activation)
    assert "erf" not in str(result) + result.latex() and str(result).count("Φ is the") == 1
    assert any("erf" in formula.expr for formula in result.formulas)
    for equation in result._shown.formulas:
        at = {symbol: Rational(ord(symbol.name[-1]) % 7 + 1, 9) for symbol in equation.expression.free_symbols}
        shown = in_erf(without_names(equation)).xreplace(at).n(30)
        assert float(shown) == pytest.approx(float(equation.expression.xreplace(at).n(30)), rel=1e-12)


def test_names_avoid_the_parameters_and_come_with_a_formula():
    result = eftsym.derive("vertex", "x if x > 0 else a*(exp(x) - 1)")
    assert re.search(r"\n  A_1 = exp\(K/2\)\*Φ\(-sqrt\(K\)\)\n", str(result))
    for formula in result.formulas:
        names = set(re.findall(r"A_\{\d\}", formula.latex))
        assert names and all(f"{name} &=" in formula.latex for name in names)


def test_erf_stays_where_the_user_wrote_it():
    text = str(eftsym.derive("kernel", "erf(x) + exp(x)"))
    assert "Φ" not in text and text.count("erf(") > 1


@pytest.mark.parametrize(
    "point", [(1, -1, 0.5), (0.3, 0.3, 0.999999), (-6, -7, -0.6), (1, -1.0001, 0.2), (2, 1, -1), (0.5, 0.7, 1)]
)
def test_phi2_prints_and_runs(point):
    h, k, r = sympy.symbols("h k r")
    page, module = Page("A page", [Section("So", [Equation("orthant", "p", Phi2(h, k, r))])], []), {}
    assert "p = Φ₂(h, k; r)" in as_text(page)
    exec(as_python(page), module)
    assert module["orthant"](*point) == pytest.approx(float(Phi2(*map(Rational, point)).n(20)), rel=1e-13, abs=0)


def test_a_page_that_has_its_own_phi_gets_no_density():
    equations = [Equation("f", "f", erf(sqrt(K / 2)) + exp(-K / 2) / sqrt(pi))]
    texts = [as_text(polished(Page("", [Section(words, equations)], []), None, 17)) for words in ("So", "For $φ(ρ)$")]
    assert ["φ(sqrt(K))" in text for text in texts] == [True, False]


@pytest.mark.parametrize("topic", ["kernel", "vertex", "ntk", "cumulants"])
def test_selu_is_shown_in_its_own_letters(topic):
    result = eftsym.derive(topic, "selu")
    constants = {"alpha": Rational("1.67326324235437728482"), "lambda": Rational("1.05070098735548049342")}
    lettered = [each for each in result._page.formulas if "alpha" in map(str, each.visible.free_symbols)]
    assert len(lettered) >= 3 and "λ**2*" in str(result)
    assert str(result).count("α = 1.67") == 1 and "= 1.67326" in result.formulas[0].latex
    for equation in lettered:
        shown, meant = (
            each.xreplace({symbol: constants.get(symbol.name, Rational(2, 5)) for symbol in each.free_symbols})
            for each in (equation.visible, equation.expression)
        )
        assert float(shown) == pytest.approx(float(meant), rel=1e-13)
        assert "alpha" not in map(str, result[equation.name].free_symbols)


@pytest.mark.parametrize(
    ("activation", "line"),
    [
        ("clip(x, a, b)", "κ′(1) = (Φ(b) - Φ(a))/B"),
        ("x if x > 0 else a*(exp(x/a) - 1)", "Φ₂(-1/a, -u/a; u)"),
        ("hardswish", "= 3*sqrt(u + 1)/sqrt(1 - u)"),
        ("x if x > t else v", "  t ≠ v\n"),
    ],
)
def test_a_kernel_reads_as_a_person_would_write_it(activation, line):
    assert line in str(eftsym.derive("kernel", activation))
