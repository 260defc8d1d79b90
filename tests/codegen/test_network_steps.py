import re

import numpy as np
import pytest

from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.codegen.network_steps import step_module
from eftsym.runtime.cache import address_of
from eftsym.theory.gram.networks.plan import NetworkPlan


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_a_convolution_and_its_activation_are_one_vectorised_loop(activation):
    model = read_model("conv(3), act(), global_pool()", read_activation(activation)[1], 2, 0)
    _, step = NetworkPlan(model, True, np.ones((1, 4, 4, 1)), None).compiled.program.stages[0].steps
    exec(step_module("numba", step.kind, True), module := {})
    address_of(module["network_step"], [0] * 4 + [np.empty(1)] * 5)
    (code,) = module["network_step"].inspect_llvm().values()
    assert re.search(r"call .*<\d+ x double> @llvm\.sqrt", code) and "vector.memcheck" not in code
