import errno
import json
import shutil
import subprocess
import sys
import tracemalloc
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eftsym.core import progress
from eftsym.core.errors import InputError, InputWarning
from eftsym.files import drafts, tiled_output
from eftsym.files.containers import Container
from eftsym.files.fingerprints import fingerprint
from eftsym.files.tiled_output import check_output, write_matrices

SIDE = 4
MATRIX = np.sqrt(np.add.outer(np.arange(10.0), np.arange(10.0)))
TILES = 6

STALLING_RUN = """
import sys
import numpy as np
from eftsym.files import tiled_output

tiled_output.TILE_SIDE, tiled_output._RECORD_SECONDS = 4, 0
matrix = np.sqrt(np.add.outer(np.arange(10.0), np.arange(10.0)))

def compute(rows, columns):
    if rows.start == 4:
        print("stalled", flush=True)
        sys.stdin.read()
    return (matrix[rows, columns],)

tiled_output.write_matrices(sys.argv[1], ["nngp"], (10, 10), "f8", ["job"], compute, True)
"""


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiled_output, "TILE_SIDE", SIDE)


def write(path, matrix=MATRIX, job="job", dtype="f8", stop_after=None):
    """The tiles that were computed."""
    asked = []

    def compute(rows, columns):
        if len(asked) == stop_after:
            raise KeyboardInterrupt
        asked.append((rows.start, columns.start))
        return (matrix[rows, columns],)

    write_matrices(path, ["nngp"], matrix.shape, dtype, [job], compute, True)
    return asked


def load(path, dtype="f8"):
    if path.suffix == ".csv":
        return np.loadtxt(path, dtype, delimiter=",")
    if path.suffix == ".npy":
        return np.load(path)
    with np.load(path) as archive:
        return archive["nngp"]


def interrupt(path):
    with pytest.raises(KeyboardInterrupt):
        write(path, stop_after=2)


