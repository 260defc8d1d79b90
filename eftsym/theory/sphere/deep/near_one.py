"""The one-layer map κ near 1, which decides how the spectral law scales with the depth."""

from functools import cached_property

import sympy
from sympy import Expr, S

from eftsym.activation.activation import Activation
from eftsym.activation.pieces import Piece
from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import Enclosed, Means, kernel_derivatives
from eftsym.symbolic.expansions import Expander, NoLawError, monomial
from eftsym.symbolic.spectral_limit import Loss, rough_loss
from eftsym.theory.signal.regime import decide

_READABLE_LENGTH = 80
_EXPANDED_POWERS = 3


class NearOne:
    """Its constants are formulas in `means`."""

    def __init__(self, activation: Activation, bias: Expr, digits: int = limits.DOUBLE_DIGITS) -> None:
        if bias == 1 or activation.structure.is_constant:
            raise InputError("constant", "the field is a random constant, so X_L = 0 at every depth")
        self.activation, self.bias, self.rest = activation, bias, 1 - bias
        self.regime = decide(activation, bias, digits).regime
        self.means = Means(activation, digits)

    def __reduce__(self) -> tuple[object, ...]:
        return NearOne, (self.activation, self.bias, self.means.digits)

    @property
    def is_on_integers(self) -> bool:
        """Whether X_L, given that it is not 0, has a limit with no scaling."""
        return self.regime == "low-disorder" or self.activation.structure.is_affine

    @property
    def excess(self) -> Expr:
        """1 − κ(1 − t) is κ′(1)·t up to a relative t^excess, logarithms aside. It is positive if κ′(1) is finite."""
        return min(self.activation.roughness - S.Half, S.One)

    @cached_property
    def slope(self) -> Expr:
        """κ′(1), which must be finite."""
        return S.One if self.regime == "sparse" else self.derivatives(1)[0]

    def derivatives(self, order: int) -> list[Expr]:
        """Those of κ′(1), κ″(1), … that are finite."""
        return [*map(_with_few_gammas, kernel_derivatives(self.means, self.bias, order))]

    @cached_property
    def loss(self) -> Loss:
        """In the sparse regime."""
        order = self.activation.roughness
        if order > 3 * S.Half:
            return Loss(self.derivatives(2)[1] / 2, S.One)
        pieces = self.activation.resolved
        losses = [
            rough_loss(place, order, _coefficient(left, place, -1, order), _coefficient(right, place, 1, order))
            for point, left, right in zip(self.activation.breakpoints, pieces, pieces[1:], strict=False)
            if point.roughness == order and (place := point.point.exact) is not None
        ]
        total = sympy.Add(*(each.factor for each in losses))
        return losses[0]._replace(factor=_with_few_gammas(self.rest * total / self.means.mean(lambda sigma: sigma**2)))

    def readable(self, constant: Expr) -> Expr:
        """Its closed form if that is short, and else certified decimals."""
        is_short = not constant.has(Enclosed) and len(str(constant)) <= _READABLE_LENGTH
        return constant if is_short else self.means.in_decimals(constant)


def _with_few_gammas(constant: Expr) -> Expr:
    return sympy.gammasimp(constant) if constant.has(sympy.gamma) else constant


def _coefficient(piece: Piece, place: Expr, side: int, order: Expr) -> Expr:
    """Of h^order in σ(place + side·h)."""
    expander = Expander(_EXPANDED_POWERS)
    try:
        found = expander.of(piece.expression, {x: expander.plus(monomial(0, place), monomial(1, side))})
    except NoLawError as error:
        raise UndecidedError("singularity", f"the limit law is not known, since {error.message}") from None
    return found.terms.get(order, S.Zero)
