"""Phase diagrams of initialization. Only a fixed point that holds its variance is drawn as a solution."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.figure_text import typeset
from eftsym.render.figures import Figure, legend_below, new_figure
from eftsym.theory.signal.criticality import Setting
from eftsym.theory.signal.phase_plane import START, PhasePlane

ORDERED, CHAOTIC, DIVERGENT = "#d6e6f4", "#f9dcd8", "#dedede"

_PHASES = {ORDERED: r"ordered, $\chi_\perp < 1$", CHAOTIC: r"chaotic, $\chi_\perp > 1$"}
_BIASES, _WEIGHTS = 200, 400
_ONE = 1 + 1e-9
_NO_BIAS, _NARROW = 1e-6, 0.02


def phase_diagram(title: str, plane: PhasePlane, settings: Sequence[Setting], instead: Setting | None) -> Figure:
    """`instead` is a stable edge of chaos, offered where none of the settings holds its variance."""
    figure, (panel,) = new_figure(title)
    marks = [*settings, *filter(None, [instead])]
    right = max([1.0, *(2 * float(each.cb) for each in marks)])
    cb, cw, chi = plane.edge
    shown = (cb >= -_NO_BIAS) & (cb <= right) & np.isfinite(cw)
    top = 1.3 * max([_height(plane, cw[shown & (cb > _NARROW * right)]), *(float(each.cw) for each in marks)])
    if plane.has_phases:
        _shade(panel, plane, np.linspace(0, right, _BIASES), np.linspace(0, top, _WEIGHTS))
        panel.set_title(f"Phases, from the variance $K^0 = {START}$")
    if not shown.any():
        panel.text(0.5, 0.5, r"no fixed point here has $\chi_\perp = 1$", ha="center", transform=panel.transAxes)
    elif np.abs(cb[np.isfinite(cb)] / plane.variances[np.isfinite(cb)]).max() < _NO_BIAS:
        panel.axhline(cw[shown][0], color="black", linestyle=":", label=r"$\chi_\perp = 1$")
    elif np.abs(chi[shown] - 1).max() < _ONE - 1:
        panel.plot(cb, cw, ":", color="black", label=r"$\chi_\parallel = \chi_\perp = 1$")
    else:
        _draw_by_stability(panel, cb, cw, chi, shown, "edge of chaos", "black")
    for setting in settings:
        _mark(panel, float(setting.cb), float(setting.cw), setting)
    if instead:
        point = float(instead.cb), float(instead.cw)
        # Hollow, since it may lie next to the point that it replaces.
        panel.plot(
            *point, "D", color="tab:green", fillstyle="none", markersize=7, label="stable edge of chaos", zorder=3
        )
    panel.set(xlabel="bias variance $C_b$", ylabel="weight variance $C_W$", xlim=(0, right), ylim=(0, top))
    panel.grid(False)
    legend_below(figure, panel)
    return figure


def _height(plane: PhasePlane, edge: Array) -> float:
    """A C_W that takes in the edge, or else the start of divergence. The edge may soar as C_b tends to 0."""
    ceiling = plane.ceiling(0) if plane.has_phases else 0
    if len(edge):
        return min(edge.max(), 5 * np.median(edge), 3 * ceiling or np.inf)
    return ceiling if 0 < ceiling < 1e3 else 3.0


def _shade(panel: Any, plane: PhasePlane, biases: Array, weights: Array) -> None:
    ceilings = np.clip([plane.ceiling(cb) for cb in biases], 0, weights[-1])
    chi = np.minimum([plane.chi_perp(cb, weights) for cb in biases], 3).T
    # A χ⊥ of 1 within rounding is drawn as ordered, or noise would speckle a region.
    panel.contourf(biases, weights, chi, [-np.inf, _ONE, np.inf], colors=list(_PHASES), zorder=0)
    settles = (weights[:, None] < ceilings) & (weights[:, None] > 0)
    for (colour, label), inside in zip(_PHASES.items(), (chi <= _ONE, chi > _ONE), strict=True):
        if share := (inside & settles).mean():
            panel.fill_between([], [], color=colour, label=label + " (narrow)" * bool(share < _NARROW))
    if (lowest := ceilings.min()) < weights[-1]:
        is_sure = plane.diverges(biases[ceilings.argmin()], (lowest + weights[-1]) / 2)
        label = "variance diverges" if is_sure else typeset(f"variance passes {plane.variances[-1]:.0e}")
        panel.fill_between(biases, ceilings, weights[-1], color=DIVERGENT, linewidth=0, label=label, zorder=0.1)


def _draw_by_stability(panel: Any, x: Array, y: Array, chi: Array, shown: Array, name: str, colour: str) -> None:
    """A curve of fixed points, whose χ∥ is `chi`. It is dashed where they are unstable."""
    for chosen, style, label in (chi <= _ONE, "-", name), (chi > _ONE, "--", f"{name}, unstable"):
        if (chosen & shown).any():
            joined = chosen | np.append(False, chosen[:-1])
            panel.plot(np.where(joined, x, np.nan), y, style, color=colour, label=label)


def _mark(panel: Any, x: float, y: float, setting: Setting) -> None:
    style: dict[str, Any] = {"marker": "o", "color": "tab:green", "label": "solution"}
    if setting.stability == "unstable":
        style = {"marker": "x", "color": "tab:red", "markeredgewidth": 1.4, "label": "unstable fixed point"}
    elif not setting.holds_variance:
        half = {"fillstyle": "top" if "above" in setting.stability else "bottom", "markerfacecoloralt": "white"}
        style = {"marker": "o", "color": "tab:orange", "label": f"{setting.stability} only", **half}
    panel.plot(x, y, linestyle="none", markersize=5.5, clip_on=False, zorder=4, **style)


def fixed_points_figure(title: str, curve: tuple[Array, Array, Array], settings: Sequence[Setting]) -> Figure:
    """`curve` has C_W, χ⊥ and χ∥ along the fixed points of a block's variance. Stable ones give a C_W its phase."""
    figure, (panel,) = new_figure(title)
    cw, perpendicular, parallel = curve
    known = np.isfinite(cw + perpendicular)
    _shade_stable(panel, cw, perpendicular, parallel)
    _draw_by_stability(panel, cw, perpendicular, parallel, known, r"$\chi_\perp$", "black")
    panel.plot(cw, parallel, "-.", color="tab:purple", label=r"$\chi_\parallel$")
    panel.axhline(1, color="0.5", linestyle=":")
    for setting in settings:
        _mark(panel, float(setting.cw), 1, setting)
    if settings:
        panel.set(xlim=(0, 2 * max(float(each.cw) for each in settings)), ylim=(-0.05, 2))
    if not known.any():
        panel.text(0.5, 0.7, "the variance has no fixed point", ha="center", transform=panel.transAxes)
        panel.set(xlim=(0, 4), ylim=(0, 2))
    panel.set(xlabel="weight variance $C_W$", title="One block, where its variance is at a fixed point")
    panel.grid(False)
    legend_below(figure, panel)
    return figure


def _shade_stable(panel: Any, cw: Array, perpendicular: Array, parallel: Array) -> None:
    # Each crossing of 1 becomes a sample, which ends one phase and starts the next.
    with np.errstate(all="ignore"):
        before = np.flatnonzero(np.diff(np.sign(perpendicular - 1)) ** 2 == 4)
        share = (1 - perpendicular[before]) / np.diff(perpendicular)[before]
        cw = np.insert(cw, before + 1, cw[before] + share * np.diff(cw)[before])
    is_stable = np.insert(parallel, before + 1, parallel[before]) <= _ONE
    excess = np.insert(perpendicular, before + 1, 1) - 1
    for (colour, label), side in zip(_PHASES.items(), (-1, 1), strict=True):
        if (is_stable & (side * excess > _ONE - 1)).any():
            inside, upright = is_stable & (side * excess >= 0), panel.get_xaxis_transform()
            panel.fill_between(cw, 0, 1, inside, color=colour, linewidth=0, label=label, transform=upright, zorder=0)
