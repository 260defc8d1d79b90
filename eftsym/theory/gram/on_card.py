"""Layer 0 on a GPU: blocks large enough to fill it, and their unit vectors."""

from eftsym.codegen.description import PACK
from eftsym.numerics.arithmetic import Array
from eftsym.runtime import backends, gpu
from eftsym.theory.gram.inputs import Inputs

_LARGEST_SIDE = 2048
_BYTES_OF_A_PAIR, _BYTES_OF_A_FEATURE = 96, 32
_RESIDENT_SHARE = 1 / 8  # Of the free memory, for each set of inputs.


def block_side(features: int, tile_side: int | None) -> int:
    """The largest that fits the card. It divides a tile, since a block that two tiles share is computed for both."""
    whole = tile_side or _LARGEST_SIDE
    for side in range(min(whole, _LARGEST_SIDE) // PACK * PACK, PACK, -PACK):
        if whole % side == 0 and side <= gpu.tile_size(_BYTES_OF_A_PAIR * side + _BYTES_OF_A_FEATURE * features):
            return side
    return PACK


class Directions:
    """The unit vectors of each block. They stay on the card if they fit, and else are sent for every use."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, fits = inputs, inputs.rows.nbytes <= _RESIDENT_SHARE * gpu.free_bytes()
        self._resident = [self._sent(block) for block in range(-(-len(inputs) // inputs.side))] if fits else None

    def _sent(self, block: int) -> Array:
        return backends.arrays("cupy").asarray(self._inputs.unit_vectors(self._inputs.members(block)))

    def __call__(self, block: int) -> Array:
        return self._resident[block] if self._resident else self._sent(block)
