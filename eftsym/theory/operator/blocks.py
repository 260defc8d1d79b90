"""The block of a practical operator, by the variances of its weights.

h = R x + b + skip(x), and x′ = σ(y). With a channel MLP, y = W₂ ρ(W₁ σ(h) + b₁) + b₂ + skip(x). Without one,
y = σ(h): neuraloperator then applies the activation twice in a row.
"""

from dataclasses import dataclass, replace

from eftsym.activation.activation import Activation
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.grid import Grid


@dataclass(frozen=True)
class Pointwise:
    """W x + b + gate·x, where W has the variance cw / fan-in and b the variance cb."""

    cw: float = 0.0
    cb: float = 0.0
    gate: float = 0.0

    def scaled(self, weights: float, gates: float = 1.0) -> "Pointwise":
        return replace(self, cw=weights**2 * self.cw, gate=gates * self.gate)


@dataclass(frozen=True)
class ChannelMLP:
    first: Pointwise
    activation: Activation
    second: Pointwise
    skip: Pointwise


@dataclass(frozen=True, eq=False)
class Block:
    """`stored` is fan-in·E|R|² for each mode of the half layout, with no symmetry between f and −f.

    The image of a mode lands `shift` modes higher on each axis. An `activation` of None is the identity.
    """

    grid: Grid
    stored: Array
    shift: tuple[int, ...]
    beside: Pointwise
    activation: Activation | None
    mlp: ChannelMLP | None

    @property
    def outer_gate(self) -> float:
        """The skip that passes no weights on its way through the block."""
        return (self.mlp.skip if self.mlp else self.beside).gate

    @property
    def cr(self) -> Array:
        """C_R(f) as the output sees it."""
        return self.grid.as_seen(self.stored, self.shift)

    def with_bias(self, cb: float) -> "Block":
        """The same block with this variance of b."""
        return replace(self, beside=replace(self.beside, cb=cb))

    def scaled(self, weights: float, gate: float = 1.0) -> "Block":
        """Every weight matrix multiplied by `weights`, and the outer gate by `gate`. Biases stay."""
        mlp = self.mlp and ChannelMLP(
            self.mlp.first.scaled(weights),
            self.mlp.activation,
            self.mlp.second.scaled(weights),
            self.mlp.skip.scaled(weights, gate),
        )
        beside = self.beside.scaled(weights, 1.0 if mlp else gate)
        return replace(self, stored=weights**2 * self.stored, beside=beside, mlp=mlp)
