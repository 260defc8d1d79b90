import re
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.polynomial import Chebyshev

from eftsym.api.derive import _TOPICS

script = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "generate.py")))
TANH = (script.FOLDER / "activations" / "tanh.py").read_text(encoding="utf-8")
PIECES = re.search(r"PIECES = np.array\((.*?)\)", TANH, re.DOTALL)[1]


def pieces():
    return np.array(eval(PIECES))


def with_pieces(rows):
    return TANH.replace(PIECES, repr(np.array(rows).tolist()))


def test_the_generated_folder_is_fresh():
    stale = script.stale_files(script.fresh_files())
    assert not stale, f"stale in generated/: {', '.join(stale)}. Run scripts/generate, and commit the result."


def test_every_topic_has_its_latex():
    assert {entry.arguments[0] for entry in script.ENTRIES if entry.path.endswith(".tex")} == set(_TOPICS)


def test_another_processor_may_round_and_split_the_fit_differently():
    rows = pieces()
    rows[:, 3:] += 1e-15 * np.random.default_rng(0).normal(size=rows[:, 3:].shape)
    sign, low, high, *series = rows[-1]
    whole, middle = Chebyshev(series, [low, high]), (low + high) / 2
    halves = [[sign, *edges, *whole.convert(domain=edges).coef] for edges in ([low, middle], [middle, high])]
    assert script.agree(with_pieces([*rows[:-1], *halves]), TANH)


@pytest.mark.parametrize("column", [0, 1, 3, -1])
def test_a_change_of_the_fitted_function_is_stale(column):
    rows = pieces()
    rows[-1, column] += 1e-9
    assert not script.agree(with_pieces(rows), TANH)


@pytest.mark.parametrize(
    ("old", "new"), [("np.array([2.0,", "np.array([2.000001,"), ("1 - one_minus", "1 + one_minus"), ("PIECES = ", "")]
)
def test_any_other_change_is_stale(old, new):
    assert old in TANH
    assert not script.agree(TANH.replace(old, new), TANH)


def test_missing_and_left_over_files_are_stale(tmp_path):
    shutil.copy(script.FOLDER / "README.md", tmp_path)
    assert script.stale_files({"new.py": "pass\n"}, tmp_path) == ["README.md", "new.py"]
