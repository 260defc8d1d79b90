"""`classify`: the regime of an activation, proven."""

from dataclasses import replace
from functools import partial
from typing import overload

import sympy

from eftsym.activation.activation import Activation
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
from eftsym.core.budget import in_time
from eftsym.core.errors import EftsymError, InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.scalar import Scalar
from eftsym.files.formula_lists import Row, read_formula_list
from eftsym.files.outputs import PathLike
from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, dual_of
from eftsym.render import regime_words
from eftsym.render.results.classify import Classification, ClassificationList, RowError
from eftsym.runtime.cluster.connection import Scheduler
from eftsym.runtime.cluster.jobs import mapped, with_scheduler
from eftsym.theory.signal import regime as theory
from eftsym.theory.signal.classification import kinks, moments_finite_below, proven_slope
from eftsym.theory.signal.limit import limit_correlation

_LIMIT_SECONDS = 30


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
        raise InputError("usage", f"an activation is required: give a name or formula, or a file with {arg.from_}")
    if from_ is None:
        return _classified(*read_activation(activation, set), exact_bias, digits)
    job = partial(_classified_row, read_settings(set), exact_bias, digits)
    return ClassificationList(tuple(mapped("Classifying", job, [(row,) for row in read_formula_list(from_)])))


def _classified_row(values: dict[str, object], bias: sympy.Expr, digits: int, row: Row) -> Classification | RowError:
    try:
        return replace(_classified(*read_listed_activation(row.formula, values), bias, digits), name=row.name)
    except EftsymError as error:
        return RowError(error.to_dict()["error"], row.line, row.formula, row.name)


def _classified(text: str, activation: Activation, bias: sympy.Expr, digits: int) -> Classification:
    averages, verdict = dual_of(activation).certified, theory.decide(activation, bias, digits)
    limit, notes = _limit(activation, bias, verdict.regime, digits)
    return Classification(
        activation=text,
        bias=str(bias),
        regime=verdict.regime,
        decided_by=verdict.decided_by,
        slope=proven_slope(activation, bias, verdict.regime, digits),
        mean=averages.scalar(MEAN, digits),
        second_moment=averages.scalar(SECOND_MOMENT, digits),
        gain=averages.scalar(sympy.sqrt(theory.weight_variance(bias)), digits),
        variance_slope=averages.scalar(theory.variance_slope(bias), digits),
        limit_correlation=limit,
        moments_finite_below=moments_finite_below(activation, bias),
        kinks=kinks(activation, digits),
        growth=activation.describe_growth(),
        notes=(*regime_words.caveats(activation, bias), *notes),
        _expression=activation.expression,
        _bias=bias,
    )


def _limit(
    activation: Activation, bias: sympy.Expr, regime: theory.Regime, digits: int
) -> tuple[Scalar | None, list[str]]:
    """The proven regime stands even where this estimate cannot be had."""
    estimate = partial(limit_correlation, activation, bias, regime, digits)
    try:
        return in_time(_LIMIT_SECONDS, estimate, f"it took over {_LIMIT_SECONDS} s"), []
    except UndecidedError as error:
        return None, [regime_words.without_limit(error.message)]
