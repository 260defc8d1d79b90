"""Pictures of dense networks at any initialization."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eftsym.checks.statistics import Check, Estimate
from eftsym.numerics.arithmetic import Array
from eftsym.render.figure_text import shortened, typeset
from eftsym.render.figures import ACCEPTED, Figure, legend_below, new_figure
from eftsym.render.wide_curves import FEW_POINTS, Curve, draw_curves

_FEW_NAMES = 14
_NAME_INCHES = 1.1


def steps_figure(title: str, names: Sequence[str], variance: Curve, correlations: Array, gradient: Curve) -> Figure:
    """`correlations` has a row for two inputs, and one for two positions of an input."""
    figure, panels = new_figure(title, 3)
    marker, repetitions = "." if len(names) <= FEW_POINTS else None, [name.partition("#")[2] for name in names]
    # Among many repetitions only the end of each is drawn, since the steps within would fill the panel with a zigzag.
    places = [at for at, own in enumerate(repetitions) if marker or not own or [own] != repetitions[at + 1 : at + 2]]
    for panel, name, curve in (panels[0], "variance", variance), (panels[2], "relative squared norm", gradient):
        draw_curves(panel, np.array(places), {"": Curve(curve.signs[places], curve.logs[places])})
        panel.set_ylabel(name)
    panels[1].plot(places, correlations[0, places], marker=marker, label="correlation of two inputs")
    if np.isfinite(correlations[1]).any():
        panels[1].plot(places, correlations[1, places], "--", marker=marker, label="of two positions of one input")
    legend_below(figure, panels[1])
    labels = [shortened(name, _NAME_INCHES) for name in names] if len(names) <= _FEW_NAMES else []
    figure.add_lines(3 * bool(labels))
    for panel, name in zip(panels, ("Variance", "Correlation", "Gradient"), strict=True):
        panel.set(title=name, xlabel="step")
        if labels:
            panel.set_xticks(range(len(names)), labels, rotation=90)
    return figure


def _by_layer(panel: Any, title: str) -> None:
    panel.set(xlabel="layer $l$", title=title)
    panel.xaxis.get_major_locator().set_params(integer=True)


def shaping_figure(title: str, points: Array, original: Array, shaped: Array, is_rectifier: bool) -> Figure:
    label = "tailored leaky ReLU" if is_rectifier else r"$\gamma(\sigma(\alpha x + \beta) + \delta)$"
    figure, (panel,) = new_figure(title)
    panel.plot(points, points, ":", color="0.6", label="identity")
    panel.plot(points, original, "--", label=r"$\sigma(x)$")
    panel.plot(points, shaped, label=label)
    panel.set(xlabel="$x$", ylim=(1.5 * points[0], 1.5 * points[-1]))
    legend_below(figure, panel)
    return figure


def layers_figure(
    title: str, curves: Mapping[str, Sequence[tuple[float, Estimate]]], checks: Sequence[Check], limit: float
) -> Figure:
    """Each curve has the theory and the sampled value at layers 1, 2, …"""
    figure, (*panels, scores) = new_figure(title, len(curves) + 1)
    for panel, (name, curve) in zip(panels, curves.items(), strict=True):
        theory, means, errors = np.array([(value, each.mean, 2 * each.error) for value, each in curve]).T
        layers = np.arange(1, len(curve) + 1)
        panel.plot(layers, theory, marker="_", label="theory")
        panel.errorbar(layers, means, errors, fmt=".", label="sampled, ±2 errors")
        _by_layer(panel, typeset(name))
    scores.axhspan(-limit, limit, color=ACCEPTED, zorder=0)
    scores.plot(np.arange(len(checks)) + 1, [check.z for check in checks], "o")
    scores.set(xlabel="row of the table", ylabel="$z$-score", title="Every check, and the accepted band")
    legend_below(figure, *panels)
    return figure
