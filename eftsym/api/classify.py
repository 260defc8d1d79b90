"""`classify`: the regime of an activation, proven."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
from eftsym.api.network_inputs import NetworkSource, read_model
from eftsym.api.regime_inputs import check_scales, gated
from eftsym.core.budget import in_time
from eftsym.core.errors import EftsymError, InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.scalar import Scalar
from eftsym.files.formula_lists import Row, read_formula_list
from eftsym.files.outputs import PathLike
from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, dual_of
from eftsym.render import regime_words
from eftsym.render.results.classify import Classification, ClassificationList, NetworkClassification, RowError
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
    activation: Source,
    *,
    network: NetworkSource,
    set: Settings = None,
    cw: Constant | None = None,
    cb: Constant | None = None,
    digits: int = 17,
) -> NetworkClassification: ...
@overload
def classify(
    *,
    from_: PathLike,
    set: Settings = None,
    bias: Constant = 0,
    network: NetworkSource | None = None,
    cw: Constant | None = None,
    cb: Constant | None = None,
    digits: int = 17,
    scheduler: Scheduler = None,
) -> ClassificationList: ...
@with_scheduler
def classify(
    activation: Source | None = None,
    *,
    from_: PathLike | None = None,
    set: Settings = None,
    bias: Constant = 0,
    network: NetworkSource | None = None,
    cw: Constant | None = None,
    cb: Constant | None = None,
    digits: int = 17,
    scheduler: Scheduler = None,
) -> Classification | NetworkClassification | ClassificationList:
    """Prove whether deep networks with this activation are low-disorder, sparse or high-disorder.

    >>> result = classify("gelu", digits=10)
    >>> result.regime, result.slope.text
    ('high-disorder', '1.072031598')
    >>> classify("exp(a*x)", set={"a": 1}).regime
    'sparse'

    In a `network` the weights are as written, with `cw` and `cb` for the layers that have none.

    >>> classify("gelu", network="pre_norm").verdict
    'high-disorder: μ grows like L^0.07203'

    `from_` is a file that lists formulas, one on each line or as a `name,formula` table.
    A `scheduler` spreads its rows over a cluster.
    """
    exact_bias, digits = read_bias(bias), read_digits(digits)
    if (activation is None) == (from_ is None):
        raise InputError("usage", f"an activation is required: give a name or formula, or a file with {arg.from_}")
    if from_ is None:
        return _Request(network, exact_bias, cw, cb, digits).answer(activation, partial(read_activation, settings=set))
    check_scales(network, exact_bias, cw, cb)
    if network is not None:  # A fault of the network is not one of each row.
        network = read_model(network, read_activation("identity")[1], cw, cb).written
    job = partial(_classified_row, read_settings(set), _Request(network, exact_bias, cw, cb, digits))
    return ClassificationList(tuple(mapped("Classifying", job, [(row,) for row in read_formula_list(from_)])))


@dataclass(frozen=True)
class _Request:
    network: NetworkSource | None
    bias: sympy.Expr
    cw: Constant | None
    cb: Constant | None
    digits: int

    def answer(
        self, source: Source, read: Callable[[Source], tuple[str, Activation]]
    ) -> Classification | NetworkClassification:
        source, network, gate = gated(source, self.network)
        check_scales(network, self.bias, self.cw, self.cb)
        text, activation = read(source)
        if network is None:
            return _classified(text, activation, self.bias, self.digits)
        from eftsym.api.classify_network import classified_in  # The plain stack is spared its imports.

        return classified_in(network, text, activation, self.cw, self.cb, self.digits, gate)


def _classified_row(
    values: dict[str, object], request: _Request, row: Row
) -> Classification | NetworkClassification | RowError:
    try:
        return replace(request.answer(row.formula, partial(read_listed_activation, values=values)), name=row.name)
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
