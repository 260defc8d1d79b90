"""Gaussian means as parts of formulas: closed forms where the rules find them, and certified numbers otherwise."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import sympy
from flint import arb
from sympy import Expr, S

from eftsym.activation.activation import Activation, analyse
from eftsym.certify.balls import GUARD_BITS, ball, ball_scalar, bits_for, exact_scalar, precision
from eftsym.core.errors import EftsymError, UndecidedError
from eftsym.core.scalar import Scalar
from eftsym.core.vocabulary import x
from eftsym.symbolic.bell import derivative
from eftsym.symbolic.cases import Sample
from eftsym.symbolic.expectations import expectation
from eftsym.symbolic.fractions import factored
from eftsym.symbolic.sides import sample_values, split
from eftsym.symbolic.terms import NoRule

Integrand = Callable[[Expr], Expr]
"""From σ on a piece, to a function of x."""

_EFFORTS = (1, 2, 3)
_CHECK_BITS = 40
_CHECK_SCALES = (S.One, sympy.Rational(1, 16))
_SPARE_BITS = 24
_SHORT_FRACTION = 12


class Enclosed(sympy.Dummy):
    """Stands in a formula for a mean that has no closed form."""


def scaled(formula: Expr, variance: Expr) -> Activation:
    """x ↦ σ(√variance · x)."""
    return analyse(formula.xreplace({x: sympy.sqrt(variance) * x}))


@dataclass(frozen=True)
class Hermite:
    """The integrand σ(x) He_order(x)."""

    order: int

    def __call__(self, sigma: Expr) -> Expr:
        return sigma * sympy.hermite_prob_poly(self.order, x)


def closed_means(
    formula: Expr, variance: Expr, integrands: Sequence[Integrand], may_assume: bool = False
) -> list[Expr] | None:
    """The mean of each integrand for x ↦ σ(√variance · x), in the variance and any free parameters; or None.

    With `may_assume`, it is enough that they hold in the case that `split` takes, which the caller must state.
    """
    deviation = S.One if variance == 1 else sympy.Dummy("deviation", positive=True)
    known, sample = _pieces(formula, may_assume)
    pieces = [(e.xreplace({x: deviation * x}), low / deviation, high / deviation) for e, low, high in known]
    means = []
    for integrand in integrands:
        mean = expectation([(integrand(sigma), low, high) for sigma, low, high in pieces]) if pieces else None
        if mean is None:
            return None
        means.append(mean if variance == 1 else mean.xreplace({deviation: sympy.sqrt(variance)}))
    return means if _agree(formula, variance, integrands, means, sample) else None


def _agree(formula: Expr, variance: Expr, integrands: Sequence[Integrand], means: list[Expr], sample: Sample) -> bool:
    """Whether certified quadrature confirms the closed forms, at the first sample values where it converges."""
    usual = sample_values((formula.free_symbols | variance.free_symbols) - {x})
    for scale in _CHECK_SCALES if usual else (S.One,):
        values = {symbol: scale * value for symbol, value in usual.items()} | sample
        try:
            enclosures = enclose_all(
                scaled(formula.xreplace(values), variance.xreplace(values)), integrands, _CHECK_BITS
            )
        except EftsymError:
            continue
        with precision(8 * _CHECK_BITS):
            closed = [ball(mean.xreplace(values)) for mean in means]
            return all(a.is_finite() and a.overlaps(b) for a, b in zip(closed, enclosures, strict=True))
    return False


def enclose_all(activation: Activation, integrands: Collection[Integrand], bits: int) -> list[arb]:
    return activation.enclose(lambda sigma, _: [integrand(sigma) for integrand in integrands], bits)


def _pieces(formula: Expr, may_assume: bool) -> tuple[list[tuple[Expr, Expr, Expr]], Sample]:
    """None unless they are known exactly. If that takes an assumption, also values of the parameters that meet it."""
    if formula.free_symbols - {x}:
        try:
            found = split(formula)
        except NoRule:
            return [], {}
        if found.assumptions:
            return list(found.pieces) if may_assume else [], found.sample
        return list(found.pieces), {}
    activation = analyse(formula)
    pieces = [(piece.expression, piece.low.exact, piece.high.exact) for piece in activation.pieces]
    return pieces if activation.has_exact_pieces else [], {}


class Means:
    """The means of one activation, and the values of formulas built from them."""

    def __init__(self, activation: Activation, digits: int) -> None:
        self.activation, self.digits = activation, digits
        self._integrands: dict[Enclosed, Integrand] = {}
        self._balls: dict[int, dict[sympy.Symbol, arb]] = {}

    def mean(self, integrand: Integrand) -> Expr:
        """A closed form, or else an `Enclosed` symbol."""
        if isinstance(integrand, Hermite) and self.activation.structure.parity == -((-1) ** integrand.order):
            return S.Zero
        if closed := closed_means(self.activation.expression, S.One, [integrand]):
            return closed[0]
        return self.enclosed(integrand)

    def enclosed(self, integrand: Integrand) -> Expr:
        """With no search for a closed form."""
        symbol = Enclosed("mean")
        self._integrands[symbol] = integrand
        self._balls.clear()
        return symbol

    def enclosure(self, constant: Expr) -> arb:
        """With the digits asked for, unless it is too near zero for that."""
        wanted = bits_for(self.digits)
        for effort in _EFFORTS:
            bits = effort * (wanted + _SPARE_BITS)
            known = self._known(bits) if constant.has(Enclosed) else {}
            with precision(4 * bits):
                value = ball(constant, known)
            if value.rel_accuracy_bits() >= wanted - GUARD_BITS // 2:
                break
        if not value.is_finite():
            raise UndecidedError("precision", f"a divisor of the formula cannot be told from zero at {bits} bits")
        return value

    def scalar(self, constant: Expr) -> Scalar:
        if constant.has(Enclosed):
            return ball_scalar(self.enclosure(constant), self.digits, self.activation.enclosure_kind)
        return exact_scalar(constant, self.digits)

    def in_decimals(self, formula: Expr) -> Expr:
        """The formula with each of its constants, short fractions aside, as a decimal whose digits are certified."""
        if formula.is_Rational and len(str(formula)) <= _SHORT_FRACTION:
            return formula
        variables = [symbol for symbol in formula.free_symbols if not isinstance(symbol, Enclosed)]
        if not variables:
            return sympy.Float(ball_scalar(self.enclosure(formula), self.digits).text, self.digits)
        if formula.is_Mul:
            constant, rest = formula.as_independent(*variables)
            return sympy.Mul(self.in_decimals(constant), *map(self.in_decimals, sympy.Mul.make_args(rest)))
        return formula.func(*map(self.in_decimals, formula.args)) if formula.args else formula

    def _known(self, bits: int) -> dict[Expr, arb]:
        if bits not in self._balls:
            balls = enclose_all(self.activation, self._integrands.values(), bits)
            self._balls[bits] = dict(zip(self._integrands, balls, strict=True))
        return self._balls[bits]


def kernel_derivatives(means: Means, bias: Expr, order: int) -> list[Expr]:
    """Those of c_n = κ^(n)(1), n = 1…order, that are finite, by Price's theorem."""
    orders = [n for n in range(order + 1) if n < means.activation.roughness + S.Half]
    second, *others = (means.mean(partial(_squared_derivative, n)) for n in orders)
    return [factored((1 - bias) * mean / second) for mean in others]


def _squared_derivative(order: int, sigma: Expr) -> Expr:
    return derivative(sigma, order) ** 2
