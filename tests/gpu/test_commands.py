"""`--backend` on every heavy command."""

import json
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eftsym
from eftsym.core.errors import InputError
from eftsym.runtime import backends, gpu

# Not ReLU: its vectors z and σ′(z)z are parallel, and rounding then picks among draws of the same law.
OPERATOR = {"kmax": 2, "depth": 2, "verify": True, "samples": 10}
SIGNALS = np.random.default_rng(0).normal(size=(3, 8))
COMMANDS = {
    "kernel": (partial(eftsym.kernel, "relu", depth=3, at=np.linspace(-1, 1, 6000)), "kappa"),
    "verify": (partial(eftsym.verify, "relu", width=16, samples=20, depth=2), "checks"),
    "spectrum": (partial(eftsym.spectrum, "relu", depth=3, lmax=8), "mass"),
    "Gaussian field": (partial(eftsym.field, "relu", depth=2, rows=8), "values"),
    "finite field": (partial(eftsym.field, "relu", depth=2, rows=8, width=20), "values"),
    "fno": (partial(eftsym.fno, "tanh", grid=(6, 5), width=4, cw=0.5, cb=0.1, **OPERATOR), "checks"),
    "wide fno": (partial(eftsym.fno, "tanh", input_file=SIGNALS, width=16, cw=1, **OPERATOR), "checks"),
}


def numbers(values):
    return [(check.theory, check.sampled) for check in values] if isinstance(values, tuple) else values


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_gives_the_same_on_either(cupy, name):
    command, key = COMMANDS[name]
    ours, theirs = command(backend="cupy"), command(backend="numba")
    assert (ours.to_dict()["backend"], theirs.to_dict()["backend"]) == ("cupy", "numba")
    assert "on the GPU" in str(ours) and "on the GPU" not in str(theirs)
    assert_allclose(numbers(getattr(ours, key)), numbers(getattr(theirs, key)), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("backend", "expected"), [("auto", "cupy"), ("numba", "numba")])
def test_correlations_on_the_card_stay_there(cupy, backend, expected):
    points = np.linspace(-1, 1, 12).reshape(3, 4)
    result = eftsym.kernel("relu", depth=1, at=cupy.asarray(points), backend=backend)
    assert result.backend == expected
    assert all(isinstance(each, cupy.ndarray) for each in (result.at, result.kappa, result.one_minus_kappa))
    exact = (np.sqrt(1 - points**2) + (np.pi - np.arccos(points)) * points) / np.pi
    assert_allclose(json.loads(json.dumps(result.to_dict()))["kappa"], exact, atol=1e-13)
    assert "-1.0" in str(result)


def test_auto_takes_the_card_for_large_steps_only(cupy):
    with backends.chosen("auto"):
        assert (backends.target(backends.WORTH_A_GPU / 2), backends.used()) == ("numba", "numba")
        assert (backends.target(backends.WORTH_A_GPU), backends.used()) == ("cupy", "cupy")
    assert [backends.own_backend(each) for each in ("auto", "numba", "cupy")] == ["cupy", "numba", "cupy"]


def test_a_step_that_follows_the_making_of_the_result_is_reported(cupy, monkeypatch):
    """With `auto`, the theory of `fno` stays on the processor, and only its check is worth the card."""
    monkeypatch.setattr(backends, "WORTH_A_GPU", 1)
    result = COMMANDS["fno"][0]()
    assert result.to_dict()["backend"] == "cupy" and "on the GPU" in str(result)
    assert eftsym.fno("tanh", grid=8, kmax=2, depth=2).backend == "numba"


def test_operators_in_several_tiles_are_those_of_the_processor(cupy, monkeypatch):
    monkeypatch.setattr(gpu, "tile_size", lambda _: 3)
    command = COMMANDS["fno"][0]
    assert_allclose(*(numbers(command(backend=each).checks) for each in ("cupy", "numba")), rtol=1e-9, atol=1e-12)


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    backends.missing.cache_clear()
    yield
    backends.missing.cache_clear()


def test_auto_does_without_a_card(no_cupy):
    with backends.chosen("auto"):
        assert backends.target(1e30) == backends.own_backend("auto") == "numba"


def test_a_missing_driver_is_named(stand_in, monkeypatch):
    def fail():
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(stand_in.cuda.runtime, "getDeviceCount", fail)
    with pytest.raises(InputError, match=r"needs an NVIDIA GPU and its driver.*InsufficientDriver"):
        eftsym.verify("relu", backend="cupy")


@pytest.mark.parametrize("backend", ["gpu", None, ["cupy"]])
def test_an_unknown_backend_is_refused(backend):
    with pytest.raises(InputError, match="takes auto, numba or cupy"):
        eftsym.kernel("relu", depth=1, backend=backend)


def test_every_heavy_command_exits_2_without_cupy():
    commands = [
        ["kernel"],
        ["verify"],
        ["gram", "x.npy"],
        ["spectrum"],
        ["moments"],
        ["field", "-o", "x.npy"],
        ["fno", "--kmax", "2"],
    ]
    script = f"""
import sys
sys.modules["cupy"] = None
from eftsym.cli.program import main
for name, *rest in {commands}:
    sys.argv = ["eftsym", name, "relu", *rest, "--depth", "2", "--backend", "cupy"]
    try:
        main()
    except SystemExit as exit:
        print(exit.code)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["2"] * len(commands)
    assert " ".join(run.stderr.split()).count("CuPy, which is not installed") == len(commands)


def test_the_benchmark_runs(cupy, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    benchmark = import_module("benchmarks.gpu")
    monkeypatch.setattr(benchmark, "SIDE", 16)
    rows = list(benchmark.rows())
    assert sum("limit" in row.measured for row in rows) == 6
    assert [row.met for row in rows if "difference" in row.work] == [True] * 3
