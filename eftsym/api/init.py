"""`init`: three answers to the question of how to initialize a deep network."""

from dataclasses import replace
from typing import Any, Literal, get_args, overload

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_number
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_choice, read_depth
from eftsym.api.layer_inputs import read_variance
from eftsym.api.network_inputs import NetworkSource, model_at_depth, read_model
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.files.outputs import PathLike
from eftsym.network.layers import act
from eftsym.network.model import Model
from eftsym.render import initialization_words as words
from eftsym.render.figures import with_plot
from eftsym.render.results.init import Choice, CriticalPoints, EdgeOfChaos, ShapedActivation
from eftsym.theory.signal.criticality import critical_points, edge_of_chaos, obstacle, stable_edge
from eftsym.theory.signal.shaping import Shaping, shape, tailored_rectifier
from eftsym.theory.signal.tuning.block_criticality import critical_points_of_block, edge_of_block
from eftsym.theory.signal.tuning.block_map import Block, repeated_block
from eftsym.theory.signal.tuning.subnetworks import Wiring, wiring

_FLAGS = {"edge": ("cb",), "point": (), "shape": ("depth", "shaping", "tau", "zeta", "eta")}
_TARGETS = {"tat": ("tau", 0.3, 0), "dks": ("zeta", 1.5, 1)}
_LARGEST_TARGET, _ETA = 1e100, 0.9


