"""The averages that `symbolic.width.pair` needs of one layer, at any correlation of two inputs.

Derivatives in the whitened inputs fall on the Gaussian density, as Hermite polynomials. So σ may have kinks and jumps,
and is differentiated only for the NTK, and then once.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.core.errors import UndecidedError
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.interpolation import Interpolant, fit
from eftsym.symbolic import stack
from eftsym.symbolic.evaluation import evaluator, nested
from eftsym.symbolic.width.neuron import Mean
from eftsym.symbolic.width.pair import DIFFERENCE, FUNCTIONS, SUM, pair_recursion, powers
from eftsym.theory.signal.regime import weight_variance

_BITS = 64
_INPUTS = sympy.symbols("a b")
_SQUARES = Mean(SUM**2, 0, 0), Mean(DIFFERENCE**2, 0, 0)
_LOG_EDGES = (-23.0, -14.0, -8.0, -4.5, -2.25, -1.0, 0.0)


class Resolution(NamedTuple):
    """Below log(1 − |c|) = `floor`, rounding in σ(X) − σ(Y) would outweigh what is left to change.

    `margin` trims the range of the quadrature. Towards a fractional power, its panels shrink to `finest`·√(1 − |c|).
    """

    nodes: int
    floor: float
    margin: float
    finest: float


FINE, COARSE = Resolution(18, -36.0, 1.6, 2e-3), Resolution(15, -33.0, 2.0, 2e-2)


class LayerResponse(NamedTuple):
    """The last axis counts the points."""

    averages: Array
    """A row for each of the recursion's averages"""
    logs: Array
    """log(1 + c′) and log(1 − c′)"""


class WhitenedLayer:
    """A layer of the calibrated network. Its response is interpolated in log(1 − |c|), on panels built on use."""

    def __init__(self, activation: Activation, bias: sympy.Expr, resolution: Resolution, ntk: bool) -> None:
        self._dual, self._bias, self._resolution = dual_of(activation), float(bias), resolution
        self._gain = float(self._dual.certified.enclosure(weight_variance(bias), _BITS).sqrt())
        if not 1e-290 < self._gain < 1e290:
            raise UndecidedError("range", "E σ² is too far from 1 for the finite-width correction in doubles")
        self._table, self._has_slopes = _table(ntk), ntk
        self._edges = np.array([resolution.floor, *_LOG_EDGES])
        self._panel, self._end = cache(self._fitted), cache(partial(self._at, 0.0))

    def __call__(self, logs: Array) -> LayerResponse:
        """At the correlations whose log(1 + c) and log(1 − c) are the two rows."""
        places, negative = logs.min(axis=0).clip(max=0), logs[0] < logs[1]
        panels = np.where(np.isneginf(places), -1, np.searchsorted(self._edges[1:-1], places))
        found = np.empty((len(self._table.places) + 2, len(places)))
        for key in np.unique(2 * panels + negative).tolist():
            members = 2 * panels + negative == key
            found[:, members] = self._in_panel(bool(key % 2), key // 2, places[members])
        return LayerResponse(found[:-2], found[-2:])

    def _in_panel(self, negative: bool, panel: int, places: Array) -> Array:
        """Panel −1 is the end itself."""
        if panel < 0:
            return self._end(negative)[:, None]
        low = self._edges[panel]
        found = self._panel(negative, panel)(places.clip(low)).T
        power = min(float(self._dual.activation.roughness) + 0.5, 1.0)
        found[-2:] += np.outer(self._vanishing(negative), power * (places - low).clip(max=0))
        return found

    def _vanishing(self, negative: bool) -> Array:
        """Which of 1 + c′ and 1 − c′ are 0 at this end."""
        parity = self._dual.activation.structure.parity
        return np.array([negative and parity < 0 and not self._bias, not negative or parity > 0])

    def _fitted(self, negative: bool, panel: int) -> Interpolant:
        def responses(places: Array) -> Array:
            distances = tracked("Averaging one finite layer", np.exp(places).tolist())
            return np.array([self._at(distance, negative) for distance in distances])

        return fit(responses, self._edges[panel : panel + 2], terms=self._resolution.nodes, tolerance=math.inf)

    def _at(self, distance: float, negative: bool) -> Array:
        """The rows of a response, at c = ±(1 − distance)."""
        table, averages = self._table, self._averages(distance, negative)
        images = averages[table.squares] + [stack.biased_rise(self._bias, 1 - self._bias, 0), 0]  # The gain holds C_W.
        if not distance:
            images[self._vanishing(negative)] = 0
        elif not (images > 0).all():
            raise UndecidedError("resolution", "σ is too nearly constant for the finite-width correction in doubles")
        units = np.divide(1, images, out=np.zeros(2), where=images > 0)
        with np.errstate(divide="ignore"):
            return np.append(averages * (units ** (table.powers / 2)).prod(axis=1), np.log(images))

    def _averages(self, distance: float, negative: bool) -> Array:
        """With √(C_W/2) (σ(X) ± σ(Y)) for the outputs. An input of the variance 0 moves nothing."""
        variances = np.array([[distance], [2 - distance]] if negative else [[2 - distance], [distance]])
        alive, (_, _, margin, finest) = variances > 0, self._resolution
        table, profile, total = self._table, self._dual.profile, np.zeros(len(self._table.places))
        for x, y, weights in self._dual.fourth_power_rule(distance, negative, margin, finest * math.sqrt(distance)):
            inputs = np.array([x + y, x - y]) / np.sqrt(2 * np.where(alive, variances, 1))
            left, right = (profile.values(part) * (self._gain / math.sqrt(2)) for part in (x, y))
            slopes = (profile.slopes(part) * self._gain if self._has_slopes else None for part in (x, y))
            scores = [weights * score for score in table.scores(*inputs)]
            monomials = table.monomials(left + right, left - right, *slopes)
            total += [monomials[row] @ scores[column] for row, column in table.places]
        return np.where(table.orders[:, ~alive[:, 0]].any(axis=1), 0, total)


class _Table(NamedTuple):
    """Each average is one of the `monomials` times one of the `scores`, and `places` says which."""

    monomials: Callable[..., Any]
    scores: Callable[..., Any]
    places: list[tuple[int, int]]
    powers: Array
    """Of the two outputs"""
    orders: Array
    """Of the derivatives in the two inputs"""
    squares: list[int]
    """Where the outputs' mean squares are"""


@cache
def _table(ntk: bool) -> _Table:
    means = list(pair_recursion(ntk).averages.values())
    monomials, orders = [mean.monomial for mean in means], [mean.orders for mean in means]
    rows, columns = tuple(dict.fromkeys(monomials)), tuple(dict.fromkeys(orders))
    scores = tuple(sympy.prod(map(_hermite, each, _INPUTS)) for each in columns)
    return _Table(
        evaluator(rows, *FUNCTIONS),
        evaluator(scores, *_INPUTS),
        [(rows.index(mean.monomial), columns.index(mean.orders)) for mean in means],
        np.array([powers(mean)[:2] for mean in means]),
        np.array(orders),
        list(map(means.index, _SQUARES)),
    )


def _hermite(order: int, point: sympy.Symbol) -> sympy.Expr:
    return nested(sympy.hermite_prob(order, point))


whitened_layer = lru_cache(maxsize=32)(WhitenedLayer)
