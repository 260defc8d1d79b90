import io
import itertools
import pickle
import re

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

import eftsym
from eftsym.render.figure_text import literal, title_lines, typeset
from eftsym.render.figures import figure_bytes, legend_below, new_figure
from eftsym.render.journal import inches

NORMED = "dense(), repeat(depth, residual(act(), dense(), skip=0.8, branch=0.6), layer_norm(), dropout(0.1))"
LONG = " + ".join(f"sin({k}*x)/{k * k}" for k in range(1, 12)).replace("(1*", "(")
FIGURES = {
    "kernel": (7.0, lambda: eftsym.kernel("relu", depth=20, bias=0.1)),
    "spectrum": (7.0, lambda: eftsym.spectrum("relu", depth=[1, 2, 3], lmax=8)),
    "propagate": (7.0, lambda: eftsym.propagate("selu", cw="1/3", cb=1e-7, depth=9)),
    "steps": (7.0, lambda: eftsym.propagate("relu", network=NORMED, depth=2)),
    "fno": (7.0, lambda: eftsym.fno("relu", grid=16, kmax=4, depth=3)),
    "field": (3.4, lambda: eftsym.field("relu", depth=2, rows=8)),
    "diagram": (3.4, lambda: eftsym.init("gelu", method="point")),
    "block": (3.4, lambda: eftsym.init("relu", cb=0.1, network="dense(), repeat(depth, act(), layer_norm(), dense())")),
}


def lettered(figure):
    """Each text that is drawn, with its box in pixels."""
    drawn, draw = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        (canvas := FigureCanvasAgg(figure)).draw()
    shown = {text for text in drawn if text.get_visible() and text.get_text()}
    return [(text, text.get_window_extent(canvas.get_renderer())) for text in shown]


def assert_legible(figure):
    texts, page = lettered(figure), figure.bbox.padded(1)
    assert {text.get_fontsize() for text, _ in texts} <= {8, 9}
    assert [text for text, box in texts if not (page.contains(*box.min) and page.contains(*box.max))] == []
    pairs = itertools.combinations(texts, 2)
    assert [(one, other) for (one, box), (other, beside) in pairs if box.padded(-1).overlaps(beside)] == []


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_fits_a_journal_with_no_text_clipped_or_overlapping(name):
    width, result = FIGURES[name]
    figure = result().plot()
    assert figure.get_figwidth() == width
    assert_legible(figure)
    assert not re.search(r"C_[Wb]|\*", "".join(figure.get_suptitle().split("$")[::2]))


def test_many_panels_long_titles_and_long_legends_fit():
    figure, panels = new_figure(f"σ(x) = {LONG}, C_W = 2, in {NORMED}, {NORMED}", 7)
    for index, panel in enumerate(panels):
        panel.plot([0, 1], label=f"a long label, number {index}")
        panel.set(title="A title of many words, with $a + b + c + d$ in it, that one line cannot hold")
    legend_below(figure, *panels)
    assert len(figure.axes) == 7
    assert_legible(figure)


@pytest.mark.parametrize("suffix", ["pdf", "ps", "eps"])
def test_fonts_are_embedded_as_truetype_whoever_saves(suffix, tmp_path, caplog):
    theirs = {"pdf.fonttype": 3, "ps.fonttype": 3, "font.size": 20, "pdf.use14corefonts": True, "ps.useafm": True}
    with matplotlib.rc_context(theirs):
        before = dict(matplotlib.rcParams)
        figure = eftsym.init("relu").plot(tmp_path / f"ours.{suffix}")
        pickle.loads(pickle.dumps(figure)).savefig(stream := io.BytesIO(), format=suffix)
        assert dict(matplotlib.rcParams) == before
    for contents in (tmp_path / f"ours.{suffix}").read_bytes(), stream.getvalue():
        # In Matplotlib 3.9, a Type 42 font itself says "/FontType 3", in a branch for old printers.
        assert not re.search(rb"/Type3|TrueType to Type 3", contents)
        assert (b"/FontFile2" if suffix == "pdf" else b"/FontType 42") in contents
    assert "transparency" not in caplog.text


def test_a_png_has_300_dots_to_the_inch():
    assert int.from_bytes(figure_bytes(new_figure("empty")[0])[16:20]) == 1020


def glyphs(mathtext):
    parsed = MathTextParser("path").parse(f"{mathtext}${{}}$", prop=FontProperties(family="STIXGeneral"))
    return "".join(chr(glyph[2]) for glyph in parsed.glyphs)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"$\\{}_^%#&~, (x1", r"\frac", "$$", "C_W", "σ(x) = ", "in ", "1e5"]), max_size=12))
def test_a_users_text_stays_text(pieces):
    text = "".join(pieces)
    assert glyphs(literal(text)) == text.replace("\\", "\N{SET MINUS}")
    assert glyphs(typeset(text)).count("$") == text.count("$")
    assert all(inches(line) <= 1.5 for line in title_lines(text, 1.5))


def test_a_title_breaks_between_clauses_and_names_a_known_network():
    title = "model, C_W = 2 (√C_W = 1.41), C_b = 1e-05, in dense(), repeat(depth, act(), dense())"
    assert title_lines(title, 1.3) == ["model, $C_W$ = 2,", r"$C_b$ = $1{\times}10^{-5}$, in mlp"]


@pytest.mark.parametrize(
    ("activation", "title"),
    [
        ("gelu", r"GELU: $\sigma(x) = x \Phi(x)$"),
        ("selu", "SELU"),
        ("x^3 + x", r"$\sigma(x) = x^{3} + x$"),
    ],
)
def test_a_title_has_the_activations_name_or_formula(activation, title):
    assert eftsym.init(activation, method="point").plot().get_suptitle() == title


def test_a_formula_that_is_too_long_is_shortened_text():
    (line,) = title_lines(f"σ(x) = {LONG}", 3.2)
    assert "sin(x)/1 + sin(2*x)/4" in line
    assert line.endswith("…")
    assert 2.8 < inches(line) <= 3.2


def test_the_block_is_shaded_up_to_its_edge():
    edge = FIGURES["block"][1]()
    ordered, chaotic = (each.get_paths()[0].vertices[:, 0] for each in edge.plot().axes[0].collections)
    np.testing.assert_allclose([ordered.max(), chaotic.min()], float(edge.cw), rtol=2e-3)
