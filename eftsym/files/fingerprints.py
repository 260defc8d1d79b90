"""What tells one job's unfinished output from another's. Part of the stored formats: a change restarts drafts."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

_VALUES_SINCE = "0.1.0"
"""Not the package's version. Raise it only if the tiles that earlier releases wrote are wrong."""

_GAIN_ULPS = 16


def fingerprint(*parts: object) -> str:
    """A digest of arrays, by their values, and of settings, by their `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"array {part.dtype.str} {part.shape}\0".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        elif isinstance(part, list | tuple):  # The `repr` of an array inside would leave values out.
            digest.update(f"sequence {fingerprint(*part)}\0".encode())
        else:
            digest.update(f"setting {part!r}\0".encode())
    return digest.hexdigest()


def network_fingerprints(
    network: str, expressions: Sequence[object], *inputs: NDArray[np.float64] | None
) -> Iterator[str]:
    """`network` is the text with every number filled in, and `expressions` are its activations."""
    yield fingerprint(_VALUES_SINCE, "network", network, list(expressions), *inputs)


def gram_fingerprints(
    expression: object, cw: Sequence[float], cb: Sequence[float], calibrated: bool, *inputs: NDArray[np.float64] | None
) -> Iterator[str]:
    """The job's name, and then the others that it may have been given.

    The gain of a calibrated network comes from a quadrature, whose last bits differ between releases and processors.
    """
    weights, biases = np.array(cw, dtype=np.float64), [float(each) for each in cb]
    gains = weights[1:].view(np.int64)
    reach = _GAIN_ULPS if calibrated else 0
    for ulps in sorted(range(-reach, reach + 1), key=abs):
        nearby = [float(weights[0]), *(gains + ulps).view(np.float64).tolist()]
        yield fingerprint(_VALUES_SINCE, expression, nearby, biases, bool(calibrated), *inputs)
