"""The law to any number of digits, by double-exponential quadrature of κ_L in balls."""

import math
from collections.abc import Callable, Sequence

import sympy
from flint import arb

from eftsym.certify.balls import bits_for, precision
from eftsym.core.errors import UndecidedError
from eftsym.core.progress import tracked
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.sphere import d, recursion_step
from eftsym.theory.sphere.harmonics import angle_constant, dimension, multiplicity
from eftsym.theory.sphere.network import SphereNetwork

_MOST_HALVINGS = 14
_MOST_WORK = 3e7


def lost_digits(dim: int, lmax: int) -> int:
    """How many digits of κ_L the projection cancels."""
    return math.ceil(math.log10(dimension(lmax, dim)) / 2)


def wide_masses(network: SphereNetwork, dim: int, lmax: int, digits: int) -> list[arb]:
    """P(X = 0) − 1 and P(X = l) for l = 1…lmax, to `digits` digits of the network's scale. Radii are estimates."""
    needed = digits + lost_digits(dim, lmax)
    gap = network.wide_gap(needed)
    with precision(bits_for(needed + lost_digits(dim, lmax))):
        steps = _recursion_steps(dim, lmax)
        counts = [multiplicity(degree, dim) for degree in range(lmax + 1)]
        floors = [network.scale * arb(count).sqrt() * arb(10) ** -needed for count in counts]
        # With u = tanh y the density is c·sech^d y dy, and y = sinh(τ)/√d makes it fall doubly exponentially.
        # G_l is far above its typical size 1/√n out there, so the lost digits count twice.
        fall = arb(10) ** (arb(needed + lost_digits(dim, lmax) + 3) / dim)
        reach = math.asinh(float(fall.acosh()) * math.sqrt(dim))
        sums, changes = [arb(0)] * (lmax + 1), []
        previous: list[arb] = []
        for level in range(1, _MOST_HALVINGS):
            indices = range(level > 1, math.ceil(reach * 2**level) + 1, 1 + (level > 1))
            if len(indices) * (lmax + 30 * network.layers) > _MOST_WORK:
                break
            for index in tracked("Integrating in many digits", indices):
                terms = _terms(gap, arb(index) / 2**level, dim, steps)
                sums = [total + (term if index else term / 2) for total, term in zip(sums, terms, strict=True)]
            factor = angle_constant(dim) / 2**level
            masses = [-count * factor * total.mid() for count, total in zip(counts, sums, strict=True)]
            if previous:
                moves = zip(masses, previous, floors, strict=True)
                changes.append(max((abs(new - old) / floor).mid() for new, old, floor in moves))
                if changes[-1] < 1 or (len(changes) > 2 and changes[-1] ** 2 < changes[-2]):
                    return [mass + arb(0, 2 * floor) for mass, floor in zip(masses, floors, strict=True)]
            previous = masses
    raise UndecidedError("resolution", f"the quadrature did not reach {needed} digits within its limit of work")


def _recursion_steps(dim: int, lmax: int) -> list[tuple[arb, arb]]:
    """The first step is apart, because the general one is 0/0 there on the circle."""
    degree = sympy.Symbol("l")
    first, general = (evaluator(recursion_step(each), degree, d) for each in (0, degree))
    return [(general if n else first)(arb(n), arb(dim)) for n in range(lmax)]


def _terms(gap: Callable[[arb], arb], tau: arb, dim: int, steps: Sequence[tuple[arb, arb]]) -> list[arb]:
    """What the nodes ±τ add to the mean of (1 − κ_L) G_l, for each l."""
    y = tau.sinh() / arb(dim).sqrt()
    t = (2 / (1 + (2 * y).exp())).mid()
    weight = y.sech() ** dim * tau.cosh() / arb(dim).sqrt()
    near, far = gap(t).mid(), gap(2 - t).mid()
    weights, u = (weight * (near + far), weight * (near - far)), 1 - t
    values = [arb(0), arb(1)]
    for a, b in steps:
        values.append((a * u * values[-1] - b * values[-2]).mid())
    return [weights[degree % 2] * value for degree, value in enumerate(values[1:])]
