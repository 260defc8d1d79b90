"""The figures and ablations of "Analysis of Fourier Neural Operators via Effective Field Theory"."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.papers.exhibit import Exhibit, Run
from eftsym.papers.operators import FourierStack, of_variance, published, step
from eftsym.papers.panels import Panel, Theory, compared

_RUNS, _QUICK_RUNS, _WIDTH = 100, 20, 32
_POINTS_FOR_A_MODE = 8
_DECAY = 2.5
_SWEEP = np.linspace(0.8, 1.2, 5)
_RESOLVED = 1e-13  # Of the largest mode; fainter ones are near the rounding of a transform.

_ACTIVATIONS = {
    "quadratic": ("x + x^2", 0.05),
    "cubic": ("x + 5/2*x^2 + 50/6*x^3", 0.002),
    "tanh": ("tanh", 0.1),
    "ReLU": ("relu", 1.0),
}
"""The paper's formulas, and the variance of layer 0 that is chosen here."""

_ABLATIONS = {
    "cubic": {"without the second term": "x + 50/6*x^3", "without the third term": "x + 5/2*x^2"},
    "tanh": {"without the second term": "tanh(x) + x^3/3", "without the third term": "tanh(x) - 2*x^5/15"},
}

_CHOSEN = (
    f"Chosen here, since the paper leaves them out: a grid of {_POINTS_FOR_A_MODE}·kmax points; layer 0 Gaussian, with "
    "the spectrum exp(−(2f/kmax)²), cut at kmax unless there is a skip; its variance, "
    + ", ".join(f"{variance:g} for {name}" for name, (_, variance) in _ACTIVATIONS.items())
    + f"; and C_R(0) = {_DECAY} in the profile {_DECAY}/|f|. Both theories are evaluated on each layer's "
    "infinite-width kernel, where the paper takes the measured one. The published theory is taken with the kernel K "
    "as H, without the factor of the domain's length, and to order 7 for tanh. For ReLU the two are the same. C_R is "
    "the spectral weights' variance, and γ the square of the skip's weight. Curves end where rounding takes over, and "
    "the grey band reaches the axis where the standard deviation exceeds the mean."
)
_SCALED = " With a skip, C_R is multiplied by 1 − γ, as in Appendix H."


@dataclass(frozen=True)
class _Case:
    activation: str
    residual: float = 0.0
    decays: bool = False
    width: int = _WIDTH

    @property
    def title(self) -> str:
        skip = f", γ = {self.residual}" if self.residual else ""
        return self.activation + skip + (", C_R ∝ 1/|f|" if self.decays else "")

    @property
    def series_width(self) -> int | None:
        """None for ReLU, where the paper has the closed form in place of a series."""
        return None if self.activation == "ReLU" else self.width

    def network(self, kmax: int, scale: float) -> FourierStack:
        formula, variance = _ACTIVATIONS[self.activation]
        band = step(_POINTS_FOR_A_MODE * kmax, kmax)
        modes = np.arange(len(band))
        shape = np.exp(-((2 * modes / kmax) ** 2)) * (1 if self.residual else band)
        profile = _DECAY / np.maximum(modes, 1) if self.decays else 1
        return FourierStack(formula, scale * profile * band, of_variance(variance, shape), self.residual)


def _runs(run: Run) -> int:
    return _QUICK_RUNS if run.quick else _RUNS


def _either(series: Doubles | None, closed_form: Doubles) -> Doubles:
    return closed_form if series is None else series


def figure_1(run: Run) -> Exhibit:
    top = _Case("quadratic"), _Case("cubic"), _Case("cubic", decays=True)
    bottom = _Case("cubic", 0.25), _Case("cubic", 0.75), _Case("ReLU")
    rows = product((bottom,) if run.quick else (top, bottom), (_parallel, _perpendicular))
    setting = (
        f"Width {_WIDTH} and kmax = 32, read at the first layer. {_CHOSEN} Perturbations are exact tangents, in place "
        "of steps of 0.01 and 0.00001. The perpendicular one is constant in space, the case that the paper's sum "
        "Σ C_R χ̃ describes, and its power is averaged over the layer's weights. Axes are linear."
    )
    return compared([measure(case, run) for cases, measure in rows for case in cases], 3, "Susceptibilities", setting)


def _parallel(case: _Case, run: Run, kmax: int = 32) -> Panel:
    network = case.network(kmax, 1)
    layer, modes = network.theory(0, case.series_width)[0], np.arange((2 if case.residual else 1) * kmax + 1)
    runs = network.sample(1, case.width, _runs(run), run, tangents=True)["overlap"][:, 1, modes] / layer.kernel[modes]
    theory = Theory(_either(layer.chi_parallel_as_published, layer.chi_parallel)[modes], layer.chi_parallel[modes])
    return Panel(f"χ∥, {case.title}", ("wavenumber f", "χ∥(f)"), modes.astype(float), runs, [theory])


