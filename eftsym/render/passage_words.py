"""What becomes of signals and gradients in a network, in words."""

import math
from collections.abc import Sequence

from flint import arb

from eftsym.core.naming import arg
from eftsym.network import layers
from eftsym.network.sampled_layers import batch_norm
from eftsym.network.windows import Shape, sized
from eftsym.numerics.wide import UNDEFINED, as_decimal
from eftsym.theory.signal.passage.readings import Passage, Reading, Sampling

GRADIENT = "A gradient is the squared norm at the step's output, over that of white noise at the network's output."
EARNED_DIGITS = "Only digits that the estimated errors support are shown, and ? has none."

_LARGE, _IN_EACH_HALF, _HOPELESS = 100, 5, 1e12
_MERGED = 0.999


def fates(found: Passage) -> tuple[str, str, str]:
    """Of the signal and of the gradient, and a summary."""
    variances, correlations, gradients = zip(*map(_known, found.readings, found.errors), strict=True)
    (signals, forwards), (fate, backwards) = _fate(variances, 1.0), _fate(gradients[::-1], found.pooling)
    pools = f", with a factor 1/{found.pooling:g} from the pools" * (found.pooling > 1)
    sentences = [
        f"Signals {forwards}: the variance goes from {_brief(variances[0])} to {_brief(variances[-1])}.",
        f"Gradients {backwards}: their squared norm goes from 1 to {_brief(gradients[0])} at the input{pools}.",
    ]
    if correlations[0] < _MERGED < correlations[-1] and found.errors[-1].correlation < 1 - _MERGED:
        sentences.append(f"The inputs merge: their correlation ends above {_MERGED}.")
    return signals, fate, " ".join(sentences)


def _known(reading: Reading, errors: Reading) -> list[arb]:
    """A 0 that is left of a cancellation says nothing."""
    return [UNDEFINED if value == 0 and error >= 1 else value for value, error in zip(reading, errors, strict=True)]


def _fate(sizes: Sequence[arb], allowance: float) -> tuple[str, str]:
    """With its words. A change counts if both halves of the way add to it, unlike a norm's or a low power's."""
    first, middle, last = sizes[0], sizes[(len(sizes) - 1) // 2], sizes[-1] * allowance
    if last.is_nan():
        return "undecided", "cannot be followed to the end"
    if last == 0 or not last.is_finite():
        return ("die", "die") if last == 0 else ("explode", "explode")
    if first == 0 or 1 / _LARGE < last / first < _LARGE:
        return "survive", "survive"
    fate, (low, high) = ("explode", (first, last)) if last > first else ("die", (last, first))
    if _IN_EACH_HALF * low < middle < high / _IN_EACH_HALF or high > _HOPELESS * low:
        return fate, fate
    return "survive", f"survive, {'growing' if last > first else 'shrinking'} but not exponentially"


def _brief(value: arb) -> str:
    if not value.is_finite():
        return "an unknown value" if value.is_nan() else "infinity"
    return f"{float(value):.3g}" if value == 0 or 1e-300 < value < 1e300 else f"{as_decimal(value):.3g}"


def sampling(sizes: Sampling) -> str:
    return (
        f"Sampled at infinite width, in {sizes.runs} runs of {sizes.channels:,} single channels; ± is one standard "
        "error."
    )


def _on_drawn_inputs(network: layers.Layer, examples: int, positions: Shape) -> list[str]:
    batch = f"The batch has {examples:,} examples, in independent pairs." * bool(network.count(batch_norm))
    cure = f"Begin the network with inputs() for others, or give {arg.input_file}."
    shape = f"The inputs are drawn, with {sized(positions)} positions. {cure}" * bool(positions)
    return [each for each in (shape, batch) if each]


def notes(network: layers.Layer, found: Passage) -> tuple[str, ...]:
    parts, said = list(network.parts()), []
    if found.sampling and found.sampling.positions is not None:
        said += _on_drawn_inputs(network, found.sampling.examples, found.sampling.positions)
    elif found.examples is not None:
        chosen = "taken anew in each run" if found.sampling else "evenly spaced"
        said.append(
            f"These are means over {found.examples} of the examples, {chosen}. The correlation is the cosine "
            "between two whole examples."
        )
    elif any(isinstance(layer, layers.Mixing) for layer in parts):
        has_pools = any(isinstance(layer, layers.avg_pool | layers.global_pool) for layer in parts)
        pools = " A pool of n positions would also divide the gradients before it by n." * has_pools
        said.append(
            "Inputs and gradients are taken to be the same at every position, away from the borders."
            f"{pools} Give {arg.input_file} to follow real inputs."
        )
    if any(math.isnan(float(value)) for reading in found.readings for value in reading) and found.examples != 1:
        said.append("A value is undefined at a variance of 0, or past one too large for the averages of σ.")
    if not all(reading.variance.is_finite() or reading.variance.is_nan() for reading in found.readings):
        said.append("An infinite variance may be one that is only too large to compute.")
    return tuple(said)
