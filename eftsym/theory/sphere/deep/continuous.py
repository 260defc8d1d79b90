"""The limit in the sparse and the high-disorder regime: R² is W·χ²_d, and in the limit of high dimension R is W."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import sympy
from flint import arb
from sympy import Expr

from eftsym.certify.balls import ball, earned_float, precision
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.scalar import Scalar
from eftsym.core.vocabulary import x
from eftsym.numerics.arithmetic import DOUBLES
from eftsym.symbolic.depth import L
from eftsym.symbolic.spectral_limit import Loss, sparse_limit, t
from eftsym.theory.signal.limit import limit_gap
from eftsym.theory.sphere.deep.growth import Growth
from eftsym.theory.sphere.deep.near_one import NearOne
from eftsym.theory.sphere.deep.populations import ClosedPopulation
from eftsym.theory.sphere.deep.radial import drawn_log_quantile, log_quantile
from eftsym.theory.sphere.network import BITS

WORST_ERROR = 1e-2
"""Of a quantile, relative to itself."""

_LOWEST_RATE, _LOWEST_EXCESS = 1e-12, 0.03


class ContinuousLaw(ABC):
    """`population` is the scale of the branching process, and `survival` P(X_L > 0), both to leading order in L."""

    population: Expr
    survival: Expr
    survival_error: float = 0.0
    """Relative."""
    mean: arb
    """Of W."""

    def __init__(self, layer: NearOne) -> None:
        self._layer = layer

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._layer,)

    def quantile(self, dim: int | None, alpha: float, is_drawn: bool = False) -> arb:
        """The r with P(R > r) = α. A `dim` of None is the limit of high dimension.

        One that `is_drawn` is quick and right to a line's width, which its radius leaves out.
        """
        try:
            place, error = self._log_quantile(dim, alpha, is_drawn)
        except UndecidedError:  # W is all but constant, and its table would need too many panels.
            place, error = 0.0, math.inf
        if not error < WORST_ERROR:
            share = f"α = {alpha:.12g}" if alpha < 1 - 1e-12 else "an α so near 1"
            raise UndecidedError("resolution", f"the limit law is found in doubles, which do not resolve {share} here")
        with precision(BITS):
            size = self.mean * arb(place, error).exp()
            return size if dim is None else (dim * size).sqrt()

    @abstractmethod
    def _log_quantile(self, dim: int | None, alpha: float, is_drawn: bool) -> tuple[float, float]:
        """Of W·χ²_d/d over its mean, and the error."""


def continuous_law(layer: NearOne) -> ContinuousLaw:
    """For any regime but low disorder, and a σ that is not linear."""
    return SparseLaw(layer) if layer.regime == "sparse" else HighDisorderLaw(layer)


class SparseLaw(ContinuousLaw):
    def __init__(self, layer: NearOne) -> None:
        super().__init__(layer)
        loss = layer.loss
        limit = sparse_limit(loss, layer.rest)
        self.population, self.mean = limit.population, layer.means.enclosure(limit.mean)
        self.survival = layer.readable(limit.survival * limit.population) / limit.population
        # The factor only sets the size of W, and this one makes its mean 1.
        shape = sparse_limit(Loss(1 / loss.power, loss.power)).complement
        self._limit = ClosedPopulation(DOUBLES.evaluator(shape.xreplace({t: x})))

    def _log_quantile(self, dim: int | None, alpha: float, is_drawn: bool) -> tuple[float, float]:
        return (drawn_log_quantile if is_drawn else log_quantile)(self._limit, dim, alpha)


class HighDisorderLaw(ContinuousLaw):
    def __init__(self, layer: NearOne) -> None:
        super().__init__(layer)
        if not layer.excess > 0:
            raise UndecidedError("no-scale", _no_scale(layer))
        with precision(BITS):
            rate = float(layer.means.enclosure(layer.slope - 1).log1p())
        if rate < _LOWEST_RATE:
            message = f"κ′(1) exceeds 1 by only {rate:.1e}, and the limit law needs {_LOWEST_RATE:g}"
            raise UndecidedError("resolution", message)
        if layer.excess < _LOWEST_EXCESS:
            message = "σ is so near a square root that κ is not linear at 1 within the range of a double"
            raise UndecidedError("resolution", message)
        gap = limit_gap(layer.activation, layer.bias, limits.DOUBLE_DIGITS)
        self._growth = Growth(layer, rate, float(gap))
        self.population, self.survival = layer.readable(layer.slope) ** L, constant_of(gap)
        self.survival_error = float(gap.error) / float(gap)
        with precision(BITS):
            self.mean = ball(layer.rest) / arb(float(gap), float(gap.error))

    def _log_quantile(self, dim: int | None, alpha: float, is_drawn: bool) -> tuple[float, float]:
        if self._is_one_power:
            from scipy.special import chdtri  # Slow to load.

            return (0.0, 0.0) if dim is None else (math.log(chdtri(dim, alpha) / dim), 1e-13 / (1 - alpha))
        return self._growth.log_quantile(dim, alpha, is_drawn)

    @cached_property
    def _is_one_power(self) -> bool:
        """Whether κ(u) = u^n, as for a Hermite polynomial. Then the offspring has no variance, and W is 1."""
        layer = self._layer
        if layer.bias or not layer.slope.is_Integer or layer.activation.roughness != sympy.oo:
            return False
        return bool(layer.derivatives(2)[1] == layer.slope * (layer.slope - 1))


def constant_of(number: Scalar) -> Expr:
    """A fraction if it is exact, and else its earned digits."""
    if number.exact is not None:
        return sympy.Rational(number.exact)
    return earned_float(number)


def _no_scale(layer: NearOne) -> str:
    gap = limit_gap(layer.activation, layer.bias, limits.DOUBLE_DIGITS)
    growth = f"ln X_L grows like {(1 / (1 + layer.excess)) ** L}" if layer.excess else "X_L outgrows every exponential"
    return (
        f"κ′(1) is infinite, so there is no scale of the form κ′(1)^(L/2) and no limit law for it. What holds: "
        f"P(X_L > 0) tends to {gap:.6g}, and given X_L > 0, {growth}"
    )
