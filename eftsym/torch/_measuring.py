"""The variance, the correlation and the gradient at the output of each of a model's modules."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from eftsym.theory.signal.channels.runs import Statistics, statistics
from eftsym.torch._reader.layouts import in_order
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.tape import Signal, as_array, mean_square

_NOISE_VALUES, _MOST_DRAWS = 2**15, 8
"""A small output gets several draws of the noise."""


class Observation(NamedTuple):
    statistics: Statistics
    edge: Any
    """Where autograd hands over its gradient, whatever is later done to the tensor in place."""


def observed(tensor: Tensor, signal: Signal | None) -> Observation:
    values = as_array(
        torch.view_as_real(tensor.detach().resolve_conj()) * math.sqrt(2) if tensor.is_complex() else tensor
    )
    if signal and not tensor.is_complex():
        values = in_order(signal, values)
    else:  # As is usual: channels come second in images, and last in sequences.
        values = np.moveaxis(values, 1, -1) if tensor.ndim > 3 else np.atleast_2d(values)
    with np.errstate(all="ignore"):
        found = statistics(values)
    # A change in place to a view of the whole goes through the base, and past the view's own edge.
    holder = tensor._base if tensor._base is not None and tensor._base.numel() == tensor.numel() else tensor
    holder = holder if holder.requires_grad else tensor
    return Observation(found, torch.autograd.graph.get_gradient_edge(holder) if holder.requires_grad else None)


def measurements(reading: Reading) -> list[Statistics]:
    """For each of its outputs. Where no gradient arrives, that is NaN."""
    seen: list[Observation] = [each.observed for each in reading.outputs]
    edges = {at: each.edge for at, each in enumerate(seen) if each.edge is not None}
    output, totals = reading.result, np.zeros(len(seen))
    draws = min(math.ceil(_NOISE_VALUES / output.numel()), _MOST_DRAWS)
    has_arrived = np.zeros(len(seen), bool)
    for _ in range(draws * output.requires_grad):
        noise = torch.randint(2, output.shape, device=output.device).mul(2).sub(1).to(output.dtype)
        try:
            gradients = torch.autograd.grad(output, list(edges.values()), noise, retain_graph=True, allow_unused=True)
        except Exception as error:  # A backward pass runs the user's code too.
            said = str(error).partition("\n")[0]
            reading.tape.note(f"The backward pass fails, so no gradient is measured: {said}")
            break
        for at, gradient in zip(edges, gradients, strict=True):
            if gradient is not None:
                size = mean_square(gradient.to_dense()) * gradient.numel() / output.numel() / draws
                totals[at], has_arrived[at] = totals[at] + (math.inf if math.isnan(size) else size), True
    totals[~has_arrived] = math.nan
    return [each.statistics._replace(gradient=float(total)) for each, total in zip(seen, totals, strict=True)]
