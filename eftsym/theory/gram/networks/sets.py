"""The two sets of inputs, followed through the network in fixed batches, as many of which are kept as fit."""

import math
import threading
from functools import lru_cache, partial

import numpy as np

from eftsym.gaussian.job import Span
from eftsym.network.layers import attention
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.threads import run_chunks
from eftsym.theory.gram.networks.blocks import power_of_two
from eftsym.theory.gram.networks.compiled import Facts
from eftsym.theory.gram.networks.points import Follower, joined, taken

_KEPT, _DOUBLES_IN_A_BATCH, _POINTS_IN_A_BATCH = 2**24, 2**21, 2**15
_BATCH_OF_PROGRAMS = 4  # Each input then costs as much as a pair.


class Sets:
    """Without a `second` set, both sides are the `first`."""

    def __init__(self, follower: Follower, first: Array, second: Array | None) -> None:
        self._follower, self._inputs = follower, (first,) if second is None else (first, second)
        sizes = [math.prod(node.shape) for node in follower.graph]
        weights = sum(
            size**2 for size, node in zip(sizes, follower.graph, strict=True) if type(node.layer) is attention
        )
        doubles = sum(sizes) + first[0].size + weights
        most = _BATCH_OF_PROGRAMS if follower.runs_program else _POINTS_IN_A_BATCH / sizes[0]
        self._size = power_of_two(min(most, _DOUBLES_IN_A_BATCH / doubles))
        remember = lru_cache(maxsize=max(2, _KEPT // (doubles * self._size)))
        self._batch = remember(partial(_followed, follower, self._inputs, self._size))

    def spans(self, threads: int | None) -> dict[int, Span]:
        """Of the variances at each activation. It follows every input, so a fault shows before the long work."""
        batches = [(side, at) for side, each in enumerate(self._inputs) for at in range(-(-len(each) // self._size))]
        spans, lock = dict[int, Span](), threading.Lock()

        def survey(chunk: slice) -> None:
            facts = self._batch(*batches[-1 - chunk.start])  # Backwards, so that the first are still kept.
            own = {at: Span.of(facts[at].variances) for at in self._follower.codes}
            with lock:
                spans.update({at: span.joined(spans.get(at, span)) for at, span in own.items()})

        run_chunks("Following each input", len(batches), 1, survey, threads)
        return spans

    def facts(self, side: int, members: Array) -> Facts:
        """Of some inputs, in ascending order, of the first set (0) or the second (1)."""
        graph, (batches, places) = self._follower.graph, np.divmod(members, self._size)
        own = (self._batch(side % len(self._inputs), batch) for batch in dict.fromkeys(batches.tolist()))
        runs = np.split(places, np.flatnonzero(np.diff(batches)) + 1)
        return joined(graph, [taken(graph, facts, _as_slice(run)) for facts, run in zip(own, runs, strict=True)])


def _as_slice(run: Array) -> Array | slice:
    """A slice copies nothing. The inputs of a last block repeat, and have none."""
    return slice(run[0], run[-1] + 1) if run[-1] - run[0] + 1 == len(run) else run


def _followed(follower: Follower, inputs: tuple[Array, ...], size: int, side: int, batch: int) -> Facts:
    members = np.arange(batch * size, min((batch + 1) * size, len(inputs[side])))
    return follower.facts(inputs[side][members], -1 - members if side else members)
