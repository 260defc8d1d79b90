"""Φ and φ, which pages show where formulas hold erf and a Gaussian's exponential."""

from itertools import combinations_with_replacement

import sympy
from sympy import Expr, S

from eftsym.render.layout import Named, rewritten
from eftsym.symbolic.bivariate import Phi2, normal_cdf
from eftsym.symbolic.fractions import Field

_SAME_NUMBER = 1e-9


class _Normal(Named):
    def _eval_evalf(self, precision: int) -> Expr | None:
        """SymPy would look the name up in mpmath, whose phi is the golden ratio."""
        return in_erf(self)._eval_evalf(precision) if self.is_number else None


class Phi(_Normal):
    """The standard normal distribution function."""


class phi(_Normal):
    """Its density."""


class ScaledPhi(_Normal):
    """exp(z²/2) Φ(z), which is what an exponential piece of an activation averages to. It is shown by a name."""

    longest_argument = 0


def scaled_in_full(z: Expr) -> Expr:
    return sympy.exp(z**2 / 2) * Phi(z)


def in_erf(expression: Expr) -> Expr:
    """The same value, in functions that SymPy knows.

    >>> in_erf(2 * Phi(sympy.sqrt(2)) - 1)
    erf(1)
    """
    for shown, meant in (
        (ScaledPhi, scaled_in_full),
        (Phi, normal_cdf),
        (phi, lambda z: sympy.exp(-(z**2) / 2) / sympy.sqrt(2 * sympy.pi)),
    ):
        expression = expression.replace(shown, meant)
    return expression


def deviate(error_function: Expr) -> Expr:
    """The z of erf(z/√2)."""
    return sympy.Add(*(sympy.sqrt(2) * term for term in sympy.Add.make_args(error_function.args[0])))


def unsigned(z: Expr) -> Expr:
    """The same one of z and −z, for both."""
    return -z if z.could_extract_minus_sign() else z


class Densities:
    """Finds φ(z) and φ(z)φ(w) among exponentials, for the z and w at which a formula takes erf or Φ₂."""

    def __init__(self, formula: Expr) -> None:
        places = {deviate(each) for each in formula.atoms(sympy.erf, sympy.erfc)}
        places |= {z for each in formula.atoms(Phi2) for z in each.args[:2]}
        symbols = sorted(formula.free_symbols, key=str)
        self._point = {symbol: sympy.Float(0.9 / (1.37 + index) ** 0.5) for index, symbol in enumerate(symbols)}
        rooted = {power.base for power in formula.atoms(sympy.Pow) if power.base.is_Symbol and not power.exp.is_Integer}
        self._squares = {symbol: sympy.Dummy(positive=True) ** 2 for symbol in rooted}
        ordered = sorted({unsigned(z) for z in places} - {S.Zero}, key=sympy.default_sort_key)
        self._halves = {z: self._number(z) ** 2 / 2 for z in ordered}
        self._found: dict[tuple[Expr, int], tuple[Expr, ...]] = {}

    def term(self, factors: Expr) -> Expr:
        """A product, with φ for its exponential if it also has the power of π that φ brings."""
        exponential = next((each for each in sympy.Mul.make_args(factors) if isinstance(each, sympy.exp)), None)
        most = min(int(-2 * factors.as_powers_dict().get(S.Pi, 0)), 2) if exponential is not None else 0
        if exponential is None or most < 1:
            return factors
        if (key := (exponential.args[0], most)) not in self._found:
            self._found[key] = self._places(*key)
        densities = [sympy.sqrt(2 * S.Pi) * phi(z) for z in self._found[key]]
        return sympy.Mul(factors.xreplace({exponential: S.One}), *densities) if densities else factors

    def _places(self, exponent: Expr, most: int) -> tuple[Expr, ...]:
        """Numbers at one point propose them, and algebra confirms them."""
        value = self._number(exponent)
        for count in range(1, most + 1):
            for places in combinations_with_replacement(self._halves, count):
                if abs(value + sum(self._halves[z] for z in places)) < _SAME_NUMBER * abs(value):
                    rest = (exponent + sympy.Add(*(z**2 / 2 for z in places))).xreplace(self._squares)
                    if not Field([rest])(rest) or sympy.expand(sympy.numer(sympy.together(rest))) == 0:
                        return places
        return ()

    def _number(self, expression: Expr) -> complex:
        value = expression.xreplace(self._point).n()
        return complex(value) if value.is_number else complex("nan")


def written_out(expression: Expr) -> Expr:
    """Without `ScaledPhi`."""
    return rewritten(expression, lambda node: scaled_in_full(*node.args) if isinstance(node, ScaledPhi) else None)
