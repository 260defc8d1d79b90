from decimal import Decimal

import numpy as np
import pytest
import sympy
from flint import arb
from sympy import sqrt

from eftsym.network.layers import act, add, conv, dense, layer_norm, residual, serial
from eftsym.symbolic import normalised as n
from eftsym.symbolic import rules
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.rules import C_B, C_W, INPUT, A, B, State, rule, unknown


def coordinates(state):
    """The gap, the rise and the tangent, by their definitions."""
    size = sqrt(state.covariance(A, A)) * sqrt(state.covariance(B, B))
    return 1 - state.covariance(A, B) / size, 1 + state.covariance(A, B) / size, state.ntk(A, B) / size


def is_identity(difference):
    """With each sum under a root taken as a square, the difference is a rational function that cancels."""
    r1, r2, s1, s2, bias = sympy.symbols("r1 r2 s1 s2 bias", positive=True)
    roots = {n.Q1: s1**2, n.Q2: s2**2, rules.product(A, A): r1**2, rules.product(B, B): r2**2, C_B: bias**2}
    return sympy.simplify(difference.xreplace(roots)) == 0


BEFORE = dict(zip((n.GAP, n.RISE, n.TANGENT), coordinates(INPUT), strict=True))
SHARES = {n.W1: n.WEIGHT_SHARE, n.B1: n.BIAS_SHARE}
SHARES |= {n.W2: n.WEIGHT_SHARE.xreplace({n.Q1: n.Q2}), n.B2: n.BIAS_SHARE.xreplace({n.Q1: n.Q2})}


def test_the_normalised_dense_layer_is_the_rule():
    tangent = n.DENSE_TANGENT.xreplace({n.CORRELATION: 1 - n.DENSE_GAP})
    for form, defined in zip((n.DENSE_GAP, n.DENSE_RISE, tangent), coordinates(rule(dense(), INPUT)), strict=True):
        assert is_identity(form.xreplace(BEFORE | SHARES) - defined)
        assert not is_identity(form.xreplace({n.B2: n.B1}).xreplace(BEFORE | SHARES) - defined)


def test_the_normalised_correlation_is_the_rule():
    correlation = n.DENSE_CORRELATION.xreplace({n.VALUE: 1 - n.GAP})
    assert is_identity((correlation + n.DENSE_GAP - 1).xreplace(SHARES))


def test_the_normalised_activation_is_the_rule():
    gap, _, tangent = coordinates(rule(act(), INPUT))
    assert is_identity(n.ACT_GAP - gap)
    assert is_identity(n.ACT_TANGENT.xreplace(BEFORE | {n.PAIR_SLOPE: n.ACT_SLOPE}) - tangent)


@pytest.mark.parametrize("kind", [float, Decimal, arb, lambda value: np.full(1, value)])
def test_a_tiny_gap_keeps_its_digits_in_every_kind_of_number(kind):
    shares = evaluator((n.WEIGHT_SHARE, n.BIAS_SHARE), C_W, C_B, n.Q1)(kind(2.0), kind(1.0), kind(1.5))
    gap = evaluator(n.DENSE_GAP, n.GAP, n.W1, n.W2, n.B1, n.B2)(kind(1e-20), shares[0], shares[0], shares[1], shares[1])
    assert type(gap) is type(kind(1.0))
    assert float(np.ravel(gap)[0]) == pytest.approx(0.75e-20, rel=1e-10, abs=0)


def test_the_rules_give_the_kernels_of_explicit_weights():
    """With σ(z) = z², the averages are Wick's. The NTK is the sum of the squared gradients, weighed by the rates."""
    first, last = dense(1.5, 0.2, weight_rate=0.7, bias_rate=2), dense(0.8, 0.3, weight_rate=3)
    inputs, width = np.array([[1.0, 0.5], [-0.3, 1.2]]), 1_000_000
    normal = np.random.default_rng(0).standard_normal
    z = inputs @ normal((2, width)) * np.sqrt(first.cw / 2) + normal(width) * np.sqrt(first.cb)
    backward = 2 * z * normal(width) * np.sqrt(last.cw / width)
    products = z[0] ** 2 @ z[1] ** 2 / width
    ntk = last.cb + last.weight_rate * products
    ntk += (first.bias_rate + first.weight_rate * inputs[0] @ inputs[1] / 2) * (backward[0] @ backward[1])

    given = State(lambda a, b: inputs[a[0] - 1] @ inputs[b[0] - 1] / 2, lambda a, b: 0, None)
    hidden = rule(first, given)
    k = hidden.covariance
    wick = {rules.product(A, B): k(A, A) * k(B, B) + 2 * k(A, B) ** 2, rules.slopes(A, B): 4 * k(A, B)}
    output = rule(serial(act(), last), hidden)
    assert float(output.ntk(A, B).xreplace(wick)) == pytest.approx(ntk, rel=0.02)
    assert float(output.covariance(A, B).xreplace(wick)) == pytest.approx(last.cb + last.cw * products, rel=0.02)


def test_the_state_carries_means_branches_and_positions():
    normed = rule(serial(act(), layer_norm()), INPUT)
    assert normed.ntk(A, A).diff(INPUT.ntk(A, A)) == rules.SLOPE / (rules.SECOND - rules.average(A) ** 2)

    assert rule(residual(act(), dense()), INPUT).covariance(A, A) == n.Q1 + C_B + C_W * rules.SECOND
    joined = rule(add(dense(), dense()), INPUT, unknown("b"))
    assert joined.covariance(A, A).has(2 * INPUT.mean(A) * unknown("b").mean(A))

    convolved = rule(conv(3, cw=2, cb=0), INPUT).covariance(A, B)
    assert convolved == 2 * rules.mixed(sympy.Symbol("conv"), INPUT.covariance(A, B))
