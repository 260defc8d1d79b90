"""Gathers what the stand-alone module of a network is written from."""

import numpy as np
import sympy

from eftsym.activation.reading import read_formula
from eftsym.codegen.network_module import Spectrum, network_module
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.targets import Target
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import dual_of
from eftsym.network import layers
from eftsym.network.layers import Layer
from eftsym.network.model import Model
from eftsym.runtime.activations import compiled
from eftsym.theory.gram.stack import check_finite_ntk
from eftsym.theory.signal.formula_spectra import at_lengths
from eftsym.theory.signal.mixing import kept_modes

_SQUARES_CHECKED = 2**12


def module_of(model: Model, formula: str, target: Target) -> tuple[str, str | None]:
    """The source, and why it has no NTK if it has none. `formula` is the text of the command's activation."""
    if model.network.count(Layer) > limits.NETWORK_LAYERS:
        raise InputError("too-large", f"with its repeats unrolled, a network may have {limits.NETWORK_LAYERS:,} layers")
    used, refusal = _used(model.network), None
    activations = {each.formula: model.activation_of(each) for each in used if isinstance(each, layers.act)}
    try:
        for activation in activations.values():
            check_finite_ntk(activation)
    except InputError as error:
        refusal = error.message
    methods = {key: dual_of(activation).standalone() for key, activation in activations.items()}
    spectra = {each: _spectrum(each) for each in used if isinstance(each, layers.fourier)}
    return network_module(model.network, formula, methods, spectra, refusal, target), refusal


def _used(layer: Layer) -> list[Layer]:
    """Without what is repeated 0 times."""
    is_skipped = isinstance(layer, layers.repeat) and not layer.times
    steps = layer.steps if isinstance(layer, layers.Compound) and not is_skipped else ()
    return [layer, *(each for step in steps for each in _used(step))]


def _spectrum(layer: layers.fourier) -> Spectrum:
    kept_modes(layer, (2,))  # It refuses a formula that fails on every grid.
    formula = read_formula(layer.cr if isinstance(layer.cr, sympy.Expr) else str(layer.cr), variable="f").expression
    if formula.is_number:
        return float(formula)
    square = sympy.Dummy(nonnegative=True)
    in_square = formula.xreplace({x: sympy.sqrt(square)}).xreplace({square: x})
    squares = np.arange(min(limits.POSITION_AXES * layer.kmax**2, _SQUARES_CHECKED) + 1)
    exact, plain = at_lengths(formula, squares), compiled(in_square).activation(squares, threads=1)
    differ = ~np.isclose(plain, exact, rtol=1e-13, atol=0, equal_nan=True)
    return in_square, dict(zip(squares[differ].tolist(), exact[differ].tolist(), strict=True))
