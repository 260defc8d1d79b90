"""Steps as a description, in which every branch lies wholly inside another or beside it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from eftsym.core.errors import InputError
from eftsym.network import layers, sampled_layers
from eftsym.network.description import Network
from eftsym.network.dominators import parting
from eftsym.network.layers import Layer
from eftsym.theory.signal.channels.runs import statistics
from eftsym.torch._reader.folding import Counts, folded
from eftsym.torch._reader.joins import concat_of
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import Step
from eftsym.torch._reader.tape import rounded

_BEYOND_CHANCE = 4.0


def network_of(reading: Reading) -> Network:
    if faults := reading.summary_of_faults(reading.path):
        raise InputError("no-rule", f"{faults}. diagnose measures the model all the same")
    nest = _Nest(reading)
    steps = folded(nest.between(reading.path[0], reading.end), nest.counts)
    stated = _stated_inputs(reading)
    return Network(*([stated] if stated != layers.inputs() or not steps else []), *steps)


def _stated_inputs(reading: Reading) -> layers.inputs:
    """What is within chance of the default is left out."""
    values, kinds = reading.inputs, {type(step.layer) for step in reading.path}
    examples = len(values) if sampled_layers.batch_norm in kinds else None
    positions, points = values.shape[1:-1], values[0, ..., 0].size
    if sampled_layers.embedding in kinds:
        same = sum(int((np.unique(each, return_counts=True)[1] ** 2).sum()) - points for each in values)
        share = same / len(values) / max(points * (points - 1), 1)
        return layers.inputs(_brief(positions), None, examples, correlation=round(share, 3))
    found = statistics(values)
    is_unit = abs(found.variance - 1) < min(_BEYOND_CHANCE * np.sqrt(2 / values.size), 0.03)
    return layers.inputs(
        _brief(positions),
        values.shape[-1] if positions or examples else None,
        examples,
        1 if is_unit else rounded(found.variance),
        round(float(np.clip(np.nan_to_num(found.position_correlation), 0, 1)), 2),
    )


def _brief(positions: tuple[int, ...]) -> int | tuple[int, ...] | None:
    return positions[0] if len(positions) == 1 else positions or None


class _Nest:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._dominators, self._seen = reading, reading.dominators, set[Step]()
        self._readers = Counter(each for step in reading.path for each in step.inputs)
        self.counts: Counts = {}

    def between(self, start: Step, end: Step) -> list[Layer]:
        found: list[Layer] = []
        while end is not start:
            layer, before = self._layer(end), self._dominators[end]
            assert before is not None
            if isinstance(layer, layers.attention) and found and isinstance(found[-1], layers.dense):
                layer = replace(layer, output=found.pop())
            if layer not in (layers.identity(), layers.scale(1)):
                found.append(layer)
            end = before
        return found[::-1]

    def _layer(self, step: Step) -> Layer:
        self._visit(step)
        layer, start = step.layer, self._dominators[step]
        assert layer is not None and start is not None
        if isinstance(layer, layers.Join):
            return self._joined(type(layer), start, self._terms(step))
        if isinstance(layer, layers.attention):
            return self._attention(layer, step, start)
        sizes = {role: slot.values.numel() for role, slot in step.slots.items()}
        self.counts[layer] = sizes.get("weight", sizes.get("modes", step.space.channels)), step.space.channels
        return layer

    def _visit(self, step: Step) -> None:
        if step in self._seen:
            fault = f"the output of {self._reading.named(step.module)} goes into branches that cross each other"
            raise InputError(
                "not-nested", f"{fault}, which a network's text cannot say; diagnose predicts it all the same"
            )
        self._seen.add(step)

    def _attention(self, layer: layers.attention, step: Step, start: Step) -> Layer:
        branches, cqk = [self.between(start, each) for each in step.inputs], float(layer.cqk)
        for branch in branches[:2]:
            while branch and isinstance(last := branch[-1], layers.scale):
                cqk *= float(last.c) ** 2
                branch.pop()
        queries, keys, values = map(_as_one, branches)
        try:
            return replace(layer, cqk=rounded(cqk), queries=queries, keys=keys, values=values)
        except InputError:
            fault = f"{self._reading.named(step.module)} has attention whose queries, keys and values are not each"
            raise InputError(
                "not-nested", f"{fault} made by weights of their own; diagnose predicts it all the same"
            ) from None

    def _terms(self, step: Step) -> list[Step]:
        """Of a join, with those of the like joins inside it that nothing else reads."""
        terms = []
        for each in step.inputs:
            is_inner = type(each.layer) is type(step.layer) and self._readers[each] == 1
            terms += self._terms(each) if is_inner else [each]
        return terms

    def _joined(self, kind: type[layers.Join], start: Step, terms: list[Step]) -> Layer:
        """Terms that go the same way from `start` for a while are a branch together."""
        groups: list[list[Step]] = []
        for term in terms:
            group = next((each for each in groups if parting([each[0], term], self._dominators) is not start), None)
            if group is None:
                groups.append(group := [])
            group.append(term)
        branches = []
        for group in groups:
            fork = parting(group, self._dominators)
            assert fork is not None
            branches.append(self.between(start, fork) + ([self._joined(kind, fork, group)] if len(group) > 1 else []))
        if kind is layers.concat:
            return concat_of([*map(_as_one, branches)], [sum(term.space.channels for term in each) for each in groups])
        skip, *others = sorted(branches, key=lambda each: (not _only_scales(each), len(each)))
        if kind is layers.multiply or len(others) > 1 or len(skip) > 1 or not _only_scales(skip):
            return kind(*map(_as_one, branches))
        branch, factors = others[0], {"skip": skip[0].c} if skip else {}  # type: ignore[attr-defined]
        if branch and isinstance(last := branch[-1], layers.scale):
            branch, factors["branch"] = branch[:-1], last.c
        return layers.residual(*branch, **factors)


def _only_scales(steps: list[Layer]) -> bool:
    return all(isinstance(step, layers.scale) for step in steps)


def _as_one(steps: list[Layer]) -> Layer:
    return steps[0] if len(steps) == 1 else layers.serial(*steps) if steps else layers.identity()
