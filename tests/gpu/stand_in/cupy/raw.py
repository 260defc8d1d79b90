"""`RawModule`, compiled by g++. A launch is checked against the kernel's own signature and CUDA's limits."""

import ctypes
import hashlib
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from cupy.arrays import ndarray
from cupy.cuda import card, get_current_stream

_SHIM = Path(__file__).parents[1] / "shim.h"
# Like NVRTC, it fuses products with sums.
_FLAGS = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fwrapv", "-ffp-contract=fast", "-U_FORTIFY_SOURCE"]
_FLAGS += ["-march=native"] * (platform.machine() == "x86_64")


class RawModule:
    def __init__(self, code, options=()):
        prefix = "generated::" * ("namespace generated" in code)
        names = re.findall(r"^(?:KERNEL|extern \"C\" __global__ void) (\w+)\(", code, re.MULTILINE)
        text = "\n".join([_SHIM.read_text(), code, *(f"SHIM_EXPORT({name}, {prefix}{name})" for name in names)])
        path = Path(os.environ["EFTSYM_CACHE"], f"shim-{hashlib.sha256(text.encode()).hexdigest()[:24]}.so")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                subprocess.run(["g++", *_FLAGS, "-x", "c++", "-", "-o", draft], input=text.encode(), check=True)
                draft.replace(path)
        self._library = ctypes.PyDLL(str(path))  # It keeps the GIL: the shim runs one launch at a time.

    def get_function(self, name):
        kinds = self._library[f"kinds_of_{name}"]
        kinds.restype, launch = ctypes.c_char_p, self._library.shim_launch
        launch.restype = ctypes.c_bool

        def call(grid, block, args):
            assert all(type(each) is tuple for each in (grid, block, args))
            (across, down), (threads,) = (*grid, 1)[:2], block
            assert 0 < across < 2**31 and 0 < down <= 65535 and 0 < threads <= 1024
            values = [_argument(kind, each) for kind, each in zip(kinds().decode(), args, strict=True)]
            addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            card.launches[name] += 1
            card.streams.add(get_current_stream())
            body = self._library[f"body_of_{name}"]
            assert launch(body, addresses, across, down, threads, card.backwards), "a thread missed a barrier"

        return call


def _argument(kind, value):
    """CuPy passes the bytes of whatever it is given, so a wrong type would be a wrong number there."""
    if kind == "p":
        assert isinstance(value, ndarray) and value.dtype == np.float64 and value.flags.c_contiguous
        return ctypes.c_void_p(value._values.ctypes.data)
    assert type(value) is {"d": np.float64, "q": np.int64}[kind]
    return {"d": ctypes.c_double, "q": ctypes.c_int64}[kind](value)
