"""The averages that carry a variance through a layer: also past a double's range, and where they cancel."""

import math
from functools import cache

import sympy
from flint import arb

from eftsym.activation.activation import analyse
from eftsym.certify.balls import ball, rational, simple_rational
from eftsym.gaussian.dual import (
    FAR,
    FOURTH_MOMENT,
    SECOND_MOMENT,
    SQUARED_SLOPE,
    UNDERFLOW,
    VARIANCE_RATE,
    Dual,
    dual_of,
)
from eftsym.numerics.wide import INFINITY, UNDEFINED, ZERO

_ROUNDING = 2.0**-52
_LARGEST, _LARGEST_LOG = 1e307, 1e15
_SQUARABLE, _RESCALING_STEP = 140, 50  # Powers of ten.
_FEWEST_DIGITS = 4
_MOST_ENCLOSURES, _ENCLOSURE_BITS = 24, 256
_AVERAGES = SECOND_MOMENT, FOURTH_MOMENT, SQUARED_SLOPE, VARIANCE_RATE
_exponent = cache(simple_rational)


class WideMeans:
    """E σ², E σ⁴, E σ′² and d/dq E σ², as balls whose radii are estimates. One that holds 0 is centred on 0."""

    def __init__(self, dual: Dual) -> None:
        self._dual, self._enclosures_left = dual, _MOST_ENCLOSURES
        structure = dual.activation.structure
        is_level = structure.is_constant or (structure.homogeneous is not None and structure.homogeneous.degree == 0)
        self._vanish = (False, False, structure.is_constant, is_level)
        self._known: dict[object, list[arb]] = {}

    def __call__(self, variance: arb) -> list[arb]:
        key = variance.man_exp() if variance.is_finite() else None
        if key not in self._known:
            means = self._in_doubles(variance)
            lost = [column for column, mean in enumerate(means) if abs(mean.mid()) < mean.rad() * 10**_FEWEST_DIGITS]
            for column, enclosure in zip(lost, self._enclosed(variance, lost), strict=False):
                means[column] = min(means[column], enclosure, key=arb.rad)
            self._known[key] = [arb(0, mean.rad()) if abs(mean.mid()) <= mean.rad() else mean for mean in means]
        return self._known[key]

    def _in_doubles(self, variance: arb) -> list[arb]:
        dual, factors, steepness = self._dual, [arb(1)] * 4, 0.0
        is_far = variance.is_finite() and (variance > FAR or 0 < variance < 1 / FAR)
        if law := dual.power_law(1 if variance > 1 else -1) if is_far else None:
            factors = [(variance / law.start) ** ball(_exponent(power)) for power in law.powers[1:].tolist()]
            doubles, sizes = law.values[1:].tolist(), law.sizes[1:].tolist()
        elif variance > _LARGEST:
            return [INFINITY, INFINITY, UNDEFINED, UNDEFINED]
        else:
            doubles = dual.means(float(variance))[1:].tolist()
            sizes = [*doubles[:3], dual.rate_size(float(variance))]
            steepness = abs(doubles[3] / doubles[0]) * float(variance) if doubles[0] else 0.0
            if power := _power_to_resize(doubles[0]):
                resized = dual_of(analyse(dual.activation.expression * sympy.Integer(10) ** power))
                doubles[1] = sizes[1] = float(resized.mean(FOURTH_MOMENT, float(variance)))
                factors[1] = arb(10) ** (-4 * power)
        # Where the averages are steep in the variance, its rounding is passed on.
        relative = dual.error + (4 * _ROUNDING * steepness if steepness < 1e4 else 0)
        means = []
        for double, size, factor, vanishes in zip(doubles, sizes, factors, self._vanish, strict=True):
            is_sharp = vanishes or not math.isfinite(double) or (variance == 0 and not double)
            error = ZERO if is_sharp else relative * arb(size) + (UNDERFLOW if size < UNDERFLOW else 0)
            means.append(arb(double, error) * factor.mid())
        return means

    def _enclosed(self, variance: arb, columns: list[int]) -> list[arb]:
        """Certified, for the first few variances that need it: it is a hundred times slower."""
        if not (columns and self._enclosures_left and 1e-299 < variance < 1e300):
            return []
        balls = self._dual.enclosed([_AVERAGES[column] for column in columns], rational(variance), _ENCLOSURE_BITS)
        if balls is None:
            return []
        balls = balls if all(abs(each.abs_upper().log()) < _LARGEST_LOG for each in balls) else []
        is_sharp = bool(balls) and all(each.rel_accuracy_bits() > 20 for each in balls)
        self._enclosures_left = self._enclosures_left - 1 if is_sharp else 0
        return [each * arb(1, _ROUNDING) for each in balls]


def _power_to_resize(second: float) -> int:
    """E σ⁴ is about the square of E σ², so σ may need a power of ten in front for it to fit in a double."""
    decades = math.floor(math.log10(second)) if 0 < second < math.inf else 0
    return -_RESCALING_STEP * round(decades / (2 * _RESCALING_STEP)) if abs(decades) > _SQUARABLE else 0
