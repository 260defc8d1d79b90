"""Pictures of an operator's spectra."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import Figure, legend_below, new_figure
from eftsym.render.operator_words import spaced
from eftsym.theory.operator.recursion import Layer
from eftsym.theory.signal.grid import Grid

_FAINTEST = 1e-16


def spectra_figure(title: str, layers: Sequence[Layer]) -> Figure:
    """In two and three dimensions, a spectrum is averaged over shells of |f|."""
    figure, (kernels, reduced, growth) = new_figure(title, 3)
    _draw_spectra(kernels, layers, [layer.kernel.values for layer in layers], "Before the activation", "K(f)")
    _draw_spectra(reduced, layers, [layer.response.reduced.values for layer in layers], "After it", "S(f)")
    marker = "." if len(layers) < 40 else None
    growth.plot([layer.spectral_radius[0] for layer in layers], color="black", marker=marker, label="spectral radius")
    growth.plot(
        [layer.published_gain[0] for layer in layers], "--", color="tab:red", marker=marker, label="published gain"
    )
    growth.axhline(1, color="0.5", linestyle=":")
    if np.isinf(layers[0].spectral_radius[0]):
        growth.text(0.5, 0.7, "infinite", ha="center", transform=growth.transAxes)
        growth.set(xlim=(0, max(len(layers) - 1, 1)), ylim=(0, 2))
    growth.set(xlabel="layer $l$", ylabel="factor for each layer", title="Growth of a perturbation's power")
    growth.xaxis.get_major_locator().set_params(integer=True)
    legend_below(figure, kernels, growth)
    return figure


def _draw_spectra(panel: Any, layers: Sequence[Layer], spectra: Sequence[Array], title: str, name: str) -> None:
    from matplotlib import colormaps  # Slow to load.

    operator, shown = layers[0].operator, spaced(len(layers), 8)
    for order, index in enumerate(shown):
        means = _shell_means(operator.grid, spectra[index])
        colour, marker = colormaps["viridis"](0.9 * order / len(shown)), "." if len(means) < 70 else None
        visible = np.where(means > _FAINTEST * means.max(), means, np.nan)
        panel.plot(visible, color=colour, marker=marker, label=f"layer {index}")
    if not operator.band.all():
        panel.axvline(operator.kmax + 0.5, color="0.5", linestyle=":", label="cut-off")
    if any(spectra[index].any() for index in shown):
        panel.set_yscale("log")
    panel.set(xlabel="wavenumber $f$", ylabel=f"${name}$", title=title)
    panel.xaxis.get_major_locator().set_params(integer=True)


def _shell_means(grid: Grid, spectrum: Array) -> Array:
    shells, counts = np.rint(np.sqrt(grid.squared_lengths)).astype(int).ravel(), grid.multiplicity.ravel()
    return np.bincount(shells, counts * spectrum.ravel()) / np.maximum(np.bincount(shells, counts), 1)
