"""Curves of numbers of any sign and size, some of which may be infinite or unknown."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import curve_style, powers_of_ten

FEW_POINTS = 40
_PLAIN_RANGE, _MOST_RINGS = 100, 25
_LARGEST_LOGARITHM = 1e10


class Curve(NamedTuple):
    """Each value as its sign and the decimal logarithm of its size, which is −inf for 0 and NaN if it is unknown."""

    signs: Array
    logs: Array

    @staticmethod
    def of(values: Iterable[arb | float | str | None]) -> "Curve":
        """Text is a decimal past a double's range, as the arrays of results hold it."""
        numbers = [arb(math.nan if each is None else each).mid() for each in values]
        logs = [-math.inf if each == 0 else float(abs(each).log_base(10)) for each in numbers]
        is_infinite = [not (each.is_finite() or each.is_nan()) for each in numbers]
        return Curve(np.array([-1 if each < 0 else 1 for each in numbers]), np.where(is_infinite, np.inf, logs))

    def over(self, *units: "Curve") -> "Curve":
        """Divided by the product of positive units."""
        with np.errstate(invalid="ignore"):
            return Curve(self.signs, self.logs - sum(unit.logs for unit in units)).beside(*units)

    def beside(self, *units: "Curve") -> "Curve":
        """Unknown wherever a unit is 0, infinite, unknown, or too large for its logarithm to hold any of its digits."""
        is_known = np.all([np.abs(unit.logs) < _LARGEST_LOGARITHM for unit in units], axis=0)
        return Curve(self.signs, np.where(is_known, self.logs, np.nan))


def draw_curves(panel: Any, places: Array, curves: Mapping[str, Curve], decades: float = 2) -> None:
    """On a plain scale, or as sizes on a logarithmic one if they span so many `decades`.

    There, rings mark what is negative. The labels say what cannot be drawn.
    A single curve has the label "", and the panel itself says it.
    """
    known = np.concatenate([each.logs[np.isfinite(each.logs)] for each in curves.values()])
    is_wide = len(known) > 0 and (np.ptp(known) >= decades or abs(known.max()) >= _PLAIN_RANGE)
    rings: list[tuple[float, float]] = []
    for index, (label, (signs, logs)) in enumerate(curves.items()):
        values = np.where(logs < np.inf, logs, np.nan)
        values = np.where(np.isfinite(values), values, np.nan) if is_wide else signs * 10**values
        remark, negative = _remark(logs, is_wide), (signs < 0) & np.isfinite(logs) & is_wide
        name = f"{label}: {remark}" if label and remark else label
        panel.plot(places, values, label=name, **curve_style(index, len(places) <= FEW_POINTS))
        rings += list(zip(places[negative], values[negative], strict=True))[:: math.ceil(len(places) / _MOST_RINGS)]
        if remark and not label:
            panel.set_ymargin(0.18)
            panel.text(0.5, 0.92, remark, ha="center", transform=panel.transAxes)
    if rings:
        panel.plot(*zip(*rings, strict=True), "ko", fillstyle="none", markersize=6, mew=0.4, label="negative")
    panel.update_datalim([(places[0], 0), (places[-1], 0)], updatey=False)
    if is_wide:
        powers_of_ten(panel)
    elif not any(np.isfinite(line.get_ydata()).any() for line in panel.lines):
        panel.set_yticks([])


def _remark(logs: Array, is_wide: bool) -> str:
    """The first layers have no fluctuation, so zeros at the start need no remark."""
    later = logs[np.argmax(~np.isneginf(logs)) :]
    lacking = {"infinite": np.isposinf(later), "unknown": np.isnan(later), "zero": np.isneginf(later) & is_wide}
    words = " or ".join(word for word, where in lacking.items() if where.any())
    return f"partly {words}" if words and not np.any(list(lacking.values()), axis=0).all() else words
