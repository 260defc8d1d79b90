import re

import numpy as np

from eftsym.codegen.pair_layers import draw_kernel, measure_kernel
from eftsym.codegen.targets import kernels_source


def test_every_loop_over_neurons_is_vectorised():
    module = {}
    exec(kernels_source("numba", "A test.", draw_kernel(), measure_kernel()), module)
    states, neurons = np.array([[1, 1, 0, 0.5, 1.5, 0]]), np.zeros((3, 1, 64))
    module["draw"](1, 0, 0, 0, 0, states, *neurons)
    module["measure"](1.0, 0.0, 0.0, 0, *neurons, states, np.zeros((3, 1, 2)))
    for name, loops in [("draw", 3), ("measure", 2)]:
        (code,) = module[name].inspect_llvm().values()
        assert len(re.findall(r"^vector\.body\d*:", code, re.MULTILINE)) >= loops
