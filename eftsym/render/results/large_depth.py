"""What `propagate` adds for large depth: the spectrum of the Jacobian, and the law of the variance at fixed L/n."""

import math
from dataclasses import dataclass, field

from eftsym.core.scalar import Kind
from eftsym.numerics.arithmetic import Array
from eftsym.render.earned import earned_digits
from eftsym.render.phrases import shown
from eftsym.render.report import Block, Heading, Table
from eftsym.theory.signal.depth_width import Quantiles

_SHOWN_DIGITS = 10
_SMALL, _VISIBLE_SHARE = 0.1, 0.001


@dataclass(frozen=True, eq=False)
class JacobianSpectrum:
    """Of JJᵀ at infinite width, where J takes layer 0 to the last layer. `error` is the largest relative error.

    `infinite_from` is the order of the first moment that diverges.
    """

    weights: str
    infinite_from: int | None
    kind: Kind
    error: float
    _moments: Array = field(repr=False)

    @property
    def moments(self) -> Array:
        """The first four. They are objects if one is undefined or past a double's range."""
        return self._moments

    def blocks(self) -> list[Block]:
        rows = [(k, _earned(moment, self.error)) for k, moment in enumerate(self.moments.tolist(), 1)]
        notes = [
            "J is the derivative of the last layer in layer 0, at infinite width.",
            "The mean eigenvalue is the product of χ⊥ over the layers.",
        ]
        if (order := self.infinite_from) is not None:
            notes.append(f"Moments diverge from order {order} on, because E σ′{'²⁴⁶⁸'[order - 1]} does at some layer.")
        if any(moment is None for moment in self.moments):
            notes.append("A moment is undefined where a layer's variance or average is out of range.")
        if any(moment not in (None, math.inf) for moment in self.moments):
            notes.append(_accuracy(self.kind, self.error))
        return [
            Heading(f"Eigenvalues of JJᵀ, with {'Gaussian' if self.weights == 'gaussian' else self.weights} weights"),
            Table(rows, ("order", "moment")),
            " ".join(notes),
        ]


@dataclass(frozen=True, eq=False)
class DepthWidth:
    """The limit law of K̂/K at the last layer, for depth and width that grow with `xi` = L/n fixed.

    `quantiles` are those of `levels`, and `error` is their largest relative error as quantiles of that law. Where there
    is no `law`, they are None and `summary` says why.
    """

    width: int
    xi: float
    law: str | None
    levels: tuple[float, ...] | None
    quantiles: Array | None
    kind: Kind | None
    error: float | None
    summary: str

    def blocks(self) -> list[Block]:
        heading = Heading(f"Depth and width together, at width {self.width:,}: L/n = {self.xi:.6g}")
        if self.levels is None or self.quantiles is None or self.kind is None or self.error is None:
            return [heading, self.summary]
        pairs = zip(self.levels, self.quantiles.tolist(), strict=True)
        rows = [(f"{level:.0%}", _earned(quantile, self.error)) for level, quantile in pairs]
        table = Table(rows, ("share of networks", "have K̂/K below"))
        return [heading, self.summary, table, f"These are the limit's quantiles. {_accuracy(self.kind, self.error)}"]


def law_in_words(found: Quantiles) -> str:
    if found.law == "log-normal":
        words = "σ is scale-invariant, so the last layer's variance K̂ tends to a log-normal law, with the mean K."
    else:
        words = (
            "At the stable critical point K* = 0, the last layer's variance K̂ tends to the law of an exponential"
            " functional of Brownian motion."
        )
    if abs(found.settled - 1) > _SMALL:
        words += f" This depth is short of the limit: here V/K² is {found.settled:.3g} times the limit's."
    if max(found.step, found.neglected) > _SMALL:
        words += (
            f" This width is too small for the limit, so real networks may have other quantiles. One layer adds the"
            f" relative variance v/n = {found.step:.3g}, and the next correction is of order L v²/n² ="
            f" {found.neglected:.3g}. Both should be below {_SMALL}."
        )
    if found.dead > _VISIBLE_SHARE:
        words += f" In {100 * found.dead:.3g}% of these networks some layer has no active neuron, and K̂ = 0."
    return words


def no_law_in_words(reason: str) -> str:
    return f"No limit law of the last layer's variance is given, since {reason}."


def _earned(entry: object, error: float) -> str:
    return shown(entry, min(_SHOWN_DIGITS, earned_digits(error)) if error else _SHOWN_DIGITS)


def _accuracy(kind: Kind, error: float) -> str:
    if kind == "exact" or not error:
        return "The values are exact, then rounded."
    return (
        f"The estimated error is {error:.0e} at most." if error < 1 else "An average underflows, so no digit is known."
    )
