"""The scale of each matrix in any graph. The theory carries the signal forwards, and each is set by what it feeds."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.core.errors import InputError
from eftsym.network import layers, sampled_layers
from eftsym.network.graph import Builder, Node
from eftsym.theory.signal.channels.balance import Balance
from eftsym.theory.signal.channels.starts import RealInputs
from eftsym.torch._drawing import Plan
from eftsym.torch._predicting import add_step
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import Slot, Step, ancestry
from eftsym.torch._reader.tape import mean_square, rounded
from eftsym.torch._stacks import Scales, frequency_of, link_to, sets_frequencies
from eftsym.torch._structure import NORMS, Residual, has_matrix, readers_of, residuals

_BEFORE_NORM = 1 / 6
"""A norm hides the scale of the weights before it, and small ones learn faster. This is PyTorch's own after ReLU."""
_LOGITS = 1 / 4
"""Of attention, and of the model's output: a softmax starts nearly even."""
_SHORTEST_STACK = 3
_ROUNDS, _CLOSE, _FAINTEST = 8, 1.05, 1e-3
_FREQUENCIES = "it sets the frequencies of a periodic activation"
_ADDED = sampled_layers.position_embedding | sampled_layers.bias | sampled_layers.class_token
_UNTIED = 0.01
_SHARE = 1.0
_HEAD = 1.0
_INNER = 0.25
_STREAM = 1.0
_POS=1.0
_PHASE=0.5
_WAVE_HEAD=0.01
_TIED=0.25


