"""The limit where no scale grows: in the low-disorder regime, and for a straight σ.

(1 − κ_L)/κ′(1)^L tends to Koenigs' function of κ. So the law given X_L > 0 is that of any network that is deep enough.
"""

import math
from dataclasses import replace
from functools import cached_property

import sympy
from flint import arb
from sympy import Expr

from eftsym.certify.balls import ball_scalar, precision, rational
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg
from eftsym.symbolic.depth import L
from eftsym.theory.sphere.deep.continuous import constant_of
from eftsym.theory.sphere.deep.near_one import NearOne
from eftsym.theory.sphere.high_dimension import high_dimension_law, high_dimension_support
from eftsym.theory.sphere.law import Law, spectral_law
from eftsym.theory.sphere.network import BITS, CalibratedStack
from eftsym.theory.sphere.support import Bracket, support

_SETTLED_DIGITS = 22
_WORST_ERROR = 1e-3
_FEW_LAYERS = 30


class _SettledStack(CalibratedStack):
    @property
    def is_long_limit(self) -> bool:
        return self.depth > _FEW_LAYERS


class IntegerLaw:
    """On S^dim. A `dim` of None is the limit of high dimension."""

    population = sympy.S.One

    def __init__(self, layer: NearOne, dim: int | None) -> None:
        self._layer, self._dim = layer, dim
        self.is_exact = layer.activation.structure.is_affine
        """Then X_L is 0 or 1 at every depth."""

    @property
    def survival(self) -> Expr:
        """P(X_L > 0), to leading order in L."""
        factor = self._layer.rest if self.is_exact else constant_of(ball_scalar(self.factor, limits.DOUBLE_DIGITS))
        return factor * self._layer.readable(self._layer.slope) ** L

    @property
    def survival_error(self) -> float:
        return 0.0 if self.is_exact else float(self.factor.rad() / self.factor.mid())

    @cached_property
    def factor(self) -> arb:
        """The limit of P(X_L > 0)/κ′(1)^L."""
        with precision(BITS):
            return self._alive / self._network.slope**self._network.depth

    def law(self, lmax: int) -> Law:
        """Given X_L > 0."""
        if self.is_exact:
            zeros = [arb(0)] * lmax
            return Law([arb(0), arb(1), *zeros][: lmax + 1], [arb(1), *zeros], "a closed form")
        law = self._law(lmax)
        with precision(BITS):
            masses, tails = ([each / self._alive for each in part[1:]] for part in (law.masses, law.tails))
        return Law([arb(0), *masses], [arb(1), *tails], law.method)

    def quantile(self, alpha: Expr) -> Bracket:
        """The least n with P(R > n) ≤ α."""
        if self.is_exact:
            return Bracket(1, 1)
        with precision(BITS):
            levels = [alpha * rational(end) for end in (self._alive.upper(), self._alive.lower())]
        try:
            low, high = (
                support(self._network, self._dim, level) if self._dim else high_dimension_support(self._network, level)
                for level in levels
            )
        except UndecidedError as error:
            message = (
                f"the limit law's tail is not resolved down to α = {float(alpha):.3g} within the limits of work; "
                f"raise {arg.alpha}, or lower {arg.dim}"
            )
            raise UndecidedError(error.cause, message) from None
        return Bracket(max(low.low, 1), max(high.high, 1))

    def _law(self, lmax: int) -> Law:
        return spectral_law(self._network, self._dim, lmax) if self._dim else high_dimension_law(self._network, lmax)

    @cached_property
    def _network(self) -> CalibratedStack:
        deepest = _SettledStack(self._layer.activation, self._layer.bias, limits.DEPTH).settled
        with precision(BITS):
            digits_per_layer = -float(deepest.slope.log_base(10)) * float(self._layer.excess)
        if digits_per_layer * deepest.depth < _SETTLED_DIGITS:
            return deepest
        return replace(deepest, depth=1 + math.ceil(_SETTLED_DIGITS / digits_per_layer))

    @cached_property
    def _alive(self) -> arb:
        """P(X > 0) of that network. Its error includes what the last quarter of the layers still changed."""
        network = self._network
        earlier = replace(network, depth=3 * network.depth // 4)
        with precision(BITS):
            change = abs(earlier.scale * network.slope ** (network.depth - earlier.depth) / network.scale - 1)
        if not change < _WORST_ERROR:
            raise UndecidedError("resolution", self._unsettled())
        tail = self._law(0).tails[0]
        if not tail.rad() < _WORST_ERROR * tail.mid():
            raise UndecidedError("resolution", "doubles do not resolve P(X_L > 0) for this network")
        with precision(BITS):
            return tail * arb(1, change.upper())

    def _unsettled(self) -> str:
        with precision(BITS):
            slope = self._network.slope
            shortfall, layers = float(1 - slope), -1 / float(slope.log()) / float(self._layer.excess)
        return (
            f"κ′(1) is 1 − {shortfall:.3g}, so the law settles only after many times {layers:,.0f} layers, and "
            f"{self._network.depth:,} are followed at most. A finite {arg.depth} gives the law at that depth, and a "
            f"larger {arg.bias} makes it settle sooner"
        )
