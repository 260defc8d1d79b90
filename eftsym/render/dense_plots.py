"""Pictures of the calibrated dense network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.figure_text import shortened, typeset
from eftsym.render.figures import ACCEPTED, Figure, legend_below, legends_under, new_figure
from eftsym.render.latex import name_latex

if TYPE_CHECKING:
    from eftsym.checks.dense import DenseFindings

_REGIME_COLOURS = {"low-disorder": "#d6e6f4", "sparse": "#dcefdc", "high-disorder": "#f9dcd8"}
_PARAMETERS = {"cw": "weight variance $C_W$", "cb": "bias variance $C_b$", "bias": r"bias $\Gamma_b$"}


def phases_figure(title: str, name: str, curve: Array, edges: Sequence[float], regimes: Sequence[str]) -> Figure:
    """`curve` has rows (parameter, κ′(1)); `edges` are the boundaries between the two ends."""
    figure, (panel,) = new_figure(title)
    for index, regime in enumerate(regimes):
        label = regime if regime not in regimes[:index] else None
        panel.axvspan(edges[index], edges[index + 1], color=_REGIME_COLOURS[regime], zorder=0, label=label)
    panel.axhline(1, color="0.5", linestyle=":")
    panel.plot(*curve.T, color="black", marker=".")
    panel.set_xlabel(_PARAMETERS.get(name) or shortened(name, panel.room, _parameter))
    panel.set(ylabel=r"slope $\kappa\prime(1)$", xlim=(edges[0], edges[-1]))
    legend_below(figure, panel)
    return figure


def _parameter(name: str) -> str:
    return f"${name_latex(name)}$" if name.isascii() else typeset(name)


def verification_figure(title: str, grid: Array, kappa: Array, findings: "DenseFindings", limit: float) -> Figure:
    figure, (one_step, by_layer, scores) = new_figure(title, 3)
    one_step.plot(grid, kappa, label="theory")
    places, checks = zip(*findings.one_step, strict=True)
    sampled = [1 - check.sampled for check in checks]
    one_step.errorbar(places, sampled, [2 * check.error for check in checks], fmt="o", label="sampled, ±2 errors")
    one_step.set(xlabel="input correlation $u$", ylabel=r"$\kappa(u)$", title="One layer")

    colours = {u: f"C{index}" for index, u in enumerate(dict.fromkeys(curve.u for curve in findings.curves))}
    for curve in findings.curves:
        means, errors = np.array([(point.mean, 2 * point.error) for point in curve.sampled]).T
        by_layer.plot(curve.theory, color=colours[curve.u], linewidth=1)
        label = f"$u = {curve.u:g}$" + (", rescaled" if curve.normalised else "")
        style = (
            {"fmt": "s", "markerfacecolor": "none", "markersize": 5, "markeredgewidth": 0.6}
            if curve.normalised
            else {"fmt": "."}
        )
        by_layer.errorbar(range(len(means)), means, errors, color=colours[curve.u], label=label, **style)
    by_layer.set(xlabel="layer $l$", ylabel=r"$1 - \kappa_l(u)$", title="Theory (lines), sampled (marks)")
    if findings.curves:
        by_layer.set_yscale("log")
        by_layer.xaxis.get_major_locator().set_params(integer=True)
    else:
        by_layer.text(0.5, 0.5, "not checked at this width", ha="center", transform=by_layer.transAxes)

    scores.axhspan(-limit, limit, color=ACCEPTED, zorder=0, label="accepted")
    scores.plot(range(1, len(findings.checks) + 1), [check.z for check in findings.checks], "o")
    scores.set(xlabel="check, in the order of the table", ylabel="$z$-score", title="Every check")
    scores.xaxis.get_major_locator().set_params(integer=True)
    legends_under(figure, one_step, by_layer, scores)
    return figure
