"""`networks`: the architectures that are known by name."""

from eftsym.network.names import NAMES
from eftsym.render.results.networks import NamedNetwork, NetworkCatalogue


def networks() -> NetworkCatalogue:
    """List the networks that are known by name, with their text.

    >>> {entry.name: entry.text for entry in networks().networks}["resnet"]
    'dense(), repeat(depth, residual(act(), dense()))'
    """
    return NetworkCatalogue(tuple(NamedNetwork(name, each.text, each.summary) for name, each in NAMES.items()))
