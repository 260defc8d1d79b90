"""`init`: three answers to the question of how to initialize a deep network."""

from typing import Literal, get_args, overload

import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_number
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_choice, read_depth
from eftsym.api.layer_inputs import read_variance
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.files.outputs import PathLike
from eftsym.render import initialization_words as words
from eftsym.render.figures import with_plot
from eftsym.render.results.init import Choice, CriticalPoints, EdgeOfChaos, ShapedActivation
from eftsym.theory.signal.criticality import critical_points, edge_of_chaos
from eftsym.theory.signal.shaping import Shaping, shape

_FLAGS = {"edge": ("cb",), "point": (), "shape": ("depth", "shaping", "tau", "zeta")}
_TARGETS = {"tat": ("tau", 0.3, 0), "dks": ("zeta", 1.5, 1)}
_LARGEST_TARGET = 1e100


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
@with_plot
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
    if method == "shape":
        shaping, target = _read_target("tat" if shaping is None else shaping, {"tau": tau, "zeta": zeta})
        if depth is None:
            raise InputError(
                "usage", f"{named('--method', 'shape')} needs {arg.depth}, the number of activation layers"
            )
        return _shaped(read_depth(depth, 1), shaping, target, *read_activation(activation, set))
    if method == "edge":
        return _edge(read_variance(0 if cb is None else cb, "--cb"), *read_activation(activation, set))
    text, analysed = read_activation(activation, set)
    points, notes = critical_points(analysed)
    choices = tuple(map(Choice.of, points))
    return CriticalPoints(text, method, words.QUESTIONS[method], tuple(notes), analysed, choices)


def check_flags(method: str, **flags: object) -> None:
    takes = _FLAGS[read_choice("--method", method, _FLAGS)]
    for name, value in flags.items():
        if value is not None and name not in takes:
            owner = next(other for other, names in _FLAGS.items() if name in names)
            raise InputError(
                "usage", f"{named(f'--{name}')} belongs to {named('--method', owner)}, and has no meaning for {method}"
            )


def _read_target(shaping: str, given: dict[str, Constant | None]) -> tuple[Shaping, float]:
    lowered = str(shaping).lower()
    known = read_choice("--shaping", lowered if lowered in _TARGETS else shaping, get_args(Shaping))
    (name, default, floor), meaning = _TARGETS[known], words.TARGETS[known]
    if any(value is not None for other, value in given.items() if other != name):
        raise InputError(
            "usage", f"{arg.tau} belongs to {named('--shaping', 'tat')}, and {arg.zeta} to {named('--shaping', 'dks')}"
        )
    target = default if given[name] is None else float(read_number(given[name], f"--{name}"))
    if not floor < target < _LARGEST_TARGET:
        raise InputError(
            "out-of-range", f"{named(f'--{name}')} is {meaning}, above {floor} and below 1e100; got {target:g}"
        )
    return known, target


def _edge(cb: sympy.Expr, text: str, activation: Activation) -> EdgeOfChaos:
    choice = Choice.of(edge_of_chaos(activation, cb))
    notes = (words.instability(),) if choice.stability == "unstable" else ()
    return EdgeOfChaos(text, "edge", words.QUESTIONS["edge"], notes, activation, **vars(choice))


def _shaped(depth: int, shaping: Shaping, target: float, text: str, activation: Activation) -> ShapedActivation:
    found = shape(activation, shaping, depth, target)
    numbers = [*map(float, (found.input_scale, found.input_shift, found.output_shift, found.output_scale))]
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
        torch=words.shaped_code(*numbers),
    )
