"""An unfinished output: a hidden file that ends in a record of how far it has come. docs/data.md gives the format."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from eftsym.core import progress
from eftsym.core.errors import EftsymError, InputError

RECORD_VERSION = 1
RECORD_BYTES = 512
_FORMAT = "eftsym-resume"
_BLOCK_BYTES = 1 << 24
_NAME_BYTES = 200
_PASSING_CAUSES = ("cluster", "scheduler")


def companion(target: Path, role: str) -> Path:
    """The hidden file that serves `target` as `role`."""
    name = os.fsencode(target.name)
    stem = target.name if len(name) <= _NAME_BYTES else hashlib.sha256(name).hexdigest()
    return target.with_name(f".{stem}.{role}")


def occupied(path: Path) -> int:
    """What an earlier run's file takes of the disk, which this run gets back."""
    try:
        status = path.stat()
    except OSError:
        return 0
    return 512 * status.st_blocks if hasattr(status, "st_blocks") else status.st_size


@contextmanager
def sole_writer(target: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies, so a killed run blocks nobody."""
    from filelock import FileLock, Timeout  # Slow to load, and a result in memory needs none.

    path = companion(target, "lock")
    try:
        with FileLock(path, blocking=False):
            try:
                yield
            finally:
                with suppress(OSError):
                    path.unlink()
    except Timeout:
        raise InputError("output-busy", f"cannot write {target}: another run is writing it now") from None


def recorded_jobs(path: Path) -> set[str]:
    """The job of the draft at `path`, if it has any tiles to keep."""
    with suppress(OSError, ValueError, TypeError, KeyError), path.open("rb") as file:
        file.seek(-RECORD_BYTES, os.SEEK_END)
        if (record := json.loads(file.read()))["done"]:
            return {record["job"]}
    return set()


class Draft:
    """`size` bytes that are filled in any order. `done` tiles were found there, from an earlier run of `job`."""

    def __init__(self, file: BinaryIO, size: int, job: str) -> None:
        self._file, self._job = file, job
        self._record_at = size + -size % RECORD_BYTES  # Within one sector, so that it is never half written.
        self.done = self._recorded()
        if not self.done:
            file.truncate(0)
            self.record(0)

    def _recorded(self) -> int:
        self._file.seek(self._record_at)
        try:
            record = json.loads(self._file.read(RECORD_BYTES + 1))
            done = record["done"]
        except (ValueError, TypeError, KeyError):
            return 0
        return done if isinstance(done, int) and done > 0 and record == self._record(done) else 0

    def _record(self, done: int) -> dict[str, object]:
        return {"format": _FORMAT, "version": RECORD_VERSION, "job": self._job, "done": done}

    def record(self, done: int) -> None:
        """The tiles reach the disk before the record that vouches for them."""
        os.fsync(self._file.fileno())
        self.write(self._record_at, json.dumps(self._record(done)).encode().ljust(RECORD_BYTES))
        self.done = done

    def write(self, position: int, content: bytes | memoryview) -> None:
        self._file.seek(position)
        while content:
            content = content[self._file.write(content) :]

    def blocks(self, position: int, length: int, unit: int = 1) -> Iterator[bytes]:
        """Each holds a whole number of units."""
        step = max(_BLOCK_BYTES // unit, 1) * unit
        for start in progress.tracked("finishing the file", range(0, length, step)):
            self._file.seek(position + start)
            yield self._file.read(min(step, length - start))

    def drop_record(self, size: int) -> None:
        os.fsync(self._file.fileno())  # The long wait comes while a killed run can still resume.
        self._file.truncate(size)
        os.fsync(self._file.fileno())


@contextmanager
def drafting(path: Path, size: int, job: str) -> Iterator[Draft]:
    path.touch()
    try:
        with path.open("r+b", buffering=0) as file:
            yield Draft(file, size, job)
    except EftsymError as error:
        if error.cause not in _PASSING_CAUSES:  # The same run would be refused again, so there is nothing to resume.
            path.unlink()
        raise
