"""The averages of one layer and their errors, as decimals: also past a double's range, and where they cancel."""

from decimal import Decimal
from functools import cache
from typing import NamedTuple

import sympy

from eftsym.activation.activation import Activation, analyse
from eftsym.certify.balls import decimals
from eftsym.gaussian.dual import FAR, FOURTH_MOMENT, SECOND_MOMENT, SQUARED_SLOPE, UNDERFLOW, VARIANCE_RATE, dual_of

ROUNDING = Decimal(2) ** -52
_INFINITY, _UNDEFINED = Decimal("inf"), Decimal("nan")
_LARGEST, _FAR = Decimal("1e307"), Decimal(FAR)
_SQUARABLE, _RESCALING_STEP = 140, 50  # Powers of ten.
_FEWEST_DIGITS = 4
_MOST_ENCLOSURES, _ENCLOSURE_BITS = 24, 256
_AVERAGES = SECOND_MOMENT, FOURTH_MOMENT, SQUARED_SLOPE, VARIANCE_RATE


class Moments(NamedTuple):
    """E σ², E σ⁴, E σ′² and d/dq E σ²."""

    second: Decimal
    fourth: Decimal
    slope: Decimal
    rate: Decimal


class LayerMoments:
    """From a variance to the averages and their absolute errors. An average that is smaller than its error is 0."""

    def __init__(self, activation: Activation) -> None:
        self._activation, self._averages = activation, dual_of(activation)
        self._enclosures_left = _MOST_ENCLOSURES
        power = activation.structure.homogeneous
        is_flat = activation.structure.is_constant
        self._vanish = (False, False, is_flat, is_flat or (power is not None and power.degree == 0))
        self.at = cache(self._at)

    def _at(self, variance: Decimal) -> tuple[Moments, Moments]:
        values, errors = self._in_doubles(variance)
        lost = [
            column
            for column, (value, error) in enumerate(zip(values, errors, strict=True))
            if value.is_finite() and abs(value) < error * 10**_FEWEST_DIGITS
        ]
        for column, (value, error) in zip(lost, self._enclosed(variance, lost), strict=False):
            if error < errors[column]:
                values[column], errors[column] = value, error
        for column in lost:
            values[column] = values[column] if abs(values[column]) > errors[column] else Decimal(0)
        return Moments(*values), Moments(*errors)

    def _in_doubles(self, variance: Decimal) -> tuple[list[Decimal], list[Decimal]]:
        is_far = variance > _FAR or 0 < variance < 1 / _FAR
        law = self._averages.power_law(1 if variance > 1 else -1) if is_far and variance.is_finite() else None
        if law is not None:
            ratio = variance / Decimal(law.start)
            factors = [ratio ** Decimal(repr(power)) for power in law.powers[1:].tolist()]
            doubles, sizes = law.values[1:].tolist(), abs(law.values[1:]).tolist()
        elif variance > _LARGEST:
            return [_INFINITY, _INFINITY, _UNDEFINED, _UNDEFINED], [Decimal(0)] * 4
        else:
            doubles, factors = self._averages.means(float(variance))[1:].tolist(), [Decimal(1)] * 4
            sizes = [*doubles[:3], self._averages.rate_size(float(variance))]
            if power := _power_to_resize(Decimal(doubles[0])):
                resized = dual_of(analyse(self._activation.expression * sympy.Integer(10) ** power))
                doubles[1] = sizes[1] = float(resized.mean(FOURTH_MOMENT, float(variance)))
                factors[1] = factors[1].scaleb(-4 * power)
        # Where the averages are steep in the variance, its rounding is passed on.
        steepness = abs(doubles[3] / doubles[0]) * float(variance) if law is None and doubles[0] else 0.0
        relative = Decimal(self._averages.error) + (4 * ROUNDING * Decimal(steepness) if steepness < 1e4 else 0)
        values, errors = [], []
        for double, size, factor, vanishes in zip(doubles, sizes, factors, self._vanish, strict=True):
            values.append(Decimal(double) * factor if double else Decimal(0))
            is_sharp = vanishes or not values[-1].is_finite() or not (variance or double)
            errors.append(Decimal(0) if is_sharp else (relative * Decimal(size) + _underflow(size)) * factor)
        return values, errors

    def _enclosed(self, variance: Decimal, columns: list[int]) -> list[tuple[Decimal, Decimal]]:
        """Certified, for the first few variances that need it: it is a hundred times slower."""
        is_modest = variance.is_finite() and abs(variance.adjusted()) < 300
        if not (columns and variance and self._enclosures_left and is_modest):
            return []
        averages = [_AVERAGES[column] for column in columns]
        if (balls := self._averages.enclosed(averages, sympy.Rational(str(variance)), _ENCLOSURE_BITS)) is None:
            return []
        # Decimals end at an exponent of 10^18.
        balls = balls if all(each.is_finite() and abs(each.abs_upper().log()) < 1e15 for each in balls) else []
        is_sharp = bool(balls) and all(each.rel_accuracy_bits() > 20 for each in balls)
        self._enclosures_left = self._enclosures_left - 1 if is_sharp else 0
        found = (decimals(each, 20) for each in balls)
        return [(+value, error + ROUNDING * abs(value)) for value, error in found]


def _power_to_resize(second: Decimal) -> int:
    """E σ⁴ is about the square of E σ², so σ may need a power of ten in front for it to fit in a double."""
    if not (second.is_finite() and second and abs(second.adjusted()) > _SQUARABLE):
        return 0
    return -_RESCALING_STEP * round(second.adjusted() / (2 * _RESCALING_STEP))


def _underflow(size: float) -> Decimal:
    return Decimal(UNDERFLOW) if size < UNDERFLOW else Decimal(0)
