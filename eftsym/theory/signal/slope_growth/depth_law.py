"""The law of μ_L, stage by stage.

A block multiplies μ by a factor that depends on the variance, so the limit of the variance decides. Where that is
0 or ∞, both are expanded in t, which is √q or 1/√q.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import sympy
from sympy import Expr, S

from eftsym.network.arguments import depth
from eftsym.symbolic.expansions import Expansion, NoLawError, TooShortError, monomial
from eftsym.theory.signal.slope_growth.average_terms import AverageExpander, Measured, Q, sign
from eftsym.theory.signal.slope_growth.stages import Stage
from eftsym.theory.signal.slope_growth.variance_limit import variance_limit

Doubt = Literal["limit", "area", "assumption", "trend"]
"""What is only estimated: that the variance gets to its limit, an integral of σ, the pieces of σ, or everything."""

_SPANS = (3, 7)


def _pace(stage: Stage) -> Expr:
    """How many blocks one more of depth adds."""
    if stage.repeats is None:
        return S.Zero
    if not ((pace := stage.repeats.diff(depth)).is_Integer and pace > 0):
        raise NoLawError("the number of its blocks is no multiple of the depth")
    return pace


def _tends_to(order: Expr, factor: Expr) -> Expr:
    """The limit of factor · t^order."""
    return S.Zero if order > 0 else sympy.oo if order < 0 else factor


class _Drift(NamedTuple):
    """The variance tends to 0 (side −1) or ∞ (1). At depth L, t is of the order ratio^L · L^power."""

    side: int
    ratio: Expr
    power: Expr


class Walk:
    """Goes through the stages, and keeps μ_L as slope^L · L^exponent. NaN is a part that is not known."""

    def __init__(self, proves: bool) -> None:
        self.slope, self.exponent, self.doubts = S.One, S.Zero, dict[Doubt, None]()
        self.limit: Expr | None = None
        self._variance: Expr | _Drift | None = S.One
        self._proves, self._is_exact = proves, True

    def sign(self, constant: Expr) -> int:
        if constant.is_infinite or (constant.has(Measured) and (constant.is_positive or constant.is_negative)):
            return 1 if constant.is_extended_positive else -1
        if constant.has(Measured):
            self.doubts["area"] = None
        return sign(constant)

    def take(self, stage: Stage, needs_variance: bool) -> None:
        pace = _pace(stage)
        if stage.factor == 0:
            self.slope = S.Zero
        elif stage.factor.has(depth) or (needs_variance and stage.image.has(depth)):
            self._expanding(self._varying, stage)
        elif not needs_variance:
            self.slope *= stage.factor**pace
        elif pace:
            self._repeat(stage)
        elif isinstance(self._variance, _Drift):
            self._expanding(self._after_drift, stage, self._variance)
        elif self._variance is None:
            if stage.factor.has(Q):
                raise NoLawError("its steps depend on a variance that changes with the depth")
        else:
            self._variance = sympy.cancel(stage.image.xreplace({Q: self._variance}))

    def _repeat(self, stage: Stage) -> None:
        if not isinstance(self._variance, Expr):
            raise NoLawError("a repeat starts at a variance that changes with the depth")
        self.limit, is_proven = variance_limit(stage.image, self._variance, self._is_exact, self._proves)
        self._is_exact = not stage.image.has(Q) or (self._is_exact and self.limit == self._variance)
        self.doubts |= {} if is_proven else {"limit": None}
        if self.limit in (0, sympy.oo):
            self._expanding(self._drift, stage, 1 if self.limit else -1)
        else:
            self.slope *= stage.factor.xreplace({Q: self.limit}) ** _pace(stage)
            self._variance = self.limit

    def _expanding(self, work: Callable[..., None], *arguments: Any) -> None:
        with suppress(TooShortError):
            return work(AverageExpander(_SPANS[0], self.sign), *arguments)
        return work(AverageExpander(_SPANS[1], self.sign), *arguments)

    def _varying(self, expander: AverageExpander, stage: Stage) -> None:
        """The stage itself holds the depth L. It has a law if all its blocks but the first are alike. Here t is 1/L."""
        start, leaves = self._variance, {depth: monomial(-1)}
        if stage.factor.has(Q) and (stage.image.has(Q) or not isinstance(start, Expr)):
            raise NoLawError("its blocks themselves change with the depth")
        order, _, _ = expander.split(expander.of(stage.factor.xreplace({Q: start}), leaves))
        slope, exponent = S.One, -order
        if stage.repeats is not None:
            order, slope, excess = expander.split(expander.of(stage.factor.xreplace({Q: stage.image}), leaves))
            if order or self.sign(slope - 1):
                slope, exponent = _tends_to(order, slope) ** _pace(stage), S.NaN
            elif (excess := expander.pruned(excess)).lowest < 1:
                exponent = self.sign(expander.split(excess)[1]) * sympy.oo
        self.slope, self.exponent = self.slope * slope, self.exponent + exponent
        self._variance, self._is_exact = None if stage.image.has(Q, depth) else stage.image, True

    def _drift(self, expander: AverageExpander, stage: Stage, side: int) -> None:
        leaves = {Q: monomial(-2 * side)}
        # One block multiplies t by ratio · t^speed · (1 + rest).
        speed, ratio, rest = expander.split(expander.power(expander.of(stage.image / Q, leaves), -S(side) / 2))
        order, slope, excess = expander.split(expander.of(stage.factor, leaves))
        exponent, power, lag = S.Zero, S.Zero, 0 if speed else self.sign(ratio - 1)
        if not (speed or lag):
            if not expander.pruned(rest).terms:
                raise TooShortError("its variance moves more slowly than any power of the depth")
            pace, pull, _ = expander.split(rest)
            lag, ratio, power = self.sign(pull), S.One, -1 / pace
            is_flat = not order and not self.sign(slope - 1)
            exponent = self._sum(expander, excess, pace, pull) if is_flat else S.NaN
        if speed < 0 or lag > 0:
            raise NoLawError("the variance turns back before it gets to 0 or ∞")
        self.slope *= _tends_to(order, slope) ** _pace(stage)
        self.exponent += exponent
        self._variance = _Drift(side, S.Zero if speed else ratio ** _pace(stage), power)

    def _sum(self, expander: AverageExpander, excess: Expansion, pace: Expr, pull: Expr) -> Expr:
        """The sum of `excess` over L blocks, over ln L. In block l, t^pace is about −1/(pace·pull·l)."""
        if (excess := expander.pruned(excess)).lowest > pace:
            return S.Zero
        order, size, _ = expander.split(excess)
        return sympy.cancel(-size / (pace * pull)) if order == pace else self.sign(size) * sympy.oo

    def _after_drift(self, expander: AverageExpander, stage: Stage, drift: _Drift) -> None:
        leaves = {Q: monomial(-2 * drift.side)}
        order, _, _ = expander.split(expander.of(stage.factor, leaves))
        power, limit, _ = expander.split(expander.of(stage.image, leaves))
        self.slope *= sympy.oo if order < 0 and drift.ratio == 0 else drift.ratio**order
        self.exponent += drift.power * order
        self._variance, self._is_exact = None if power else limit, not stage.image.has(Q)
