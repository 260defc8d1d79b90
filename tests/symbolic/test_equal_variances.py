"""The rules at equal variances, against the general rule of the same layer."""

import pytest
import sympy

from eftsym.network import layers
from eftsym.network.arguments import depth
from eftsym.symbolic import rules
from eftsym.symbolic.equal_variances import formulas_of, input_symbols
from eftsym.symbolic.rules import A, B, State

BRANCHES = [layers.identity()] * 3


@pytest.mark.parametrize(
    "layer",
    [
        layers.dense(1 / depth, 0.5, weight_rate=3),
        layers.dense(),
        layers.layer_norm(eps=depth),
        layers.rms_norm(),
        layers.scale(-2),
        *(join(*BRANCHES) for join in (layers.add, layers.concat, layers.multiply)),
    ],
    ids=str,
)
def test_the_tangent_is_the_derivative_of_the_covariance(layer):
    inputs, step = input_symbols(3 if isinstance(layer, layers.Join) else 1), sympy.Symbol("step")

    def state(variance, _, mean, tangent):
        return State(lambda a, b: variance if a == b else variance + step * tangent, lambda a, b: 0, lambda a: mean)

    after, found = rules.rule(layer, *(state(*each) for each in inputs)), formulas_of(layer, len(inputs))
    expected = after.covariance(A, A), after.mean(A), after.covariance(A, B).diff(step).subs(step, 0)
    for ours, theirs in zip((found.variance, found.mean, found.tangent), expected, strict=True):
        assert sympy.cancel(ours - theirs) == 0
