"""NVIDIA's own compiler takes every kernel for an A100 and an H100, and keeps all of its values in registers."""

import re
from functools import partial

import numpy as np
import pytest

import eftsym
from eftsym.activation.reading import read_formula
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.codegen import gram_tiles, gram_two_slopes, harmonics, lookup, network_steps, network_tiles, pair_layers
from eftsym.codegen.corners import corner_kernel
from eftsym.codegen.cuda_printer import cuda_text
from eftsym.codegen.formulas import activation_functions
from eftsym.codegen.gram_closed_form import closed_form_kernel, separated
from eftsym.codegen.gram_layers import sequel_kernel
from eftsym.codegen.gram_series import chebyshev_features_kernel, fit_kernel, hermite_features_kernel, mehler_kernel
from eftsym.codegen.moments import moments_module
from eftsym.codegen.operator_series import series_module
from eftsym.ensemble.operator_draws import _normals_kernel
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.symbolic.pair_kernels import pair_kernel
from eftsym.theory.gram.networks.plan import NetworkPlan
from eftsym.theory.gram.stack import Stack

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")

EVERY_FUNCTION = (
    "tanh(x) + sin(3*x)/3 + erf(x)*erfc(x) + atan(x) + asinh(x)*softplus(x) + abs(x)^1.3*sigmoid(x) + tan(x/9)"
    " + sinh(x/9)/cosh(x) + asin(tanh(x)/2) + acosh(2 + x^2) + log(1 + x^2)*exp(-x^2)"
)
EVERY_METHOD = "fourier(2, cr='exp(-f)'), act(), dense(), act('relu'), dense(), act('gelu')"


def source_of(module):
    names = {}
    exec(module, names)
    return names["SOURCE"]


def sequel(ntk=True):
    return Stack(read_activation("relu")[1], plain_stack(1, dense(2, 0)), ntk).sequel


def gram_kernels():
    """Whatever `gram_tiles` describes, so that a new kernel cannot be left out."""
    for name, describe in vars(gram_tiles).items():
        if name.endswith("_kernel"):
            flags = [flag for flag in describe.__annotations__ if flag not in ("return", "height")]
            yield describe(**dict.fromkeys(flags, True))
    yield from (sequel_kernel(sequel()), *fit_kernel(sequel()), mehler_kernel(sequel())[-1])
    yield from (chebyshev_features_kernel(side_by_side=True), hermite_features_kernel(2))


def closed_form(formula):
    form = pair_kernel(read_formula(formula).expression)
    return cuda_text(closed_form_kernel(separated(form.pair, form.derivative_pair), sequel(), wary=True))


def two_slopes(reach, ntk):
    return cuda_text(gram_two_slopes.two_slope_kernel(reach, sequel(ntk)))


def fused_block(formula):
    model = read_model("repeat(2, conv(3), act(), layer_norm()), global_pool()", read_activation(formula)[1], 2, 0)
    program = NetworkPlan(model, True, np.ones((1, 4, 4, 1)), None).compiled.program
    return cuda_text(network_steps.step_kernel(program.stages[0].steps[-1].kind, True))


SOURCES = {
    **{
        f"network, {kind}": lambda kind=kind: cuda_text(network_steps.step_kernel(kind, True))
        for kind in network_steps.FIXED
    },
    "network, tiles": lambda: cuda_text(network_tiles.gaps_kernel(), network_tiles.results_kernel(True)),
    **{f"network, {name}": partial(fused_block, name) for name in ("relu", "gelu")},
    "activation": lambda: source_of(eftsym.generate("x*tanh(x) + sin(x)/3", target="cupy").source),
    "every function": lambda: cuda_text(*activation_functions(read_formula(EVERY_FUNCTION).expression, (), "cupy")),
    "gegenbauer": lambda: source_of(eftsym.generate(what="gegenbauer", target="cupy").source),
    **{f"moments {n}": lambda n=n: source_of(moments_module(n, target="cupy")) for n in (1, 4, 12)},
    **{f"series {n}": lambda n=n: source_of(series_module(n, target="cupy")) for n in (0, 12)},
    "network": lambda: source_of(eftsym.generate("elu", network=EVERY_METHOD, target="cupy").source),
    "table": lambda: cuda_text(lookup.lookup_kernel(with_gaps=True)),
    "harmonics": lambda: cuda_text(harmonics.links_kernel(), harmonics.legendre_kernel()),
    "sampler": lambda: cuda_text(
        pair_layers.draw_kernel(), pair_layers.refine_kernel(), pair_layers.measure_kernel(), *_normals_kernel("cupy")
    ),
    **{f"closed form of {name}": partial(closed_form, name) for name in ("erf", "gelu")},
    "corners": lambda: cuda_text(corner_kernel(1, 2, slope=True)),
    "gram": lambda: cuda_text(*gram_kernels()),
    **{
        f"two slopes {reach} {ntk}": partial(two_slopes, reach, ntk)
        for reach, ntk in [*((reach, True) for reach in gram_two_slopes.REACHES), (1.0, False)]
    },
}


def compiler_log(source, architecture):
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])
    options = [b"--std=c++17", f"--gpu-architecture={architecture}".encode(), b"--ptxas-options=-v", b"--no-cache"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()


@pytest.mark.parametrize("name", SOURCES)
def test_compiles_with_no_spills(name):
    source = SOURCES[name]()
    for architecture in ("sm_80", "sm_90"):
        log = compiler_log(source, architecture)
        usage = re.findall(r"(\d+) bytes spill stores, (\d+) bytes spill loads", log)
        assert len(usage) >= source.count("\nKERNEL ") > 0, log
        assert set(usage) == {("0", "0")}, log


def test_the_gram_kernel_keeps_pairs_in_registers_and_row_factors_in_shared_memory():
    source = two_slopes(2.0, True)
    layers = source[source.index("for (Word layer_from_") : source.rindex("__syncthreads")]
    assert "gaps[" not in layers and "tangents[" not in layers
    assert "2048 bytes smem" in compiler_log(source, "sm_90")
