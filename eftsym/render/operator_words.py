"""The operator theory in words."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from eftsym.checks.statistics import FALSE_ALARM_RATE, WIDENING
from eftsym.core.naming import arg, named
from eftsym.core.scalar import Scalar
from eftsym.numerics.arithmetic import Array
from eftsym.render.report import Block, Table
from eftsym.theory.operator.diagnosis import DYING, Diagnosis
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.preserving import Preserving
from eftsym.theory.operator.recursion import Layer

_MOST_ROWS = 12
_IDLE = 0.01
_NEAR_ONE = 0.005


def spaced(count: int, most: int = _MOST_ROWS) -> list[int]:
    """Indices below `count`: the first few, and the rest spread evenly up to the last."""
    evenly = np.linspace(0, count - 1, max(most - 2, 2)).round().astype(int).tolist()
    return list(range(count)) if count <= most else sorted({1, 2, *evenly})


def title(activation: str, operator: Operator) -> str:
    branches = {"C_W": operator.cw, "C_b": operator.cb, "γ": operator.residual}
    given = "".join(f", {name} = {value:.6g}" for name, value in branches.items() if value)
    return f"σ(x) = {activation}; grid {' × '.join(map(str, operator.grid.shape))}, kmax = {operator.kmax}{given}"


def overview(layers: Sequence[Layer], diagnosis: Diagnosis) -> list[Block]:
    shares = diagnosis.constant_share, diagnosis.past_cutoff, diagnosis.spectral_share
    rows = [
        (
            index,
            *map(_earned, (layers[index].variance, layers[index].spectral_radius[0]), (layers[index].drift,) * 2),
            *(_percent(share[index]) for share in shares),
        )
        for index in spaced(len(layers))
    ]
    return [
        Table(rows, ("layer", "variance", "spectral radius", "at f = 0", "σ past kmax", "through R")),
        _cutoff(layers[0].operator, diagnosis),
        *([_dying(len(layers) - 1, diagnosis)] if len(layers) > 1 and diagnosis.input_modes else []),
        _branch(diagnosis),
        _perturbations(layers[-1]),
        f"Values are estimates at infinite width; {arg.json} gives every spectrum, with its accuracy.",
    ]


def _earned(value: float, relative_error: float) -> str:
    return f"{value:.{min(6, max(1, -math.ceil(math.log10(relative_error or 1e-16))))}g}"


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{100 * share:.3g}%"


def _cutoff(operator: Operator, diagnosis: Diagnosis) -> str:
    if operator.band.all():
        return "Cut-off: every mode of the grid is within it, so nothing is discarded."
    if not np.nansum(diagnosis.past_cutoff):
        return "Cut-off: the activation leaves no power past it."
    first, last = diagnosis.past_cutoff[[0, -1]]
    later = (
        f", and {_percent(last)} at layer {len(diagnosis.past_cutoff) - 1}" if len(diagnosis.past_cutoff) > 1 else ""
    )
    fate = "Only the pointwise branch passes it on." if operator.cw else "The next layer discards it."
    return f"Cut-off: {_percent(first)} of the activation's power lies past it at layer 0{later}. {fate}"


def _span(lengths: tuple[float, float]) -> str:
    return f"f = {lengths[0]:.4g}" + (f" to {lengths[1]:.4g}" if lengths[1] > lengths[0] else "")


def _dying(depth: int, diagnosis: Diagnosis) -> str:
    rule = f"under {DYING:.0%} of the share of the variance that"
    if diagnosis.dying_lengths is None:
        fate = f"none dies by layer {depth}, that is, falls to {rule} it had"
    else:
        survivors = f"those at {_span(diagnosis.surviving_lengths)}" if diagnosis.surviving_lengths else "none"
        fate = (
            f"{diagnosis.dying_modes:,} of the input's {diagnosis.input_modes:,} modes, at "
            f"{_span(diagnosis.dying_lengths)}, die by layer {depth}, keeping {rule} they had; {survivors} survive"
        )
    flat = " The field ends almost constant in space." if diagnosis.constant_share[-1] > 1 - DYING else ""
    return f"Frequencies: {fate}.{flat}"


def _branch(diagnosis: Diagnosis) -> str:
    share, varying = diagnosis.spectral_share[-1], diagnosis.spectral_share_varying[-1]
    if math.isnan(share):
        return "Spectral branch: the last layer has no power for it to carry."
    detail = "" if math.isnan(varying) else f", and {_percent(varying)} of the part that varies in space"
    verdict = "it does almost nothing" if np.fmax(share, varying) < _IDLE else "it is active"
    return f"Spectral branch: {verdict}. At the last layer it supplies {_percent(share)} of the next variance{detail}."


def _perturbations(layer: Layer) -> str:
    radius, gain = layer.spectral_radius[0], layer.published_gain[0]
    if math.isinf(radius):
        return "Perturbations: they grow without bound, however small they are."
    fate = "neither grow nor die" if abs(radius - 1) < _NEAR_ONE else "grow" if radius > 1 else "die"
    return (
        f"Perturbations: they {fate}. At the last layer their power changes by the factor {radius:.4g} for each layer. "
        f"The paper's gain, one step from f = 0, is {gain:.4g}."
    )


def published(layer: Layer, reduced: Array, width: int | None) -> str:
    operator = layer.operator
    regions = {"within the cut-off": operator.band, "past it": ~operator.band}
    sums = {
        name: [operator.grid.total(spectrum * where) for spectrum in (reduced, layer.response.reduced.values)]
        for name, where in regions.items()
    }
    parts = [
        f"{printed:.4g} {name}, against {right:.4g}" for name, (printed, right) in sums.items() if printed or right
    ]
    return f"As published, at width {width}, the power of the activation at layer 0 is {'; '.join(parts) or 'zero'}."


def _along_last_axis(operator: Operator, *spectra: Array) -> list[tuple[float, ...]]:
    lines = [spectrum[operator.grid.origin[:-1]] for spectrum in spectra]
    reach = len(lines[0]) if operator.cw or operator.residual else min(len(lines[0]), operator.kmax + 1)
    return [(f, *(float(line[f]) for line in lines)) for f in spaced(reach, 9)]


def vertex(layers: Sequence[Layer], values: Array, errors: Array, paths: int | None) -> list[Block]:
    operator = layers[-1].operator
    method = f"sampled over {paths:,} single-channel paths" if paths else "from Wick's theorem, exact up to rounding"
    rows = [
        (f, f"{kernel:.5g}", f"{value:.{3 if paths else 6}g}", f"{error:.1e}", f"{math.sqrt(value) / kernel:.3g}/√n")
        for f, kernel, value, error in _along_last_axis(operator, layers[-1].kernel.values, values, errors)
        if kernel
    ]
    text = f"Vertex at layer {len(layers) - 1}, {method}. The spread is that of a mode's power at width n."
    return [text, Table(rows, ("f", "K", "U(f,f)", "error", "spread"))]


def critical(scale: Scalar | None, variance: float | None, reason: str | None) -> str:
    if scale is None:
        return f"Critical scale: there is none, because {reason}."
    fates = {None: "is kept", 0.0: "fades to 0", math.inf: "grows, but more slowly than any exponential"}
    fate = fates.get(variance) or f"tends to {variance:.6g}"
    return f"Critical scale: multiply C_R by {scale} (estimated). The radius then tends to 1; the variance {fate}."


def preserving(operator: Operator, found: Preserving) -> list[Block]:
    if found.cr is None:
        return [f"No C_R keeps the input's spectrum from layer to layer: {found.reason}."]
    rows = [(f, f"{value:.6g}") for f, value in _along_last_axis(operator, found.cr) if f <= operator.kmax]
    text = (
        f"This C_R keeps the input's spectrum from layer to layer, at the spectral radius {found.spectral_radius:.4g}:"
    )
    return [text, Table(rows, ("f", "C_R"))]


def sampling(networks: int | None, width: int | None, seed: int | None, limit: float) -> str:
    return (
        f"{networks:,} networks of width {width} and of {WIDENING} times that, seed {seed}. Each row sums the modes "
        f"whose largest component is f. A check fails past |z| = {limit:.2f}, which a right theory should do in "
        f"{FALSE_ALARM_RATE:.1%} of runs at most."
    )


def notes(layers: Sequence[Layer], is_stationary: bool) -> Iterator[str]:
    """What the numbers alone would not tell."""
    operator = layers[0].operator
    if short := [n for n in operator.grid.shape if n // 2 < operator.kmax]:
        yield (
            f"{named('--kmax', operator.kmax)} is past the Nyquist limit: an axis of {min(short)} points has no "
            f"wavenumber above {min(short) // 2}, so nothing is cut off along it."
        )
    if np.isinf(layers[0].response.perpendicular.values).any():
        yield "σ jumps, or is nearly as rough, so E σ′² is infinite: χ̃ and the spectral radius are infinite too."
    for index, layer in enumerate(layers):
        if (np.isnan(layer.chi_parallel(layer.response.parallel)[0]) & (layer.kernel.values > 0)).any():
            yield f"χ∥ is also null where K is too faint to give three digits of it, first at layer {index}."
            break
    if not is_stationary:
        yield (
            "The input is not stationary. Spectra are averages over the grid; the spectral radius is that of a "
            f"perturbation spread evenly over it, and {arg.critical} starts from a stationary field of the same "
            "spectrum."
        )
