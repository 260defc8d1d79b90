"""The operator theory against sampled finite networks. Errors are taken over networks, whose channels are correlated.

Layer 0 is Gaussian, so means there and one step later are exact at every width. Deeper ones are extrapolated in
1/width, for as long as such effects are small.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
import sympy

from eftsym.checks.design import Design
from eftsym.checks.statistics import WIDENING, Estimate, Findings, estimate, extrapolated, vertex_terms
from eftsym.codegen.binade_fit import Doubles
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg
from eftsym.ensemble.operator import Ensemble, Quantity
from eftsym.ensemble.operator_layers import Architecture
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.activations import compiled_activation
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.real_inputs import Functions
from eftsym.theory.operator.recursion import Layer, Start
from eftsym.theory.operator.response import Response, Spectrum
from eftsym.theory.operator.transfer import carried

VERTEX_REPEATS = 5

_PILOT_NETWORKS = 48
_MOST_EXPANSION = 0.2
_FOURTH_ORDER = 3  # 1/width effects are about this much larger in a variance over networks than in a mean.
_MODES_IN_A_BAND = 24
_RESOLVED = 1e4
_MOST_NOISE = 0.15
_BLUNT = 0.04
_VANISHING = 1e-13

Readings = Mapping[Quantity, Doubles]


@dataclass(frozen=True, eq=False)
class _Claim:
    """`spectrum` is the mean of `quantity` at `layer`. The mean over a band is shown in units of that of `unit`."""

    name: str
    layer: int
    quantity: Quantity
    spectrum: Spectrum
    unit: Doubles | None = None

    @property
    def is_exact_at_any_width(self) -> bool:
        return self.layer <= (self.quantity not in ("reduced", "slopes"))


class OperatorExperiment:
    """`layers` are the theory under test, for the input `start`."""

    def __init__(self, layers: Sequence[Layer], start: Start, design: Design) -> None:
        self._layers, self._design = layers, design
        self._operator = operator = layers[0].operator
        self._is_stationary = not isinstance(start, Functions)
        self._ensemble = Ensemble(
            compiled_activation(operator.activation),
            Architecture(operator.grid.shape, operator.cr, operator.cw, operator.cb, operator.residual),
            start.values if isinstance(start, Functions) else start,
            lifted=not self._is_stationary,
        )
        self._bands = _bands(operator)
        self._probes = np.stack([(band * operator.grid.multiplicity).ravel() for band in self._bands.values()], 1)
        self._has_tangents = _slopes_can_be_sampled(operator, start)
        self._streams = count()
        self._findings = Findings()

    def run(self, vertices: Sequence[Spectrum] | None = None, published: Response | None = None) -> Findings:
        """`published` is the paper's response at layer 0, for networks of the design's width."""
        expansions = self._expansions()
        reach, design = len(expansions) - 1, self._design
        narrow, wide = (
            self._sample(self._probes, width, max(reach, 1), design.networks, self._has_tangents)
            for width in design.widths
        )
        for claim in self._claims(reach):
            if claim.is_exact_at_any_width:
                self._check(claim, wide)
            else:
                self._check(claim, wide, narrow, expansions[claim.layer])
        for claim in self._step_claims(0, published, ", as published") if published else ():
            self._check(claim, narrow)
        if vertices is not None:
            self._check_vertices(vertices, expansions)
        self._add_notes(reach)
        if not self._findings.checks:
            raise UndecidedError("samples", "nothing can be checked: the field is zero, or its tails are too heavy")
        return self._findings

    def _sample(self, probes: Doubles, width: int, depth: int, networks: int, tangents: bool = False) -> Readings:
        return self._ensemble.sample(
            probes,
            width=width,
            depth=depth,
            networks=networks,
            seed=self._design.seed,
            stream=next(self._streams),
            tangents=tangents,
            threads=self._design.threads,
        )

    def _expansions(self) -> list[float]:
        """The size of 1/width effects at layers 0, 1, …, for as long as they are small, from networks of their own."""
        pilot = self._sample(self._probes, WIDENING * self._design.width, len(self._layers) - 1, _PILOT_NETWORKS)
        sizes = [0.0]
        for layer in range(1, len(self._layers)):
            spreads = [_relative_variance(readings[:, layer].sum(axis=1)) for readings in pilot.values()]
            size = max(sizes[-1], WIDENING * max(spreads))
            if size > _MOST_EXPANSION:
                break
            sizes.append(size)
        return sizes

    def _claims(self, reach: int) -> Iterator[_Claim]:
        operator, grid = self._operator, self._operator.grid
        perturbation = np.full(grid.half, 1 / grid.size)
        for index, layer in enumerate(self._layers[: max(reach, 1) + 1]):
            if index in (1, reach) and index:
                yield _Claim(f"K, layer {index}", index, "kernel", layer.kernel)
                if self._has_tangents and (self._is_stationary or index == 1):
                    yield _Claim(f"perturbation, layer {index}", index, "perturbation", Spectrum(perturbation, 1e-15))
            if index in (0, reach - 1):
                yield from self._step_claims(index, layer.response)
            if self._has_tangents:
                perturbation = carried(operator, layer.response.perpendicular.values, perturbation)

    def _step_claims(self, index: int, response: Response, label: str = "") -> Iterator[_Claim]:
        operator, kernel = self._operator, self._layers[index].kernel.values
        yield _Claim(f"S{label}, layer {index}", index, "reduced", response.reduced)
        if self._has_tangents:
            overlap = operator.weights * response.parallel.values + operator.residual * kernel
            spectrum = Spectrum(overlap, operator.weights * response.parallel.error)
            yield _Claim(f"χ∥{label}, layer {index}", index + 1, "overlap", spectrum, kernel)
            yield _Claim(f"χ̃{label}, layer {index}", index, "slopes", response.perpendicular)

    def _check(self, claim: _Claim, readings: Readings, narrow: Readings | None = None, expansion: float = 0) -> None:
        """With `narrow`, the readings are extrapolated to infinite width."""
        grid = self._operator.grid
        for column, (name, band) in enumerate(self._bands.items()):
            theory, error = grid.total(claim.spectrum.values * band), grid.total(claim.spectrum.error * band)
            unit = 1.0 if claim.unit is None else grid.total(claim.unit * band)
            values = readings[claim.quantity][:, claim.layer, column]
            if not (unit and np.isfinite(values).all()):
                continue
            sampled = estimate(values / unit)
            if narrow is not None:
                size = max(expansion, WIDENING * _relative_variance(values))
                others = estimate(narrow[claim.quantity][:, claim.layer, column] / unit)
                sampled = extrapolated(others, sampled, size)
            faintest = _RESOLVED * error + 1e-20 * abs(claim.spectrum.values).max()
            if max(abs(theory), abs(sampled.mean) * unit) > faintest:
                self._add(f"{claim.name}, {name}", theory / unit, sampled, error / unit)

    def _add(self, name: str, theory: float, sampled: Estimate, theory_error: float) -> None:
        """A sample with too large an error has heavy tails, or too few networks, and its error cannot be trusted."""
        if sampled.error < _MOST_NOISE * max(abs(sampled.mean), abs(theory)):
            self._findings.add(name, theory, sampled, theory_error)
        else:
            self._findings.notes.append(f"Too noisy to check with these samples: {name}.")

    def _check_vertices(self, vertices: Sequence[Spectrum], expansions: Sequence[float]) -> None:
        """Each network gives the mean over a band of n (P − mean P)²/U, whose expectation is 1."""
        design, depth = self._design, max(len(expansions) - 1, min(len(vertices) - 1, 1))
        chosen = {name: _spread_over(band) for name, band in self._bands.items()}
        modes = np.concatenate(list(chosen.values()))
        probes = np.equal.outer(np.arange(self._operator.cr.size), modes).astype(float)
        narrow, wide = (
            vertex_terms(self._sample(probes, width, depth, VERTEX_REPEATS * design.networks)["kernel"], width)
            for width in design.widths
        )
        before = len(self._findings.checks)
        for index in sorted({min(depth, 1), depth}):
            theory, error = np.take(vertices[index].values, modes), np.take(vertices[index].error, modes)
            for name, members in chosen.items():
                kept = np.isin(modes, members) & (theory > 2 * error)
                if kept.any():
                    ratios = [estimate(np.mean(each[:, index, kept] / theory[kept], axis=1)) for each in (narrow, wide)]
                    size = _FOURTH_ORDER * (expansions[index] if index < len(expansions) else _MOST_EXPANSION)
                    sampled = extrapolated(ratios[0], ratios[1], size)
                    doubt = float(np.mean(error[kept] / theory[kept]))
                    self._add(f"vertex/theory, layer {index}, {name}", 1.0, sampled, doubt)
        if min((check.error for check in self._findings.checks[before:]), default=math.inf) > _BLUNT:
            self._findings.notes.append(f"These samples could miss a vertex that is off by 20%; raise {arg.samples}.")

    def _add_notes(self, reach: int) -> None:
        notes = self._findings.notes
        if max(reach, 1) < len(self._layers) - 1:
            notes.append(
                f"Layers past {max(reach, 1)} are not checked: at width {self._design.width} their finite-width "
                "effects are too large to extrapolate. Wider networks reach deeper."
            )
        if not self._has_tangents:
            notes.append("The susceptibilities are not checked: σ′ is too singular, or the input lies on a kink.")


def _slopes_can_be_sampled(operator: Operator, start: Start) -> bool:
    """Where a given input vanishes, rounding alone would pick the side of a kink."""
    roughness = operator.activation.roughness
    if isinstance(start, Functions) and roughness <= 1:
        sizes = abs(start.values).max(axis=0)
        if sizes.min() <= _VANISHING * sizes.max():
            return False
    return bool(roughness > sympy.Rational(5, 6))


def _bands(operator: Operator) -> dict[str, Array]:
    """Groups of modes, by the largest component of the wavenumber."""
    sizes = operator.grid.largest_components
    top = min(operator.kmax, int(sizes.max()))
    edges = sorted({-1, 0, (top + 1) // 2, top, int(sizes.max())})
    spans = [(low + 1, high) for low, high in pairwise(edges)]
    return {f"f = {low}" + (f"…{high}" * (high > low)): (low <= sizes) & (sizes <= high) for low, high in spans}


def _spread_over(band: Array) -> Array:
    members = np.flatnonzero(band)
    return members[:: math.ceil(len(members) / _MODES_IN_A_BAND)]


def _relative_variance(values: Doubles) -> float:
    if not np.isfinite(values).all():
        return math.inf
    size = float(np.abs(values).mean())
    return float(np.var(values / size)) if size else 0.0
