"""The accuracy of a Gram matrix, estimated by taking a few of its pairs through the network again by quadrature."""

import math
from dataclasses import dataclass

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.core.progress import tracked
from eftsym.theory.dense.gram.block import correlations
from eftsym.theory.dense.gram.cells import TOLERANCE
from eftsym.theory.dense.gram.inputs import SET_UP
from eftsym.theory.dense.gram.layer import Layer
from eftsym.theory.dense.gram.network import Network, two_slopes
from eftsym.theory.dense.gram.plan import Plan
from eftsym.theory.dense.pairs.integrand import integrand
from eftsym.theory.numerics.arithmetic import Array

_MOST_PAIRS, _MOST_STEPS = 6, 200
_SAFETY = 4


@dataclass(frozen=True)
class Spot:
    """A pair at layer 0, the entries found for it, and the Cauchy–Schwarz bounds on them."""

    variances: tuple[float, float]
    gap: float
    found: Array
    bounds: Array


def spots(plan: Plan, matrices: tuple[Array, ...] | None) -> list[Spot]:
    """Pairs of the longest, shortest and typical inputs. Without `matrices`, the plan computes them again."""
    orders = [np.argsort(inputs.first, kind="stable") for inputs in (plan.first, plan.second)]
    ranks = [(-1, -2), (0, -1), (len(orders[0]) // 2, len(orders[1]) // 3), (0, 1), (-2, len(orders[1]) // 2), (1, 2)]
    pairs = dict.fromkeys((int(orders[0].take(a, mode="wrap")), int(orders[1].take(b, mode="wrap"))) for a, b in ranks)
    count = min(_MOST_PAIRS, 1 + _MOST_STEPS // (plan.network.depth + 1))
    return [_spot(plan, i, j, matrices) for i, j in list(pairs)[:count]]


def _spot(plan: Plan, i: int, j: int, matrices: tuple[Array, ...] | None) -> Spot:
    first, second = plan.first, plan.second
    found = (
        [float(part[i, j]) for part in matrices] if matrices else np.ravel(plan.tile(slice(i, i + 1), slice(j, j + 1)))
    )
    left, right = first.unit_vectors(np.array([i]))[0], second.unit_vectors(np.array([j]))[0]
    apart, opposed = np.square(left - right).sum() / 2, np.square(left + right).sum() / 2
    bounds = np.sqrt(first.last[i] * np.array([1, first.tangents[i]])) * np.sqrt(
        second.last[j] * np.array([1, second.tangents[j]])
    )
    variances = float(first.first[i]), float(second.first[j])
    return Spot(variances, float(apart if apart <= opposed else -opposed), np.array(found, float), bounds[: len(found)])


def errors(network: Network, sample: list[Spot]) -> list[float]:
    """For each matrix, the estimated error of an entry over the geometric mean of the two diagonal entries."""
    with SET_UP:
        misses = [
            np.abs(_again(network, spot)[: len(spot.found)] - spot.found) / np.where(spot.bounds > 0, spot.bounds, 1)
            for spot in tracked("Checking entries", sample)
        ]
    quadrature = 0.0 if two_slopes(network.activation) else integrand(network.activation).error
    floor = max(TOLERANCE, quadrature) * math.sqrt(1 + network.depth)
    return [float(f"{floor + _SAFETY * miss:.1e}") for miss in np.max(misses, axis=0)]


def _again(network: Network, spot: Spot) -> Array:
    (first, second), sign = spot.variances, -1 if network.parity < 0 and np.signbit(spot.gap) else 1
    gap = abs(spot.gap) if network.parity else spot.gap
    correlation = tangent = float(correlations(np.array([gap]))[0])
    for cw, cb in zip(network.cw[1:], network.cb[1:], strict=True):
        layer = Layer(network.activation, cw, cb, network.ntk)
        try:
            gap, slope = layer.step_by_quadrature(first, second, gap)
            following = layer.variance(first), layer.variance(second)
        except UndecidedError:  # Only a closed form reaches so far.
            gap, slope = layer.step(first, second, gap)
            following = layer.mapped_variance(first), layer.mapped_variance(second)
        first, second = (1.0, 1.0) if network.calibrated else following
        correlation = 1 - gap
        tangent = correlation + slope * tangent
    return sign * math.sqrt(first) * math.sqrt(second) * np.array([correlation, tangent])
