"""The first moments of the eigenvalues of JJᵀ at infinite width, where J takes layer 0 to the last layer."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import arb
from sympy import Expr

from eftsym.activation.activation import Activation
from eftsym.certify.balls import ball, precision
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.wide import INFINITY, UNDEFINED, ZERO, wide
from eftsym.symbolic.bell import numbered
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.jacobian import coefficients_of, moments_of, weight_coefficients
from eftsym.theory.signal.propagation import BITS, Flow, relative_error, wide_constant

ORDER = 4


class Moments(NamedTuple):
    """Wide numbers, with their estimated relative errors. A moment is NaN where an average is out of reach.

    `infinite_from` is the order of the first one that diverges.
    """

    values: list[arb]
    errors: list[float]
    infinite_from: int | None = None


def jacobian_moments(activation: Activation, cw: Sequence[Expr], flow: Flow, weights: str) -> Moments:
    """Each layer is a factor C_W σ′² at its own variance, and one for its matrix."""
    if any(weight == 0 for weight in cw[: len(flow.states) - 1]):
        return Moments([ZERO] * ORDER, [0.0] * ORDER)
    with precision(BITS):
        layers = _slope_moments(activation, flow)
        if any(layer[0].is_zero() for layer in layers):
            has_underflowed = any(error.variance >= 1 for error in flow.errors[:-1])
            return Moments([ZERO] * ORDER, [float(has_underflowed)] * ORDER)
        finite = next((k for k in range(ORDER) if not all(layer[k].is_finite() for layer in layers)), ORDER)
        found = _of_product([layer[:finite] for layer in layers], cw, weights) if finite else []
        infinite = next((k for k in range(ORDER) if any(layer[k] == INFINITY for layer in layers)), ORDER)
        values = [*map(wide, found), *(UNDEFINED if k < infinite else INFINITY for k in range(finite, ORDER))]
        errors = [_error(each) for each in found] + [0.0] * (ORDER - finite)
        return Moments(values, errors, infinite + 1 if infinite < ORDER else None)


def _error(value: arb) -> float:
    return relative_error(value.rad(), value.mid()) if value.is_finite() else 1.0


def _slope_moments(activation: Activation, flow: Flow) -> list[list[arb]]:
    """E σ′², E σ′⁴, … at each layer but the last."""
    means, known, layers = dual_of(activation).power_means({(0, k): 0 for k in range(1, ORDER + 1)}), {}, []
    for layer in tracked("Following the Jacobian", range(len(flow.states) - 1)):
        variance, drift = flow.states[layer].variance, 0.0 if flow.is_exact else flow.errors[layer].variance
        key = variance.man_exp() if variance.is_finite() else None, drift
        if key not in known:
            known[key] = [value for value, *_ in means.moments(variance, drift).values()]
        layers.append(known[key])
    return layers


def _of_product(layers: list[list[arb]], cw: Sequence[Expr], weights: str) -> list[arb]:
    order = len(layers[0]) if layers else ORDER
    transform = evaluator(coefficients_of(order), *numbered("r", order, 2))
    mean, sums = arb(1), [len(layers) * ball(each) for each in weight_coefficients(weights, order - 1)]
    for weight, (first, *higher) in zip(cw, layers, strict=False):
        mean *= wide_constant(weight) * first
        own = transform(*(moment / first**k for k, moment in enumerate(higher, 2)))
        sums = [total + each for total, each in zip(sums, own, strict=True)]
    unknowns = numbered("c", order - 1)
    values = dict(zip(unknowns, sums, strict=True))
    return [mean**k * ball(moment, values) for k, moment in enumerate(moments_of(unknowns), 1)]
