"""Holds a floating-point mesh against averages that were found without it."""

import math
from collections.abc import Sequence

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.certify.integrals import FEW_EVALUATIONS
from eftsym.core.errors import EftsymError, UndecidedError
from eftsym.gaussian.averages import INTEGRANDS, UNDERFLOW
from eftsym.gaussian.formulas import formulas_of

ACCEPTABLE = 1e-9
"""The largest relative error of a mesh that is used."""

_BITS = 56
_MOST_WAVES = 100
_SAFETY = 4  # A mismatch is one draw of the error, not its size.


def count_waves(activation: Activation, variance: float) -> float:
    """The radians through which its sines and cosines turn in one standard deviation."""
    return max(formulas_of(piece.stable).frequency for piece in activation.resolved) * math.sqrt(variance)


def quickly_enclosed(
    activation: Activation, averages: Sequence[sympy.Symbol], variance: sympy.Expr, bits: int = _BITS
) -> list[arb] | None:
    """Empty where they cannot be enclosed, as when they diverge. None where that would be slow.

    A certified integral follows every wave and every kink, so endless ones allow only a small variance.
    """
    waves = count_waves(activation, float(variance))
    if variance > 1 and (waves > _MOST_WAVES or not activation.is_complete):
        return None

    def integrands(value: sympy.Expr, slope: sympy.Expr) -> list[sympy.Expr]:
        return [INTEGRANDS[average](value, slope, variance) for average in averages]

    try:
        return activation.enclose(integrands, bits, sympy.sqrt(variance), FEW_EVALUATIONS)
    except EftsymError:
        return []


def held_error(found: Sequence[float], known: Sequence[arb | float], variance: float) -> float:
    """The relative error that a mesh's E σ² and E σ′² show. A mesh that misses them is refused."""
    worst = 0.0
    with precision(2 * _BITS):
        for value, reference in zip(found, map(arb, known), strict=False):
            if math.isfinite(value) and UNDERFLOW < reference < 1 / UNDERFLOW:
                worst = max(worst, float((reference - value).abs_lower() / reference.upper()))
    if worst > ACCEPTABLE:
        raise UndecidedError(
            "resolution",
            f"at variance {variance:.3g}, quadrature in doubles misses the certified E σ² or E σ′² by {worst:.0e}: "
            "the formula has a feature too narrow for doubles, or terms that cancel",
        )
    return _SAFETY * worst
