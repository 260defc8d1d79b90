"""Pictures of the spectral law. They draw logarithms, since the numbers may lie past the range of a double."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from flint import arb

from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import Figure, curve_style, legend_below, new_figure, powers_of_ten

_MOST_MARKERS = 130
_LONGEST_LEGEND = 10


def spectrum_figure(title: str, laws: Mapping[int, tuple[Sequence[arb], Sequence[arb]]]) -> Figure:
    """The masses and the tails at each depth. Zeros, such as those of parity, are left out."""
    figure, (by_degree, beyond) = new_figure(title, 2)
    labelled = {*list(laws)[:: -(-len(laws) // _LONGEST_LEGEND)]}
    for index, (depth, (masses, tails)) in enumerate(laws.items()):
        style = curve_style(index, len(masses) <= _MOST_MARKERS)
        style |= {"label": f"$L = {depth}$" if depth in labelled else None, "linewidth": 1}
        by_degree.plot(*_logarithms(masses), **style)
        beyond.plot(*_logarithms(tails), **style)
    powers_of_ten(by_degree)
    powers_of_ten(beyond)
    by_degree.set(xlabel=r"degree $\ell$", ylabel=r"$P(X_L = \ell)$", title="Masses")
    by_degree.xaxis.get_major_locator().set_params(integer=True)
    beyond.set_xscale("symlog", linthresh=1, linscale=0.3)
    beyond.set(xlabel=r"degree $\ell$", ylabel=r"$P(X_L > \ell)$", title="Tail", xlim=(-0.1, None))
    legend_below(figure, by_degree)
    return figure


def _logarithms(values: Sequence[arb]) -> tuple[list[int], list[float]]:
    degrees = [degree for degree, value in enumerate(values) if value > 0]
    return degrees, [float(values[degree].mid().log_base(10)) for degree in degrees]


def growth_figure(title: str, depths: Array, variances: Array) -> Figure:
    """`variances` has a column for each order. Exponentials are straight on the left, and powers on the right."""
    figure, panels = new_figure(title, 2)
    drawn = np.isfinite(variances) & (variances > 0)
    logs = np.log10(np.where(drawn, variances, np.nan))
    for panel, heading in zip(panels, ("Semi-logarithmic scale", "Logarithmic scale"), strict=True):
        _draw_orders(panel, depths, logs, variances[0])
        powers_of_ten(panel)
        panel.set(xlabel="depth $L$", ylabel="variance of the derivative", title=heading)
    panels[0].xaxis.get_major_locator().set_params(integer=True)
    panels[1].set_xscale("log")
    legend_below(figure, panels[0])
    return figure


def _draw_orders(panel: Any, depths: Array, logs: Array, first: Array) -> None:
    panel.update_datalim([(depths[0], 0), (depths[-1], 0)], updatey=False)
    for order, (column, start) in enumerate(zip(logs.T, first, strict=True), 1):
        note = ": infinite" if np.isinf(start) else ": zero" if start == 0 else ""
        panel.plot(depths, column, label=f"order {order}{note}", **curve_style(order - 1, len(depths) < 30))
