"""For each block in turn, the factor on its weights at which a perturbation keeps its power."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import Probe, narrowed
from eftsym.theory.operator.block_fields import Passage, power, renormalized, spread
from eftsym.theory.operator.blocks import Block

SKIP_SHARE = 0.5
"""A gate that alone would pass more of a perturbation than this is turned down, to leave the weights a part."""

_TOLERANCE = 2e-3
_MOST_STEPS = 40
_LONGEST_STEP = 1.0
_OVERFLOW = math.log(1e300)
_SURVEY = np.linspace(-2, 2, 33)
_PRICE = 0.05
"""Where no factor is neutral, moving it by e must bring the growth this much nearer to 1."""


class Scale(NamedTuple):
    """A factor on a block's weights, the growth at it, and the output with its perturbation at power 1."""

    factor: float
    growth: float
    fields: Array
    is_neutral: bool


class Miss(NamedTuple):
    """The block in which a sample had no neutral factor, and its nearest growth. That proves nothing of the block."""

    layer: int
    growth: float


def critical_factors(blocks: Sequence[Block], lifted: Array, count: int, rng: np.random.Generator) -> Array | Miss:
    """One sample of the factors on the weights and on the outer gate, in the shape (blocks, 2)."""
    fields, factors = spread(lifted, count), [(1.0, 1.0)]
    with np.errstate(over="ignore", invalid="ignore"):
        for layer, block in enumerate(blocks):
            passage = Passage(block, fields, rng)
            alone = power(passage(0.0)[1]) if block.outer_gate else 0.0
            gate = math.sqrt(SKIP_SHARE / max(alone, SKIP_SHARE))
            found = neutral_factor(lambda factor: passage(factor, gate), factors[-1][0], block, layer)  # noqa: B023
            if not found.is_neutral:
                if found.growth < 1 and (reason := _obstacle(block)):
                    raise UndecidedError(
                        "no-solution", f"in block {layer} a perturbation dies at every scale of the weights: {reason}"
                    )
                return Miss(layer, found.growth)
            fields = found.fields
            factors.append((found.factor, gate))
    return np.array(factors[1:])


def _obstacle(block: Block) -> str | None:
    """Why no scale of the weights enlarges a perturbation. It is read from the block, never from a sample."""
    mlp, beside = block.mlp, block.beside
    if block.activation is not None and block.activation.structure.is_constant:
        return "the activation is constant"
    if mlp and mlp.skip.cw:
        return None
    if mlp and not (mlp.first.cw and mlp.second.cw):
        return "a matrix of its channel MLP is zero"
    if not (block.stored.any() or beside.cw or (mlp and beside.gate)):
        return "its spectral weights are zero, and no matrix stands beside them"
    return None


def neutral_factor(output: Callable[[float], Array], guess: float, block: Block, layer: int) -> Scale:
    """The factor at which `output` holds a perturbation of power 1, or else one that comes near.

    Growth is nearly a power of the factor, so the search is on logarithmic axes, and needs about three passes. A kink
    makes a sampled growth jump, so a narrow bracket ends it too.

    Among few channels, growth can also rise and fall again, as large weights switch every one off or saturate it. A
    walk may step over that hump or away from it, so one that fails is followed by a survey.
    """
    start, factor, fields, tried = math.log(guess), guess, np.empty(0), []

    def probe(place: float) -> Probe:
        nonlocal factor, fields
        factor = math.exp(place)
        fields = output(factor)
        growth = power(fields[1])
        excess = math.log(max(growth, 1e-300)) if math.isfinite(growth) else _OVERFLOW
        tried.append(Probe(place, excess if abs(excess) > _TOLERANCE else 0.0))
        return tried[-1]

    def best() -> float:
        return float(min(tried, key=lambda each: abs(each.value) + _PRICE * abs(each.place - start)).place)

    def has_root(ends: tuple[Probe, Probe] | None) -> bool:
        """A jump to an overflow is none."""
        return ends is not None and all(end.value < _OVERFLOW for end in narrowed(probe, ends, 0.0, _TOLERANCE / 20))

    if not (is_neutral := has_root(_walk(probe, start, 4 if block.mlp else 2))):
        survey = pairwise(map(probe, best() + _SURVEY))
        brackets = [(low, high) for low, high in survey if low.value * high.value <= 0]
        is_neutral = has_root(min(brackets, key=lambda ends: abs(ends[0].place - start), default=None))
        # What is returned is the last probe's, and a root may have been met in the middle of the survey.
        probe(min(tried, key=lambda each: abs(each.value)).place if is_neutral else best())
    return Scale(factor, renormalized(fields, layer), fields, is_neutral)


def _walk(probe: Callable[[float], Probe], start: float, exponent: int) -> tuple[Probe, Probe] | None:
    """Towards a change of sign, as if the growth were this power of the factor."""
    near = far = probe(start)
    for tries in range(_MOST_STEPS):
        if near.value * far.value <= 0:
            return near, far
        step = far.value / exponent * 2**tries
        near, far = far, probe(far.place - min(max(step, -_LONGEST_STEP), _LONGEST_STEP))
    return None
