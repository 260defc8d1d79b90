import warnings

import pytest

from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError, InputWarning

SIGMOID = "def sigmoid(x):\n    return 1/(1 + np.exp(-x))\n"
SWISH = """
class Swish(nn.Module):
    def __init__(self, channels, beta=1.0):
        super().__init__()
        self.beta = nn.Parameter(torch.ones(channels) * beta)
        self.gain = 1

    def forward(self, x):
        return self.gain * x * torch.sigmoid(self.beta.view(1, -1, 1, 1) * x)
"""

SAME = {
    "tanh(x)": [
        *("```python\ndef f(x):\n    return x.tanh()\n```", ">>> def f(x):\n...     return np.tanh(x)", "`x.tanh()`"),
        *("\ufeffdef f(x):\r\n\treturn np.tanh(x)\r\n", "    def forward(self, h):\n        return h.tanh()"),
        *("import numpy as np\nnp.tanh", "from math import *\ndef f(x): return tanh(x)", "return x.tanh()"),
        *("def f(x):\nreturn tanh(x)", "y = x.clone(); y.tanh_()", "def f(): return np.tanh(x)"),
        "@torch.jit.script\ndef f(x): return x.float().tanh().type_as(x)",
        "def f(x):\n  assert x.dim() == 4\n  if not torch.is_tensor(x):\n    raise TypeError\n  return x.tanh()",
    ],
    "sigmoid(x)": [
        SIGMOID + "x = np.linspace(-5, 5, 100)\ny = sigmoid(x)\nplt.plot(x, y)\nplt.show()",
        SIGMOID + "def other(x):\n    return x\nsigmoid",
        SIGMOID + "if __name__ == '__main__':\n    run(sys.argv)",
        SIGMOID + "sigmoid(3)",
    ],
    "silu(x)": [SWISH, SIGMOID + "swish = lambda x: x*sigmoid(x)", "def f(x): return x sigmoid(x)"],
    "swish(x, 2)": [
        SWISH + "Swish(8, 2)",
        SWISH + "act = Swish(8, beta=2)",
        "def make(b):\n  return lambda x: x*expit(b*x)\nmake(2)",
        "class S(nn.Module):\n b: float = 2\n @nn.compact\n def __call__(self, x):\n  return x*nn.sigmoid(self.b*x)",
    ],
    "2*x**2 + 1": [
        *(
            "lambda x: 2*x^2 + 1",
            "def f(x): return 2x^2 + 1",
            "lambda x: 2(x)**2 + 1",
            "def f(x):\n y = 2x\n return xy + 1",
        ),
        *("lambda x: ax² + 1 where a = 2", "lambda x, a=2: ax^2 + 1", "def f(x, lambda=2): return lambda*x*x + 1"),
    ],
    "2*max(x, 0)": [
        "relu(x, inplace=True) + x",
        "relu_(x) + x",
        "relu(x, True) + x",
        "f(x) = x.relu_() + x",
        "2x.relu_()",
    ],
    "0 if x < 0 else x": ["y = x.clone(); y[x < 0] = 0", "if x < 0:\n    y = 0\nelse:\n    y = x"],
    "(x + 1)*tanh(x)": [
        "def f(x):\n  y = x\n  y += 1\n  return y*jnp.tanh(x)",
        "def f(x: float):\n  y = x\n  y += 1\n  return y*tanh(x)",
    ],
    "(x + 1)*tanh(x + 1)": ["def f(x: np.ndarray):\n  y = x\n  y += 1\n  return y*tanh(x)", "x += 1\nx*tanh(x)"],
    "round(x) + x": ["np.round_(x) + x", "x.round().__add__(x)", "lambda x: np.round(x) + x,"],
    "x/2": [
        "λx: x/2",
        r"\lambda x: \frac{x}{2}",
        "return ½x",
        "y = ½x; return y",
        'def f(x):\n  """Half."""\n  return ½x',
    ],
    "pi*x": ["pi.abs()*x"],
    "x > 0": ["(x > 0).astype(np.uint8)", "(x > 0).long()"],
    "2(1 + tanh(x))x": ["2*(1 + np.tanh(x))*x"],
    "sqrt(x) if x > 0 else 0": ["np.sqrt(x)*(x > 0)", "(x > 0).float()*x.sqrt()"],
}


@pytest.mark.parametrize(("text", "meant"), [(text, meant) for meant, texts in SAME.items() for text in texts])
def test_python_as_it_is_pasted(text, meant):
    assert read_formula(text) == read_formula(meant)


