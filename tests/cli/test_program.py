import inspect
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import eftsym
from eftsym.cli.program import COMMANDS, main


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["eftsym", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_every_command_is_a_public_function():
    assert {command.__name__ for command in COMMANDS} == {name for name in eftsym.__all__ if name.islower()}


def test_every_flag_is_an_argument():
    for command in COMMANDS:
        flags, arguments = (inspect.signature(each).parameters for each in (command, getattr(eftsym, command.__name__)))
        assert flags.keys() - {"json", "act", "activations"} <= arguments.keys(), command.__name__


def test_formulas_and_lists_may_start_with_a_minus(run):
    status, printed, _ = run("kernel", "-log(cosh(x))", "--depth", "0", "--at", "-1,0", "--json")
    assert (status, json.loads(printed)["kappa"]) == (0, [-1, 0])


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        (["classify"], 2, "required"),
        (["classify", "gleu"], 2, "gelu"),
        (["classify", "tanh", "--bias", "1.5"], 2, "--bias"),
        (["classify", "tanh", "--digits", "1001"], 2, "1,000"),
        (["classify", "tanh", "--set", "a"], 2, "NAME=VALUE"),
        (["classify", "--from", "absent.txt"], 2, "absent.txt"),
        (["clasify", "tanh"], 2, "classify"),
        (["kernel", "relu"], 2, "--depth"),
        (["kernel", "relu", "--depth", "many"], 2, "--depth"),
        (["kernel", "relu", "--depth", "1", "--plot", "absent/kernel.png"], 2, "does not exist"),
        (["kernel", "tanh", "--depth", "1", "--digits", "500"], 3, "100 digits"),
        (["verify", "relu", "--claim", "chaos"], 2, "sparse"),
    ],
)
def test_errors_are_json_with_a_cause(run, arguments, status, word):
    found, printed, complaint = run(*arguments, "--json")
    assert found == status
    assert word in json.loads(printed)["error"]["message"]
    assert word in complaint


def test_a_false_claim_exits_1(run):
    status, printed, _ = run("verify", "gelu", "--claim", "low-disorder", "--width", "128", "--samples", "100")
    assert status == 1
    assert printed.startswith("FAILED")


def test_a_bad_row_is_a_warning(run, tmp_path):
    (tmp_path / "list.txt").write_text("relu\nx*(\n")
    status, printed, complaint = run("classify", "--from", str(tmp_path / "list.txt"))
    assert status == 0
    assert "sparse" in printed
    assert "line 2" in complaint


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "eftsym", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "classify" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"numba", "matplotlib", "sympy", "numpy", "dask", "cupy"}


def test_a_second_gram_loads_only_what_it_uses(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(20, 3)))
    command = [sys.executable, "-X", "importtime", "-m", "eftsym", "gram", "relu", tmp_path / "x.npy", "--depth", "2"]
    first, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    loaded = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    assert first.stdout == second.stdout
    assert "numba" in loaded
    assert not loaded & {"jinja2", "filelock", "matplotlib", "distributed", "numba.np.linalg"}
    assert not loaded & {"scipy.special", "scipy.optimize", "scipy.linalg", "scipy.fft"}
    assert not loaded & {"eftsym.activation.python.interpreter", "eftsym.files.number_tables"}


def test_the_quick_exit_keeps_the_status_and_the_output():
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run([sys.executable, "-m", "eftsym", "kernel", "--json"], capture_output=True, env=environment)
    assert (done.returncode, json.loads(done.stdout)["error"]["cause"]) == (2, "usage")


def test_a_program_that_runs_the_command_keeps_its_own_status():
    program = "import runpy, sys\ntry: runpy.run_module('eftsym', run_name='__main__')\nfinally: sys.exit(7)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 7


def test_an_ascii_terminal_is_no_error():
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-m", "eftsym", "classify", "relu"], capture_output=True, env=environment)
    assert done.returncode == 0
    assert b"sparse" in done.stdout
