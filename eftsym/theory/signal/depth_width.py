"""The law of K̂/K at the last layer, as the depth L and the width n grow with ξ = L/n fixed.

Where σ is scale-invariant, each layer multiplies K̂ by an independent factor of relative variance v/n, so ln K̂ is a
Brownian motion. Near a stable K* = 0 the layer also takes a·K̂^(1 + p) away. Then K̂^(−p) obeys a linear equation,
which an exponential functional of that Brownian motion solves.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

from sympy import Expr

from eftsym.activation.activation import Activation
from eftsym.numerics.brownian import log_quantiles
from eftsym.symbolic.expansions import NoLawError
from eftsym.symbolic.origin import Departure, spread_at
from eftsym.theory.signal.propagation import Flow
from eftsym.theory.signal.universality import critical_origin, origin_of, tends_to_zero

LEVELS = 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99
LARGEST_XI = 100
"""For a stable K* = 0."""
_HIGHEST_DRIFT = 4
_UNSEEN_DRIFT = 0.01
"""C_W passes for critical if it moves the variance by less than this share, over all the layers."""
_ROUNDING = 2.0**-52

Law = Literal["log-normal", "exponential functional"]


class Quantiles(NamedTuple):
    """`logs` are those of ln(K̂/K) at `LEVELS`, and `error` estimates their largest error.

    `settled` is V/K² at the last layer, over the same in the limit. It is near 1 once the start is forgotten.
    `step` is v/n, the relative variance that one layer adds, and `neglected` is L·v²/n², the order of what the limit
    leaves out of ln K̂. `dead` is the share of networks in which some layer has no active neuron, so that K̂ = 0.
    """

    law: Law
    logs: list[float]
    error: float
    settled: float
    step: float
    neglected: float
    dead: float = 0.0


def quantiles(activation: Activation, cw: Sequence[Expr], cb: Sequence[Expr], flow: Flow, width: int) -> Quantiles:
    """It raises NoLawError with the reason where there is no law."""
    depth = len(flow.states) - 1
    if not depth:
        raise NoLawError("at depth 0 the variance is the same in every network")
    if any(bias != 0 for bias in cb):
        raise NoLawError("the laws hold at a critical point with C_b = 0, and here C_b > 0")
    if flow.states[0].variance == 0 or any(weight == 0 for weight in cw):
        raise NoLawError("a layer has the variance 0")
    if slopes := activation.structure.slopes:
        step = float(slopes.fourth_moment / slopes.second_moment**2 - 1) / width
        beta = depth * step
        dead = -math.expm1(depth * math.log1p(-(0.5**width))) if 0 in (slopes.left, slopes.right) else 0.0
        logs = [math.sqrt(beta) * NormalDist().inv_cdf(level) - beta / 2 for level in LEVELS]
        return Quantiles("log-normal", logs, 8 * _ROUNDING * (1 + beta), 1.0, step, depth * step**2, dead)
    if len(set(cw)) > 1:
        raise NoLawError("C_W differs by layer, and σ is not scale-invariant")
    found = _stable_origin(activation, cw[0], flow)
    if depth > LARGEST_XI * width:
        raise NoLawError(f"it is computed up to L/n = {LARGEST_XI}")
    power, spread = float(found.power), float(spread_at(origin_of(activation)))
    logs, error = log_quantiles(power**2 * spread / 2 * depth / width, round(1 / power), LEVELS)
    last = flow.states[-1]
    settled = float(last.vertex / (last.variance * last.variance)) / (spread * depth / 3)
    logs, step = [each / power for each in logs], spread / width
    return Quantiles("exponential functional", logs, error / power, settled, step, depth * step**2)


def _stable_origin(activation: Activation, cw: Expr, flow: Flow) -> Departure:
    try:
        found = critical_origin(activation)
    except NoLawError as error:
        raise NoLawError(f"σ is not scale-invariant, and {error.message}") from None
    if not abs(float(cw) / float(found.cw) - 1) * (len(flow.states) - 1) <= _UNSEEN_DRIFT:
        raise NoLawError(f"C_W is not at its critical value, {float(found.cw):.10g}")
    if not ((1 / found.power).is_Integer and found.power * _HIGHEST_DRIFT >= 1):
        raise NoLawError(f"the variance falls as L^(−{1 / found.power}), and the law is computed for the powers 1 to 4")
    if not tends_to_zero(activation, found.cw, flow.last_variance):
        raise NoLawError("the variance starts too high to tend to K* = 0")
    return found
