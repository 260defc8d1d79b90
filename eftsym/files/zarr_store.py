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

import numpy as np

from eftsym.core.atomic import replacing
from eftsym.core.errors import InputError
from eftsym.files.containers import Container
from eftsym.files.drafts import companion
from eftsym.files.tiles import Compute, Tile, tiles_of
from eftsym.runtime.cluster.connection import require_extra
from eftsym.runtime.cluster.jobs import mapped

SUFFIX = ".zarr"
CHUNK_SIDE = 1920  # Whole blocks of the processor, so that none is computed twice. A card fits its blocks to it.
STORE_VERSION = 1
_FORMAT = "eftsym-matrices"
_METADATA = "zarr.json"


def _chunk_shape(shape: tuple[int, int]) -> tuple[int, int]:
    return min(shape[0], CHUNK_SIDE), min(shape[1], CHUNK_SIDE)


def store_size(contents: Container) -> int:
    """The chunks at the edges are padded, as Zarr requires."""
    sides = zip(contents.shape, _chunk_shape(contents.shape), strict=True)
    return len(contents.names) * math.prod(length + -length % side for length, side in sides) * contents.dtype.itemsize


@dataclass(frozen=True)
class _Draft:
    folder: Path
    contents: Container
    chunk: tuple[int, int]
    symmetric: bool

    def files(self, tile: Tile) -> Iterator[tuple[Path, int, bool]]:
        """Each chunk of the tile, the number of its matrix, and whether it is the mirror image."""
        row, column = (part.start // side for part, side in zip(tile, self.chunk, strict=True))
        for index, name in enumerate(self.contents.names):
            yield self.folder / name / "c" / str(row) / str(column), index, False
            if self.symmetric and row != column:
                yield self.folder / name / "c" / str(column) / str(row), index, True

    def has(self, tile: Tile) -> bool:
        size = math.prod(self.chunk) * self.contents.dtype.itemsize
        return all(file.is_file() and file.stat().st_size == size for file, *_ in self.files(tile))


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


def write_store(target: Path, contents: Container, job: str, compute: Compute, symmetric: bool) -> int:
    """The caller is the sole writer of `target`. Returns how many tiles an earlier run had done."""
    drafts = companion(target, "partial")
    draft = _Draft(drafts / job, contents, _chunk_shape(contents.shape), symmetric)
    _settle(target)
    for other in set(drafts.glob("*")) - {draft.folder}:
        shutil.rmtree(other, ignore_errors=True)
    _prepare(draft)
    tiles = tiles_of(contents.shape, symmetric, CHUNK_SIDE)
    missing = [tile for tile in tiles if not draft.has(tile)]
    done = len(tiles) - len(missing)
    deque(mapped("tiles (resumed)" if done else "tiles", partial(_write_tile, draft, compute), missing, done=done), 0)
    _describe(draft, job)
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


def _prepare(draft: _Draft) -> None:
    """Workers make no folders, so one that sees another file system fails, and does not write to its own."""
    (draft.folder / _METADATA).unlink(missing_ok=True)
    for name in draft.contents.names:
        (draft.folder / name / _METADATA).unlink(missing_ok=True)
        for row in range(math.ceil(draft.contents.shape[0] / draft.chunk[0])):
            (draft.folder / name / "c" / str(row)).mkdir(parents=True, exist_ok=True)


def _write_tile(draft: _Draft, compute: Compute, rows: slice, columns: slice) -> None:
    """Not through Zarr's own store, which does not wait for a chunk to reach the disk before it names it."""
    if not draft.folder.is_dir():
        raise InputError("output", f"a worker cannot see {draft.folder.parents[1]}; the workers must share that folder")
    matrices = compute(rows, columns)
    for file, index, mirrored in draft.files((rows, columns)):
        values = matrices[index].T if mirrored else matrices[index]
        chunk = np.zeros(draft.chunk, draft.contents.dtype.newbyteorder("<"))
        chunk[: values.shape[0], : values.shape[1]] = values
        with replacing(file) as stream:
            stream.write(chunk.data)


def _describe(draft: _Draft, job: str) -> None:
    """Until now, no reader takes the folder for a store."""
    zarr, contents = import_module("zarr"), draft.contents
    for abandoned in list(draft.folder.rglob(".*.partial")):
        abandoned.unlink(missing_ok=True)
    attributes = {"format": _FORMAT, "version": STORE_VERSION, "matrices": list(contents.names), "job": job}
    group = zarr.create_group(draft.folder, zarr_format=3, attributes=attributes)
    for name in contents.names:
        group.create_array(
            name,
            shape=contents.shape,
            dtype=contents.dtype,
            chunks=draft.chunk,
            fill_value=math.nan,
            filters=None,
            compressors=None,
            serializer=zarr.codecs.BytesCodec(endian="little"),
            chunk_key_encoding={"name": "default", "separator": "/"},
            dimension_names=("x", "y"),
        )
