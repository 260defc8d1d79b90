"""The block that a network repeats, as maps of the variance in which C_W and C_b are still open."""

from typing import Any

import numpy as np
import sympy

from eftsym.core.errors import InputError, UndecidedError
from eftsym.gaussian.dual import Dual
from eftsym.network import layers
from eftsym.network.description import Network
from eftsym.network.layers import Layer
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.equal_variances import Means, Signal
from eftsym.symbolic.nodes import constants_of
from eftsym.symbolic.rules import C_B, C_W
from eftsym.theory.signal.one_position import at_one_position, one_position_graph, operations
from eftsym.theory.signal.written_layers import blocks_in

_MOST_LAYERS = 100
_TINY_STEP = 2.0**-70


def repeated_block(network: Network, depth: int | None) -> Network:
    """The steps of the repeat whose count holds depth, or else of the longest. They end where the mean is 0."""
    repeats = [each for each in network.parts() if isinstance(each, layers.repeat) and each.steps]
    if not repeats:
        cure = "write the part that repeats as repeat(depth, …)"
        raise InputError("usage", f"criticality is a property of a repeated block, and the network has none; {cure}")
    blocks = [each for each in blocks_in(network) if each.steps]
    chosen = blocks[0] if blocks else max(repeats, key=lambda each: each.times)
    whole = Network(layers.dense(), *chosen.steps).at_depth(depth)
    if whole.count(Layer) > _MOST_LAYERS:
        raise InputError("too-large", f"a block may have {_MOST_LAYERS} layers here, with its repeats unrolled")
    steps = [step for step in whole.walk() if not isinstance(step, layers.identity)][1:]
    for cut in range(len(steps), 0, -1):
        if one_position_graph(layers.serial(layers.dense(), *steps, *steps[:cut]))[-1].is_centred:
            return Network(layers.dense(), *steps[cut:], *steps[:cut])
    raise UndecidedError(
        "no-solution",
        "the block hands a mean over the channels on to the next, so its variance has no map of its own; end it, or "
        "its branch, with dense(), or follow it with propagate",
    )


def _left_open(filled: Layer, written: Layer) -> list[Any]:
    symbols, constants = {"cw": C_W, "cb": C_B}, constants_of(filled).items()
    return [symbols[name] if getattr(written, name) is None else value for name, value in constants]


class Block:
    """`network` is a layer of weights, which only stands for the input, and then the block."""

    def __init__(self, model: Model, network: Network) -> None:
        self.steps = network.steps[1:]
        graph, written = map(one_position_graph, (network.with_scales(1, 0), network))
        self._program = [
            each._replace(constants=_left_open(each.layer, node.layer))
            for each, node in zip(operations(model, graph, float)[1:], written[2:], strict=True)
        ]
        self._uses_mean = any(
            isinstance(node.layer, layers.layer_norm | layers.add) and not graph[each].is_centred
            for node in graph
            for each in node.inputs
        )
        self.duals = list(dict.fromkeys(each.dual for each in self._program if each.dual))
        self.open = {value for each in self._program for value in each.constants if isinstance(value, sympy.Expr)}

    @property
    def is_plain(self) -> bool:
        """Whether it is the plain stack's block."""
        return [*map(at_one_position, self.steps)] == [layers.act(), layers.dense()]

    @property
    def is_normalised(self) -> bool:
        """Whether the whole signal passes a norm."""
        return any(isinstance(step, layers.layer_norm | layers.rms_norm) for step in self.steps)

    def holds(self, kind: type[Layer]) -> bool:
        return any(isinstance(each.layer, kind) for each in self._program)

    @property
    def noise(self) -> float:
        return max([2e-14, *(dual.noise for dual in self.duals)]) * (1 + sum(bool(each.dual) for each in self._program))

    def __call__(self, variance: Any, cw: Any, cb: Any) -> tuple[Array, Array]:
        """The next variance, and χ⊥: the derivative of the next NTK in this one. NaN where a variance is negative."""
        variance, cw, cb = np.broadcast_arrays(variance, cw, cb)
        signals, given = [Signal(variance, tangent=np.ones(variance.shape))] * 2, {C_W: cw, C_B: cb}
        with np.errstate(all="ignore"):
            for each in self._program:
                operation = each._replace(constants=[given.get(value, value) for value in each.constants])
                means = self._means(each.dual, signals[each.inputs[0]].variance) if each.dual else Means()
                signals.append(operation(signals, means))
        return signals[-1].variance, signals[-1].tangent

    def chi_parallel(self, variance: Any, cw: Any, cb: Any) -> Array:
        """The derivative of the next variance, which the rules give without cancellation after a tiny complex step."""
        return self(variance * (1 + 1j * _TINY_STEP), cw, cb)[0].imag / (variance * _TINY_STEP)

    def _means(self, dual: Dual, variances: Array) -> Means:
        is_sound = (variances.real >= 0) & (variances.real < 1e300)
        places = np.where(is_sound, variances.real, 1.0)
        mean, square, _, slope, rate = np.where(is_sound, np.moveaxis(dual.means(places), -1, 0), np.nan)
        if np.iscomplexobj(variances):
            square = square + 1j * variances.imag * rate
            if self._uses_mean:  # d E σ/dq is E σ″/2.
                bends = dual.hermite(places := places.clip(1e-100), 3)[:, 2].reshape(places.shape) / places
                mean = mean + 1j * variances.imag * bends / 2**0.5
        return Means(square, 0, mean, slope)
