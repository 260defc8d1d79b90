"""How the spectral law scales with the depth L, from the expansion of the one-layer map κ at 1.

κ_L generates the size N of generation L of a branching process. Given that it survives, N over its scale tends to W.
At the angle ρ/√scale the gap 1 − u is t/scale with t = ρ²/2, so the Laplace transform of W is the limit kernel too.
"""

from functools import cache
from typing import NamedTuple

import sympy
from sympy import Expr, S

from eftsym.symbolic import depth
from eftsym.symbolic.depth import L

t, rho, a, gamma = sympy.symbols("t rho a gamma", positive=True)
_REST, _DEPTH = sympy.Dummy("rest", positive=True), sympy.Dummy("depth", positive=True)


class Loss(NamedTuple):
    """The leading term of κ(1 − t) − (1 − t) where κ′(1) = 1: factor·t^(1 + power), times ln(1/t) if it `has_log`."""

    factor: Expr
    power: Expr
    has_log: bool = False

    @property
    def expression(self) -> Expr:
        return self.factor * t ** (1 + self.power) * (sympy.log(1 / t) if self.has_log else 1)


class SparseLimit(NamedTuple):
    """`gap` is 1 − κ_L(1 − t), `population` the scale of N, and `complement` 1 − E exp(−tW)."""

    gap: Expr
    survival: Expr
    population: Expr
    complement: Expr
    mean: Expr
    """Of W."""


def sparse_limit(loss: Loss, rest: Expr = S.One) -> SparseLimit:
    """`rest` is 1 − Γb, by which the first dense layer multiplies the gap.

    >>> limit = sparse_limit(Loss(a, S.Half))
    >>> limit.survival, limit.population, kernel_of(limit.complement)
    (4/(L**2*a**2), L**2, -a**2*rho**2/(a*rho + 2*sqrt(2))**2 + 1)
    """
    # The gaps that matter are near 1/L, where ln(1/t) is ln L to leading order. That only speeds up the clock.
    values = {a: loss.factor, gamma: loss.power, _REST: rest, _DEPTH: L * sympy.log(L) if loss.has_log else L}
    return SparseLimit(*(part.xreplace(values) for part in _solved_flow()))


@cache
def _solved_flow() -> SparseLimit:
    """One layer changes a small gap little, so it follows dt/dL = −a·t^(1 + γ). Separate the variables."""
    layers = sympy.Dummy("layers", positive=True)
    clock = sympy.powsimp(sympy.integrate(-1 / t ** (1 + gamma), t, conds="none") / a)
    (gap_at,) = sympy.solve(clock - layers, t, check=False, simplify=False)
    gap = sympy.powdenest(gap_at.xreplace({layers: clock.xreplace({t: _REST * t}) + _DEPTH}))
    survival = sympy.expand_power_base(gap_at.xreplace({layers: _DEPTH}))  # Every wide angle starts the clock at 0.
    constant, decay = survival.as_independent(_DEPTH)
    # On the scale of the survival, the clock's start is in proportion to the depth, which then drops out.
    start = sympy.powdenest(sympy.expand_power_base(clock.xreplace({t: _REST * t * decay})) / _DEPTH)
    complement = sympy.powdenest(sympy.expand_power_base(gap_at.xreplace({layers: start + 1}) / constant))
    return SparseLimit(gap, survival, 1 / decay, complement, _REST / constant)


def kernel_of(complement: Expr) -> Expr:
    """φ(ρ), from 1 − E exp(−tW)."""
    gap = complement.xreplace({t: rho**2 / 2})
    if not gap.is_rational_function(rho):
        return 1 - gap
    return sympy.cancel(1 - gap) if gap.as_base_exp()[1] == -1 else 1 - sympy.together(gap)


def degree_scale(population: Expr, dim: int | None) -> Expr:
    """u^N has degrees near √N on a given sphere, and the degree N in the limit of high dimension, which is None."""
    if dim is None:
        return population
    base, exponent = population.as_base_exp()
    return base ** (exponent / 2)


def rough_loss(place: Expr, order: Expr, left: Expr, right: Expr) -> Loss:
    """What σ loses of E σ(X)σ(Y) where it holds left·h^order at place − h and right·h^order at place + h.

    The order lies above 1/2 and is at most 3/2. The loss is Parseval's integral of 1 − exp(−k²t) against the square
    of that term's Fourier transform, which is `strength`/|k|^(2·order + 2).

    >>> rough_loss(S.Zero, S.One, S.Zero, S.One).factor
    sqrt(2)/(3*pi)
    """
    strength = sympy.gamma(order + 1) ** 2 * (left**2 + right**2 - 2 * left * right * sympy.cos(sympy.pi * order))
    density, power = sympy.exp(-(place**2) / 2) / sympy.sqrt(2 * sympy.pi), order - S.Half
    # At the power 1, the pole of Γ cancels against that of κ″(1), and its residue 1/2 multiplies a logarithm.
    integral = S.Half if power == 1 else sympy.gamma(-1 - power)
    return Loss(density * strength * integral / (2 * sympy.pi), power, power == 1)


def linearising_series(order: int, rest: Expr, is_growing: bool) -> Expr:
    """To t^order, in c1, c2, …: the limit of 1 − κ_L(1 − t/c1^L) if c1 > 1, and else of (1 − κ_L(1 − t))/c1^L.

    These are 1 less Poincaré's function of κ, and Koenigs' function.
    """
    growths = (depth.high_disorder_growth if is_growing else depth.low_disorder_growth)(depth.amplitudes(order))
    return sympy.Add(*(-each.constant * rest**n * (-t) ** n / sympy.factorial(n) for n, each in enumerate(growths, 1)))
