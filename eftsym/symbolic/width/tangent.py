"""The kernel and the NTK of a finite network together, to first order in 1/n.

Given the layer before, the neurons' values z_k are independent Gaussians, and the NTK between neurons k and l is
H_kl = δ_kl Θ̂ + ξ_kl. The rest ξ_kl is a centred quadratic form in the weights of those two neurons. By Wick's theorem
its two weights pair up with those of two z, which Stein's lemma turns into derivatives and which costs F/n; or with
those of another ξ, which costs B/n. Longer chains cost 1/n².
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from math import prod

import sympy
from sympy import Expr, S, Symbol

from eftsym.network.layers import act
from eftsym.symbolic import rules
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.kernel import SHIFT, VERTEX, Average, Recursion
from eftsym.symbolic.width.moments import Index, moments_from
from eftsym.symbolic.width.neuron import Mean, Neuron, Pair
from eftsym.symbolic.width.total_cumulance import Coefficient

THETA, NTK_SHIFT, A, B, D, F = sympy.symbols("Theta shift A B D F")
WEIGHT_RATE, BIAS_RATE = sympy.symbols("lambda_W lambda_b", nonnegative=True)
TRANSPOSED = Symbol("B_transposed")
"""n E H_ij H_ji, which for one input is B."""
OWN_NTK = Symbol("H")
"""H_kk, in a neuron's term."""

_INVERSE_WIDTH = Symbol("epsilon")


class FiniteLayer(Neuron):
    """A neuron with as many `outputs` as inputs, and the NTK beside the kernel: the state's last entry is Θ̂.

    The two `slopes` are σ′ at the NTK's two points. `crossed` is the matrix F, n E z_i^c z_j^d H_ij, less its zeros.
    `transposed` is TRANSPOSED where the two points differ.
    """

    def __init__(
        self,
        outputs: Sequence[Symbol],
        slopes: tuple[Symbol, Symbol],
        kernel_terms: Mapping[Pair, Expr],
        ntk_term: Expr,
        crossed: Mapping[tuple[int, int], Expr],
        transposed: Expr = B,
    ) -> None:
        super().__init__(len(outputs), [*outputs, *slopes], kernel_terms)
        self._outputs, self._slopes, self._crossed, self._transposed = outputs, slopes, crossed, transposed
        self._terms.append(ntk_term)
        self._by_power = cache(lambda index, power: sympy.expand(self._cumulant(index)).coeff(_INVERSE_WIDTH, power))

    def next_ntk(self) -> Expr:
        """At infinite width."""
        return self._mean(self._terms[-1].xreplace({OWN_NTK: THETA}))

    def next_crossed(self, c: int, d: int) -> Expr:
        """The weights of z_i^c and z_j^d pair up with those of H_ij."""
        left, right = self._slopes
        return self._double_sum(self._outputs[c] * left, self._outputs[d] * right, [(0, 1)])

    def next_off_diagonal(self) -> Expr:
        """B = n E H_ij², where the weights of the two factors pair up."""
        left, right = self._slopes
        return self._double_sum(left**2, right**2, [(0, 1)] * 2)

    def next_transposed(self) -> Expr:
        """n E H_ij H_ji, where they pair up crosswise."""
        left, right = self._slopes
        return self._double_sum(left * right, left * right, [(0, 1), (1, 0)])

    def own_variance(self) -> Expr:
        """n E ξ_ii², which H_ii adds to the variance A of Θ̂."""
        return self._wick([S.One], [(0, 0)] * 2).coeff(_INVERSE_WIDTH, 1)

    def _double_sum(self, left: Expr, right: Expr, entries: Sequence[tuple[int, int]]) -> Expr:
        """The limit of (C_W²/n) Σ_kl left(z_k) right(z_l) Π H: n terms have k = l, and about n² have not."""
        same, apart = self._wick([left * right], [(0, 0)] * len(entries)), self._wick([left, right], entries)
        return sympy.expand(C_W**2 * (same.coeff(_INVERSE_WIDTH, 0) + apart.coeff(_INVERSE_WIDTH, 1)))

    def _own_cumulant(self, index: Index, derivative: Index, power: int) -> Expr:
        formula = self._by_power(index, power)
        for _ in range(derivative[-1]):
            formula = sympy.Add(*(term * term.as_powers_dict()[THETA] / THETA for term in sympy.Add.make_args(formula)))
        return formula

    def _moment(self, index: Index) -> Expr:
        term = sympy.expand(prod(map(pow, self._terms, index)))
        return sympy.Add(*(self._wick([term.coeff(OWN_NTK, k)], [(0, 0)] * k) for k in range(index[-1] + 1)))

    def _wick(self, factors: Sequence[Expr], entries: Sequence[tuple[int, int]]) -> Expr:
        """E Π_k factors[k](z_k) Π H_kl over the entries (k, l), given the layer before."""
        total, plain = S.Zero, prod(map(self._mean, factors))
        for count in range(3):
            for chosen in combinations(range(len(entries)), count):
                diagonal = prod(THETA * int(k == m) for place, (k, m) in enumerate(entries) if place not in chosen)
                centred = [entries[place] for place in chosen]
                if count == 0:
                    total += diagonal * plain
                elif count == 1:
                    total += diagonal * _INVERSE_WIDTH * self._stein(factors, centred[0])
                else:
                    first, second = centred
                    pairings = B * int(first == second) + self._transposed * int(first == second[::-1])
                    total += diagonal * _INVERSE_WIDTH * pairings * plain
        return sympy.expand(total)

    def _stein(self, factors: Sequence[Expr], entry: tuple[int, int]) -> Expr:
        def mean(neuron: int, inputs: tuple[int, int]) -> Expr:
            return self._mean(factors[neuron], [c for k, c in zip(entry, inputs, strict=True) if k == neuron])

        neurons = range(len(factors))
        return sympy.Add(*(cost * prod(mean(k, pair) for k in neurons) for pair, cost in self._crossed.items()))


