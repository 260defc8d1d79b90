"""`init`: three answers to the question of how to initialize a deep network."""

from dataclasses import replace
from typing import Any, Literal, overload

from eftsym.activation.activation import Activation
from eftsym.api.formats import read_format
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_choice, read_depth, read_settings
from eftsym.api.layer_inputs import read_variance
from eftsym.api.network_inputs import NetworkSource, read_model
from eftsym.api.shaping import shaped_activation
from eftsym.core.errors import InputError
from eftsym.core.naming import named
from eftsym.files.outputs import PathLike, destination, write_text
from eftsym.render import initialization_words as words
from eftsym.render.figures import with_plot
from eftsym.render.results.init import Choice, CriticalPoints, EdgeOfChaos, ShapedActivation
from eftsym.theory.signal.criticality import critical_points, edge_of_chaos, obstacle, stable_edge
from eftsym.theory.signal.tuning.block_criticality import critical_points_of_block, edge_of_block
from eftsym.theory.signal.tuning.block_map import Block, repeated_block

_FLAGS = {"edge": ("cb",), "point": (), "shape": ("depth", "shaping", "tau", "zeta", "eta")}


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
    format: str | None = ...,
    standalone: bool = ...,
    output: PathLike | None = ...,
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
    format: str | None = ...,
    standalone: bool = ...,
    output: PathLike | None = ...,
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
    format: str | None = ...,
    standalone: bool = ...,
    output: PathLike | None = ...,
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
    format: str | None = None,
    standalone: bool = False,
    output: PathLike | None = None,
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

    `format` (text or latex) decides what `str` gives and what is written to `output`. It follows the name of `output`
    by default.

    >>> "C_W &= 2" in init("relu").latex()
    True
    """
    target = None if output is None else destination(output)
    style = read_format(format, ("text", "latex"), standalone, target)
    network = "mlp" if network is None and eta is not None else network
    check_flags(method, cb=cb, depth=depth if network is None else None, shaping=shaping, tau=tau, zeta=zeta, eta=eta)
    found = (
        shaped_activation(activation, network, depth, shaping, tau, zeta, eta, set)
        if method == "shape"
        else _critical(activation, method, cb, network, depth, set)
    )
    typed = (activation, read_settings(set)) if isinstance(activation, str) else None
    result = replace(found, _typed=typed, _format=style, _standalone=standalone)
    if target:
        write_text(target, f"{result}\n")
    return result


def _critical(
    activation: Source,
    method: str,
    cb: Constant | None,
    network: NetworkSource | None,
    depth: int | None,
    set: Settings,
) -> EdgeOfChaos | CriticalPoints:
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


def _read_block(
    network: NetworkSource | None, activation: Activation, depth: int | None
) -> tuple[Block | None, dict[str, Any]]:
    """With what a result keeps of it."""
    if network is None:
        return None, {}
    model = read_model(network, activation, None, None)
    block = Block(model, repeated_block(model.written, None if depth is None else read_depth(depth)))
    return block, {"network": str(model.written), "_block": block}
