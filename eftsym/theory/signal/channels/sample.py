"""One sample of channels: its random numbers, and the NTK that its layers add to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.network.layers import Layer, act
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.fresh import Back, resized

Passed = tuple[Array, Callable[[Array], Sequence[Array]]]
"""A layer's output, and the function from the gradient there to that at each of its inputs."""


@dataclass
class Sample:
    channels: int
    rng: np.random.Generator
    activation_of: Callable[[act], Activation]
    present: Array | None = None
    """For each example and position, whether it is more than padding."""
    ntk: Array | None = None
    """If it is wanted: for each two examples, the inner product of their parts of the gradient in the weights."""

    def widened(self, values: Array, multiple: int = 1) -> tuple[Array, Back]:
        """What is random for each channel needs many, which the inputs may not have."""
        count = values.shape[-1] * -(-self.channels // values.shape[-1])
        return resized(values, count + -count % multiple)

    def add_weights(self, rate: float, signal: Array, gradient: Array) -> None:
        """The NTK of a matrix that reads this signal."""
        if self.ntk is not None and rate:
            rows, after = (each.reshape(-1, each.shape[-1]) for each in (signal, gradient))
            products, count = (rows @ rows.T) * (after @ after.T), len(signal)
            self.ntk += rate / rows.shape[1] * products.reshape(count, -1, count, len(rows) // count).sum(axis=(1, 3))

    def add_vector(self, rate: float, gradient: Array) -> None:
        """The NTK of parameters in which each example has this gradient."""
        if self.ntk is not None and rate:
            rows = gradient.reshape(len(gradient), -1)
            self.ntk += rate * rows @ rows.T

    def add_bias(self, rate: float, gradient: Array) -> None:
        if self.ntk is not None:
            self.add_vector(rate, gradient.sum(axis=position_axes(gradient)))


def position_axes(values: Array) -> tuple[int, ...]:
    return tuple(range(1, values.ndim - 1))


@singledispatch
def passed(layer: Layer, sample: Sample, *inputs: Array) -> Passed:
    """Through one node of a graph. Neither the inputs nor a gradient is changed in place."""
    raise NotImplementedError(f"{layer} has no rule for sampled channels")
