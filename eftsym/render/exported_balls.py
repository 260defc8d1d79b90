"""What an exported module runs its formulas in. Its text is copied there, so it imports nothing of eftsym."""

import functools
import inspect
import math
from collections.abc import Callable

from flint import arb, ctx

_BITS = (128, 256, 512, 1024, 2048, 4096, 8192)
_HAIRS = (400, 800)


def as_float(formula: Callable[..., arb], correlation: str = "") -> Callable[..., float]:
    """The formula of balls as a function of floats. At a `correlation` of 1 or -1 it gives the limit."""
    signature = inspect.signature(formula)

    @functools.wraps(formula)
    def function(*arguments: float, **keywords: float) -> float:
        values = {name: arb(float(each)) for name, each in signature.bind(*arguments, **keywords).arguments.items()}
        if correlation and not abs(values[correlation]) <= 1:
            raise ValueError(f"{correlation} is a correlation, so it must lie between -1 and 1")
        if correlation and abs(values[correlation]) == 1 and not arb(formula(**values)).is_finite():
            return _limit(formula, values, correlation)
        return float(_sharp(formula, values))

    return function


def with_correlation(name: str) -> Callable[[Callable[..., arb]], Callable[..., float]]:
    return functools.partial(as_float, correlation=name)


def _sharp(formula: Callable[..., arb], values: dict[str, arb], least_bits: int = 0) -> arb:
    """Terms may cancel by hundreds of digits, so the precision rises until the ball is narrower than a float's step."""
    for bits in (each for each in _BITS if each > least_bits):
        with ctx.workprec(bits):
            value = arb(formula(**values))
            if value.is_finite() and value.rel_accuracy_bits() >= 60:
                return value
            if abs(value) < arb(2) ** -1075:
                return arb(0)
    raise ValueError(f"{formula.__name__} is undefined at these arguments, or cancels by more than {bits} bits")


def _limit(formula: Callable[..., arb], values: dict[str, arb], name: str) -> float:
    """From two correlations a hair inside. What still moves between them goes to 0 or to infinity."""
    with ctx.workprec(2 * max(_HAIRS)):
        inside = [values[name] * (1 - arb(2) ** -hair) for hair in _HAIRS]
    near, nearer = (_sharp(formula, values | {name: each}, max(_HAIRS)) for each in inside)
    if abs(nearer) > 2 * abs(near):
        return math.inf if nearer > 0 else -math.inf
    return 0.0 if 2 * abs(nearer) < abs(near) else float(nearer)
