"""Panels on which an activation and its slope are polynomials, to the accuracy that a Gauss rule needs."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev

from eftsym.activation.activation import Activation
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.features import features_of
from eftsym.numerics.arithmetic import Array

MOST_PANELS = 300

_TERMS = 20
_TOLERANCE = 2e-11  # The Gauss rule has more than twice the degree, so its error is far smaller.
_NOISE_CEILING = 1e-6
_ROUNDING = 1e-15
_GRADING = 8.0
_NODES = chebyshev.chebpts1(_TERMS)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS - 1))
_CHECKS = np.array([-0.9999, -0.62, 0.03, 0.71, 0.9999])
_LADDER = 2.0 ** np.arange(-12, 24, 0.25)


def mesh(activation: Activation, evaluate: Callable[[Array], Array], reach: float) -> Array:
    """Edges inside (−reach, reach). `evaluate` gives σ and σ′ as two rows."""
    corners = [point for point in activation.widened(reach).breakpoints if abs(float(point.point)) < reach]
    places = [-reach, *(float(corner.point) for corner in corners), reach]
    powers = [None, *(_fractional_power(corner.singular, float(corner.roughness)) for corner in corners), None]
    judge = _Judge(evaluate, reach, features_of(activation.widened(reach)).between(-reach, reach))
    edges = places[1:-1]
    for (low, high), (low_power, high_power) in zip(pairwise(places), pairwise(powers), strict=True):
        rising = _graded(judge, low, (high - low) / 2, low_power)
        falling = _graded(judge, high, (low - high) / 2, high_power)
        edges += [*rising, *falling, *_halvings(judge, max([low, *rising]), min([high, *falling]))]
    return np.unique(edges)


def _fractional_power(singular: bool, roughness: float) -> float | None:
    return roughness if singular and math.isfinite(roughness) else None


class _Judge:
    """Measures how far a panel is from a polynomial: at its nodes, on a ladder of points, and at narrow features."""

    def __init__(self, evaluate: Callable[[Array], Array], reach: float, features: Array) -> None:
        self._evaluate, self._features = evaluate, features
        rungs = _LADDER[reach > _LADDER]
        self._rungs = np.concatenate([-rungs, rungs, self._features, (self._features[1:] + self._features[:-1]) / 2])
        self._on_rungs = np.nan_to_num(evaluate(self._rungs))
        self._size = np.abs(np.nan_to_num(evaluate(_NODES))).max(axis=1)

    def has_features(self, low: float, high: float) -> bool:
        return int(((low < self._features) & (self._features < high)).sum()) > 2

    def error(self, low: float, high: float) -> float:
        middle, half, far = (low + high) / 2, (high - low) / 2, max(abs(low), abs(high))
        values = self._evaluate(middle + half * np.append(_NODES, _CHECKS))
        if not (np.abs(values) < 1e300).all():
            return math.inf if half > far / 64 and (np.abs(values) < 1e300).all(axis=0).any() else 0.0
        inside = (low < self._rungs) & (self._rungs < high)
        positions = np.append(_CHECKS, (self._rungs[inside] - middle) / half)
        fitted = values[:, :_TERMS] @ (chebyshev.chebvander(positions, _TERMS - 1) @ _TO_SERIES).T
        misses = np.abs(fitted - np.hstack([values[:, _TERMS:], self._on_rungs[:, inside]])).max(axis=1)
        # What lies nearer the origin has at least this panel's weight, so a tail that is small beside it is done.
        shares = np.abs(self._rungs) / far
        nearer = (np.abs(self._on_rungs) * np.where(shares < 1, shares, 0)).max(axis=1, initial=0)
        noise = _ROUNDING * self._size * [far, 1] if far <= 1 else 0
        return float(((misses - noise) / np.maximum(np.abs(values).max(axis=1), nearer).clip(1e-300)).max())


def _graded(judge: _Judge, corner: float, length: float, power: float | None) -> list[float]:
    """Edges that close in on a term |x − corner|^power until what is left has no weight, even in σ′²."""
    if power is None:
        return []
    decay = min(power, 2 * power - 1) if power > 0.5 else max(power, 0.5)
    finest = max(min(abs(length), 1.0) * _ROUNDING ** (1 / max(decay, 0.25)), abs(corner) * 2.0**-42)
    edges = [corner + length]
    while abs(length) > finest:
        length /= _GRADING
        low, high = sorted((corner + length, edges[-1]))
        if abs(length) > 1 / _GRADING**2 or judge.has_features(low, high):
            edges += _halvings(judge, low, high)
        edges.append(corner + length)
    return edges


def _halvings(judge: _Judge, low: float, high: float) -> list[float]:
    edges: list[float] = []
    pending = [(low, high, math.inf)] if low < high else []
    while pending:
        low, high, before = pending.pop()
        error, middle = judge.error(low, high), _split(low, high)
        is_noise = before / 3 < error < _NOISE_CEILING and not judge.has_features(low, high)
        if error > _TOLERANCE and not is_noise and low < middle < high:
            edges.append(middle)
            # Only an even split shows whether an error is noise.
            error = error if middle == (low + high) / 2 else math.inf
            pending += [(low, middle, error), (middle, high, error)]
        if len(edges) > MOST_PANELS:
            raise UndecidedError(
                "resolution", f"at this variance the formula varies too fast to be resolved in {MOST_PANELS} panels"
            )
    return edges


def _split(low: float, high: float) -> float:
    near, far = sorted((abs(low), abs(high)))
    if low < 0 < high:
        return 0.0
    return math.copysign(math.sqrt(max(near, 1.0) * far), low + high) if far > 4 * max(near, 1.0) else (low + high) / 2
