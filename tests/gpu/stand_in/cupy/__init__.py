"""A stand-in for CuPy, for tests: its arrays live in NumPy's memory, and its kernels run through `shim.h`.

It refuses what CuPy refuses: host and device arrays mixed, and functions or keywords that CuPy lacks.
"""

from types import SimpleNamespace

import numpy as np

from cupy import cuda
from cupy.arrays import array, asarray, ascontiguousarray, asnumpy, empty, lifted, ndarray
from cupy.cuda import card
from cupy.raw import RawModule

__all__ = ["RawModule", "array", "asarray", "ascontiguousarray", "asnumpy", "card", "cuda", "empty", "ndarray"]

# Each is in CuPy's reference, with NumPy's meaning.
_FUNCTIONS = """
all any arange argmin argwhere broadcast_arrays concatenate copyto count_nonzero einsum empty_like flatnonzero flip full
iscomplexobj ix_ nanmax nanmin nonzero ones ones_like pad roll shape stack tensordot tile tri where zeros zeros_like
"""
globals().update({name: lifted(getattr(np, name)) for name in _FUNCTIONS.split()})


def _planned(name):
    """As before CuPy 14.3, a plan and its work area serve every stream."""

    def transform(a, **options):
        stream, plan = cuda.get_current_stream(), (name, a.shape)
        assert card.busy_plans.setdefault(plan, stream) is stream, "two streams use one FFT plan at once"
        stream.waiting.append(lambda: card.busy_plans.pop(plan, None))
        return lifted(getattr(np.fft, name))(a, **options)

    return transform


fft = SimpleNamespace(**{name: _planned(name) for name in ("fftn", "ifftn", "rfftn", "irfftn")})
linalg = SimpleNamespace(norm=lifted(np.linalg.norm))  # No qr: CuPy's takes a batch in a loop on the host.


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0, used_bytes=lambda: card.in_use, get_limit=lambda: 0)
