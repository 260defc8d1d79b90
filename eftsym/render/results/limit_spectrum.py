"""What `spectrum` returns at infinite depth."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from flint import arb

from eftsym.certify.balls import ball_scalar
from eftsym.core.errors import UndecidedError
from eftsym.core.scalar import Kind, Scalar
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import Figure, saved
from eftsym.render.limit_law_plots import limit_law_figure
from eftsym.render.phrases import sphere_title
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.on_sphere import OfNetwork, title_of
from eftsym.render.results.result import OPTIONAL
from eftsym.theory.sphere.law import Law

_SHOWN_DIGITS = 12
_LISTED_DEGREES = 12
_PLOTTED_SHARES = 1 / (1 + np.exp(np.linspace(-5, 14, 58)))


@dataclass(frozen=True)
class LimitAccuracy:
    """The absolute error of each quantile, and the relative error of the constant in `survival`."""

    kind: Kind
    quantile: tuple[float, ...]
    survival: float
    mass: float | str | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, eq=False)
class LimitSpectrum(OfNetwork):
    """As L → ∞, P(X_L > 0) is asymptotic to `survival`, and given X_L > 0, X_L/`scale` tends to R.

    Both are formulas in L that SymPy reads. `quantile` has the least r with P(R > r) ≤ α for each α. Where R is a
    whole number, `mass` is P(R = l) for l = 0…lmax, and `tail` is P(R > lmax).
    """

    depth: float
    dim: float
    regime: str
    scale: str
    survival: str
    alpha: tuple[str, ...]
    quantile: Array
    mass: Array | None = field(metadata=OPTIONAL)
    tail: Scalar | None = field(metadata=OPTIONAL)
    accuracy: LimitAccuracy
    _shares: tuple[float, ...] = field(repr=False)
    _law: Law | Callable[[float], arb] = field(repr=False)
    """On the integers, or else from α to the quantile."""

    def plot(self, output: PathLike | None = None) -> Figure:
        """P(R > r), with the quantiles marked."""
        curve: list[tuple[float, float]] = []
        if isinstance(self._law, Law):
            curve = [(degree, float(tail) * (tail > 0)) for degree, tail in enumerate(self._law.tails)]
        else:
            for share in _PLOTTED_SHARES:
                with suppress(UndecidedError):
                    curve.append((float(self._law(share)), share))
        marked = [(float(r), share) for r, share in zip(self.quantile, self._shares, strict=True)]
        return saved(limit_law_figure(self._title(), curve, marked, self.scale, isinstance(self._law, Law)), output)

    def _title(self) -> str:
        return f"{sphere_title(title_of(self), self.dim)}, depth → ∞"

    def _report(self) -> list[Block]:
        facts = [("Regime", self.regime), ("P(X_L > 0)", self.survival), ("Scale", self.scale)]
        rows = zip(self.alpha, self.quantile, self.accuracy.quantile, strict=True)
        quantiles = [(alpha, self._quantile_text(r, error)) for alpha, r, error in rows]
        return [
            Heading(self._title()),
            Table(facts),
            f"These hold to leading order in L. Given X_L > 0, X_L over the scale tends to R. {self._description()}",
            Table(quantiles, ("α", "least r with P(R > r) ≤ α")),
            *self._masses(),
            f"The law of R is {self.accuracy.kind}. Digits that its error does not support are left out.",
        ]

    def _description(self) -> str:
        if isinstance(self._law, Law):
            return "It is a whole number."
        limit = "the limit W of the branching process that κ generates"
        return f"It is {limit}." if self.dim == math.inf else f"R² is χ²_{self.dim} times {limit}."

    def _quantile_text(self, r: float | str, error: float) -> str:
        if isinstance(self._law, Law):
            return f"{r:,} to {int(r) + int(error):,}" if error else f"{r:,}"
        return r if isinstance(r, str) else _earned(arb(r, error))

    def _masses(self) -> list[Block]:
        if not isinstance(self._law, Law):
            return []
        last = next((degree for degree, tail in enumerate(self._law.tails) if not tail > 0), _LISTED_DEGREES)
        pairs = list(enumerate(zip(self._law.masses, self._law.tails, strict=True)))[1 : min(last, _LISTED_DEGREES) + 1]
        rows = [(degree, _earned(mass), _earned(tail)) for degree, (mass, tail) in pairs]
        return [Table(rows, ("ℓ", "P(R = ℓ)", "P(R > ℓ)"))] if rows else []


def _earned(value: arb) -> str:
    return ball_scalar(value, _SHOWN_DIGITS).text
