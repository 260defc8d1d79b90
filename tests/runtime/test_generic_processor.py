"""Numba's setting for portable machine code leaves the list of the processor's features empty."""

import os
import subprocess
import sys

PROGRAM = """
import numpy as np
import eftsym

u = np.linspace(-1, 1, 100_001)
exact = (np.sqrt(1 - u * u) + (np.pi - np.arccos(u)) * u) / np.pi
found = eftsym.kernel("relu", depth=1, at=u)
assert "table" in found.method, found.method
np.testing.assert_allclose(found.kappa, exact, rtol=0, atol=1e-13)
"""


def test_kernels_compile_and_are_right_for_a_generic_processor():
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
