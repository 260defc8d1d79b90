"""What `classify` returns."""

import math
from dataclasses import dataclass, field

import sympy

from eftsym.activation.activation import analyse
from eftsym.core.scalar import Scalar
from eftsym.render import network_words, regime_words
from eftsym.render.phrases import initialization_calls, network_title
from eftsym.render.report import Block, Code, Heading, Table
from eftsym.render.results.result import OPTIONAL, Result
from eftsym.theory.signal import regime as theory
from eftsym.theory.signal.classification import Kink

_LISTED_KINKS = 6


@dataclass(frozen=True, eq=False)
class Classification(Result):
    """The regime of the network whose every layer has unit variance. docs/regimes.md defines each field."""

    activation: str
    bias: str
    regime: theory.Regime
    decided_by: str
    slope: Scalar
    mean: Scalar
    second_moment: Scalar
    gain: Scalar
    variance_slope: Scalar
    limit_correlation: Scalar | None
    moments_finite_below: float
    kinks: tuple[Kink, ...]
    growth: str
    notes: tuple[str, ...]
    _expression: sympy.Expr = field(repr=False, kw_only=True)
    _bias: sympy.Expr = field(repr=False, kw_only=True)
    name: str | None = field(default=None, metadata=OPTIONAL)

    def _scalars(self) -> list[tuple[str, str, Scalar]]:
        rows = [
            ("slope κ′(1)", r"\kappa'(1)", self.slope),
            ("variance slope χ∥", r"\chi_\parallel", self.variance_slope),
            ("gain √C_W", r"\sqrt{C_W}", self.gain),
            ("mean E σ", r"\mathbb{E}\,\sigma", self.mean),
            ("second moment E σ²", r"\mathbb{E}\,\sigma^2", self.second_moment),
        ]
        limit = self.limit_correlation
        return rows if limit is None else [*rows, ("limit correlation", r"\lim_{L\to\infty}\kappa_L", limit)]

    def latex(self) -> str:
        """The numbers, as an `aligned` environment."""
        return _aligned(self._scalars())

    def _report(self) -> list[Block]:
        kinks = [f"{kink.at:.6g} ({regime_words.kink_name(kink.order)})" for kink in self.kinks[:_LISTED_KINKS]]
        more = ", …" if len(self.kinks) > _LISTED_KINKS else ""
        finite = "all" if math.isinf(self.moments_finite_below) else f"below order {self.moments_finite_below:g}"
        proof = "proven exactly" if self.decided_by == "exact" else "proven by an enclosure"
        proof = "on an assumption" if self.second_moment.kind == "estimated" else proof
        bias = float(self._bias)
        return [
            Heading(f"{network_title(self.activation, self.bias)} is {self.regime} ({proof})"),
            regime_words.regime_meaning(self.regime, self.slope, self.limit_correlation),
            Table([(label, value, regime_words.provenance(value)) for label, _, value in self._scalars()]),
            regime_words.variance_meaning(analyse(self._expression), bias, self.variance_slope),
            *self.notes,
            f"Shape: {self.growth}; {'not smooth at ' + ', '.join(kinks) + more if kinks else 'smooth'}. "
            f"Finite spectral moments at depth 1: {finite}.",
            "To keep the variance at 1 in PyTorch:",
            Code("\n".join(initialization_calls(float(self.gain), bias**0.5, "torch.nn", 10))),
        ]


@dataclass(frozen=True, eq=False)
class NetworkClassification(Result):
    """How μ_L, the slope at 1 of the output's correlation in the input's, grows with the depth L.

    `slope` is lim μ_{L+1}/μ_L. Where that is 1, `exponent` is lim ln μ_L / ln L. `decided_by` is `exact`, `enclosure`
    or `estimate`. A network without `depth` has none of these and no regime, but its own `mu`.
    """

    activation: str
    network: str
    cw: str
    cb: str
    regime: theory.Regime | None
    decided_by: str | None
    slope: Scalar | None
    exponent: Scalar | None
    notes: tuple[str, ...]
    mu: Scalar | None = field(default=None, metadata=OPTIONAL)
    name: str | None = field(default=None, metadata=OPTIONAL)

    @property
    def verdict(self) -> str:
        """The regime and the law of μ, in one short line."""
        if self.slope is None:
            return f"no regime at one depth: μ = {self.mu:.4g}"
        doubt = " (estimated)" if self.decided_by == "estimate" else ""
        return f"{self.regime}: μ {network_words.law(self.regime, self.slope, self.exponent)}{doubt}"

    def _scalars(self) -> list[tuple[str, str, Scalar]]:
        rows = [
            ("slope lim μ_{L+1}/μ_L", r"\lim_{L\to\infty}\mu_{L+1}/\mu_L", self.slope),
            ("exponent lim ln μ_L/ln L", r"\lim_{L\to\infty}\ln\mu_L/\ln L", self.exponent),
            ("μ", r"\mu", self.mu),
        ]
        return [(label, symbol, value) for label, symbol, value in rows if value is not None]

    def latex(self) -> str:
        """The numbers, as an `aligned` environment."""
        return _aligned(self._scalars())

    def _report(self) -> list[Block]:
        proof = {"exact": "proven exactly", "enclosure": "proven by an enclosure"}.get(
            self.decided_by or "", "estimated"
        )
        finding = f"is {self.regime} in this network ({proof})" if self.regime else "in a network of one depth"
        return [
            Heading(f"σ(x) = {self.activation} {finding}"),
            Code(self.network),
            network_words.meaning(self.regime, self.slope, self.exponent, self.cw, self.cb),
            Table([(label, value, regime_words.provenance(value)) for label, _, value in self._scalars()]),
            *self.notes,
        ]


def _aligned(scalars: list[tuple[str, str, Scalar]]) -> str:
    rows = (rf"{symbol} &{regime_words.latex_value(value)}" for _, symbol, value in scalars)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


@dataclass(frozen=True)
class RowError:
    """A row of a list that could not be classified. `error` holds a `cause` and a `message`."""

    error: dict[str, str]
    line: int
    formula: str
    name: str | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, eq=False)
class ClassificationList(Result):
    """One entry for each row of the file, in order."""

    results: tuple[Classification | NetworkClassification | RowError, ...]

    def _report(self) -> list[Block]:
        kinds = {type(result) for result in self.results}
        if NetworkClassification in kinds and Classification not in kinds:
            notes = (note for result in self.results for note in getattr(result, "notes", ()))
            rows = [_summary(result)[:2] for result in self.results]
            return [Table(rows, ("activation", "in the network")), *dict.fromkeys(notes)]
        header = ("activation", "regime", "κ′(1)", "χ∥", "gain")
        return [Table([_summary(result) for result in self.results], header)]


def _summary(result: Classification | NetworkClassification | RowError) -> tuple[str, ...]:
    if isinstance(result, RowError):
        return (result.name or result.formula)[:60], f"error on line {result.line}", "", "", ""
    if isinstance(result, NetworkClassification):
        return (result.name or result.activation)[:60], result.verdict, "", "", ""
    numbers = (f"{value:.10g}" for value in (result.slope, result.variance_slope, result.gain))
    return (result.name or result.activation)[:60], result.regime, *numbers
