"""Where the variance ends up under a block's map q ↦ F(q)."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb
from sympy import Expr, S

from eftsym.certify.balls import GUARD_BITS, precision, rational
from eftsym.gaussian.dual import SECOND_MOMENT, dual_of
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import Probe, Scan, narrowed
from eftsym.symbolic.expansions import NoLawError
from eftsym.symbolic.limit_laws import stays_beside
from eftsym.theory.signal.slope_growth.average_terms import FIRST_BITS, Average, Q, enclosure, law_of, located, sign

_FIRST_STEPS = 24
_PROVEN_STEPS = 40
_FAR = 2.0**44
_STEP = 1e-4


class Limit(NamedTuple):
    """`value` may be 0 or ∞. Unless it `is_proven`, only doubles show that the variance gets there."""

    value: Expr
    is_proven: bool = True


def variance_limit(image: Expr, start: Expr, is_exact: bool, proves: bool) -> Limit:
    """`image` is F(Q). Unless the start `is_exact`, it is itself a limit. `proves` allows slow proofs."""
    if not (rate := sympy.cancel(image.diff(Q))).has(Q):
        offset, side = sympy.cancel(image - rate * Q), sign(rate - 1)
        if side < 0:
            return Limit(offset / (1 - rate) if sign(offset) else S.Zero)
        if side or sign(offset):
            return Limit(sympy.oo)
    if _is_positive(image - Q):
        return Limit(sympy.oo)
    if not (direction := sign(image.xreplace({Q: start}) - start)):
        if not is_exact:
            raise NoLawError("one repeat ends at a fixed point of the next")
        return Limit(start)
    if _is_positive(Q - image):
        return Limit(S.Zero)
    doubles = _Doubles(image, sympy.lambdify(Q, image, "numpy", docstring_limit=0, cse=True))
    place = doubles.limit(float(enclosure(start, FIRST_BITS)), direction)
    if place in (0, np.inf):
        return Limit(sympy.oo if place else S.Zero, proves and _leaves(image, start, 1 if place else -1))
    chi = float(doubles.image(place * (1 + _STEP)) - doubles.image(place * (1 - _STEP))) / (2 * _STEP * place)
    if not -1 < chi < 1:
        raise NoLawError("the variance has no attracting fixed point")
    root = located(partial(_fixed_point, image, place, chi), positive=True)
    return Limit(root, proves and _is_reached(image, start, root, chi, doubles))


def _is_positive(formula: Expr) -> bool:
    above, below = sympy.fraction(sympy.together(formula))
    return bool(sympy.expand(above).is_positive and sympy.expand(below).is_positive)


@dataclass(frozen=True)
class _Doubles:
    formula: Expr
    image: Callable[..., Array]

    @property
    def noise(self) -> float:
        return max([1e-14, *(4 * dual_of(term.activation).noise for term in self.formula.atoms(Average))])

    def limit(self, variance: float, direction: int) -> float:
        """Some steps, and then the next fixed point in the direction of travel."""
        with np.errstate(all="ignore"):
            for _ in range(_FIRST_STEPS):
                before, variance = variance, float(self.image(np.float64(variance)))
                if not variance >= 0:
                    raise NoLawError("the variance leaves the range of doubles")
                direction = int(np.sign(variance - before)) if abs(variance / before - 1) > self.noise else direction
                if variance > _FAR**4 or variance < _FAR**-4:
                    return np.inf if variance > 1 else 0.0
        # The scan starts a little behind, since the variance may have arrived.
        scan = Scan(self, self._growth, variance * 0.99**direction, direction)
        root = next(scan.roots(), None)
        if root is None and scan.stopped:
            raise NoLawError(scan.stopped.message)
        return root.variance if root else np.inf if direction > 0 else 0.0

    def _growth(self, variances: Array) -> Array:
        """The search ends where the laws of the averages take over."""
        found, is_near = np.zeros(len(variances)), abs(np.log(variances)) < np.log(_FAR)
        if is_near.any():
            found[is_near] = self.image(variances[is_near]) / variances[is_near] - 1
        return found


def _fixed_point(image: Expr, place: float, chi: float, bits: int) -> arb:
    """A proven change of sign of F(q) − q, near its `place` in doubles. `chi` is the slope of F there."""
    failure = NoLawError("the fixed point of the variance cannot be enclosed")

    def rise(at: arb) -> arb:
        return enclosure((image - Q).xreplace({Q: rational(at)}), bits)

    def probe(guess: arb) -> Probe:
        for shift in (0, 0.5, -0.5):
            if (at := (guess + shift * tolerance).mid()) > 0 and not (value := rise(at)).contains(0):
                return Probe(at, value.mid())
        raise failure

    with precision(bits + GUARD_BITS):
        residual = rise(arb(place))
        tolerance = (8 * residual.rad() / (1 - chi) + place * arb(2) ** -bits).mid()
        reach = 8 * abs(residual.mid()) / (1 - chi) + tolerance
        low, high = probe(place - reach), probe(place + reach)
        if not low.value > 0 > high.value:
            raise failure
        low, high = narrowed(probe, (low, high), 0, tolerance)
        return low.place.union(high.place)


def _is_reached(image: Expr, start: Expr, root: Expr, chi: float, doubles: _Doubles) -> bool:
    """Whether the map contracts around the root, and enclosures of the orbit get there."""
    centre, rate = enclosure(root, FIRST_BITS), sympy.factor(image.diff(Q))
    radii = (centre.mid() * (1 - abs(chi)) / divisor for divisor in (4, 12, 50, 1000))
    contracts = (r for r in radii if abs(enclosure(rate, FIRST_BITS, {Q: centre + arb(0, r)})) < 1)
    with suppress(NoLawError, StopIteration), precision(2 * FIRST_BITS):
        radius, variance = next(contracts), enclosure(start, FIRST_BITS)
        rough = float(variance)
        for _ in range(_PROVEN_STEPS):
            rough = float(doubles.image(rough))
        for _ in range(_PROVEN_STEPS + 1 if abs(rough - centre) < radius else 0):
            if abs(variance - centre) < radius:
                return True
            variance = enclosure(image, FIRST_BITS, {Q: variance})
    return False


def _leaves(image: Expr, start: Expr, side: int) -> bool:
    """Whether F(q) − q has this sign from the start on, since each E σ² is on that side of a line through 0."""
    terms = {term for term in image.atoms(Average) if term.kind == SECOND_MOMENT}
    ahead = start * (1 + sympy.Dummy(nonnegative=True)) ** side if start.is_Rational else Q

    def is_proven_by(factors: dict[type[Average], Expr]) -> bool:
        def bounded(term: Average) -> Expr:
            return factors[term.func] * term.args[0] * (1 + sympy.Dummy(positive=True)) ** side

        rise = image.replace(lambda node: node.func in factors, bounded) - Q
        return (
            all(factor.is_positive for factor in factors.values())
            and _is_positive(side * rise.xreplace({Q: ahead}))
            and all(stays_beside(each.activation, factor, side) for each, factor in factors.items())
        )

    # A loose bound is easier to prove, where it is enough.
    slacks = (S(2) ** -side, S.One)
    return any(is_proven_by({term.func: _linear_bound(term, side) * slack for term in terms}) for slack in slacks)


def _linear_bound(term: Average, side: int) -> Expr:
    """The smaller (1) or the larger (−1) of the limits of E σ²/v at 0 and at ∞."""
    limits = [S.Zero] if side < 0 else []
    for end in (-1, 1):
        with suppress(NoLawError):
            limits.append(law_of(term.activation, SECOND_MOMENT, end, 3).terms.get(S(-2 * end), S.Zero))
    return (min if side > 0 else max)(limits, default=S.Zero)
