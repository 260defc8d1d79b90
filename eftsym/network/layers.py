"""The nodes of a description. `str` gives a node's text, which is also the Python that builds it."""

# ruff: noqa: RUF009
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, ClassVar, TypeVar

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.network import arguments
from eftsym.network.arguments import Number, Reader, Sizes, text_of

_Layer = TypeVar("_Layer", bound="Layer")


def too_deep() -> InputError:
    return InputError("too-deep", f"a network's layers may be nested {limits.NETWORK_NESTING} deep at most")


def _argument(read: Reader, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"read": read})


@dataclass(frozen=True)
class Layer:
    """One step of a network. It is frozen data, which can be compared, printed and pickled."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if "read" in each.metadata and not (value is None and each.default is None):
                name = f"{each.name} of {type(self).__name__}()"
                object.__setattr__(self, each.name, each.metadata["read"](name, value))

    def walk(self) -> Iterator["Layer"]:
        """The steps in order and one at a time, with repeats unrolled. A layer with branches is one step."""
        yield self

    def count(self, kind: type["Layer"]) -> int:
        """How many layers of that kind act on the signal, in all branches and repetitions."""
        return int(isinstance(self, kind))

    def parts(self) -> Iterator["Layer"]:
        """The layer and all that is written inside it, once each."""
        yield self

    def changed(self: _Layer, change: Callable[["Layer"], dict[str, Any]]) -> _Layer:
        """With the arguments that `change` gives for each of its parts."""
        return replace(self, **change(self))

    def _arguments(self) -> list[str]:
        shown = []
        for at, each in enumerate(fields(self)):
            if each.name != "steps" and (value := getattr(self, each.name)) != each.default:
                is_bare = each.default is MISSING or (isinstance(self, act) and not at)
                shown.append(text_of(value) if is_bare else f"{each.name}={text_of(value)}")
        return shown

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"


@dataclass(frozen=True)
class dense(Layer):
    """Weights of variance cw/fan-in and biases of variance cb. The command chooses those that are left out.

    The rates are the learning rates that weigh the two in the NTK. They default to cw and cb.
    """

    cw: Number = _argument(arguments.variance, None)
    cb: Number = _argument(arguments.variance, None)
    weight_rate: Number = _argument(arguments.variance, None)
    bias_rate: Number = _argument(arguments.variance, None)

    @property
    def scales(self) -> tuple[float, float]:
        """cw and cb, for what works in doubles and cannot choose them."""
        if self.cw is None or self.cb is None:
            raise InputError("missing-parameter", f"{self} needs values for cw and cb")
        return float(self.cw), float(self.cb)


@dataclass(frozen=True)
class act(Layer):
    """A formula on each channel: by default, the command's activation."""

    formula: str | None = _argument(arguments.formula, None)


@dataclass(frozen=True)
class rms_norm(Layer):
    """Divides each position by the root of eps plus its mean square over the channels."""

    eps: Number = _argument(arguments.variance, 0)


@dataclass(frozen=True)
class layer_norm(Layer):
    """Takes each position's mean over the channels away, and divides by the root of eps plus their variance."""

    eps: Number = _argument(arguments.variance, 0)


@dataclass(frozen=True)
class dropout(Layer):
    """Sets each value to 0 with the probability p, and divides the others by 1 − p."""

    p: Number = _argument(arguments.probability)


@dataclass(frozen=True)
class scale(Layer):
    """Multiplies by c."""

    c: Number = _argument(arguments.number)


@dataclass(frozen=True)
class identity(Layer):
    """Changes nothing. It is the skip in `add(identity(), …)`."""


class Mixing(Layer):
    """Maps the pairs of positions linearly. Then come its `weights`, if it has any."""

    moves_together: ClassVar[bool] = False
    """Whether the two positions of a pair take the same tap of a window. Otherwise each is averaged by itself."""

    @property
    def weights(self) -> dense | None:
        return None


@dataclass(frozen=True)
class conv(Mixing):
    """A convolution. `padding` is "same", "circular", "valid" or a number of zeros; the rest is as in `dense`."""

    size: Sizes = _argument(arguments.sizes)
    stride: Sizes = _argument(arguments.sizes, 1)
    padding: str | Sizes = _argument(arguments.padding, "same")
    cw: Number = _argument(arguments.variance, None)
    cb: Number = _argument(arguments.variance, None)
    weight_rate: Number = _argument(arguments.variance, None)
    bias_rate: Number = _argument(arguments.variance, None)
    moves_together: ClassVar[bool] = True

    @property
    def weights(self) -> dense:
        return dense(self.cw, self.cb, self.weight_rate, self.bias_rate)


@dataclass(frozen=True)
class avg_pool(Mixing):
    """The mean over each window. The stride defaults to the size, and a padded zero counts in the mean."""

    size: Sizes = _argument(arguments.sizes)
    stride: Sizes | None = _argument(arguments.sizes, None)
    padding: str | Sizes = _argument(arguments.padding, "valid")


@dataclass(frozen=True)
class global_pool(Mixing):
    """The mean over all positions."""


@dataclass(frozen=True)
class flatten(Mixing):
    """Makes every position's channels into the channels of one position."""

    moves_together: ClassVar[bool] = True


@dataclass(frozen=True)
class fourier(Mixing):
    """A Fourier layer that keeps the modes up to kmax on each axis. Their variance cr is a number or a formula in f."""

    kmax: int = _argument(arguments.wavenumber)
    cr: Number = _argument(arguments.spectrum, 1)

    @property
    def weights(self) -> dense:
        return dense(1, 0)


