"""How a Gaussian average behaves as the variance v tends to 0 (side −1) or to ∞ (side 1), from the ends of σ."""

from collections.abc import Callable
from functools import lru_cache

import sympy
from sympy import Expr, S

from eftsym.activation.activation import Activation
from eftsym.activation.pieces import Piece, find_pieces
from eftsym.certify.signs import recorded_assumptions
from eftsym.core.budget import within
from eftsym.core.errors import EftsymError
from eftsym.core.vocabulary import x
from eftsym.symbolic.expansions import BEYOND_ALL, Expander, Expansion, NoLawError, monomial
from eftsym.symbolic.origin import half_moment

Integrand = Callable[[Expr, Expr], Expr]
"""From σ and σ′."""

_JUST_BELOW = sympy.Rational(1, 16)
"""What a logarithm takes from the order of a remainder."""
_SECONDS = 0.7
_HIGHEST_DEGREE = 12


def mean_law(
    activation: Activation, integrand: Integrand, side: int, span: int, area: Callable[[Expansion], Expr]
) -> Expansion:
    """In t = √v near 0, and in t = 1/√v far out.

    There, what σ does near the origin adds a term in t, whose factor `area` gives from the terms before it.

    >>> from eftsym.activation.activation import analyse
    >>> mean_law(analyse(sympy.tanh(x)), lambda value, slope: value**2, -1, 3, lambda _: S.NaN)
    Expansion(terms={2: 1, 4: -2}, order=5)
    """
    expander = Expander(span)
    if side > 0 and len(activation.pieces) == 1 and (drift := activation.structure.drift):
        return _without_waves(activation.expression, drift.slope, integrand, expander)
    ends = (
        expander.of(integrand(piece.stable, piece.derivative), {x: monomial(-side, sign)})
        for sign, piece in zip((-1, 1), _ends(activation, side), strict=True)
    )
    total = expander.plus(*ends)
    terms = {p: c * half_moment(-side * p) for p, c in total.terms.items() if side < 0 or p < 1}
    if side < 0:
        return Expansion(terms, total.order)
    decay = min([*(p for p in total.terms if p >= 1), total.order])
    if decay <= 1:
        return Expansion(terms, min(decay, 1 - _JUST_BELOW))
    order = min(decay, 3 - _JUST_BELOW)
    return Expansion({**terms, S.One: area(Expansion(terms, order))}, order)


def _without_waves(sigma: Expr, slope: Expr, integrand: Integrand, expander: Expander) -> Expansion:
    """For a straight line plus waves, whose share of a mean is exponentially small."""
    line = sympy.Dummy("line", real=True)
    whole = integrand(sympy.expand_mul(sigma - slope * x) + slope * line, sigma.diff(x))
    still, moving = sympy.expand(whole.rewrite((sympy.sin, sympy.cos), sympy.exp)).as_independent(x, as_Add=True)
    waves = (factor for term in sympy.Add.make_args(moving) for factor in sympy.Mul.make_args(term) if factor.has(x))
    if not all(isinstance(wave, sympy.exp) and wave.args[0].diff(x).is_imaginary for wave in waves):
        raise NoLawError("the waves of the activation are no finite sum of sines")
    terms = sympy.Poly(still, line).terms()
    moments = ((-S(power), 2 * factor * half_moment(S(power))) for (power,), factor in terms if power % 2 == 0)
    return expander.gathered(((power, sympy.re(factor)) for power, factor in moments), BEYOND_ALL)


def _ends(activation: Activation, side: int) -> tuple[Piece, Piece]:
    pieces = activation.pieces
    if side < 0:
        return activation.structure.beside_origin
    if not activation.is_complete:
        raise NoLawError("the kinks of the activation never end")
    return pieces[0], pieces[-1]


@lru_cache(maxsize=256)
def stays_beside(activation: Activation, factor: Expr, side: int) -> bool:
    """Whether E σ² is proven to lie above (1) or below (−1) factor·v at every variance v.

    >>> from eftsym.activation.activation import analyse
    >>> stays_beside(analyse(sympy.tanh(x)), S.One, -1), stays_beside(analyse(sympy.tanh(x)), S.Half, -1)
    (True, False)
    """
    sigma = activation.expression
    mirrored = sigma.xreplace({x: -x})
    excess = side * (sigma**2 + mirrored**2 - 2 * factor * x**2)
    # To `factor`, exp(1.702 x) is a power of the degree 851, and no time limit can stop it.
    rates = (number for power in sigma.atoms(sympy.exp) for number in power.atoms(sympy.Rational))
    factored = sympy.factor if all(max(abs(n.p), n.q) <= _HIGHEST_DEGREE for n in rates) else sympy.factor_terms

    def is_positive() -> bool:
        with recorded_assumptions() as assumed:
            signs = find_pieces(sympy.sign(factored(excess)), activation.window)
        values = {None if piece.tail_only else piece.expression for piece in signs}
        return not assumed and S.One in values and values <= {S.Zero, S.One}

    try:
        return within(_SECONDS, is_positive, False)
    except EftsymError:
        return False
