"""Every kind of layer that a network's text may name."""

from eftsym.network import layers, sampled_layers
from eftsym.network.layers import Layer

KINDS: dict[str, type[Layer]] = {
    name: kind
    for module in (layers, sampled_layers)
    for name, kind in vars(module).items()
    if name.islower() and isinstance(kind, type) and issubclass(kind, Layer)
}
