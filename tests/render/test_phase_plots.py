import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from scipy.special import expit, ndtr

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.render.phase_plots import CHAOTIC, DIVERGENT, ORDERED
from eftsym.theory.signal.phase_plane import PhasePlane

FUNCTIONS = {
    "tanh": np.tanh,
    "gelu": lambda x: x * ndtr(x),
    "silu": lambda x: x * expit(x),
    "cos(x)": np.cos,
    "softplus": lambda x: np.logaddexp(0, x),
}
NORMAL = np.linspace(-8, 8, 2001)
WEIGHTS = np.exp(-(NORMAL**2) / 2) / np.exp(-(NORMAL**2) / 2).sum()


def iterated(function, cw, cb):
    """χ⊥ after many layers from the variance 1, by the trapezoid rule; None once the variance is huge."""
    variance = 1.0
    for _ in range(400):
        variance = cb + cw * WEIGHTS @ function(np.sqrt(variance) * NORMAL) ** 2
        if variance > 1e7:
            return None
    x = np.sqrt(variance) * NORMAL
    return cw * WEIGHTS @ ((function(x + 1e-5) - function(x - 1e-5)) / 2e-5) ** 2


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(list(FUNCTIONS)), st.sampled_from([0.3, 0.8, 1.3, 1.8, 2.2, 3, 4.5]), st.integers(0, 10))
def test_the_plane_agrees_with_iterating_the_layers(name, cw, tenths):
    plane, cb = PhasePlane(read_activation(name)[1]), tenths**2 / 100
    chi = iterated(FUNCTIONS[name], cw, cb)
    assert (cw > plane.ceiling(cb)) == (chi is None)
    if chi is not None:
        assert plane.chi_perp(cb, np.array([cw]))[0] == pytest.approx(chi, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "colours"),
    [
        ("tanh", {(0.5, 1.0): ORDERED, (0.1, 3.0): CHAOTIC}),
        ("relu", {(0.5, 1.9): ORDERED, (0.5, 2.1): DIVERGENT}),
        ("gelu", {(0.02, 1.9): ORDERED, (0.02, 2.45): DIVERGENT}),  # The latter is below the unstable edge.
        ("sign(x)", {(0.5, 0.5): CHAOTIC}),
    ],
)
def test_the_phases_are_shaded(name, colours):
    figure = eftsym.init(name, method="point").plot()
    (canvas := FigureCanvasAgg(figure)).draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    places = figure.axes[0].transData.transform(list(colours)).astype(int)
    assert [to_hex(pixels[y, x]) for x, y in places] == list(colours.values())
    assert ("variance diverges" in [text.get_text() for text in figure.legends[0].texts]) == (
        DIVERGENT in colours.values()
    )


def test_a_fixed_point_past_the_samples_is_not_called_divergence():
    plane = PhasePlane(read_activation("10000*tanh(x)")[1])
    assert plane.ceiling(0) < 1
    assert not plane.diverges(0, 1)


RESIDUAL = "dense(), repeat(depth, residual(act(), dense(), skip=0.8, branch=0.6))"


@pytest.mark.parametrize(
    ("name", "options", "marks"),
    [
        ("gelu", {}, {"unstable fixed point": 4, "stable edge of chaos": 1.97}),
        ("gelu", {"cb": 0.1}, {"unstable fixed point": 2.08, "stable edge of chaos": 1.97}),
        ("gelu", {"cb": 1}, {"solution": 1.98}),
        (
            "silu",
            {"method": "point"},
            {"unstable fixed point": 4, "stable from below only": 1.99, "stable edge of chaos": 1.97},
        ),
        ("relu", {}, {"solution": 2}),
        ("softplus", {"method": "point"}, {}),
        ("gelu", {"cb": 0, "network": RESIDUAL}, {"unstable fixed point": 4}),
    ],
)
def test_only_a_point_that_holds_its_variance_is_the_solution(name, options, marks):
    lines = eftsym.init(name, **options).plot().axes[0].lines
    points = {line.get_label(): line.get_xydata()[0] for line in lines if line.get_marker() != "None"}
    assert {label: round(point[0 if "network" in options else 1], 2) for label, point in points.items()} == marks
