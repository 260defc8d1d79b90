"""Two ways to choose an operator's spectral weights, against sampled operators."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.operators import FourierStack, of_variance, step
from eftsym.papers.problems.evidence import (
    Curve,
    Plot,
    against_samples,
    at_infinite_width,
    extrapolation_in_words,
    given,
    widths,
)
from eftsym.theory.operator.transfer import carried

_POINTS, _KMAX, _DEPTH, _WIDTH = 16, 4, 12, 32
_FACTORS = 0.6, 1, 1.6
_BAND = step(_POINTS, _KMAX)
_OPERATOR = FourierStack("tanh", _BAND, of_variance(1, _BAND / (1 + np.arange(len(_BAND)))), cb=0.05)


def _perturbation(operator: FourierStack, label: str, stream: int, networks: int, run: Run) -> Curve:
    """The power of white noise that is added at layer 0."""
    spectra = accumulate(
        operator.analysed(_DEPTH - 1)._theory,
        lambda spectrum, layer: carried(layer.operator, layer.response.perpendicular.values, spectrum),
        initial=np.full(len(_BAND), 1 / _POINTS),
    )
    layers = np.arange(1, _DEPTH + 1)
    readings = (
        operator.sample(_DEPTH, width, networks, run, tangents=True, stream=stream + width) for width in widths(_WIDTH)
    )
    sampled = at_infinite_width(*(operator.total(each["perturbation"][:, layers]) for each in readings))
    return Curve(label, layers, operator.total(np.array([*spectra]))[layers], sampled)


def _last_spectrum(cr: Doubles, label: str, stream: int, networks: int, run: Run) -> Curve:
    """Over that of the input."""
    operator, modes, depth = replace(_OPERATOR, cr=cr), np.arange(_KMAX + 1), _DEPTH // 3
    readings = (operator.sample(depth, width, networks, run, stream=stream + width) for width in widths(_WIDTH))
    sampled = at_infinite_width(*(each["kernel"][:, -1, modes] / operator.start[modes] for each in readings))
    return Curve(label, modes, operator.theory(depth)[-1].kernel[modes] / operator.start[modes], sampled)


def _exhibit(run: Run) -> Exhibit:
    networks, found = 60 if run.quick else 500, _OPERATOR.analysed(0, critical=True)
    scale = float(given(given(found.critical).scale))
    powers = [
        _perturbation(replace(_OPERATOR, cr=factor * scale * _BAND), f"{factor:g} × critical", stream, networks, run)
        for stream, factor in enumerate(_FACTORS)
    ]
    choices = {"critical and flat": scale * _BAND, "preserving": given(given(found.preserving).cr)}
    spectra = [
        _last_spectrum(cr, label, stream, networks, run)
        for stream, (label, cr) in enumerate(choices.items(), len(_FACTORS))
    ]
    plots = [
        Plot("A perturbation", ("layer", "its power"), powers, "y"),
        Plot(f"The spectrum at layer {_DEPTH // 3}", ("wavenumber $f$", "$K(f)$ over the input's"), spectra),
    ]
    gains = ", ".join(f"{curve.theory[-1] / curve.theory[-2]:.2f} at {curve.label}" for curve in powers)
    return against_samples(
        plots,
        networks,
        f"The critical C_R is {scale:.4g}. Layer {_DEPTH} multiplies a perturbation's power by {gains}.",
        f"Operators of tanh on {_POINTS} points, with kmax = {_KMAX}, C_b = {_OPERATOR.cb} and an input spectrum ∝ "
        f"1/(1 + |f|). Lines are the theory. Markers are means ± s.e. over {extrapolation_in_words(networks, _WIDTH)}. "
        "The early layers lose the part of the perturbation that lies in the higher modes.",
    )


PROBLEM = Problem(
    "initialization",
    "open problem: a procedure for initialization",
    _exhibit,
    question="How do the criteria of stability become a procedure that sets an operator's weights?",
    answer="There are two. The first scales C_R until, at large depth, perturbations neither grow nor fade. "
    "The second solves for the C_R(f) that hands the input's spectrum on unchanged.",
    command=("fno", "tanh", "--grid", "32", "--kmax", "4", "--depth", "8", "--critical"),
    remains="the two aims conflict: a critical operator's field tends to a constant or fades, and one that keeps a "
    "varying spectrum lets perturbations grow. Which of them trains better is not measured here.",
)