def neuron_terms(values: Expr, slopes: Expr) -> tuple[Expr, Expr]:
    """What one neuron adds to the kernel and to Θ̂: the block's rule, with its products σσ and σ′σ′ for averages."""
    a, b = rules.A, rules.B
    block = rules.weighted(rules.rule(act(), rules.INPUT), C_W, rules.C_B, WEIGHT_RATE, BIAS_RATE)
    own = {rules.product(a, b): values, rules.slopes(a, b): slopes, rules.INPUT.ntk(a, b): OWN_NTK}
    return block.covariance(a, b).xreplace(own), block.ntk(a, b).xreplace(own)


@cache
def ntk_recursion() -> Recursion:
    """For one input: Θ, the terms in 1/n of the means of K̂ and H_ii, and V, A, B, D and F.

    >>> ntk_recursion().formulas[B]
    B*C_W**2*s_1_0**2 + C_W**2*Theta**2*s_1_0**2 + C_W**2*Theta**2*s_2_0
    """
    value, slope = sympy.symbols("sigma sigma_prime")
    kernel_term, ntk_term = neuron_terms(value**2, slope**2)
    layer = FiniteLayer([value], (slope, slope), {(0, 0): kernel_term}, ntk_term, {(0, 0): F})
    names: dict[Index, Symbol] = {(1, 0): SHIFT, (0, 1): NTK_SHIFT, (2, 0): VERTEX, (1, 1): D, (0, 2): A}
    derived = layer.next_coefficients({Coefficient(index, 1): symbol for index, symbol in names.items()})
    formulas = {THETA: layer.next_ntk(), **{names[each.cumulant]: formula for each, formula in derived.items()}}
    formulas |= {B: layer.next_off_diagonal(), F: layer.next_crossed(0, 0)}
    averages: dict[Symbol, Average] = {}

    def cumulant(index: Index, derivatives: int = 0) -> Symbol:
        average = Average(index[0], index[1], int(derivatives))
        averages[average.symbol] = average
        return average.symbol

    def in_cumulants(monomial: Expr, order: int) -> Expr:
        """Then what cancels, as in E σ⁴ − (E σ²)², does so before any number is put in."""
        if monomial == value * slope:  # It is half the derivative of σ².
            return in_cumulants(value**2, order + 1) / 2
        index = tuple(int(sympy.degree(monomial, each)) // 2 for each in (value, slope))
        assert not order or sum(index) == 1, "only a mean is differentiated at this order"
        return 2 ** (order // 2) * cumulant(index, order // 2) if order else moments_from(cumulant)(index)

    formulas = {symbol: sympy.expand(formula.replace(Mean, in_cumulants)) for symbol, formula in formulas.items()}
    return Recursion(formulas, sorted(averages.values()))
