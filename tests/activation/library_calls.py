"""Calls that exercise every row of libraries.toml, and the values that the real libraries give for them.

The values of the libraries that the tests do not install are kept in library_values.json. To renew one's, install it
and run `python tests/activation/library_calls.py keras`.
"""

import importlib
import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np

from eftsym.activation.notation import functions, libraries

STORED = Path(__file__).with_name("library_values.json")
INSTALLED = ("math", "numpy", "scipy", "sympy", "mpmath", "torch")
POINTS = (-3.4, -0.7, 0.3, 1.7, 6.6)

# Values that are no library's default, chosen so that a swap of two parameters shows.
SETTINGS = {
    **dict.fromkeys(("min", "a_min", "x_min", "min_val", "min_value", "clip_value_min"), "-0.5"),
    **dict.fromkeys(("max", "a_max", "x_max", "max_val", "max_value", "clip_value_max"), "1.25"),
    **dict.fromkeys(("condition", "pred"), "x > 1"),
    **dict.fromkeys(("inplace", "do_stabilize", "use_gelu_python", "use_gelu_tanh_python"), "True"),
    **dict.fromkeys(("degree", "n", "exponent", "q"), "3"),
    **dict.fromkeys(("decimals", "num_parameters"), "1"),
    **dict.fromkeys(("eps", "shared_axes"), "None"),
    "lower": "0.25",
    "alpha_initializer": "'ones'",
    "coef": "[1, -2, 0.5]",
    "xp": "[-1, 0, 2.5]",
    "fp": "[0.5, 0, 2]",
    "inputs": "[x, 0.5*x]",
    "param_dtype": "'float32'",
    "training": "False",
    "weight": "torch.tensor([0.375])",
}
NUMBERS = ("0.875", "0.625", "0.375", "1.5")
SPECIAL = {
    "sympy.Max": ["sympy.Max(x, 0, 2*x - 1)"],
    "sympy.Min": ["sympy.Min(x, 0, 2*x - 1)"],
    "sympy.Piecewise": ["sympy.Piecewise((x, x > 0), (2, True))"],
    "numpy.clip": ["numpy.clip(x, -0.5, None)", "numpy.clip(x, a_max=1.25, a_min=-0.5)"],  # NumPy 2.0 needs both.
    "torch.clamp": ["torch.clamp(x, -0.5)", "torch.clamp(x, None, 1)", "torch.clamp(max=1, min=0, input=x)"],
    "torch.clip": ["torch.clip(x, -0.5)", "torch.clip(x, None, 1)", "torch.clip(max=1, min=0, input=x)"],
    **dict.fromkeys(("jax.numpy.max", "jax.numpy.min"), ()),  # They take no list, so no call is elementwise.
    "jax.numpy.interp": ["jax.numpy.interp(x, jax.numpy.array([-1, 0, 2.5]), jax.numpy.array([0.5, 0, 2]), right=3)"],
    "mpmath.fraction": ["x*mpmath.fraction(1, 3)"],
}


def modules(installed):
    return [module for module in libraries.table()["modules"] if (module.split(".")[0] in INSTALLED) == installed]


def calls(module):
    """Each function with its defaults, with every argument by position, and with every argument by name."""
    for name, signature in libraries.signatures(module).items():
        path = f"{module}.{name}"
        yield from SPECIAL[path] if path in SPECIAL else dict.fromkeys(_calls(path, signature))


def _calls(path, signature):
    if "axis" in signature.parameters:  # Only a list of single numbers has an elementwise maximum.
        yield f"x*{path}([0.5, 1.5], None)"
        return
    given = {name: _argument(path, signature, index, name) for index, name in enumerate(signature.parameters)}
    if signature.is_layer:
        del given["x"]
    required = [value for name, value in given.items() if signature.parameters[name] is None]
    ordered = [value if name in signature.ordered else f"{name}={value}" for name, value in given.items()]
    named = [value if name in signature.nameless else f"{name}={value}" for name, value in given.items()]
    for arguments in (required, ordered, named):
        yield f"{path}({', '.join(arguments)})" + "(x)" * signature.is_layer


