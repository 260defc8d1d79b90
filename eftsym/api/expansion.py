"""What `propagate` adds for a plain stack on request: the terms in 1/n, the NTK, and the laws of large depth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sympy import Expr

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_numbers
from eftsym.api.finite_width import read_width
from eftsym.api.large_depth import depth_width, jacobian_spectrum
from eftsym.api.layer_inputs import LayerVariances, PerLayer, per_step, read_variance, read_weights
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
    jacobian: bool
    weights: str | None
    width: int | None

    def check(self, is_plain: bool) -> None:
        """`is_plain` says that one input goes through a plain stack."""
        serving = (
            ("--weight-rate", self.weight_rate, "--ntk", self.ntk),
            ("--bias-rate", self.bias_rate, "--ntk", self.ntk),
            ("--weights", self.weights, "--jacobian", self.jacobian),
        )
        for flag, value, switch, is_on in serving:
            if value is not None and not is_on:
                raise InputError("usage", f"{named(flag)} has no effect without {named(switch)}")
        if self.order is not None:
            limits.whole_number("--order", self.order, 1, limits.EXPANSION_ORDER)
        read_width(self.width)
        asked = {"--order": self.order, "--ntk": self.ntk, "--width": self.width, "--jacobian": self.jacobian}
        for flag in (flag for flag, value in asked.items() if value):
            if not is_plain:
                others = f"{arg.network}, {arg.correlation} and {arg.input_file}"
                raise InputError("usage", f"{named(flag)} follows one input through a plain stack; leave out {others}")
            if read_weights(self.weights) != "gaussian" and flag != "--jacobian":
                message = f"{named(flag)} holds for Gaussian weights only, so ask for it without {arg.weights}"
                raise InputError("usage", message)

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
        series = cumulants(activation, steps.cw, found, int(extras.order))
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
    if extras.width:
        law = depth_width(activation, steps, found, int(extras.width))
        result = replace(result, depth_width=law, _further=(*result._further, *law.blocks()))
    if extras.jacobian:
        spectrum = jacobian_spectrum(activation, steps, found, read_weights(extras.weights))
        further = (*result._further, *spectrum.blocks())
        result = replace(result, jacobian_moments=spectrum.moments, jacobian=spectrum, _further=further)
    if (extras.order or rates) and result.depth > 1 and activation.outgrows_powers:
        result = replace(result, notes=(*result.notes, expansion_words.ONLY_FORMAL))
    return result
