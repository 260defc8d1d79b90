"""Runs every example of the README, the docs and the notebook."""

import doctest
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import eftsym
from eftsym.cli.program import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(?:scripts/)?eftsym (.*)", re.MULTILINE)
NEEDS_OTHER_MACHINES = re.compile(r"backend[ =]\"?cupy|import cupy|tcp://")


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    """The data that the examples speak of, in the folder where they run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    rows = np.random.default_rng(0).standard_normal((8, 5))
    np.savetxt("train.csv", rows, delimiter=",")
    np.savez("mnist.npz", train=rows[:6], test=rows[6:])
    Path("pets.csv").write_text("sample_id,a,b,kind\n1001,0.5,-1.25,cat\n1002,1.5,0.25,dog\n")
    (tmp_path / "docs" / "images").mkdir(parents=True)
    return {"eftsym": eftsym, "X": rows, "y": np.arange(8) % 2}


def run_command(line, monkeypatch):
    arguments = shlex.split(line, comments=True)
    monkeypatch.setattr(sys, "argv", ["eftsym", *arguments, *["--quick"] * (arguments[0] == "reproduce")])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == (1 if "exits 1" in line else 0), line


def run_python(source, namespace, name):
    for library in re.findall(r"(?:import|from) (?:eftsym\.)?(torch|neuralop)", source):
        pytest.importorskip(library)
    if ">>>" not in source:
        exec(source, namespace)
        return
    examples = doctest.DocTestParser().get_doctest(source, namespace, name, name, 0)
    assert doctest.DocTestRunner().run(examples, clear_globs=False).failed == 0
    namespace.update(examples.globs)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text("utf-8")], ids=lambda page: page.stem
)
def test_the_examples_run(page, namespace, monkeypatch):
    for language, source in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and not NEEDS_OTHER_MACHINES.search(source):
            run_python(source, namespace, page.name)
        for line in COMMAND.findall(source.replace("\\\n", "")) if language in ("", "sh", "console") else ():
            if not NEEDS_OTHER_MACHINES.search(line):
                run_command(line, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]+\.\w+|[\w./-]+/)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        assert (page.parent / path).exists(), path
        headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_notebook_runs(namespace):
    for cell in json.loads((ROOT / "docs" / "tour.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = [line for line in cell["source"] if not line.startswith("%")]
            exec("".join(statements), namespace)
            shown = eval(last, namespace)
    assert shown.passed
    assert "<table>" in shown._repr_html_()
