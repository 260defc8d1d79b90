"""Pictures of the kernel of two inputs, of their NTK, and of the terms in 1/n of both."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.figure_text import typeset
from eftsym.render.figures import Figure, curve_style, legends_under, new_figure, powers_of_ten
from eftsym.render.wide_curves import Curve, draw_curves
from eftsym.theory.signal.width_terms import WidthTerms

_INPUT = "input correlation $u$"
_FEW_LAYERS, _STEEP_DECADES = 30, 2


class Corrections(NamedTuple):
    """The terms in 1/n at one depth and width, at the correlations `grid`."""

    depth: int
    width: int
    grid: Array
    terms: WidthTerms


def kernel_figure(
    title: str,
    grid: Array,
    curves: Mapping[int, Array],
    log_gaps: Mapping[float, Array],
    tangents: Mapping[int, Array],
    corrections: Corrections | None,
) -> Figure:
    """κ_L(u) at several depths, and log10(1 − κ_l) by layer from several inputs. The rest is optional."""
    figure, panels = new_figure(title, 2 + bool(tangents) + 2 * bool(corrections))
    by_input, by_layer, *further = panels
    by_input.plot([-1, 1], [-1, 1], color="0.75", linewidth=0.6)
    for index, (depth, values) in enumerate(curves.items()):
        by_input.plot(grid, values, label=f"$L = {depth}$", **curve_style(index))
    by_input.set(xlabel=_INPUT, ylabel=r"$\kappa_L(u)$")
    for index, (u, logs) in enumerate(log_gaps.items()):
        by_layer.plot(logs, label=f"$u = {u:g}$", **curve_style(index, len(logs) < _FEW_LAYERS))
    by_layer.set(xlabel="layer $l$", ylabel=r"$1 - \kappa_l(u)$")
    by_layer.xaxis.get_major_locator().set_params(integer=True)
    powers_of_ten(by_layer)
    if further:
        by_input.set_title("Kernel")
        by_layer.set_title("Distance from 1")
    if tangents:
        _draw_tangents(further.pop(0), grid, tangents)
    if corrections:
        _draw_corrections(further, corrections, tangents)
    legends_under(figure, *panels)
    return figure


def _draw_tangents(panel: Any, grid: Array, tangents: Mapping[int, Array]) -> None:
    """Where Θ(1) would dwarf the shallower curves, each is drawn in units of its own."""
    curves = {f"$L = {depth}$": Curve.of(values) for depth, values in tangents.items()}
    peaks = np.array([curve.logs[-1] for curve in curves.values()])
    if is_scaled := np.isfinite(peaks).all() and np.ptp(peaks) > _STEEP_DECADES:
        curves = {
            rf"{label}, $\Theta_L(1)$ = {_rounded(each.logs[-1])}": _per(each, each) for label, each in curves.items()
        }
    draw_curves(panel, grid, curves, np.inf)
    panel.set(xlabel=_INPUT, ylabel=r"$\Theta_L(u)/\Theta_L(1)$" if is_scaled else r"$\Theta_L(u)$", title="NTK")


def _rounded(logarithm: float) -> str:
    from eftsym.render.power_ticks import power_label  # Slow to load.

    return typeset(f"{10**logarithm:.3g}") if abs(logarithm) < 3 else power_label(logarithm, 3)


def _per(curve: Curve, tangent: Curve) -> Curve:
    """In units of Θ(1), with which the grid ends."""
    return curve.over(Curve(tangent.signs[-1:], tangent.logs[-1:]))


def _draw_corrections(panels: list[Any], corrections: Corrections, tangents: Mapping[int, Array]) -> None:
    depth, width, grid, terms = corrections
    means, deviations = ({"kernel $K(x, y)$": Curve.of(part)} for part in (terms.kernel, np.sqrt(terms.scatter)))
    if terms.ntk:
        for curves, part in (means, terms.ntk.mean), (deviations, np.sqrt(terms.ntk.scatter)):
            curves[r"NTK $H(x, y)/\Theta_L(1)$"] = _per(Curve.of(part), Curve.of(tangents[depth]))
    names = "correction to the mean", "one network's deviation"
    for panel, name, curves in zip(panels, names, (means, deviations), strict=True):
        draw_curves(panel, grid, curves, np.inf)
        panel.set(xlabel=_INPUT, ylabel=name, title=f"At $L = {depth}$ and width $n = {width}$")
