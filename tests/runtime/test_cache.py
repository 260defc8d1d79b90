import shutil
import subprocess
import sys

import numpy as np
import pytest

from eftsym.codegen.formulas import activation_functions
from eftsym.codegen.targets import kernels_source
from eftsym.core import cache_files
from eftsym.core.vocabulary import x
from eftsym.runtime import cache

SOURCE = kernels_source("numba", "Cubes.", *activation_functions(x**3))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EFTSYM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def was_cached(source=SOURCE, expected=8):
    """Runs the kernel as a new process would."""
    module, values = cache.load(source), np.empty(1)
    module.fill_activation(np.array([2.0]), values)
    del sys.modules[module.__name__]
    assert values[0] == expected
    return bool(module.fill_activation.stats.cache_hits)


def test_the_second_use_reads_the_binary_beside_its_source(folder):
    assert [was_cached(), was_cached()] == [False, True]
    (binary,) = folder.glob("*/*.bin")
    assert binary.with_name("kernels.py").read_text() == SOURCE
    assert not was_cached(SOURCE.replace("x**3", "x**2"), expected=4)
    shutil.rmtree(folder)
    assert not was_cached()


def test_another_processor_has_its_own_entry(folder, monkeypatch):
    was_cached()
    monkeypatch.setattr(cache, "_toolchain", lambda: ("another",))
    assert not was_cached()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-9], lambda data: flipped(data, 3), lambda data: flipped(data, len(data) // 2)],
)
def test_damaged_files_are_replaced_and_never_read(folder, monkeypatch, damage):
    was_cached()
    for path in folder.glob("*/*"):
        path.write_bytes(damage(path.read_bytes()))
    with monkeypatch.context() as patch:
        patch.setattr(cache, "pickle", None)
        assert not was_cached()
    assert was_cached()
    assert next(folder.glob("*/kernels.py")).read_text() == SOURCE


def test_a_binary_in_the_wrong_place_is_not_read(folder):
    squares = SOURCE.replace("x**3", "x**2")
    was_cached(), was_cached(squares, expected=4)
    first, second = folder.glob("*/*.bin")
    contents = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(contents)
    assert not was_cached()


def test_a_read_only_cache(folder, monkeypatch):
    was_cached()

    def refuse(path, **_):
        raise PermissionError(path)

    # Permissions alone would not stop root.
    monkeypatch.setattr(cache_files, "replacing", refuse)
    assert was_cached()
    assert not was_cached(SOURCE.replace("x**3", "x**2"), expected=4)


def test_a_file_in_place_of_the_folder(folder):
    folder.write_text("mine")
    assert not was_cached()
    assert folder.read_text() == "mine"


def test_a_new_process_reads_a_kernel_that_allocates(folder):
    source = "import numba, numpy\nones = numba.njit(nogil=True)(lambda count: numpy.ones(count))"
    assert cache.load(source).ones(2).sum() == 2
    use = (
        "import sys; from eftsym.runtime.cache import load; ones = load(sys.argv[1]).ones;"
        "print(ones(2).sum(), len(ones.stats.cache_hits))"
    )
    assert subprocess.check_output([sys.executable, "-c", use, source]).split() == [b"2.0", b"1"]


def test_processes_share_a_cache(folder):
    use = (
        "import sys, numpy; from eftsym.runtime.cache import load; values = numpy.empty(1);"
        "load(sys.argv[1]).fill_activation(numpy.array([2.0]), values); print(values[0])"
    )
    processes = [subprocess.Popen([sys.executable, "-c", use, SOURCE], stdout=subprocess.PIPE) for _ in range(3)]
    assert [float(process.communicate()[0]) for process in processes] == [8] * 3
    assert len(list(folder.glob("*/*"))) == 2
    assert was_cached()
