"""What a stand-alone module must know of an activation, to take its averages at variances that are not yet known."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from eftsym.codegen.formulas import Patch
from eftsym.codegen.network_cells import ClosedCode
from eftsym.codegen.pair_averages import GeneralMethod, Method, TwoSlopeMethod
from eftsym.codegen.patches import patches_for, taylor_patch
from eftsym.gaussian.features import features_of
from eftsym.gaussian.formulas import formulas_of
from eftsym.gaussian.lowering.closed_form import sound_form
from eftsym.gaussian.lowering.two_slopes import bend_of
from eftsym.gaussian.profile import Profile

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_WINDOW = 128
"""How far endless kinks are listed."""
_RANGES = (2.0**-40, 2.0**20), (2.0**-40, 2.0**8), (2.0**-16, 2.0**8), (2.0**-8, 2.0**4)


def method(dual: "Dual") -> Method:
    if dual.two_slopes:
        _, square, mean = (float(each[0]) for each in dual.points(np.ones(1)))
        return TwoSlopeMethod((bend_of(*dual.two_slopes), square), square, mean)
    activation = dual.activation.widened(_WINDOW)
    found = GeneralMethod(
        activation.expression,
        (*patches_for(activation), *_patches_at_zero(dual.profile)),
        [float(each.point) for each in activation.breakpoints],
        sorted({float(f"{each:.12g}") for each in features_of(dual.activation).edges}),
        math.inf if activation.is_complete else _WINDOW,
    )
    if activation.is_complete and not activation.breakpoints and dual.closed:
        for extremes in _RANGES:
            if form := sound_form(dual, True, extremes, 0.0):
                return replace(found, closed=ClosedCode(form), closed_range=extremes)
    return found


def _patches_at_zero(profile: Profile) -> Iterator[Patch]:
    """A formula such as x − tanh(x) cancels there, and would have no digits left at a small variance."""
    for side in np.flatnonzero(profile.is_curved & ~profile.is_singular & (profile.bases == 0)).tolist():
        piece, direction = profile.pieces[side // 2], int(profile.directions[side])
        cancels = any(formulas_of(piece.stable).cancels(order, direction) for order in (0, 1))
        if cancels and profile.plain_reach(side, 0) and (patch := taylor_patch(piece, direction, 0.0)):
            # The value at 0 itself stays the formula's own, which may differ at a jump.
            yield replace(patch, **{"low" if direction > 0 else "high": direction * math.ulp(0)})
