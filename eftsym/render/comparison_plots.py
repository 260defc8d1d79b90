"""Comparisons on shared axes: of activations, and of samples with the theory."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.checks.statistics import Check
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.render.figure_text import activation_label, shortened, typeset
from eftsym.render.figures import ACCEPTED, Figure, curve_style, legend_below, new_figure

_RANGE = 4.0
_POINTS = 400
_NAME_INCHES, _CHECK_INCHES = 3.2, 1.6
_CHECKS_IN_A_ROW = 12


def _legend(figure: Figure, panel: Any, names: list[str]) -> None:
    for line, name in zip({line.get_color(): line for line in panel.lines}.values(), names, strict=True):
        # Matplotlib leaves out a label that starts with an underscore.
        line.set_label(" " * name.startswith("_") + activation_label(name, _NAME_INCHES))
    legend_below(figure, panel)


def activations_figure(activations: Mapping[str, Activation]) -> Figure:
    """σ and σ′, piece by piece, so that no line bridges a jump."""
    figure, panels = new_figure("The activation and its derivative", 2)
    for index, activation in enumerate(activations.values()):
        for piece in activation.resolved:
            low, high = max(float(piece.low), -_RANGE), min(float(piece.high), _RANGE)
            grid = np.linspace(low, high, _POINTS)[1:-1] if low < high else np.empty(0)
            for panel, formula in zip(panels, (piece.stable, piece.derivative), strict=True):
                panel.plot(grid, DOUBLES.evaluator(formula)(grid), **curve_style(index))
    for panel, label in zip(panels, (r"$\sigma(x)$", r"$\sigma\prime(x)$"), strict=True):
        panel.set(xlabel="$x$", ylabel=label, xlim=(-_RANGE, _RANGE))
    _legend(figure, panels[0], list(activations))
    return figure


def comparison_figure(depth: int, grid: Array, kernels: Mapping[str, Array], masses: Mapping[str, Array]) -> Figure:
    figure, (by_input, by_degree) = new_figure(f"After {depth} layers", 2)
    for index, (name, kernel) in enumerate(kernels.items()):
        by_input.plot(grid, kernel, **curve_style(index))
        degrees = np.flatnonzero(masses[name])
        by_degree.plot(degrees, masses[name][degrees], **curve_style(index, has_markers=True))
    by_input.set(xlabel="input correlation $u$", ylabel=r"$\kappa_L(u)$")
    by_degree.set(xlabel=r"degree $\ell$ on $S^2$", ylabel=r"$P(X_L = \ell)$", yscale="log")
    _legend(figure, by_input, list(kernels))
    return figure


def agreement_figure(title: str, checks: Sequence[Check], limit: float) -> Figure:
    figure, (values, scores) = new_figure(title, 2)
    rows, (theory, sampled, errors, z) = range(len(checks)), np.array([astuple(check)[1:] for check in checks]).T
    values.plot(theory, rows, "|", markersize=8, label="theory")
    values.errorbar(sampled, rows, xerr=2 * errors, fmt=".", label="sampled, ±2 errors")
    values.set(xlabel="value", title="Kernels between the inputs")
    scores.axvspan(-limit, limit, color=ACCEPTED, zorder=0)
    scores.plot(z, rows, "o")
    scores.set(xlabel="$z$-score", title="Every check, and the accepted band")
    values.set_yticks(rows, [shortened(check.name, _CHECK_INCHES, typeset) for check in checks])
    scores.set_yticks(rows, [""] * len(checks))
    for panel in values, scores:
        panel.set_ylim(len(checks) - 0.5, -0.5)
    figure.add_lines(max(len(checks) - _CHECKS_IN_A_ROW, 0))
    legend_below(figure, values)
    return figure