def _argument(path, signature, index, name):
    if name == "approximate":
        return {"'none'": "'tanh'", "True": "False", "False": "True"}[signature.parameters[name]]
    if name in SETTINGS:
        return SETTINGS[name]
    if "logical_" in path:
        return ("x > 0", "x < 1")[index]
    if index == 0 or name in ("x", "input", "on_true"):
        return "x"
    is_array = name in ("y", "x1", "x2", "other", "values", "on_false") and path not in ("math.pow",)
    return f"{NUMBERS[index - 1]} + 0*x" if is_array else NUMBERS[index - 1]


def real_values(text):
    """The values of `text` as Python, with None where it has no real value."""
    library = text.removeprefix("x*").partition(".")[0]
    resolved(text.removeprefix("x*").partition("(")[0])
    names = {library: importlib.import_module(library)}
    if library in ("math", "sympy", "mpmath"):
        return [_real_scalar(text, names | {"x": point}) for point in POINTS]
    with warnings.catch_warnings(action="ignore"):
        return list(map(_real, np.ravel(_real_array(library, text, names))))


def _real_scalar(text, names):
    try:
        return _real(eval(text, names))
    except ValueError:  # Outside the domain of a function of `math`.
        return None


def _real(value):
    value = complex(bool(value) if str(value) in ("True", "False") else value)
    return float(f"{value.real:.7g}") if np.isfinite(value) and value.imag == 0 else None


def _real_array(library, text, names):
    points = np.array(POINTS)
    if library in ("numpy", "scipy"):
        return eval(text, names | {"x": points})
    if library in ("torch", "transformers"):
        import torch

        made = eval(text.removesuffix("(x)") if text.endswith(")(x)") else text, names | {"x": _tensor(points)})
        return (made.eval()(_tensor(points)) if isinstance(made, torch.nn.Module) else made).detach().numpy()
    points = points.astype(np.float32)
    if library == "tensorflow":
        return eval(text, names | {"x": names[library].constant(points)})
    if library == "neural_tangents":
        return eval(text.removesuffix("(x)"), names)[1]((), points)
    if text.startswith("flax.linen.PReLU"):
        return eval(text.removesuffix("(x)"), names).init_with_output(resolved("jax.random").PRNGKey(0), points)[0]
    return eval(text, names | {"x": importlib.import_module("jax.numpy").asarray(points)})


def _tensor(points):
    return importlib.import_module("torch").tensor(points.tolist())


def unlisted(module):
    """The module's names that eftsym would take for functions of its own, but that the table does not mention."""
    known = {*libraries.signatures(module), *libraries.others(module), "Tensor"}
    real = resolved(module)
    named = (name for name in dir(real) if name == name.strip("_") and functions.find(name))
    return sorted(name for name in named if name not in known and callable(getattr(real, name)))


def resolved(path):
    library, *parts = path.split(".")
    found = importlib.import_module(library)
    for part in parts:
        found = getattr(found, part, None) or importlib.import_module(f"{found.__name__}.{part}")
    return found


def record(library):
    os.environ["KERAS_BACKEND"] = "jax"
    stored = json.loads(STORED.read_text(encoding="utf-8"))
    stored["versions"][library] = resolved(library).__version__
    for module in modules(installed=False):
        if module.partition(".")[0] == library:
            assert not unlisted(module), (module, unlisted(module))
            stored |= {text: real_values(text) for text in calls(module)}
    if library == "transformers":
        layers = resolved("transformers.activations").ACT2FN
        stored |= {name: list(map(_real, layers[name](_tensor(np.array(POINTS))).tolist())) for name in layers}
    lines = (f"{json.dumps(text)}: {json.dumps(values)}" for text, values in stored.items())
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1])
