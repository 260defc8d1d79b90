"""The grid on which fields on the sphere S² are held."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class SphereField(NamedTuple):
    """The field is `level` + `variation`. Held apart, a variation far below the rounding of the level survives."""

    level: float
    variation: NDArray[np.float64]


def grid_angles(rows: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The `rows` colatitudes, from the north, and the 2·`rows` longitudes."""
    return np.pi * (np.arange(rows) + 0.5) / rows, np.pi * np.arange(2 * rows) / rows
