"""The stand-alone module of a network: its recursions, and the kernels of its activations and Fourier layers."""

import textwrap
from collections.abc import Mapping

import sympy

from eftsym.codegen import pair_averages
from eftsym.codegen.description import Function
from eftsym.codegen.formulas import elementwise, lower
from eftsym.codegen.network_cells import rounding_after
from eftsym.codegen.network_text import NetworkText
from eftsym.codegen.overflow import without_overflow
from eftsym.codegen.pair_averages import GeneralMethod, Method, method_functions
from eftsym.codegen.switches import without_switches
from eftsym.codegen.targets import module_source
from eftsym.codegen.templates import WIDTH, inert, wrapped
from eftsym.core.stable_forms import stabilise
from eftsym.core.targets import Target
from eftsym.network import layers
from eftsym.network.kinds import KINDS
from eftsym.network.layers import Layer

Spectrum = float | tuple[sympy.Expr, dict[int, float]]
"""A number; or a formula in x = f², with its exact value wherever doubles miss it."""


def network_module(
    network: Layer,
    text: str,
    methods: Mapping[str | None, Method],
    spectra: Mapping[layers.fourier, Spectrum],
    refusal: str | None,
    target: Target = "numba",
) -> str:
    """Source that defines `gram(x, y, ntk)`. `methods` are by the text inside act(), and `text` is that of act()."""
    suffixes = {formula: str(at) if at > 1 else "" for at, formula in enumerate(methods, 1)}
    functions: list[Function] = []
    for formula, method in methods.items():
        functions += method_functions(method, suffixes[formula], target)
    calls: dict[Layer, str] = {}
    for at, (layer, spectrum) in enumerate(spectra.items(), 1):
        if isinstance(spectrum, float):
            calls[layer] = _number(spectrum)
            continue
        lowered = lower(without_overflow(without_switches(stabilise(spectrum[0]))))
        functions += elementwise(f"spectrum{at}", lowered, target)
        exact = ", ".join(f"{square}: {_number(value)}" for square, value in spectrum[1].items())
        calls[layer] = f"(fill_spectrum{at}, {{{exact}}})"
    written = NetworkText(network, {formula: f"SIGMA{suffix}" for formula, suffix in suffixes.items()}, calls)
    kinds = {name for name, kind in KINDS.items() if network.count(kind)}
    joins = network.count(layers.Join) + network.count(layers.residual)
    return module_source(
        "network.py.jinja",
        target,
        functions,
        text=inert(text),
        network="\n".join(map(inert, textwrap.wrap(str(network), WIDTH - 4, break_on_hyphens=False))),
        written=written,
        kinds=kinds,
        all_pairs="flatten" not in kinds or bool(kinds & {"avg_pool", "global_pool", "attention", "fourier"}),
        rounding=rounding_after(joins),
        refusal=ascii(refusal),
        methods=[(suffixes[key], inert(text if key is None else key), method) for key, method in methods.items()],
        general=[method for method in methods.values() if isinstance(method, GeneralMethod)],
        sizes=pair_averages,
        number=_number,
        listed=lambda values: "\n".join(wrapped(repr(values))),
    )


def _number(value: float) -> str:
    return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
