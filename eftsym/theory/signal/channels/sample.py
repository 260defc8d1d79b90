"""One sample of channels: its random numbers, and the NTK that its layers add to."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import singledispatch

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.core import limits
from eftsym.core.errors import InputError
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
    group: int = 1
    """So many neighbouring channels stay together, since some layer takes them as a group."""
    may_be_sparse: bool = False
    """Whether the next layer reads the inputs' own channels, as one-hot ones."""
    _orders: dict[int, Array] = field(default_factory=dict, init=False)

    def order(self, count: int) -> Array:
        """Shuffles so many channels, so that any first few are a fair sample of them.

        It is the same each time, so that two shuffled branches still meet channel by channel.
        """
        if count not in self._orders:
            size = math.gcd(count, self.group)
            self._orders[count] = self.rng.permutation(np.arange(count).reshape(-1, size)).ravel()
        return self._orders[count]

    def widened(self, values: Array, multiple: int = 1) -> tuple[Array, Back]:
        """What is random for each channel needs many, which the inputs may not have."""
        count = values.shape[-1] * -(-self.channels // values.shape[-1])
        require_room(values[..., 0].size * (count := count + -count % multiple), "groups of channels")
        return resized(values, count)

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


def require_room(values: float, what: str) -> None:
    """For an array whose size does not follow from the numbers of channels and positions alone."""
    if values > limits.SAMPLED_CHANNEL_VALUES:
        fault = f"the {what} would take {8e-9 * values:,.1f} GB, which is too much to follow by sampling"
        raise InputError("too-large", f"{fault}; make them smaller, or use shorter or smaller inputs")


def position_axes(values: Array) -> tuple[int, ...]:
    return tuple(range(1, values.ndim - 1))


@singledispatch
def passed(layer: Layer, sample: Sample, *inputs: Array) -> Passed:
    """Through one node of a graph. Neither the inputs nor a gradient is changed in place."""
    raise NotImplementedError(f"{layer} has no rule for sampled channels")
