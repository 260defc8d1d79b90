"""Files in the user's cache folder. One that is missing, damaged or cannot be written costs only time."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

from eftsym.core.atomic import replacing

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MOST_BYTES = 500_000_000
_BYTES_BETWEEN_TRIMS = 50_000_000
_SMALLEST_FILE = 4096  # What a file takes of a disk, at least.
_OWN_FOLDER = re.compile(r"[0-9a-f]{32}")
_OWN_FILE = re.compile(r"\.?(.+-[0-9a-f]{12,32}\.bin|kernels\.py)(\.[0-9a-f]{8}\.partial)?")

_untrimmed = _BYTES_BETWEEN_TRIMS  # So a process trims on its first write, and one that only reads never does.


def cache_folder() -> Path:
    try:
        return Path(os.environ.get("EFTSYM_CACHE") or platformdirs.user_cache_dir("eftsym")).expanduser()
    except RuntimeError:  # A container's user may have no home.
        return Path(os.devnull)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def read_checked(path: Path) -> bytes | None:
    stored = read(path)
    checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(path, payload) else None


def write_checked(path: Path, payload: bytes) -> None:
    """The file starts with a checksum of its name and contents, so there is no index to damage."""
    write(path, _checksum(path, payload) + payload)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def read(path: Path) -> bytes:
    contents = b""
    with suppress(OSError):
        contents = path.read_bytes()
        os.utime(path)  # For `_trim`, since many systems keep no time of access.
    return contents


def write(path: Path, contents: bytes) -> None:
    global _untrimmed
    _untrimmed += max(len(contents), _SMALLEST_FILE)
    if _untrimmed >= _BYTES_BETWEEN_TRIMS:
        _untrimmed = 0
        with suppress(OSError):
            _trim(cache_folder())
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, durable=False) as stream:
            stream.write(contents)


def _trim(cache: Path) -> None:
    """Deletes the files that have gone unused longest. To a process that wants one, it was never there.

    The user may have named a folder that holds other things too, so only names of our own making are touched.
    """
    files = []
    for folder in cache.iterdir():
        with suppress(OSError):
            if _OWN_FOLDER.fullmatch(folder.name):
                files += [(path.stat(), path) for path in folder.iterdir() if _OWN_FILE.fullmatch(path.name)]
    kept = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        kept += max(status.st_size, _SMALLEST_FILE)
        if kept > _MOST_BYTES:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()  # Only if it is empty now.
