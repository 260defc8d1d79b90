"""`init`: three answers to the question of how to initialize a deep network."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args, overload

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_number
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_depth
from eftsym.api.layer_inputs import read_variance
from eftsym.core.errors import InputError
from eftsym.core.scalar import Scalar
from eftsym.files.outputs import PathLike
from eftsym.gaussian.dual import dual_of
from eftsym.render import initialization_words as words
from eftsym.render.figures import picture_destination, saved
from eftsym.render.initialization_plots import phase_diagram, shaping_figure
from eftsym.render.report import Block, Code, Heading, Table
from eftsym.render.results.result import Result
from eftsym.theory.signal.criticality import Setting, critical_points, edge_of_chaos, sampled_edge
from eftsym.theory.signal.shaping import Shape, Shaping, shape

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLAGS = {"edge": ("cb",), "point": (), "shape": ("depth", "shaping", "tau", "zeta")}
_TARGETS = {"tat": ("tau", 0.3, 0, "κ_L″(1)"), "dks": ("zeta", 1.5, 1, "κ_L′(1)")}
_LARGEST_TARGET = 1e100


@dataclass(frozen=True, eq=False)
class _Initialization(Result):
    activation: str
    method: str
    question: str
    notes: tuple[str, ...]
    _activation: Activation = field(repr=False)

    def _opening(self, name: str) -> list[Block]:
        return [Heading(f"{name} of σ(x) = {self.activation}"), self.question]

    def _diagram(self, settings: tuple[Setting, ...], output: PathLike | None) -> "Figure":
        marks = [(float(setting.cb), float(setting.cw)) for setting in settings]
        return saved(phase_diagram(f"σ(x) = {self.activation}", sampled_edge(self._activation), marks), output)


@dataclass(frozen=True)
class Choice(Setting):
    """`torch` is a line that initializes one `nn.Linear` named `layer`."""

    torch: str

    @staticmethod
    def of(setting: Setting) -> "Choice":
        return Choice(**vars(setting), torch=words.torch_line(float(setting.cw), float(setting.cb)))

    def _answer(self) -> list[Block]:
        meaning = [words.CLASSES[self.universality]] if self.universality else []
        return [Table(words.setting_rows(self)), *meaning, Code(self.torch)]


@dataclass(frozen=True, eq=False)
class EdgeOfChaos(Choice, _Initialization):
    """The C_W at which χ⊥ = 1 at a fixed point of the variance."""

    def plot(self, output: PathLike | None = None) -> "Figure":
        """The phase diagram."""
        return self._diagram((self,), output)

    def _report(self) -> list[Block]:
        return [*self._opening("The edge of chaos"), *self._answer(), *self.notes, words.accuracy_in_words(self.cw)]


@dataclass(frozen=True, eq=False)
class CriticalPoints(_Initialization):
    """Every initialization with χ∥ = χ⊥ = 1, by ascending variance."""

    points: tuple[Choice, ...]

    def plot(self, output: PathLike | None = None) -> "Figure":
        """The phase diagram."""
        return self._diagram(self.points, output)

    def _report(self) -> list[Block]:
        blocks = [block for point in self.points for block in point._answer()]
        accuracy = [words.accuracy_in_words(*(point.cw for point in self.points))] if self.points else []
        return [*self._opening("The critical points"), *blocks, *self.notes, *accuracy]


@dataclass(frozen=True, eq=False)
class ShapedActivation(Shape, _Initialization):
    """γ(σ(αx + β) + δ), for a network with C_W = 1 and C_b = 0. `shaped` is a formula that every command reads."""

    shaping: Shaping
    depth: int
    target: float
    shaped: str
    torch: str

    def plot(self, output: PathLike | None = None) -> "Figure":
        """The activation before and after shaping."""
        points = np.linspace(-4, 4, 400)
        inner = dual_of(self._activation).profile.values(float(self.input_scale) * points + float(self.input_shift))
        shaped = float(self.output_scale) * (inner + float(self.output_shift))
        title = f"σ(x) = {self.activation}, {self.shaping.upper()} at depth {self.depth}"
        return saved(shaping_figure(title, points, dual_of(self._activation).profile.values(points), shaped), output)

    def _report(self) -> list[Block]:
        rows: list[tuple[str, Scalar]] = [
            ("input scale α", self.input_scale),
            ("input shift β", self.input_shift),
            ("output shift δ", self.output_shift),
            ("output scale γ", self.output_scale),
            ("Q′(1)", self.variance_slope),
        ]
        return [
            *self._opening(f"{self.shaping.upper()} shaping, at depth {self.depth},"),
            Table(rows),
            f"Use γ(σ(αx + β) + δ) with C_W = 1, C_b = 0 and inputs of mean square 1. Then {_TARGETS[self.shaping][3]} "
            f"= {self.target:g}. With σ as `act`:",
            Code(self.torch),
            *self.notes,
            words.accuracy_in_words(self.input_scale),
        ]


@overload
def init(
    activation: Source,
    *,
    method: Literal["edge"] = ...,
    cb: Constant | None = ...,
    set: Settings = ...,
    plot: PathLike | None = ...,
) -> EdgeOfChaos: ...
@overload
def init(
    activation: Source, *, method: Literal["point"], set: Settings = ..., plot: PathLike | None = ...
) -> CriticalPoints: ...
@overload
def init(
    activation: Source,
    *,
    method: Literal["shape"],
    depth: int,
    shaping: str | None = ...,
    tau: Constant | None = ...,
    zeta: Constant | None = ...,
    set: Settings = ...,
    plot: PathLike | None = ...,
) -> ShapedActivation: ...
def init(
    activation: Source,
    *,
    method: str = "edge",
    cb: Constant | None = None,
    depth: int | None = None,
    shaping: str | None = None,
    tau: Constant | None = None,
    zeta: Constant | None = None,
    set: Settings = None,
    plot: PathLike | None = None,
) -> EdgeOfChaos | CriticalPoints | ShapedActivation:
    """The edge of chaos at `cb` (default 0), the critical points, or the shaping for a network of `depth` layers.

    >>> f"{init('tanh', cb=0.09).cw:.6f}"
    '1.947655'
    >>> [(point.universality, round(float(point.cw), 4)) for point in init("gelu", method="point").points]
    [('K*=0', 4.0), ('half-stable', 1.9831)]
    >>> f"{init('tanh', method='shape', depth=50).input_scale:.6f}"
    '0.081655'
    """
    check_flags(method, cb=cb, depth=depth, shaping=shaping, tau=tau, zeta=zeta)
    picture_destination(plot)
    result: EdgeOfChaos | CriticalPoints | ShapedActivation
    if method == "shape":
        shaping, target = _read_target("tat" if shaping is None else shaping, {"tau": tau, "zeta": zeta})
        if depth is None:
            raise InputError("usage", "--method shape needs --depth, the number of activation layers")
        result = _shaped(read_depth(depth, 1), shaping, target, *read_activation(activation, set))
    elif method == "edge":
        result = _edge(read_variance(0 if cb is None else cb, "--cb"), *read_activation(activation, set))
    else:
        text, analysed = read_activation(activation, set)
        points, notes = critical_points(analysed)
        choices = tuple(map(Choice.of, points))
        result = CriticalPoints(text, method, words.QUESTIONS[method], tuple(notes), analysed, choices)
    if plot is not None:
        result.plot(plot)
    return result


def check_flags(method: str, **flags: object) -> None:
    if not isinstance(method, str) or method not in _FLAGS:
        raise InputError("usage", f"--method takes {', '.join(_FLAGS)}; got {str(method)[:40]!r}")
    for name, value in flags.items():
        if value is not None and name not in _FLAGS[method]:
            owner = next(other for other, names in _FLAGS.items() if name in names)
            raise InputError("usage", f"--{name} belongs to --method {owner}, and has no meaning for {method}")


def _read_target(shaping: str, given: dict[str, Constant | None]) -> tuple[Shaping, float]:
    known = next((name for name in get_args(Shaping) if name == str(shaping).lower()), None)
    if known is None:
        raise InputError("usage", f"--shaping takes tat or dks; got {str(shaping)[:40]!r}")
    name, default, floor, meaning = _TARGETS[known]
    if any(value is not None for other, value in given.items() if other != name):
        raise InputError("usage", "--tau belongs to --shaping tat, and --zeta to --shaping dks")
    target = default if given[name] is None else float(read_number(given[name], f"--{name}"))
    if not floor < target < _LARGEST_TARGET:
        raise InputError("out-of-range", f"--{name} is {meaning}, above {floor} and below 1e100; got {target:g}")
    return known, target


def _edge(cb: sympy.Expr, text: str, activation: Activation) -> EdgeOfChaos:
    choice = Choice.of(edge_of_chaos(activation, cb))
    notes = (words.UNSTABLE,) if choice.stability == "unstable" else ()
    return EdgeOfChaos(text, "edge", words.QUESTIONS["edge"], notes, activation, **vars(choice))


def _shaped(depth: int, shaping: Shaping, target: float, text: str, activation: Activation) -> ShapedActivation:
    found = shape(activation, shaping, depth, target)
    numbers = [
        float(number) for number in (found.input_scale, found.input_shift, found.output_shift, found.output_scale)
    ]
    notes = (words.RECTIFIER,) if activation.structure.slopes else ()
    return ShapedActivation(
        text,
        "shape",
        words.QUESTIONS["shape"],
        notes,
        activation,
        **vars(found),
        shaping=shaping,
        depth=depth,
        target=target,
        shaped=words.shaped_formula(activation.expression, *numbers),
        torch=f"shaped = lambda x: {words.shaped_text('act', *numbers)}\n{words.torch_line(1, 0)}",
    )
