import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.core.errors import InputError
from eftsym.files import zarr_store
from eftsym.files.tiled_output import check_output, write_matrices

zarr = pytest.importorskip("zarr")

MATRIX = np.add.outer(np.arange(10.0), np.arange(10.0)) ** 2


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(zarr_store, "CHUNK_SIDE", 4)


def write(path, matrix=MATRIX, job="job", stop_at=None):
    """Returns how many tiles were computed."""
    asked = []

    def compute(rows, columns):
        if len(asked) == stop_at:
            raise KeyboardInterrupt
        asked.append((rows, columns))
        return [matrix[rows, columns]]

    write_matrices(path, ["nngp"], matrix.shape, matrix.dtype, [job], compute, np.array_equal(matrix, matrix.T))
    return len(asked)


@settings(max_examples=15)
@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from(["f4", "f8"]))
def test_zarr_reads_what_was_written(tmp_path, height, width, dtype):
    matrix = np.random.default_rng(0).normal(size=(height, width)).astype(dtype)
    write(tmp_path / "K.zarr", matrix)
    group = zarr.open_group(tmp_path / "K.zarr", mode="r")
    np.testing.assert_array_equal(group["nngp"][:], matrix, strict=True)
    assert (group.attrs["format"], group.attrs["version"]) == ("eftsym-matrices", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["K.zarr"]


@pytest.mark.filterwarnings("ignore:an unfinished K.zarr had other")
@pytest.mark.parametrize(("job", "damaged", "computed"), [("job", False, 2), ("job", True, 3), ("other", False, 6)])
def test_only_whole_tiles_of_the_same_job_are_kept(tmp_path, job, damaged, computed):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "K.zarr", stop_at=4)
    assert not (tmp_path / "K.zarr").exists()
    assert not list(tmp_path.rglob("zarr.json"))
    if damaged:
        next(tmp_path.glob(".K.zarr.partial/*/nngp/c/1/0")).write_bytes(b"short")
    assert write(tmp_path / "K.zarr", job=job) == computed
    np.testing.assert_array_equal(zarr.load(tmp_path / "K.zarr/nngp"), MATRIX)


def test_an_older_store_survives_a_kill_between_the_renames(tmp_path):
    write(tmp_path / "K.zarr")
    (tmp_path / "K.zarr").rename(tmp_path / ".K.zarr.old")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "K.zarr", -MATRIX, "other", stop_at=1)
    np.testing.assert_array_equal(zarr.load(tmp_path / "K.zarr/nngp"), MATRIX)


def test_what_eftsym_did_not_write_is_never_deleted(tmp_path):
    zarr.create_group(tmp_path / "theirs.zarr")
    (tmp_path / "file.zarr").touch()
    write(tmp_path / "added.zarr")
    (tmp_path / "added.zarr/notes.txt").touch()
    for name in ("theirs.zarr", "file.zarr", "added.zarr"):
        with pytest.raises(InputError, match="holds what eftsym did not write"):
            check_output(tmp_path / name, ["nngp"])


def test_a_store_larger_than_the_disk_is_refused(tmp_path):
    with pytest.raises(InputError, match="disk space"):
        check_output(tmp_path / "K.zarr", ["nngp", "ntk"], (10**9, 10**9))
