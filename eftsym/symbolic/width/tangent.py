"""The kernel and the NTK of a finite network together, to first order in 1/n.

Given the layer before, the neurons' values z_k are independent Gaussians, and the NTK between neurons k and l is
H_kl = δ_kl Θ̂ + ξ_kl. The rest ξ_kl is a centred quadratic form in the weights of those two neurons. By Wick's theorem
its two weights pair up with those of two z, which Stein's lemma turns into derivatives and which costs F/n; or with
those of another ξ, which costs B/n. Longer chains cost 1/n².
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, product
from math import prod

import sympy
from sympy import Expr, S, Symbol

from eftsym.network.layers import act
from eftsym.symbolic import rules
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.kernel import SHIFT, VERTEX, Average, Recursion
from eftsym.symbolic.width.moments import Index, cumulants_from, moments_from
from eftsym.symbolic.width.total_cumulance import Coefficient, next_coefficients

THETA, NTK_SHIFT, A, B, D, F = sympy.symbols("Theta shift A B D F")
WEIGHT_RATE, BIAS_RATE = sympy.symbols("lambda_W lambda_b", nonnegative=True)
OWN_NTK = Symbol("H")
"""H_kk, in a neuron's term."""

Mean = sympy.Function("Mean")
"""Mean(f, j_0, j_1, …) is the Gaussian average of a monomial f, differentiated j_c times in the input z^c."""

_INVERSE_WIDTH = Symbol("epsilon")


class FiniteLayer:
    """One layer, seen from a neuron with Gaussian inputs z^0, z^1, … and as many outputs.

    `outputs` and `slopes` are symbols for functions of those inputs. The two slopes are σ′ at the NTK's two points.
    The state has an entry for each pair c ≤ d of outputs, whose terms are `kernel_terms`, and last one for Θ̂.
    `crossed` is the matrix F: n E z_i^c z_j^d H_ij.
    """

    def __init__(
        self,
        outputs: Sequence[Symbol],
        slopes: tuple[Symbol, Symbol],
        kernel_terms: dict[tuple[int, int], Expr],
        ntk_term: Expr,
        crossed: dict[tuple[int, int], Expr],
    ) -> None:
        self._outputs, self._slopes, self._crossed = outputs, slopes, crossed
        self._pairs, self._terms = list(kernel_terms), [*kernel_terms.values(), ntk_term]
        self._cumulant = cumulants_from(cache(self._moment))

    def next_ntk(self) -> Expr:
        """At infinite width."""
        return self._mean(self._terms[-1].xreplace({OWN_NTK: THETA}))

    def next_coefficients(self, state: dict[Coefficient, Expr]) -> dict[Coefficient, Expr]:
        """Those of the state's means and covariances. One that is left out of `state` is 0."""
        derived = next_coefficients(len(self._terms), 1, lambda each: state.get(each, 0), self._response)
        return {each: sympy.expand(formula) for each, formula in derived.items()}

    def next_crossed(self, c: int, d: int) -> Expr:
        """The weights of z_i^c and z_j^d pair up with those of H_ij."""
        left, right = self._slopes
        return self._double_sum(self._outputs[c] * left, self._outputs[d] * right, 1)

    def next_off_diagonal(self) -> Expr:
        """B = n E H_ij², where the weights of the two factors pair up."""
        left, right = self._slopes
        return self._double_sum(left**2, right**2, 2)

    def _double_sum(self, left: Expr, right: Expr, power: int) -> Expr:
        """The limit of (C_W²/n) Σ_kl left(z_k) right(z_l) H_kl^power: n terms have k = l, and about n² have not."""
        same, apart = self._wick([left * right], [(0, 0)] * power), self._wick([left, right], [(0, 1)] * power)
        return sympy.expand(C_W**2 * (same.coeff(_INVERSE_WIDTH, 0) + apart.coeff(_INVERSE_WIDTH, 1)))

    def _response(self, index: Index, derivative: Index, power: int) -> Expr:
        formula = sympy.expand(self._cumulant(index)).coeff(_INVERSE_WIDTH, power).diff(THETA, derivative[-1])
        for pair, count in zip(self._pairs, derivative, strict=False):
            for _ in range(count):
                formula = self._price(formula, pair)
        return formula

    def _price(self, formula: Expr, pair: tuple[int, int]) -> Expr:
        """The derivative in a covariance: by the chain rule, and Price's theorem for each average."""
        parts = (formula.diff(mean) * self._differentiated(mean, pair) for mean in formula.atoms(Mean))
        return sympy.Add(*parts) / (2 if pair[0] == pair[1] else 1)

    def _moment(self, index: Index) -> Expr:
        term = sympy.Poly(prod(map(pow, self._terms, index)), OWN_NTK)
        return sympy.Add(*(self._wick([factor], [(0, 0)] * power) for (power,), factor in term.terms()))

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
                    pairings = (centred[0] == centred[1]) + (centred[0] == centred[1][::-1])
                    total += diagonal * _INVERSE_WIDTH * pairings * B * plain
        return sympy.expand(total)

    def _stein(self, factors: Sequence[Expr], entry: tuple[int, int]) -> Expr:
        def mean(neuron: int, inputs: tuple[int, int]) -> Expr:
            return self._mean(factors[neuron], [c for k, c in zip(entry, inputs, strict=True) if k == neuron])

        pairs = product(range(len(self._outputs)), repeat=2)
        return sympy.Add(*(self._crossed[pair] * prod(mean(k, pair) for k in range(len(factors))) for pair in pairs))

    def _mean(self, polynomial: Expr, inputs: Sequence[int] = ()) -> Expr:
        """Of its derivative in those inputs."""
        total, origin = S.Zero, [0] * len(self._outputs)
        for term in sympy.Add.make_args(sympy.expand(polynomial)):
            constant, monomial = term.as_independent(*self._outputs, *self._slopes, as_Add=False)
            is_constant = not monomial.free_symbols
            total += constant * (
                int(not inputs) if is_constant else self._differentiated(Mean(monomial, *origin), inputs)
            )
        return total

    def _differentiated(self, mean: Expr, inputs: Sequence[int]) -> Expr:
        monomial, *orders = mean.args
        return Mean(monomial, *(order + inputs.count(c) for c, order in enumerate(orders)))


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
    names = {(1, 0): SHIFT, (0, 1): NTK_SHIFT, (2, 0): VERTEX, (1, 1): D, (0, 2): A}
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
