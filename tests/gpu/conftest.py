"""Each test that takes `cupy` runs on a card where there is one, and else through the stand-in and g++."""

import shutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest

from eftsym.runtime import backends

collect_ignore = ["stand_in"]

STAND_IN = Path(__file__).with_name("stand_in")
_NAMES = ("cupy", "cupyx")
_lack_of_a_card = cache(backends.missing.__wrapped__)


def _unload():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in _NAMES}


@cache
def _stand_in_modules():
    installed = _unload()
    with mock.patch.object(sys, "path", [str(STAND_IN), *sys.path]):
        modules = {name: import_module(name) for name in _NAMES}
    _unload()
    sys.modules.update(installed)
    return modules


@pytest.fixture
def stand_in(monkeypatch):
    if not _lack_of_a_card():
        pytest.skip("the card is used instead")
    if not shutil.which("g++"):
        pytest.skip("the shim needs g++")
    for name, module in _stand_in_modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    sys.modules["cupy"].card.reset()
    backends.missing.cache_clear()
    yield sys.modules["cupy"]
    backends.missing.cache_clear()


@pytest.fixture(params=["shim", pytest.param("card", marks=pytest.mark.gpu)])
def cupy(request):
    if request.param == "shim":
        return request.getfixturevalue("stand_in")
    if lack := _lack_of_a_card():
        if "gpu" in request.config.option.markexpr:
            pytest.fail(f"-m gpu needs {lack}", pytrace=False)
        pytest.skip("these need an NVIDIA card and CuPy. On a machine with a card: scripts/test -m gpu")
    return import_module("cupy")
