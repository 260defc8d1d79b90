"""The positions of inputs: those of small ones that suit a network, and those that are only padding."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.network.graph import unrolled
from eftsym.network.layers import Layer, Mixing, fourier
from eftsym.network.sampled_layers import embedding, group_norm, position_embedding, reshape
from eftsym.network.windows import Shape, Sliding

_MOST_FOR_MODES = {1: 32, 2: 6, 3: 4}
_BY_AXIS = "size", "stride", "padding", "dilation", "output_padding", "factor"
_OF_POSITIONS = Mixing | embedding | position_embedding | group_norm


def unpadded(network: Layer, values: NDArray[Any]) -> NDArray[Any]:
    """For each example, a row that says which positions hold neither the embedding's `padding` nor only zeros."""
    table = next((layer for layer in network.parts() if isinstance(layer, embedding)), None)
    return (values != (table.padding if table else 0)).any(axis=-1).reshape(len(values), -1)


def fitting_positions(network: Layer, sides: Mapping[int, range], axes: int | None = None) -> Shape:
    """The smallest square images that its windows fit, or sequences if it has none or they fit no small image.

    `sides` are the lengths to try, by the number of axes, which `axes` may fix.
    """
    mixing = [layer for layer in network.parts() if isinstance(layer, _OF_POSITIONS)]
    if not axes and (not mixing or isinstance(mixing[0], reshape)):
        return ()
    windows = [layer for layer in mixing if isinstance(layer, Sliding)]
    given = (getattr(layer, name, 0) for layer in mixing for name in _BY_AXIS)
    axes = axes or next((len(each) for each in given if isinstance(each, tuple)), None)
    modes = max((2 * layer.kmax + 2 for layer in mixing if isinstance(layer, fourier)), default=0)
    fault = ""
    for count in [axes] if axes else [2, 1] if windows else [1]:
        for side in sides[count]:
            if side < min(modes, _MOST_FOR_MODES[count]):  # If it is cheap, some mode is dropped.
                continue
            try:
                unrolled(network, (side,) * count, may_sample=True)
            except InputError as error:
                if error.cause != "shape":
                    raise
                fault = fault or error.message
            else:
                return (side,) * count
    raise InputError("shape", f"no small input fits this network: {fault}. Or give inputs with {arg.input_file}")
