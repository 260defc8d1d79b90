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


def argument(read: Reader, default: Any = MISSING) -> Any:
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

    @property
    def is_sampled(self) -> bool:
        """Whether it has no Gaussian rule, whatever its input."""
        return False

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
                is_bare = each.default is MISSING or (isinstance(self, act | inputs) and not at)
                shown.append(text_of(value) if is_bare else f"{each.name}={text_of(value)}")
        return shown

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"


@dataclass(frozen=True)
class dense(Layer):
    """Weights of variance cw/fan-in and biases of variance cb. The command chooses those that are left out.

    The rates are the learning rates that weigh the two in the NTK. They default to cw and cb.
    """

    cw: Number = argument(arguments.variance, None)
    cb: Number = argument(arguments.variance, None)
    weight_rate: Number = argument(arguments.variance, None)
    bias_rate: Number = argument(arguments.variance, None)

    @property
    def scales(self) -> tuple[float, float]:
        """cw and cb, for what works in doubles and cannot choose them."""
        if self.cw is None or self.cb is None:
            raise InputError("missing-parameter", f"{self} needs values for cw and cb")
        return float(self.cw), float(self.cb)


@dataclass(frozen=True)
class act(Layer):
    """A formula on each channel: by default, the command's activation."""

    formula: str | None = argument(arguments.formula, None)


@dataclass(frozen=True)
class rms_norm(Layer):
    """Divides each position by the root of eps plus its mean square over the channels."""

    eps: Number = argument(arguments.variance, 0)


@dataclass(frozen=True)
class layer_norm(Layer):
    """Takes each position's mean over the channels away, and divides by the root of eps plus their variance."""

    eps: Number = argument(arguments.variance, 0)


@dataclass(frozen=True)
class dropout(Layer):
    """Sets each value to 0 with the probability p, and divides the others by 1 − p."""

    p: Number = argument(arguments.probability)


@dataclass(frozen=True)
class scale(Layer):
    """Multiplies by c."""

    c: Number = argument(arguments.number)


@dataclass(frozen=True)
class identity(Layer):
    """Changes nothing. It is the skip in `add(identity(), …)`."""


@dataclass(frozen=True)
class inputs(identity):
    """Changes nothing, and says what `propagate` draws where it is given no inputs. It is a network's first step.

    `variance` is their mean square, and `correlation` that between two positions of one example.
    """

    positions: Sizes | None = argument(arguments.sizes, None)
    channels: int | None = argument(arguments.whole_from(1), None)
    examples: int | None = argument(arguments.whole_from(1), None)
    variance: Number = argument(arguments.variance, 1)
    correlation: Number = argument(arguments.correlation, 0)


class Mixing(Layer):
    """Maps the pairs of positions linearly. Then come its `weights`, if it has any."""

    moves_together: ClassVar[bool] = False
    """Whether the two positions of a pair take the same tap of a window. Otherwise each is averaged by itself."""

    @property
    def weights(self) -> dense | None:
        return None


@dataclass(frozen=True)
class conv(Mixing):
    """A convolution. `padding` is "same", "circular", "valid" or a number of zeros; the rates are as in `dense`.

    With `group_size`, each output reads only so many channels: 1 is depthwise. That, and a dilation, are sampled.
    """

    size: Sizes = argument(arguments.sizes)
    stride: Sizes = argument(arguments.sizes, 1)
    padding: str | Sizes = argument(arguments.padding, "same")
    cw: Number = argument(arguments.variance, None)
    cb: Number = argument(arguments.variance, None)
    weight_rate: Number = argument(arguments.variance, None)
    bias_rate: Number = argument(arguments.variance, None)
    dilation: Sizes = argument(arguments.sizes, 1)
    group_size: int | None = argument(arguments.whole_from(1), None)
    moves_together: ClassVar[bool] = True

    @property
    def is_sampled(self) -> bool:
        return self.dilation != 1 or self.group_size is not None

    @property
    def weights(self) -> dense:
        return dense(self.cw, self.cb, self.weight_rate, self.bias_rate)


@dataclass(frozen=True)
class avg_pool(Mixing):
    """The mean over each window. The stride defaults to the size, and a padded zero counts in the mean."""

    size: Sizes = argument(arguments.sizes)
    stride: Sizes | None = argument(arguments.sizes, None)
    padding: str | Sizes = argument(arguments.padding, "valid")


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

    kmax: int = argument(arguments.wavenumber)
    cr: Number = argument(arguments.spectrum, 1)

    @property
    def weights(self) -> dense:
        return dense(1, 0)


def _projection(name: str, value: Any) -> Layer:
    if not isinstance(value, Layer) or not value.count(dense) or value.count(Mixing):
        raise InputError("bad-layer", f"{name} must be layers with weights that keep each position apart, as dense()")
    return value


