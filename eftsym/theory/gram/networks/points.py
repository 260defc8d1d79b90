"""Follows each input by itself through the network, for the features that its pairs with others will need.

Variances and means go through the rules as arrays. A pool, a Fourier layer or attention makes a variance from the
covariances within the input, so before these the program itself runs, on the input against itself.
"""

import math
import threading
from collections import deque
from functools import cached_property

import numpy as np

from eftsym.codegen.network_cells import rounding_after
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.job import Cell, Points, Span
from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.network.model import Model
from eftsym.network.windows import Windowed
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.nodes import constants_of, rule_at
from eftsym.symbolic.rules import SAME
from eftsym.theory.gram.networks.compiled import Compiled, Facts, Side
from eftsym.theory.gram.networks.layout import Block, everything
from eftsym.theory.gram.networks.program import Program, Stage, aligned
from eftsym.theory.gram.networks.segments import segments_of
from eftsym.theory.gram.networks.stored import TiledActivation
from eftsym.theory.signal.mixing import attention_weights, window_means

SMALLEST, LARGEST = 1e-150, 1e150
"""Of a variance, so that the product of two is a double."""

_MOST_CANCELLATION, _NOTING = 1e11, threading.Lock()

_Moments = dict[int, tuple[Array, Array]]
"""By node, the variances and the means, of the shape (inputs, positions)."""


class MethodChanged(Exception):
    """The variances at this node need another method than the program was made for."""


class Follower:
    """`codes` has the code of each activation's cell, or None if it is tiled. `pairs` is the size of the whole job."""

    def __init__(self, model: Model, graph: Graph, ntk: bool, codes: dict[int, object], pairs: int) -> None:
        self.graph, self.ntk, self.codes, self._pairs = graph, ntk, codes, pairs
        self.rounding = rounding_after(sum(len(node.inputs) > 1 for node in graph))
        self.duals = {at: dual_of(model.activation_of(graph[at].layer)) for at in codes}  # type: ignore[arg-type]
        self.segments = segments_of(graph, [at for at, code in codes.items() if code is None])
        weights = (node.layer for node in graph if isinstance(node.layer, layers.dense))
        self._has_rates = any(
            (each.bias_rate and not each.cb) or (each.weight_rate and not each.cw) for each in weights
        )
        self.cancellation = 1.0
        """The most by which a norm has magnified the rounding of a variance."""
        self._read = self._nodes_that_are_read()
        mixing = (at for at in self._read if isinstance(graph[at].layer, layers.Mixing))
        self._from_pairs = {at for at in mixing if not graph[at].layer.moves_together}  # type: ignore[attr-defined]

    def _nodes_that_are_read(self) -> set[int]:
        """Those whose variance or mean some feature depends on."""
        found: set[int] = set()
        for at, node in reversed(list(enumerate(self.graph))[1:]):
            found |= {at} if isinstance(node.layer, layers.attention) else set()
            if (
                at in found
                or at in self.codes
                or (not isinstance(node.layer, layers.Mixing) and rule_at(self.graph, at).features)
            ):
                found.update(node.inputs)
        return found

    @property
    def runs_program(self) -> bool:
        return bool(self._from_pairs)

    def program(self, block: Block, is_sized: bool = False) -> Program:
        codes = {at: code for at, code in self.codes.items() if code}
        return Program(self.graph, self.segments, codes, block, self.ntk, self._pairs * is_sized)  # type: ignore[arg-type]

    @cached_property
    def single(self) -> Program:
        return self.program(Block(1, 1))

    def method(self, node: int, span: Span) -> Cell | TiledActivation:
        if self.codes[node] is None:
            cells = next(each.cells for each in self.segments if any(load.node == node for load in each.loads))
            return TiledActivation(
                self.duals[node], span, self._pairs * cells, self.ntk, self.rounding, self._has_rates
            )
        cell = self.duals[node].cell(span, self.ntk)
        if cell is None or cell.code != self.codes[node]:
            raise MethodChanged(node, cell and cell.code)
        return cell

    def facts(self, inputs: Array, numbers: Array) -> Facts:
        """`numbers` tell an input from all others, for dropout."""
        if self.runs_program:
            work, singles = aligned(self.single.size), zip(inputs[:, None], numbers[:, None], strict=True)
            return joined(self.graph, [self._with_itself(*each, work) for each in singles])
        facts, moments = Facts(), _Moments()
        last_read = {each: at for at, node in enumerate(self.graph) for each in node.inputs}
        for at, node in enumerate(self.graph):
            self._cross(at, inputs, numbers, moments, facts)
            for each in node.inputs:
                if last_read[each] == at:
                    moments.pop(each, None)
        return facts

    def _with_itself(self, inputs: Array, numbers: Array, work: Array) -> Facts:
        facts, moments, methods = Facts(), _Moments(), dict[int, Cell | TiledActivation]()
        compiled, own, waiting = (
            Compiled(self.graph, self.single, methods, self.rounding),
            Side(facts, 1, []),
            {*self._from_pairs},
        )
        for stage in self.single.stages:
            loads = [load.node for load in stage.layout.segment.loads if load.node != load.source]
            for node in loads + stage.layout.segment.nodes:
                if node in waiting:
                    self._cross_pairs(node, compiled, stage, work, moments, own)
                    waiting.remove(node)
                    continue
                self._cross(node, inputs, numbers, moments, facts)
                if waiting and node in self.codes:
                    methods[node] = self.method(node, Span.of(facts[node].variances))
                if waiting and node in loads:
                    deque(compiled.on_store(stage, node, work, own, own), 0)
            if waiting:
                self.single.run(stage, compiled.packed(stage, facts, 0), compiled.packed(stage, facts, 1), work)
        return facts

    def _cross_pairs(
        self, at: int, compiled: Compiled, stage: Stage, work: Array, moments: _Moments, own: Side
    ) -> None:
        node, store = self.graph[at], work[stage.stores[at] :]
        if isinstance(node.layer, layers.attention):
            own.facts[at] = attention_weights(node.layer, store[everything(stage.layout)[0, 0]])
        deque(compiled.on_store(stage, at, work, own, own), 0)
        means = moments[node.inputs[0]][1]
        if isinstance(node.layer, Windowed):
            means = window_means(node.layer, self.graph[node.inputs[0]].shape, means)
        variances = store[stage.layout.diagonal][None]
        # A Fourier layer or a pool that cancels leaves only the rounding of its input.
        moments[at] = np.where(variances > 2.0**-50 * moments[node.inputs[0]][0].min(), variances, 0.0), means

    def _cross(self, at: int, inputs: Array, numbers: Array, moments: _Moments, facts: Facts) -> None:
        node = self.graph[at]
        with np.errstate(all="ignore"):
            if not at:
                moments[0], facts[0] = _first(inputs)
            elif isinstance(node.layer, layers.Mixing):
                if at in self._read:
                    assert isinstance(node.layer, Windowed)
                    shape, (variances, means) = self.graph[node.inputs[0]].shape, moments[node.inputs[0]]
                    found = window_means(node.layer, shape, variances)
                    moments[at] = found, 0 * found if node.layer.weights else window_means(node.layer, shape, means)
            else:
                self._apply_rule(at, numbers, moments, facts)
        if at in moments:
            _check_range(moments[at][0], node.name)

    def _apply_rule(self, at: int, numbers: Array, moments: _Moments, facts: Facts) -> None:
        node, rule, features = self.graph[at], rule_at(self.graph, at), []
        if at in self._read or at in self.codes or rule.features:
            variances, means = zip(*(moments[each] for each in node.inputs), strict=True)
            averages: tuple[Array, ...] = ()
            if at in self.codes:
                facts[at] = self.duals[at].points(variances[0])
                averages = facts[at][1:]
            constants = list(constants_of(node.layer).values())
            features, variance, mean = rule.of_points(constants, variances, means, *averages)
            if isinstance(node.layer, layers.layer_norm) and not self.graph[node.inputs[0]].is_centred:
                self._note_cancellation(at, variances[0], features[0], facts)
            moments[at] = np.maximum(variance, 0), np.broadcast_to(mean + 0.0, variance.shape)
        if rule.covariance.has(SAME):
            positions = math.prod(node.shape)
            features = [*features, 0.5 + numbers[:, None] * positions + np.arange(positions)]
        if features:
            facts[at] = np.array(features)

    def _note_cancellation(self, at: int, variances: Array, inverse_roots: Array, facts: Facts) -> None:
        """A position whose channels are all equal is blank. One that is so only to rounding cannot be followed."""
        worst = float((variances * inverse_roots**2).max())
        before = next(
            (facts[each].variances for each in range(at, 0, -1) if each in self.codes and each in facts), None
        )
        if before is not None and before.shape == variances.shape:
            worst = math.inf if ((inverse_roots == 0) & (before > 0) & (variances > 0)).any() else worst
        if worst > _MOST_CANCELLATION:
            raise UndecidedError(
                "precision",
                "layer_norm() meets a signal that is all but the same in every channel, so no digit of its spread is "
                f"left; subtract σ(0) from the formula, which the norm does not see, or raise {arg.cw}",
            )
        with _NOTING:
            self.cancellation = max(self.cancellation, worst)


