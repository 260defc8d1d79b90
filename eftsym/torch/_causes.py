"""Findings from the weights: the usual mistakes of an initialization."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from eftsym.gaussian.dual import dual_of
from eftsym.network import layers, sampled_layers
from eftsym.render.phrases import listed
from eftsym.torch._predicting import activation_of
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import Step, ancestry
from eftsym.torch._reader.tape import as_array, is_off_centre
from eftsym.torch._structure import NORMS, Residual, has_matrix, last_weights, owner_of, readers_of, residuals

_NAMED = 3
_FEWEST_SUMS = 3
_GROWTH, _GROWTH_OF_A_SUM = 4.0, 1.2
"""Of the residual stream's variance. One of them is enough."""
_FAINT, _FAINT_IF_SUSPECT, _LOUD = 4e-3, 0.15, 10.0
"""Factors by which weights multiply a variance. A deviation of 1 or 2 over the fan-in is suspect."""
_FLAT = 0.1
_CUSTOMARY = 0.02
"""The deviation that many libraries give to weights of any size."""
_SWITCHED_OFF = 2e-3
"""Below this deviation × fan-in, weights stand for zeros."""
_APART = 10.0
"""A factor between two deviations."""


def causes(reading: Reading) -> Iterator[str]:
    sums = residuals(reading)
    matrices = [step for step in reading.path if has_matrix(step) and "weight" in step.slots and step.layer]
    ends = {end for each in sums for end in last_weights(each.branch, each.start)}
    yield from _unscaled(reading, sums)
    tables = _tables(reading)
    yield from _mistaken(
        reading, matrices, ends, {step.slots["weight"].name for step in tables if step.slots.get("weight")}
    )
    yield from _embeddings(reading, tables, [step for step in matrices if step not in ends], sums)
    if shifted := [step for step in matrices if is_off_centre(step.slots["weight"].values)]:
        yield f"The weights of {_listed(reading, shifted)} do not have the mean 0, which the theory assumes."
    if copies := _repeated(matrices):
        yield (
            f"The weights of {_listed(reading, copies)} are the same as an earlier layer's, as when a layer is used "
            "again or copied. The theory takes them for independent."
        )


def _repeated(matrices: list[Step]) -> list[Step]:
    firsts: dict[tuple[float, ...], Step] = {}
    marks = ((_cw(step), *as_array(step.slots["weight"].values[0]).ravel()[:8]) for step in matrices)
    return [
        step
        for step, mark in zip(matrices, marks, strict=True)
        if _cw(step) and firsts.setdefault(mark, step) is not step
    ]


def _listed(reading: Reading, steps: list[Step]) -> str:
    return listed([reading.named(name) for name in dict.fromkeys(map(owner_of, steps))], _NAMED)


def _cw(step: Step) -> float:
    return float(getattr(step.layer, "cw", math.nan))


def _deviation(step: Step) -> float:
    return math.sqrt(_cw(step) / step.fan_in)


def _steepness(step: Step) -> float:
    """Its squared slope near 0, if it is elementwise."""
    if isinstance(step.layer, layers.act):
        return float(np.mean(dual_of(activation_of(step.layer)).profile.slopes(np.array([-1e-4, 1e-4])) ** 2))
    return float(step.layer.c) ** 2 if isinstance(step.layer, layers.scale) else 1.0


def _unscaled(reading: Reading, sums: list[Residual]) -> Iterator[str]:
    """The stream of a model that scales them may grow too, from small embeddings. So the weights are compared."""
    sums = [each for each in sums if "weight" in each.tail[0].slots]
    growth = math.prod(each.total.mean_square / each.skip.mean_square for each in sums if each.skip.mean_square > 0)
    largest = max((each.total.mean_square for each in sums), default=0)
    usual = min(_GROWTH, _GROWTH_OF_A_SUM ** min(len(sums), 100))
    if len(sums) < _FEWEST_SUMS or not largest > usual * sums[0].skip.mean_square > 0 or not growth > usual:
        return
    found = []
    for each in sums:
        last, factors = (
            each.tail[0],
            (float(step.layer.c) for step in each.tail if isinstance(step.layer, layers.scale)),
        )
        inner = [step for step in reversed(ancestry(last.inputs, after=each.start)) if "weight" in step.slots]
        factor = math.prod(factors) ** 2
        by_entry = factor * (_deviation(last) / (_deviation(inner[0]) or math.inf)) ** 2 if inner else math.inf
        by_fan_in = factor * _cw(last) / (_cw(inner[0]) or math.inf) if inner else 3 * factor * _cw(last)
        if (inner and by_entry > 0.6) or (by_fan_in > 0.45 and by_entry * len(sums) > 1.5):
            found.append(last)
    if len(found) >= len(sums) / 2:
        yield (
            f"The residual projections are unscaled: {_listed(reading, found)} end their branches with weights as "
            f"large as the others, and over {len(sums)} sums the residual stream's variance grows from "
            f"{sums[0].skip.mean_square:.3g} to {largest:.3g}. Divide them by √{len(sums)}, or call initialize."
        )


