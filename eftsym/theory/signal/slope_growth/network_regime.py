"""How μ_L, the slope at 1 of the output's correlation in the input's, grows with a network's depth L."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NoReturn

import numpy as np
import sympy
from flint import arb
from sympy import Expr, S

from eftsym.activation.activation import Activation
from eftsym.certify.balls import ball_scalar
from eftsym.certify.points import sign_of
from eftsym.core.budget import within
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.scalar import Scalar
from eftsym.gaussian.dual import dual_of
from eftsym.network import layers
from eftsym.network.model import Model
from eftsym.symbolic.expansions import NoLawError
from eftsym.theory.signal.regime import REGIMES, Regime
from eftsym.theory.signal.slope_growth.average_terms import FIRST_BITS, Q, enclosure, scalar_of
from eftsym.theory.signal.slope_growth.close_inputs import averages_in, in_formulas, log_slope
from eftsym.theory.signal.slope_growth.depth_law import Doubt, Walk
from eftsym.theory.signal.slope_growth.depth_trend import depth_trend, full_depths
from eftsym.theory.signal.slope_growth.stages import Stage, stages_of
from eftsym.theory.signal.written_layers import has_dropout

_SECONDS = 20
_NUDGE = 1e-13


@dataclass(frozen=True)
class Growth:
    """`slope` is lim μ_{L+1}/μ_L. Where it is 1, `exponent` is lim ln μ_L / ln L, and else None.

    `variance` is its limit in the last repeat, if that was needed. A trend has the `reason` why no law is known, and
    the `depth` that it reached. Where μ `is_infinite`, it is so at every depth.
    """

    regime: Regime
    slope: Expr
    exponent: Expr | None
    variance: Expr | None = None
    doubts: tuple[Doubt, ...] = ()
    reason: str = ""
    depth: int = 0
    is_infinite: bool = False

    @property
    def decided_by(self) -> Literal["exact", "enclosure", "estimate"]:
        deciding = self.slope if self.exponent is None else self.exponent
        return "estimate" if self.doubts else "exact" if deciding.is_infinite or deciding == 0 else "enclosure"

    def scalar(self, constant: Expr, digits: int) -> Scalar:
        return scalar_of(constant, digits, not self.doubts)

    def level(self, bits: int) -> arb:
        """Bounded, and of the sign of the regime: tanh of half the exponent, or of half the slope's logarithm."""
        if self.regime == "sparse":
            return arb(0)
        if self.exponent is None:
            return arb(1) if self.slope.is_infinite else enclosure(1 - 2 / (self.slope + 1), bits)
        return enclosure(sympy.tanh(self.exponent / 2), bits)


def growth_of(model: Model, proves: bool = True) -> Growth:
    """For a network that holds `depth`. Only if it `proves` is a slow proof sought that the variance has its limit."""
    if _is_infinite(model):
        found = Growth("high-disorder", sympy.oo, None, is_infinite=True)
    else:
        try:
            found = (
                within(_SECONDS, lambda: _derived(stages_of(model.network, averages_in(model)), proves), None)
                or _too_slow()
            )
        except NoLawError as error:
            return _estimated(model, str(error))
    return replace(found, doubts=(*found.doubts, "assumption")) if _assumes(model) else found


def finite_slope(model: Model, digits: int) -> Scalar:
    """μ of a network without `depth`."""

    def enclosed() -> Scalar:
        output = in_formulas(averages_in(model), model.network.steps, S.One, S.Zero)
        return scalar_of(output.tangent / output.variance, digits, not _assumes(model))

    if _is_infinite(model):
        return scalar_of(sympy.oo, digits, not _assumes(model))
    with suppress(NoLawError):
        return within(_SECONDS, enclosed, None) or _too_slow()
    with suppress(OverflowError), np.errstate(all="ignore"):
        value, nudged = (log_slope(model, nudge) for nudge in (0, _NUDGE))
        if value == -math.inf:
            return scalar_of(S.Zero, digits, False)
        if (error := abs(nudged - value) + _NUDGE * model.network.depth + 2.0**-50 * abs(value)) < 0.1:
            return ball_scalar(arb(value, error).exp(), digits, "estimated")
    raise UndecidedError("range", "the variance leaves the range of doubles, or is too unstable for them")


def _too_slow() -> NoReturn:
    raise NoLawError(f"its formulas took over {_SECONDS} s")


def _activations(model: Model) -> Iterator[Activation]:
    return (model.activation_of(layer) for layer in model.network.parts() if isinstance(layer, layers.act))


def _assumes(model: Model) -> bool:
    return any(activation.assumptions for activation in _activations(model))


def _is_infinite(model: Model) -> bool:
    """Whether a jump or a cusp lies on the signal's way. Dropout, which is worse, is refused."""
    if has_dropout(model.network):
        fault = "dropout parts even equal inputs, so the map of correlations jumps at 1 and has no slope there"
        raise InputError("discontinuous", f"{fault}; leave dropout() out, as a network does when it is evaluated")
    if all(dual_of(activation).has_finite_slope for activation in _activations(model)):
        return False
    try:
        return log_slope(model.at_depth(full_depths(model.network)[0])) == math.inf
    except OverflowError:
        return True


def _estimated(model: Model, reason: str) -> Growth:
    trend = depth_trend(model, reason)
    exponent = trend.exponent if trend.slope == 1 else None
    deciding = trend.slope - 1 if exponent is None else exponent
    side = int(sympy.sign(deciding)) if deciding.is_infinite else sign_of(enclosure(deciding, FIRST_BITS))
    return Growth(REGIMES[1 + side], trend.slope, exponent, None, ("trend",), reason, trend.depth)


def _derived(stages: Sequence[Stage], proves: bool) -> Growth:
    walk = Walk(proves)
    needed = max((index for index, stage in enumerate(stages) if stage.factor.has(Q)), default=-1)
    for index, stage in enumerate(stages):
        walk.take(stage, index <= needed)
    slope, exponent = sympy.cancel(walk.slope) if walk.slope.is_finite else walk.slope, None
    if slope is not S.NaN and not (side := walk.sign(slope - 1)):
        slope, exponent = S.One, walk.exponent
    if S.NaN in (slope, exponent):
        raise NoLawError("the leading effects of its parts cancel")
    if exponent is not None and not (side := walk.sign(exponent)):
        exponent = S.Zero
    return Growth(REGIMES[1 + side], slope, exponent, walk.limit, tuple(walk.doubts))
