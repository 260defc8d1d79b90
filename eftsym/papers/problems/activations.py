"""Operators whose activation is neither analytic nor scale-invariant, against sampled ones."""

import numpy as np

from eftsym.papers.exhibit import Exhibit, Problem, Run
from eftsym.papers.operators import FourierStack, of_variance, step
from eftsym.papers.problems.evidence import (
    Curve,
    Plot,
    against_samples,
    at_infinite_width,
    extrapolation_in_words,
    widths,
)

_ACTIVATIONS = {"ELU": "elu", "hardtanh": "hardtanh", "hardswish": "hardswish", "threshold": "x if x > 1 else 0"}
_POINTS, _KMAX, _LAYER, _WIDTH = 32, 4, 2, 32
_CR, _VARIANCE, _RESIDUAL = 1.5, 3, 0.25
_MODES = np.arange(0, _POINTS // 2 + 1, 2)


def _exhibit(run: Run) -> Exhibit:
    networks, band = 100 if run.quick else 1000, step(_POINTS, _KMAX)
    reduced: list[Curve] = []
    slopes: list[Curve] = []
    shares = []
    for stream, (name, formula) in enumerate(_ACTIVATIONS.items()):
        operator = FourierStack(formula, _CR * band, of_variance(_VARIANCE, band), _RESIDUAL)
        layer = operator.theory(_LAYER)[_LAYER]
        has_slopes = bool(np.isfinite(layer.chi_perp_reduced.astype(float)).all())
        readings = [
            operator.sample(_LAYER, width, networks, run, tangents=has_slopes, stream=stream + width)
            for width in widths(_WIDTH)
        ]
        for curves, quantity, theory in (
            (reduced, "reduced", layer.reduced),
            (slopes, "slopes", layer.chi_perp_reduced),
        ):
            if quantity in readings[0]:
                sampled = at_infinite_width(*(each[quantity][:, _LAYER, _MODES] for each in readings))
                curves.append(Curve(name, _MODES, theory[_MODES], sampled, (np.arange(len(band)), theory)))
        shares.append(f"{operator.total(layer.reduced * (1 - band)) / operator.total(layer.reduced):.1%} ({name})")
    plots = [
        Plot("The reduced kernel", ("wavenumber $f$", "$S(f)$"), reduced, "y"),
        Plot("The reduced susceptibility", ("wavenumber $f$", r"$\tilde\chi(f)$"), slopes, "y"),
    ]
    return against_samples(
        plots,
        networks,
        f"The share of the activation's power past the cut-off is {', '.join(shares)}.",
        f"Layer {_LAYER} of operators on {_POINTS} points, with kmax = {_KMAX}, C_R = {_CR}, γ = {_RESIDUAL} and a "
        f"flat input of variance {_VARIANCE}. Lines are the theory. Markers are means ± s.e. over "
        f"{extrapolation_in_words(networks, _WIDTH)}. The threshold is {_ACTIVATIONS['threshold']}. It jumps, so its "
        "χ̃ is infinite.",
    )


PROBLEM = Problem(
    "activations",
    "open problem: other activations",
    _exhibit,
    question="Does the theory reach activations that are neither analytic nor scale-invariant?",
    answer="Yes. A layer needs only Gaussian averages of σ and σ′ at two points, and no Taylor series. fno computes "
    "them for any formula, with kinks and jumps anywhere, and with or without a skip.",
    command=("fno", "hardswish", "--grid", "32", "--kmax", "4", "--depth", "3"),
    remains="the spectra are numbers on a grid, without a closed form in f. Where σ jumps, small perturbations have no "
    "linear theory, and so there is no critical point.",
)
