"""A formula in f, at the lengths of integer wavenumbers."""

import math

import numpy as np
import sympy

from eftsym.activation.reading import read_formula
from eftsym.certify.balls import ball, sharpened
from eftsym.core.budget import within
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.vocabulary import SWITCHES, x
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.activations import compiled
from eftsym.theory.signal.grid import Grid

CURE_AT_ZERO = 'write "… if f > 0 else 0"'

_NUDGE = 2.0**-44
_STEADY = 1e-9
_WHOLE_LENGTHS = 257
_EXACT_SECONDS = 30


def default_spectrum(grid: Grid, kmax: int) -> Array:
    """exp(−(2f/kmax)²), scaled to variance 1; a constant field if kmax is 0."""
    spectrum = np.exp(-4 * grid.squared_lengths / kmax**2) if kmax else grid.at_origin(1)
    return spectrum / grid.total(spectrum)


def formula_spectrum(source: object, name: str, grid: Grid, used: Array, cure_at_zero: str = CURE_AT_ZERO) -> Array:
    """Zero where it is not `used`, whatever the formula says there. Messages call it `name`."""
    try:
        formula = read_formula(source if isinstance(source, sympy.Expr) else str(source), variable="f").expression
    except InputError as error:
        detail = "It can hold no other name." if error.cause == "missing-value" else error.message
        raise InputError(error.cause, f"{name} is a formula in f, the length of the wavenumber. {detail}") from None
    spectrum = np.zeros(grid.half)
    spectrum[used] = at_lengths(formula, grid.squared_lengths[used])
    return checked_spectrum(spectrum, f'{name} "{str(source).strip()[:60]}"', grid, cure_at_zero)


def checked_spectrum(spectrum: Array, label: str, grid: Grid, cure_at_zero: str) -> Array:
    faults = {"undefined": np.isnan(spectrum), "infinite": np.isinf(spectrum), "negative": spectrum < 0}
    for fault, where in faults.items():
        if where.any():
            mode, cure = grid.lowest(where), "it is a variance, so it must be finite and at least 0"
            cure = cure_at_zero if mode == 0 and fault != "negative" else cure
            raise InputError("bad-spectrum", f"{label} is {fault} at {grid.name(mode)}; {cure}")
    return spectrum


def at_lengths(expression: sympy.Expr, squares: Array) -> Array:
    """The formula at f = √squares; NaN where it is undefined or not real.

    Doubles serve wherever a nudge of f hardly moves the value. Elsewhere f sits on a comparison, a zero or a pole,
    and the value is worked out exactly.
    """
    if expression.is_number:
        return np.full(squares.shape, float(expression))
    distinct, places = np.unique(squares, return_inverse=True)
    # In the square, which is a whole number, a test such as f² == 5 is exact.
    square = sympy.Dummy(nonnegative=True)
    formula = compiled(expression.xreplace({x: sympy.sqrt(square)}).xreplace({square: x}))
    below, values, above = formula.activation(np.outer([1 - _NUDGE, 1, 1 + _NUDGE], distinct), threads=1)
    with np.errstate(all="ignore"):
        steady = np.maximum(abs(below - values), abs(above - values)) <= _STEADY * abs(values) + np.finfo(float).tiny
    overflows = np.isinf(below) & np.isinf(above) & (distinct > 0)
    settled = steady | overflows | np.isnan(below) & np.isnan(above)
    # A nudge misses a comparison that only touches its threshold, as sin(πf)² > 0 does at whole lengths.
    whole = np.arange(_WHOLE_LENGTHS if expression.has(*SWITCHES) else 1) ** 2
    delicate = np.flatnonzero(~settled | np.isin(distinct, whole) & steady | (distinct == 0))
    exact = within(_EXACT_SECONDS, lambda: [_exactly(expression, int(distinct[at])) for at in delicate], None)
    if exact is None:
        raise UndecidedError(
            "time", f"the formula switches at {len(delicate):,} wavenumbers, too many to settle in {_EXACT_SECONDS} s"
        )
    values[delicate] = exact
    return values[places].reshape(squares.shape)


def _exactly(expression: sympy.Expr, square: int) -> float:
    try:
        value = expression.xreplace({x: sympy.sqrt(square)})
    except (TypeError, ValueError):  # SymPy's answer to a comparison with a value that is not real.
        return math.nan
    if value.is_infinite:
        return math.inf
    if value.has(sympy.nan, sympy.zoo, sympy.AccumBounds) or value.is_extended_real is False:
        return math.nan
    enclosure = sharpened(lambda: ball(value), 60, 2048)
    return 0.0 if enclosure.is_finite() and 0 in enclosure else float(enclosure)
