"""Where the matrices lie in a .npy or .npz file, and the bytes that frame them.

The values are written first, in place and in any order. `zipfile` can only copy them from elsewhere,
which would need the disk space twice, so the ZIP64 records of the format's APPNOTE are packed here.
"""

import io
import math
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib import format as npy

Piece = tuple[int, bytes]
"""Bytes, after the position at which they belong."""
Reader = Callable[[int, int], Iterable[bytes]]
"""Gives the blocks of the file from a position, for a length."""

_ZIP64_VERSION = 45
_UTF8_NAMES = 0x800
_FIRST_OF_1980 = 0x21
_SEE_ZIP64 = 0xFFFFFFFF


@dataclass(frozen=True)
class Container:
    names: tuple[str, ...]
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    zipped: bool

    @property
    def matrix_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def offsets(self) -> list[int]:
        """Where the values of each matrix start."""
        offsets, end = [], 0
        for name in self.names:
            offsets.append(end + len(self._prefix(name, 0)))
            end = offsets[-1] + self.matrix_bytes
        return offsets

    @property
    def size(self) -> int:
        position, content = list(self._pieces([0] * len(self.names)))[-1]
        return position + len(content)

    def frame(self, read: Reader) -> list[Piece]:
        """What makes a file of the values, once they are all there."""
        checksums = [zlib.crc32(self._array_header())] * len(self.names)
        for index, offset in enumerate(self.offsets if self.zipped else ()):
            for block in read(offset, self.matrix_bytes):
                checksums[index] = zlib.crc32(block, checksums[index])
        return list(self._pieces(checksums))

    def _pieces(self, checksums: list[int]) -> Iterator[Piece]:
        directory = b""
        for name, offset, checksum in zip(self.names, self.offsets, checksums, strict=True):
            prefix = self._prefix(name, checksum)
            yield offset - len(prefix), prefix
            directory += self._directory_entry(name, checksum, offset - len(prefix))
        end = self.offsets[-1] + self.matrix_bytes
        yield end, directory + _zip_ending(len(self.names), end, len(directory)) if self.zipped else b""

    def _array_header(self) -> bytes:
        header = io.BytesIO()
        npy.write_array_header_1_0(header, {"descr": self.dtype.str, "fortran_order": False, "shape": self.shape})
        return header.getvalue()

    def _prefix(self, name: str, checksum: int) -> bytes:
        if not self.zipped:
            return self._array_header()
        fields, tail = self._member(name, checksum)
        return b"PK\x03\x04" + fields + tail + self._array_header()

    def _directory_entry(self, name: str, checksum: int, position: int) -> bytes:
        fields, tail = self._member(name, checksum, position)
        return b"PK\x01\x02" + struct.pack("<H", _ZIP64_VERSION) + fields + struct.pack("<10xL", _SEE_ZIP64) + tail

    def _member(self, name: str, checksum: int, *position: int) -> tuple[bytes, bytes]:
        """The fields that a member's two headers share; then its name, with its 64-bit sizes."""
        size = len(self._array_header()) + self.matrix_bytes
        wide = struct.pack(f"<{2 + len(position)}Q", size, size, *position)
        file, extra = f"{name}.npy".encode(), struct.pack("<2H", 1, len(wide)) + wide
        fields = struct.pack("<2H4xH", _ZIP64_VERSION, _UTF8_NAMES, _FIRST_OF_1980)
        return fields + struct.pack("<3L2H", checksum, _SEE_ZIP64, _SEE_ZIP64, len(file), len(extra)), file + extra


def _zip_ending(members: int, start: int, length: int) -> bytes:
    """For a directory of `length` bytes at `start`: the 64-bit end record, its locator, and the classic one."""
    return (
        struct.pack("<4sQ2H8x4Q", b"PK\x06\x06", 44, _ZIP64_VERSION, _ZIP64_VERSION, members, members, length, start)
        + struct.pack("<4s4xQL", b"PK\x06\x07", start + length, 1)
        + struct.pack("<4s4x2H2L2x", b"PK\x05\x06", members, members, length, min(start, _SEE_ZIP64))
    )
