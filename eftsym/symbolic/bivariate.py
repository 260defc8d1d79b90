"""The bivariate normal distribution function, as a SymPy function."""

from collections.abc import Callable, Sequence

import sympy
from flint import acb, arb
from sympy import Expr, S

from eftsym.certify.balls import AnalyticBalls, ball, rational, sharpened
from eftsym.certify.orthant import orthant
from eftsym.certify.program import translate

_MOST_EXTRA_BITS = 1 << 13


def normal_cdf(z: Expr) -> Expr:
    """Φ, written with erf."""
    return (1 + sympy.erf(z / sympy.sqrt(2))) / 2


class Phi(sympy.Function):
    """Φ as one factor, while terms are collected. `with_erf` removes it."""

    nargs = 1

    @classmethod
    def eval(cls, z: Expr) -> Expr | None:
        return S.Half if z == 0 else None


def with_erf(expression: Expr) -> Expr:
    """Each Φ stays one factor, whose half joins the term's number."""
    doubled = {each: 1 + sympy.erf(each.args[0] / sympy.sqrt(2)) for each in expression.atoms(Phi)}
    return expression.xreplace({each: sympy.Mul(S.Half, twice, evaluate=False) for each, twice in doubled.items()})


class Phi2(sympy.Function):
    """Φ₂(h, k, r) = P(X < h, Y < k) for standard normal X and Y of correlation r.

    >>> Phi2(0, 0, S.Half), Phi2(1, -1, S.Half).evalf(20)
    (1/3, 0.15487295185860278754)
    """

    nargs = 3

    @classmethod
    def eval(cls, h: Expr, k: Expr, r: Expr) -> Expr | None:
        if S.NegativeInfinity in (h, k):
            return S.Zero
        if S.Infinity in (h, k):
            return normal_cdf(k if h is S.Infinity else h)
        if r == 0:
            return normal_cdf(h) * normal_cdf(k)
        if h == 0 and k == 0:
            return sympy.Rational(1, 4) + sympy.asin(r) / (2 * sympy.pi)
        if r == 1 and (order := _order(h, k)) is not None:
            return normal_cdf(h if order else k)
        if r == -1 and (order := _order(h, -k)) is not None:
            return S.Zero if order else normal_cdf(h) - normal_cdf(-k)
        return None

    def fdiff(self, argindex: int = 1) -> Expr:
        h, k, r = self.args
        sine = sympy.sqrt(1 - r**2)
        if argindex == 3:
            return sympy.exp(-(h**2 - 2 * r * h * k + k**2) / (2 * (1 - r**2))) / (2 * sympy.pi * sine)
        own, other = (h, k) if argindex == 1 else (k, h)
        return sympy.exp(-(own**2) / 2) / sympy.sqrt(2 * sympy.pi) * normal_cdf((other - r * own) / sine)

    def _eval_is_real(self) -> bool | None:
        return all(each.is_real for each in self.args) or None

    def _eval_evalf(self, precision: int) -> Expr | None:
        if not all(each.is_number and each.is_real for each in self.args) or abs(self.args[2]) > 1:
            return None

        def enclose() -> arb:
            return orthant(*map(_rounded, self.args))

        value = sharpened(enclose, precision, 4 * precision + _MOST_EXTRA_BITS)
        if value.rel_accuracy_bits() < precision:
            return None
        return sympy.Float(rational(value), precision=precision)


def _order(first: Expr, second: Expr) -> bool | None:
    """Whether first ≤ second, if that is known. Where they may be equal, either answer serves."""
    difference = second - first
    return True if difference.is_nonnegative else False if difference.is_nonpositive else None


def _rounded(number: Expr) -> arb:
    return ball(number.xreplace({each: sympy.Rational(each) for each in number.atoms(sympy.Float)}))


class _KernelBalls(AnalyticBalls):
    def __init__(self, tails: bool) -> None:
        self.functions = AnalyticBalls.functions | {"Phi2": lambda h, k, r: acb(orthant(h.real, k.real, r.real, tails))}


def in_balls(formulas: Sequence[Expr], *variables: sympy.Symbol, tails: bool = True) -> Callable[..., list[arb]]:
    """Real formulas that may hold Φ₂, as a function of balls at the present working precision.

    Without `tails`, a tiny Φ₂ is only bounded.
    """
    sums = sympy.Tuple(*formulas).atoms(sympy.Add)
    in_erfc = {each: tail for each in sums if (tail := _as_tail(each)) is not None}
    run = translate(_KernelBalls(tails), [formula.xreplace(in_erfc) for formula in formulas], *variables)
    return lambda *arguments: [value.real for value in run(*map(acb, arguments))]


def _as_tail(total: Expr) -> Expr | None:
    """A multiple of 1 ± erf in erfc, which does not cancel."""
    number, rest = total.as_coeff_Add()
    weight, function = rest.as_coeff_Mul()
    if not isinstance(function, sympy.erf) or abs(weight) != abs(number):
        return None
    return number * sympy.erfc(-weight / number * function.args[0], evaluate=False)
