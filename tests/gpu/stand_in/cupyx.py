"""The stand-in's pinned memory. It starts as NaN, so a copy that is read too early shows."""

import numpy as np


def empty_pinned(shape, dtype=float):
    return np.full(shape, np.nan, dtype)
