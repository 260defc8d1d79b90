"""Signs that mean one thing between conditions and another between numbers, and texts with a second reading."""

import math
import warnings

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.activation.notation import regions
from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError, InputWarning
from eftsym.core.vocabulary import x


def cases(*rows):
    return r"\begin{cases}" + r"\\".join(rows) + r"\end{cases}"


def assert_means(text, meaning):
    expression = read_formula(text).expression
    for point in (-4.3, -1.6, -0.7, -0.2, 0.3, 0.8, 2.4, 6.5):
        assert float(expression.subs(x, point)) == pytest.approx(float(eval(meaning, vars(math) | {"x": point})))


PLAIN = {
    r"x \vee 0": "max(x, 0)",
    "0 ∨ x": "max(x, 0)",
    r"(x \vee -1) \wedge 1": "min(max(x, -1), 1)",
    "x ∧ a, a = 1, a > 0": "min(x, 1)",
    "x if x > 0 ∧ x < 1 ∨ x < -2 else 0": "x if 0 < x < 1 or x < -2 else 0",
    "x if x and x > 1 else 0": "x if x > 1 else 0",
    "(x>0) and x or 0.1*x": "(x>0) and x or 0.1*x",
    "f(x) = x > 0 and sqrt(x) or 0": "x > 0 and sqrt(x) or 0",
    "x > 1 or 2x": "x > 1 or 2*x",
    "x > 0": "x > 0",
    "f(x) = x > 0": "x > 0",
    "f(x) = |x| < 1": "abs(x) < 1",
    "relu(x) > 0": "x > 0",
    "|x| < 100": "1",
    "|x - 0.3| > 0.001": "x != 0.3",
    "f(x) = (tanh(x) < 2)": "1",
    "max(x, ax) with a = 0.1 ∈ (0, 1)": "max(x, x/10)",
    cases("0 & x<-1, x>1", r"1-|x| & \text{otherwise}"): "max(0, 1 - abs(x))",
    cases(r"0 & x<-1, \text{ or } x>1", r"1-|x| & \text{otherwise}"): "max(0, 1 - abs(x))",
    cases(r"0 & x\le -a, x\ge a", "x & -a<x<a") + ", a = 2": "x*(abs(x) < 2)",
    cases("x & x>-1, x<1", r"0 & \text{otherwise}"): "x*(abs(x) < 1)",
    cases("x & a>0, x>0", r"1 & \text{otherwise}") + ", a = -1": "1",
    r"\max(0{,}1x, x)": "max(x/10, x)",
    r"\max(0{,}001x, x)": "max(x/1000, x)",
    r"\max(0{,}x)": "max(0, x)",
    "th(x + 1) where th = 2": "2*(x + 1)",
    "x + 2**23*np.finfo(np.float32).eps + 2**10*torch.finfo(torch.half).eps": "x + 2",
    "x log_2(8)": "3*x",
}
DOUBTFUL = [
    (r"f(x)=\tanh(x)\in(-1,1)", "tanh(x)", "range"),
    (r"f(x)=\max(0,x) \in [0,\infty)", "max(0, x)", "range"),
    (r"f(x) = \ln(1+e^x) > 0", "log1p(exp(x))", "range"),
    (r"0 < \sigma(x) < 1", "1/(1 + exp(-x))", "range"),
    ("f(x) = sin(x) > 0", "sin(x) > 0", "indicator"),
    ("f(x) = max(0, x) > 0", "x > 0", "indicator"),
    (r"x/(1 + \|x\|)", "x/(1 + abs(x))", "norm"),
    (r"\left\|x\right\| + \lVert x - 1 \rVert", "abs(x) + abs(x - 1)", "norm"),
    ("x + 2**23*torch.finfo(x.dtype).eps", "x + 1", "float32"),
    ("x + 2**52*np.finfo(x.dtype).eps", "x + 1", "float64"),
    ("x or 0.5", "x or 0.5", "as in Python"),
    ("(x > 0) && x", "x > 0", "counts as true"),
    (cases(r"0 & x<-1 \text{ and } x>1", r"x & \text{otherwise}"), "x", "never applies"),
    (cases("x & x>0", "1 & x>1", r"0 & \text{otherwise}"), "max(0, x)", "Case 2 never applies"),
    ("Piecewise((x, x > 0), (1, x > 1), (0, True))", "max(0, x)", "Case 2 never applies"),
    ("0 if x < 1 and x >= 1 else x", "x", "never applies"),
    ("0 if 1 < x < -1 else x", "x", "never applies"),
    ("max(0,x) (3)", "3*max(0, x)", "numbers the equation"),
    (r"1 + \max(0,x)\,\,\,\,(3)", "1 + 3*max(0, x)", "numbers the equation"),
    ("max(0,1x, x)", "max(0, x)", "Decimals take a point"),
]
REFUSED = {
    "x ∨ -1 ∧ 1": "add brackets",
    "x ∨ 0 + 1": "add brackets",
    "x ∨ 0 > 1": "add brackets",
    r"\max(x, ax) with a = 0.1 or 0.2": "one value",
    r"\max(x, ax) with a = 0.1 and 0.2": "one value",
    r"\max(x, ax), a = 0,1": "one value",
    "a = 0.1 or 0.2; max(x, ax)": "give one",
    "relu or tanh": "give one",
    "[x]_-": "negative part",
    "x^{-}": "negative part",
    r"\Gamma(1+x^2)": "not supported",
    "gamma(1+x^2)": "not supported",
    r"\sum_{k=1}^{\infty} \sigma(x-k)": "finite bounds",
    r"\sum_{k=1}^{1000} \sigma(x-k)": "100 terms",
    r"e^{x_i}/\sum_{j=1}^{3} e^{x_j}": "not elementwise",
    "np.interp(x, [1, 0], [0, 1])": "increasing",
    "1{,}702x": "thousands",
}


@pytest.mark.parametrize(("text", "meaning"), PLAIN.items())
def test_a_text_with_one_meaning_is_read_without_a_warning(text, meaning):
    with warnings.catch_warnings(action="error"):
        assert_means(text, meaning)


@pytest.mark.parametrize(("text", "meaning", "words"), DOUBTFUL)
def test_a_second_reading_is_named(text, meaning, words):
    with pytest.warns(InputWarning, match=words):
        assert_means(text, meaning)


@pytest.mark.parametrize(("text", "words"), REFUSED.items())
def test_a_text_with_no_plain_meaning_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        read_formula(text)


INEQUALITIES = st.builds(
    sympy.Rel,
    st.sampled_from([x, 2 * x, abs(x), abs(x - 1)]),
    st.integers(1, 4),
    st.sampled_from(["<", "<=", ">", ">="]),
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(INEQUALITIES, min_size=2, max_size=3))
def test_a_region_is_empty_just_where_a_fine_grid_misses_it(inequalities):
    region = sympy.And(*inequalities)
    assert regions.is_empty(region) != any(region.subs(x, sympy.Rational(n, 4)) for n in range(-24, 25))
