"""`released/matrices` holds what version 0.1.0 wrote: one finished store, and runs that were interrupted.

Each test repeats the call that wrote its file. The interrupted runs had finished their first tile, or two of them.
"""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import eftsym
from eftsym.core.errors import InputWarning
from eftsym.files import tiled_output
from eftsym.files.fingerprints import gram_fingerprints

Y = np.array([[0.5, -1.0]])
NETWORK = {"depth": 2, "cw": 2, "cb": 0.1}
MARK = 1234.5


def rows(count):
    index = np.arange(count)
    return np.column_stack([index % 7 - 2.5, index % 3 + 1.0]) / 4


def relu_kernels(x, y):
    """By the arc-cosine formulas."""
    first, second = (0.1 + 2 * (each**2).mean(axis=1) for each in (x, y))
    nngp = ntk = 0.1 + x @ y.T
    for _ in range(2):
        scale = np.sqrt(np.outer(first, second))
        angle = np.arccos(np.clip(nngp / scale, -1, 1))
        nngp = 0.1 + scale * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / np.pi
        ntk = nngp + (1 - angle / np.pi) * ntk
        first, second = first + 0.1, second + 0.1
    return nngp, ntk


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "released/matrices", tmp_path / "matrices")


def mark(draft, value):
    """Overwrites the first entry, which is `value`. A run that starts afresh loses the mark."""
    values = np.fromfile(draft, np.uint8)
    places = range(400)
    with np.errstate(all="ignore"):
        start = next(at for at in places if abs(values[at:][: value.itemsize].view(value.dtype)[0] / value - 1) < 1e-6)
    values[start:][: value.itemsize].view(value.dtype)[0] = MARK
    values.tofile(draft)


def assert_resumed(found, expected, tolerance=1e-12):
    assert found[0, 0] == MARK
    np.testing.assert_allclose(found.ravel()[1:], expected.ravel()[1:], rtol=tolerance)


def test_a_npy_draft_resumes(folder):
    nngp, _ = relu_kernels(rows(2050), Y)
    mark(folder / ".K.npy.partial", nngp[0, 0])
    eftsym.gram("relu", rows(2050), Y, **NETWORK, output=folder / "K.npy")
    assert_resumed(np.load(folder / "K.npy"), nngp)


def test_a_npz_draft_resumes(folder):
    nngp, ntk = relu_kernels(rows(2050), Y)
    mark(folder / ".K.npz.partial", np.float32(nngp[0, 0]))
    eftsym.gram("relu", rows(2050), Y, **NETWORK, ntk=True, dtype="float32", output=folder / "K.npz")
    with np.load(folder / "K.npz") as archive:
        assert_resumed(archive["nngp"], nngp, 1e-7)
        np.testing.assert_allclose(archive["ntk"], ntk, rtol=1e-7)


def test_a_symmetric_calibrated_draft_resumes(folder, monkeypatch):
    monkeypatch.setattr(tiled_output, "TILE_SIDE", 4)  # As when it was written, which keeps the file small.
    network = {"depth": 2, "calibrate": True, "bias": 0.25}
    mark(folder / ".calibrated.npy.partial", np.float64(1))
    eftsym.gram("x*tanh(x)", rows(10), **network, output=folder / "calibrated.npy")
    assert_resumed(np.load(folder / "calibrated.npy"), eftsym.gram("x*tanh(x)", rows(10), **network).nngp, 1e-11)


def test_an_unfinished_store_resumes(folder):
    zarr = pytest.importorskip("zarr")
    nngp, _ = relu_kernels(rows(1922), Y)
    mark(next(folder.glob(".K.zarr.partial/*/nngp/c/0/0")), nngp[0, 0])
    eftsym.gram("relu", rows(1922), Y, **NETWORK, output=folder / "K.zarr")
    assert_resumed(zarr.load(folder / "K.zarr/nngp"), nngp)


def test_a_finished_store_opens_and_is_written_again_alike(folder):
    zarr = pytest.importorskip("zarr")
    store = folder / "finished.zarr"
    attributes = dict(zarr.open_group(store, mode="r").attrs)
    for _ in range(2):
        group = zarr.open_group(store, mode="r")
        assert dict(group.attrs) == attributes
        nngp, ntk = relu_kernels(rows(5), rows(5))
        np.testing.assert_allclose(group["nngp"][:], nngp, rtol=1e-12)
        np.testing.assert_allclose(group["ntk"][:], ntk, rtol=1e-7)  # The arccos above loses half the digits at 1.
        eftsym.gram("relu", rows(5), **NETWORK, ntk=True, output=store)


def test_other_settings_do_not_resume_a_draft(folder):
    mark(folder / ".K.npy.partial", relu_kernels(rows(1), Y)[0][0, 0])
    with pytest.warns(InputWarning, match="starts afresh"):
        eftsym.gram("relu", rows(2050), Y, **NETWORK | {"cb": 0.2}, output=folder / "K.npy")
    assert np.load(folder / "K.npy").max() < MARK


@pytest.mark.parametrize("calibrated", [False, True])
def test_only_a_computed_gain_may_differ_in_its_last_bit(calibrated):
    def names(gain):
        return list(gram_fingerprints("x", np.array([1, gain, gain]), [0, 0, 0], calibrated, Y, None))

    assert (names(1.7)[0] in names(math.nextafter(1.7, 2))) == calibrated
    assert names(1.7)[0] not in names(1.7 + 1e-13)
