"""A smooth activation whose kernel has a closed form, such as erf or GELU, compiled as it stands.

It carries correlations and not gaps, and may cancel. So it serves only where it agrees with wide floats at the extreme
variances, and the network does not magnify rounding.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import product

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.codegen.gram_closed_form import OWN_FEATURES, Separated, closed_form_kernel, separated
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE, dual_of
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.runtime.gram import compiled_kernel
from eftsym.theory.gram.block import LAYERS_AT_ONCE, Block, correlations
from eftsym.theory.gram.inputs import Inputs
from eftsym.theory.gram.layer import Layer
from eftsym.theory.gram.network import Network

_LARGEST_GAIN = 100
_TOLERANCE = 1e-14
_PROBED_GAPS = (0.0, 0.3, 1.1, 2.0)

_evaluator = lru_cache(maxsize=256)(DOUBLES.evaluator)


class ClosedForm:
    name = "the closed form"

    def __init__(self, network: Network, form: Separated, sides: tuple[Inputs, Inputs]) -> None:
        self._network, self._form = network, form
        self._features = [
            inputs.remembered(
                partial(self._block_features, side, inputs), network.depth * (OWN_FEATURES + len(features))
            )
            for side, (inputs, features) in enumerate(zip(sides, form.features, strict=True))
        ]

    def advance(self, block: Block) -> Iterator[None]:
        rows, columns, equal = self._features[0](block.row), self._features[1](block.column), block.equal_pairs()
        state = [correlations(block.gaps), *block.state[1:]]
        for start in range(0, self._network.depth, LAYERS_AT_ONCE):
            layers = slice(start, start + LAYERS_AT_ONCE)
            compiled_kernel(closed_form_kernel, form=self._form)(rows[layers], columns[layers], *state)
            yield
        np.subtract(1, state[0], out=block.gaps)
        block.finish_equal_pairs(equal)

    def _block_features(self, side: int, inputs: Inputs, block: int) -> Array:
        variances, (cw, cb) = inputs.variances(block), np.array([self._network.cw, self._network.cb])[:, 1:, None]
        return _features(self._form, side, variances[:-1], cw / variances[1:], cb / variances[1:])


def _features(form: Separated, side: int, variances: Array, weights: Array, biases: Array) -> Array:
    """`weights` and `biases` are C_W and C_b over the next variance."""
    own = np.sqrt([biases, weights, weights * variances])
    return np.stack([*own, *(_evaluator(feature)(variances) for feature in form.features[side])], axis=1)


def closed_form(network: Network, sides: tuple[Inputs, Inputs], ranges: Array) -> ClosedForm | None:
    closed = None if network.activation.breakpoints else dual_of(network.activation).closed
    if not closed or not all(network.cw) or not all(inputs.first.all() for inputs in sides):
        return None
    slopes = dual_of(network.activation).mean(SQUARED_SLOPE, ranges[:-1]) * ranges[:-1] / ranges[1:]
    gain = 1.0
    for slope in (slopes.max(axis=1) * network.cw[1:]).tolist():
        if (gain := 1 + slope * gain) > _LARGEST_GAIN:
            return None
    form = separated(*(closed.form.pair, closed.form.derivative_pair)[: 1 + network.ntk])
    extremes = 2.0 ** math.floor(math.log2(ranges[:-1].min())), 2.0 ** math.ceil(math.log2(ranges[:-1].max()))
    return ClosedForm(network, form, sides) if _holds_in_doubles(network.activation, form, extremes) else None


@lru_cache(maxsize=256)
def _holds_in_doubles(activation: Activation, form: Separated, extremes: tuple[float, float]) -> bool:
    layer, variances = Layer(activation, 1.0, 0.0, ntk=True), np.array([extremes])
    squares = dual_of(activation).mean(SECOND_MOMENT, variances)
    if not (np.isfinite(squares) & (squares > 0)).all():
        return False
    rows, columns = (_features(form, side, variances, 1 / squares, 0 * squares) for side in (0, 1))
    for gap in _PROBED_GAPS:
        state = [np.full((2, 2), 1 - gap), np.ones((2, 2))][: len(form.parts)]
        compiled_kernel(closed_form_kernel, form=form)(rows, columns, *state)
        for i, j in product((0, 1), repeat=2):
            step = layer.step(extremes[i], extremes[j], gap)
            pairs = zip(state, (1 - step.gap, 1 - step.gap + step.slope), strict=False)
            if not all(abs(part[i, j] - value) <= _TOLERANCE * max(abs(value), 1) for part, value in pairs):
                return False
    return True
