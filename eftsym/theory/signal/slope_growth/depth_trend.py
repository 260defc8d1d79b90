"""An estimate of how μ_L grows, from its values in doubles at depths that double. It serves where no law is known."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import sympy
from flint import arb
from sympy import Expr, S

from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.progress import report
from eftsym.network.description import Network
from eftsym.network.layers import Layer, repeat
from eftsym.network.model import Model
from eftsym.theory.signal.slope_growth.average_terms import Measured, located
from eftsym.theory.signal.slope_growth.close_inputs import log_slope
from eftsym.theory.signal.written_layers import blocks_in

_DEPTHS = tuple(2**power for power in range(1, 13))
_MOST_LAYERS = 20_000
_LEAST_DEPTHS = 5
_EARLIEST = 128
_SHARP_BITS = 33
_NOISE = 1e-12
_FLAT = 0.02


@dataclass(frozen=True)
class Trend:
    """The slope and the exponent, as far as `depth` shows them."""

    slope: Expr
    exponent: Expr
    depth: int


def full_depths(network: Network) -> tuple[int, ...]:
    """Depths that double, from the first at which every block occurs. A count may be depth − 3."""
    blocks = blocks_in(network)
    for start, depth in enumerate(_DEPTHS):
        with suppress(InputError):
            parts = zip(network.parts(), network.at_depth(depth).parts(), strict=True)
            if all(finite.times for written, finite in parts if isinstance(finite, repeat) and written in blocks):
                return _DEPTHS[start:]
    return _DEPTHS


def depth_trend(model: Model, reason: str) -> Trend:
    """`reason` says why there is no law."""
    logs: list[float] = []
    ending = "has not settled into a trend by"
    for depth in (depths := full_depths(model.network)):
        finite = model.at_depth(depth)
        if finite.network.count(Layer) > _MOST_LAYERS:
            break
        report("Following the recursion", len(logs), len(depths))
        try:
            with np.errstate(all="ignore"):
                logs.append(log_slope(finite))
        except (OverflowError, UndecidedError):
            ending = "shows no trend before the variance leaves the range of doubles, after"
            break
        if (
            depth >= _EARLIEST
            and all(map(math.isfinite, logs))
            and (found := _law(logs, depth))
            and _is_sharp(found[0])
        ):
            break
    depth = depths[len(logs) - 1] if logs else 0
    if logs and logs[-1] == -math.inf:
        return Trend(S.Zero, S.NaN, depth)
    if len(logs) >= _LEAST_DEPTHS and all(map(math.isfinite, logs)) and (found := _law(logs, depth)):
        return Trend(*found, depth)
    ending = f"{ending} depth {depth:,}" if logs else "cannot be followed in doubles"
    raise UndecidedError("regime", f"no law is known for this network, since {reason}; and μ {ending}")


def _law(logs: list[float], depth: int) -> tuple[Expr, Expr] | None:
    """Where ln μ = aL + b ln L + c, a doubling adds aL + b ln 2. So the second differences hold a alone."""
    rises = [after - before for before, after in pairwise(logs)]
    bends = [after - before for before, after in pairwise(rises)]
    noise = _NOISE * (depth + abs(logs[-1]))
    if abs(bends[-1]) <= noise or min(map(abs, bends[-3:])) <= noise:
        return _power(rises[-1], noise + abs(bends[-1]))
    earlier, ratio = bends[-2] / bends[-3], bends[-1] / bends[-2]
    if max(abs(earlier), abs(ratio)) < 0.78:
        first, last = (rises[at] + bends[at] * each / (1 - each) for at, each in ((-2, earlier), (-1, ratio)))
        return _power(last, 4 * abs(last - first) + noise)
    if abs(ratio - earlier) > 0.1 * abs(ratio) or bends[-1] * rises[-1] <= 0:
        return None
    rates = [bend * 2**back / depth for back, bend in zip((4, 3, 2), bends[-3:], strict=True)]
    change, before = abs(rates[2] - rates[1]), abs(rates[1] - rates[0])
    error = 5 * change + noise / depth
    if 2 * error < abs(rates[2]) and change < 0.8 * before + noise / depth:
        return _measured(arb(rates[2], error).exp()), S.NaN
    if min(ratio, earlier) > 1.1 and max(ratio, earlier) < 1.8 and abs(ratio - earlier) < 0.05:
        return S.One, sympy.oo if rises[-1] > 0 else -sympy.oo
    if min(ratio, earlier) > 2.5:
        return sympy.oo if rises[-1] > 0 else S.Zero, S.NaN
    return None


def _is_sharp(slope: Expr) -> bool:
    """Greater depths would only cost time, since the variance may grow exponentially too."""
    return isinstance(slope, Measured) and slope.enclose(_SHARP_BITS).rel_accuracy_bits() >= _SHARP_BITS


def _power(rise: float, error: float) -> tuple[Expr, Expr] | None:
    if abs(rise) <= error and error > _FLAT:
        return None
    return S.One, _measured(arb(rise, error) / math.log(2))


def _measured(value: arb) -> Expr:
    return located(lambda bits: value, Measured)
