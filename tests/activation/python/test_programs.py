"""Small generated programs, read as text and as objects, against running them."""

import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.activation.python import agreement
from eftsym.activation.reading import read_formula
from eftsym.core.vocabulary import x

POINTS = [-2.31, -0.87, -0.13, 0.19, 0.73, 1.41, 2.93]
seeded = settings(max_examples=30, derandomize=True, deadline=None)
names = st.sampled_from("xyz")
numbers = st.sampled_from(["0.5", "-1.25", "2.0"])


def filled(shapes, **parts):
    return st.builds(lambda shape, **given: shape.format(**given), st.sampled_from(shapes), **parts)


def programs(values, statements, start):
    value = st.recursive(
        names, lambda inner: filled(values, a=inner, b=inner, v=names, w=names, c=numbers), max_leaves=2
    )
    statement = filled(statements, a=value, b=value, v=names, w=names, c=numbers)
    lines = st.lists(statement, min_size=1, max_size=3).map("\n".join)
    body = lines.map(lambda text: f"{start}\n{text}\nreturn x + 2*y + 4*z".replace("\n", "\n    "))
    return body.map("def f(x):\n    {}".format)


ARITHMETIC = ["({a} + {b})", "({a} - {c})", "({c}*{a})", "(-{a})", "abs({a})"]
MASKS = ["{v} = {a}", "{v} = {w}", "{v} += {a}", "{v} *= {c}", "{v}[{w} < {c}] = {c}", "{v}[{w} > {c}] *= {c}"]
MASKS += ["m = {w} > {c}; {v}[m] = {w}[m] - {c}", "{v}[:] = {a}"]
TORCH = programs(
    [*ARITHMETIC, "{v}.mul_({c})", "{v}.add_({w})", "{v}.clamp_(min={c})", "F.relu({v}, inplace=True)", "{a}.clone()"],
    [*MASKS, "{a}", "torch.tanh({w}, out={v})", "{v} = torch.where({w} > {c}, {a}, {b})"],
    "y = x; z = torch.neg(x)",
)
NUMPY = programs(
    [*ARITHMETIC, "np.maximum({w}, {c}, out={v})", "np.asarray({a})", "np.array({a})", "{a}.copy()"],
    [*MASKS, "np.clip({w}, {c}, None, out={v})", "{v} = np.piecewise({w}, [{w} < {c}], [{c}, np.tanh])"],
    "y = x; z = np.negative(x)",
)
FLOAT = programs(
    [*ARITHMETIC, "({a} if {v} > {c} else {b})", "max({a}, {c})", "math.tanh({a})"],
    [
        *("{v} = {a}", "{v} += {a}", "if {v} < {c}:\n    return {a}", "if {v} > {c} and not {w} > 1:\n    {v} *= {c}"),
        "if {v} > {c}:\n    {w} = {a}\nelif {w} > 0:\n    return {b}\nelse:\n    {v} -= 1",
    ],
    "y = x; z = math.atan(x)",
)


@pytest.mark.parametrize(
    ("strategy", "run"),
    [
        (TORCH, lambda f: f(pytest.importorskip("torch").from_numpy(np.array(POINTS))).tolist()),
        (NUMPY, lambda f: f(np.array(POINTS)).tolist()),
        (FLOAT, lambda f: list(map(f, POINTS))),
    ],
    ids=["torch", "numpy", "float"],
)
def test_a_program_is_read_as_it_runs(strategy, run, monkeypatch):
    monkeypatch.setattr(agreement, "require", lambda *_: None)  # The reading itself must be right.
    libraries = {"np": np, "math": math}
    if strategy is TORCH:
        torch = pytest.importorskip("torch")
        libraries |= {"torch": torch, "F": torch.nn.functional}

    @seeded
    @given(strategy)
    def check(text):
        defined = dict(libraries)
        exec(text, defined)
        for source in (text, defined["f"]):
            expression = read_formula(source).expression
            values = [float(expression.xreplace({x: sympy.Float(point)})) for point in POINTS]
            assert values == pytest.approx(run(defined["f"]), abs=1e-10)

    check()
