"""`activations`: the catalogue of names."""

from eftsym.activation.catalogue import entries
from eftsym.render.results.activations import Catalogue, NamedActivation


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