def _perpendicular(case: _Case, run: Run, kmax: int = 32) -> Panel:
    theirs, ours, runs = [], [], []
    for stream, scale in enumerate(_SWEEP):
        network = case.network(kmax, scale)
        layer = network.theory(0, case.series_width)[0]
        slopes = network.sample(0, case.width, _runs(run), run, tangents=True, stream=stream)["slopes"][:, 0]
        theirs.append(network.total(network.cr * _either(layer.chi_perp_reduced_as_published, layer.chi_perp_reduced)))
        ours.append(float(layer.published_gain))
        runs.append(case.residual + network.total(network.cr * slopes))
    theory = Theory(np.array(theirs), np.array(ours))
    return Panel(f"χ⊥, {case.title}", ("factor on C_R", "χ⊥"), _SWEEP, np.transpose(runs), [theory])


def figure_2(run: Run) -> Exhibit:
    def by_width(name: str, depth: int) -> list[tuple[_Case, int]]:
        return [(_Case(name, width=width), depth) for width in (4, 64)]

    upper = [by_width("quadratic", depth) + by_width("tanh", depth) for depth in (2, 4)]
    lower = [
        by_width("ReLU", depth) + [(_Case("tanh", residual), deeper) for residual in (0.1, 0.9)]
        for depth, deeper in ((2, 2), (4, 6))
    ]
    cases = upper[0] if run.quick else [each for row in (*upper, *lower) for each in row]
    panels = [_reduced(case, depth, run, f", n = {case.width}", with_kernel=True) for case, depth in cases]
    setting = f"kmax = 16. {_CHOSEN}{_SCALED} At width 4, effects of order 1/n are large, and neither theory has them."
    return compared(panels, 4, "The reduced kernel by width and depth", setting, every_run=True)


def figure_3(run: Run) -> Exhibit:
    tanh, relu, cubic, skip = _Case("tanh"), _Case("ReLU"), _Case("cubic"), _Case("cubic", 0.05)
    pairs = (
        *((tanh, (0, 2)), (relu, (0, 1))),
        *((cubic, (0, 2)), (relu, (2, 3))),
        *((skip, (0, 1)), (replace(cubic, decays=True), (0, 2))),
        *((skip, (2, 3)), (replace(skip, decays=True), (0, 2))),
    )
    panels = [_reduced(case, depth, run) for case, depths in (pairs[3:5] if run.quick else pairs) for depth in depths]
    return compared(panels, 4, "The reduced kernel against theory", f"Width {_WIDTH}, kmax = 16. {_CHOSEN}{_SCALED}")


def ablations(run: Run) -> Exhibit:
    cases = (_Case("cubic"),) if run.quick else (_Case("cubic"), _Case("cubic", 0.05), _Case("tanh"))
    panels = [_reduced(case, depth, run, ablated=True) for case in cases for depth in (0, 2)]
    setting = (
        "The networks of Figure 3, with terms of σ left out of the theory only. The paper does not say which terms; "
        f"here they are x² and x³ of the cubic, and x³ and x⁵ of tanh. {_CHOSEN}{_SCALED}"
    )
    return compared(panels, 2, "The reduced kernel with terms of σ removed", setting)


def _reduced(
    case: _Case, depth: int, run: Run, suffix: str = "", *, with_kernel: bool = False, ablated: bool = False
) -> Panel:
    kmax = 16
    network = case.network(kmax, 1 - case.residual)
    layer = network.theory(depth, case.series_width)[depth]
    modes = np.flatnonzero(layer.reduced[:-1] > _RESOLVED * layer.reduced.max())
    theories = [Theory(_either(layer.reduced_as_published, layer.reduced)[modes], layer.reduced[modes])]
    for variant, formula in _ABLATIONS[case.activation].items() if ablated else ():
        cut = replace(network, activation=formula, start=layer.kernel).theory(0, case.width)[0]
        theories.append(Theory(published(cut.reduced_as_published)[modes], cut.reduced[modes], variant))
    readings = network.sample(depth, case.width, _runs(run), run)
    return Panel(
        f"{case.title}{suffix}, layer {depth}",
        ("wavenumber f", "reduced kernel S(f)"),
        modes.astype(float),
        readings["reduced"][:, depth, modes],
        theories,
        cut_off=kmax,
        without_activation=readings["kernel"][:, depth, modes].mean(axis=0) if with_kernel else None,
    )
