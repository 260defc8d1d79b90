"""`generate`: a stand-alone module of compiled kernels."""

from dataclasses import dataclass, field

from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias
from eftsym.api.result import OPTIONAL, Result
from eftsym.codegen.modules import activation_module
from eftsym.codegen.patches import patches_for
from eftsym.core.errors import InputError
from eftsym.files.outputs import PathLike, destination, write_text
from eftsym.render.report import Block, Code
from eftsym.theory.dense.kernel_table import layer_map_data

_TARGETS = ("numba",)


@dataclass(frozen=True, eq=False)
class GeneratedModule(Result):
    """`source` is the module's text, and `output` the file that now holds it."""

    activation: str
    target: str
    functions: tuple[str, ...]
    output: str | None = field(metadata=OPTIONAL)
    source: str = field(repr=False)

    def __str__(self) -> str:
        return self.source.rstrip("\n") if self.output is None else super().__str__()

    def _report(self) -> list[Block]:
        if self.output is None:
            return [Code(self.source)]
        return [f"Wrote {self.output}, which defines {', '.join(self.functions)}."]


def generate(
    activation: Source,
    *,
    target: str = "numba",
    output: PathLike | None = None,
    set: Settings = None,
    bias: Constant = 0,
) -> GeneratedModule:
    """Write a readable module that needs NumPy and Numba, and not eftsym.

    >>> "def kappa(" in generate("softplus").source
    True
    """
    if target not in _TARGETS:
        raise InputError("usage", f"--target takes {' or '.join(_TARGETS)}; got {str(target)[:40]!r}")
    exact_bias = read_bias(bias)
    path = None if output is None else destination(output)
    text, analysed = read_activation(activation, set)
    source = activation_module(analysed.expression, text, layer_map_data(analysed, exact_bias), patches_for(analysed))
    if path is not None:
        write_text(path, source)
    functions = ("activation(x)", "derivative(x)", "kappa(u, depth)")
    return GeneratedModule(text, target, functions, None if path is None else str(path), source)
