"""The method `shape` of `init`: its targets, and the network that they are for."""

from dataclasses import replace
from typing import get_args

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_number
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_choice, read_depth
from eftsym.api.network_inputs import NetworkSource, model_at_depth, read_model
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.network.layers import act
from eftsym.network.model import Model
from eftsym.render import initialization_words as words
from eftsym.render.results.init import ShapedActivation
from eftsym.theory.signal.shaping import Shaping, shape, tailored_rectifier
from eftsym.theory.signal.tuning.subnetworks import Wiring, wiring

_TARGETS = {"tat": ("tau", 0.3, 0), "dks": ("zeta", 1.5, 1)}
_LARGEST_TARGET, _ETA = 1e100, 0.9


def shaped_activation(
    activation: Source,
    network: NetworkSource | None,
    depth: int | None,
    shaping: str | None,
    tau: Constant | None,
    zeta: Constant | None,
    eta: Constant | None,
    set: Settings,
) -> ShapedActivation:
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
        raise InputError("usage", f"{named('--method', 'shape')} needs {arg.depth}, the number of activation layers")
    return _shaped(Wiring.plain(read_depth(depth, 1)), depth, shaping, target, *read_activation(activation, set))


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
