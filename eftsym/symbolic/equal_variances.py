"""A node's rule for two inputs that have the same variance and mean at every node, as the points of a sphere do.

>>> from eftsym.network.layers import layer_norm
>>> formulas_of(layer_norm(), 1)[:4]
(1, (K0 - m0**2)/(-m0**2 + q0), 0, T0/(-m0**2 + q0))
>>> equal_rule(node_rule(layer_norm(), (False,))).terms
{(0,): first0**2*q0, (): -first0**2*first1**2}
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import sympy
from flint import arb, ctx
from sympy import Expr

from eftsym.network.arguments import exact, is_symbolic
from eftsym.network.layers import Layer
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.nodes import (
    AVERAGE,
    DOUBLE_ROUNDING,
    PRODUCT,
    SLOPES,
    NodeRule,
    constants_of,
    inverse_root,
    inverse_roots,
    node_rule,
    numbered,
)
from eftsym.symbolic.rules import SAME

_SQUARE = sympy.Symbol("square")
_ROUNDED_BITS = 32


class Signal(NamedTuple):
    """Two inputs at a node, in formulas or in any kind of number."""

    variance: Any
    covariance: Any = 0
    mean: Any = 0
    tangent: Any = 0
    """The derivative of the covariance in that at the start, where the two inputs meet."""
    gains: Sequence[Any] = ()
    """The factor of each of the node's inputs in the tangent."""


class Means(NamedTuple):
    """What an activation's rule needs: E σ², E σσ between the two inputs, E σ and E σ′²."""

    square: Any = 0
    product: Any = 0
    average: Any = 0
    slope: Any = 0


MEANS = Means(_SQUARE, PRODUCT, AVERAGE, SLOPES)


class Point(NamedTuple):
    """One input after a node. `own` are the numbers that `EqualRule.ntk` takes first."""

    variance: arb
    mean: arb
    parts: Sequence[arb]
    """What each term adds to the variance."""
    own: Sequence[arb]


def input_symbols(arity: int) -> list[tuple[sympy.Symbol, ...]]:
    """For each of a node's inputs, the first four fields of its `Signal`."""
    return list(zip(*(numbered(name, arity) for name in "qKmT"), strict=True))


def gains_of(rule: NodeRule) -> list[Expr]:
    """The NTK's rule is linear in the inputs' NTKs. Its factors carry a tangent forwards and a gradient backwards."""
    return [rule.ntk.diff(each) for each in numbered("T", rule.arity)]


class EqualRule:
    def __init__(self, rule: NodeRule) -> None:
        self._rule, self._features = rule, numbered("first", len(rule.features))
        self._same = dict(zip(numbered("second", len(rule.features)), self._features, strict=True))
        self._variances, self._covariances, means, self._tangents = zip(*input_symbols(rule.arity), strict=True)
        self._point = *rule.constants, *self._variances, *means

    @cached_property
    def formulas(self) -> Signal:
        """In the rule's constants, `input_symbols` and MEANS."""
        rule, features = self._rule, dict(zip(self._features, self._rule.features, strict=True))
        features |= {second: features[first] for second, first in self._same.items()}
        covariance, *gains = (each.xreplace(features) for each in (rule.covariance, *gains_of(rule)))
        met = dict(zip(self._covariances, self._variances, strict=True)) | {SAME: sympy.S.One, PRODUCT: _SQUARE}
        gains = [gain.xreplace(met) for gain in gains]
        tangent = sum(gain * each for gain, each in zip(gains, self._tangents, strict=True))
        return Signal(covariance.xreplace(met), covariance.xreplace({SAME: 0}), rule.mean, tangent, gains)

    @cached_property
    def in_numbers(self) -> Callable[..., Sequence[Any]]:
        """The `formulas` as a function of those three, for doubles, arrays and balls with the accuracy of doubles."""
        symbols = [self._rule.constants, input_symbols(self._rule.arity), tuple(MEANS)]
        modules = [{"inverse_root": _inverse_root}]
        return sympy.lambdify(symbols, list(self.formulas), modules, use_imps=False, docstring_limit=0)

    @cached_property
    def terms(self) -> dict[tuple[int, ...], Expr]:
        """The covariance is a polynomial in the inputs' correlations: its coefficients, by the inputs in each product.

        Weighted sums and products have forms in 1 − κ in which nothing cancels. An activation's rule has no terms.
        """
        scaled = {k: q * k for k, q in zip(self._covariances, self._variances, strict=True)}
        polynomial = sympy.Poly(self._rule.covariance.xreplace(self._same | scaled), *self._covariances)
        return {
            tuple(number for number, power in enumerate(powers) for _ in range(power)): coefficient
            for powers, coefficient in polynomial.terms()
        }

    @cached_property
    def ntk(self) -> Callable[..., arb]:
        """Θ′, from a point's `own`, the inputs' covariances, their NTKs, and E σ′σ′."""
        arguments = *self._rule.constants, *self._features, *self._covariances, *self._tangents, SLOPES
        return evaluator(self._rule.ntk.xreplace(self._same), *arguments)

    def at(self, constants: Sequence[arb], variances: Sequence[arb], means: Sequence[arb]) -> Point:
        """The `terms` in midpoints, at the working precision."""
        point, rounding = (*constants, *variances, *means), working_rounding()
        found = ((is_root, run(*point)) for is_root, run in self._of_features)
        features = [_inverse_root(each[0], each[1], rounding) if is_root else each for is_root, each in found]
        mean, *parts = (arb(each).mid() for each in self._mean_and_parts(*point, *features))
        return Point(sum(parts, arb(0)).mid(), mean, parts, [*constants, *features])

    @cached_property
    def _of_features(self) -> list[tuple[bool, Callable[..., Any]]]:
        return [
            (each.func == inverse_root, evaluator(each.args if each.func == inverse_root else each, *self._point))
            for each in self._rule.features
        ]

    @cached_property
    def _mean_and_parts(self) -> Callable[..., Sequence[arb]]:
        mean = self._rule.mean.xreplace(dict(zip(self._rule.features, self._features, strict=True)))
        return evaluator((mean, *self.terms.values()), *self._point, *self._features)


equal_rule = cache(EqualRule)


def exact_constants(layer: Layer) -> list[Expr]:
    """The values of its rule's constants."""
    return [exact(getattr(layer, name)) for name in constants_of(layer)]


@lru_cache(maxsize=1024)
def formulas_of(layer: Layer, arity: int) -> Signal:
    """With the layer's own numbers, which may hold the depth. It has no `gains`."""
    in_depth = {each.name: 0 for each in fields(layer) if is_symbolic(getattr(layer, each.name))}
    rule = node_rule(replace(layer, **in_depth) if in_depth else layer, (False,) * arity)
    values = {each: exact(getattr(layer, each.name)) for each in rule.constants}
    found = (sympy.S(each).xreplace(values) for each in equal_rule(rule).formulas[:4])
    return Signal(*(each.replace(inverse_root, lambda value, _: 1 / sympy.sqrt(value)) for each in found))


def working_rounding() -> arb:
    """Of the working precision, with room to spare."""
    return arb(2) ** (_ROUNDED_BITS - ctx.prec)


def _inverse_root(value: Any, size: Any, rounding: float | arb = DOUBLE_ROUNDING) -> Any:
    if isinstance(value, float):  # NumPy is slow on a single number.
        return 0.0 if value <= rounding * size else value**-0.5
    if not isinstance(value, arb):
        return inverse_roots(value, size)
    return arb(0) if value.mid() <= rounding * size else value.mid().rsqrt().mid()
