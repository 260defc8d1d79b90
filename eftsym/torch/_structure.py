"""What a model's steps are for: which hold weights, and which are the skips and branches of residual sums."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from eftsym.network import layers, sampled_layers
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import Step

NORMS = layers.layer_norm | layers.rms_norm | sampled_layers.batch_norm | sampled_layers.group_norm


def has_matrix(step: Step) -> bool:
    return "modes" in step.slots or ("weight" in step.slots and not isinstance(step.layer, sampled_layers.embedding))


@dataclass(frozen=True)
class Residual:
    """A sum, of which the `skip` passes fewer weights than the `branch`. Both come from `start`.

    `tail` runs from the branch's last weights, or its last norm, to its end.
    """

    total: Step
    start: Step
    skip: Step
    branch: Step
    tail: tuple[Step, ...]


def residuals(reading: Reading) -> list[Residual]:
    """Those on the way to the model's output."""
    fewest: dict[Step, int] = {}
    found = []
    for step in reading.path:
        fewest[step] = has_matrix(step) + min((fewest[each] for each in step.inputs), default=0)
        start = reading.dominators[step]
        if isinstance(step.layer, layers.add) and start and len({fewest[each] for each in step.inputs}) == 2:
            skip, branch = sorted(step.inputs, key=fewest.__getitem__)
            tail = [branch]
            while not (has_matrix(tail[-1]) or isinstance(tail[-1].layer, NORMS)):
                # Of attention, the values; of a gate, the signal that it lets through.
                tail.append(min(reversed(tail[-1].inputs), key=fewest.__getitem__))
            found.append(Residual(step, start, skip, branch, tuple(reversed(tail))))
    return found


def last_weights(step: Step, start: Step, counts: Callable[[Step], bool] = has_matrix) -> list[Step]:
    """Of the steps that `count`, those which set the size of a branch from `start` to `step`. A norm hides them."""
    if step.number <= start.number or isinstance(step.layer, NORMS):
        return []
    if counts(step):
        return [step]
    if isinstance(step.layer, layers.add | layers.concat):
        return list(dict.fromkeys(end for each in step.inputs for end in last_weights(each, start, counts)))
    # Of attention, the values; of a gate, the signal that it lets through.
    ways = step.inputs[2:] or sorted(step.inputs, key=lambda each: isinstance(each.layer, layers.act))
    return next(filter(None, (last_weights(each, start, counts) for each in ways)), [])


def pooling_after(reading: Reading, start: Step) -> float:
    """Over how many positions the later pools of the trunk average. The squared gradient is smaller by that factor."""
    pools = (step for step in reading.trunk if isinstance(step.layer, layers.avg_pool | layers.global_pool))
    return math.prod(step.inputs[0].space.points / step.space.points for step in pools if start < step)


def readers_of(steps: list[Step]) -> dict[Step, list[Step]]:
    found: dict[Step, list[Step]] = {step: [] for step in steps}
    for step in steps:
        for each in step.inputs:
            found[each].append(step)
    return found


def owner_of(step: Step) -> str:
    """The module that holds its weights, or else the one that ran it."""
    names = [name for slot in step.slots.values() for name in sorted(slot.sources)]
    return names[0].rpartition(".")[0].partition(".parametrizations")[0] if names else step.module
