import shutil
from functools import partial

import numpy as np
import pytest
import sympy

from eftsym.codegen.formulas import activation_functions
from eftsym.core.vocabulary import x
from eftsym.runtime.kernels import kernel_for_either

DESCRIBED = []


def scaling(factor, target):
    DESCRIBED.append(factor)
    return activation_functions(factor * x, target=target)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EFTSYM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def was_described(factor, bind=partial):
    values, before = np.empty(1), len(DESCRIBED)
    kernel_for_either(bind(scaling, sympy.Float(factor)))(np.ones(1), values)
    assert values[0] == factor
    return len(DESCRIBED) > before


def test_a_kernel_is_described_once_for_arguments_that_are_equal_to_the_last_bit(folder):
    assert [was_described(factor) for factor in (0.3, 0.1 + 0.2, 0.3)] == [True, True, False]


def test_source_that_is_damaged_or_deleted_is_described_again(folder):
    was_described(0.3)
    (path,) = folder.glob("*/source-*.bin")
    path.write_bytes(path.read_bytes().replace(b"0.3*", b"0.7*"))
    assert was_described(0.3)
    shutil.rmtree(folder)
    assert was_described(0.3)


def test_a_closure_is_never_taken_for_another(folder):
    def bind(describe, factor):
        return lambda target: describe(factor, target)

    assert all(was_described(factor, bind) for factor in (0.3, 0.1 + 0.2, 0.3))
