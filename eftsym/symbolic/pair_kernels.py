"""The kernel of one layer in closed form, for activations that the Gaussian rules cover."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.certify.balls import ball, sharpened
from eftsym.certify.equality import is_zero
from eftsym.symbolic.bivariate import Phi, Phi2, with_erf
from eftsym.symbolic.cases import Piece, Sample
from eftsym.symbolic.fractions import factored
from eftsym.symbolic.gathering import DEVIATIONS, balanced, gathered, q1, q2, u
from eftsym.symbolic.sides import Split, facing, split
from eftsym.symbolic.stein import LARGEST_SIZE, gaussian_mean
from eftsym.symbolic.steps import jumps, masses, slopes, stepped
from eftsym.symbolic.terms import NoRule, Terms
from eftsym.symbolic.tidying import tidy

__all__ = ["PairKernel", "pair_kernel", "q1", "q2", "u"]


@dataclass(frozen=True)
class PairKernel:
    """For centred Gaussians X, Y of variances `q1`, `q2` and correlation `u`, where `assumptions` hold.

    `pair` is E σ(X)σ(Y). `derivative_pair` is the same for σ′, in which a jump of σ counts as a Dirac mass.
    `kappa` and `slope` are κ(u) and κ′(1) without bias. `terms` is σ in the normal form.
    """

    pair: Expr
    derivative_pair: Expr
    kappa: Expr
    slope: Expr
    second_moment: Expr
    assumptions: tuple[Boolean, ...]
    terms: Terms
    sample: Sample
    """Values of the parameters at which the kinks lie as assumed."""
    is_open: bool = False
    """Whether the formulas need |u| < 1, as those with the Φ₂ of two kinks do."""
    at_minus_one: tuple[Expr | None, Expr | None] = (None, None)
    """κ(−1) and κ′(−1) of a kernel that `is_open`, each if it was found."""


def pair_kernel(
    expression: Expr, largest: int = LARGEST_SIZE, is_continuous: bool | None = None, bivariate: bool = True
) -> PairKernel | None:
    """The kernel of a formula in x, or None where no rule applies or a parameter is named u, q1 or q2.

    It is None too if the result would have more than about `largest` monomials, or needs Φ₂ and may not be `bivariate`.
    Unless the caller knows whether the formula `is_continuous`, a proof is sought within a time limit.

    >>> from eftsym.core.vocabulary import x
    >>> pair_kernel(sympy.sign(x)).kappa
    2*asin(u)/pi
    >>> pair_kernel(sympy.Heaviside(x - 1)).pair
    Phi2(-1/sqrt(q1), -1/sqrt(q2), u)
    """
    if {symbol.name for symbol in expression.free_symbols} & {u.name, q1.name, q2.name}:
        return None
    try:
        found = split(expression)
        if not bivariate and any(kink != 0 for kink in found.kinks):
            return None
        return _Derivation(found, largest, bivariate).kernel(is_continuous)
    except NoRule:
        return None


class _Derivation:
    def __init__(self, found: Split, largest: int, bivariate: bool) -> None:
        self.split, self.largest, self.bivariate = found, largest, bivariate

    def kernel(self, is_continuous: bool | None) -> PairKernel:
        pieces, sample = self.split.pieces, self.split.sample
        terms = stepped(pieces, sample)
        assumptions = [*self.split.assumptions, *_convergence(terms)]
        heights = {} if is_continuous else jumps(pieces)
        if is_continuous is None:
            heights = {place: height for place, height in heights.items() if _is_jump(height)}
        if heights and not any(map(self.split.rules_out_zero, heights.values())):
            assumptions.append(sympy.Ne(next(iter(heights.values())), 0))
        pair = self._pair(terms)
        derivative_pair = self._pair(stepped(slopes(pieces), sample, like=pieces) | masses(heights))
        is_open = bool(self.split.kinks) and pair.has(Phi2)
        second_moment = self._in_positive_sums(self._at_one(pair, pieces))
        if second_moment == 0:
            raise NoRule
        slope = sympy.oo if heights else factored(self._at_one(derivative_pair, slopes(pieces)) / second_moment)
        unit_pair = self._unit_pair(terms) if pair.has(Phi2) else _at_unit_variance(pair)
        return PairKernel(
            pair=self._finished(gathered(pair)),
            derivative_pair=self._finished(gathered(derivative_pair)),
            kappa=self._finished(gathered(unit_pair, second_moment)),
            slope=self._finished(self._in_positive_sums(slope)),
            second_moment=self._finished(second_moment),
            assumptions=tuple(assumptions),
            terms=terms,
            sample=sample,
            is_open=is_open,
            at_minus_one=self._at_minus_one(second_moment, not heights) if is_open else (None, None),
        )

    def _finished(self, formula: Expr) -> Expr:
        return balanced(with_erf(formula)) if self.bivariate else formula

    def _in_positive_sums(self, positive: Expr) -> Expr:
        """Factoring gives a sum of means either sign. Here each has the one that makes it positive at the sample."""
        number, factors = positive.as_coeff_mul()
        flipped = []
        for base, power in (each.as_base_exp() for each in factors):
            is_mean = base.is_Add and power.is_Integer and base.has(Phi)
            sign = -1 if is_mean and ball(with_erf(base).xreplace(self.split.sample)) < 0 else 1
            number *= sign**power
            flipped.append((sign * base) ** power)
        rest = sympy.Mul(*flipped)
        if flipped == list(factors):
            return positive
        return sympy.Mul(number, rest, evaluate=False) if rest.is_Add and number != 1 else number * rest

    def _pair(self, terms: Terms) -> Expr:
        first, second = DEVIATIONS
        covariance = [[first**2, u * first * second], [u * first * second, second**2]]
        products = [(terms[a] * terms[b], (a, b)) for a, b in product(terms, terms)]
        return gaussian_mean(products, covariance, self.largest, self.bivariate)

    def _unit_pair(self, terms: Terms) -> Expr:
        """At equal variances the two orders of a product are one."""
        products = [((1 + (a != b)) * terms[a] * terms[b], (a, b)) for a, b in combinations_with_replacement(terms, 2)]
        return gaussian_mean(products, [[S.One, u], [u, S.One]], self.largest, self.bivariate)

    def _at_one(self, pair: Expr, pieces: Sequence[Piece]) -> Expr:
        if pair.has(Phi2):
            return self._mean([piece._replace(expression=piece.expression**2) for piece in pieces])
        return factored(tidy(_at_unit_variance(pair).xreplace({u: S.One})))

    def _at_minus_one(self, second_moment: Expr, is_continuous: bool) -> tuple[Expr | None, Expr | None]:
        """From E σ(Z)σ(−Z) and E σ′(Z)σ′(−Z)."""
        if (faces := facing(self.split)) is None:
            return None, None
        own, mirrored = [piece for piece, _ in faces], [piece._replace(expression=other) for piece, other in faces]

        def ratio(left: Sequence[Piece], right: Sequence[Piece], sign: int) -> Expr:
            pieces = [a._replace(expression=a.expression * b.expression) for a, b in zip(left, right, strict=True)]
            return self._finished(factored(sign * self._mean(pieces) / second_moment))

        return ratio(own, mirrored, 1), ratio(slopes(own), slopes(mirrored), -1) if is_continuous else None

    def _mean(self, pieces: Sequence[Piece]) -> Expr:
        products = [(weight, [shape]) for shape, weight in stepped(pieces, self.split.sample).items()]
        return factored(gaussian_mean(products, [[S.One]], self.largest, self.bivariate))


def _is_jump(height: Expr) -> bool:
    if is_zero(height):
        return False
    if height.is_number and sharpened(lambda: ball(height), 1).contains(0):
        raise NoRule  # It is neither proven to jump, nor proven not to.
    return True


def _convergence(terms: Terms) -> list[Boolean]:
    """When E σ² is finite, for terms that may grow like exp(x²)."""
    rates = dict.fromkeys(shape.quadratic for shape in terms if not shape.quadratic.is_nonpositive)
    if any((1 - 4 * rate).is_positive is False for rate in rates):
        raise NoRule
    return [sympy.Gt(1 - 4 * rate * variance, 0) for rate in rates for variance in (q1, q2)]


def _at_unit_variance(pair: Expr) -> Expr:
    unit = pair.xreplace(dict.fromkeys(DEVIATIONS, S.One))
    return tidy(unit.replace(sympy.exp, lambda exponent: sympy.exp(factored(exponent))))
