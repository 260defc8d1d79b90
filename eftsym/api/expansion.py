"""What `propagate` adds for a plain stack on request: the terms in 1/n, and the NTK."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sympy import Expr

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_numbers
from eftsym.api.layer_inputs import LayerVariances, PerLayer, per_step, read_variance
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.render import expansion_words
from eftsym.render.results.expansion import NtkStatistics, cumulant_columns, tangent_columns, worst_error
from eftsym.render.results.propagate import Propagation
from eftsym.theory.signal.expansion.cumulants import cumulants
from eftsym.theory.signal.expansion.tangent import first_ntk, tangents


class Rates(NamedTuple):
    """λ_W and λ_b for each step, and the NTK of layer 0."""

    weights: Sequence[Expr]
    biases: Sequence[Expr]
    first_ntk: Expr


class Extras(NamedTuple):
    order: int | None
    ntk: bool
    weight_rate: PerLayer | None
    bias_rate: PerLayer | None

    @staticmethod
    def read(order: int | None, ntk: bool, weight_rate: PerLayer | None, bias_rate: PerLayer | None) -> "Extras":
        for flag, rate in {"--weight-rate": weight_rate, "--bias-rate": bias_rate}.items():
            if rate is not None and not ntk:
                raise InputError("usage", f"{named(flag)} sets a learning rate of the NTK, so it needs {arg.ntk}")
        checked = None if order is None else limits.whole_number("--order", order, 1, limits.EXPANSION_ORDER)
        return Extras(checked, ntk, weight_rate, bias_rate)

    def refuse_in_network(self) -> None:
        for flag, value in {"--order": self.order, "--ntk": self.ntk}.items():
            if value:
                others = f"{arg.network}, {arg.correlation} or {arg.input_file}"
                raise InputError("usage", f"{named(flag)} follows one input through a plain stack; leave out {others}")

    def rates(self, cw: Sequence[Expr], cb: Sequence[Expr], variance: Expr, depth: int) -> Rates | None:
        """The first value of each list is that of layer 0 too."""
        if not self.ntk:
            return None
        weights = cw if self.weight_rate is None else read_numbers(self.weight_rate, "--weight-rate")
        biases = cb if self.bias_rate is None else read_numbers(self.bias_rate, "--bias-rate")
        steps = per_step(weights, "--weight-rate", depth), per_step(biases, "--bias-rate", depth)
        lists = {"--cw": cw, "--cb": cb, "--weight-rate": weights, "--bias-rate": biases}
        start = first_ntk(variance, *(read_variance(values[0], flag) for flag, values in lists.items()))
        if not (start.is_finite and start >= 0):
            message = f"no input gives layer 0 this {arg.variance}, so it has no NTK"
            raise InputError("out-of-range", f"{message}: {arg.cw} must be above 0, and {arg.cb} at most the variance")
        return Rates(*steps, start)


def extended(
    result: Propagation, activation: Activation, steps: LayerVariances, extras: Extras, rates: Rates | None
) -> Propagation:
    found = result._flow
    if extras.order:
        series = cumulants(activation, steps.cw, found, extras.order)
        columns = cumulant_columns(series, found)
        result = replace(
            result,
            cumulants={key: column.array for key, column in columns.items()},
            accuracy=replace(result.accuracy, cumulants=worst_error(columns.values())),
            notes=(*result.notes, *expansion_words.cumulant_failures(series.failures)),
            _further=(*result._further, *expansion_words.cumulant_tables(columns, extras.order, result.depth)),
        )
    if rates:
        tangent = tangents(activation, steps.cw, rates.weights, rates.biases, found, rates.first_ntk)
        ntk, *statistics = tangent_columns(tangent, found)
        result = replace(
            result,
            ntk=ntk.array,
            ntk_statistics=NtkStatistics(*(column.array for column in statistics)),
            accuracy=replace(result.accuracy, ntk=worst_error([ntk]), ntk_statistics=worst_error(statistics)),
            notes=(*result.notes, *expansion_words.tangent_failures(tangent.failures)),
            _further=(*result._further, *expansion_words.tangent_table([ntk, *statistics], result.depth)),
        )
    if (extras.order or rates) and result.depth > 1 and activation.outgrows_powers:
        result = replace(result, notes=(*result.notes, expansion_words.ONLY_FORMAL))
    return result