REFUSALS = {
    "in place": [
        *("def f(x):\n  y = x\n  y += 1\n  return x*y", "def f(x):\n  y = x.float()\n  y.mul_(2)\n  return x + y"),
        *(
            "2x.mul_(2) + x",
            "x F.relu(x, True)",
            "x relu(x, inplace=True)",
            "def f(x):\n  y = 2x.relu_()\n  return x + y",
        ),
    ],
    "several functions": ["def a(x): return x\ndef b(x): return x*x"],
    "returns nothing": ["def f(x):\n  if x > 0:\n    return x", "def f(x):\n  x[x < 0] = 0"],
    "raises an exception": ["def f(x):\n  if x > 0:\n    return x\n  raise ValueError"],
    "shape": ["lambda x: x/x.shape[-1]", "lambda x: x if x.dim() == 2 else 2*x", "lambda x: x.unsqueeze(1)*x"],
    "mask": ["lambda x: x[x > 0]", "def f(x):\n  x[x > 0] = x[x < 0]\n  return x"],
    "position": ["lambda x: x[:, 0]", "def f(x):\n  x[0] = 0\n  return x"],
    "loop": ["def f(x):\n  for i in range(len(x)):\n    x[i] = 0\n  return x"],
    "between channels": ["lambda x: x*torch.tensor([1., 2.])"],
    "random": ["lambda x: x + torch.randn_like(x)", "lambda x: F.dropout(x, 0.1)"],
    r"clamp\(min=0\)": ["lambda x: torch.max(x, 0)"],
    "undefined": ["def f(x):\n  y = np.empty_like(x)\n  y[x > 1] = 1\n  return y"],
    "'while'": ["def f(x):\n  while x > 1:\n    x = x/2\n  return x"],
    "@mine": ["@mine\ndef f(x): return x"],
    "paste its definition": ["from mine import mish\ndef f(x): return mish(x)", "mine.layers.mish(x)"],
    "whole class": ["def forward(self, x): return self.act(x)"],
    "base class": ["class A(nn.PReLU):\n  def forward(self, x):\n    return super().forward(x)"],
    "exclusive or": ["lambda x: (x > 0) ^ (x > 1)"],
    "set={'a'": ["def f(x, a): return a*x", "def forward(self, x): return self.a*x"],
    "150 levels": ["def f(x): return f(x)"],
    "1,000 items": ["lambda x: [0]*10**12", "lambda x: sum(x for k in range(10**9))"],
    "paths": ["def f(x):\n" + "".join(f"  if x > {k}: pass\n" for k in range(8)) + "  return x"],
}


@pytest.mark.parametrize(("text", "why"), [(text, why) for why, texts in REFUSALS.items() for text in texts])
def test_a_refusal_names_its_cause(text, why):
    with pytest.raises(InputError, match=why):
        read_formula(text)


def test_a_refusal_shows_the_line():
    with pytest.raises(InputError) as refusal:
        read_formula("def f(x):\n    # σ\n    α = 2; y = α*x.mean()\n    return y")
    first, line, caret = refusal.value.message.splitlines()
    assert first.startswith("Line 3: mean is not elementwise")
    assert line[caret.index("^") :] == "x.mean()"


def test_values_replace_defaults_and_constants():
    assert read_formula(SWISH, {"beta": 2, "gain": 3}) == read_formula("3*swish(x, 2)")
    assert read_formula("lambda x: F.elu(x)", {"alpha": 2}) == read_formula("elu(x, 2)")
    free = read_formula("def f(x, a=1):\n  if a == 0:\n    return x\n  return np.sin(a*x)/a", free=["a"])
    assert [free.with_values({"a": a}).text for a in (0, 1)] == ["x", "sin(x)"]
    with pytest.raises(InputError, match="no parameter 'b'"):
        read_formula("def g(x, b=1): return b*x\ndef f(x): return g(x, 2)", {"b": 3})


def test_a_derivative_beside_the_function_is_passed_over_with_a_warning():
    with pytest.warns(InputWarning, match="sigmoid is read as the activation, not sigmoid_prime"):
        formula = read_formula(SIGMOID + "def sigmoid_prime(x):\n    return sigmoid(x)*(1 - sigmoid(x))")
    assert formula == read_formula("sigmoid")


def test_conditional_expressions_do_not_multiply_the_paths():
    steps = [f"(x if x > {k} else 0)" for k in range(12)]
    assert read_formula("lambda x: " + " + ".join(steps)) == read_formula(" + ".join(steps))


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ("x + (x.sign() - x).detach()", True),
        ("x*jax.lax.stop_gradient(jax.nn.sigmoid(x))", True),
        ("class A(torch.autograd.Function):\n  @staticmethod\n  def forward(ctx, x):\n    return x.sign()", True),
        ("def f(x):\n  x.data = x.data.sign()\n  return x", True),
        ("def f(x):\n  x.data.sign_()\n  return x", True),
        ("x*x.detach().sign()", False),
        ("x*(x.detach() > 0)", False),
        ("x*torch.tensor(2.0).detach()", False),
    ],
)
def test_a_detached_term_warns_where_it_changes_the_gradient(text, warns):
    with warnings.catch_warnings(record=True, action="always") as caught:
        read_formula(text)
    assert [each.category for each in caught] == [InputWarning] * warns


def test_text_is_never_run(tmp_path):
    mark = tmp_path / "mark"
    with pytest.raises(InputError):
        read_formula(f"import pathlib\ndef f(x):\n  pathlib.Path({str(mark)!r}).touch()\n  return x")
    assert read_formula(f"open({str(mark)!r}, 'w')\ndef f(x): return x").text == "x"
    assert not mark.exists()
