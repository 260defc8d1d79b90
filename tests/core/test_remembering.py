import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from eftsym.core import cache_files, remembering
from eftsym.core.budget import within
from eftsym.core.remembering import remembered

VALUE = np.sqrt(np.arange(1000.0))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EFTSYM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def small(monkeypatch):
    """Room for three values, and a trim before each write."""
    monkeypatch.setattr(cache_files, "_MOST_BYTES", 3.5 * VALUE.nbytes)
    monkeypatch.setattr(cache_files, "_BYTES_BETWEEN_TRIMS", 0)


def was_kept(key=1):
    calls = []
    np.testing.assert_array_equal(remembered("roots", key, lambda: calls.append(key) or key * VALUE), key * VALUE)
    return not calls


def test_a_value_is_computed_once_for_each_key_and_edition(folder, monkeypatch):
    assert [was_kept(1), was_kept(2), was_kept(1)] == [False, False, True]
    monkeypatch.setattr(remembering, "_edition", lambda: "0" * 32)
    assert not was_kept(1)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[:-9], lambda data: data[:999] + b"?" + data[1000:]]
)
def test_a_damaged_value_is_replaced(folder, damage):
    was_kept()
    (path,) = folder.glob("*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert [was_kept(), was_kept()] == [False, True]


def test_what_may_rest_on_a_time_limit_is_not_kept(folder):
    assert remembered("proof", 1, lambda: within(10, lambda: "proven", "unknown")) == "proven"
    fallback = remembered("proof", 2, lambda: within(0.01, lambda: all(True for _ in itertools.count()), "unknown"))
    assert remembered("proof", 3, lambda: fallback) == "unknown"
    assert [remembered("proof", key, lambda: "anew") for key in (1, 2, 3)] == ["proven", "anew", "anew"]


def test_a_deleted_cache_is_made_again(folder):
    was_kept()
    shutil.rmtree(folder)
    assert [was_kept(), was_kept()] == [False, True]


def test_a_read_only_cache_is_read(folder, monkeypatch, small):
    def refuse(*_, **__):
        raise PermissionError

    was_kept(1)
    for name in ("os.utime", "os.unlink", "eftsym.core.cache_files.replacing"):  # Permissions would not stop root.
        monkeypatch.setattr(name, refuse)
    monkeypatch.setattr(cache_files, "_MOST_BYTES", 0)
    assert [was_kept(2), was_kept(2), was_kept(1)] == [False, False, True]


def test_what_has_gone_unused_longest_is_deleted(folder, monkeypatch, small):
    with monkeypatch.context() as patch:
        patch.setattr(remembering, "_edition", lambda: "0" * 32)
        was_kept(9)
    for key in (1, 2, 3, 1, 4, 5):
        for path in folder.glob("*/*"):
            os.utime(path, (0, path.stat().st_mtime - 10))
        was_kept(key)
    assert not (folder / ("0" * 32)).exists()
    assert [was_kept(key) for key in (1, 3, 4, 5, 2)] == [True, True, True, True, False]


def test_only_eftsyms_own_files_are_deleted(folder, monkeypatch, small):
    theirs = [folder / "notes/kernels.py", folder / ("a" * 32) / "weights.bin", folder / ("b" * 32)]
    abandoned = folder / ("c" * 32) / ".kernels.py.0123abcd.partial"
    for path in [*theirs, abandoned]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    monkeypatch.setattr(cache_files, "_MOST_BYTES", 0)
    was_kept()
    assert all(path.exists() for path in theirs)
    assert not abandoned.parent.exists()


def test_users_that_trim_each_others_files_get_right_values(folder, small):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(was_kept, [*range(8)] * 20))
    was_kept(99)
    assert len(list(folder.glob("*/*"))) <= 5