@pytest.mark.parametrize("name", ["k.npy", "k.npz", "k.csv", "k" * 251 + ".npy"], ids=["npy", "npz", "csv", "long"])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_each_format_is_exact_and_each_tile_is_computed_once(tmp_path, name, dtype):
    assert write(tmp_path / name, dtype=dtype) == [(0, 0), (0, 4), (0, 8), (4, 4), (4, 8), (8, 8)]
    np.testing.assert_array_equal(load(tmp_path / name, dtype), MATRIX.astype(dtype), strict=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@given(st.integers(1, 13), st.integers(1, 13))
def test_two_matrices_of_any_shape(tmp_path_factory, rows, columns):
    path = tmp_path_factory.mktemp("out") / "k.npz"
    both = np.random.default_rng(0).normal(size=(2, rows, columns))
    write_matrices(path, ["nngp", "ntk"], (rows, columns), "f8", ["job"], lambda r, c: tuple(both[:, r, c]), False)
    with zipfile.ZipFile(path) as archive, np.load(path) as loaded:
        assert archive.testzip() is None
        np.testing.assert_array_equal([loaded["nngp"], loaded["ntk"]], both)


@pytest.mark.parametrize("name", ["k.npy", "k.npz", "k.csv"])
def test_a_killed_run_harms_nothing_and_resumes(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(b"older")
    command = [sys.executable, "-c", STALLING_RUN, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "stalled\n"
        with pytest.raises(InputError, match="another run"):
            write(path, -MATRIX, "other job")
        run.kill()
    assert path.read_bytes() == b"older"
    with pytest.raises(ValueError):
        np.load(tmp_path / f".{name}.partial")
    assert write(path) == [(4, 4), (4, 8), (8, 8)]
    np.testing.assert_array_equal(load(path), MATRIX)
    assert list(tmp_path.iterdir()) == [path]


def test_a_run_that_is_stopped_as_it_finishes_an_archive_keeps_its_values(tmp_path):
    def stop(task, *_):
        if task == "finishing the file":
            raise KeyboardInterrupt

    with progress.listening(stop), pytest.raises(KeyboardInterrupt):
        write(tmp_path / "k.npz")
    assert not write(tmp_path / "k.npz")
    np.testing.assert_array_equal(load(tmp_path / "k.npz"), MATRIX)


def test_the_directory_of_a_large_archive_ends_before_the_record(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    path, names = tmp_path / "k.npz", ("nngp", "ntk")
    write_matrices(path, names, MATRIX.shape, "f8", ["job"], lambda *tile: (MATRIX[tile], -MATRIX[tile]), True)
    assert b"PK\x06\x06" in path.read_bytes()
    assert path.stat().st_size <= Container(names, MATRIX.shape, MATRIX.dtype, zipped=True).size
    with np.load(path) as loaded:
        np.testing.assert_array_equal([loaded["nngp"], loaded["ntk"]], [MATRIX, -MATRIX])


@pytest.mark.parametrize("change", [{"job": "other"}, {"dtype": "f4"}, {"matrix": MATRIX[:9, :9]}])
def test_another_job_starts_afresh(tmp_path, change):
    interrupt(tmp_path / "k.npy")
    with pytest.warns(InputWarning, match="starts afresh"):
        assert len(write(tmp_path / "k.npy", **change)) == TILES


def test_the_record_is_as_documented(tmp_path):
    interrupt(tmp_path / "k.npy")
    record = json.loads((tmp_path / ".k.npy.partial").read_bytes()[-512:])
    assert record == {"format": "eftsym-resume", "version": 1, "job": record["job"], "done": 2}


@pytest.mark.parametrize(
    "spoil",
    [lambda data: data[:300], lambda data: data[:-512] + b"\xff" * 512, lambda data: data.replace(b'n": 1', b'n": 2')],
)
def test_a_damaged_or_newer_record_starts_afresh(tmp_path, spoil):
    interrupt(tmp_path / "k.npy")
    draft = tmp_path / ".k.npy.partial"
    draft.write_bytes(spoil(draft.read_bytes()))
    assert len(write(tmp_path / "k.npy")) == TILES
    np.testing.assert_array_equal(load(tmp_path / "k.npy"), MATRIX)


def test_a_disk_that_fills_is_named_and_the_work_is_kept(tmp_path, monkeypatch):
    real = drafts.Draft.write

    def fail_at_the_last_value(draft, position, content):
        if content[-8:] == MATRIX[-1, -1].tobytes():
            raise OSError(errno.ENOSPC, "No space left on device")
        real(draft, position, content)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="disk is full"):
        patch.setattr(drafts.Draft, "write", fail_at_the_last_value)
        write(tmp_path / "k.npy")
    assert write(tmp_path / "k.npy") == [(8, 8)]
    np.testing.assert_array_equal(load(tmp_path / "k.npy"), MATRIX)


def test_resuming_needs_only_the_missing_space(tmp_path, monkeypatch):
    interrupt(tmp_path / "k.npy")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="disk space"):
        write(tmp_path / "new.npy")
    assert len(write(tmp_path / "k.npy")) == TILES - 2


def test_overflow_of_float32_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="too large for float32"):
        write(tmp_path / "k.npy", MATRIX * 1e38, dtype="f4")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "names", "side", "words"),
    [
        ("k.mat", ["nngp"], 3, "must end in"),
        ("absent/k.npy", ["nngp"], 3, "does not exist"),
        ("k.npy", ["nngp", "ntk"], 3, r"use \.npz"),
        ("k.csv", ["nngp", "ntk"], 3, r"use \.npz"),
        ("k.npz", ["nngp"], 10**8, "disk space"),
        ("x.npz", ["nngp"], 3, "one of the inputs"),
    ],
)
def test_refusals_before_any_work(tmp_path, name, names, side, words):
    (tmp_path / "x.npz").touch()
    with pytest.raises(InputError, match=words):
        check_output(tmp_path / name, names, (side, side), inputs=[MATRIX, None, f"{tmp_path}/./x.npz:train"])


def test_progress(tmp_path):
    heard = []
    with progress.listening(lambda *step: heard.append(step)):
        write(tmp_path / "k.npy")
    assert heard == [("tiles", done, TILES) for done in range(TILES + 1)]


def test_memory_is_that_of_a_tile(tmp_path, monkeypatch):
    monkeypatch.setattr(tiled_output, "TILE_SIDE", 200)
    ones = np.broadcast_to(1.0, (2000, 2000))
    tracemalloc.start()
    write(tmp_path / "k.npy", ones)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < ones.nbytes / 20


def test_fingerprints():
    values = np.zeros((100, 100))
    changed = values.copy()
    changed[50, 50] = 1e-300
    jobs = [(values,), (changed,), ([values],), ([changed],), (values.ravel(),), ("a", "b"), ("ab",), (1,), ("1",)]
    assert len({fingerprint(*job) for job in jobs}) == len(jobs)
    assert fingerprint(np.asfortranarray(MATRIX[:3]), None) == fingerprint(MATRIX[:3], None)
