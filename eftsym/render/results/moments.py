"""What `moments` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy
from flint import arb

from eftsym.certify.balls import ball_scalar
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import Figure, saved
from eftsym.render.phrases import sphere_title
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.on_sphere import OfNetwork, title_of
from eftsym.render.results.result import OPTIONAL, Computed
from eftsym.render.sphere_plots import growth_figure
from eftsym.theory.sphere.graph_network import GraphNetwork
from eftsym.theory.sphere.moments import MomentValues, variances_by_depth
from eftsym.theory.sphere.network import CalibratedStack, SphereNetwork

_FEWEST_PLOTTED_LAYERS = 10
_TABULATED_DIGITS = 8


@dataclass(frozen=True)
class MomentsAccuracy:
    """The largest relative error in each array. The last is estimated; so are all with a `network`."""

    derivatives: float | str
    field_variances: float | str
    moments: float | str


@dataclass(frozen=True, eq=False)
class Moments(OfNetwork):
    """κ_L^(s)(1) and E (X(X + dim − 1))^s for s = 1…order, and E X^p for p = 1…2·order.

    E X^p is finite exactly for p < `moments_finite_below`. `infinite_because` is None where every entry is finite.
    """

    depth: int
    dim: int
    order: int
    derivatives: Array
    field_variances: Array
    moments: Array
    moments_finite_below: float
    infinite_because: str | None
    accuracy: MomentsAccuracy
    _network: SphereNetwork = field(repr=False)
    _values: MomentValues = field(repr=False)
    _digits: int = field(repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The variances of the field's derivatives, layer by layer."""
        depths = np.arange(1, max(self.depth, _FEWEST_PLOTTED_LAYERS) + 1)
        depths, variances = variances_by_depth(self._network, self.dim, self.order, depths)
        return saved(growth_figure(_title(self), depths, variances), output)

    def _report(self) -> list[Block]:
        derivatives, variances, moments = (_texts(part, self._digits) for part in vars(self._values).values())
        orders, first = range(1, 2 * self.order + 1), "The first table is certified."
        if self.network:
            first = f"The first table has an estimated relative error of {self.accuracy.field_variances}."
        return [
            Heading(f"{_title(self)}, depth {self.depth}"),
            Table(
                list(zip(orders, derivatives, variances, strict=False)),
                ("s", "κ_L^(s)(1)", "variance of the field's derivative of order s"),
            ),
            Table(list(zip(orders, moments, strict=True)), ("p", "E X^p")),
            *([self.infinite_because] if self.infinite_because else []),
            f"{first} The estimated relative error of E X^p is {self.accuracy.moments}.",
        ]


@dataclass(frozen=True, eq=False)
class MomentsByDepth(Computed):
    """The moments at each depth."""

    activation: str
    results: tuple[Moments, ...]
    network: str | None = field(default=None, metadata=OPTIONAL, kw_only=True)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The variances of the field's derivatives, up to the largest depth."""
        return self._deepest.plot(output)

    @property
    def _deepest(self) -> Moments:
        return max(self.results, key=lambda each: each.depth)

    def _report(self) -> list[Block]:
        deepest = self._deepest
        blocks: list[Block] = [Heading(_title(deepest))]
        for name, label, caption in (
            ("derivatives", "κ_L^({})(1)", "The kernel's derivatives at the correlation 1:"),
            ("field_variances", "Var T^({})", "The variances of the derivatives of the field T:"),
            ("moments", "E X^{}", "The moments of the degree X:"),
        ):
            rows = [(each.depth, *_texts(getattr(each._values, name), _TABULATED_DIGITS)) for each in self.results]
            blocks += [caption, Table(rows, ("L", *map(label.format, range(1, len(rows[0])))))]
        return blocks + ([deepest.infinite_because] if deepest.infinite_because else [])


def why_infinite(network: CalibratedStack | GraphNetwork) -> str:
    if isinstance(network, CalibratedStack):
        activation, formula = network.activation, None
    else:
        activation = min((each.dual.activation for each in network.activations), key=lambda each: each.roughness)
        formula = next(text for text, each in network.model.activations if each is activation)
    roughness = activation.roughness
    point = next(each.point for each in activation.breakpoints if each.roughness == roughness)
    if roughness.is_Integer:
        subject = "σ" + "′" * int(roughness) if roughness < 4 else f"σ^({roughness})"
        cause = f"{subject} is not continuous at x = {point}"
    else:
        cause = f"σ has a term of power {roughness} at x = {point}"
    cause = f"In act({formula!r}), {cause}" if formula else cause
    bound = f"{float(network.finite_below) or network.finite_below.evalf(6):.6g}"
    if isinstance(network, CalibratedStack) and roughness < sympy.S.Half:
        bound = f"2·({roughness + sympy.S.Half})^{network.depth}"
    return (
        f"{cause}, so the tail P(X > ℓ) falls like ℓ^(−p) with p = {bound}. The moments of X from that order on are "
        "infinite, and so are the derivatives and variances from half that order on."
    )


def _title(result: Moments) -> str:
    return sphere_title(title_of(result), result.dim)


def _texts(values: Sequence[arb], digits: int) -> list[str]:
    return [ball_scalar(value, digits).text if value.is_finite() else "inf" for value in values]
