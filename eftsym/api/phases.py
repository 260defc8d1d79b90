"""`phases`: where the regime changes as one parameter moves."""

from collections.abc import Callable
from dataclasses import replace

import sympy

from eftsym.activation.activation import Activation, analyse
from eftsym.activation.reading import read_formula, read_number
from eftsym.api.inputs import Constant, Settings, Source, read_bias, read_digits, read_settings
from eftsym.api.layer_inputs import read_variance
from eftsym.api.network_inputs import NetworkSource, read_model
from eftsym.api.regime_inputs import check_scales, gated
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.files.outputs import PathLike
from eftsym.network.model import Model
from eftsym.render.figures import with_plot
from eftsym.render.network_words import doubt_notes, network_notes
from eftsym.render.results.phases import Phases
from eftsym.theory.signal.phases import Networks, PhaseScan, Stacks


@with_plot
def phases(
    activation: Source,
    *,
    over: str,
    set: Settings = None,
    bias: Constant = 0,
    network: NetworkSource | None = None,
    cw: Constant | None = None,
    cb: Constant | None = None,
    digits: int = 17,
    plot: PathLike | None = None,
) -> Phases:
    """Find the regimes along `over`, which is "NAME=LOW:HIGH" for a parameter of the formula or for `bias`.

    >>> result = phases("cos(a*x)", over="a=0.5:2", digits=8)
    >>> result.regimes, result.boundaries[0].text
    (('low-disorder', 'high-disorder'), '1.0952984')

    In a `network`, NAME may also be `cw` or `cb`.

    >>> phases("leaky_relu(x, a) + 1/2", over="a=0:1", network="post_norm", digits=8).regimes
    ('low-disorder',)
    """
    name, low, high = _read_range(over)
    exact_bias, digits, values = read_bias(bias), read_digits(digits), read_settings(set)
    activation, network, _ = gated(activation, network)
    check_scales(network, 1 if name == "bias" else exact_bias, cw, cb)
    scales = {} if network is None else {"cw": cw, "cb": cb}
    if name in values or (name == "bias" and exact_bias != 0) or scales.get(name) is not None:
        raise InputError("usage", f"{name} has both a value and a range; give one")
    text, member = _activations(activation, values, None if name == "bias" or name in scales else name)
    if name == "bias":
        low, high = read_bias(low), read_bias(high)
    if network is None:
        return _scanned(
            text, Stacks(lambda at: (member(at), at if name == "bias" else exact_bias)), name, low, high, digits
        )
    if name in scales:
        read_variance(low, "--over")
    model = read_model(network, member(low + (high - low) * sympy.Rational(113, 355)), cw, cb)
    if not model.network.needs_depth:
        raise InputError("usage", "a regime is a limit in depth; write repeat(depth, …) around the network's block")

    def model_at(at: sympy.Expr) -> Model:
        if name in scales:
            return read_model(model.written, member(at), *(scales | {name: at}).values())
        return replace(model, activations=((None, member(at)), *model.activations[1:]))

    family = Networks(model_at)
    found = _scanned(text, family, name, low, high, digits)
    notes = network_notes(model.written) + doubt_notes(family.doubts)
    return replace(found, network=str(model.written), notes=tuple(notes), _is_proven=not family.doubts)


def _scanned(text: str, family: Stacks | Networks, name: str, low: sympy.Expr, high: sympy.Expr, digits: int) -> Phases:
    diagram = PhaseScan(family, name, low, high).diagram(digits)
    return Phases(
        activation=text,
        parameter=name,
        range=(float(low), float(high)),
        boundaries=tuple(diagram.boundaries),
        regimes=tuple(diagram.regimes),
        scanned=len(diagram.samples),
        _samples=tuple(diagram.samples),
    )


def _read_range(over: str) -> tuple[str, sympy.Expr, sympy.Expr]:
    name, _, interval = str(over).partition("=")
    ends = interval.split(":")
    if not name.strip() or len(ends) != 2:
        raise InputError("usage", f"{arg.over} takes NAME=LOW:HIGH, such as a=0:2 or bias=0:1; got {str(over)[:40]!r}")
    low, high = (read_number(end, f"each end of {arg.over}") for end in ends)
    if not 1e-300 < float(high - low) < 1e300:
        raise InputError(
            "out-of-range", f"{arg.over} needs LOW below HIGH, within the range of a double; got {interval}"
        )
    return name.strip(), low, high


def _activations(
    source: Source, values: dict[str, object], name: str | None
) -> tuple[str, Callable[[sympy.Expr], Activation]]:
    """The formula's text, and the activation at each value of its parameter `name`."""
    if name is None:
        formula = read_formula(source, values)
        activation = analyse(formula.expression)
        return formula.text, lambda value: activation
    formula = read_formula(source, values, free=[name])
    # Read afresh, since a named function has its limit where its formula is 0/0.
    return formula.text, lambda value: analyse(read_formula(source, {**values, name: value}).expression)