def _first(inputs: Array) -> tuple[tuple[Array, Array], Array]:
    """The moments, and as features the deviations and the unit vectors."""
    values = np.ascontiguousarray(inputs.reshape(len(inputs), -1, inputs.shape[-1]))
    squares = np.square(values).sum(axis=-1)
    _check_range(np.where(values.any(axis=-1), squares.clip(SMALLEST / 2), 0), "the input")
    features = np.empty((*squares.shape, 1 + values.shape[-1]))
    features[..., 0] = np.sqrt(variances := squares / values.shape[-1])
    np.divide(values, np.sqrt(squares + (squares == 0))[..., None], out=features[..., 1:])
    return (variances, values.mean(axis=-1)), np.moveaxis(features, -1, 0)


def _check_range(variances: Array, name: str) -> None:
    if not variances.max() <= LARGEST:
        cure = f"lower {arg.cw} or {arg.depth}, scale the inputs down, or add a norm"
        raise InputError("overflow", f"a variance passes {LARGEST:g} at {name}; {cure}")
    if variances.min() < SMALLEST and variances.min(where=variances > 0, initial=1) < SMALLEST:
        cure = f"raise {arg.cw} or {arg.cb}, lower {arg.depth}, scale the inputs up, or add a norm"
        raise InputError("underflow", f"a variance falls below {SMALLEST:g} at {name}; {cure}")


def _axis(graph: Graph, node: int) -> int:
    return 0 if isinstance(graph[node].layer, layers.attention) else -2


def joined(graph: Graph, parts: list[Facts]) -> Facts:
    if len(parts) == 1:
        return parts[0]
    wholes = {node: np.concatenate([each[node] for each in parts], _axis(graph, node)) for node in parts[0]}
    return {node: Points(*whole) if isinstance(parts[0][node], Points) else whole for node, whole in wholes.items()}


def taken(graph: Graph, facts: Facts, members: Array | slice) -> Facts:
    return {
        node: Points(*(part[members] for part in each))
        if isinstance(each, Points)
        else (each[:, members] if _axis(graph, node) else each[members])
        for node, each in facts.items()
    }
