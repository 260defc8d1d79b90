"""The variance, the kernel, the vertex and the NTK at any initialization, against sampled finite networks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import sympy
from flint import arb

from eftsym.activation.activation import Activation, analyse
from eftsym.checks.dense import MOST_EXPANSION, MOST_SKEW, SECANT_NOISE, SMALLEST_GAP
from eftsym.checks.design import Design
from eftsym.checks.kernels import predicted
from eftsym.checks.pair_sampler import PairSampler
from eftsym.checks.stack_ntk import UNIT_INPUTS, StackNTK
from eftsym.checks.statistics import WIDENING, Estimate, Findings, estimate, extrapolated, vertex_terms
from eftsym.codegen.binade_fit import Doubles
from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.progress import report
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import dual_of
from eftsym.network.description import Network, stack_by_layer
from eftsym.network.model import Model
from eftsym.symbolic import stack
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.signal.fluctuations import Noise, slope_noise, value_noise
from eftsym.theory.signal.propagation import State

ONE_STEP_CORRELATIONS = (-0.5, 0.5, 0.95)
DEPTH_CORRELATION = 0.5
REPEATS = 4
"""The variance of a variance needs this many times the networks."""

_FEWEST_CARRIERS = 50
_VERTEX_WIDTH, _VERTEX_REPEATS = 64, 32
_RANGE = 1e100
_SCALE_DIGITS = 10

Curve = list[tuple[float, Estimate]]


@dataclass
class LayerFindings(Findings):
    """Each curve has the theory and the samples' value at layers 1, 2, …"""

    curves: dict[str, Curve] = field(default_factory=dict)


@dataclass(frozen=True)
class Neuron:
    """σ(√K·Z) as an activation of the standard Gaussian Z, and how noisy its terms are."""

    activation: Activation

    @cached_property
    def values(self) -> Noise:
        return value_noise(self.activation)

    @cached_property
    def slopes(self) -> Noise:
        noise = slope_noise(self.activation)
        return noise if math.isfinite(noise.variance) else Noise(SECANT_NOISE, 0)

    @cached_property
    def squares(self) -> Noise:
        try:
            return value_noise(analyse(self.activation.expression**2))
        except (InputError, UndecidedError):
            return Noise(math.inf, math.inf)

    def shows_means(self, neurons: int) -> bool:
        return max(self.values.skewness, self.slopes.skewness) <= MOST_SKEW * math.sqrt(neurons)

    def hides_slope(self, neurons: int) -> bool:
        """Whether a few neurons near 0 carry E σ′². It then falls with the variance, and reweighting is no help."""
        moments = dual_of(self.activation).power_means({(0, 1): 1, (0, 2): 0}).moments(arb(1))
        (second, rate), [fourth] = moments[0, 1], moments[0, 2]
        return bool(fourth.is_finite() and rate < 0 and neurons * second * second < _FEWEST_CARRIERS * fourth)

    def shows_vertex(self, neurons: int) -> bool:
        return self.values.variance > 0 and self.squares.skewness <= MOST_SKEW * math.sqrt(neurons)


@lru_cache(maxsize=256)
def rescaled_neuron(activation: Activation, deviation: sympy.Expr) -> Neuron:
    return Neuron(analyse(activation.expression.xreplace({x: deviation * x})))


