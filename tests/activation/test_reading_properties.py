import math
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.activation.notation.spellings import TOKENS
from eftsym.activation.reading import read_formula, read_number
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x

seeded = settings(max_examples=150, derandomize=True, deadline=None)

# Each row: Python, LaTeX, and the value.
OPERATIONS = [
    ("({0} + {1})", r"\left({0} + {1}\right)", lambda u, v: u + v),
    ("({0} - {1})", "[{0} − {1}]", lambda u, v: u - v),
    ("({0})*({1})", "({0})({1})", lambda u, v: u * v),
    ("({0})/(1 + ({1})**2)", r"\frac{{{0}}}{{1 + ({1})^2}}", lambda u, v: u / (1 + v * v)),
    ("np.maximum({0}, {1})", r"\max\{{{0}, {1}\}}", max),
    ("torch.tanh({0})", r"\tanh\left({0}\right)", lambda u, v: math.tanh(u)),
    ("({0}).abs()", r"\left|{0}\right|", lambda u, v: abs(u)),
    ("exp(-({0})**2)", "e^{{-({0})^2}}", lambda u, v: math.exp(-u * u)),
    ("({0} if x > 0.1 else {1})", r"\begin{{cases}}{0} & x > 0.1\\ {1} & x\le 0.1\end{{cases}}", lambda u, v: u),
]
POINT = 0.37


def combined(operation, left, right):
    python, latex, value = operation
    return python.format(left[0], right[0]), latex.format(left[1], right[1]), value(left[2], right[2])


formulas = st.recursive(
    st.sampled_from([("x", "x", POINT), ("2", "2", 2), ("0.3", "0.3", 0.3), ("math.pi", r"\pi ", math.pi)]),
    lambda inner: st.builds(combined, st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=6,
)


@seeded
@given(formulas)
def test_every_notation_and_the_echo_give_the_value(formula):
    python, latex, value = formula
    for text in (python, latex, read_formula(python).text):
        assert float(read_formula(text).expression.subs(x, POINT)) == pytest.approx(value, abs=1e-12)


SETTINGS = [
    r"{\displaystyle g(x)\doteq @}",
    r"\begin{aligned} \text{New\_Unit}(x) &= @ \\ {}={} & @ \end{aligned}",
    r"k\,g(x) \text{ where } g(x) = \frac{@}{2}, \quad k = 2",
]


@settings(seeded, max_examples=40)
@given(formulas, st.sampled_from(SETTINGS))
def test_typesetting_and_remarks_keep_the_value(formula, setting):
    _, latex, value = formula
    expression = read_formula(setting.replace("@", latex)).expression
    assert float(expression.subs(x, POINT)) == pytest.approx(value, abs=1e-12)


@seeded
@given(st.text(max_size=30) | st.lists(st.sampled_from([*TOKENS, "x", "2", "sin", " "]), max_size=12).map("".join))
def test_any_text_is_read_or_refused(text):
    with suppress(InputError):
        assert read_formula(text).expression.free_symbols <= {x}


@seeded
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_survives(number):
    exact = read_number(number, "--at")
    assert exact.p / exact.q == number


def test_a_short_run_of_the_fuzzer_finds_nothing():
    script = Path(__file__).parents[2] / "scripts" / "fuzz.py"
    run = subprocess.run([sys.executable, script, "--count", "500"], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
