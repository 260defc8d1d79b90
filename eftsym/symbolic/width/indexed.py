"""The recursion of the kernel and the NTK for any inputs, in index notation, to first order in 1/n.

Each term is linear in one tensor of the state, whose indices are summed against derivatives in the inputs. So the
engine runs with a single input, which stands for any, and its derivatives are then given their indices in turn.
"""

from functools import cache

import sympy
from sympy import Expr, Symbol

from eftsym.symbolic.width.neuron import Mean
from eftsym.symbolic.width.tangent import (
    BIAS_RATE,
    NTK_SHIFT,
    OWN_NTK,
    THETA,
    TRANSPOSED,
    A,
    B,
    FiniteLayer,
    neuron_terms,
)
from eftsym.symbolic.width.total_cumulance import Coefficient

FREE = sympy.symbols("a b c d")
SUMMED = sympy.symbols("mu nu rho tau")
OUTPUTS, SLOPES = sympy.symbols("sigma_a:d"), sympy.symbols("slope_1:3")
"""σ at the inputs of the free indices, and σ′ at the NTK's two."""
OMEGA = Symbol("Omega")

Bracket = sympy.Function("Bracket")
"""Bracket(f, μ, ν, …) is the Gaussian average of ∂_μ ∂_ν … f."""
m, V, D, F = sympy.symbols("m V D F", cls=sympy.Function)
_RANKS = {m: 2, V: 4, D: 2, F: 2}


def omega() -> Expr:
    """What a neuron adds to Θ through its weights. σ_a and σ_b are here at the NTK's two inputs."""
    return _terms(*OUTPUTS[:2])[1].xreplace({OWN_NTK: THETA}) - BIAS_RATE


@cache
def indexed_recursion() -> dict[Expr, Expr]:
    """From each entry of the state to its next value. Every index in SUMMED is summed over the inputs."""
    (first, ntk_term), (second, _), fixed = _terms(*OUTPUTS[:2]), _terms(*OUTPUTS[2:]), Symbol("fixed")
    ntk_term += OMEGA - omega().xreplace({THETA: fixed})  # Derivatives in Θ̂ do not fall on the Θ inside Ω.
    layer = FiniteLayer([*OUTPUTS, OMEGA], SLOPES, {(0, 0): first, (1, 1): second}, ntk_term, {(0, 0): F()}, TRANSPOSED)
    state = {(1, 0, 0): m(), (2, 0, 0): V(), (0, 0, 1): NTK_SHIFT, (1, 0, 1): D(), (0, 0, 2): A}
    derived = layer.next_coefficients({Coefficient(index, 1): symbol for index, symbol in state.items()})
    outputs = {
        (1, 0, 0): m(*FREE[:2]),
        (1, 1, 0): V(*FREE),
        (0, 0, 1): NTK_SHIFT,
        (1, 0, 1): D(*FREE[:2]),
        (0, 0, 2): A,
    }
    formulas = {THETA: layer.next_ntk()} | {entry: derived[Coefficient(index, 1)] for index, entry in outputs.items()}
    formulas |= {
        F(*FREE[:2]): layer.next_crossed(0, 1),
        B: layer.next_off_diagonal(),
        TRANSPOSED: layer.next_transposed(),
    }
    return {
        entry: sympy.Add(*map(_with_indices, sympy.Add.make_args(sympy.expand(formula.xreplace({fixed: THETA})))))
        for entry, formula in formulas.items()
    }


def _terms(left: Symbol, right: Symbol) -> tuple[Expr, Expr]:
    return neuron_terms(left * right, sympy.Mul(*SLOPES))


def _with_indices(term: Expr) -> Expr:
    """F's first index belongs to the neuron with the first slope. The other tensors are symmetric where it matters."""
    constant, averages = term.as_independent(Mean, as_Add=False)
    means = [mean for mean, power in averages.as_powers_dict().items() if mean != 1 for _ in range(power)]
    unused = iter(SUMMED)
    brackets = [
        Bracket(mean.monomial, *(next(unused) for _ in range(mean.orders[0])))
        for mean in sorted(means, key=lambda each: (not each.has(SLOPES[0]), each.has(OMEGA), str(each)))
    ]
    return sympy.Mul(
        constant.xreplace({tensor(): tensor(*SUMMED[:rank]) for tensor, rank in _RANKS.items()}), *brackets
    )
