"""The theory's values for each step of a model. Of the weights it is given only the layers' variances."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.api.inputs import read_activation
from eftsym.core.errors import EftsymError
from eftsym.network import layers
from eftsym.network.graph import Builder
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.runs import Following
from eftsym.theory.signal.channels.sizes import Size
from eftsym.theory.signal.channels.starts import RealInputs
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import Step


@dataclass
class Predictions:
    """For each step, a row of `Statistics` for each run, or the reason why it has none."""

    samples: dict[Step, Array] = field(default_factory=dict)
    reasons: dict[Step, str] = field(default_factory=dict)
    size: Size | None = None


@lru_cache(maxsize=64)
def activation_of(layer: layers.act) -> Activation:
    return read_activation(str(layer.formula))[1]


def add_step(builder: Builder, layer: layers.Layer, ends: list[int]) -> int:
    """The node of a step's output, from those of its inputs."""
    if isinstance(layer, layers.Join):
        return builder.joined(layer, 0, ends, layer)
    if isinstance(layer, layers.attention):
        return builder.attended(layer, ends)
    return ends[0] if layer == layers.scale(1) else builder.through(layer, ends[0])


def predictions(reading: Reading, wanted: set[Step], seed: int) -> Predictions:
    source, found = reading.tape.input, Predictions()
    builder, nodes = Builder(source.space.shape if source else (), may_sample=True), dict[Step, int]()
    for step in reading.steps:
        # An input that is not followed says less than the operation that kept it from being so.
        earlier = (found.reasons[each] for each in step.inputs if each in found.reasons and (each.inputs or each.fault))
        unfollowed = (found.reasons[each] for each in step.inputs if each in found.reasons)
        if reason := next(earlier, None) or reading.fault_of(step) or next(unfollowed, None):
            found.reasons[step] = reason
        else:
            nodes[step] = add_step(builder, step.layer, [nodes[each] for each in step.inputs]) if step.layer else 0
    read = {nodes[step] for step in wanted if step in nodes}
    if source is None or not read:
        return found
    following = Following(tuple(builder.nodes), activation_of, RealInputs(reading.inputs, reading.tape.present), seed)
    try:
        samples, found.size = following.readings(read, nodes.get(reading.end))
    except EftsymError as error:
        found.reasons |= dict.fromkeys(nodes, error.message)
        return found
    found.samples = {step: samples[nodes[step]].copy() for step in wanted if step in nodes}
    for step, own in found.samples.items():
        gradients = np.array([found.samples[each][:, -1] for each in (step, *step.parts) if each in found.samples])
        own[:, -1] = np.where(np.isnan(gradients).all(axis=0), np.nan, np.nansum(gradients, axis=0))
    return found
