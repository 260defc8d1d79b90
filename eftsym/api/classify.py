"""`classify`: the regime of an activation, proven."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import overload

import sympy

from eftsym.activation.activation import Activation, analyse
from eftsym.api.inputs import (
    Constant,
    Settings,
    Source,
    read_activation,
    read_bias,
    read_digits,
    read_listed_activation,
    read_settings,
)
from eftsym.certify.balls import ball_scalar, bits_for, exact_scalar, sharpened
from eftsym.core.budget import within
from eftsym.core.errors import EftsymError, InputError, UndecidedError
from eftsym.core.scalar import INFINITE, Scalar
from eftsym.files.formula_lists import Row, read_formula_list
from eftsym.files.outputs import PathLike
from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, dual_of
from eftsym.render import regime_words
from eftsym.render.phrases import network_title
from eftsym.render.pytorch import initialization_calls
from eftsym.render.report import Block, Code, Heading, Table
from eftsym.render.results.result import OPTIONAL, Result
from eftsym.runtime.cluster.connection import Scheduler
from eftsym.runtime.cluster.jobs import mapped, with_scheduler
from eftsym.theory.signal import regime as theory
from eftsym.theory.signal.limit import limit_correlation

_LIMIT_SECONDS = 30
_LISTED_KINKS = 6


@dataclass(frozen=True)
class Kink:
    """A point where σ is not smooth: it jumps (`order` 0), or holds a term like |x − at|^order."""

    at: Scalar
    order: float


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
        rows = (rf"{symbol} &{regime_words.latex_value(value)}" for _, symbol, value in self._scalars())
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def _report(self) -> list[Block]:
        kinks = [f"{kink.at:.6g} ({regime_words.kink_name(kink.order)})" for kink in self.kinks[:_LISTED_KINKS]]
        more = ", …" if len(self.kinks) > _LISTED_KINKS else ""
        finite = "all" if math.isinf(self.moments_finite_below) else f"below order {self.moments_finite_below:g}"
        proof = "proven exactly" if self.decided_by == "exact" else "proven by an enclosure"
        proof = "on an assumption" if self.second_moment.kind == "estimated" else proof
        bias = float(read_bias(self.bias))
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

    results: tuple[Classification | RowError, ...]

    def _report(self) -> list[Block]:
        header = ("activation", "regime", "κ′(1)", "χ∥", "gain")
        return [Table([_summary(result) for result in self.results], header)]


def _summary(result: Classification | RowError) -> tuple[str, ...]:
    if isinstance(result, RowError):
        return (result.name or result.formula)[:60], f"error on line {result.line}", "", "", ""
    numbers = (f"{value:.10g}" for value in (result.slope, result.variance_slope, result.gain))
    return (result.name or result.activation)[:60], result.regime, *numbers


@overload
def classify(activation: Source, *, set: Settings = None, bias: Constant = 0, digits: int = 17) -> Classification: ...
@overload
def classify(
    *, from_: PathLike, set: Settings = None, bias: Constant = 0, digits: int = 17, scheduler: Scheduler = None
) -> ClassificationList: ...
@with_scheduler
def classify(
    activation: Source | None = None,
    *,
    from_: PathLike | None = None,
    set: Settings = None,
    bias: Constant = 0,
    digits: int = 17,
    scheduler: Scheduler = None,
) -> Classification | ClassificationList:
    """Prove whether deep networks with this activation are low-disorder, sparse or high-disorder.

    >>> result = classify("gelu", digits=10)
    >>> result.regime, result.slope.text
    ('high-disorder', '1.072031598')
    >>> classify("exp(a*x)", set={"a": 1}).regime
    'sparse'

    `from_` is a file that lists formulas, one on each line or as a `name,formula` table.
    A `scheduler` spreads its rows over a cluster.
    """
    exact_bias, digits = read_bias(bias), read_digits(digits)
    if (activation is None) == (from_ is None):
        raise InputError("usage", "an activation is required: give either a name or formula, or --from FILE")
    if from_ is None:
        return _classified(*read_activation(activation, set), exact_bias, digits)
    return _classified_list(from_, set, exact_bias, digits)


def _classified_list(path: PathLike, settings: Settings, bias: sympy.Expr, digits: int) -> ClassificationList:
    job = partial(_classified_row, read_settings(settings), bias, digits)
    return ClassificationList(tuple(mapped("Classifying", job, [(row,) for row in read_formula_list(path)])))


def _classified_row(values: dict[str, object], bias: sympy.Expr, digits: int, row: Row) -> Classification | RowError:
    try:
        return replace(_classified(*read_listed_activation(row.formula, values), bias, digits), name=row.name)
    except EftsymError as error:
        return RowError(error.to_dict()["error"], row.line, row.formula, row.name)


def _classified(text: str, activation: Activation, bias: sympy.Expr, digits: int) -> Classification:
    averages, verdict = dual_of(activation).certified, theory.decide(activation, bias, digits)
    if theory.slope_is_infinite(activation, bias):
        slope = replace(INFINITE, kind="estimated", exact=None) if activation.assumptions else INFINITE
    elif verdict.regime == "sparse":
        slope = exact_scalar(sympy.S.One, digits)
    else:
        slope = averages.scalar(theory.slope(bias), digits)
    limit, notes = _limit(activation, bias, verdict.regime, digits)
    return Classification(
        activation=text,
        bias=str(bias),
        regime=verdict.regime,
        decided_by=verdict.decided_by,
        slope=slope,
        mean=averages.scalar(MEAN, digits),
        second_moment=averages.scalar(SECOND_MOMENT, digits),
        gain=averages.scalar(sympy.sqrt(theory.weight_variance(bias)), digits),
        variance_slope=averages.scalar(theory.variance_slope(bias), digits),
        limit_correlation=limit,
        moments_finite_below=math.inf if bias == 1 else float(2 * activation.roughness + 1),
        kinks=_kinks(activation, digits),
        growth=activation.describe_growth(),
        notes=(*regime_words.caveats(activation, bias), *notes),
        _expression=activation.expression,
    )


def _limit(
    activation: Activation, bias: sympy.Expr, regime: theory.Regime, digits: int
) -> tuple[Scalar | None, list[str]]:
    """The proven regime stands even where this estimate cannot be had."""
    try:
        found = within(_LIMIT_SECONDS, lambda: [limit_correlation(activation, bias, regime, digits)], None)
    except UndecidedError as error:
        return None, [f"The limit correlation was not computed: {error.message}."]
    return (found[0], []) if found else (None, [f"The limit correlation was not found in {_LIMIT_SECONDS} s."])


def _kinks(activation: Activation, digits: int) -> tuple[Kink, ...]:
    return tuple(
        Kink(
            ball_scalar(sharpened(rough.point.ball, bits_for(digits), 8 * bits_for(digits)), digits)
            if rough.point.exact is None
            else exact_scalar(rough.point.exact, digits),
            float(rough.roughness),
        )
        for rough in activation.breakpoints
        if rough.roughness != sympy.oo
    )