@dataclass(frozen=True)
class attention(Mixing):
    """Softmax attention with many heads. "tied" has equal queries and keys, and logits over d; "sqrt" is the usual."""

    cqk: Number = _argument(arguments.variance, 1)
    cvo: Number = _argument(arguments.variance, 1)
    scaling: str = _argument(arguments.one_of("sqrt", "tied"), "sqrt")
    causal: bool = _argument(arguments.one_of(False, True), False)

    @property
    def weights(self) -> dense:
        # The values and the output are two matrices, and each adds K′ to the NTK.
        return dense(self.cvo, 0, weight_rate=2 * self.cvo)


@dataclass(frozen=True, init=False)
class Compound(Layer):
    """A layer that holds others."""

    steps: tuple[Layer, ...]

    def __init__(self, *steps: Layer) -> None:
        for step in steps:
            if not isinstance(step, Layer):
                raise InputError("bad-layer", f"{type(self).__name__}() takes layers; got {_not_a_step(step)}")
        # A whole network prints without brackets, which would spill its steps among these.
        steps = tuple(
            serial(*step.steps) if isinstance(step, serial) and type(step) is not serial else step for step in steps
        )
        object.__setattr__(self, "steps", steps)
        nesting = 1 + max((vars(step).get("_nesting", 0) for step in steps), default=0)
        if nesting > limits.NETWORK_NESTING + 2:  # A network is a level itself, and a residual's sum is another.
            raise too_deep()
        # In Python one layer may stand in many places, so that a few lines describe more than could ever be printed.
        written = 1 + sum(vars(step).get("_written", 1) for step in steps)
        if written > limits.NETWORK_LAYERS:
            fault = f"a network may be written with {limits.NETWORK_LAYERS:,} layers at most"
            raise InputError("too-large", f"{fault}, and a layer counts each time that it is used")
        object.__setattr__(self, "_nesting", nesting)
        object.__setattr__(self, "_written", written)
        self.__post_init__()

    def count(self, kind: type[Layer]) -> int:
        return super().count(kind) + sum(step.count(kind) for step in self.steps)

    def parts(self) -> Iterator[Layer]:
        yield self
        for step in self.steps:
            yield from step.parts()

    def changed(self, change: Callable[[Layer], dict[str, Any]]) -> Any:
        own = {each.name: getattr(self, each.name) for each in fields(self)[1:]} | change(self)
        first = [own.pop("times")] if "times" in own else []
        return type(self)(*first, *(step.changed(change) for step in self.steps), **own)

    def _arguments(self) -> list[str]:
        return [*map(str, self.steps), *super()._arguments()]


def _not_a_step(value: object) -> str:
    if isinstance(value, type) and issubclass(value, Layer):
        return f"{value.__name__} without its brackets: write {value.__name__}()"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__}: put * before it"
    return f"{type(value).__name__}, which is not from eftsym.layers"


class serial(Compound):
    """Its steps, one after the other."""

    def walk(self) -> Iterator[Layer]:
        for step in self.steps:
            yield from step.walk()


@dataclass(frozen=True, init=False)
class repeat(Compound):
    """Its steps, so many times. Each repetition has weights of its own."""

    times: Any = _argument(arguments.count)

    def __init__(self, times: Any, *steps: Layer) -> None:
        if isinstance(times, Layer):
            raise InputError("bad-layer", "repeat() takes its count first, as in repeat(depth, act(), dense())")
        object.__setattr__(self, "times", times)
        super().__init__(*steps)

    @property
    def block(self) -> serial:
        return serial(*self.steps)

    def walk(self) -> Iterator[Layer]:
        block = self.block
        for _ in range(self.times):
            yield from block.walk()

    def count(self, kind: type[Layer]) -> int:
        return isinstance(self, kind) + self.times * sum(step.count(kind) for step in self.steps)

    def _arguments(self) -> list[str]:
        return [text_of(self.times), *map(str, self.steps)]


class Join(Compound):
    """Each of its steps is a branch, which starts from the layer's input."""

    def __init__(self, *branches: Layer) -> None:
        super().__init__(*branches)
        if len(branches) < 2:
            raise InputError("bad-layer", f"{type(self).__name__}() needs two branches or more; got {len(branches)}")


class add(Join):
    """The sum of its branches. A branch of several steps is a `serial`."""


class concat(Join):
    """The channels of its branches side by side. All branches are equally wide."""


class multiply(Join):
    """The product of its branches, channel by channel, as in a gate."""


@dataclass(frozen=True, init=False)
class residual(Compound):
    """skip·x + branch·steps(x)."""

    skip: Number = _argument(arguments.number, 1)
    branch: Number = _argument(arguments.number, 1)

    def __init__(self, *steps: Layer, skip: Number = 1, branch: Number = 1) -> None:
        object.__setattr__(self, "skip", skip)
        object.__setattr__(self, "branch", branch)
        super().__init__(*steps)

    @property
    def as_sum(self) -> add:
        skip, branch = ([] if factor == 1 else [scale(factor)] for factor in (self.skip, self.branch))
        return add(skip[0] if skip else identity(), serial(*self.steps, *branch))


KINDS: dict[str, type[Layer]] = {
    kind.__name__: kind
    for kinds in (
        (dense, conv, fourier, attention, act, layer_norm, rms_norm, dropout, scale, identity),
        (avg_pool, global_pool, flatten, add, concat, multiply, residual, serial, repeat),
    )
    for kind in kinds
}
