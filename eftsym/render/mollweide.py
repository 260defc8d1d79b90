"""A field on the sphere S², in Mollweide's equal-area projection."""

from typing import Any

import numpy as np

from eftsym.core.sphere_grid import SphereField
from eftsym.numerics.arithmetic import Array
from eftsym.render.figure_text import typeset

_PIXEL_ROWS = 600
_NEARLY_CONSTANT = 0.01


def draw_mollweide(panel: Any, caption: str, field: SphereField) -> None:
    """The colours span the field's own range. A nearly constant field is drawn less its level, and labelled so."""
    panel.set_axis_off()
    panel.set_title(typeset(caption))
    spread = np.ptp(field.variation)
    if not spread:
        panel.imshow(projected(field.variation), cmap="Greys", vmin=-1, vmax=3)
        panel.text(0.5, 0.5, typeset(f"T = {field.level:.6g} everywhere"), ha="center", transform=panel.transAxes)
        return
    if spread < _NEARLY_CONSTANT * abs(field.level):
        # Matplotlib takes a range as small as 1e-290 for none, so the unit goes in the label.
        exponent = int(np.floor(np.log10(spread)))
        values = field.variation / spread * 10 ** (np.log10(spread) - exponent)
        label = f"nearly constant: $(T - c)/10^{{{exponent}}}$,\n" + typeset(f"with c = {field.level:.6g}").replace(
            "= -", "= −"
        )
    else:
        values, label = field.level + field.variation, "$T$"
    image = panel.imshow(projected(values), cmap="viridis", vmin=values.min(), vmax=values.max())
    panel.figure.colorbar(image, orientation="horizontal", shrink=0.7, aspect=35, ax=panel, pad=0.03, label=label)


def projected(values: Array, height: int = _PIXEL_ROWS) -> "np.ma.MaskedArray":
    """Each pixel of the ellipse takes its nearest grid point. North is up, and longitude grows to the right from −π."""
    rows = len(values)
    up, across = 1 - (np.arange(height)[:, None] + 0.5) * 2 / height, (np.arange(2 * height) + 0.5) / height - 1
    angle = np.arcsin(up)
    colatitude, longitude = np.arccos((2 * angle + np.sin(2 * angle)) / np.pi), np.pi * across / np.cos(angle)
    row, column = np.floor(colatitude * rows / np.pi), np.rint(longitude * rows / np.pi)
    return np.ma.masked_where(np.abs(longitude) > np.pi, values[row.astype(int), column.astype(int) % (2 * rows)])
