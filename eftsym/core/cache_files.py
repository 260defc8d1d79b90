"""Files in the user's cache folder. One that is missing, damaged or cannot be written costs only time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from eftsym.core.atomic import replacing

_CHECKSUM_BYTES = hashlib.sha256().digest_size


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
    try:
        return path.read_bytes()
    except OSError:
        return b""


def write(path: Path, contents: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            stream.write(contents)
