"""The nodes of a description. `str` gives a node's text, which is also the Python that builds it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import SupportsFloat

from eftsym.core.errors import InputError


@dataclass(frozen=True)
class Layer:
    def walk(self) -> Iterator["Layer"]:
        """The layers that act on the signal, in order and one at a time, with repeats unrolled."""
        yield self

    def count(self, kind: type["Layer"]) -> int:
        """How many layers of that kind `walk` gives."""
        return int(isinstance(self, kind))

    def gives_gaussian(self, takes_gaussian: bool) -> bool:
        """Whether the output is Gaussian at infinite width. Refuses an input that the layer's rule does not cover."""
        return takes_gaussian

    def __str__(self) -> str:
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in given if value is not None)})"


@dataclass(frozen=True)
class dense(Layer):
    """Weights of variance cw/fan-in and biases of variance cb. The command chooses those that are left out.

    The rates are the learning rates that weigh the two in the NTK. They default to cw and cb.
    """

    cw: SupportsFloat | None = None
    cb: SupportsFloat | None = None
    weight_rate: SupportsFloat | None = None
    bias_rate: SupportsFloat | None = None

    @property
    def scales(self) -> tuple[float, float]:
        """cw and cb, for what works in doubles and cannot choose them."""
        if self.cw is None or self.cb is None:
            raise InputError("missing-parameter", f"{self} needs values for cw and cb")
        return float(self.cw), float(self.cb)

    def gives_gaussian(self, takes_gaussian: bool) -> bool:
        return True


@dataclass(frozen=True)
class act(Layer):
    """The command's activation, on each channel."""

    def gives_gaussian(self, takes_gaussian: bool) -> bool:
        if not takes_gaussian:
            raise InputError("not-gaussian", "act() needs a Gaussian input; put dense() before act()")
        return False


@dataclass(frozen=True, init=False)
class serial(Layer):
    steps: tuple[Layer, ...]

    def __init__(self, *steps: Layer) -> None:
        object.__setattr__(self, "steps", steps)

    def walk(self) -> Iterator[Layer]:
        for step in self.steps:
            yield from step.walk()

    def count(self, kind: type[Layer]) -> int:
        return sum(step.count(kind) for step in self.steps)

    def gives_gaussian(self, takes_gaussian: bool) -> bool:
        for step in self.steps:
            takes_gaussian = step.gives_gaussian(takes_gaussian)
        return takes_gaussian

    def __str__(self) -> str:
        return f"serial({', '.join(map(str, self.steps))})"


@dataclass(frozen=True, init=False)
class repeat(Layer):
    """Each repetition has weights of its own."""

    times: int
    block: serial

    def __init__(self, times: int, *steps: Layer) -> None:
        object.__setattr__(self, "times", times)
        object.__setattr__(self, "block", serial(*steps))

    def walk(self) -> Iterator[Layer]:
        for _ in range(self.times):
            yield from self.block.walk()

    def count(self, kind: type[Layer]) -> int:
        return self.times * self.block.count(kind)

    def gives_gaussian(self, takes_gaussian: bool) -> bool:
        for _ in range(min(self.times, 2)):  # A third repetition takes what the second took.
            takes_gaussian = self.block.gives_gaussian(takes_gaussian)
        return takes_gaussian

    def __str__(self) -> str:
        return f"repeat({', '.join(map(str, (self.times, *self.block.steps)))})"
