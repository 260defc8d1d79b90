"""A network with layers that have no Gaussian rule, followed by sampled channels."""

import math

import numpy as np
from flint import arb

from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import dual_of
from eftsym.network import sampled_layers
from eftsym.network.description import Network
from eftsym.network.graph import Graph
from eftsym.network.input_shapes import fitting_positions, unpadded
from eftsym.network.layers import act
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.runs import RUNS, Following, Statistics, mean_and_error
from eftsym.theory.signal.channels.starts import DrawnInputs, RealInputs
from eftsym.theory.signal.passage.readings import Passage, Reading, Sampling, named_steps, pooling_of

_LARGE_BATCH = 1024
"""Values of one channel, over examples and positions."""
_SIDES = {1: range(16, 1025), 2: range(8, 65), 3: range(4, 17)}
_ROUNDING = 1e-15


def drawn_inputs(network: Network, variance: float, correlation: float) -> DrawnInputs:
    """As the network's `inputs()` states them. What that leaves open is chosen to suit the network."""
    stated, positions = network.stated_inputs, network.stated_positions or fitting_positions(network, _SIDES)
    if correlation < 0 and network.count(sampled_layers.embedding):
        raise InputError("out-of-range", f"{arg.correlation} is the share of tokens that two inputs have in common")
    batch = 2 * math.ceil(_LARGE_BATCH / 2 / math.prod(positions)) if network.count(sampled_layers.batch_norm) else 2
    examples = stated.examples or batch
    return DrawnInputs(positions, stated.channels, examples, variance, correlation, float(stated.correlation))


def sampled_passage(model: Model, inputs: Array | DrawnInputs, seed: int) -> Passage:
    """Real inputs have the shape (examples, positions…, channels)."""
    drawn = inputs if isinstance(inputs, DrawnInputs) else None
    start = inputs if isinstance(inputs, DrawnInputs) else RealInputs(inputs, unpadded(model.network, inputs))
    positions = inputs.positions if isinstance(inputs, DrawnInputs) else inputs.shape[1:-1]
    graph = model.graph(positions, may_sample=True)
    steps = named_steps(model.network, graph)
    found, size = Following(graph, model.activation_of, start, seed).readings(steps, len(graph) - 1)
    means, errors = (Statistics(*each.T) for each in mean_and_error(np.stack(list(found.values()), axis=1)))
    is_steep = np.array(list(steps)) < _last_steep(model, graph)
    if not _in_range(np.append(means.variance, np.array(means.gradient)[~is_steep])):
        fault = "a variance or a gradient leaves the range of doubles, in which channels are sampled"
        raise UndecidedError("range", f"{fault}; lower {arg.depth}, or change {arg.cw}")
    columns = np.array([means.variance, means.example_correlation, means.gradient])
    sizes = np.where(columns != 0, abs(columns), 1)
    sizes[1] = 1
    with np.errstate(invalid="ignore"):
        relative = np.nan_to_num([errors.variance, errors.example_correlation, errors.gradient] / sizes)
    relative = relative.clip(_ROUNDING, 1)
    columns[2, is_steep], relative[2, is_steep] = math.inf, _ROUNDING
    return Passage(
        list(steps.values()),
        [Reading(*map(arb, row)) for row in columns.T],
        [Reading(*row) for row in relative.T.tolist()],
        pooling_of(graph, steps),
        None if drawn else size.examples,
        list(np.array(means.position_correlation)),
        Sampling(RUNS, size.channels, size.examples, positions if drawn else None),
    )


def _last_steep(model: Model, graph: Graph) -> int:
    """The last activation whose E σ′² is infinite, as at a jump. No sample of σ′ would show that."""
    acts = {index: node.layer for index, node in enumerate(graph) if isinstance(node.layer, act)}
    return max(
        (at for at, layer in acts.items() if not dual_of(model.activation_of(layer)).has_finite_slope), default=0
    )


def _in_range(sizes: Array) -> bool:
    return bool(((sizes == 0) | ((sizes > 1e-280) & (sizes < math.inf))).all())
