"""A node's rule for two inputs that have the same variance and mean at every node, as the points of a sphere do.

The new covariance is then a polynomial in the correlations of the node's inputs, whose coefficients need one input
alone. It is kept as its terms, because weighted sums and products have forms in 1 − κ in which nothing cancels.

>>> from eftsym.network.layers import layer_norm
>>> from eftsym.symbolic.nodes import node_rule
>>> equal_rule(node_rule(layer_norm(), (False,))).terms
{(0,): first0**2*q0, (): -first0**2*first1**2}
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import sympy
from flint import arb, ctx

from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.nodes import SLOPES, NodeRule, inverse_root, numbered

_ROUNDED_BITS = 32


class Point(NamedTuple):
    """One input after a node. `own` are the numbers that `EqualRule.ntk` takes first."""

    variance: arb
    mean: arb
    parts: Sequence[arb]
    """What each term adds to the variance."""
    own: Sequence[arb]


class EqualRule:
    """`terms` has the coefficient of each product of correlations, by the numbers of the inputs in it.

    Of an activation's rule only `ntk` has a meaning here: the rest is the Dual's.
    """

    def __init__(self, rule: NodeRule) -> None:
        self._rule, self._features = rule, numbered("first", len(rule.features))
        self._point = *rule.constants, *numbered("q", rule.arity), *numbered("m", rule.arity)
        covariances, variances = numbered("K", rule.arity), numbered("q", rule.arity)
        same = dict(zip(numbered("second", len(rule.features)), self._features, strict=True))
        covariance = rule.covariance.xreplace(same | {k: q * k for k, q in zip(covariances, variances, strict=True)})
        self.terms = {
            tuple(number for number, power in enumerate(powers) for _ in range(power)): coefficient
            for powers, coefficient in sympy.Poly(covariance, *covariances).terms()
        }
        arguments = *rule.constants, *self._features, *covariances, *numbered("T", rule.arity), SLOPES
        self.ntk: Callable[..., arb] = evaluator(rule.ntk.xreplace(same), *arguments)
        """Θ′, from a point's `own`, the inputs' covariances, their NTKs, and E σ′σ′."""
        self._evaluate_features = [
            (each.func == inverse_root, evaluator(each.args if each.func == inverse_root else each, *self._point))
            for each in rule.features
        ]

    def at(self, constants: Sequence[arb], variances: Sequence[arb], means: Sequence[arb]) -> Point:
        """In midpoints at the working precision."""
        point = *constants, *variances, *means
        features = [_inverse_root(*run(*point)) if is_root else run(*point) for is_root, run in self._evaluate_features]
        mean, *parts = (arb(each).mid() for each in self._mean_and_parts(*point, *features))
        return Point(sum(parts, arb(0)).mid(), mean, parts, [*constants, *features])

    @cached_property
    def _mean_and_parts(self) -> Callable[..., Sequence[arb]]:
        mean = self._rule.mean.xreplace(dict(zip(self._rule.features, self._features, strict=True)))
        return evaluator((mean, *self.terms.values()), *self._point, *self._features)


def _inverse_root(value: arb, size: arb) -> arb:
    """As `nodes.inverse_roots`, in any precision."""
    return value.mid().rsqrt().mid() if value.mid() > size * arb(2) ** (_ROUNDED_BITS - ctx.prec) else arb(0)


equal_rule = cache(EqualRule)
