"""The kernel and the NTK of any network, against finite networks of the same description."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy

from eftsym.checks import kernels
from eftsym.checks.design import Design
from eftsym.checks.layers import rescaled_neuron
from eftsym.checks.network_budget import afforded
from eftsym.checks.network_inputs import examples_for
from eftsym.checks.statistics import Findings
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.network.description import Network
from eftsym.network.graph import Graph
from eftsym.network.layers import Layer, act, fourier
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.mixing import kept_modes

_GLANCE, _TRIAL = 6, 40
"""Networks in a trial. The first few already show a hopeless case."""
_TRIAL_STREAM = 2
_MOST_NOISE = 0.3
"""The relative variance between narrow networks up to which the extrapolation keeps its false-alarm rate."""
_NARROW = 48
_RANGE = 1e100


@dataclass
class NetworkFindings(Findings):
    input_shape: tuple[int, ...] = ()


class NetworkExperiment:
    """On the first few `inputs`. A free width or number of networks is chosen here, and not taken from `design`."""

    def __init__(self, model: Model, inputs: Array, design: Design, free_width: bool, free_networks: bool) -> None:
        self._model, self._inputs = model, inputs[: examples_for(inputs.shape[1:-1])]
        self._design, self._free = design, (free_width, free_networks)
        self._findings = NetworkFindings(input_shape=self._inputs.shape)
        self._used = {layer.formula for layer in model.network.parts() if isinstance(layer, act)}
        obstacles = (kernels.ntk_obstacle(each) for formula, each in model.activations if formula in self._used)
        self._findings.notes += dict.fromkeys(filter(None, obstacles))
        self._has_ntk = not self._findings.notes

    def run(self) -> tuple[NetworkFindings, Design]:
        """The findings, and the design that they came from."""
        model, design = self._trusted_start()
        readout = self._readout(self._graph(model))
        if len(readout) > 1:
            self._findings.notes.append(
                f"The output's {len(readout):,} positions are summed with fixed random weights."
            )
        theory = kernels.predicted(model, self._inputs, self._has_ntk)
        narrow, wide = (
            kernels.sampled(model, self._inputs, design, width, stream, readout, self._has_ntk)
            for stream, width in enumerate(design.widths)
        )
        self._compare("K", readout @ theory[0] @ readout, narrow.covariance, wide.covariance)
        if self._has_ntk:
            self._compare("NTK", readout @ theory[1] @ readout, narrow.ntk, wide.ntk)
        return self._findings, design

    def _graph(self, model: Model) -> Graph:
        return model.graph(self._inputs.shape[1:-1])

    def _readout(self, graph: Graph) -> Array:
        """Weights of both signs, so that an error at any pair of positions shows."""
        weights = 0.5 + np.random.default_rng([self._design.seed, 1]).standard_normal(math.prod(graph[-1].shape))
        return weights / np.linalg.norm(weights)

    def _compare(self, name: str, theory: Array, narrow: Array, wide: Array) -> None:
        if not all(np.isfinite(each).all() for each in (theory, narrow, wide)):
            raise UndecidedError("range", f"the network's values overflow a double; lower {arg.cw} or {arg.depth}")
        for i, j, sampled in kernels.entries(narrow, wide):
            self._findings.add(f"{name}(x{i + 1}, x{j + 1})", float(theory[i, j]), sampled)

    def _trusted_start(self) -> tuple[Model, Design]:
        """The whole network if finite ones can check it, and else its first half, or quarter, and so on."""
        graph, steps, in_whole = self._graph(self._model), list(self._model.network.walk()), None
        kernels.require_predictable(graph, len(self._inputs))
        for node in graph:
            if isinstance(node.layer, fourier):
                kept_modes(node.layer, node.shape)  # It refuses a bad spectrum.
        for model, design in self._attempts(steps):
            count = len(model.network.steps)
            obstacle = self._obstacle(model, design, _GLANCE) or self._obstacle(model, design, _TRIAL)
            if count == len(steps):
                in_whole = obstacle
            if not obstacle:
                if in_whole:
                    checked = f"Only the first {count:,} of {len(steps):,} steps are checked"
                    self._findings.notes.append(f"{checked}. In the whole network, {in_whole}.")
                return model, design
        raise UndecidedError("noise", f"sampling cannot check this network: {obstacle}")

    def _attempts(self, steps: list[Layer]) -> Iterator[tuple[Model, Design]]:
        """Wider networks come before shorter ones, and no attempt stops short of the first activation."""
        count, fewest = (
            2 * len(steps) + 1,
            next((at for at, step in enumerate(steps, 1) if step.count(act)), len(steps)),
        )
        while count > fewest:
            count = max(count // 2, fewest)
            model = replace(self._model, network=Network(*steps[:count]))
            plan = partial(afforded, self._graph(model), self._inputs, self._design, *self._free)
            yield model, (design := plan())
            if count == len(steps) and self._free[0]:
                with suppress(InputError):  # It cannot be afforded.
                    yield model, plan(2)
                    if design.width < _NARROW:
                        yield model, plan(4)

    def _obstacle(self, model: Model, design: Design, networks: int) -> str | None:
        """From a trial whose networks are not used again, so that the choice cannot bias a check."""
        trial, readout = replace(design, networks=networks), self._readout(self._graph(model))
        found = kernels.sampled(model, self._inputs, trial, design.width, _TRIAL_STREAM, readout, self._has_ntk)
        sizes = np.abs([*found.largest.max(axis=0), found.faintest.min(), found.covariance.max(), found.ntk.max()])
        if not all(size == 0 or 1 / _RANGE < size < _RANGE for size in sizes):
            return f"the variances at width {design.width:,} leave the range from 1e-100 to 1e100; change {arg.cw}"
        if max(map(kernels.relative_noise, (found.covariance, found.ntk))) > _MOST_NOISE * (
            1 if networks == _TRIAL else 2
        ):
            return f"the finite-width effects at width {design.width:,} are too large; raise {arg.width}"
        for (_, activation), variance in zip(model.activations, np.median(found.largest, axis=0), strict=True):
            if networks == _TRIAL and variance and not activation.structure.slopes:
                neuron = rescaled_neuron(activation, sympy.Rational(f"{math.sqrt(variance):.2g}"))
                if not neuron.shows_means(2 * design.width * design.networks):
                    return f"neurons too rare for this sample carry the mean; lower {arg.cw} or raise {arg.samples}"
        return None
