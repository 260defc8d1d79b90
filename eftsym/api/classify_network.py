"""`classify` in a network."""

from functools import partial

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_numbers
from eftsym.api.inputs import Constant
from eftsym.api.network_inputs import NetworkSource, read_model
from eftsym.render import network_words
from eftsym.render.results.classify import NetworkClassification
from eftsym.theory.signal.slope_growth.network_regime import finite_slope, growth_of


def classified_in(
    network: NetworkSource,
    text: str,
    activation: Activation,
    cw: Constant | None,
    cb: Constant | None,
    digits: int,
    gate: str | None,
) -> NetworkClassification:
    """`gate` is the name of a gated unit, if the user gave that for the activation and the network."""
    model = read_model(network, activation, cw, cb)
    weights, biases = (
        str(read_numbers(default if given is None else given, "")[0]) for given, default in ((cw, 1), (cb, 0))
    )
    result = partial(NetworkClassification, text, str(model.written), weights, biases)
    notes = [*([network_words.gate_note(gate)] if gate else []), *network_words.network_notes(model.written)]
    if not model.network.needs_depth:
        return result(None, None, None, None, (*notes, network_words.ONE_DEPTH), finite_slope(model, digits))
    growth = growth_of(model)
    exponent = None if growth.exponent is None else growth.scalar(growth.exponent, digits)
    notes += network_words.growth_notes(growth)
    return result(growth.regime, growth.decided_by, growth.scalar(growth.slope, digits), exponent, tuple(notes))
