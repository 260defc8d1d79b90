"""`spectrum` at infinite depth."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy

from eftsym.api.sphere_inputs import Subject, alpha_text, is_infinite
from eftsym.certify.balls import ball_scalar
from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg, named
from eftsym.core.scalar import Kind
from eftsym.numerics.ball_arrays import largest_error, number_array
from eftsym.render.results.limit_spectrum import LimitAccuracy, LimitSpectrum
from eftsym.render.source_code import ExprPrinter
from eftsym.symbolic.spectral_limit import degree_scale
from eftsym.theory.sphere.deep.continuous import ContinuousLaw, continuous_law
from eftsym.theory.sphere.deep.integers import IntegerLaw
from eftsym.theory.sphere.deep.near_one import NearOne

USUAL_ALPHAS = "0.5,0.1,0.01"


def refuse_listed_infinity(depths: Sequence[object]) -> None:
    if any(map(is_infinite, depths)):
        raise InputError(
            "usage", f"{named('--depth', 'inf')} gives a law of another kind, so it cannot stand in a list"
        )


def refuse_at_infinite_depth(network: object, width: object, digits: int) -> None:
    limit = named("--depth", "inf")
    for flag in (flag for flag, given in (("--network", network), ("--width", width)) if given is not None):
        raise InputError("usage", f"{limit} is for the plain stack of infinite width; leave out {named(flag)}")
    if digits > limits.DOUBLE_DIGITS:
        raise UndecidedError("digits", f"the law for {limit} is computed in doubles only; leave out {arg.digits}")


def limit_spectrum(subject: Subject, dim: int | None, lmax: int, alphas: Sequence[sympy.Expr]) -> LimitSpectrum:
    layer = NearOne(subject.activation, subject.bias)
    law: IntegerLaw | ContinuousLaw
    if layer.is_on_integers:
        law = IntegerLaw(layer, dim)
        numbers = _on_integers(law, lmax, alphas)
    else:
        law = continuous_law(layer)
        numbers = _on_reals(law, dim, alphas)
    return LimitSpectrum(
        **subject.echo,
        depth=math.inf,
        dim=dim or math.inf,
        regime=layer.regime,
        scale=ExprPrinter().doprint(degree_scale(law.population, dim)),
        survival=ExprPrinter().doprint(law.survival),
        alpha=tuple(map(alpha_text, alphas)),
        _shares=tuple(map(float, alphas)),
        **numbers,
    )


def _on_integers(law: IntegerLaw, lmax: int, alphas: Sequence[sympy.Expr]) -> dict[str, Any]:
    found, brackets = law.law(lmax), [law.quantile(alpha) for alpha in alphas]
    kind: Kind = "exact" if law.is_exact else "estimated"
    mass_error = 0.0 if law.is_exact else largest_error((mass.rad() for mass in found.masses), limits.DOUBLE_DIGITS)
    errors = tuple(each.high - each.low for each in brackets)
    return {
        "quantile": np.array([each.low for each in brackets], dtype=int),
        "mass": number_array(found.masses),
        "tail": ball_scalar(found.tails[-1], limits.DOUBLE_DIGITS, kind),
        "accuracy": LimitAccuracy(kind, errors, law.survival_error, mass_error),
        "_law": found,
    }


def _on_reals(law: ContinuousLaw, dim: int | None, alphas: Sequence[sympy.Expr]) -> dict[str, Any]:
    quantiles = [law.quantile(dim, float(alpha)) for alpha in alphas]
    errors = tuple(float(ball_scalar(each, limits.DOUBLE_DIGITS).error) for each in quantiles)
    return {
        "quantile": number_array(quantiles),
        "mass": None,
        "tail": None,
        "accuracy": LimitAccuracy("estimated", errors, law.survival_error),
        "_law": partial(law.quantile, dim, is_drawn=True),
    }
