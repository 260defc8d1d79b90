"""The scripts' set-up, in a copy of the project where Python, pip and the other tools only note how they are called."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from eftsym.activation import catalogue
from eftsym.activation.reading import read_formula
from eftsym.runtime import backends

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
TOOL = """#!/bin/sh
echo "$(basename "$0") $*" >>"$HOME/calls"
case "$*" in
    -V) echo "Python 3.13" ;;
    "-m venv"*)
        rm -rf "$4" && mkdir -p "$4/bin"
        for tool in python pip ruff mypy lint-imports; do cp "$0" "$4/bin/$tool"; done ;;
    *"pip install"*torch==*) case "$*" in *"$CHEAP_TORCH;"*) touch "$HOME/torch" ;; *) exit 1 ;; esac ;;
    *"pip install"*) exit "${PIP_STATUS:-0}" ;;
    *"pip show"*) test -e "$HOME/torch" ;;
esac
"""

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the scripts need a POSIX shell")


class Clone:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        shutil.copy(ROOT / "pyproject.toml", folder)
        (folder / "bin").mkdir()
        self.tool("python3", TOOL)
        self.tool("uname", "#!/bin/sh\necho Linux")
        self.tool("nvidia-smi", "#!/bin/sh\nexit 9")

    def tool(self, name, text):
        (self.folder / "bin" / name).write_text(text)
        (self.folder / "bin" / name).chmod(0o755)

    def run(self, script, *arguments, **variables):
        """The exit status. `calls` and `extras` are then those of this run."""
        (log := self.folder / "calls").write_text("")
        path = f"{self.folder / 'bin'}{os.pathsep}{os.defpath}"
        variables = {"PATH": path, "HOME": str(self.folder), "CHEAP_TORCH": "none", **variables}
        done = subprocess.run([self.folder / "scripts" / script, *arguments], env=variables, capture_output=True)
        self.calls, self.errors = log.read_text(), done.stderr.decode()
        self.extras = ",".join(re.findall(r"--editable \.\[(.*)\]", self.calls))
        return done.returncode


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def packages(extras):
    return {Requirement(each).name for extra in extras.split(",") for each in PROJECT["optional-dependencies"][extra]}


def test_a_newcomer_on_linux_gets_every_check_and_no_torch(clone):
    assert clone.run("test", "-k", "a or b") == 0
    assert "pytest" in packages(clone.extras) and not {"torch", "neuraloperator"} & packages(clone.extras)
    assert re.search(r"ruff check.*ruff format.*mypy.*lint-imports.*pytest .* -k a or b\n$", clone.calls, re.DOTALL)
    assert clone.run("test") == clone.run("eftsym") == 0 and "pip" not in clone.calls


@pytest.mark.parametrize(
    ("system", "arguments", "cheap"), [("Linux", [], "+cpu"), ("Darwin", [], ".0"), ("Linux", ["--torch"], "none")]
)
def test_torch_comes_where_it_is_cheap_or_asked_for(clone, system, arguments, cheap):
    clone.tool("uname", f"#!/bin/sh\necho {system}")
    assert clone.run("test", *arguments, CHEAP_TORCH=cheap) == 0
    assert {"torch", "neuraloperator"} <= packages(clone.extras) and "--torch" not in clone.calls


def test_a_failed_set_up_is_tried_again(clone):
    assert clone.run("test", PIP_STATUS="1") == 1 and "-m pytest" not in clone.calls
    assert clone.run("test") == 0 and clone.extras


def test_another_python_rebuilds_the_environment(clone):
    clone.tool("newer", TOOL.replace("3.13", "3.15"))
    assert clone.run("test") == clone.run("test", PYTHON="newer") == 0 and "newer -m venv" in clone.calls
    assert clone.extras
    assert clone.run("test", PYTHON="newer") == 0 and not clone.extras


@pytest.mark.parametrize("command", [("test", "-m", "gpu"), ("benchmark", "--backend", "cupy")])
def test_work_on_the_card_installs_the_drivers_cupy_or_fails(clone, command):
    assert clone.run(*command) == 2 and "needs an NVIDIA card" in clone.errors and not clone.calls
    clone.tool("nvidia-smi", "#!/bin/sh\necho '| NVIDIA-SMI 570.86  Driver Version: 570.86  CUDA Version: 12.8  |'")
    assert clone.run(*command) == 0
    assert [name for name in packages(clone.extras) if "cuda" in name] == ["cupy-cuda12x"]


def test_pytest_itself_fails_when_asked_for_a_card_that_is_missing():
    if not backends.missing.__wrapped__():
        pytest.skip("there is a card")
    command = [sys.executable, "-m", "pytest", "-qx", "-pno:cacheprovider", "-m", "gpu", "tests/gpu/test_factoring.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1 and "-m gpu needs" in done.stdout


def test_the_lowest_versions_have_an_environment_of_their_own(clone):
    assert clone.run("test", "--lowest") == 0
    assert re.search(r"lower_bounds.py\n.*--constraint \S*/\.venv-lowest/constraints.txt", clone.calls)
    assert not (clone.folder / ".venv").exists()


def test_the_first_call_of_every_catalogue_activation_can_be_timed(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from benchmarks.first import CALLS

    assert set(CALLS) == {entry.name for entry in catalogue.entries() if None in entry.parameters.values()}
    assert all(read_formula(call).expression.free_symbols for call in CALLS.values())


def test_every_dependency_is_held_at_its_one_lower_bound(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from lower_bounds import pins

    extras = [each for name, each in PROJECT["optional-dependencies"].items() if not name.startswith("dev")]
    expected = {
        f"{requirement.name}=={next(each.version for each in requirement.specifier if each.operator == '>=')}"
        for group in (PROJECT["dependencies"], *extras)
        for requirement in map(Requirement, group)
    }
    assert expected <= set(pins(PROJECT))
    assert len({pin.partition("==")[0] for pin in pins(PROJECT)}) == len(pins(PROJECT))
