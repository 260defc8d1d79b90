"""`phases`: where the regime changes as one parameter moves."""

import sympy

from eftsym.activation.activation import analyse
from eftsym.activation.reading import read_formula, read_number
from eftsym.api.inputs import Constant, Settings, Source, read_bias, read_digits, read_settings
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.files.outputs import PathLike
from eftsym.render.figures import with_plot
from eftsym.render.results.phases import Phases
from eftsym.theory.signal.phases import Family, PhaseScan


@with_plot
def phases(
    activation: Source,
    *,
    over: str,
    set: Settings = None,
    bias: Constant = 0,
    digits: int = 17,
    plot: PathLike | None = None,
) -> Phases:
    """Find the regimes along `over`, which is "NAME=LOW:HIGH" for a parameter of the formula or for `bias`.

    >>> result = phases("cos(a*x)", over="a=0.5:2", digits=8)
    >>> result.regimes, result.boundaries[0].text
    (('low-disorder', 'high-disorder'), '1.0952984')
    """
    name, low, high = _read_range(over)
    exact_bias, digits, values = read_bias(bias), read_digits(digits), read_settings(set)
    if name in values or (name == "bias" and exact_bias != 0):
        raise InputError("usage", f"{name} has both a value and a range; give one")
    text, family = _family(activation, values, name, exact_bias)
    if name == "bias":
        low, high = read_bias(low), read_bias(high)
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


def _family(source: Source, values: dict[str, object], name: str, bias: sympy.Expr) -> tuple[str, Family]:
    if name == "bias":
        formula = read_formula(source, values)
        activation = analyse(formula.expression)
        return formula.text, lambda value: (activation, value)
    formula = read_formula(source, values, free=[name])
    # Read afresh, since a named function has its limit where its formula is 0/0.
    return formula.text, lambda value: (analyse(read_formula(source, {**values, name: value}).expression), bias)
