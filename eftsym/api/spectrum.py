"""`spectrum`: the law of the degree X_L of a network's field on the sphere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, overload

import sympy
from flint import arb, fmpz

from eftsym.activation.reading import read_numbers
from eftsym.api.finite_width import (
    SpectrumAtWidth,
    depths_width_blocks,
    read_spectrum_width,
    spectrum_at_width,
    spectrum_width_blocks,
)
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_digits
from eftsym.api.result import OPTIONAL, Computed, largest_error, number_array, relative_error, shown
from eftsym.api.sphere_inputs import Depths, read_depths, read_dim_or_limit, sphere_title
from eftsym.certify.balls import ball_scalar
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.progress import tracked
from eftsym.core.scalar import Kind, Scalar
from eftsym.files.outputs import PathLike
from eftsym.render.figures import picture_destination, saved
from eftsym.render.report import Block, Heading, Table
from eftsym.render.sphere_plots import spectrum_figure
from eftsym.runtime.backends import with_backend
from eftsym.theory.numerics.arithmetic import Array
from eftsym.theory.sphere import harmonics
from eftsym.theory.sphere.law import Law, spectral_law
from eftsym.theory.sphere.limit_law import limit_law, limit_support
from eftsym.theory.sphere.network import Network
from eftsym.theory.sphere.support import support

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED_ROWS = 65
_TABULATED_MASSES = 3
_LONGEST_INTEGER = 4_000  # Python's JSON reader refuses more than 4,300 digits.
_LONGEST_SHOWN = 40


@dataclass(frozen=True)
class SpectrumAccuracy:
    """The largest absolute error of a mass, and the largest relative error of a mass that exceeds its own error."""

    kind: Kind
    mass: float | str
    mass_relative: float | str


@dataclass(frozen=True, eq=False)
class Spectrum(Computed):
    """`mass` is P(X_L = l) for l = 0…lmax, and `tail` is P(X_L > lmax). The lists have one entry for each α.

    `support_at_most` exceeds `support` only where α cannot be told from a tail value; they are then taken as equal.
    """

    activation: str
    bias: str
    depth: int
    dim: float
    lmax: int
    mass: Array
    tail: Scalar
    alpha: tuple[str, ...]
    support: tuple[int, ...]
    support_at_most: tuple[int, ...]
    dimension: tuple[int | str, ...]
    method: str
    accuracy: SpectrumAccuracy
    finite_width: SpectrumAtWidth | None = field(metadata=OPTIONAL)
    _law: Law = field(repr=False)

    def plot(self, output: PathLike | None = None) -> "Figure":
        """The masses and the tail, on logarithmic scales."""
        return _plotted([self], output)

    def _report(self) -> list[Block]:
        rows = [
            (degree, _earned(mass, self._law.masses[degree]), _earned(tail, self._law.tails[degree]))
            for degree, (mass, tail) in enumerate(zip(self.mass, self._shown_tails(), strict=False))
        ]
        supports = [
            (alpha, _support_text(self, index), _count_text(self.dimension[index]))
            for index, alpha in enumerate(self.alpha)
        ]
        hidden = self.lmax + 1 - len(rows)
        return [
            Heading(f"{_title(self)}, depth {self.depth}"),
            Table(rows, ("ℓ", "P(X = ℓ)", "P(X > ℓ)")),
            *([f"… and {hidden:,} more rows; P(X > {self.lmax}) = {self.tail}."] if hidden else []),
            *([Table(supports, ("α", "support", "dimension"))] if supports else []),
            *_ties([self]),
            f"By {self.method}. The {self.accuracy.kind} error of a mass is at most {self.accuracy.mass}; "
            "a mass below its own error is shown as 0.",
            *spectrum_width_blocks(self.finite_width),
        ]

    def _shown_tails(self) -> Array:
        return number_array(self._law.tails[:_LISTED_ROWS])


@dataclass(frozen=True, eq=False)
class Spectra(Computed):
    """One spectrum for each depth."""

    activation: str
    results: tuple[Spectrum, ...]

    def plot(self, output: PathLike | None = None) -> "Figure":
        """The masses and tails of all the depths."""
        return _plotted(self.results, output)

    def _report(self) -> list[Block]:
        first = self.results[0]
        degrees = range(min(_TABULATED_MASSES, first.lmax + 1))
        masses = [
            (each.depth, *(_brief(value) for value in (*each._law.masses[: len(degrees)], each._law.tails[-1])))
            for each in self.results
        ]
        blocks: list[Block] = [
            Heading(_title(first)),
            Table(masses, ("L", *(f"P(X = {degree})" for degree in degrees), f"P(X > {first.lmax})")),
        ]
        if first.alpha:
            header, places = ("L", *(f"α = {alpha}" for alpha in first.alpha)), range(len(first.alpha))
            supports = [(each.depth, *(_support_text(each, index) for index in places)) for each in self.results]
            dimensions = [(each.depth, *map(_count_text, each.dimension)) for each in self.results]
            blocks += ["Effective support:", Table(supports, header), "Effective dimension:", Table(dimensions, header)]
        at_width = {each.depth: each.finite_width for each in self.results if each.finite_width}
        return blocks + _ties(self.results) + depths_width_blocks(at_width, len(degrees))


@overload
def spectrum(
    activation: Source,
    *,
    depth: int,
    dim: float | str = ...,
    lmax: int = ...,
    alpha: Constant | Sequence[Constant] | None = ...,
    width: int | None = ...,
    set: Settings = ...,
    bias: Constant = ...,
    digits: int = ...,
    plot: PathLike | None = ...,
    backend: str = ...,
) -> Spectrum: ...


@overload
def spectrum(
    activation: Source,
    *,
    depth: Depths,
    dim: float | str = ...,
    lmax: int = ...,
    alpha: Constant | Sequence[Constant] | None = ...,
    width: int | None = ...,
    set: Settings = ...,
    bias: Constant = ...,
    digits: int = ...,
    plot: PathLike | None = ...,
    backend: str = ...,
) -> Spectrum | Spectra: ...


@with_backend
def spectrum(
    activation: Source,
    *,
    depth: Depths,
    dim: float | str = 2,
    lmax: int = 32,
    alpha: Constant | Sequence[Constant] | None = None,
    width: int | None = None,
    set: Settings = None,
    bias: Constant = 0,
    digits: int = 17,
    plot: PathLike | None = None,
    backend: str = "auto",
) -> Spectrum | Spectra:
    """The angular power spectrum on S^dim, and the degree and dimension that hold all but α of the variance.

    >>> law = spectrum("relu", depth=1, lmax=2, alpha=[0.01, 0.001])
    >>> law.mass.round(12).tolist(), law.support, law.dimension
    ([0.375, 0.5, 0.1171875], (2, 6), (9, 49))

    A list of depths gives a table, with one such result for each in `results`. `dim` may be "inf", for the limit law.
    `width` adds `finite_width`: the masses for networks of that width, to first order in 1/width.
    """
    depths, sphere, digits, exact_bias = (
        read_depths(depth),
        read_dim_or_limit(dim),
        read_digits(digits),
        read_bias(bias),
    )
    highest = limits.LMAX if digits <= limits.DOUBLE_DIGITS else limits.LMAX_IN_DIGITS
    lmax, alphas = limits.whole_number("--lmax", lmax, 0, highest), _read_alphas(alpha)
    width = read_spectrum_width(width, sphere, lmax)
    picture_destination(plot)
    text, analysed = read_activation(activation, set)

    def at_depth(layers: int) -> Spectrum:
        return _spectrum(text, Network(analysed, exact_bias, layers), sphere, lmax, alphas, digits, width)

    result: Spectrum | Spectra
    if isinstance(depths, list):
        result = Spectra(text, tuple(map(at_depth, tracked("Depths", depths))))
    else:
        result = at_depth(depths)
    if plot is not None:
        result.plot(plot)
    return result


def _read_alphas(alpha: object) -> list[sympy.Expr]:
    alphas = [] if alpha is None else read_numbers(alpha, "--alpha")
    for value in alphas:
        if value <= 0 or value >= 1:
            raise InputError(
                "out-of-range",
                f"--alpha is the share of the variance left out, strictly between 0 and 1; got {str(value)[:40]}",
            )
    return alphas


def _spectrum(
    text: str, network: Network, dim: int | None, lmax: int, alphas: list[sympy.Expr], digits: int, width: int | None
) -> Spectrum:
    brackets = [support(network, dim, alpha, digits) if dim else limit_support(network, alpha) for alpha in alphas]
    law = spectral_law(network, dim, lmax, digits) if dim else limit_law(network, lmax, digits)
    kind: Kind = "certified" if network.is_affine else "estimated"
    absolute = largest_error((mass.rad() for mass in law.masses), digits)
    return Spectrum(
        activation=text,
        bias=str(network.bias),
        depth=network.depth,
        dim=dim or math.inf,
        lmax=lmax,
        mass=number_array(law.masses if digits > limits.DOUBLE_DIGITS else [m.mid() for m in law.masses], digits),
        tail=ball_scalar(law.tails[-1], digits, kind),
        alpha=tuple(map(_alpha_text, alphas)),
        support=tuple(bracket.low for bracket in brackets),
        support_at_most=tuple(int(bracket.high) for bracket in brackets),
        dimension=tuple(_dimension(bracket.low, dim) for bracket in brackets),
        method=law.method,
        accuracy=SpectrumAccuracy(kind, absolute, relative_error(law.masses, digits)),
        finite_width=spectrum_at_width(network, dim, width, law) if width and dim else None,
        _law=law,
    )


def _alpha_text(alpha: sympy.Expr) -> str:
    short = f"{float(alpha):.15g}"
    return short if sympy.Rational(short) == alpha else str(alpha)


def _dimension(degree: int, dim: int | None) -> int | str:
    if dim is None:
        return "inf" if degree else 1
    count = harmonics.dimension(degree, dim)
    return count if count < 10**_LONGEST_INTEGER else fmpz(count).str()


def _title(result: Spectrum) -> str:
    return sphere_title(result.activation, result.bias, result.dim)


def _earned(entry: object, value: arb) -> str:
    """An entry of an array, without the digits that its error does not support."""
    return "0" if not value > 0 else shown(entry, min(15, math.floor(value.rel_accuracy_bits() * math.log10(2))))


def _brief(value: arb) -> str:
    return ball_scalar(value, 8).text


def _count_text(count: int | str) -> str:
    digits = str(count)
    if digits == "inf":
        return digits
    return f"{count:,}" if len(digits) <= _LONGEST_SHOWN else f"{digits[0]}.{digits[1:7]}…e+{len(digits) - 1}"


def _support_text(result: Spectrum, index: int) -> str:
    return f"{result.support[index]:,}" + "*" * (result.support_at_most[index] > result.support[index])


def _ties(results: Sequence[Spectrum]) -> list[Block]:
    return [
        f"* At depth {each.depth}, P(X > {low}) equals α = {alpha} to within its error. If it is in fact larger, the "
        f"support is up to {high}."
        for each in results
        for alpha, low, high in zip(each.alpha, each.support, each.support_at_most, strict=True)
        if high > low
    ]


def _plotted(results: Sequence[Spectrum], output: PathLike | None) -> "Figure":
    laws = {each.depth: (each._law.masses, each._law.tails) for each in results}
    return saved(spectrum_figure(_title(results[0]), laws), output)
