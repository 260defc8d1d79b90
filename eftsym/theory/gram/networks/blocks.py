"""How many inputs go through a network's program together, and what a pair of them costs."""

import math
from collections.abc import Mapping

from eftsym.codegen.network_cells import ClosedCode, SeriesCode, TwoSlopeCode
from eftsym.codegen.network_frame import RUN
from eftsym.core.targets import Target
from eftsym.theory.gram.networks.layout import Block
from eftsym.theory.gram.networks.segments import Segment

_CELLS_IN_CACHE, _CELLS_OF_TILES, _CELLS_ON_CARD = 2**15, 2**21, 2**22
_STORED_CELLS = {"numba": 2**20, "cupy": 2**24}
_FEATURES = 2**23  # Of a block's side.
_MOST = 256
_NANOSECONDS = {TwoSlopeCode: 1.4, ClosedCode: 2.0, SeriesCode: 4.0, type(None): 60.0}
_TRANSFER_NANOSECONDS = 0.7


def power_of_two(most: float) -> int:
    """The largest that is at most so much, and at least 1."""
    return 1 << max(int(most), 1).bit_length() - 1


def fewest_columns(segments: list[Segment]) -> int:
    """With fewer, most lanes of the largest segment would be empty."""
    return power_of_two(RUN / max(segments, key=lambda each: each.cells).partners)


def has_room(segments: list[Segment], features: int) -> bool:
    """Whether a block can hold so many features for each input."""
    return fewest_columns(segments) * features <= 2 * _FEATURES


def block_for(segments: list[Segment], shape: tuple[int, int], features: int, is_tiled: bool, target: Target) -> Block:
    """One offset of the largest segment stays in the processor's cache, unless tiles or a card want far more pairs."""
    swept = max(math.prod(each.lengths) * each.partners for each in segments)
    # In a narrow band no feature serves two positions, so more rows must share each.
    in_cache = _CELLS_IN_CACHE * (1 + (fewest_columns(segments) > 1))
    stored = max(each.cells for each in segments if each.loads)
    wanted = _CELLS_ON_CARD if target == "cupy" else _CELLS_OF_TILES if is_tiled else in_cache
    pairs = power_of_two(
        min(wanted / swept, _STORED_CELLS[target] * (1 + is_tiled) / stored, 2**16 if is_tiled else math.inf)
    )
    most = [min(power_of_two(2 * count - 1), power_of_two(_FEATURES / features), _MOST) for count in shape]
    # Tiles are best square. A kernel is best with long runs, but gains from a few rows that share their features.
    columns = power_of_two(math.sqrt(2 * pairs) if is_tiled or target == "cupy" else pairs / 4)
    columns = min(max(min(columns, most[1]), fewest_columns(segments)), power_of_two(2 * shape[1] - 1))
    return Block(min(power_of_two(pairs / columns), most[0]), columns)


def nanoseconds(segments: list[Segment], codes: Mapping[int, object]) -> float:
    """Roughly, for a pair of inputs on one core."""
    total = 0.0
    for segment in segments:
        nodes = [*segment.nodes, *(load.node for load in segment.loads if load.node != load.source)]
        activations = sum(_NANOSECONDS[type(codes[each])] for each in nodes if each in codes)
        total += segment.cells * (activations + _TRANSFER_NANOSECONDS * (len(segment.loads) + len(segment.sinks)))
    return total
