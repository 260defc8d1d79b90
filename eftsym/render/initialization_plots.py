"""Pictures of dense networks at any initialization."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eftsym.checks.statistics import Check, Estimate
from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import Figure, new_figure

_FEW_LAYERS = 40


def propagation_figure(title: str, log_variance: Array, chis: tuple[Array, Array], log_noise: Array) -> Figure:
    """The logarithms are decimal, and `log_noise` is that of V/K²."""
    figure, (variance, susceptibility, vertex) = new_figure(title, 3)
    marker = "." if len(log_variance) <= _FEW_LAYERS else None
    _plot_logarithms(variance, log_variance, "$K^l$", marker)
    _plot_logarithms(vertex, log_noise, "$V^l/(K^l)^2$", marker)
    for values, label, style in zip(chis, (r"$\chi_\parallel$", r"$\chi_\perp$"), ("-", "--"), strict=True):
        suffix = " (infinite)" if np.isinf(values).all() else ""
        susceptibility.plot(
            np.where(np.abs(values) < 1e100, values, np.nan), style, marker=marker, label=label + suffix
        )
    susceptibility.axhline(1, color="0.5", linestyle=":")
    susceptibility.legend()
    names = "Variance", "Susceptibilities", "Finite-width noise: width × relative variance of $K$"
    for panel, name in zip((variance, susceptibility, vertex), names, strict=True):
        _by_layer(panel, name)
    return figure


def steps_figure(
    title: str, names: Sequence[str], log_variance: Array, correlations: Array, log_gradient: Array
) -> Figure:
    """The logarithms are decimal. `correlations` has a row for two inputs, and one for two positions of an input."""
    figure, panels = new_figure(title, 3)
    marker, repetitions = "." if len(names) <= _FEW_LAYERS else None, [name.partition("#")[2] for name in names]
    # Among many repetitions only the end of each is drawn, since the steps within would fill the panel with a zigzag.
    places = [at for at, own in enumerate(repetitions) if marker or not own or [own] != repetitions[at + 1 : at + 2]]
    _plot_logarithms(panels[0], log_variance, "variance", marker, places)
    _plot_logarithms(panels[2], log_gradient, "squared norm, over the output's", marker, places)
    panels[1].plot(places, correlations[0, places], marker=marker, label="of two inputs")
    if np.isfinite(correlations[1]).any():
        panels[1].plot(places, correlations[1, places], "--", marker=marker, label="of two positions of one input")
    panels[1].legend()
    for panel, name in zip(panels, ("Variance", "Correlation", "Gradient"), strict=True):
        panel.set(title=name, xlabel="step")
        if len(names) <= _FEW_LAYERS // 2:
            panel.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor", size="small")
    return figure


def _by_layer(panel: Any, title: str) -> None:
    panel.set(xlabel="layer $l$", title=title)
    panel.xaxis.get_major_locator().set_params(integer=True)


def _plot_logarithms(panel: Any, logarithms: Array, name: str, marker: str | None, places: Any = slice(None)) -> None:
    """As plain values, unless they span decades."""
    known = logarithms[np.isfinite(logarithms)]
    is_narrow = not len(known) or (np.ptp(known) < 2 and np.abs(known).max() < 100)
    values = 10**logarithms if is_narrow else logarithms
    panel.plot(np.arange(len(values))[places], values[places], marker=marker)
    panel.set_ylabel(name if is_narrow else rf"$\log_{{10}}$ {name}")


def phase_diagram(title: str, curve: tuple[Array, Array, Array], marks: Sequence[tuple[float, float]]) -> Figure:
    """`curve` has C_b, C_W and χ∥ along the edge of chaos, and each mark is a pair (C_b, C_W)."""
    figure, (panel,) = new_figure(title)
    cb, cw, chi = curve
    right = max([1.0, *(2 * bias for bias, _ in marks)])
    shown = (cb >= -1e-6) & (cb <= right) & np.isfinite(cw)
    heights = [*(weight for _, weight in marks), *cw[shown]]
    top = 1.3 * min(max(heights), 5 * np.median(heights)) if heights else 1.0
    top = max([top, *(1.3 * weight for _, weight in marks)])
    is_flat = shown.any() and np.abs(cb[shown]).max() < 1e-6
    if is_flat:
        panel.axhline(
            cw[shown][0], color="black", linestyle=":", label=r"$\chi_\perp = 1$; no fixed point if $C_b > 0$"
        )
    for chosen, style, label in (
        (chi <= 1 + 1e-9, "-", "edge of chaos, at a stable variance"),
        (chi > 1 + 1e-9, "--", "edge at an unstable variance: smaller inputs may stay ordered above it"),
    ):
        if (chosen & shown).any() and not is_flat:
            joined = chosen | np.roll(chosen, 1) & (np.arange(len(chi)) > 0)
            panel.plot(np.where(joined, cb, np.nan), cw, style, color="black", label=label)
    if shown.any():
        panel.set_title(r"Ordered ($\chi_\perp < 1$) below the edge; chaotic or exploding above", fontsize="medium")
    else:
        panel.text(0.5, 0.5, r"no fixed point here has $\chi_\perp = 1$", ha="center", transform=panel.transAxes)
    if marks:
        panel.plot(*zip(*marks, strict=True), "o", color="tab:green", label="solution", clip_on=False, zorder=3)
    panel.set(xlabel="bias variance $C_b$", ylabel="weight variance $C_W$", xlim=(0, right), ylim=(0, top))
    if marks or shown.any():
        figure.legend(loc="outside lower center", fontsize="small", frameon=False)
    return figure


def fixed_points_figure(title: str, curve: tuple[Array, Array, Array], solution: float | None) -> Figure:
    """`curve` has C_W, χ⊥ and χ∥ along the fixed points of a block's variance."""
    figure, (panel,) = new_figure(title)
    cw, perpendicular, parallel = curve
    panel.plot(cw, perpendicular, label=r"$\chi_\perp$")
    panel.plot(cw, parallel, "--", label=r"$\chi_\parallel$")
    panel.axhline(1, color="0.5", linestyle=":")
    if solution is not None:
        panel.plot(solution, 1, "o", color="tab:green", label="solution")
        panel.set(xlim=(0, 2 * solution), ylim=(-0.05, 2))
    if not np.isfinite(perpendicular).any():
        panel.text(0.5, 0.7, "the variance has no fixed point", ha="center", transform=panel.transAxes)
        panel.set(xlim=(0, 4), ylim=(0, 2))
    panel.set(xlabel="weight variance $C_W$", title="One block, where its variance is at a fixed point")
    panel.legend()
    return figure


def shaping_figure(title: str, points: Array, original: Array, shaped: Array, is_rectifier: bool) -> Figure:
    label = "tailored leaky ReLU" if is_rectifier else r"$\gamma(\sigma(\alpha x + \beta) + \delta)$"
    figure, (panel,) = new_figure(title)
    panel.plot(points, points, ":", color="0.6", label="identity")
    panel.plot(points, original, label=r"$\sigma(x)$")
    panel.plot(points, shaped, label=label)
    panel.set(xlabel="$x$", ylim=(1.5 * points[0], 1.5 * points[-1]))
    panel.legend()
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
        _by_layer(panel, name)
        panel.legend()
    scores.axhspan(-limit, limit, color="tab:green", alpha=0.12)
    scores.plot(np.arange(len(checks)) + 1, [check.z for check in checks], "o")
    scores.set(xlabel="row of the table", ylabel="z-score", title="Every check, and the accepted band")
    return figure
