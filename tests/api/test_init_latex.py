import re
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.core.naming import naming_flags
from eftsym.render.initialization_pages import remarks
from eftsym.render.markup import sentence_latex

NORMED = "dense(), repeat(depth, act(), layer_norm(), dense())"
CASES = [
    ("gelu", {"method": "point"}),
    ("gelu", {"cb": 0.1}),
    ("max(x, my_slope*x)", {"set": {"my_slope": "1/pi"}}),
    ("softplus", {"method": "point"}),
    ("sign(x)", {"method": "point"}),
    ("tanh", {"method": "shape", "depth": 50}),
    ("relu", {"method": "shape", "depth": 9, "shaping": "dks"}),
    ("relu", {"method": "shape", "depth": 50, "network": "resnet"}),
    ("relu", {"cb": 1e-7, "network": NORMED}),
]


@pytest.mark.filterwarnings("ignore:.*not normalised")
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_method_compiles_and_names_no_option(tmp_path):
    with naming_flags():
        pages = [eftsym.init(name, **options).latex() for name, options in CASES]
    document = eftsym.init("silu", standalone=True).latex()
    text = document.replace(r"\end{document}", "\n\n".join([*pages, r"\end{document}"]))
    assert text.isascii()
    assert not re.search(r"--|`|U\+", text)
    (tmp_path / "page.tex").write_text(text)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "page.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log


def test_an_estimate_shows_only_its_earned_digits():
    first, second, _ = re.findall(r"C_W &\\approx (\S+)", eftsym.init("gelu", method="point").latex())
    variance = re.findall(r"K\^\* &\\approx (\S+)", eftsym.init("gelu", method="point").latex())[0]
    assert Decimal(first) == 4
    assert 10 < len(second) < 17
    exact = (3 + Decimal(17).sqrt()) / 2  # GELU's half-stable point
    assert abs(Decimal(variance) - exact) < Decimal(10) ** Decimal(variance).as_tuple().exponent


def test_exact_values_are_closed_forms():
    assert r"C_W &= \frac{20000}{10001}" in eftsym.init("leaky_relu").latex()
    assert "C_b &= 0.09 " in eftsym.init("tanh", cb=0.09).latex()


def test_an_unstable_edge_says_so_and_offers_a_stable_one():
    text = eftsym.init("gelu", cb=0.1).latex()
    assert re.search(r"GELU.*x \\Phi\(x\).*C_b &= 0\.1 .*is unstable.*instead.*C_b &= 0\.2 .*is stable", text, re.S)
    assert r"C_W &\approx 4 \\" in eftsym.init("gelu").latex() and "K'" not in text


def test_the_shaping_does_not_reuse_a_letter_of_the_activation():
    text = eftsym.init("tanh(alpha*x)", set={"alpha": 2}, method="shape", depth=50).latex()
    assert r"\alpha &= 2" in text
    assert r"\alpha_* &\approx 0.04082761793" in text  # Half of tanh's


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"$\\{}_^%#&~ é", r"\input", "C_W", " = ", "1e-05", "χ⊥", "σ"]), max_size=10))
def test_a_users_text_in_a_note_is_no_command(pieces):
    (section,) = remarks(["See " + "".join(pieces)])
    parts = re.sub(r"\\texttt\{\\symbol\{\d+\}\}|\\_", "", sentence_latex(section.sentence)).split("$")
    assert len(parts) % 2
    assert not re.search(r"[\\{}_^%#&~]", "".join(parts[::2]))
    assert set(re.findall(r"\\(\w+?)(?=\W|_|$)", " ".join(parts[1::2]))) <= {"chi", "perp", "sigma", "times"}


def test_the_files_name_chooses_the_format(tmp_path):
    command = [sys.executable, "-m", "eftsym", "init", "relu", "-o", "edge.tex", "--standalone"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout == b""
    assert (tmp_path / "edge.tex").read_text() == eftsym.init("relu").latex(standalone=True) + "\n"
    eftsym.init("relu", output=tmp_path / "edge.txt")
    assert (tmp_path / "edge.txt").read_text(encoding="utf-8") == f"{eftsym.init('relu')}\n"
    assert str(eftsym.init("relu", format="latex")) == eftsym.init("relu").latex()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"format": "python"}, "text or latex"),
        ({"format": "text", "standalone": True}, "LaTeX document"),
        ({"output": "edge.pdf"}, "pdflatex"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused(options, why):
    with pytest.raises(eftsym.InputError, match=why):
        eftsym.init("relu", **options)
