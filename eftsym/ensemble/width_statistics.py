"""The third cumulant of K̂ and the statistics of the NTK, each estimated once from every batch of finite networks."""

import math
from functools import partial

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble import one_input
from eftsym.ensemble.one_input import Moments, Stack
from eftsym.ensemble.operator_draws import Draws
from eftsym.runtime.cluster.jobs import gathered
from eftsym.runtime.threads import run_chunks

STATISTICS = "third cumulant", "A", "B", "D", "F", "shift"

_TASK = "Sampling networks on one input"
_NEURONS_IN_A_CHUNK = 1 << 16


def sample_statistics(
    stack: Stack, *, width: int, batches: int, networks: int, seed: int, stream: int, threads: int | None = None
) -> dict[str, Doubles]:
    """At the stack's last layer, which is 1 or 2, from batches of `networks` each.

    At the width n, their means are exactly n² κ₃(K̂), n Cov(H_ii, H_jj), n E H_ij², n Cov(z_i², H_jj), n E z_i z_j H_ij,
    and the slope of E H_ii in 1/n between this width and `networks` times it. One layer has no such slope.
    Batch b depends on `seed`, `stream` and b, and not on `batches` or `threads`.
    """
    size = max(1, _NEURONS_IN_A_CHUNK // (width * networks))
    work = partial(_records, stack, (width, networks), seed, stream, size, threads)
    return dict(zip(STATISTICS, gathered(_TASK, work, batches, size, 1), strict=False))


def _records(
    stack: Stack, shape: tuple[int, int], seed: int, stream: int, size: int, threads: int | None, span: slice
) -> Doubles:
    records = np.empty((len(STATISTICS) - (len(stack.cw) == 1), span.stop - span.start))

    def work(chunk: slice) -> None:
        draws = Draws(seed, stream, slice(span.start + chunk.start, span.start + chunk.stop))
        with np.errstate(all="ignore"):
            records[:, chunk] = _estimates(stack, draws, shape)

    one_input.evaluated(stack, Draws(seed, stream, slice(0, 1)).normal(1))  # Compiled here, and not by every thread.
    # After freeing a block this large, glibc keeps a chunk's memory for the next one, which halves the time.
    np.empty(32 * _NEURONS_IN_A_CHUNK)
    run_chunks(_TASK, records.shape[1], size, work, threads)
    return records


def _estimates(stack: Stack, draws: Draws, shape: tuple[int, int]) -> list[Doubles]:
    """A batch's neurons also make one merged network. Its noise is to first order the batch's, and is subtracted."""
    width, networks = shape
    squares, slopes = map(np.square, one_input.evaluated(stack, math.sqrt(stack.variance) * draws.normal(*shape)))
    sums = one_input.first_sums(squares, slopes)
    first, first_terms = one_input.after_one_layer(stack, sums), stack.cw[0] ** 3 * _third_cumulant(squares)
    if len(stack.cw) == 1:
        return [first_terms, *_of_the_ntk(first, width)]

    seen, biases = draws.normal(*shape), draws.normal(*shape) if stack.cb[0] else None
    points = one_input.second_points(stack, sums, seen, biases)
    second = one_input.after_two_layers(stack, sums, seen, *one_input.evaluated(stack, points))

    merged_sums = sums.merged()
    points = one_input.second_points(stack, merged_sums, seen, biases)
    values, slopes = one_input.evaluated(stack, points)
    merged = one_input.after_two_layers(stack, merged_sums, *map(_merged, (seen, values, slopes)))
    shift = width * (second.diagonal - merged.diagonal).mean(axis=1) / (1 - 1 / networks)

    # The control is a sum of independent terms, so single neurons give its third cumulant, and with little noise.
    # Any `carried` that treats a batch's neurons alike leaves the mean as it is; this one makes the control follow K̂.
    spread = one_input.total(*map(_merged, (points, points)))
    carried = stack.cw[1] * one_input.total(*map(_merged, (points, values, slopes))) / np.where(spread > 0, spread, 1)
    control = stack.cw[1] * one_input.total(values, values) / width + carried * first.kernel
    of_control = stack.cw[1] ** 3 * _third_cumulant(values * values) + carried[:, 0] ** 3 * first_terms
    third = of_control + width**2 * (_third_cumulant(second.kernel) - _third_cumulant(control))
    return [third, *_of_the_ntk(second, width), shift]


def _merged(neurons: Doubles) -> Doubles:
    return neurons.reshape(len(neurons), -1, 1)


def _of_the_ntk(moments: Moments, width: int) -> list[Doubles]:
    """A, B, D and F."""
    kernel, diagonal = _centred(moments.kernel), _centred(moments.diagonal)
    freedom = kernel.shape[1] - 1
    found = (
        np.einsum("bn,bn->b", diagonal, diagonal) / freedom + moments.diagonal_covariance.mean(axis=1),
        moments.crossed_square.mean(axis=1),
        np.einsum("bn,bn->b", kernel, diagonal) / freedom,
        moments.crossed_product.mean(axis=1),
    )
    return [width * each for each in found]


def _third_cumulant(values: Doubles) -> Doubles:
    """Fisher's unbiased estimate, from all the values of each batch."""
    centred = _centred(values.reshape(len(values), -1))
    count = centred.shape[1]
    return np.einsum("bn,bn->b", centred * centred, centred) * count / ((count - 1) * (count - 2))


def _centred(values: Doubles) -> Doubles:
    return values - values.mean(axis=1, keepdims=True)
