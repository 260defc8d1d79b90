"""The argument `network`, and what fills in its blanks: the activation, the depth, C_W and C_b."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TypeAlias

import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_numbers
from eftsym.api.inputs import read_activation, read_depth
from eftsym.api.layer_inputs import PerLayer, read_variance
from eftsym.core import limits
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.files.outputs import PathLike
from eftsym.files.text import read_text as read_file
from eftsym.network import arguments, hints
from eftsym.network.description import Network
from eftsym.network.graph import Graph, unrolled
from eftsym.network.layers import Join, Layer, act, dropout, serial
from eftsym.network.model import Model
from eftsym.network.names import NAMES, known_by_name
from eftsym.network.sampled_layers import embedding
from eftsym.network.text import read_text

NetworkSource: TypeAlias = str | Layer | Sequence[Layer] | PathLike
"""Text, a name, a file that holds the text, or layers from `eftsym.layers`."""

_BYTES_OF_A_CHARACTER = 4


def read_network(source: NetworkSource, may_sample: bool = False) -> Network:
    """As it was written: `depth` and the missing cw and cb are still open. `may_sample` is as in `unrolled`."""
    if isinstance(source, Layer):
        network = _of_layers(source.steps if isinstance(source, serial) else [source])
    elif isinstance(source, list | tuple):
        network = _of_layers(source)
    elif isinstance(source, str | os.PathLike):
        network = _of_words(source)
    else:
        raise InputError("usage", f"{arg.network} takes text, a name, a file or layers; got {type(source).__name__}")
    _warn_of_input_channels(unrolled(network, None, may_sample))
    return network


def _of_layers(steps: Sequence[Layer]) -> Network:
    if not steps:
        raise InputError("empty", "the network has no layers")
    network = Network(*steps)
    for layer in network.parts():
        for value in filter(arguments.is_symbolic, (getattr(layer, each.name) for each in fields(layer))):
            if others := sorted(map(str, value.free_symbols - {arguments.depth})):
                fault = f"{type(layer).__name__}() holds the symbol {others[0]}"
                raise InputError("bad-layer", f"{fault}; the only one that gets a value is eftsym.layers.depth")
    if doubt := next(filter(None, map(hints.doubt, network.parts())), None):
        warn(doubt)
    return network


def _of_words(source: PathLike) -> Network:
    text = os.fsdecode(source)
    if isinstance(source, str) and known_by_name(text):
        return read_text(text)
    if isinstance(source, str) and not _names_a_file(text):
        if text.strip().replace("-", "_").isidentifier():
            raise InputError("unknown-network", f"{text[:40]!r} is no file, and the names are {', '.join(NAMES)}")
        return read_text(text)
    content = read_file(text, _BYTES_OF_A_CHARACTER * limits.NETWORK_LENGTH)
    try:
        return read_text(content.rstrip("\n"))
    except InputError as error:
        raise InputError(error.cause, f"in {text}: {error.message}") from None


def _warn_of_input_channels(graph: Graph) -> None:
    """The rules average over infinitely many channels. Chance does not average out over the inputs' own."""
    for node in graph:
        is_random = isinstance(node.layer, Join) and any(graph[each].source for each in node.inputs)
        is_random |= isinstance(node.layer, dropout) and node.layer.p != 0
        if is_random and not (node.source or node.is_sampled):
            fault = f"{node.name} acts on the inputs' own channels, so its rule holds only if they are many"
            warn(f"{fault}; with dense() before it, the rule is exact")
            return


def _names_a_file(text: str) -> bool:
    with suppress(OSError, ValueError, RuntimeError):  # A network's text may be too long for a file's name.
        if text.strip() and Path(text).expanduser().exists():
            return True
    return "(" not in text and "\n" not in text and ("." in text or "/" in text)


def read_model(
    source: NetworkSource, activation: Activation, cw: PerLayer | None, cb: PerLayer | None, *, may_sample: bool = False
) -> Model:
    """With `depth` still open. C_W and C_b default to 1 and 0."""
    written, scales = read_network(source, may_sample), []
    for flag, given, default in (("--cw", cw, 1), ("--cb", cb, 0)):
        values = read_numbers(default if given is None else given, flag)
        if len(values) > 1:
            cure = f"give a layer its own, as in dense({flag[2:]}=2)"
            raise InputError("layer-count", f"with {arg.network}, {named(flag)} takes one value; {cure}")
        scales.append(read_variance(values[0], flag))
    formulas = {layer.formula for layer in written.parts() if isinstance(layer, act)}
    others = {formula: _other_activation(formula) for formula in sorted(filter(None, formulas))}
    return Model(written, written.with_scales(*scales), ((None, activation), *others.items()))


def model_at_depth(model: Model, depth: int | None, *, may_sample: bool = False) -> Model:
    """For a command that needs a finite network."""
    depth = None if depth is None else read_depth(depth)
    if depth is not None and not model.network.needs_depth:
        warn(f"{arg.depth} has no effect, since the network's text does not hold depth")
    found = model.at_depth(depth)
    if not (may_sample or model.network.is_sampled):  # A repeat of no times may have taken the weights before act().
        unrolled(found.network, None)
    return found


def drawn_variance(network: Network, given: sympy.Expr | None) -> sympy.Expr:
    """The mean square of drawn inputs: as given, or as the network's `inputs()` states it."""
    if given is not None and network.count(embedding):
        warn(f"{arg.variance} has no effect on token ids; the variance of their vectors is cw of embedding()")
    return arguments.exact(network.stated_inputs.variance) if given is None else given


def required_depth(depth: int | None) -> int:
    """For a command without a network."""
    if depth is None:
        raise InputError("usage", f"{arg.depth} is required: the number of activation layers")
    return depth


def _other_activation(formula: str) -> Activation:
    try:
        return read_activation(formula)[1]
    except InputError as error:
        raise InputError(error.cause, f"in act({formula[:40]!r}): {error.message}") from None
