"""The NTK of the plain stack, against backpropagation through sampled networks."""

from collections.abc import Callable

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.checks.design import Design
from eftsym.checks.kernels import entries, ntk_obstacle, sampled
from eftsym.checks.statistics import Findings, estimate
from eftsym.core.errors import UndecidedError
from eftsym.network.description import Network
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array

CORRELATION = 0.5
UNIT_INPUTS = np.sqrt([[2.0, 0.0], [2 * CORRELATION**2, 2 - 2 * CORRELATION**2]])
"""Two of mean square 1, with that correlation."""

_FIRST_STREAM = 2**31  # Apart from those of `PairSampler`.
_CORRELATIONS = 1, CORRELATION
_ERROR = 1e-8
_MOST_NEURONS = 2**24  # Of one network, which keeps them all for the way back.


class StackNTK:
    """`stack` gives the network of a depth. `theory` gives its NTK between the first unit input and each of the two."""

    def __init__(
        self, activation: Activation, stack: Callable[[int], Network], theory: Callable[[Model], Array], design: Design
    ) -> None:
        self._activation, self._stack, self._theory, self._design = activation, stack, theory, design

    def check(self, findings: Findings, depth: int, reweighted: Callable[[float], Array] | None) -> None:
        """After one step, where the mean is the theory's at every width, and at `depth`, if that is deeper.

        For heavy tails, `reweighted` gives each network's NTK after one step, from 1 − the correlation of the inputs.
        """
        if obstacle := ntk_obstacle(self._activation):
            findings.notes.append(obstacle)
            return
        try:
            self._check_one_step(findings, reweighted)
            if (depth := min(depth, _MOST_NEURONS // self._design.widths[1])) > 1:
                self._check_depth(findings, depth)
        except UndecidedError as error:
            findings.notes.append(f"A check of the NTK is left out: {error.message}.")

    def _check_one_step(self, findings: Findings, reweighted: Callable[[float], Array] | None) -> None:
        model = self._model(1)
        theory = self._theory(model)
        if reweighted:
            samples = [reweighted(1 - u) for u in _CORRELATIONS]
        else:
            samples = list(self._sampled(model, self._design.widths[1], 0)[:, 0].T)
        for u, value, values in zip(_CORRELATIONS, theory.tolist(), samples, strict=True):
            findings.add(f"one step: NTK at u = {u:g}", value, estimate(values), _ERROR * float(theory[0]))

    def _check_depth(self, findings: Findings, depth: int) -> None:
        model = self._model(depth)
        narrow, wide = (self._sampled(model, width, at) for at, width in enumerate(self._design.widths, 1))
        for u, value, (*_, found) in zip(_CORRELATIONS, self._theory(model), entries(narrow, wide), strict=False):
            findings.add(f"depth: NTK at layer {depth}, u = {u:g}", float(value), found)

    def _model(self, depth: int) -> Model:
        network = self._stack(depth)
        return Model(network, network, ((None, self._activation),))

    def _sampled(self, model: Model, width: int, stream: int) -> Array:
        found = sampled(model, UNIT_INPUTS, self._design, width, _FIRST_STREAM + stream).ntk
        if not np.isfinite(found).all():
            raise UndecidedError("range", "the gradients overflow a double")
        return found