class LayerExperiment:
    """`states` is the theory under test, for layers 0…depth; `cw` and `cb` lead from each to the next."""

    def __init__(
        self, activation: Activation, cw: Sequence[float], cb: Sequence[float], states: Sequence[State], design: Design
    ) -> None:
        self.activation, self.cw, self.cb, self.design = activation, cw, cb, design
        self.variances, self.chis, _, self.vertices = ([float(v) for v in part] for part in zip(*states, strict=True))
        self._sample = PairSampler(activation, cw, cb, self.variances[0], design)
        self._findings = LayerFindings()

    def run(self) -> LayerFindings:
        if not all(1 / _RANGE < variance < _RANGE for variance in self.variances[:2]):
            raise UndecidedError("range", "the variances of layers 0 and 1 must be from 1e-100 to 1e100 to be sampled")
        self._check_one_step()
        self._check_first_vertex()
        self._check_depth()
        self._check_ntk()
        return self._findings

    def _neuron(self, layer: int) -> Neuron:
        if self.activation.structure.slopes:
            return rescaled_neuron(self.activation, sympy.S.One)
        return rescaled_neuron(self.activation, self._deviation(layer))

    def _deviation(self, layer: int) -> sympy.Expr:
        return sympy.Rational(f"{math.sqrt(self.variances[layer]):.{_SCALE_DIGITS}g}")

    def _gap_after(self, layer: int, gap: float) -> float:
        """1 − the correlation at the next layer."""
        weights_share = 1 - self.cb[layer] / self.variances[layer + 1]
        return stack.biased_gap(weights_share, DepthKernel(self._neuron(layer).activation, sympy.S.Zero).gap_after(gap))

    def _add(self, name: str, theory: float, sampled: Estimate) -> None:
        self._findings.add(name, theory, sampled, 10.0 ** (2 - _SCALE_DIGITS) * abs(theory))

    def _check_one_step(self) -> None:
        """The means of one layer are the theory's at every width."""
        width, networks = WIDENING * self.design.width, self.design.networks
        if self._is_heavy_tailed:
            self._findings.notes.append("Heavy tails: the one-layer checks draw from a wider Gaussian and reweight.")
        for u in ONE_STEP_CORRELATIONS:
            if self._is_heavy_tailed:
                variances, distances = self._sample.reweighted(*self._standardised(), 1 - u, width)
            else:
                variances, distances = self._sample.one_layer(1 - u, width, networks)
            if u == ONE_STEP_CORRELATIONS[0]:
                self._add("one step: variance", self.variances[1], estimate(variances))
            theory = self.variances[1] * self._gap_after(0, 1 - u)
            self._add(f"one step: variance − covariance, from u = {u:g}", theory, estimate(distances))

    @property
    def _is_heavy_tailed(self) -> bool:
        return not self._neuron(0).shows_means(WIDENING * self.design.width * self.design.networks)

    def _standardised(self) -> tuple[Activation, float]:
        """The first activation as one of a unit variance, and the logarithmic slope of E σ² in the variance."""
        scaled = analyse(self.activation.expression.xreplace({x: self._deviation(0) * x}))
        signal = self.variances[1] - self.cb[0]
        return scaled, self.variances[0] * self.chis[0] / signal if signal > 0 else 0

    def _check_ntk(self) -> None:
        def networks(depth: int) -> Network:
            return stack_by_layer([self.variances[0], *self.cw[:depth]], [0, *self.cb[:depth]])

        def theory(model: Model) -> Doubles:
            return predicted(model, UNIT_INPUTS, ntk=True)[1][0, :, 0, 0]

        if self._is_heavy_tailed and self._neuron(0).hides_slope(WIDENING * self.design.width * self.design.networks):
            self._findings.notes.append("The NTK is not checked: σ′ matters only in a range too narrow to be sampled.")
            return
        reweighted = partial(self._sample.reweighted_ntk, *self._standardised()) if self._is_heavy_tailed else None
        depth = 0 if reweighted else len(self._findings.curves.get("variance", ()))
        StackNTK(self.activation, networks, theory, self.design).check(self._findings, depth, reweighted)

    def _check_first_vertex(self) -> None:
        """It too holds at every width, so many narrow networks measure it best."""
        width = min(self.design.width, _VERTEX_WIDTH)
        networks = min(_VERTEX_REPEATS * self.design.networks, limits.SAMPLES)
        if not self._has_vertex(1, width * networks):
            self._findings.notes.append("The vertex is not checked: σ² hardly varies, or rare neurons carry E σ⁴.")
            return
        samples = self._sample(1.0, width, 1, networks)
        self._add("one step: vertex", self.vertices[1], estimate(vertex_terms(samples.variance_a[:, 1], width)))

    def _has_vertex(self, layer: int, neurons: int) -> bool:
        is_above_rounding = 1e-16 < self.vertices[layer] / self.variances[layer] ** 2 < math.inf
        return is_above_rounding and self._neuron(layer - 1).shows_vertex(neurons)

    def _trusted_layers(self) -> Iterator[tuple[float, float]]:
        """1 − the correlation, and the size of 1/width effects, at layers 1, 2, … while those are small."""
        design, gap, gathered = self.design, 1 - DEPTH_CORRELATION, 0.0
        for layer in range(design.depth):
            report("Predicting", layer, design.depth)
            variance = self.variances[layer + 1]
            if not (1 / _RANGE < variance < _RANGE and self.vertices[layer + 1] <= design.width * variance**2):
                return
            neuron = self._neuron(layer)
            gathered += (neuron.values.variance + neuron.slopes.variance) / 2
            size = max(self.vertices[layer + 1] / variance**2, gathered) / design.width
            if not (size <= MOST_EXPANSION and neuron.shows_means(design.width * REPEATS * design.networks)):
                return
            gap = self._gap_after(layer, gap) if gap > SMALLEST_GAP else 0.0
            yield gap, size

    def _check_depth(self) -> None:
        design, layers = self.design, list(self._trusted_layers())
        if len(layers) < design.depth:
            self._findings.notes.append(
                f"Nothing is checked by depth from layer {len(layers) + 1} on: at width {design.width} the variance "
                "has drifted, or the tails are too heavy, for the finite-width effects to be extrapolated."
            )
        if not layers:
            return
        networks, widths = REPEATS * design.networks, design.widths
        samples = [self._sample(1 - DEPTH_CORRELATION, width, len(layers), networks) for width in widths]
        curves: dict[str, Curve] = {"variance": [], "1 − correlation": [], "vertex": []}
        for layer, (gap, size) in enumerate(layers, 1):
            variances = [each.variance_a[:, layer] for each in samples]
            found = {"variance": (self.variances[layer], list(map(estimate, variances)))}
            if gap > SMALLEST_GAP:
                found["1 − correlation"] = gap, [estimate(each.gap[:, layer]) for each in samples]
            if len(curves["vertex"]) == layer - 1 and self._has_vertex(layer, design.width * networks):
                found["vertex"] = self.vertices[layer], list(map(estimate, map(vertex_terms, variances, widths)))
            for name, (theory, (narrow, wide)) in found.items():
                curves[name].append((theory, extrapolated(narrow, wide, size)))
        self._findings.curves = {name: curve for name, curve in curves.items() if curve}
        for name, curve in self._findings.curves.items():
            for layer in sorted({(len(curve) + 1) // 2, len(curve)}):
                self._add(f"depth: {name} at layer {layer}", *curve[layer - 1])
