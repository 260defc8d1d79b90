"""Stand-ins for a formula where evaluating it as written gives 0/0 or loses digits."""

import math
from functools import lru_cache

import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.breakpoints import local_series, one_sided_limit
from eftsym.activation.pieces import Piece
from eftsym.codegen.formulas import Patch
from eftsym.core.vocabulary import x

_BITS = 60


@lru_cache(maxsize=32)
def patches_for(activation: Activation) -> tuple[Patch, ...]:
    """A Taylor polynomial beside a removable singularity, and the limit at any other."""
    found = []
    for index, breakpoint_ in enumerate(activation.breakpoints):
        if breakpoint_.singular:
            left, right = activation.resolved[index : index + 2]
            place = float(breakpoint_.point)
            sides = [side for side in (taylor_patch(right, 1, place), taylor_patch(left, -1, place)) if side]
            limit = sympy.Rational(float(one_sided_limit(right, breakpoint_.point, 1)))
            found += sides or [Patch(place, place, limit)]
    return tuple(found)


def taylor_patch(piece: Piece, side: int, place: float) -> Patch | None:
    germ = local_series(piece.stable, piece, -side, _BITS)
    if not germ.terms or any(logs or not power.is_Integer for power, logs in germ.terms):
        return None
    coefficients = {int(power): float(value) * side ** int(power) for (power, _), value in germ.terms.items()}
    offset = x - sympy.Rational(place)
    terms = (sympy.Rational(value) * offset**power for power, value in coefficients.items() if math.isfinite(value))
    ends = sorted((place, place + side * float(germ.reach)))
    return Patch(ends[0], ends[1], sympy.Add(*terms))
