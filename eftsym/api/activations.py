"""`activations`: the catalogue of names."""

from collections.abc import Mapping
from dataclasses import dataclass

from eftsym.activation.catalogue import entries
from eftsym.api.result import Result
from eftsym.render.report import Block, Table


@dataclass(frozen=True)
class NamedActivation:
    """`parameters` maps each name to its default, which is None where a value must be given."""

    name: str
    formula: str
    parameters: Mapping[str, str | None]
    aliases: tuple[str, ...]
    libraries: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Catalogue(Result):
    activations: tuple[NamedActivation, ...]

    def _report(self) -> list[Block]:
        rows = [(_call(entry), entry.formula) for entry in self.activations]
        return [
            Table(rows, ("name", "formula")),
            "Defaults are PyTorch's, unless another library is named (jax.nn.gelu). Any other formula in x works too.",
        ]


def _call(entry: NamedActivation) -> str:
    parameters = [name if value is None else f"{name}={value}" for name, value in entry.parameters.items()]
    return entry.name + (f"({', '.join(parameters)})" if parameters else "")


def activations() -> Catalogue:
    """List the activations that are known by name.

    >>> "mish" in [entry.name for entry in activations().activations]
    True
    """
    return Catalogue(
        tuple(
            NamedActivation(entry.name, entry.formula, dict(entry.parameters), entry.aliases, entry.libraries)
            for entry in entries()
        )
    )
