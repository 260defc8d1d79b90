"""The expansion in 1/n against ReLU's exact moments, and an operator's vertex against sampled operators."""

import math
from functools import cache

import numpy as np
from sympy import Rational, S

from eftsym.api.propagate import propagate
from eftsym.checks.statistics import vertex_terms
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.operators import FourierStack, of_variance, step
from eftsym.papers.problems.evidence import (
    Curve,
    Plot,
    against_samples,
    at_infinite_width,
    exactly,
    extrapolation_in_words,
    given,
    widths,
)
from eftsym.render.report import Table
from eftsym.symbolic.bell import composition_derivatives

_ORDERS, _MOMENT, _DEPTH = (1, 2, 3, 4), 5, 3
"""The fifth moment holds every cumulant that the fourth order has."""
_WIDTHS, _SLOPE_TOLERANCE = [100, 300, 1000, 3000, 10_000], 0.1
_POINTS, _KMAX, _LAYERS, _WIDTH = 8, 2, 3, 32


@cache
def exact_moment(power: int, width: int, depth: int) -> Rational:
    """E K̂^power for critical ReLU. A layer multiplies K̂ by 2χ²/n, with a degree of freedom for each active neuron.

    >>> exact_moment(2, 10, 1)
    3/2
    """
    total, ways = 0, 1
    for active in range(width + 1):
        total += ways * math.prod(range(active, active + 2 * power, 2))
        ways = ways * (width - active) // (active + 1)
    return Rational(total * 2**power, 2**width * width**power) ** depth


def _remainders(order: int) -> list[float]:
    """At each width, the exact moment less the one that the cumulants of this order give."""
    found, remainders = given(propagate("relu", cw=2, depth=_DEPTH, order=order).cumulants), []
    for width in _WIDTHS:
        cumulants = [S.One] + [S.Zero] * (_MOMENT - 1)
        for key, by_layer in found.items():
            rank, power = map(int, key.split("_"))
            cumulants[rank - 1] += Rational(by_layer[-1]) / width**power
        moment = composition_derivatives([S.One] * _MOMENT, cumulants)[-1]  # Of exp, and the generating function.
        remainders.append(float(abs(exact_moment(_MOMENT, width, _DEPTH) - moment)))
    return remainders


def _vertices(networks: int, run: Run) -> list[Curve]:
    """Over K², which is the vertex of a Gaussian field, or half of it at f = 0."""
    band, layers = step(_POINTS, _KMAX), np.arange(_LAYERS + 1)
    operator = FourierStack("relu", 2 * band, of_variance(1, band))
    found = operator.analysed(_LAYERS, vertex=True, seed=run.seed, threads=run.threads).layers
    squares = np.array([layer.kernel**2 for layer in found])[:, : _KMAX + 1]
    theory, errors = (
        np.array([getattr(layer, key)[: _KMAX + 1] for layer in found]) / squares for key in ("vertex", "vertex_error")
    )
    terms = [
        vertex_terms(operator.sample(_LAYERS, width, networks, run, stream=width)["kernel"], width)[..., : _KMAX + 1]
        / squares
        for width in widths(_WIDTH)
    ]
    return [
        Curve(
            f"f = {f}", layers, theory[:, f], at_infinite_width(*(each[..., f] for each in terms)), None, errors[:, f]
        )
        for f in range(_KMAX + 1)
    ]


def _exhibit(run: Run) -> Exhibit:
    networks, rates, slopes = 2000 if run.quick else 20000, [], []
    for order in _ORDERS:
        remainders = _remainders(order)
        expected = remainders[-1] * (_WIDTHS[-1] / np.array(_WIDTHS)) ** (order + 1)
        rates.append(Curve(f"N = {order}", _WIDTHS, expected, exactly(remainders)))
        slopes.append(math.log(remainders[-1] / remainders[-2], _WIDTHS[-1] / _WIDTHS[-2]))
    plots = [
        Plot("What remains after order N", ("width $n$", rf"error in $\mathrm{{E}}\,\hat K^{_MOMENT}$"), rates, "xy"),
        Plot("An operator's vertex", ("layer", "$U(f, f)/K(f)^2$"), _vertices(networks, run)),
    ]
    rows = [
        (order, f"{curve.evidence[-1].mean:.3g}", -order - 1, f"{slope:.3f}")
        for order, curve, slope in zip(_ORDERS, rates, slopes, strict=True)
    ]
    return against_samples(
        plots,
        networks,
        f"After the orders {_ORDERS[0]} to {_ORDERS[-1]}, the error falls as n to the powers "
        f"{', '.join(f'{slope:.2f}' for slope in slopes)}.",
        f"Left: critical ReLU networks of depth {_DEPTH}. Markers are the differences from the exact moment, and lines "
        "have the slope −(N + 1) and pass through the last marker. Right: U = n Var P, where P is a mode's power, in "
        f"ReLU operators on {_POINTS} points. Layer 0 is Gaussian. Lines are the theory, and markers are means ± s.e. "
        f"over {extrapolation_in_words(networks, _WIDTH)}.",
        f"Slopes are taken between the two largest widths, and must be within {_SLOPE_TOLERANCE} of the expected ones.",
        Table(rows, ("Order N", f"Error at n = {_WIDTHS[-1]}", "Expected slope", "Slope")),
        holds=all(abs(slope + order + 1) < _SLOPE_TOLERANCE for order, slope in zip(_ORDERS, slopes, strict=True)),
    )


PROBLEM = Problem(
    "correlations",
    "open problem: higher correlations",
    _exhibit,
    question="What are the correlations beyond the kernel, which make a finite network's field non-Gaussian?",
    answer="They are the cumulants of the sample kernel K̂: its k-th is the vertex of 2k points. For dense networks on "
    "one input, propagate derives them all, order by order in 1/n. For operators, fno gives the four-point "
    "vertex.",
    command=("propagate", "tanh", "--depth", "8", "--order", "4"),
    remains="operators have the first order only, and the vertex at equal wavenumbers. The higher orders are for one "
    "input of a dense network. The series need not converge, and is of use while L/n is small.",
)
