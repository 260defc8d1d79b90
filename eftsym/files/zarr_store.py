"""Matrices as a Zarr group, each chunk written by whoever computes it. docs/scaling.md gives the format.

The draft is a hidden folder named after the job, so a task left over from another job cannot write into it. A chunk
appears whole or not at all, so the chunks are themselves the record of how far a run has come.
"""

import json
import math
import shutil
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from eftsym.core.atomic import replacing
from eftsym.core.errors import InputError
from eftsym.files.drafts import companion
from eftsym.files.tiles import Compute, Tile, tiles_of
from eftsym.runtime.cluster.connection import require_extra
from eftsym.runtime.cluster.jobs import mapped

SUFFIX = ".zarr"
CHUNK_SIDE = 1920  # Whole blocks of the processor, so that none is computed twice. A card fits its blocks to it.
STORE_VERSION = 1
_FORMAT = "eftsym-matrices"
_METADATA = "zarr.json"


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    shape: tuple[int, int]
    dtype: np.dtype[Any]

    @property
    def chunk(self) -> tuple[int, int]:
        """Those at the edges are padded, as Zarr requires."""
        return min(self.shape[0], CHUNK_SIDE), min(self.shape[1], CHUNK_SIDE)

    @property
    def chunk_bytes(self) -> int:
        return math.prod(self.chunk) * self.dtype.itemsize

    @property
    def counts(self) -> tuple[int, int]:
        return math.ceil(self.shape[0] / self.chunk[0]), math.ceil(self.shape[1] / self.chunk[1])

    @property
    def size(self) -> int:
        return len(self.names) * math.prod(self.counts) * self.chunk_bytes


@dataclass(frozen=True)
class _Draft:
    folder: Path
    names: tuple[str, ...]
    chunk: tuple[int, int]
    dtype: np.dtype[Any]
    symmetric: bool

    def files(self, tile: Tile) -> Iterator[tuple[Path, int, bool]]:
        """Each chunk of the tile, the number of its matrix, and whether it is the mirror image."""
        row, column = (part.start // side for part, side in zip(tile, self.chunk, strict=True))
        for index, name in enumerate(self.names):
            yield self.folder / name / "c" / str(row) / str(column), index, False
            if self.symmetric and row != column:
                yield self.folder / name / "c" / str(column) / str(row), index, True


def check_replaceable(target: Path) -> None:
    """Replacing a store deletes a folder, so it must hold nothing but what eftsym put there."""
    require_extra("zarr", f"writing {target.name}")
    if target.exists() and not (target.is_dir() and {each.name for each in target.iterdir()} <= _own_entries(target)):
        raise InputError("output", f"cannot write {target}: it exists, and holds what eftsym did not write")


def _own_entries(store: Path) -> set[str]:
    try:
        attributes = json.loads((store / _METADATA).read_bytes())["attributes"]
        return {_METADATA, ".DS_Store", *attributes["matrices"]} if attributes["format"] == _FORMAT else set()
    except (OSError, ValueError, TypeError, KeyError):
        return set()


def jobs_in(drafts: Path) -> set[str]:
    """Those that have written a chunk."""
    return {folder.name for folder in drafts.glob("*") if any(folder.glob("*/c/*/[0-9]*"))}


def write_store(target: Path, layout: Layout, job: str, compute: Compute, symmetric: bool) -> int:
    """The caller is the sole writer of `target`. Returns how many tiles an earlier run had done."""
    drafts = companion(target, "partial")
    draft = _Draft(drafts / job, layout.names, layout.chunk, layout.dtype, symmetric)
    _settle(target)
    for other in set(drafts.glob("*")) - {draft.folder}:
        shutil.rmtree(other, ignore_errors=True)
    _prepare(draft.folder, layout)
    tiles = tiles_of(layout.shape, symmetric, CHUNK_SIDE)
    missing = [tile for tile in tiles if not all(_has_size(file, layout.chunk_bytes) for file, *_ in draft.files(tile))]
    done = len(tiles) - len(missing)
    deque(mapped("tiles (resumed)" if done else "tiles", partial(_write_tile, draft, compute), missing, done=done), 0)
    _describe(draft.folder, layout, job)
    check_replaceable(target)
    if target.exists():
        target.rename(companion(target, "old"))
    draft.folder.rename(target)
    _settle(target)
    shutil.rmtree(drafts, ignore_errors=True)
    return done


def _settle(target: Path) -> None:
    """A folder is replaced by two renames. The older store is put back, or deleted, by whether the second was made."""
    older = companion(target, "old")
    if older.exists() and target.exists():
        shutil.rmtree(older)
    elif older.exists():
        older.rename(target)


def _prepare(folder: Path, layout: Layout) -> None:
    """Workers make no folders, so one that sees another file system fails, and does not write to its own."""
    for name in layout.names:
        for row in range(layout.counts[0]):
            (folder / name / "c" / str(row)).mkdir(parents=True, exist_ok=True)
    for described in (folder, *(folder / name for name in layout.names)):
        (described / _METADATA).unlink(missing_ok=True)


def _has_size(file: Path, size: int) -> bool:
    return file.is_file() and file.stat().st_size == size


def _write_tile(draft: _Draft, compute: Compute, rows: slice, columns: slice) -> None:
    """Not through Zarr's own store, which does not wait for a chunk to reach the disk before it names it."""
    if not draft.folder.is_dir():
        raise InputError("output", f"a worker cannot see {draft.folder.parents[1]}; the workers must share that folder")
    matrices = compute(rows, columns)
    for file, index, mirrored in draft.files((rows, columns)):
        values = matrices[index].T if mirrored else matrices[index]
        chunk = np.zeros(draft.chunk, draft.dtype.newbyteorder("<"))
        chunk[: values.shape[0], : values.shape[1]] = values
        with replacing(file) as stream:
            stream.write(chunk.data)


def _describe(folder: Path, layout: Layout, job: str) -> None:
    """Until now, no reader takes the folder for a store."""
    zarr = import_module("zarr")
    for abandoned in list(folder.rglob(".*.partial")):
        abandoned.unlink(missing_ok=True)
    attributes = {"format": _FORMAT, "version": STORE_VERSION, "matrices": list(layout.names), "job": job}
    group = zarr.create_group(folder, zarr_format=3, attributes=attributes)
    for name in layout.names:
        group.create_array(
            name,
            shape=layout.shape,
            dtype=layout.dtype,
            chunks=layout.chunk,
            fill_value=math.nan,
            filters=None,
            compressors=None,
            serializer=zarr.codecs.BytesCodec(endian="little"),
            chunk_key_encoding={"name": "default", "separator": "/"},
            dimension_names=("x", "y"),
        )
