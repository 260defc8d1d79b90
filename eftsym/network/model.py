"""A network together with its activations: all that a theory or a sampler needs to know of it."""

from dataclasses import dataclass, replace

from eftsym.activation.activation import Activation
from eftsym.network.description import Network
from eftsym.network.graph import Graph, unrolled
from eftsym.network.layers import act
from eftsym.network.windows import Shape


@dataclass(frozen=True)
class Model:
    """`written` is the network as the user gave it, and `network` has every cw and cb filled in."""

    written: Network
    network: Network
    activations: tuple[tuple[str | None, Activation], ...]
    """By the text inside act(). The first is the command's, which has None."""

    def activation_of(self, layer: act) -> Activation:
        return next(activation for formula, activation in self.activations if formula == layer.formula)

    def at_depth(self, depth: int | None) -> "Model":
        return replace(self, network=self.network.at_depth(depth))

    def graph(self, shape: Shape = (), may_sample: bool = False) -> Graph:
        """For inputs with these positions, once the depth is known."""
        return unrolled(self.network, shape, may_sample)