def _last_weights(name: str, value: Any) -> Layer:
    if type(value) not in (dense, identity):
        raise InputError("bad-layer", f"{name} must be dense(), or identity() for none")
    return value


@dataclass(frozen=True)
class attention(Mixing):
    """Softmax attention with many heads. "tied" has equal queries and keys, and logits over d; "sqrt" is the usual.

    The arguments after `causal` belong to "sqrt". Heads are infinitely wide unless they have a `head_size`. `rotary`
    is the base of rotary positions, which turn `rotary_share` of a head. A query sees keys less than `window` away,
    and with `padded` none of the inputs' padding. `dropout` acts on the softmax. `queries`, `keys` and `values`
    default to dense(cw=1, cb=0), and `output` to dense(cw=cvo, cb=0).
    """

    cqk: Number = argument(arguments.variance, 1)
    cvo: Number = argument(arguments.variance, 1)
    scaling: str = argument(arguments.one_of("sqrt", "tied"), "sqrt")
    causal: bool = argument(arguments.one_of(False, True), False)
    head_size: int | None = argument(arguments.whole_from(1), None)
    rotary: Number = argument(arguments.at_least(1), None)
    rotary_share: Number = argument(arguments.correlation, 1)
    window: int | None = argument(arguments.whole_from(1), None)
    padded: bool = argument(arguments.one_of(False, True), False)
    dropout: Number = argument(arguments.probability, 0)
    queries: Layer | None = argument(_projection, None)
    keys: Layer | None = argument(_projection, None)
    values: Layer | None = argument(_projection, None)
    output: Layer | None = argument(_last_weights, None)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [each.name for each in fields(self)[4:] if getattr(self, each.name) != each.default]
        if given and not self.is_sampled:
            raise InputError("bad-layer", f"{given[0]} of attention() belongs to scaling='sqrt'")
        if self.output is not None and self.cvo != 1:
            raise InputError("bad-layer", "cvo and output of attention() both say what its last weights are; give one")

    @property
    def is_sampled(self) -> bool:
        return self.scaling == "sqrt"

    @property
    def projections(self) -> tuple[Layer, ...]:
        """The queries, the keys and the values."""
        return tuple(each or dense(1, 0) for each in (self.queries, self.keys, self.values))

    @property
    def weights(self) -> dense | None:
        if self.output is not None:
            return self.output if isinstance(self.output, dense) else None
        # Tied, the values and the output stand as one matrix, and each adds K′ to the NTK.
        return dense(self.cvo, 0, weight_rate=None if self.is_sampled else 2 * self.cvo)

    @property
    def _inner(self) -> dict[str, Layer]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Layer)}

    def count(self, kind: type[Layer]) -> int:
        return super().count(kind) + sum(each.count(kind) for each in self._inner.values())

    def parts(self) -> Iterator[Layer]:
        yield self
        for each in self._inner.values():
            yield from each.parts()

    def changed(self, change: Callable[[Layer], dict[str, Any]]) -> Any:
        inner: dict[str, Any] = {name: each.changed(change) for name, each in self._inner.items()}
        return replace(self, **inner | change(self))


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

    times: Any = argument(arguments.count)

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

    def with_branches(self, *branches: Layer) -> "Join":
        return type(self)(*branches, **{each.name: getattr(self, each.name) for each in fields(self)[1:]})


class add(Join):
    """The sum of its branches. A branch of several steps is a `serial`."""


@dataclass(frozen=True, init=False)
class concat(Join):
    """The channels of its branches side by side. They are equally wide, or else have the `widths`, and are sampled."""

    widths: tuple[int, ...] | None = argument(arguments.widths, None)

    def __init__(self, *branches: Layer, widths: tuple[int, ...] | None = None) -> None:
        object.__setattr__(self, "widths", widths)
        super().__init__(*branches)
        if self.widths is not None and len(self.widths) != len(branches):
            raise InputError("bad-layer", f"concat() has {len(branches)} branches and {len(self.widths)} widths")

    @property
    def is_sampled(self) -> bool:
        return self.widths is not None


class multiply(Join):
    """The product of its branches, channel by channel, as in a gate."""


@dataclass(frozen=True, init=False)
class residual(Compound):
    """skip·x + branch·steps(x)."""

    skip: Number = argument(arguments.number, 1)
    branch: Number = argument(arguments.number, 1)

    def __init__(self, *steps: Layer, skip: Number = 1, branch: Number = 1) -> None:
        object.__setattr__(self, "skip", skip)
        object.__setattr__(self, "branch", branch)
        super().__init__(*steps)

    @property
    def as_sum(self) -> add:
        skip, branch = ([] if factor == 1 else [scale(factor)] for factor in (self.skip, self.branch))
        return add(skip[0] if skip else identity(), serial(*self.steps, *branch))
