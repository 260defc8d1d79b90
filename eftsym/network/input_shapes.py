"""The positions of small inputs that suit a network."""

from collections.abc import Mapping

from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.network.graph import unrolled
from eftsym.network.layers import Layer, Mixing, fourier
from eftsym.network.sampled_layers import embedding, group_norm, position_embedding, reshape
from eftsym.network.windows import Shape, Sliding

_MOST_FOR_MODES = {1: 32, 2: 6, 3: 4}
_OF_POSITIONS = Mixing | embedding | position_embedding | group_norm


def fitting_positions(network: Layer, sides: Mapping[int, range]) -> Shape:
    """The smallest square images that its windows fit, or sequences if it has none or they fit no small image.

    `sides` are the lengths to try, by the number of axes.
    """
    mixing = [layer for layer in network.parts() if isinstance(layer, _OF_POSITIONS)]
    if not mixing or isinstance(mixing[0], reshape):
        return ()
    windows = [layer for layer in mixing if isinstance(layer, Sliding)]
    tuples = [
        each for layer in windows for each in (layer.size, layer.stride, layer.padding) if isinstance(each, tuple)
    ]
    modes = max((2 * layer.kmax + 2 for layer in mixing if isinstance(layer, fourier)), default=0)
    fault = ""
    for axes in [len(tuples[0])] if tuples else [2, 1] if windows else [1]:
        for side in sides[axes]:
            if side < min(modes, _MOST_FOR_MODES[axes]):  # If it is cheap, some mode is dropped.
                continue
            try:
                unrolled(network, (side,) * axes, may_sample=True)
            except InputError as error:
                if error.cause != "shape":
                    raise
                fault = fault or error.message
            else:
                return (side,) * axes
    raise InputError("shape", f"no small input fits this network: {fault}. Or give inputs with {arg.input_file}")
