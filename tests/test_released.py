"""Programs written against release 0.1.0 keep working: names may be added, and none may be lost.

Run as a script, this prints the surface of the eftsym that is imported. `released/surface.json` is the release's.
"""

import dataclasses
import inspect
import json
import re
import tempfile
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
import typer

import eftsym
from eftsym.cli.program import _application

LIBRARIES = {
    "eftsym": "sympy",
    "eftsym.sklearn": "sklearn",
    "eftsym.torch": "torch",
    "eftsym.neuraloperator": "neuralop",
}
OPERATOR = {"grid": 8, "kmax": 2, "depth": 1}
SAMPLING = {"width": 16, "samples": 20, "seed": 0}


def classified_list():
    Path("list.csv").write_text("name,formula\ngood,relu\nbad,x*(\n")
    return eftsym.classify(from_="list.csv")


def refusal():
    with pytest.raises(eftsym.InputError) as caught:
        eftsym.classify()
    return caught.value


def operator_result(function):
    torch, models = pytest.importorskip("torch"), pytest.importorskip("neuralop.models")
    torch.manual_seed(0)
    model = models.FNO(n_modes=(4,), in_channels=1, out_channels=1, hidden_channels=8, n_layers=2)
    options = {} if function == "measure" else {"fields": 16}
    return getattr(import_module("eftsym.neuraloperator"), function)(model, torch.randn(2, 1, 8), **options)


def torch_result():
    nn = pytest.importorskip("torch").nn
    return import_module("eftsym.torch").initialize(nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4)))


CALLS = {
    "activations": lambda: eftsym.activations(),
    "classify": lambda: eftsym.classify("relu"),
    "classify a list": classified_list,
    "derive": lambda: eftsym.derive("kernel", "relu", steps=True),
    "field": lambda: eftsym.field("relu", depth=1, rows=4, geometry=True, output="field.npy"),
    "fno": lambda: eftsym.fno(
        "x + x^2", **OPERATOR, **SAMPLING, as_published=True, vertex=True, critical=True, verify=True
    ),
    "fno with a scale": lambda: eftsym.fno("relu", **OPERATOR, critical=True),
    "generate": lambda: eftsym.generate(what="gegenbauer", output="module.py"),
    "gram": lambda: eftsym.gram("relu", [[1, 1], [1, -1]], depth=1, ntk=True),
    "gram to a file": lambda: eftsym.gram("relu", [[1, 1], [1, -1]], depth=1, output="gram.npy"),
    "init edge": lambda: eftsym.init("relu"),
    "init point": lambda: eftsym.init("relu", method="point"),
    "init shape": lambda: eftsym.init("relu", method="shape", depth=5, shaping="dks"),
    "kernel": lambda: eftsym.kernel("relu", depth=1, at=[0], ntk=True, width=100),
    "moments": lambda: eftsym.moments("relu", depth=1),
    "moments by depth": lambda: eftsym.moments("x^2", depth=[1, 2]),
    "phases": lambda: eftsym.phases("x^2", over="bias=0:0.9", digits=3),
    "propagate": lambda: eftsym.propagate("relu", depth=1, cb=1),
    "report": lambda: eftsym.report("x", depth=1, output="page.html"),
    "reproduce": lambda: eftsym.reproduce(
        ["spectral-table-1", "spectral-table-4-misprint"], output="papers", quick=True
    ),
    "spectrum": lambda: eftsym.spectrum("x^2", depth=1, lmax=2, alpha=0.1, width=100),
    "spectrum by depth": lambda: eftsym.spectrum("x^2", depth=[1, 2], lmax=2),
    "verify": lambda: eftsym.verify("relu", depth=1, claim="sparse", **SAMPLING),
    "verify layers": lambda: eftsym.verify("relu", depth=1, cw=2, **SAMPLING),
    "an error": refusal,
    "a scalar": lambda: eftsym.classify("relu").slope,
    "neuraloperator.predict": lambda: operator_result("predict"),
    "neuraloperator.measure": lambda: operator_result("measure"),
    "neuraloperator.rescale": lambda: operator_result("rescale"),
    "torch.initialize": torch_result,
}


