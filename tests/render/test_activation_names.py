import pickle
import re

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import eftsym
from eftsym.activation import catalogue
from eftsym.activation.reading import read_formula
from eftsym.core.vocabulary import x
from eftsym.render.activation_names import printed


@pytest.mark.parametrize(
    ("source", "name", "latex"),
    [
        ("gelu", "GELU", r"x \Phi(x)"),
        ("x*sigmoid(x)", None, r"x \operatorname{sigmoid}(x)"),
        ("max(x,0)", None, r"\max(x, 0)"),
        ("relu(x)^2", None, r"\operatorname{relu}(x)^{2}"),
        (r"\frac{x}{1+e^{-\beta x}}", None, r"\frac{x}{1 + e^{-\beta x}}"),
        ("GoLU(z) = z exp(-exp(-z))", "GoLU", "z e^{-e^{-z}}"),
        ("x if x>0 else a*x", None, r"\begin{cases} x & \text{if } x > 0 \\ a x & \text{otherwise} \end{cases}"),
        ("nn.Softplus(beta=2)", "softplus", r"\frac{\log(1 + e^{2 x})}{2}"),
        ("lambda x: x*x.sigmoid()", "SiLU", r"x \operatorname{sigmoid}(x)"),
    ],
)
def test_the_notation_is_kept(source, name, latex):
    assert (printed(source).name, printed(source).latex) == (name, latex)


def test_a_library_that_means_another_function_is_not_echoed_under_our_name():
    assert "tanh" in printed("2*jax.nn.gelu(x)").text
    assert printed("2*F.gelu(x)").text == "2*gelu(x)"


def reads_back(source):
    shown, formula = printed(source), read_formula(source)
    read = read_formula(shown.text, {name.text: value.text for name, value in shown.values})
    points = [{x: sympy.Rational(n, 7)} for n in (-26, -3, 2, 11, 50)]
    return all(abs((read.expression - formula.expression).xreplace(point).n(30)) < 1e-20 for point in points)


def test_every_name_reads_back_and_is_mathtext():
    for entry in (entry for entry in catalogue.entries() if all(entry.parameters.values())):
        assert printed(entry.name).name and reads_back(entry.name), entry.name
        MathTextParser("path").parse(f"${printed(entry.name, one_line=True).equation}$")


TEXTS = st.recursive(
    st.sampled_from(["x", "2", "0.5", "x", "1e-2"]),
    lambda parts: st.one_of(
        st.tuples(parts, st.sampled_from(["+", "-", "*", "*-", "+-"]), parts).map("".join),
        st.tuples(parts, parts).map("{0[0]}/(3+({0[1]})^2)".format),
        st.tuples(parts, parts).map("({0[0]} if x > 1 else {0[1]})".format),
        *(parts.map(form.format) for form in ("({})", "(-{})", "({})^2", "tanh({})", "abs({})", "({})*(x<1)")),
    ),
    max_leaves=8,
)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(TEXTS)
def test_brackets_are_dropped_only_where_the_value_stays(text):
    assume("x" in text)
    assert reads_back(text)


def test_a_name_or_a_parameter_is_never_a_command():
    page = eftsym.derive("vertex", "my_unit(x) = x + input_file*x^2 # \\input{secret}").latex()
    assert "my unit" in page and r"\mathit{input\_file}" in page and not re.search(r"\\input|secret|#", page)


def test_the_json_keeps_the_formula_as_it_was_understood():
    assert eftsym.derive("kernel", "gelu").to_dict()["activation"] == "x*(erf(sqrt(2)*x/2)/2 + 1/2)"


def test_a_long_formula_is_broken_as_it_was_typed():
    terms = [f"0.1234{k}*sin({k}*x)" for k in range(2, 8)]
    result = eftsym.derive("depth", " + ".join(terms), order=1)
    echo = result.latex().split(r"\end{align*}")[0]
    assert re.findall(r"0\.1234(\d)", echo) == list("234567") and r"\qquad" in echo
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
