"""Ticks for an axis whose data are decimal logarithms. It reads as a logarithmic one, and has no limit of range."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import Formatter, Locator, MaxNLocator

_MOST_TICKS, _MOST_DIVIDED_DECADES = 6, 8
_LONGEST_EXPONENT = 1e6
_DIGITS = 8


def show_powers(axis: Any) -> None:
    axis.set_major_locator(_Powers())
    axis.set_minor_locator(_Multiples())
    axis.set_major_formatter(_PowerLabels())


def power_label(logarithm: float, digits: int = _DIGITS) -> str:
    r"""Mathtext for 10 to this power.

    >>> print(power_label(-400), power_label(math.log10(2500)), power_label(3e20))
    $10^{-400}$ $2.5{\times}10^{3}$ $10^{3{\times}10^{20}}$
    """
    if abs(logarithm) >= _LONGEST_EXPONENT:
        mantissa, _, exponent = f"{logarithm:.11e}".partition("e")
        return f"$10^{{{_product(float(mantissa), int(exponent))}}}$"
    whole = math.floor(logarithm + 1e-9)
    return f"${_product(10 ** (logarithm - whole), whole, digits)}$"


def _product(mantissa: float, exponent: int, digits: int = _DIGITS) -> str:
    factor = f"{mantissa:.{digits}g}"
    return {"1": "", "-1": "-"}.get(factor, rf"{factor}{{\times}}") + f"10^{{{exponent}}}"


class _InView(Locator):
    def __call__(self) -> Any:
        assert self.axis
        return self.tick_values(*sorted(self.axis.get_view_interval()))


class _Powers(_InView):
    """Whole powers of ten, or round numbers where fewer than two are in view."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        rounded = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10], integer=math.floor(vmax) > math.ceil(vmin))
        if math.floor(vmax) > math.ceil(vmin):
            return rounded.tick_values(vmin, vmax)
        whole = float(math.floor(vmin))
        values = np.asarray(rounded.tick_values(10 ** (vmin - whole), 10 ** (vmax - whole)))
        return whole + np.log10(values[values > 0])


class _Multiples(_InView):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        if vmax - vmin > _MOST_DIVIDED_DECADES:
            return []
        return (np.arange(np.floor(vmin), vmax)[:, None] + np.log10(np.arange(2, 10))).ravel()


class _PowerLabels(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return power_label(x)
