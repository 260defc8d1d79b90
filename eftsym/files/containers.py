"""Where the matrices lie in a .npy or .npz file, and the bytes that frame them.

The values are written first, in place and in any order, since a copy would need the disk space twice.
"""

import io
import math
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib import format as npy

Reader = Callable[[int, int], Iterable[bytes]]
"""Gives the blocks of the file from a position, for a length."""

# ZIP64's records, without the names in them. The last two are at their longest.
_MEMBER_BYTES, _LISTING_BYTES, _ENDING_BYTES = 50, 74, 98


class _Frame(io.BytesIO):
    """Stands for the file, and notes what is written where. It passes over the values, which are there already."""

    def __init__(self) -> None:
        self.pieces: dict[int, bytes] = {}
        self.at_values = False

    def write(self, content: Any) -> int:
        if content and not self.at_values:
            self.pieces[self.tell()] = bytes(content)
        self.seek(len(content), io.SEEK_CUR)
        return len(content)


@dataclass(frozen=True)
class Container:
    """The matrices of one output. All but its names, shape, type and entry concern .npy and .npz alone."""

    names: tuple[str, ...]
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    zipped: bool
    entry: tuple[int, ...] = ()

    @property
    def entry_bytes(self) -> int:
        return math.prod(self.entry) * self.dtype.itemsize

    @property
    def matrix_bytes(self) -> int:
        return math.prod(self.shape) * self.entry_bytes

    @property
    def offsets(self) -> list[int]:
        """Where the values of each matrix start."""
        array = len(self._array_header()) + self.matrix_bytes
        ends = accumulate(self.zipped * (_MEMBER_BYTES + len(f"{name}.npy")) + array for name in self.names)
        return [end - self.matrix_bytes for end in ends]

    @property
    def size(self) -> int:
        """At most."""
        listing = sum(_LISTING_BYTES + len(f"{name}.npy") for name in self.names) + _ENDING_BYTES
        return self.offsets[-1] + self.matrix_bytes + self.zipped * listing

    def frame(self, read: Reader) -> tuple[dict[int, bytes], int]:
        """What makes a file of the values once they are all there, by position; and that file's size."""
        if not self.zipped:
            return {0: self._array_header()}, self.size
        frame = _Frame()
        with zipfile.ZipFile(frame, "w") as archive:
            for name, offset in zip(self.names, self.offsets, strict=True):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    member.write(self._array_header())
                    if frame.tell() != offset:
                        raise ValueError(f"zipfile puts {name} at byte {frame.tell()}, not {offset}")
                    frame.at_values = True
                    member.writelines(read(offset, self.matrix_bytes))
                    frame.at_values = False
        return frame.pieces, frame.tell()

    def _array_header(self) -> bytes:
        header, shape = io.BytesIO(), (*self.shape, *self.entry)
        npy.write_array_header_1_0(header, {"descr": self.dtype.str, "fortran_order": False, "shape": shape})
        return header.getvalue()
