"""How long a job will take, said before it starts."""

import math
import time

from eftsym.core.progress import muted
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.runtime import backends
from eftsym.theory.gram.networks import blocks
from eftsym.theory.gram.networks.plan import NetworkPlan, first_follower

LONG = 30.0
"""Seconds."""
_TRIAL_NANOSECONDS, _MOST_TRIED, _SLOWEST_MACHINE = 2e8, 256, 2


def seconds_for(model: Model, ntk: bool, first: Array, second: Array | None, threads: int) -> float | None:
    """On this machine's processor, from a trial on the first few inputs. None for a job that is not long."""
    other = first if second is None else second
    pairs = len(first) * (len(other) if second is not None else (len(first) + 1) / 2)
    follower = first_follower(model, first, ntk, math.ceil(pairs))
    guess = blocks.nanoseconds(follower.segments, follower.codes)
    if _SLOWEST_MACHINE * guess * pairs < 1e9 * LONG * threads:
        return None
    side = min(blocks.power_of_two(math.sqrt(_TRIAL_NANOSECONDS / guess)), _MOST_TRIED)
    with muted(), backends.chosen("numba"):
        plan = NetworkPlan(model, ntk, first[:side], other[-side:], threads=1, pairs=math.ceil(pairs))
        plan.tile(slice(1), slice(1), threads=1)  # Compiles.
        start = time.perf_counter()
        plan.tile(slice(None), slice(None), threads=1)
    each = (time.perf_counter() - start) / math.prod(plan.shape)
    seconds = each * (pairs + (len(first) + len(other) * (second is not None)) * follower.runs_program) / threads
    return seconds if seconds >= LONG else None
