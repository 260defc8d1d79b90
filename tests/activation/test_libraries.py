import json
import math

import pytest
import sympy

from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError, InputWarning
from eftsym.core.vocabulary import x

from . import library_calls

STORED = json.loads(library_calls.STORED.read_text(encoding="utf-8"))
del STORED["versions"]


def disagreement(text, values):
    expression = read_formula(text).expression
    # transformers keeps xIELU's parameters in bfloat16.
    tolerance = 1e-2 if "xielu" in text.lower() else 3e-6
    for point, value in zip(library_calls.POINTS, values, strict=True):
        ours = expression.xreplace({x: sympy.Float(point)})
        if value is not None and not math.isclose(float(ours), value, rel_tol=tolerance, abs_tol=1e-6):
            return f"{text} at {point}: {ours}, not {value}"
    return None if any(value is not None for value in values) else f"{text} has no values"


@pytest.mark.parametrize("module", library_calls.modules(installed=True))
def test_rows_agree_with_the_installed_libraries(module):
    pytest.importorskip(module.partition(".")[0])
    real = library_calls.resolved(module)
    # Older releases lack some of the names.
    texts = [text for text in library_calls.calls(module) if hasattr(real, text.split("(")[0].rpartition(".")[2])]
    assert texts
    assert [found for text in texts if (found := disagreement(text, library_calls.real_values(text)))] == []
    assert library_calls.unlisted(module) == []


def test_rows_agree_with_the_values_stored_from_the_other_libraries():
    texts = [text for module in library_calls.modules(installed=False) for text in library_calls.calls(module)]
    assert set(texts) <= set(STORED), "run tests/activation/library_calls.py"
    assert [found for text, values in STORED.items() if (found := disagreement(text, values))] == []


SAME = {
    "selu": ["nn.SELU(True)", "SELU(True)", "F.selu(x, True)", "selu(x, False)", "torch.nn.modules.activation.SELU()"],
    "gelu_tanh": ["keras.ops.gelu", "nn.gelu", "tf.keras.ops.nn.gelu(x)", "gelu(x, True)", "GELUTanh(True)"],
    "gelu": ["torch.gelu(x)", "nn.Gelu()", "GELUActivation(True)", "activations.gelu", "stax.Gelu()", "self.gelu(x)"],
    "leaky_relu": ["flax.linen.PReLU()", "nnx.PReLU()", "nn.leaky_relu", "stax.LeakyRelu(0.01)"],
    "identity": ["nn.LeakyReLU(True)", "tf.identity(x)"],
    "erf": ["np.erf(x)", "jnp.erf(x)", "stax.Erf()", "nt.stax.Erf", "jax.scipy.special.erf"],
    "sinc": ["sp.sinc(x)", "mpmath.sinc"],
    "sinc(pi*x)": ["keras.ops.sinc", "sp.special.sinc(x)", "cp.sinc(x)"],
    "relu": ["torch.max(x, torch.tensor(0))", "Math.max(x, 0)", "np.max([x, 0])", "lax.clamp(0, x, np.inf)"],
    "x if x > 1 else 0": ["torch.where(x > 1, input=x, other=0)", "tf.where(x > 1, y=0, x=x)"],
}


@pytest.mark.parametrize(("text", "meant"), [(text, meant) for meant, texts in SAME.items() for text in texts])
def test_prefixes_and_flags(text, meant):
    assert read_formula(text) == read_formula(meant)


REFUSALS = {
    "not-elementwise": [
        *("torch.max(x, 0)", "x.max(-1)", "torch.min(x, dim=0)", "np.max(x, 0)", "K.max(x, axis=1)", "np.identity(x)"),
        *("nn.Linear()", "np.select(x > 0, x, 0)", "sympy.trunc(x)", "stax.ExpNormalized()"),
    ],
    "arguments": [
        *("nn.SELU(1.5)", "nn.PReLU(0.2)", "jax.nn.selu(x, 2)", "jax.nn.swish(x, 2)", "tf.nn.elu(x, 2)", "DyT(768)"),
        *("F.rrelu(x, 0.1, 0.3, True)", "np.log(x, 2)", "keras.ops.relu(x, 0.1)", "snake(True)"),
        *("hermite(2.5)", "F.gelu(x, 'tanh')"),
    ],
    "unknown-name": ["xSiLU(x)", "nurelu", "betamish"],
    "ambiguous": ["keras.gelu(x)"],
    "missing-value": ["stax.LeakyRelu()", "ABRelu(1)"],
}


@pytest.mark.parametrize(("text", "cause"), [(text, cause) for cause, texts in REFUSALS.items() for text in texts])
def test_what_a_library_does_not_define_is_refused(text, cause):
    with pytest.raises(InputError) as refusal:
        read_formula(text, free=True)
    assert refusal.value.cause == cause


def test_values_reach_a_librarys_parameters_under_any_of_their_names():
    for text, name in [("nn.PReLU", "a"), ("keras.layers.PReLU()", "alpha"), ("tf.nn.leaky_relu", "negative_slope")]:
        assert read_formula(text, {name: 0.4}) == read_formula("leaky_relu(0.4)")
    assert read_formula("stax.Sin", {"b": 3}) == read_formula("sin(3x)")
    assert read_formula("aReLU(x)", {"a": 2}) == read_formula("2*relu(x)")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("np.gelu(x)", "gelu"),
        ("np.clamp(x, 0, 1)", "clip(x, 0, 1)"),
        ("xrelu(x)", "x*relu(x)"),
        ("relu with α = 0.2", "relu"),
        ("max(x, 0.1x), a = 2", "max(x, 0.1x)"),
    ],
)
def test_a_doubtful_text_is_read_with_a_warning(text, meaning):
    with pytest.warns(InputWarning):
        assert read_formula(text).expression == read_formula(meaning).expression
