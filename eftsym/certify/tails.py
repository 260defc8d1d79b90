"""Proven bounds on how an expression grows far from the origin, and on its Gaussian tails."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import sympy
from flint import arb

from eftsym.certify.balls import ball, precision
from eftsym.certify.equality import in_exponentials
from eftsym.certify.program import Operation, translate
from eftsym.core.budget import within

Curve = dict[float, arb]
"""Σ c x^p, as {p: c}. The key `LOG` stands for log x, which lies between the constants and every power."""

LOG = 1e-300
_BITS = 64
_REWRITING_SECONDS = 0.3


class NoBoundError(ArithmeticError):
    """A denominator, or the argument of a logarithm, could not be kept away from zero."""


def _sum(first: Curve | None, second: Curve | None) -> Curve | None:
    if first is None or second is None:
        return None
    return {power: first.get(power, arb(0)) + second.get(power, arb(0)) for power in first | second}


def _times(curve: Curve | None, factor: arb | int) -> Curve | None:
    return None if curve is None else {power: value * factor for power, value in curve.items()}


def _supremum(curve: Curve | None, start: arb, over: float = 0.0) -> arb:
    """An upper bound on curve(x) / x^over for x ≥ start ≥ 8; it may be infinite."""
    if curve is None:
        return arb.pos_inf()

    def shape(power: float) -> arb:
        return start.log() if power == LOG else start ** arb(power)

    rising = {power: value.upper() for power, value in curve.items() if not value.is_zero()}
    top = max([over, *rising])
    if top > over and not rising[top] < 0:
        return arb.pos_inf()
    # Lower shapes fall against the top one; log x does so against x^p only once p log x ≥ 1.
    total = arb(rising.get(top, 0))
    for power, value in rising.items():
        if power < top and value > 0:
            falling = power != LOG or start.log() * top >= 1
            total += value * (shape(power) / shape(top) if falling else 1 / (arb(1).exp() * top))
    if top > over and not total < 0:
        return arb.pos_inf()
    return (total * shape(top) / shape(over)).upper() if top > over else total.upper()


@dataclass(frozen=True)
class Growth:
    """low(x) ≤ log|f(x)| ≤ high(x) for x ≥ start; None is no bound. `sign` is 0 where f may take both signs."""

    sign: int
    low: Curve | None
    high: Curve | None
    start: arb

    @property
    def keeps_sign(self) -> bool:
        return self.sign != 0 and self.low is not None

    @property
    def _is_zero(self) -> bool:
        return self.sign == 0 and self.high == {}

    def between(self, sign: int, least: arb | float, most: arb | float) -> "Growth":
        low = {0.0: arb(least).log().lower()} if least > 0 else None
        return Growth(sign, low, {0.0: arb(most).log().upper()}, self.start)

    def least(self) -> arb:
        """A lower bound on |f|."""
        bound = _supremum(_times(self.low, -1), self.start)
        return (-bound).exp().lower() if bound.is_finite() else arb(0)

    def most(self) -> arb:
        bound = _supremum(self.high, self.start)
        return bound.exp().upper() if bound.is_finite() else bound

    def __mul__(self, other: "Growth") -> "Growth":
        if self._is_zero or other._is_zero:
            return self if self._is_zero else other
        high = _sum(self.high, other.high)
        return Growth(self.sign * other.sign, _sum(self.low, other.low), high, self.start)

    def _larger(self, first: Curve | None, second: Curve | None) -> tuple[Curve | None, arb]:
        """A curve that is above the other one, give or take the returned constant."""
        if first is None or second is None:
            return None, arb(0)
        gaps = [(a, _supremum(_sum(b, _times(a, -1)), self.start)) for a, b in ((first, second), (second, first))]
        curve, gap = min(gaps, key=lambda pair: float(pair[1]))
        if gap.is_finite():
            return curve, gap
        return {power: first.get(power, arb(0)).max(second.get(power, arb(0))) for power in first | second}, arb(0)

    def __add__(self, other: "Growth") -> "Growth":
        if self._is_zero or other._is_zero:
            return other if self._is_zero else self
        curve, gap = self._larger(self.high, other.high)
        high = _sum(curve, {0.0: gap.exp().log1p().upper()})
        if self.sign == other.sign != 0:
            lows = [low for low in (self.low, other.low) if low is not None]
            if len(lows) == 2 and not _supremum(_sum(lows[1], _times(lows[0], -1)), self.start) <= 0:
                lows.reverse()
            return Growth(self.sign, lows[0] if lows else None, high, self.start)
        for large, small in ((self, other), (other, self)):
            ratio = _supremum(_sum(small.high, _times(large.low, -1)), self.start)
            if ratio < 0:
                return Growth(large.sign, _sum(large.low, {0.0: (-ratio.exp()).log1p().lower()}), high, self.start)
        return Growth(0, None, high, self.start)

    def as_curves(self) -> tuple[Curve | None, Curve | None]:
        """Curves below and above f itself."""
        above = self._exponential(self.high, 1)
        if self.sign == 0:
            return _times(above, -1), above
        below = self._exponential(self.low, -1) or {0.0: arb(0)}
        return (below, above) if self.sign > 0 else (_times(above, -1), _times(below, -1))

    def _exponential(self, curve: Curve | None, side: int) -> Curve | None:
        """c x^p above (side 1) or below (side −1) exp(curve)."""
        if curve is None:
            return None
        natural = max(float(curve.get(LOG, arb(0)).mid()), 0.0)
        # An exponential lies above a cube, which is enough for exp(−exp x) to outweigh any integrable factor.
        for power in (natural, math.floor(natural + 1.0), 3.0) if side > 0 else (max(natural, 3.0), natural, 0.0):
            excess = _supremum(_times(_sum(curve, {LOG: arb(-power)}), side), self.start)
            if excess.is_finite():
                value = (side * excess).exp()
                return {float(power): value.upper() if side > 0 else value.lower()}
        return None


def _power(exponent: sympy.Expr, f: Growth) -> Growth:
    factor = ball(exponent)
    if f._is_zero and factor > 0:
        return f
    sign = f.sign if exponent.is_odd else 1
    if factor > 0:
        return Growth(sign, _times(f.low, factor), _times(f.high, factor), f.start)
    if f.low is None:
        raise NoBoundError
    return Growth(sign, _times(f.high, factor), _times(f.low, factor), f.start)


def _exp(f: Growth) -> Growth:
    return Growth(1, *f.as_curves(), f.start)


def _log(f: Growth) -> Growth:
    if f.low is None:
        raise NoBoundError
    sizes = [f.high, _times(f.low, -1)]
    power = max([0.0, *(1.0 if power == LOG else power for curve in sizes for power in curve or {})])
    size = max((_supremum(curve, f.start, power) for curve in sizes), key=float).max(arb(1e-300))
    high = {0.0: size.log().upper(), LOG: arb(power)} if size.is_finite() else None
    sign, least = (1, f.least().log()) if f.least() > 1 else (-1, -f.most().log()) if f.most() < 1 else (0, arb(0))
    return Growth(sign, {0.0: least.log().lower()} if least > 0 else None, high, f.start)


def _saturating(function: Operation, limit: float, f: Growth) -> Growth:
    """An odd function, concave on the right, below both `limit` and twice its argument."""
    if f.most() < 1:
        return f * f.between(1, function(arb(1)).lower(), 2)
    return f.between(f.sign, function(f.least()).lower(), limit)


def _wave(f: Growth) -> Growth:
    return f * f.between(1, 0.8, 1) if f.most() < 1 else f.between(0, 0, 1)


def _cos(f: Growth) -> Growth:
    return f.between(1, f.most().cos().lower(), 1) if f.most() < 1.5 else f.between(0, 0, 1)


def _sigmoid(f: Growth) -> Growth:
    if f.sign > 0:
        return f.between(1, (1 / (1 + (-f.least()).exp())).lower(), 1)
    if f.sign < 0:
        return _exp(f) * f.between(1, 0.5, 1)
    return Growth(1, _sum(_exp(f).low, {0.0: arb(-1)}), {0.0: arb(0)}, f.start)


def _softplus(f: Growth) -> Growth:
    if f.sign < 0:
        return _exp(f) * f.between(1, 0.5, 1)
    upper = _magnitude(f) + f.between(1, 0, 1)
    return Growth(1, f.low if f.keeps_sign else _sigmoid(f).low, upper.high, f.start)


def _erfc(f: Growth) -> Growth:
    if f.sign < 0:
        return f.between(1, 1, 2)
    # exp(−y² − 1)/(1 + |y|) ≤ erfc |y| ≤ exp(−y²)
    below, above = (f * f).as_curves()
    high = _times(below, -1) if f.sign > 0 else {0.0: arb(1)}
    divisor = _sum((_magnitude(f) + f.between(1, 1, 1)).high, {0.0: arb(1)})
    return Growth(1, _times(_sum(above, divisor), -1), high, f.start)


def _asinh(f: Growth) -> Growth:
    return Growth(f.sign, _saturating(arb.tanh, 1, f).low, f.high, f.start)


def _magnitude(f: Growth) -> Growth:
    return f if f._is_zero else Growth(1, f.low, f.high, f.start)


def _either(first: Growth, second: Growth) -> Growth:
    signs = {f.sign for f in (first, second) if not f._is_zero}
    high = (_magnitude(first) + _magnitude(second)).high
    if len(signs) != 1:
        return Growth(0, None, high, first.start)
    curve, gap = first._larger(_times(first.low, -1), _times(second.low, -1))
    low = _times(_sum(curve, {0.0: gap.max(arb(0))}), -1)
    return Growth(signs.pop(), low if first.sign else None, high, first.start)


class _Growths:
    functions: dict[str, Operation] = {  # noqa: RUF012
        "exp": _exp,
        "log": _log,
        "sin": _wave,
        "cos": _cos,
        "tanh": partial(_saturating, arb.tanh, 1),
        "erf": partial(_saturating, arb.erf, 1),
        "atan": partial(_saturating, arb.atan, 1.5708),
        "asinh": _asinh,
        "erfc": _erfc,
        "sigmoid": _sigmoid,
        "softplus": _softplus,
        "magnitude": _magnitude,
        "either": _either,
        "varying": lambda f: f.between(1, 1, 1),
    }

    def __init__(self, start: arb) -> None:
        self.start = start

    def constant(self, number: sympy.Expr) -> Growth:
        value = ball(number)
        if value.is_zero():
            return Growth(0, None, {}, self.start)
        sign = 1 if value > 0 else -1 if value < 0 else 0
        return Growth(0, None, None, self.start).between(sign, value.abs_lower(), value.abs_upper())

    def power(self, exponent: sympy.Expr) -> Operation:
        return partial(_power, exponent)


@lru_cache(maxsize=256)
def _over_common_denominators(expression: sympy.Expr) -> sympy.Expr:
    """1 − tanh² and its kin cancel at infinity unless they are written in exponentials and factored."""

    def rewrite() -> sympy.Expr:
        spelt_out = in_exponentials(expression)
        return spelt_out.replace(lambda node: node.is_Add, lambda node: sympy.factor(sympy.together(node)))

    return within(_REWRITING_SECONDS, rewrite, expression)


def growth(expression: sympy.Expr, side: int, start: float) -> Growth:
    """Bounds on the expression for side·x ≥ start ≥ 8."""
    with precision(_BITS):
        algebra = _Growths(arb(start))
        argument = Growth(side, {LOG: arb(1)}, {LOG: arb(1)}, arb(start))
        try:
            return translate(algebra, [expression])(argument)[0]
        except NoBoundError:
            return translate(algebra, [_over_common_denominators(expression)])(argument)[0]


def gaussian_tail(bound: Growth) -> arb:
    """An upper bound on ∫ |f(x)| φ(x) dx over x ≥ start; it may be infinite."""
    with precision(_BITS):
        if bound._is_zero:
            return arb(0)
        rate = 0.5 - _supremum(bound.high, bound.start, over=2.0)
        if not rate > 0:
            return arb.pos_inf()
        return ((-rate * bound.start**2).exp() / (2 * rate * bound.start)).upper()