def arguments(function):
    """A positional argument has its place before its name. No name holds a space."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        default = "" if each.default is each.empty else f"={each.default!r}".replace(" ", "")
        yield f"{'' if each.kind == each.KEYWORD_ONLY else f'{place}:'}{each.name}{default}"


def own_names(kind):
    """The public names that eftsym itself gives to a class."""
    bases = (base for base in kind.__mro__ if base.__module__.startswith("eftsym"))
    return {name for base in bases for name in vars(base) if not name.startswith("_")}


def signatures(module):
    pytest.importorskip(LIBRARIES[module])
    for name in import_module(module).__all__:
        member = getattr(import_module(module), name)
        yield name
        if not (inspect.isclass(member) and issubclass(member, Warning)):
            yield from (f"{name}({argument})" for argument in arguments(member))
        if inspect.isclass(member):
            yield from (f"{name}.{each}" for each in own_names(member))


def flags(command):
    places = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"{place}:{'required' if each.required else 'optional'}" for place, each in enumerate(places))
    for each in command.params:
        if each not in places:
            yield from (
                f"{flag}={'required' if each.required else each.default}" for flag in each.opts + each.secondary_opts
            )


def keys(value, path=""):
    if isinstance(value, list):
        yield from (key for item in value for key in keys(item, path))
    elif isinstance(value, dict):
        if path and set(value) >= {"value", "text", "kind", "error", "exact"}:
            yield f"{path}/Scalar"
            return
        for key, item in value.items():
            yield from keys(item, f"{path}/{key}") if item else [f"{path}/{key}"]
    else:
        yield path


def attributes(value, path=""):
    if isinstance(value, list | tuple):
        yield from (name for item in value for name in attributes(item, path))
    elif not path or (dataclasses.is_dataclass(value) and not isinstance(value, eftsym.Scalar)):
        for name in own_names(type(value)) | {name for name in vars(value) if not name.startswith("_")}:
            member = getattr(value, name)
            yield f"{path}.{name}"
            if inspect.ismethod(member):
                yield from (f"{path}.{name}({argument})" for argument in arguments(member))
            else:
                yield from attributes(member, f"{path}.{name}")


def result_names(call):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        result = CALLS[call]()
    return [*attributes(result), *(keys(result.to_dict()) if hasattr(result, "to_dict") else ())]


COMMANDS = typer.main.get_command(_application()).commands
PARTS = {
    **{f"module {name}": partial(signatures, name) for name in LIBRARIES},
    **{f"command {name}": partial(flags, command) for name, command in COMMANDS.items()},
    **{f"result of {call}": partial(result_names, call) for call in CALLS},
}

if __name__ == "__main__":
    print(json.dumps({part: " ".join(sorted(set(names()))) for part, names in PARTS.items()}, indent=0))
    raise SystemExit

RELEASED = json.loads((Path(__file__).parent / "released" / "surface.json").read_text())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("part", RELEASED)
def test_no_released_name_is_lost(part):
    present = set(PARTS[part]())
    # An argument that was required may gain a default.
    present |= {re.sub(r"=.*\)$", ")", name) for name in present} | {
        f"{name.split('=')[0]}=required" for name in present
    }
    assert set(RELEASED[part].split()) - present == set()


@pytest.mark.parametrize("part", [part for part in RELEASED if not part.startswith("result")])
def test_no_new_argument_is_required(part):
    def required(names):
        return {name for name in names if re.fullmatch(r"\w+\([^=]*\)|.*required", name)}

    released = RELEASED[part].split()
    is_old = {name.partition("(")[0] for name in released}.__contains__
    added = required(PARTS[part]()) - required(released)
    assert {name for name in added if "(" not in name or is_old(name.partition("(")[0])} == set()


def test_a_kernel_with_kinks_keeps_its_hermite_series():
    found = eftsym.derive("kernel", "relu6", order=2)
    assert {"kappa_series", "remainder", "second_moment", "hermite_2", "slope", "pair"} <= set(found)
    series, closed = (float(found[name].subs("u", "1/10").n(20)) for name in ("kappa_series", "kappa"))
    assert abs(series - closed) <= float(found["remainder"]) / 1000
