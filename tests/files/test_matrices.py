import gzip
import io
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from eftsym.core.errors import InputError
from eftsym.files.matrices import read_array, read_matrix

VALUES = np.array([[1.0, 0.0, 3.0], [4.0, 5.0, 6.0]])


def saved(array, save=np.save):
    stream = io.BytesIO()
    save(stream, array)
    return stream.getvalue()


def with_shape(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return stream.getvalue() + VALUES.tobytes()


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", ">f2", "u1", ">i8", "longdouble"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez_compressed), ("x.dat", np.savez)])
def test_any_type_and_order(tmp_path, dtype, order, name, save):
    (tmp_path / name).write_bytes(saved(VALUES.astype(dtype, order=order), save))
    matrix = read_matrix(tmp_path / name, "X")
    assert matrix.tolist() == VALUES.tolist()
    assert matrix.dtype == np.float64 and matrix.flags.carray


def test_any_number_of_axes(tmp_path):
    cube = np.arange(24.0).reshape(2, 3, 4)
    np.save(tmp_path / "u.npy", np.asfortranarray(cube))
    assert read_array(tmp_path / "u.npy", "u").tolist() == cube.tolist()


def test_choosing_an_array(tmp_path):
    path = tmp_path / "set.npz"
    np.savez(path, train=VALUES, test=-VALUES)
    assert read_matrix(f"{path}:test", "X").tolist() == (-VALUES).tolist()
    for source in (path, f"{path}:other"):
        with pytest.raises(InputError, match="choose one of train, test"):
            read_matrix(source, "X")


BAD_FILES = [
    (saved(VALUES)[:-1], "truncated"),
    (saved(VALUES)[:30], "header"),
    (with_shape((10**8, 10**8)), "truncated"),
    (gzip.compress(with_shape((10**8, 10**8))), "truncated"),
    (with_shape((-2, -3)), "header"),
    (with_shape((10**30, 0)), "header"),
    (with_shape((1, 3)), "more data"),
    (saved(VALUES, np.savez)[:-30], "damaged"),
    (saved(VALUES, np.savez).replace(VALUES.tobytes(), (2 * VALUES).tobytes()), "damaged"),
    (saved(VALUES.astype(object)), "pickled"),
    (pickle.dumps(VALUES), "pickle"),
    (saved(VALUES * 1j), "real numbers"),
    (saved(np.zeros((0, 3))), "empty"),
    (saved(np.where(VALUES == 6, np.nan, VALUES)), "NaN at row 2, column 3"),
    (saved(sparse.csr_array(VALUES), sparse.save_npz), "sparse"),
    (b"", "empty"),
]


@pytest.mark.parametrize(("content", "words"), BAD_FILES, ids=[words for _, words in BAD_FILES])
def test_bad_files(tmp_path, monkeypatch, content, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.npy").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_matrix("x.npy", "X")


@pytest.mark.parametrize("name", ["absent.csv", ".", "nul\0.csv"])
def test_what_cannot_be_opened(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read"):
        read_matrix(tmp_path / name, "X")


@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.asfortranarray, sparse.csr_array, np.vectorize(Fraction)])
def test_array_likes(convert):
    assert read_matrix(convert(VALUES), "X").tolist() == VALUES.tolist()


def test_tensors():
    tensor = pytest.importorskip("torch").tensor(VALUES, requires_grad=True)
    for form in (tensor, tensor.bfloat16(), tensor.to_sparse()):
        assert read_matrix(form, "X").tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ([[1, 2], [3]], "row 2 has length 1"),
        ([[1, 2], [None, 4]], "None at row 2, column 1"),
        ([[1, -np.inf]], "infinity at row 1, column 2"),
        ([["a", "b"]], "real numbers"),
        ([1, 2], r"reshape\(-1, 1\)"),
        (np.ones((2, 2, 2)), "flatten"),
        (None, "NoneType"),
        (np.ma.masked_equal(VALUES, 0), "masked"),
    ],
)
def test_bad_arrays(source, words):
    with pytest.raises(InputError, match=f"^X .*{words}"):
        read_matrix(source, "X")


def test_no_needless_copy(tmp_path):
    large = np.ones((10_000, 784))
    assert read_matrix(large, "X") is large
    np.save(tmp_path / "x.npy", large.astype(np.float32))
    tracemalloc.start()
    read_matrix(tmp_path / "x.npy", "X")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * large.nbytes