@overload
def init(
    activation: Source,
    *,
    method: Literal["edge"] = ...,
    cb: Constant | None = ...,
    network: NetworkSource | None = ...,
    depth: int | None = ...,
    set: Settings = ...,
    plot: PathLike | None = ...,
) -> EdgeOfChaos: ...
@overload
def init(
    activation: Source,
    *,
    method: Literal["point"],
    network: NetworkSource | None = ...,
    depth: int | None = ...,
    set: Settings = ...,
    plot: PathLike | None = ...,
) -> CriticalPoints: ...
@overload
def init(
    activation: Source,
    *,
    method: Literal["shape"],
    network: NetworkSource | None = ...,
    depth: int | None = ...,
    shaping: str | None = ...,
    tau: Constant | None = ...,
    zeta: Constant | None = ...,
    eta: Constant | None = ...,
    set: Settings = ...,
    plot: PathLike | None = ...,
) -> ShapedActivation: ...
@with_plot
def init(
    activation: Source,
    *,
    method: str = "edge",
    cb: Constant | None = None,
    network: NetworkSource | None = None,
    depth: int | None = None,
    shaping: str | None = None,
    tau: Constant | None = None,
    zeta: Constant | None = None,
    eta: Constant | None = None,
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

    With `network`, edge and point are those of the block that it repeats, for the layers that have no cw or cb of their
    own. Shaping bounds the network and each of its branches. TAT then tailors a rectifier too: it finds the slope of
    the leaky ReLU that makes κ(0) = `eta` (default 0.9).

    >>> f"{init('relu', cb=0.1, network='dense(), repeat(depth, act(), layer_norm(), dense())').cw:.6f}"
    '0.214159'
    >>> f"{init('relu', method='shape', network='mlp', depth=50).negative_slope:.6f}"
    '0.430523'
    """
    network = "mlp" if network is None and eta is not None else network
    check_flags(method, cb=cb, depth=depth if network is None else None, shaping=shaping, tau=tau, zeta=zeta, eta=eta)
    if method == "shape":
        shaping, target = _read_target("tat" if shaping is None else shaping, {"tau": tau, "zeta": zeta})
        if network is not None:
            text, analysed = read_activation(activation, set)
            model = model_at_depth(read_model(network, analysed, None, None), depth)
            is_tailored = shaping == "tat" and bool(analysed.structure.slopes) and not analysed.structure.is_affine
            if (tau if is_tailored else eta) is not None:
                cure = f"{arg.eta} for a σ with two slopes, as ReLU, and {arg.tau} for any other"
                raise InputError("usage", f"{named('--shaping', 'tat')} takes {cure}; dks takes {arg.zeta}")
            return _tailored(model, _read_eta(eta), text) if is_tailored else _shaped_in(model, shaping, target, text)
        if depth is None:
            raise InputError(
                "usage", f"{named('--method', 'shape')} needs {arg.depth}, the number of activation layers"
            )
        return _shaped(Wiring.plain(read_depth(depth, 1)), depth, shaping, target, *read_activation(activation, set))
    bias = read_variance(0 if cb is None else cb, "--cb")
    text, analysed = read_activation(activation, set)
    block, echo = _read_block(network, analysed, depth)
    general, notes = None if block is None or block.is_plain else block, words.block_notes(block) if block else []
    if method == "edge":
        setting, remarks = edge_of_block(general, bias) if general else (edge_of_chaos(analysed, bias), [])
        if setting.stability == "unstable":
            echo["_instead"] = None if general else stable_edge(analysed)
            remarks.append(words.instability(echo["_instead"]))
        fields = vars(Choice.of(setting)) | echo
        return EdgeOfChaos(text, method, words.QUESTIONS[method], (*remarks, *notes), analysed, **fields)
    points, remarks = critical_points_of_block(general) if general else critical_points(analysed)
    if not (general or obstacle(analysed) or any(point.holds_variance for point in points)):
        edge = stable_edge(analysed)
        remarks.append(words.no_stable_point(bool(points), edge))
        echo["stable_edge"] = edge and Choice.of(edge)
    choices = tuple(map(Choice.of, points))
    return CriticalPoints(text, method, words.QUESTIONS[method], (*remarks, *notes), analysed, choices, **echo)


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


def _read_eta(eta: Constant | None) -> float:
    target = _ETA if eta is None else float(read_number(eta, "--eta"))
    if not 0 < target < 1:
        raise InputError("out-of-range", f"{arg.eta} is {words.TARGETS['rectifier']}, between 0 and 1; got {target:g}")
    return target


def _read_block(
    network: NetworkSource | None, activation: Activation, depth: int | None
) -> tuple[Block | None, dict[str, Any]]:
    """With what a result keeps of it."""
    if network is None:
        return None, {}
    model = read_model(network, activation, None, None)
    block = Block(model, repeated_block(model.written, None if depth is None else read_depth(depth)))
    return block, {"network": str(model.written), "_block": block}


def _wired(model: Model, is_centred: bool) -> tuple[Wiring, list[str]]:
    found = wiring(model, is_centred)
    if found.rescaled_sum is not None:
        warn("the network's sums are not normalised; the shaping is for the network in which they are")
    return found, words.shaping_notes(model.network, found)


def _shaped_in(model: Model, shaping: Shaping, target: float, text: str) -> ShapedActivation:
    wired, notes = _wired(model, shaping == "dks")
    found = _shaped(wired, model.network.depth, shaping, target, text, model.activation_of(act()))
    return replace(found, notes=(*found.notes, *notes), network=str(model.written))


def shaped_for_wiring(
    activation: str, wired: Wiring, depth: int, shaping: str | None, tau: Constant | None, zeta: Constant | None
) -> ShapedActivation:
    """For a real model, whose branches need not nest as those of a network's text do."""
    known, target = _read_target("tat" if shaping is None else shaping, {"tau": tau, "zeta": zeta})
    return _shaped(wired, depth, known, target, *read_activation(activation))


def _tailored(model: Model, target: float, text: str) -> ShapedActivation:
    if not all(activation.structure.slopes for _, activation in model.activations):
        cure = f"use {named('--shaping', 'dks')}"
        raise InputError("usage", f"a tailored rectifier must be the network's only activation; {cure}")
    wired, notes = _wired(model, False)
    found, slope = tailored_rectifier(wired, target)
    return ShapedActivation(
        text,
        "shape",
        words.QUESTIONS["shape"],
        tuple(notes),
        model.activation_of(act()),
        **vars(found),
        shaping="tat",
        depth=model.network.depth,
        target=target,
        shaped=words.rectifier_formula(float(slope), float(found.output_scale)),
        torch=words.rectifier_code(float(slope), float(found.output_scale)),
        network=str(model.written),
        negative_slope=slope,
    )


def _shaped(
    wired: Wiring, depth: int, shaping: Shaping, target: float, text: str, activation: Activation
) -> ShapedActivation:
    found = shape(activation, shaping, wired, target)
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