def _mistaken(reading: Reading, matrices: list[Step], ends: set[Step], tables: set[str | None]) -> Iterator[str]:
    """A variance where a deviation belongs, or the other way round. A tied head is judged with the embeddings."""
    readers, peers = readers_of(reading.path), defaultdict(list)
    for step in matrices:
        peers[re.sub(r"\d+", "", owner_of(step)), step.fan_in].append(_deviation(step))
    small, large = [], []
    suspects = {
        step for step in matrices if min(abs(_deviation(step) * step.fan_in / each - 1) for each in (1, 2)) < 0.04
    }
    is_habit = len(suspects) >= len(matrices) / 2
    for step in matrices:
        if step.slots["weight"].name in tables - {None}:
            continue
        deviation, own = _deviation(step), peers[re.sub(r"\d+", "", owner_of(step)), step.fan_in]
        # An activation such as sin(30x) makes up for small weights.
        passed = _cw(step) * max([1.0, *map(_steepness, readers[step])])
        is_meant = step in ends or (step is matrices[-1] and len(matrices) > 1) or _is_customary(step)
        # In a branch, or before a norm, one layer may have a suspect deviation by chance, and no harm comes of it.
        is_exposed = step in reading.trunk and not any(isinstance(each.layer, NORMS) for each in readers[step])
        is_faint = passed < (_FAINT_IF_SUSPECT if step in suspects and (is_exposed or is_habit) else _FAINT)
        if deviation and (
            deviation * _APART < median(own) or (is_faint and not is_meant and deviation * step.fan_in > _SWITCHED_OFF)
        ):
            small.append(step)
        elif _is_loud(step):
            large.append(step)
    for steps, words in ((small, "small"), (large, "large")):
        if steps:
            deviation = _deviation(steps[0])
            guess = (
                _root_of(deviation)
                if words == "small"
                else "Was a standard deviation used for a variance, or the fan-in left out? "
                f"Its square is {deviation**2:.3g}."
            )
            yield (
                f"The weights of {_listed(reading, steps)} are too {words}: a standard deviation of {deviation:.3g} at "
                f"a fan-in of {steps[0].fan_in:g} multiplies the variance by {_cw(steps[0]):.3g}. {guess}"
            )


def _is_loud(step: Step) -> bool:
    """An activation as flat as the sigmoid needs large weights after it."""
    before = step.inputs[0]
    slope = flat if (flat := _steepness(before)) < _FLAT and isinstance(before.layer, layers.act) else 1
    return bool(before.inputs) and _cw(step) * min(slope or 1, before.mean_square, 1) > _LOUD


def _is_customary(step: Step) -> bool:
    chance = 3 / math.sqrt(step.slots["weight"].values.numel())
    return math.isclose(_deviation(step), _CUSTOMARY, rel_tol=max(0.04, chance))


def _root_of(deviation: float) -> str:
    return f"Was a variance used for a standard deviation? Its root is {math.sqrt(deviation):.3g}."


def _tables(reading: Reading) -> list[Step]:
    """Past an operation with no rule, what looks like learned positions may be attention's mask."""
    return [
        step
        for step in reading.path
        if isinstance(step.layer, sampled_layers.embedding | sampled_layers.position_embedding)
        and not any(each.fault for each in ancestry([step]))
    ]


def _embeddings(reading: Reading, tables: list[Step], matrices: list[Step], sums: list[Residual]) -> Iterator[str]:
    if not (tables and matrices and (usual := median(map(_deviation, matrices)))):
        return
    readers = readers_of(reading.path)
    sizes = {step: math.sqrt(_cw(step)) for step in tables}
    if isinstance(factor := next(iter(readers[tables[0]]), tables[0]).layer, layers.scale):
        sizes[tables[0]] *= abs(float(factor.c))
    table, faintest = max(sizes, key=sizes.__getitem__), min(sizes, key=sizes.__getitem__)
    if 0 < (smallest := sizes[faintest]) * _APART < min(usual, _CUSTOMARY):
        yield (
            f"The embeddings of {reading.named(owner_of(faintest))} are too small: their standard deviation is "
            f"{smallest:.3g}, and that of the matrices is {usual:.3g}. {_root_of(smallest)}"
        )
        return
    size, name = sizes[table], table.slots["weight"].name if "weight" in table.slots else None
    heads = [step for step in matrices if name and step.slots["weight"].name == name and step.mean_square > _LOUD]
    start = sums[0].skip.mean_square if sums else 0
    is_normed = bool(sums) and any(isinstance(step.layer, NORMS) for step in ancestry([sums[0].start]))
    # PyTorch's own embeddings have the deviation 1, beside matrices of any size.
    stands_out = size > _APART * usual and not 0.8 < size < 1.25
    if heads:
        harm = f"The output layer shares them, and its variance is {heads[0].mean_square:.3g}."
    elif size > _APART * smallest > 0:
        harm = f"They drown those of {reading.named(owner_of(faintest))}, which have {smallest:.3g}."
    elif stands_out and is_normed:
        harm = "A norm hides that from the signal, but they will learn that much more slowly."
    elif stands_out and sums and (added := sum(each.branch.mean_square for each in sums)) < 2 * start:
        harm = f"All the residual branches together add a variance of only {added:.3g} to their {start:.3g}."
    elif stands_out and size > _APART:
        harm = f"The signal starts with the variance {size**2:.3g}."
    else:
        return
    yield (
        f"The embeddings of {reading.named(owner_of(table))} are too large: their standard deviation is {size:.3g}, "
        f"{size / usual:.3g} times that of the matrices. {harm}"
    )
