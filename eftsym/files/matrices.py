"""Arrays of real numbers, from memory or from a file, as finite doubles."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eftsym.core.errors import InputError
from eftsym.files.inputs import known_size, reading
from eftsym.files.number_tables import read_table
from eftsym.files.numpy_files import NPY_MARK, ZIP_MARK, read_npy, read_npz
from eftsym.files.text import read_lines

_MEMBER = re.compile(r"(.+\.npz):(.+)", re.IGNORECASE)
_PICKLE_MARK = re.compile(rb"\x80[\x02-\x05]")


def read_matrix(source: object, label: str) -> NDArray[np.float64]:
    """One input in each row. `label` is what messages call an array that has no file name."""
    array = read_array(source, label)
    if array.ndim != 2:
        cure = (
            "use reshape(-1, 1) for inputs of one feature, or reshape(1, -1) for one input"
            if array.ndim < 2
            else "flatten each input with reshape(len(X), -1)"
        )
        raise InputError(
            "shape", f"{_name(source, label)} has shape {array.shape}, but must have one row for each input: {cure}."
        )
    return array


def read_array(source: object, label: str) -> NDArray[np.float64]:
    """In C order. An array that is so already is returned itself, so do not write to the result."""
    name = _name(source, label)
    try:
        array = _from_file(name) if isinstance(source, str | os.PathLike) else _from_memory(source, name)
    except MemoryError:
        raise InputError("too-large", f"{name} does not fit in memory as doubles.") from None
    if not array.size:
        raise InputError("empty", f"{name} is empty: its shape is {array.shape}.")
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        index = np.unravel_index(np.argmin(np.isfinite(array)), array.shape)
        fault = "NaN" if np.isnan(array[index]) else "an infinity"
        raise InputError("not-finite", f"{name} has {fault} at {_place(index)}; every value must be finite.")
    return array


def source_file(source: object) -> Path | None:
    """The file that `source` names, if it is not an array."""
    return Path(_file_and_member(os.fsdecode(source))[0]) if isinstance(source, str | os.PathLike) else None


def _name(source: object, label: str) -> str:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else label


def _place(index: tuple[Any, ...]) -> str:
    if len(index) == 2:
        return f"row {index[0] + 1}, column {index[1] + 1} (counting from 1)"
    return f"index {list(map(int, index))}"


def _file_and_member(name: str) -> tuple[str, str | None]:
    match = _MEMBER.fullmatch(name)
    return (match[1], match[2]) if match else (name, None)


def _from_file(name: str) -> NDArray[np.float64]:
    """The first bytes tell the format, since names often mislead."""
    path, member = _file_and_member(name)
    with reading(path) as stream:
        start = stream.peek(len(NPY_MARK))
        if start.startswith(ZIP_MARK):
            return read_npz(stream, path, member)
        if start.startswith(NPY_MARK):
            return read_npy(stream, path, known_size(stream))
        if _PICKLE_MARK.match(start):
            raise InputError("pickle", f"{path} is a pickle, which could run code; save the array with numpy.save.")
        if path.lower().endswith((".npy", ".npz")):
            raise InputError("bad-array", f"{path} is empty, damaged or not a NumPy file.")
        return read_table(read_lines(stream, path), path)


def _from_memory(source: Any, name: str) -> NDArray[np.float64]:
    if np.ma.is_masked(source):
        raise InputError("not-finite", f"{name} has masked values; fill them, or drop their rows.")
    try:
        array = np.asarray(_dense(source))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError("bad-array", f"{name} is not an array of numbers: {_ragged_row(source) or error}") from None
    if array.dtype.kind == "O" and array.ndim:  # Such as a data frame whose columns differ in type.
        return _from_objects(array, name)
    if array.dtype.kind not in "biuf":
        found = f"holds {array.dtype.name} values" if array.ndim else f"is of type {type(source).__name__}"
        raise InputError("bad-array", f"{name} must be a file name or an array of real numbers, but {found}.")
    with np.errstate(over="ignore"):
        return np.asarray(array, dtype=np.float64, order="C")


def _dense(source: Any) -> Any:
    """By the methods of the type, so that none of PyTorch, CuPy and SciPy is imported."""
    if hasattr(type(source), "detach"):
        tensor = source.detach().cpu().to_dense()
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    if hasattr(source, "__cuda_array_interface__") and hasattr(type(source), "get"):
        return source.get()
    return source.toarray() if hasattr(type(source), "toarray") else source


def _ragged_row(source: Any) -> str | None:
    if not isinstance(source, list | tuple):
        return None
    lengths = [len(row) if isinstance(row, list | tuple) else np.size(row) for row in source]
    for row, length in enumerate(lengths, 1):
        if length != lengths[0]:
            return f"it is ragged, since row {row} has length {length} and row 1 has length {lengths[0]}."
    return None


def _from_objects(array: NDArray[Any], name: str) -> NDArray[np.float64]:
    values = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        try:
            values[index] = float(None if isinstance(value, np.complexfloating) else value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                "bad-array", f"{name} has {value!r:.40} at {_place(index)}, which is not a real number."
            ) from None
    return values
