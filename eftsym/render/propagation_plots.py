"""Pictures of one input's way through a plain stack: three panels, and one or two for each thing asked besides."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.figure_text import typeset
from eftsym.render.figures import Figure, curve_style, legend_below, legends_under, new_figure
from eftsym.render.results.expansion import NtkStatistics
from eftsym.render.results.large_depth import DepthWidth, JacobianSpectrum
from eftsym.render.wide_curves import FEW_POINTS, Curve, draw_curves

Drawing = Callable[[Any], None]
"""Fills one panel."""

_SIGNED_DECADES = 4  # Terms in 1/n change their signs, so they keep a plain scale for longer.


def propagation_figure(
    title: str, variance: Curve, chis: tuple[Array, Array], vertex: Curve, further: Sequence[Drawing] = ()
) -> Figure:
    figure, panels = new_figure(title, 3 + len(further))
    _by_layer(panels[0], "Variance", "$K^l$", {"": variance})
    _susceptibilities(panels[1], chis)
    _by_layer(panels[2], "Finite-width noise", "$V^l/(K^l)^2$", {"": vertex.over(variance, variance)})
    for panel, draw in zip(panels[3:], further, strict=True):
        draw(panel)
    if further:
        legends_under(figure, *panels)
    else:
        legend_below(figure, *panels)
    return figure


def _by_layer(panel: Any, title: str, name: str, curves: Mapping[str, Curve], decades: float = 2) -> None:
    draw_curves(panel, np.arange(len(next(iter(curves.values())).logs)), curves, decades)
    panel.set(xlabel="layer $l$", ylabel=name, title=title)
    panel.xaxis.get_major_locator().set_params(integer=True)


def _susceptibilities(panel: Any, chis: tuple[Array, Array]) -> None:
    for index, (values, label) in enumerate(zip(chis, (r"$\chi_\parallel$", r"$\chi_\perp$"), strict=True)):
        suffix = " (infinite)" if np.isinf(values).all() else ""
        style = curve_style(index, len(values) <= FEW_POINTS)
        panel.plot(np.where(np.abs(values) < 1e100, values, np.nan), label=label + suffix, **style)
    panel.axhline(1, color="0.5", linestyle=":")
    panel.set(xlabel="layer $l$", title="Susceptibilities")
    panel.xaxis.get_major_locator().set_params(integer=True)


def cumulants_panel(cumulants: Mapping[str, Array], variance: Curve) -> Drawing:
    """The first term in 1/n of each cumulant."""
    leading = {k: f"{k}_{max(k - 1, 1)}" for k in sorted({int(key.partition("_")[0]) for key in cumulants})}
    curves = {
        f"$K_{{{key.replace('_', ',')}}}$": Curve.of(cumulants[key]).over(*[variance] * k) for k, key in leading.items()
    }
    title, name = r"Cumulants of $\hat K$, leading terms", "$K^l_{k,j}/(K^l)^k$"
    return partial(_by_layer, title=title, name=name, curves=curves, decades=_SIGNED_DECADES - 1)


def ntk_panels(ntk: Array, statistics: NtkStatistics, variance: Curve) -> list[Drawing]:
    theta = Curve.of(ntk)
    curves = {
        r"$A/\Theta^2$": Curve.of(statistics.A).over(theta, theta),
        r"$B/\Theta^2$": Curve.of(statistics.B).over(theta, theta),
        r"$D/K\Theta$": Curve.of(statistics.D).over(variance, theta),
        r"$F/K\Theta$": Curve.of(statistics.F).over(variance, theta),
    }
    return [
        partial(_by_layer, title="NTK", name=r"$\Theta^l$", curves={"": theta.beside(variance)}),
        partial(
            _by_layer, title="NTK fluctuations", name="coefficient of $1/n$", curves=curves, decades=_SIGNED_DECADES
        ),
    ]


def quantiles_panel(law: DepthWidth) -> Drawing:
    def draw(panel: Any) -> None:
        panel.set(xlabel="share of networks", ylabel=r"quantile of $\hat K/K$", xlim=(-0.04, 1.04))
        panel.set_title("Last layer, limit law at $L/n$ = " + typeset(f"{law.xi:.3g}"))
        if law.levels is None or law.quantiles is None:
            panel.text(0.5, 0.5, "no limit law is given", ha="center", transform=panel.transAxes)
            panel.set_yticks([])
        else:
            draw_curves(panel, np.array(law.levels), {"": Curve.of(law.quantiles)})

    return draw


def jacobian_panel(spectrum: JacobianSpectrum) -> Drawing:
    def draw(panel: Any) -> None:
        orders = np.arange(len(spectrum.moments)) + 1
        draw_curves(panel, orders, {"": Curve.of(spectrum.moments)})
        panel.set(xlabel="order", ylabel="moment", title=r"Eigenvalues of $JJ^\mathrm{T}$")
        panel.set_xticks(orders)

    return draw