class Planner:
    """`scales_of` gives an activation's critical point, or None. Shaping wants the variance 1 throughout."""

    def __init__(
        self,
        reading: Reading,
        plan: Plan,
        scales_of: Callable[[layers.act], Scales | None],
        activation_of: Callable[[layers.act], Activation],
        is_shaped: bool,
    ) -> None:
        self._reading, self._plan, self._scales_of, self._is_shaped = reading, plan, scales_of, is_shaped
        read = {each for step in reading.steps for each in step.inputs}
        self._steps = [step for step in reading.steps if step in read or not step.parts]
        self._readers, self._sums = readers_of(self._steps), {each.total: each for each in residuals(reading)}
        self._matrices = [step for step in self._steps if has_matrix(step)]
        self._hidden = set(ancestry([*(each for step in self._matrices for each in step.inputs), *self._sums]))
        self._uses = Counter(slot.name for step in self._steps for slot in step.slots.values())
        self._stacks, self._tokens = self._stacked(), 1.0
        self.nodes: dict[Step, int] = {}
        self.unknown: set[int] = set()
        self.balance = Balance(self._graph(), self.unknown, activation_of, _inputs(reading))
        with np.errstate(all="ignore"):
            for step in self._steps:
                self._choose(step)

    def _graph(self) -> list[Node]:
        source = self._reading.tape.input
        builder = Builder(source.space.shape if source else (), may_sample=True)
        for step in self._steps:
            ends, count = [self.nodes[each] for each in step.inputs], len(builder.nodes)
            if step.layer is not None:
                with suppress(InputError):  # An unknown operation before it may have left positions that do not fit.
                    self.nodes[step] = add_step(builder, step.layer, ends)
            if step is source:
                self.nodes[step] = 0
            elif step not in self.nodes:
                builder.nodes[count:] = [Node(layers.identity(), tuple(ends), step.space.shape, "unknown")]
                self.unknown.add(count)
                self.nodes[step] = builder.through(layers.dense(1, 0), count) if "weight" in step.slots else count
            elif "gain" in step.slots:  # A node for the factor that it may get.
                self.nodes[step] = builder.through(layers.scale(1), self.nodes[step])
        return builder.nodes

    def _stacked(self) -> dict[Step, Scales]:
        """The matrices that feed an activation in a long plain stretch, with its critical point."""
        links = {step: link for step in self._matrices if (link := link_to(step)) and len(link.activations) == 1}
        firsts: dict[Step, Step] = {}
        for step, link in links.items():
            firsts[step] = firsts.get(link.before, link.before)
        lengths = Counter(firsts.values())
        long = (link for step, link in links.items() if lengths[firsts[step]] >= _SHORTEST_STACK)
        found = {link.before: self._scales_of(link.activations[0]) for link in long if not frequency_of(link.activations[0])}
        return {step: each for step, each in found.items() if each and (not each.cb or "bias" in step.slots)}

    def variance(self, step: Step) -> float:
        return self.balance.variance(self.nodes[step])

    def _layer(self, step: Step) -> Any:
        return self.balance.graph[self.nodes[step]].layer

    def _change(self, step: Step, **changes: float) -> None:
        self.balance.change(self.nodes[step], replace(self._layer(step), **changes))

    def _choose(self, step: Step) -> None:
        if step in self._sums:
            self._shrink(self._sums[step])
        elif isinstance(step.layer, _ADDED) and "shift" in step.slots:
            self._added(step, step.slots["shift"])
        elif "weight" in step.slots:
            self._weights(step, step.slots["weight"], step.slots.get("bias"))

    def _weights(self, step: Step, weight: Slot, bias: Slot | None) -> None:
        plan, is_table = self._plan, isinstance(step.layer, sampled_layers.embedding)
        if step in self._matrices[:1] and sets_frequencies(step, self._reading):
            plan.kept |= {name: _FREQUENCIES for slot in step.slots.values() for name in slot.sources}
        if plan.can_change(weight) and plan.deviation(weight) is None:
            cw = self._table_variance(step) if is_table else self._cw(step)
            plan.draw(weight, math.sqrt(cw / step.fan_in), "table" if is_table else "matrix")
        if bias and plan.deviation(bias) is None:
            plan.draw(bias, math.sqrt(self._stacks.get(step, Scales()).cb), "bias")
        cw, cb = step.fan_in * self._mean_square(weight), self._mean_square(bias) if bias else 0
        self._change(step, **({"cw": cw} if is_table else {"cw": cw, "cb": cb}))
        if is_table:
            self._tokens = cw * self._fed(step)[0]

    def _mean_square(self, slot: Slot) -> float:
        deviation = self._plan.deviation(slot)
        found = mean_square(slot.values) if deviation is None else deviation**2
        if not math.isfinite(found):
            raise InputError(
                "not-finite", f"{min(slot.sources, default='a constant')!r} is kept, and holds NaN or infinity"
            )
        return found

    def _cw(self, step: Step) -> float:
        scales, link = self._stacks.get(step), link_to(step)
        if scales and link and self._stacks.get(link.before) == scales:
            return scales.cw
        self._change(step, cw=1, cb=0)
        arriving = self.variance(step)
        return rounded(
            (scales.entering if scales else self._target(step)) / (arriving if 0 < arriving < math.inf else 1)
        )

    def _fed(self, step: Step) -> tuple[float, Step, list[Step]]:
        """Past the model's own factors: their square, the last of them, and the steps that read that."""
        factor = 1.0
        while len(readers := self._readers[step]) == 1 and isinstance(readers[0].layer, layers.scale):
            if readers[0].slots or not readers[0].layer.c:
                break
            step, factor = readers[0], factor * float(readers[0].layer.c) ** 2
        return factor, step, readers

    def _target(self, step: Step) -> float:
        """The variance of a matrix's output."""
        factor, last, readers = self._fed(step)
        for reader in readers:
            if isinstance(reader.layer, layers.attention) and last in reader.inputs[:2]:
                gain = float(reader.layer.cqk) * math.prod(map(_factor_before, reader.inputs[:2]))
                return math.sqrt(_LOGITS / (gain or 1))
        if any(reader in self._sums for reader in readers) and factor < 1:  # The model scales its branch itself.
            return 1.0
        target = _STREAM if step in self._reading.trunk else _INNER
        if readers and all(isinstance(reader.layer, NORMS) for reader in readers):
            target = 1.0 if self._is_shaped else _BEFORE_NORM
        elif step not in self._hidden and not self._is_shaped:
            link = link_to(step)
            return (_WAVE_HEAD if link and any(map(frequency_of, link.activations)) else _HEAD) / max(factor, 1)
        waves = [frequency_of(reader.layer) for reader in readers if isinstance(reader.layer, layers.act)]
        target = _PHASE / max(waves) ** 2 if any(waves) else target
        return target / factor

    def _table_variance(self, step: Step) -> float:
        table = step.slots["weight"]
        tokens, width = table.view.shape
        if self._uses[table.name] == 1:
            return _UNTIED / self._fed(step)[0]
        # As the output's weights it gives logits of the variance width·v, and of width·√v for the token that came in.
        return min(_TIED / width, (math.log(max(tokens, 2)) / width) ** 2)

    def _added(self, step: Step, shift: Slot) -> None:
        """Learned positions, segments and class tokens are as large as the tokens."""
        plan = self._plan
        tables = [Slot(plan.parameters[name].detach(), name, frozenset([name])) for name in sorted(shift.sources)]
        if not tables or not all(each.view.ndim > 1 and plan.can_change(each) for each in tables):
            return
        is_positional = any(
            isinstance(each.layer, sampled_layers.position_embedding | sampled_layers.class_token)
            for each in (step, *self._readers[step])
        )
        if not (is_positional or all(each.view.ndim == 2 and min(each.view.shape) > 1 for each in tables)):
            return
        for each in tables:
            plan.draw(each, math.sqrt(_POS*self._tokens), "table")
        is_bias = isinstance(step.layer, sampled_layers.bias)
        shares_slot = any(each.slots.get("shift") is shift for each in self._readers[step])
        self._change(step, **{"cb" if is_bias else "cw": 0 if shares_slot else len(tables) * self._tokens})

    def _shrink(self, found: Residual) -> None:
        """Over all L sums the stream's variance grows by e at most, since each branch adds 1/L of it."""
        skip, branch = (self.nodes[each] for each in (found.skip, found.branch))
        stream, ends, shrunk = self.variance(found.skip), self._ends(found.branch, found.start), 1.0
        wanted = _SHARE * stream / len(self._sums)
        if _unscaled(found.skip) is _unscaled(found.start):  # What the model takes off the stream, the branch restores.
            wanted = max(
                wanted, stream / (_factor_before(found.skip, found.start) or 1) / self._fed(found.total)[0] - stream
            )
        for _ in range(_ROUNDS):
            added = self.balance.variance(branch)
            if not self.balance.graph[branch].is_centred:  # Means add up faster than independent parts do.
                added += 2 * abs(self.balance.signal(skip).mean() * self.balance.signal(branch).mean())
            if not 0 < _CLOSE * wanted < added < math.inf or shrunk < _FAINTEST:
                return
            factor = math.sqrt(wanted / added)
            shrunk *= factor if ends and isinstance(found.branch.layer, layers.act) else 1
            for step in ends:
                self._multiply(step, factor)

    def _ends(self, step: Step, start: Step) -> list[Step]:
        """The last weights or gains of a branch, which set its size."""
        is_gain = "gain" in step.slots and isinstance(step.layer, layers.scale | layers.identity | sampled_layers.gain)
        slot = step.slots.get("gain" if is_gain else "weight")
        if step.number <= start.number or isinstance(step.layer, NORMS):
            return []
        if slot and self._plan.can_change(slot):
            return [step]
        if isinstance(step.layer, layers.add | layers.concat):
            return list(dict.fromkeys(end for each in step.inputs for end in self._ends(each, start)))
        # Of attention, the values; of a gate, the signal that it lets through.
        order = sorted(step.inputs[::-1], key=lambda each: isinstance(each.layer, layers.act))
        return next(filter(None, (self._ends(each, start) for each in order[: 1 + (len(order) == 2)])), [])

    def _multiply(self, step: Step, factor: float) -> None:
        if "weight" in step.slots:
            weight = step.slots["weight"]
            self._plan.draw(weight, factor * math.sqrt(self._mean_square(weight)), "matrix")
            self._change(step, cw=step.fan_in * self._mean_square(weight))
        else:
            self._plan.multiply(step.slots["gain"], factor)
            self._change(step, c=factor * float(self._layer(step).c))


def _unscaled(step: Step) -> Step:
    while isinstance(step.layer, layers.scale):
        step = step.inputs[0]
    return step


def _factor_before(step: Step, start: Step | None = None) -> float:
    """The square of the model's own factors that end at this step."""
    factor = 1.0
    while isinstance(step.layer, layers.scale) and step is not start:
        step, factor = step.inputs[0], factor * float(step.layer.c) ** 2
    return factor


def _inputs(reading: Reading) -> RealInputs:
    """An example of only zeros or ones shows a shape, and says nothing of the data."""
    values = np.zeros((2, 1)) if reading.tape.input is None else reading.inputs
    has_ids = any(isinstance(step.layer, sampled_layers.embedding) for step in reading.steps)
    if not (has_ids or np.ptp(values)):
        values = np.random.default_rng(0).standard_normal(values.shape)
    return RealInputs(values, reading.tape.present)
